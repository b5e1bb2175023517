//! Lists of triangles for a primitive shader whose lanes work together, as they do when it culls.
//!
//! Such a shader assembles its own triangles: as a mesh shader where the backend has them, and otherwise, for short lists,
//! as compute. A frame has thousands of these draws, so their programs are kept from one to the next.

use std::num::NonZeroU8;
use std::sync::Arc;

use shader_translate::geometry::layout::{GROUP_LANES, word};
use shader_translate::geometry::{Abi, Exports, Instancing, Lanes, List, MeshLimits, host_reads_indices};
use shader_translate::stage::{IndirectWords, VertexOutputs, VertexStage};
use shader_translate::{Config, Program, Stage};

use crate::decoder::Decoder;
use crate::draw::handover::Handover;
use crate::draw::stage::StageRegisters;
use crate::draw::tracer::{Ids, Tracer};
use crate::geometry::shape::{self, GroupLimits};
use crate::geometry::{rings, stages};
use operations::draw::{Count, Draw, Primitive, Shader, Shape, Topology};
use operations::geometry::{ListDraw, Source};
use operations::{Cause, Operation};
use pm4::registers::*;

const REGISTERS: StageRegisters = StageRegisters::MERGED_GEOMETRY;
/// The words of user data that only the backend knows.
const BACKEND_WORDS: u64 = u64::MAX << word::INSTANCE_TRIANGLES;

/// The programs of such draws, for as long as only user data changes.
#[derive(Default)]
pub(crate) struct Lists {
    mesh: Option<Found<MeshProgram>>,
    compute: Option<Found<ComputePrograms>>,
    /// Whether the last draw was such a list.
    are_likely: bool,
}

/// What decides a draw's program, and may change while the vertex program's registers do not.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Form {
    index_bytes: u8,
    indirect: Option<IndirectWords>,
    /// How many primitives the program may give for each triangle, or 0 if the guest has not said.
    amplification: u32,
    counts_statistics: bool,
}

/// The program for draws of one form, or that there is none.
struct Found<T> {
    form: Form,
    program: Option<(Assembler, T)>,
}

/// A primitive shader that assembles a list.
struct Assembler {
    tracer: Tracer,
    user_sgprs: usize,
}

struct MeshProgram {
    group_triangles: NonZeroU8,
    /// The most triangles of a direct draw.
    most_triangles: u64,
}

struct ComputePrograms {
    list: List,
    exports: Exports,
    replay: Shader,
}

impl Form {
    fn of(cx: &Decoder<'_>, draw: &Handover<'_>, is_indirect: bool) -> Self {
        let indirect = is_indirect.then(|| draw.packet.indirect_words(REGISTERS.user_data()).unwrap_or_default());
        Self {
            index_bytes: draw.vertices.indices.map_or(0, |indices| indices.bytes),
            indirect,
            amplification: cx.registers.field(GE_NGG_SUBGRP_CNTL::PRIM_AMP_FACTOR),
            counts_statistics: cx.registers.counts_statistics(),
        }
    }
}

impl<T> Found<T> {
    #[inline]
    fn serves(&self, cx: &Decoder<'_>, form: Form) -> bool {
        self.form == form && self.program.as_ref().is_none_or(|(assembler, _)| assembler.tracer.is_current(cx))
    }
}

impl Assembler {
    fn new(cx: &mut Decoder<'_>, program: Arc<Program>) -> Self {
        let user_sgprs = REGISTERS.user_sgprs(cx).into();
        Self { tracer: Tracer::new(cx, program, REGISTERS).without(BACKEND_WORDS), user_sgprs }
    }

    #[inline]
    fn trace(&mut self, cx: &mut Decoder<'_>) -> Result<Option<Shader>, Cause> {
        match self.tracer.again(cx, REGISTERS.user_data(), self.user_sgprs) {
            Ok(shader) => Ok(Some(shader)),
            Err(vacancy) => {
                let words = REGISTERS.words(cx);
                self.tracer.trace(cx, (&words[..self.user_sgprs], Ids::ANY), vacancy, |_, _| true)
            }
        }
    }
}

impl Lists {
    /// Whether the last draw was such a list. The next then goes the same way even if it does not cull, which spares
    /// the host a change of pipeline.
    pub fn are_likely(&self) -> bool {
        self.are_likely
    }

