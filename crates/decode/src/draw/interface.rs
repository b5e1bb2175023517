//! The inputs and outputs of vertex and pixel programs, from the SPI and PA registers.

use shader_translate::stage::*;

use crate::draw::adjustments::Adjustments;
use crate::draw::assembly::Assembly;
use crate::draw::targets::{Usage, exported_slots};
use crate::draw::{blend, fixed, viewports};
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::Shape;
use pm4::registers::*;

/// Whether the pixel program can change anything. If not, the hardware does not run it, and it may be garbage.
pub(super) fn pixel_program_matters(registers: &RegisterFile, assembly: &Assembly, usage: &Usage) -> bool {
    use DB_SHADER_CONTROL::*;
    let effects = [
        Z_EXPORT_ENABLE,
        STENCIL_TEST_VAL_EXPORT_ENABLE,
        MASK_EXPORT_ENABLE,
        KILL_ENABLE,
        EXEC_ON_HIER_FAIL,
        EXEC_ON_NOOP,
    ];
    assembly.rasterises
        && registers.address(SPI_SHADER_PGM_LO_PS, SPI_SHADER_PGM_HI_PS).get() != 0
        && (usage.colors().next().is_some()
            || effects.into_iter().any(|effect| registers.is_set(effect))
            || blend::alpha_to_coverage(registers))
}

pub(super) fn pixel_stage(
    registers: &RegisterFile,
    assembly: &Assembly,
    usage: &Usage,
    adjustments: &Adjustments,
    (user_sgprs, is_rdna): (u8, bool),
) -> Result<PixelStage, Cause> {
    use DB_SHADER_CONTROL::*;
    use SPI_INTERP_CONTROL_0::*;
    let sprite_component = |field| match registers.field(field) {
        1 => SpriteComponent::One,
        2 => SpriteComponent::Right,
        3 if registers.is_set(PNT_SPRITE_TOP_1) => SpriteComponent::Up,
        3 => SpriteComponent::Down,
        _ => SpriteComponent::Zero,
    };
    let dual_source = blend::is_dual_source(registers) && usage.colors[0].is_some();
    let rasteriser_samples = 1 << registers.field(PA_SC_AA_CONFIG::MSAA_NUM_SAMPLES).min(4);
    let per_sample = fixed::shades_samples(registers, usage);
    Ok(PixelStage {
        user_sgprs,
        inputs_loaded: registers.get(SPI_PS_INPUT_ENA) as u16,
        inputs_placed: registers.get(SPI_PS_INPUT_ADDR) as u16,
        front_face_as_mask: registers.is_set(SPI_BARYC_CNTL::FRONT_FACE_ALL_BITS),
        position_at_corner: registers.is_set(SPI_BARYC_CNTL::POS_FLOAT_ULC),
        position_at_sample: per_sample && registers.field(SPI_BARYC_CNTL::POS_FLOAT_LOCATION) == 2,
        whole_coverage: ((usage.samples == 1) != (rasteriser_samples == 1))
            .then(|| ((1u32 << rasteriser_samples) - 1) as u16),
        per_sample,
        attributes: attributes(registers, assembly),
        sprite: [PNT_SPRITE_OVRD_X, PNT_SPRITE_OVRD_Y, PNT_SPRITE_OVRD_Z, PNT_SPRITE_OVRD_W].map(sprite_component),
        colors: color_exports(registers, usage, dual_source)?,
        dual_source,
        depth: DepthExport {
            depth: registers.is_set(Z_EXPORT_ENABLE) || adjustments.depth.is_some(),
            stencil: registers.is_set(STENCIL_TEST_VAL_EXPORT_ENABLE),
            sample_mask: registers.is_set(MASK_EXPORT_ENABLE),
        },
        kills: registers.is_set(KILL_ENABLE),
        ordered: is_rdna && registers.is_set(PRIMITIVE_ORDERED_PIXEL_SHADER),
        collision_sgprs: [
            SPI_SHADER_PGM_RSRC2_PS::LOAD_COLLISION_WAVEID,
            SPI_SHADER_PGM_RSRC2_PS::LOAD_INTRAWAVE_COLLISION,
        ]
        .into_iter()
        .map(|field| u8::from(is_rdna && registers.is_set(field)))
        .sum(),
        tests_depth_bounds: usage.depth_bounds,
        early_tests: registers.is_set(DEPTH_BEFORE_SHADER)
            || tests_early(registers) && adjustments.depth.is_none() && !assembly.hides_edges && !usage.depth_bounds,
        hides_edges: assembly.hides_edges,
        points_as_quads: assembly.points_as_quads,
        depth_adjustment: adjustments.depth,
        source_scale: adjustments.source,
    })
}

