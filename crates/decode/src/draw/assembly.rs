//! How a draw's vertices are numbered and joined into primitives.

use shader_translate::stage::Expansion;

use crate::draw::{faces, scissors};
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{Count, Fill, Primitive, Shape, Topology, Vertices};
use pm4::registers::*;

/// The primitive type that VGT_PRIMITIVE_TYPE names.
fn primitive_type(value: u32) -> Option<Primitive> {
    Some(match value {
        1 => Primitive::Plain(Topology::Points),
        2 => Primitive::Plain(Topology::Lines),
        3 => Primitive::Plain(Topology::LineStrip),
        4 => Primitive::Plain(Topology::Triangles),
        5 => Primitive::Plain(Topology::TriangleFan),
        6 => Primitive::Plain(Topology::TriangleStrip),
        9 => Primitive::Patches,
        10 => Primitive::Plain(Topology::LinesAdjacent),
        11 => Primitive::Plain(Topology::LineStripAdjacent),
        12 => Primitive::Plain(Topology::TrianglesAdjacent),
        13 => Primitive::Plain(Topology::TriangleStripAdjacent),
        7 | 17 => Primitive::Rectangles,
        18 => Primitive::LineLoop,
        19 => Primitive::Quads,
        20 => Primitive::QuadStrip,
        21 => Primitive::Polygon,
        _ => return None,
    })
}

/// What a draw does with the colour targets, from CB_COLOR_CONTROL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColorMode {
    Off,
    Normal,
    /// Averages the samples of target 0 into target 1.
    Resolve,
    /// Writes out what CMASK, FMASK or DCC stands for.
    Expand,
}

/// The state that decides which way a draw takes, and that most other state depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Assembly {
    pub primitive: Primitive,
    /// What reaches the rasteriser, after any tessellation and geometry program.
    pub shape: Shape,
    pub fill: Fill,
    /// Its triangles are drawn as lines or points, and flags may leave some of those out.
    pub hides_edges: bool,
    pub provoking_last: bool,
    pub rasterises: bool,
    /// The viewports move with PA_SC_WINDOW_OFFSET.
    pub window_offset: bool,
    /// One vertex program is all that runs before the rasteriser.
    pub plain: bool,
    pub color_mode: ColorMode,
    /// The draw moves its targets' own contents, and its programs do not matter.
    pub is_special: bool,
    /// It is such a draw too, if depth or stencil is written to another place than it is read from.
    pub may_move_depth: bool,
    /// A host must make the draw in several passes: one for each face, or for each piece that the clip rectangles leave.
    pub has_passes: bool,
    /// Whether the near and the far plane clip.
    pub depth_planes: [bool; 2],
    /// Its points are not square, or may be wider than every host can draw, so each is two triangles.
    pub points_as_quads: bool,
}

impl Assembly {
    /// `None` if the primitive type is "none", which draws nothing.
    pub fn decode(registers: &RegisterFile, family: Family) -> Result<Option<Self>, Cause> {
        let primitive = match registers.field(VGT_PRIMITIVE_TYPE::PRIM_TYPE) {
            0 => return Ok(None),
            value => primitive_type(value)
                .ok_or_else(|| Cause::register(VGT_PRIMITIVE_TYPE, value, "no such primitive type"))?,
        };
        let tessellates = registers.is_set(VGT_SHADER_STAGES_EN::HS_EN);
        let amplifies = registers.is_set(VGT_SHADER_STAGES_EN::GS_EN);
        let shape = if amplifies {
            let shapes = [Shape::Point, Shape::Line, Shape::Triangle, Shape::Rectangle];
            shapes[registers.field(VGT_GS_OUT_PRIM_TYPE::OUTPRIM_TYPE).min(3) as usize]
        } else if tessellates {
            [Shape::Point, Shape::Line, Shape::Triangle][registers.field(VGT_TF_PARAM::TOPOLOGY).min(2) as usize]
        } else {
            primitive.shape()
        };
        let streams = registers.get(VGT_STRMOUT_CONFIG) & 0xf != 0;
        let color_mode = match registers.field(CB_COLOR_CONTROL::MODE) {
            0 => ColorMode::Off,
            1 => ColorMode::Normal,
            3 => ColorMode::Resolve,
            _ => ColorMode::Expand,
        };
        let copies =
            registers.is_set(DB_RENDER_CONTROL::DEPTH_COPY) || registers.is_set(DB_RENDER_CONTROL::STENCIL_COPY);
        let fill = if shape == Shape::Triangle { faces::fills(registers)[0] } else { Fill::Solid };
        let has_inner_edges = !(tessellates || amplifies)
            && matches!(primitive, Primitive::Quads | Primitive::QuadStrip | Primitive::Polygon);
        let has_edge_flags = match family == Family::Rdna && registers.is_set(VGT_SHADER_STAGES_EN::PRIMGEN_EN) {
            true => !amplifies && registers.is_set(PA_CL_NGG_CNTL::INDEX_BUF_EDGE_FLAG_ENA),
            false => has_inner_edges || registers.is_set(PA_CL_VS_OUT_CNTL::USE_VTX_EDGE_FLAG),
        };
        let rasterises = !registers.is_set(PA_CL_CLIP_CNTL::DX_RASTERIZATION_KILL);
        let hides_edges = rasterises && fill != Fill::Solid && has_edge_flags;
        Ok(Some(Self {
            primitive,
            shape,
            fill,
            hides_edges,
            has_passes: rasterises
                && (scissors::is_pieced(registers) || (shape == Shape::Triangle && faces::differ(registers))),
            depth_planes: [PA_CL_CLIP_CNTL::ZCLIP_NEAR_DISABLE, PA_CL_CLIP_CNTL::ZCLIP_FAR_DISABLE]
                .map(|off| !registers.is_set(off) && !registers.is_set(PA_CL_CLIP_CNTL::CLIP_DISABLE)),
            points_as_quads: rasterises && shape == Shape::Point && has_wide_points(registers),
            provoking_last: registers.is_set(PA_SU_SC_MODE_CNTL::PROVOKING_VTX_LAST),
            rasterises,
            window_offset: registers.is_set(PA_SU_SC_MODE_CNTL::VTX_WINDOW_OFFSET_ENABLE),
            plain: !(tessellates || amplifies || streams),
            color_mode,
            may_move_depth: color_mode == ColorMode::Off && forced_planes(registers).contains(&true),
            is_special: copies || matches!(color_mode, ColorMode::Resolve | ColorMode::Expand),
        }))
    }