    /// Prepares a draw for a mesh shader, and says so, if it can be one.
    #[inline]
    pub(super) fn prepare_mesh(&mut self, cx: &mut Decoder<'_>, draw: &Handover<'_>) -> Result<bool, Cause> {
        let (Some(limits), vertices) = (cx.shared_programs.mesh_limits, draw.vertices) else { return Ok(false) };
        let restarts = vertices.indices.is_some_and(|indices| indices.restart.is_some());
        if draw.primitive != Primitive::Plain(Topology::Triangles) || restarts {
            return Ok(false);
        }
        let form = Form::of(cx, draw, matches!(vertices.count, Count::Indirect(_)));
        if !self.mesh.as_ref().is_some_and(|found| found.serves(cx, form)) {
            self.mesh = Some(Found { form, program: MeshProgram::find(cx, draw, form, limits)? });
        }
        let Some(Found { program: Some((assembler, program)), .. }) = &mut self.mesh else { return Ok(false) };
        if let Count::Direct { vertices: count, instances } = vertices.count {
            let is_whole = vertices.indices.is_none_or(|all| all.span.len() >= u64::from(count) * u64::from(all.bytes));
            match u64::from(count / 3) * u64::from(instances) {
                0 => return Ok(true),
                triangles if triangles > program.most_triangles || !is_whole => return Ok(false),
                _ => {}
            }
        }
        let (Some(vertex), mesh) = (assembler.trace(cx)?, Some(program.group_triangles)) else { return Ok(false) };
        cx.push(Operation::Draw(Draw { topology: Topology::Triangles, vertices, vertex, mesh, raster: draw.raster }));
        self.are_likely = true;
        Ok(true)
    }

    /// Adds a draw to the arena of short lists and gives its place, if it can be one.
    pub(super) fn prepare_short(
        &mut self,
        cx: &mut Decoder<'_>,
        draw: &Handover<'_>,
        source: Source,
    ) -> Result<Option<u32>, Cause> {
        self.are_likely = false;
        if !source.is_short_list() {
            return Ok(None);
        }
        let form = Form::of(cx, draw, source.indirect.is_some());
        if !self.compute.as_ref().is_some_and(|found| found.serves(cx, form)) {
            self.compute = Some(Found { form, program: ComputePrograms::find(cx, draw, form)? });
        }
        let Some(Found { program: Some((assembler, programs)), .. }) = &mut self.compute else { return Ok(None) };
        let Some(program) = assembler.trace(cx)? else { return Ok(None) };
        let ComputePrograms { list, exports, replay } = *programs;
        let user_data_address = [0, 1].map(|half| cx.registers.get(SPI_SHADER_USER_DATA_ADDR_LO_GS.at(half)));
        let lists = &mut cx.arenas.geometry.lists;
        lists.push(ListDraw { source, program, user_data_address, list, exports, replay, raster: draw.raster });
        self.are_likely = true;
        Ok(Some(lists.len() as u32 - 1))
    }
}

/// Whether a draw's only stage is a primitive shader that gives triangles, and reads no state word.
fn may_assemble(cx: &Decoder<'_>, draw: &Handover<'_>) -> bool {
    use VGT_SHADER_STAGES_EN::*;
    let others = [HS_EN, GS_EN, GS_FAST_LAUNCH, VGT_PRIMITIVEID_EN::PRIMITIVEID_EN];
    let is_alone = cx.guest.family() == Family::Rdna
        && cx.registers.is_set(PRIMGEN_EN)
        && !others.into_iter().any(|field| cx.registers.is_set(field));
    // In compute, a thread with no triangle gives one with no area, which would still show as points, and count among
    // the statistics. Vulkan allows no query of those around a mesh shader.
    let is_plain = draw.rasterises
        && !cx.registers.counts_statistics()
        && draw.shape == Shape::Triangle
        && draw.outputs.point_size.is_none()
        && draw.outputs.clip_planes == 0;
    is_alone && is_plain && host_reads_indices(&VertexStage { outputs: *draw.outputs, ..VertexStage::default() })
}

fn lds_bytes(cx: &Decoder<'_>) -> u32 {
    shape::lds_bytes(cx.registers, SPI_SHADER_PGM_RSRC2_GS::LDS_SIZE)
}

