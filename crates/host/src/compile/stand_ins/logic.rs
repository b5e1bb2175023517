//! Logic operations in the pixel shader, which reads its targets as input attachments.
//!
//! Vulkan does not order those reads between the primitives of one draw. Apple's GPUs, which are the ones that lack
//! logic operations, shade a pixel's fragments in order, and so does lavapipe.

use ash::vk::Format;
use operations::Cause;
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, Decoration, Dim, GlslStd450Op, ImageFormat, Op, StorageClass, Word};

use super::epilogue::{Built, Epilogue, broken};
use crate::vk::graphics::{GraphicsState, TARGET_SET};

/// How a target's channels become the bits that are operated on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Channels {
    bits: [u8; 4],
    is_signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LogicOp {
    /// Bit `2 * source + destination` is the result.
    table: u8,
    /// `None` for a target that is not there, or that the operation passes by.
    targets: [Option<Channels>; 8],
}

impl Channels {
    /// `None` for floats and sRGB, to which logic operations do not apply.
    fn of(format: Format) -> Option<Self> {
        use Format as F;
        let (bits, is_signed) = match format {
            F::R8_UNORM | F::R8G8_UNORM | F::R8G8B8A8_UNORM => ([8; 4], false),
            F::R8_UINT | F::R8G8_UINT | F::R8G8B8A8_UINT => ([8; 4], false),
            F::R8_SNORM | F::R8G8_SNORM | F::R8G8B8A8_SNORM => ([8; 4], true),
            F::R8_SINT | F::R8G8_SINT | F::R8G8B8A8_SINT => ([8; 4], true),
            F::R16_UNORM | F::R16G16_UNORM | F::R16G16B16A16_UNORM => ([16; 4], false),
            F::R16_UINT | F::R16G16_UINT | F::R16G16B16A16_UINT => ([16; 4], false),
            F::R16_SNORM | F::R16G16_SNORM | F::R16G16B16A16_SNORM => ([16; 4], true),
            F::R16_SINT | F::R16G16_SINT | F::R16G16B16A16_SINT => ([16; 4], true),
            F::R32_UINT | F::R32G32_UINT | F::R32G32B32A32_UINT => ([32; 4], false),
            F::R32_SINT | F::R32G32_SINT | F::R32G32B32A32_SINT => ([32; 4], true),
            F::A2B10G10R10_UNORM_PACK32 | F::A2B10G10R10_UINT_PACK32 => ([10, 10, 10, 2], false),
            F::A2B10G10R10_SNORM_PACK32 | F::A2B10G10R10_SINT_PACK32 => ([10, 10, 10, 2], true),
            F::R5G6B5_UNORM_PACK16 => ([5, 6, 5, 1], false),
            F::A1R5G5B5_UNORM_PACK16 | F::R5G5B5A1_UNORM_PACK16 => ([5, 5, 5, 1], false),
            F::A4R4G4B4_UNORM_PACK16 | F::R4G4_UNORM_PACK8 => ([4; 4], false),
            _ => return None,
        };
        Some(Self { bits, is_signed })
    }

    /// The integer that stands for 1 in a normalised channel.
    fn one(self, channel: usize) -> f32 {
        ((1u64 << (self.bits[channel] - u8::from(self.is_signed))) - 1) as f32
    }
}

impl LogicOp {
    pub(super) fn new(table: u8, state: &GraphicsState) -> Result<Self, Cause> {
        if state.fixed.samples > 1 {
            return Err(Cause::unsupported("a logic operation on several samples, on a host without logicOp,"));
        }
        Ok(Self { table, targets: state.formats.colors.map(Channels::of) })
    }

    pub(super) fn write(self, mut shader: Epilogue) -> Result<Vec<u32>, Cause> {
        shader.code.capability(Capability::InputAttachment);
        for (slot, channels) in (0..).zip(self.targets) {
            let output = shader.output(Decoration::Location, Operand::LiteralBit32(slot));
            if let Some((output, channels)) = output.zip(channels) {
                self.write_target(&mut shader, output, slot, channels).map_err(broken)?;
            }
        }
        shader.finish()
    }