/// Whether the hardware tests depth before the program runs, because the program cannot change the outcome.
///
/// A host must be told so. It would test late in any shader that can store a fault's code, as every loop can.
fn tests_early(registers: &RegisterFile) -> bool {
    use DB_SHADER_CONTROL::*;
    let hindrances = [
        KILL_ENABLE,
        Z_EXPORT_ENABLE,
        STENCIL_TEST_VAL_EXPORT_ENABLE,
        STENCIL_OP_VAL_EXPORT_ENABLE,
        MASK_EXPORT_ENABLE,
        EXEC_ON_HIER_FAIL,
        EXEC_ON_NOOP,
        DB_ALPHA_TO_MASK::ALPHA_TO_MASK_ENABLE,
    ];
    // The odd orders begin with the early test.
    registers.field(Z_ORDER) % 2 == 1 && !hindrances.into_iter().any(|field| registers.is_set(field))
}

fn attributes(registers: &RegisterFile, assembly: &Assembly) -> Attributes {
    use SPI_PS_INPUT_CNTL::*;
    /// The bit of OFFSET that asks for DEFAULT_VAL; with FLAT_SHADE, for each vertex's own value.
    const NO_PARAMETER: u32 = 0x20;
    let count = (registers.field(SPI_PS_IN_CONTROL::NUM_INTERP) as usize).min(MAX_VARYINGS);
    let sprites = assembly.draws_points() && registers.is_set(SPI_INTERP_CONTROL_0::PNT_SPRITE_ENA);
    let mut attributes = Attributes::default();
    for (attribute, &control) in attributes.0.iter_mut().zip(registers.values(SPI_PS_INPUT_CNTL, count)) {
        let offset = OFFSET.get(control);
        *attribute = match (offset & NO_PARAMETER != 0, FLAT_SHADE.is_set(control)) {
            _ if sprites && PT_SPRITE_TEX.is_set(control) => Attribute::Sprite,
            (true, true) => Attribute::Corners((offset & !NO_PARAMETER) as u8),
            (true, _) => Attribute::Constant(DEFAULT_VAL.get(control) as u8),
            (false, true) => Attribute::Flat(offset as u8),
            (false, false) if FP16_INTERP_MODE.is_set(control) => Attribute::Halves(offset as u8),
            (false, false) => Attribute::Smooth(offset as u8),
        };
    }
    if let Some(generated) = attributes.0.get_mut(count).filter(|_| registers.is_set(SPI_PS_IN_CONTROL::PARAM_GEN)) {
        *generated = Attribute::Generated;
    }
    attributes
}

fn color_exports(registers: &RegisterFile, usage: &Usage, dual_source: bool) -> Result<[ColorExport; 8], Cause> {
    let formats = registers.get(SPI_SHADER_COL_FORMAT);
    let format = |export: usize| {
        ExportFormat::from_field(formats >> (4 * export) & 0xf)
            .ok_or_else(|| Cause::register(SPI_SHADER_COL_FORMAT, formats, "no such export format"))
    };
    let mut exports = [ColorExport::default(); 8];
    if blend::alpha_to_coverage(registers) && usage.colors[0].is_none() {
        exports[0] = ColorExport { format: format(0)?, target: 0, ty: ColorType::Float, components: [0, 1, 2, 3] };
    }
    for (export, slot) in exported_slots(registers) {
        if let Some(color) = usage.colors[slot] {
            exports[export] =
                ColorExport { format: format(export)?, target: slot as u8, ty: color.ty, components: color.components };
        }
    }
    if dual_source {
        exports[1] = exports[0];
    }
    Ok(exports)
}