/// The primitive shader, in workgroups of `threads`, unless a descriptor depends on what only the backend knows.
fn program(
    cx: &mut Decoder<'_>,
    (list, threads): (List, u32),
    exports: Exports,
    mesh: Option<VertexOutputs>,
) -> Result<Option<Arc<Program>>, Cause> {
    let role = shape::primitive_role(cx.registers, Instancing::ONCE, None, exports);
    let (user_sgprs, waves) = (REGISTERS.user_sgprs(cx), (threads / REGISTERS.wave(cx).lanes()) as u8);
    let mut find = |list| {
        let stage = Stage::Geometry(Abi { role, lanes: Lanes::Listed(list), user_sgprs, waves, mesh });
        let config = Config { lds_bytes: lds_bytes(cx), ..REGISTERS.config(cx, stage) };
        REGISTERS.program(cx, &config)
    };
    // Only in a direct draw's program are the bases user data, of which the trace says whether it needs them.
    let direct = find(List { indirect: None, ..list })?;
    let IndirectWords { base_vertex, base_instance, draw_index } = list.indirect.unwrap_or_default();
    let bases = rings::mask([base_vertex, base_instance, draw_index].into_iter().flatten().map(u16::from));
    if direct.trace().needed_user_data() & (BACKEND_WORDS | bases) != 0 {
        return Ok(None);
    }
    if list.indirect.is_some() { find(list).map(Some) } else { Ok(Some(direct)) }
}

impl MeshProgram {
    fn find(
        cx: &mut Decoder<'_>,
        draw: &Handover<'_>,
        form: Form,
        limits: MeshLimits,
    ) -> Result<Option<(Assembler, Self)>, Cause> {
        let (lanes, mesh) = (REGISTERS.wave(cx).lanes(), Some(*draw.outputs));
        if !(may_assemble(cx, draw) && limits.allow(lds_bytes(cx), lanes, draw.outputs)) {
            return Ok(None);
        }
        let on_chip = GroupLimits::on_chip(cx.registers);
        let (vertices, primitives) = (on_chip.vertices.min(lanes), on_chip.primitives.min(lanes));
        let lone = (vertices / 3).min(primitives).max(1);
        // A strip has two more vertices than triangles, and a batch should hold two strips.
        let part = vertices.saturating_sub(4).min(primitives) / List::PARTS;
        let shares = form.index_bytes != 0 && lds_bytes(cx) >= List::SHARING_LDS_BYTES && part + 1 >= lone.max(2);
        let (triangles, shared_vertices) = if shares { (part, Some(vertices as u8)) } else { (lone, None) };
        let Form { index_bytes, indirect, .. } = form;
        let list = List { index_bytes, triangles: triangles as u8, primitives: 0, shared_vertices, indirect };
        let found = program(cx, (list, lanes), Exports::default(), mesh)?;
        let Some(found) = found.filter(|found| MeshLimits::suit(found)) else { return Ok(None) };
        let group_triangles = NonZeroU8::new(list.triangles).expect("a group has a triangle");
        let most_triangles = u64::from(limits.groups) * u64::from(triangles);
        Ok(Some((Assembler::new(cx, found), Self { group_triangles, most_triangles })))
    }
}

impl ComputePrograms {
    fn find(cx: &mut Decoder<'_>, draw: &Handover<'_>, form: Form) -> Result<Option<(Assembler, Self)>, Cause> {
        if !may_assemble(cx, draw) {
            return Ok(None);
        }
        let (outputs, exports) = (*draw.outputs, Exports::used_by(draw.outputs));
        let triangles = GroupLimits::on_chip(cx.registers).grouping(3, Instancing::ONCE, GROUP_LANES).lone_primitives;
        // The hardware takes primitives from a group's first threads, and at most this many for each that it gave.
        let primitives = match form.amplification {
            0 => GROUP_LANES,
            each => GROUP_LANES.min(each * triangles),
        };
        let (Form { index_bytes, indirect, .. }, triangles, primitives) = (form, triangles as u8, primitives as u8);
        let list = List { index_bytes, triangles, primitives, shared_vertices: None, indirect };
        let Some(found) = program(cx, (list, GROUP_LANES), exports, None)? else { return Ok(None) };
        let assembler = Assembler::new(cx, found);
        let replay = stages::replay(cx, VertexStage { outputs, ..VertexStage::default() }, &[])?;
        Ok(Some((assembler, Self { list, exports, replay })))
    }
}