    fn write_target(self, shader: &mut Epilogue, output: Word, slot: u32, channels: Channels) -> Built<()> {
        let vector = shader.pointee(output);
        let part = shader.declaration(vector).operands[0].unwrap_id_ref();
        let is_normalised = shader.declaration(part).class.opcode == Op::TypeFloat;
        let colors = [shader.load(output)?, read_target(shader, slot, vector, part)?];
        let (unsigned, zero) = (shader.code.type_int(32, 0), shader.unsigned(0));
        let mut results = Vec::new();
        for channel in 0..4 {
            let mut operands = [0; 2];
            for (bits, color) in operands.iter_mut().zip(colors) {
                let value = shader.code.composite_extract(part, None, color, [channel as u32])?;
                *bits = match is_normalised {
                    true => quantise(shader, value, channels, channel)?,
                    false => shader.code.bitcast(unsigned, None, value)?,
                };
            }
            let (result, width) = (self.operate(shader, operands)?, shader.unsigned(channels.bits[channel].into()));
            let result = match channels.is_signed {
                true => shader.code.bit_field_s_extract(unsigned, None, result, zero, width)?,
                false => shader.code.bit_field_u_extract(unsigned, None, result, zero, width)?,
            };
            results.push(if is_normalised {
                let (whole, one) =
                    (shader.code.convert_s_to_f(part, None, result)?, shader.float(channels.one(channel)));
                shader.code.f_div(part, None, whole, one)?
            } else {
                shader.code.bitcast(part, None, result)?
            });
        }
        let color = shader.code.composite_construct(vector, None, results)?;
        shader.code.store(output, color, None, [])
    }

    /// The union of the cases that the table has.
    fn operate(self, shader: &mut Epilogue, [source, destination]: [Word; 2]) -> Built<Word> {
        let (unsigned, mut result) = (shader.code.type_int(32, 0), shader.unsigned(0));
        let code = &mut shader.code;
        let sources = [code.not(unsigned, None, source)?, source];
        let destinations = [code.not(unsigned, None, destination)?, destination];
        for case in (0..4).filter(|case| self.table >> case & 1 != 0) {
            let bits = code.bitwise_and(unsigned, None, sources[case / 2], destinations[case % 2])?;
            result = code.bitwise_or(unsigned, None, result, bits)?;
        }
        Ok(result)
    }
}

/// What the target in `slot` holds at this pixel.
fn read_target(shader: &mut Epilogue, slot: u32, vector: Word, part: Word) -> Built<Word> {
    let image = shader.code.type_image(part, Dim::DimSubpassData, 0, 0, 0, 2, ImageFormat::Unknown, None);
    let variable = shader.variable(StorageClass::UniformConstant, image);
    let place = [
        (Decoration::DescriptorSet, TARGET_SET),
        (Decoration::Binding, slot),
        (Decoration::InputAttachmentIndex, slot),
    ];
    for (decoration, value) in place {
        shader.code.decorate(variable, decoration, [Operand::LiteralBit32(value)]);
    }
    let signed = shader.code.type_int(32, 1);
    let (pair, zero) = (shader.code.type_vector(signed, 2), shader.code.constant_bit32(signed, 0));
    let (here, image) = (shader.code.constant_composite(pair, [zero; 2]), shader.load(variable)?);
    shader.code.image_read(vector, None, image, here, None, [])
}

/// The integer that a normalised channel would store for `value`.
fn quantise(shader: &mut Epilogue, value: Word, channels: Channels, channel: usize) -> Built<Word> {
    let least = if channels.is_signed { -1.0 } else { 0.0 };
    let [least, most, one] = [least, 1.0, channels.one(channel)].map(|value| shader.float(value));
    let code = &mut shader.code;
    let (float, unsigned, glsl) =
        (code.type_float(32, None), code.type_int(32, 0), code.ext_inst_import("GLSL.std.450"));
    let clamped =
        code.ext_inst(float, None, glsl, GlslStd450Op::NClamp as u32, [value, least, most].map(Operand::IdRef))?;
    let scaled = code.f_mul(float, None, clamped, one)?;
    let rounded = code.ext_inst(float, None, glsl, GlslStd450Op::RoundEven as u32, [Operand::IdRef(scaled)])?;
    code.convert_f_to_s(unsigned, None, rounded)
}