    pub fn draws_points(&self) -> bool {
        self.shape == Shape::Point || self.fill == Fill::Points
    }

    /// How a host draws these vertices with a vertex shader alone, if it can. The count becomes the host's.
    #[inline]
    pub fn for_host(&self, vertices: &mut Vertices) -> Option<(Topology, Expansion)> {
        if let Some(indices) = vertices.indices {
            let all_ones = u32::MAX >> (32 - 8 * indices.bytes);
            let whole = match vertices.count {
                Count::Direct { vertices, .. } => indices.span.len() == u64::from(vertices) * u64::from(indices.bytes),
                Count::Indirect(_) => !indices.span.is_empty(),
            };
            if !whole || indices.restart.is_some_and(|restart| restart != all_ones) {
                return None;
            }
        }
        if let Primitive::Plain(topology) = self.primitive
            && !self.points_as_quads
        {
            let adds_offset = vertices.offset != 0 && matches!(vertices.count, Count::Indirect(_));
            return (!adds_offset).then_some((topology, Expansion::None));
        }
        let Vertices { indices: None, offset: 0, count: Count::Direct { vertices: count, .. } } = vertices else {
            return None;
        };
        // A quad's two triangles both keep its provoking vertex, in the place where the host looks for it.
        let quads =
            |stride, first, last| Expansion::Quads { stride, pattern: if self.provoking_last { last } else { first } };
        let (expansion, host_count) = match self.primitive {
            Primitive::Plain(Topology::Points) => (Expansion::Points, count.checked_mul(6)),
            Primitive::Rectangles => (Expansion::Rectangles, (*count / 3).checked_mul(6)),
            Primitive::Quads => (quads(4, [0, 1, 2, 0, 2, 3], [0, 1, 3, 1, 2, 3]), (*count / 4).checked_mul(6)),
            Primitive::QuadStrip => {
                (quads(2, [0, 1, 3, 0, 3, 2], [0, 1, 3, 2, 0, 3]), (count.saturating_sub(2) / 2).checked_mul(6))
            }
            Primitive::Polygon => {
                (Expansion::Polygon { hub_last: self.provoking_last }, count.saturating_sub(2).checked_mul(3))
            }
            _ => return None,
        };
        *count = host_count?;
        Some((Topology::Triangles, expansion))
    }
}

fn has_wide_points(registers: &RegisterFile) -> bool {
    use PA_CL_VS_OUT_CNTL::*;
    /// Vulkan promises points of 64 pixels. The registers hold radii, in sixteenths of a pixel.
    const HOST_RADIUS: u32 = 32 * 16;
    let [width, height] = [PA_SU_POINT_SIZE::WIDTH, PA_SU_POINT_SIZE::HEIGHT].map(|radius| registers.field(radius));
    if registers.is_set(USE_VTX_VIEWPORT_INDX) {
        // A vertex shader is told the size of one viewport only.
        false
    } else if registers.is_set(VS_OUT_MISC_VEC_ENA) && registers.is_set(USE_VTX_POINT_SIZE) {
        registers.field(PA_SU_POINT_MINMAX::MAX_SIZE) > HOST_RADIUS
    } else {
        width != height || width > HOST_RADIUS
    }
}

/// Whether every tile of depth, and of stencil, that a draw visits is read and then written.
pub(super) fn forced_planes(registers: &RegisterFile) -> [bool; 2] {
    use DB_RENDER_OVERRIDE::*;
    [[FORCE_Z_DIRTY, FORCE_Z_VALID], [FORCE_STENCIL_DIRTY, FORCE_STENCIL_VALID]]
        .map(|fields| fields.into_iter().all(|field| registers.is_set(field)))
}
