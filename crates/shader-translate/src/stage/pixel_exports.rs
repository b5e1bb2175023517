//! What a pixel's colour and depth exports give a host.

use super::{ColorExport, ColorType, ExportFormat, PixelStage, SourceScale, float_imm, output, raw_components};
use crate::ir::stage::Output;
use crate::ir::{Alu, Builder, Float, FloatOp, Value};
use crate::isa::{Export, ExportTarget};
use crate::lower::Lowerer;

pub(super) fn export(cx: &mut Lowerer, stage: &PixelStage, export: &Export) {
    let (mask, mut components) = (cx.exec(), raw_components(cx, export));
    match export.target {
        ExportTarget::Mrt(n) => {
            let color = &stage.colors[usize::from(n & 7)];
            // RDNA sends the two dwords of this format side by side.
            if color.format == ExportFormat::Ra32 && !cx.isa().is_gcn() {
                components[3] = components[1];
            }
            let scale = stage.source_scale.as_ref().filter(|scale| scale.targets >> color.target & 1 != 0);
            write_color(cx, n & 7, (color, scale), components, mask);
        }
        ExportTarget::MrtZ => write_depth(cx, stage, components, mask),
        _ => {}
    }
    if export.valid_mask && stage.kills {
        cx.set_valid_mask(mask, export.done);
    }
}

fn write_color(
    b: &mut Builder,
    export: u8,
    (color, scale): (&ColorExport, Option<&SourceScale>),
    components: [Option<Value>; 4],
    mask: Value,
) {
    let present = match color.format {
        ExportFormat::Zero => return,
        ExportFormat::R32 => 0b0001,
        ExportFormat::Rg32 => 0b0011,
        ExportFormat::Ra32 => 0b1001,
        _ => 0b1111,
    };
    if components == [None; 4] {
        return;
    }
    let mut colour =
        [0, 1, 2, 3].map(|component| match components[component].filter(|_| present >> component & 1 != 0) {
            Some(bits) => unpack(b, color.format, bits),
            None if component != 3 => b.u32(0),
            None if color.ty == ColorType::Float => b.f32(1.0),
            None => b.u32(1),
        });
    if let Some(scale) = scale {
        colour = scale.apply(b, colour);
    }
    for (channel, component) in (0..).zip(color.components) {
        output(b, Output::Color { export, channel }, mask, colour[usize::from(component)]);
    }
}

fn unpack(b: &mut Builder, format: ExportFormat, bits: Value) -> Value {
    let fraction = |b: &mut Builder, number, greatest: f32| {
        let number = b.alu(Alu::FromInt { signed: true, to: Float::F32 }, &[number]);
        float_imm(b, FloatOp::Mul, number, 1.0 / greatest)
    };
    match format {
        ExportFormat::Float16 => b.convert(Float::F16, Float::F32, bits),
        ExportFormat::Unorm16 => fraction(b, bits, 65535.0),
        ExportFormat::Snorm16 => {
            let number = b.signed_field(bits, 0, 16);
            fraction(b, number, 32767.0)
        }
        ExportFormat::Sint16 => b.signed_field(bits, 0, 16),
        _ => bits,
    }
}

fn write_depth(b: &mut Builder, stage: &PixelStage, [depth, stencil, samples, _]: [Option<Value>; 4], mask: Value) {
    let enabled = stage.depth;
    let depth = match stage.depth_adjustment {
        Some(adjustment) if adjustment.exported => depth.map(|depth| adjustment.apply(b, depth)),
        Some(_) => None,
        None => depth,
    };
    let stencil = stencil.map(|word| b.and_imm(word, 0xff));
    let outputs = [
        (Output::Depth, depth, enabled.depth),
        (Output::StencilReference, stencil, enabled.stencil),
        (Output::SampleMask, samples, enabled.sample_mask),
    ];
    for (place, value, enabled) in outputs {
        if let Some(value) = value.filter(|_| enabled) {
            output(b, place, mask, value);
        }
    }
}
