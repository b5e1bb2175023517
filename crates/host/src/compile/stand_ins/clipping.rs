//! Clip distances in the place of cull distances, and of the near and far planes.

use rspirv::dr::Operand;
use rspirv::spirv::{BuiltIn, Capability, Decoration, StorageClass, Word};

use super::epilogue::{Built, Epilogue};
use crate::vk::ShaderModule;

/// What a cull distance becomes, by its sign. A primitive with all its vertices outside is clipped away. Any other is
/// cut at 2^-80 of the way from those vertices, which moves no point that a rasteriser can tell.
const INSIDE: f32 = (1u64 << 40) as f32;
const OUTSIDE: f32 = -1.0 / INSIDE;

pub(super) fn has_cull_distances(spirv: &[u32]) -> bool {
    ShaderModule::declared(spirv).any(|capability| capability == Capability::CullDistance)
}

/// The elements of a built-in array of floats, which is an output no longer.
fn take(shader: &mut Epilogue, built_in: BuiltIn) -> Built<Vec<Word>> {
    let Some(variable) = shader.output(Decoration::BuiltIn, built_in.into()) else { return Ok(Vec::new()) };
    let length = shader.declaration(shader.pointee(variable)).operands[1].unwrap_id_ref();
    let count = shader.declaration(length).operands[0].unwrap_literal_bit32();
    shader.make_private(variable);
    let (float, array) = (shader.code.type_float(32, None), shader.load(variable)?);
    (0..count).map(|index| shader.code.composite_extract(float, None, array, [index])).collect()
}

/// Adds clip distances for the cull distances if `culls`, and for depth `planes`, which say whether the near one lies
/// at -w. It gives the number of clip distances.
pub(super) fn write(shader: &mut Epilogue, culls: bool, planes: Option<bool>) -> Built<u32> {
    let (float, bool) = (shader.code.type_float(32, None), shader.code.type_bool());
    let mut distances = take(shader, BuiltIn::ClipDistance)?;
    if culls {
        let [zero, inside, outside] = [0.0, INSIDE, OUTSIDE].map(|value| shader.float(value));
        for distance in take(shader, BuiltIn::CullDistance)? {
            let is_outside = shader.code.f_ord_less_than(bool, None, distance, zero)?;
            distances.push(shader.code.select(float, None, is_outside, outside, inside)?);
        }
        shader.module().capabilities.retain(|each| each.operands[0] != Operand::Capability(Capability::CullDistance));
    }
    if let Some((from_minus_one, variable)) = planes.zip(shader.output(Decoration::BuiltIn, BuiltIn::Position.into())) {
        let position = shader.load(variable)?;
        let z = shader.code.composite_extract(float, None, position, [2])?;
        let w = shader.code.composite_extract(float, None, position, [3])?;
        distances.push(if from_minus_one { shader.code.f_add(float, None, w, z)? } else { z });
        distances.push(shader.code.f_sub(float, None, w, z)?);
    }

    let count = distances.len() as u32;
    let length = shader.unsigned(count);
    let array = shader.code.type_array(float, length);
    let (variable, value) =
        (shader.variable(StorageClass::Output, array), shader.code.composite_construct(array, None, distances)?);
    shader.code.decorate(variable, Decoration::BuiltIn, [BuiltIn::ClipDistance.into()]);
    shader.code.capability(Capability::ClipDistance);
    shader.code.store(variable, value, None, [])?;
    Ok(count)
}
