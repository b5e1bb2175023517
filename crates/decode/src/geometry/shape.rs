//! The sizes that registers give a draw's primitives and groups.

use shader_translate::geometry::layout::GROUP_LANES;
use shader_translate::geometry::{Exports, Instancing, Role};

use crate::decoder::Decoder;
use crate::draw::handover::Handover;
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{Primitive, Topology};
use operations::geometry::{Domain, Grouping, HullGroups, Partitioning, Source, TessellatorMode};
use pm4::registers::*;

const MAX_CONTROL_POINTS: u32 = 32;
/// The most threads in a workgroup of any of these stages.
pub(super) const MAX_THREADS: u32 = 256;

/// The primitives of a draw, but for their number.
pub(super) fn source(cx: &Decoder<'_>, draw: &Handover<'_>) -> Result<Source, Cause> {
    use Topology::*;
    let registers = &*cx.registers;
    let tessellates = registers.is_set(VGT_SHADER_STAGES_EN::HS_EN);
    if tessellates != (draw.primitive == Primitive::Patches) {
        let problem = "patches need a hull shader, and it needs patches";
        return Err(Cause::register(VGT_PRIMITIVE_TYPE, registers.get(VGT_PRIMITIVE_TYPE), problem));
    }
    let (corners, step) = corners_and_step(registers, draw.primitive)?;
    // GCN hands over a strip with adjacency in one order, and drivers rotate it.
    let has_one_order = cx.guest.family() == Family::Gcn && draw.primitive == Primitive::Plain(TriangleStripAdjacent);
    let keeps_adjacent = tessellates || registers.is_set(VGT_SHADER_STAGES_EN::GS_EN);
    Ok(Source {
        primitive: draw.primitive,
        corners: corners as u8,
        step: step as u8,
        keeps_adjacent,
        provoking_last: draw.provoking_last,
        assembles_provoking_last: draw.provoking_last && !(has_one_order && keeps_adjacent),
        indices: draw.vertices.indices,
        offset: draw.vertices.offset,
        indirect: None,
        vertices: 0,
        instances: 0,
        primitives: 0,
        bases: [0; 3],
    })
}

/// A primitive's vertices, and how many further ones each takes after the first.
pub(crate) fn corners_and_step(registers: &RegisterFile, primitive: Primitive) -> Result<(u32, u32), Cause> {
    use Topology::*;
    Ok(match primitive {
        Primitive::Patches => {
            let points = control_points(registers, VGT_LS_HS_CONFIG::HS_NUM_INPUT_CP)?;
            (points, points)
        }
        Primitive::Plain(Points) => (1, 1),
        Primitive::Plain(Lines) => (2, 2),
        Primitive::Plain(LineStrip) | Primitive::LineLoop => (2, 1),
        Primitive::Plain(Triangles) | Primitive::Rectangles => (3, 3),
        Primitive::Plain(TriangleStrip | TriangleFan)
        | Primitive::Polygon
        | Primitive::Quads
        | Primitive::QuadStrip => (3, 1),
        Primitive::Plain(LinesAdjacent) => (4, 4),
        Primitive::Plain(LineStripAdjacent) => (4, 1),
        Primitive::Plain(TrianglesAdjacent) => (6, 6),
        Primitive::Plain(TriangleStripAdjacent) => (6, 2),
    })
}

pub(super) fn control_points(registers: &RegisterFile, field: Field) -> Result<u32, Cause> {
    let problem =
        || Cause::register(VGT_LS_HS_CONFIG, registers.get(VGT_LS_HS_CONFIG), "a patch has 1 to 32 control points");
    Some(registers.field(field)).filter(|points| (1..=MAX_CONTROL_POINTS).contains(points)).ok_or_else(problem)
}

pub(super) fn tessellator_mode(registers: &RegisterFile) -> Result<TessellatorMode, Cause> {
    use Partitioning::*;
    const MAX_FACTOR: f32 = 64.0;
    let invalid = |problem| Cause::register(VGT_TF_PARAM, registers.get(VGT_TF_PARAM), problem);
    let choose = |field| registers.field(field) as usize;
    let domains = [Domain::Isoline, Domain::Triangle, Domain::Quad];
    let domain = *domains.get(choose(VGT_TF_PARAM::TYPE)).ok_or_else(|| invalid("no such domain"))?;
    let partitionings = [Integer, PowerOfTwo, FractionalOdd, FractionalEven];
    let partitioning =
        *partitionings.get(choose(VGT_TF_PARAM::PARTITIONING)).ok_or_else(|| invalid("no such partitioning"))?;
    let (corners, counterclockwise) = match (choose(VGT_TF_PARAM::TOPOLOGY), domain) {
        (0, _) => (1, false),
        (1, Domain::Isoline) => (2, false),
        (winding @ (2 | 3), Domain::Triangle | Domain::Quad) => (3, winding == 3),
        _ => return Err(invalid("the domain has no such primitives")),
    };
    // Streams that leave the bounds to the system's preamble have zeros here.
    let bound = |register, unset| {
        Some(registers.float(register)).filter(|&level| level > 0.0).map_or(unset, |level| level.min(MAX_FACTOR))
    };
    let bounds = [bound(VGT_HOS_MIN_TESS_LEVEL, 0.0), bound(VGT_HOS_MAX_TESS_LEVEL, MAX_FACTOR)];
    Ok(TessellatorMode { domain, partitioning, corners, counterclockwise, bounds })
}