pub(super) fn vertex_outputs(
    registers: &RegisterFile,
    assembly: &Assembly,
    usage: &Usage,
    widening: Widening,
    varyings: Varyings,
) -> VertexOutputs {
    use PA_CL_VS_OUT_CNTL::*;
    if !assembly.rasterises {
        return VertexOutputs { point_size: assembly.draws_points().then_some(PointSize::State), ..Default::default() };
    }
    let vectors = [VS_OUT_MISC_VEC_ENA, VS_OUT_CCDIST0_VEC_ENA, VS_OUT_CCDIST1_VEC_ENA].map(|on| registers.is_set(on));
    let misc = |field| vectors[0] && registers.is_set(field);
    let exported = u8::from(vectors[1]) * 0x0f + u8::from(vectors[2]) * 0xf0;
    let [clip, cull, ..] = registers.get(PA_CL_VS_OUT_CNTL).to_le_bytes().map(|mask| mask & exported);
    let clips = !registers.is_set(PA_CL_CLIP_CNTL::CLIP_DISABLE);
    let clip_distances = if clips { clip } else { 0 };
    let from_zero = registers.is_set(PA_CL_CLIP_CNTL::DX_CLIP_SPACE_DEF);
    let mut outputs = VertexOutputs {
        corners: 0,
        position: PositionForm {
            in_pixels: viewports::positions_in_pixels(registers),
            xy_divided: registers.is_set(PA_CL_VTE_CNTL::VTX_XY_FMT),
            z_divided: registers.is_set(PA_CL_VTE_CNTL::VTX_Z_FMT),
            mirrored: viewports::is_mirrored(registers),
            w_inverted: !registers.is_set(PA_CL_VTE_CNTL::VTX_W0_FMT),
        },
        widening,
        points_as_quads: assembly.points_as_quads,
        vectors,
        point_size: (assembly.draws_points())
            .then(|| if misc(USE_VTX_POINT_SIZE) { PointSize::Exported } else { PointSize::State }),
        layer: misc(USE_VTX_RENDER_TARGET_INDX),
        last_layer: if misc(USE_VTX_RENDER_TARGET_INDX) { usage.last_layer } else { 0 },
        viewport: misc(USE_VTX_VIEWPORT_INDX),
        edge_flag: assembly.hides_edges && misc(USE_VTX_EDGE_FLAG),
        clip_distances,
        cull_distances: cull & !clip_distances,
        clip_planes: if clips && clip == 0 { registers.get(PA_CL_CLIP_CNTL) as u8 & 0x3f } else { 0 },
        lone_depth_plane: match assembly.depth_planes {
            [true, false] => Some(if from_zero { DepthPlane::NearZero } else { DepthPlane::NearMinusW }),
            [false, true] => Some(DepthPlane::Far),
            _ => None,
        },
        varyings,
    };
    // A host drops its own points by their centres. Four more distances must fit beside the guest's.
    let is_dropped_anyway = widening.doublings == [0; 2] && !assembly.points_as_quads;
    if is_dropped_anyway || outputs.host_clip_distances() + outputs.host_cull_distances() > HOST_DISTANCES {
        outputs.widening.discards = false;
    }
    if outputs.need_primitives() {
        outputs.corners = assembly.shape.corners();
    }
    outputs
}

pub fn vertex_launch(registers: &RegisterFile, family: Family, shape: Shape) -> Launch {
    if family == Family::Rdna && registers.is_set(VGT_SHADER_STAGES_EN::PRIMGEN_EN) {
        let corners = shape.corners();
        return Launch::Ngg { passthrough: registers.is_set(VGT_SHADER_STAGES_EN::PRIMGEN_PASSTHRU_EN), corners };
    }
    Launch::Legacy {
        step_rates: [0, 1].map(|n| registers.get(VGT_INSTANCE_STEP_RATE.at(n)).max(1)),
        primitive_id: registers.is_set(VGT_PRIMITIVEID_EN::PRIMITIVEID_EN),
    }
}

/// Fills in the words of [`state_word`], which follow a vertex program's user data.
pub fn state_words(registers: &RegisterFile, outputs: &VertexOutputs, words: &mut [u32; state_word::END]) {
    // The registers hold radii, in sixteenths of a pixel.
    let mut size = [PA_SU_POINT_SIZE::WIDTH, PA_SU_POINT_SIZE::HEIGHT].map(|field| registers.field(field) as f32 / 8.0);
    if outputs.points_as_quads {
        let [x, y] = viewports::scale(registers, 0);
        let [width, height] = if outputs.point_size == Some(PointSize::Exported) { [1.0; 2] } else { size };
        size = [width / 2.0 / x.abs(), height / 2.0 / y];
    }
    words[state_word::POINT_SIZE..][..2].copy_from_slice(&size.map(f32::to_bits));
    words[state_word::POINT_BOUNDS] = registers.get(PA_SU_POINT_MINMAX);
    words[state_word::CLIP_PLANES..]
        .copy_from_slice(registers.values(PA_CL_UCP_X, state_word::END - state_word::CLIP_PLANES));
}
