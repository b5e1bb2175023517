//! Short lists of triangles for a primitive shader whose lanes work together, as they do when it culls.
//!
//! A frame has thousands of such draws, so their programs are kept from one to the next.

use shader_translate::geometry::layout::{GROUP_LANES, word};
use shader_translate::geometry::{Abi, Exports, Instancing, Lanes, host_reads_indices};
use shader_translate::stage::VertexStage;
use shader_translate::{Config, Stage};
use smallvec::SmallVec;

use crate::context::Context;
use crate::draw::handover::Handover;
use crate::draw::stage::StageRegisters;
use crate::draw::tracer::{Ids, Tracer};
use crate::geometry::shape::{self, GroupLimits};
use crate::geometry::{rings, stages};
use operations::Cause;
use operations::draw::{Shader, Shape};
use operations::geometry::{ListDraw, Source};
use pm4::registers::*;

const REGISTERS: StageRegisters = StageRegisters::MERGED_GEOMETRY;

/// The programs of such draws, for as long as only user data changes.
#[derive(Default)]
pub(crate) struct Lists {
    programs: Option<Programs>,
    /// If the last draw was such a list: which way its program's branches over user data went.
    last: Option<SmallVec<[u32; 4]>>,
}

struct Programs {
    tracer: Tracer,
    user_sgprs: usize,
    lanes: Lanes,
    bases: [Option<u8>; 3],
    group_triangles: u32,
    exports: Exports,
    replay: Shader,
}

impl Lists {
    /// Whether the last draw was such a list.
    pub fn are_likely(&self) -> bool {
        self.last.is_some()
    }

    /// Adds a draw to the arena of lists and gives its place, if it can be one.
    ///
    /// A host vertex shader is better where it serves. So unless it `is_needed`, the program must branch as it last did.
    pub(super) fn prepare(
        &mut self,
        cx: &mut Context<'_>,
        draw: &Handover<'_>,
        source: Source,
        is_needed: bool,
    ) -> Result<Option<u32>, Cause> {
        let last = self.last.take();
        if !source.is_short_list() {
            return Ok(None);
        }
        let index_bytes = source.indices.map_or(0, |indices| indices.bytes);
        let bases =
            draw.packet.indirect_words(REGISTERS.user_data()).filter(|_| source.indirect.is_some()).unwrap_or_default();
        let bases = [bases.base_vertex, bases.base_instance, bases.draw_index];
        let serves = |programs: &Programs| {
            programs.bases == bases
                && programs.tracer.is_current(cx)
                && matches!(programs.lanes, Lanes::Listed { index_bytes: bytes, .. } if bytes == index_bytes)
        };
        if !self.programs.as_ref().is_some_and(serves) {
            self.programs = if is_needed { Programs::find(cx, draw, index_bytes, bases)? } else { None };
        }
        let Some(programs) = &mut self.programs else { return Ok(None) };
        let conditions = programs.tracer.program.trace().conditions();
        let accepts = |variant: &[u32]| is_needed || last.as_deref() == Some(&variant[..conditions]);
        let program = match programs.tracer.again(cx, REGISTERS.user_data(), programs.user_sgprs) {
            Ok(shader) => Some(shader)
                .filter(|shader| accepts(shader.arguments.traced.specialisation.of(&cx.arenas.trace.specialisation))),
            Err(vacancy) => {
                let words = REGISTERS.words(cx);
                programs
                    .tracer
                    .trace(cx, (&words[..programs.user_sgprs], Ids::ANY), vacancy, |_, variant| accepts(variant))?
            }
        };
        let Some(program) = program else { return Ok(None) };
        let variant = program.arguments.traced.specialisation.of(&cx.arenas.trace.specialisation);
        self.last = last.filter(|_| !is_needed).or_else(|| Some(variant[..conditions].into()));
        let Programs { group_triangles, exports, replay, .. } = *programs;
        let user_data_address = [0, 1].map(|half| cx.registers.get(SPI_SHADER_USER_DATA_ADDR_LO_GS.at(half)));
        let lists = &mut cx.arenas.geometry.lists;
        lists.push(ListDraw {
            source,
            program,
            bases,
            user_data_address,
            group_triangles,
            exports,
            replay,
            raster: draw.raster,
        });
        Ok(Some(lists.len() as u32 - 1))
    }
}

impl Programs {
    fn find(
        cx: &mut Context<'_>,
        draw: &Handover<'_>,
        index_bytes: u8,
        bases: [Option<u8>; 3],
    ) -> Result<Option<Self>, Cause> {
        use VGT_SHADER_STAGES_EN::*;
        let (outputs, exports) = (*draw.outputs, Exports::used_by(draw.outputs));
        let replayed = VertexStage { outputs, ..VertexStage::default() };
        let others = [HS_EN, GS_EN, GS_FAST_LAUNCH, VGT_PRIMITIVEID_EN::PRIMITIVEID_EN];
        let is_alone = cx.guest.family() == Family::Rdna
            && cx.registers.is_set(PRIMGEN_EN)
            && !others.into_iter().any(|field| cx.registers.is_set(field));
        // A thread with no triangle gives one with no area, which would still show as points.
        // It would count among the statistics too.
        let is_plain = draw.rasterises
            && !cx.registers.counts_statistics()
            && draw.shape == Shape::Triangle
            && outputs.point_size.is_none()
            && outputs.clip_planes == 0;
        if !(is_alone && is_plain && host_reads_indices(&replayed)) {
            return Ok(None);
        }
        let group_triangles =
            GroupLimits::on_chip(cx.registers).grouping(3, Instancing::ONCE, GROUP_LANES).lone_primitives;
        let (lanes, user_sgprs) =
            (Lanes::Listed { index_bytes, triangles: group_triangles as u8 }, REGISTERS.user_sgprs(cx));
        let role = shape::primitive_role(cx.registers, Instancing::ONCE, None, exports);
        let abi = Abi { role, lanes, user_sgprs, waves: (GROUP_LANES / REGISTERS.wave(cx).lanes()) as u8 };
        let lds_bytes = shape::lds_bytes(cx.registers, SPI_SHADER_PGM_RSRC2_GS::LDS_SIZE);
        let program = REGISTERS.program(cx, &Config { lds_bytes, ..REGISTERS.config(cx, Stage::Geometry(abi)) })?;
        // The backend fills these words in, so no descriptor may depend on them.
        let filled = u64::MAX << word::INSTANCE_TRIANGLES | rings::mask(bases.into_iter().flatten().map(u16::from));
        if program.trace().needed_user_data() & filled != 0 {
            return Ok(None);
        }
        let tracer = Tracer::new(cx, program, REGISTERS).without(filled);
        let replay = stages::replay(cx, replayed, &[])?;
        Ok(Some(Self { tracer, user_sgprs: user_sgprs.into(), lanes, bases, group_triangles, exports, replay }))
    }
}
