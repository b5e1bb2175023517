//! The vertex and pixel programs of draws, and what is known of each.

use std::sync::Arc;

use hashlink::LruCache;
use rustc_hash::{FxBuildHasher, FxHashMap};
use shader_translate::stage::{
    self, DepthAdjustment, DepthExport, Expansion, IndirectWords, Launch, PixelStage, Varyings, VertexOutputs,
    VertexStage, state_word,
};
use shader_translate::trace::{ArenaRange, IdRange};
use shader_translate::{Config, Program, Stage, WaveSize};
use smallvec::SmallVec;

use crate::decoder::Decoder;
use crate::draw::adjustments::Adjustments;
use crate::draw::assembly::Assembly;
use crate::draw::interface;
use crate::draw::packet::DrawPacket;
use crate::draw::stage::StageRegisters;
use crate::draw::targets::Usage;
use crate::draw::tracer::{Ids, Tracer};
use operations::Cause;
use operations::draw::{Count, Shader, Shape, Vertices};
use pm4::registers::*;
use pm4::support::refusals;

/// What was worked out from a program's IR.
struct Facts {
    /// Keeps the key's address from being used again.
    _program: Arc<Program>,
    varyings: Option<Varyings>,
    /// Whether each variant that was met runs as a host vertex shader.
    per_vertex: FxHashMap<Box<[u32]>, bool>,
}

/// A cache that outlives preparations.
pub(crate) struct KnownPrograms(LruCache<usize, Facts, FxBuildHasher>);

impl Default for KnownPrograms {
    fn default() -> Self {
        Self(LruCache::with_hasher(Self::CAPACITY, FxBuildHasher))
    }
}

impl KnownPrograms {
    const CAPACITY: usize = 1 << 14;

    fn facts(&mut self, program: &Arc<Program>) -> &mut Facts {
        let new = || Facts { _program: program.clone(), varyings: None, per_vertex: FxHashMap::default() };
        self.0.entry(Arc::as_ptr(program).addr()).or_insert_with(new)
    }

    fn varyings(&mut self, program: &Arc<Program>) -> Result<Varyings, Cause> {
        let facts = self.facts(program);
        if facts.varyings.is_none() {
            facts.varyings = Some(stage::varyings(program.ir())?);
        }
        Ok(facts.varyings.unwrap_or_default())
    }

    pub fn runs_per_vertex(&mut self, program: &Arc<Program>, specialisation: &[u32]) -> bool {
        let verdicts = &mut self.facts(program).per_vertex;
        verdicts.get(specialisation).copied().unwrap_or_else(|| {
            let verdict = matches!(&program.config().stage, Stage::Vertex(stage)
                if program.specialise(specialisation).is_ok_and(|function| stage::runs_per_vertex(&function, stage)));
            verdicts.insert(specialisation.into(), verdict);
            verdict
        })
    }
}

/// The pixel program in use.
pub(super) struct PixelProgram {
    tracer: Tracer,
    user_sgprs: usize,
    pub varyings: Varyings,
}

impl PixelProgram {
    pub fn find(
        cx: &mut Decoder<'_>,
        known: &mut KnownPrograms,
        assembly: &Assembly,
        usage: &Usage,
        adjustments: &Adjustments,
    ) -> Result<Option<Self>, Cause> {
        let registers = StageRegisters::PIXEL;
        let user_sgprs = registers.user_sgprs(cx);
        let program = if interface::pixel_program_matters(cx.registers, assembly, usage) {
            cx.registers.refuse(refusals::PIXEL_PROGRAM, 0)?;
            let is_rdna = cx.guest.family() == Family::Rdna;
            if is_rdna {
                cx.registers.refuse(refusals::RDNA_PIXEL_PROGRAM, 0)?;
            }
            for input in 0..cx.registers.field(SPI_PS_IN_CONTROL::NUM_INTERP).min(32) {
                cx.registers.refuse(refusals::PIXEL_INPUT, input as usize)?;
            }
            let stage = interface::pixel_stage(cx.registers, assembly, usage, adjustments, (user_sgprs, is_rdna))?;
            registers.program(cx, &registers.config(cx, Stage::Pixel(stage)))?
        } else if assembly.hides_edges || adjustments.depth.is_some() {
            let stage = PixelStage {
                hides_edges: assembly.hides_edges,
                tests_depth_bounds: usage.depth_bounds,
                depth: DepthExport { depth: adjustments.depth.is_some(), ..DepthExport::default() },
                depth_adjustment: adjustments.depth.map(|depth| DepthAdjustment { exported: false, ..depth }),
                ..PixelStage::default()
            };
            cx.own_program(&Config::new(cx.guest.generation.isa(), WaveSize::Wave64, Stage::Pixel(stage)))?
        } else {
            return Ok(None);
        };
        let varyings = known.varyings(&program)?;
        Ok(Some(Self { tracer: Tracer::new(cx, program, registers), user_sgprs: user_sgprs.into(), varyings }))
    }