pub(super) fn hull_groups(cx: &Decoder<'_>, domain: Domain, wave_lanes: u32) -> Result<HullGroups, Cause> {
    use VGT_HS_OFFCHIP_PARAM::*;
    const WHOLE_OFF_CHIP_BUFFER: u32 = 32 << 10;
    let registers = &*cx.registers;
    let is_gcn = cx.guest.family() == Family::Gcn;
    let points = control_points(registers, VGT_LS_HS_CONFIG::HS_NUM_INPUT_CP)?
        .max(control_points(registers, VGT_LS_HS_CONFIG::HS_NUM_OUTPUT_CP)?);
    let patches = registers.field(VGT_LS_HS_CONFIG::NUM_PATCHES).clamp(1, GROUP_LANES.min(MAX_THREADS / points));
    // On GCN each group's factors follow a control word.
    let factors_start = if is_gcn { 4 } else { 0 };
    let granularity = registers.field(if is_gcn { OFFCHIP_GRANULARITY_GCN } else { OFFCHIP_GRANULARITY });
    Ok(HullGroups {
        patches,
        threads: (patches * points).next_multiple_of(wave_lanes),
        off_chip_bytes: WHOLE_OFF_CHIP_BUFFER >> granularity,
        factor_bytes: factors_start + patches * 4 * domain.factors(),
        factors_start,
        shared_lds_bytes: if is_gcn { lds_bytes(registers, SPI_SHADER_PGM_RSRC2_LS::LDS_SIZE) } else { 0 },
    })
}

pub(super) fn lds_bytes(registers: &RegisterFile, field: Field) -> u32 {
    const GRANULE: u32 = 512;
    (registers.field(field) * GRANULE).min(64 << 10)
}

pub(crate) fn instancing(registers: &RegisterFile, is_primitive_shader: bool) -> Instancing {
    use VGT_GS_INSTANCE_CNT::*;
    if !(registers.is_set(VGT_SHADER_STAGES_EN::GS_EN) && registers.is_set(ENABLE)) {
        return Instancing::ONCE;
    }
    let count = registers.field(CNT).max(1);
    let apart =
        if is_primitive_shader { registers.is_set(EN_MAX_VERT_OUT_PER_GS_INSTANCE) } else { count > GROUP_LANES };
    if apart { Instancing::Workgroups(count as u8) } else { Instancing::Lanes(count as u8) }
}

pub(super) fn primitive_role(
    registers: &RegisterFile,
    instancing: Instancing,
    amplification: Option<u32>,
    exports: Exports,
) -> Role {
    let item = registers.field(VGT_ESGS_RING_ITEMSIZE::ITEMSIZE).max(1) as u16;
    let item = (!registers.is_set(VGT_SHADER_STAGES_EN::PRIMGEN_PASSTHRU_EN)).then_some(item);
    let fast = registers.is_set(VGT_SHADER_STAGES_EN::GS_FAST_LAUNCH);
    Role::Primitive { item, instancing, amplification: amplification.map(|each| each as u16), fast, exports }
}

/// Refuses any fast launch but a mesh shader's, in which each subgroup is given one point.
pub(super) fn check_fast_launch(registers: &RegisterFile, source: &Source) -> Result<(), Cause> {
    let is_mesh = registers.field(VGT_SHADER_STAGES_EN::GS_FAST_LAUNCH) == 1
        && registers.is_set(VGT_SHADER_STAGES_EN::GS_EN)
        && registers.field(VGT_GS_ONCHIP_CNTL::GS_PRIMS_PER_SUBGRP) == 1
        && source.primitive == Primitive::Plain(Topology::Points);
    if is_mesh { Ok(()) } else { Err(Cause::unsupported("a fast launch whose subgroups take more than one point")) }
}

/// What limits the groups of the stage that follows primitive assembly or the tessellator.
pub(super) struct GroupLimits {
    pub vertices: u32,
    pub primitives: u32,
}

impl GroupLimits {
    pub const NONE: Self = Self { vertices: GROUP_LANES, primitives: GROUP_LANES };

    /// RDNA's subgroups, for which drivers have sized LDS.
    pub fn on_chip(registers: &RegisterFile) -> Self {
        use VGT_GS_ONCHIP_CNTL::*;
        let [vertices, primitives] =
            [ES_VERTS_PER_SUBGRP, GS_PRIMS_PER_SUBGRP].map(|field| registers.field(field).min(GROUP_LANES));
        Self { vertices, primitives }
    }

    /// Groups of primitives with `corners` vertices, of which a workgroup has threads for `room`.
    pub fn grouping(&self, corners: u32, instancing: Instancing, room: u32) -> Grouping {
        let runs = instancing.workgroups();
        let primitives = if runs > 1 { 1 } else { self.primitives.min(room).max(1) };
        let vertices = self.vertices.max(corners);
        Grouping {
            lone_primitives: primitives.min(vertices / corners),
            strip_primitives: Some(primitives.min(vertices + 1 - corners)),
            mesh: Some((primitives, vertices)),
            runs,
        }
    }
}