    /// Whether it serves another draw, when only user data has changed.
    #[inline]
    pub fn serves(&self, cx: &Decoder<'_>) -> bool {
        self.tracer.is_current(cx)
    }

    #[inline]
    pub fn trace(&mut self, cx: &mut Decoder<'_>) -> Result<Option<Shader>, Cause> {
        match self.tracer.again(cx, SPI_SHADER_USER_DATA_PS, self.user_sgprs) {
            Ok(shader) => Ok(Some(shader)),
            Err(vacancy) => {
                let words = StageRegisters::PIXEL.words(cx);
                self.tracer.trace(cx, (&words[..self.user_sgprs], Ids::ANY), vacancy, |_, _| true)
            }
        }
    }
}

/// The vertex program in use, as a host vertex shader.
pub(super) struct VertexProgram {
    tracer: Tracer,
    registers: StageRegisters,
    /// How many words of user data it takes, the state words included.
    words: usize,
    expansion: Expansion,
    indirect: Option<IndirectWords>,
    /// The last variant that was found to run for each vertex alone.
    accepted: Option<SmallVec<[u32; 16]>>,
    /// Where such a variant lies in the arena.
    accepted_at: Option<ArenaRange>,
}

impl VertexProgram {
    /// `None` if the program cannot be lowered for a wave of one lane.
    pub fn find(
        cx: &mut Decoder<'_>,
        packet: &DrawPacket,
        (shape, expansion): (Shape, Expansion),
        outputs: VertexOutputs,
    ) -> Option<Self> {
        let launch = interface::vertex_launch(cx.registers, cx.guest.family(), shape);
        let is_ngg = matches!(launch, Launch::Ngg { .. });
        let registers = if is_ngg { StageRegisters::MERGED_GEOMETRY } else { StageRegisters::VERTEX };
        let (user_sgprs, indirect) = (registers.user_sgprs(cx), packet.indirect_words(registers.user_data()));
        let stage = VertexStage { user_sgprs, launch, indirect, expansion, outputs, feed: None };
        let program = registers.program(cx, &registers.config(cx, Stage::Vertex(stage))).ok()?;
        let takes_state = outputs.point_size.is_some() || outputs.clip_planes != 0;
        let words = if takes_state { state_word::END } else { user_sgprs.into() };
        let tracer = Tracer::new(cx, program, registers);
        Some(Self { tracer, registers, words, expansion, indirect, accepted: None, accepted_at: None })
    }

    /// Whether it serves another draw, when only user data has changed.
    #[inline]
    pub fn serves(&self, cx: &Decoder<'_>, packet: &DrawPacket, expansion: Expansion) -> bool {
        self.expansion == expansion
            && self.indirect == packet.indirect_words(self.registers.user_data())
            && self.tracer.is_current(cx)
    }

    /// Traces the program, unless this draw's variant needs whole waves.
    #[inline]
    pub fn trace(
        &mut self,
        cx: &mut Decoder<'_>,
        known: &mut KnownPrograms,
        vertices: &Vertices,
    ) -> Result<Option<Shader>, Cause> {
        let mut accepts = |program: &Arc<Program>, variant: &[u32]| {
            if self.accepted.as_deref() != Some(variant) {
                self.accepted = known.runs_per_vertex(program, variant).then(|| SmallVec::from_slice(variant));
            }
            self.accepted.is_some()
        };
        let takes_state = self.words == state_word::END;
        let recalled =
            if takes_state { Err(None) } else { self.tracer.again(cx, self.registers.user_data(), self.words) };
        let vacancy = match recalled {
            Ok(shader) => {
                // The earlier run may have been another program's.
                let variant = shader.arguments.traced.specialisation;
                if self.accepted_at != Some(variant)
                    && !accepts(&self.tracer.program, variant.of(&cx.arenas.trace.specialisation))
                {
                    return Ok(None);
                }
                self.accepted_at = Some(variant);
                return Ok(Some(shader));
            }
            Err(vacancy) => vacancy,
        };
        let mut words = [0; state_word::END];
        words[..32].copy_from_slice(cx.registers.values(self.registers.user_data(), 32));
        if takes_state && let Stage::Vertex(stage) = &self.tracer.program.config().stage {
            interface::state_words(cx.registers, &stage.outputs, &mut words);
        }
        let ids = match vertices.count {
            Count::Direct { vertices: count, instances } => Ids {
                vertices: vertices.indices.map_or(IdRange::counted(vertices.offset, count), |_| IdRange::ANY),
                instances: IdRange::counted(0, instances),
            },
            Count::Indirect(_) => Ids::ANY,
        };
        self.tracer.trace(cx, (&words[..self.words], ids), vacancy, accepts)
    }
}
