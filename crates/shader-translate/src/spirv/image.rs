//! The host's image operations.

use rspirv::spirv::{
    Capability, Decoration, Dim, ImageFormat, ImageOperands, MemorySemantics, Op, Scope, StorageClass,
};
use smallvec::SmallVec;

use super::{Emitter, Id};
use crate::ir::image::{
    HEAP_IMAGES, HEAP_SAMPLERS, HEAP_SET, HostImage, HostSampler, IMAGE_SET, ImageOp, Lod, Resource, Sample, Texel,
    ViewKind, binding,
};
use crate::ir::{self, Atomic, Function, Value};
use crate::{Error, Result};

type Ids = SmallVec<[Id; 8]>;

/// Where an operation's image and sampler are in the heap, if they are there.
#[derive(Clone, Copy, Default)]
struct HeapPlaces {
    image: Option<Id>,
    sampler: Option<Id>,
}

/// Writes one operation. `args` are its operands, the mask first.
pub(super) fn emit(e: &mut Emitter, op: ImageOp, args: &[Value]) -> Result<Option<Id>> {
    let (mask, mut args) = (args[0], &args[1..]);
    let mut places = HeapPlaces::default();
    for resource in op.resources().rev().filter(|resource| resource.is_in_heap()) {
        let place = args.split_off_last().map(|&place| e.bits(place));
        if matches!(resource, Resource::Image(_)) { places.image = place } else { places.sampler = place }
    }
    Ok(Some(match op {
        ImageOp::Guest(_) | ImageOp::Bundle | ImageOp::Locate(_) => {
            return Err(Error::unsupported("an image access that is not specialised for a host"));
        }
        ImageOp::Sample(image, sampler, variant) => sample(e, (image, sampler, places), variant, args),
        ImageOp::QueryLod(image, sampler) => {
            e.capability(Capability::ImageQuery);
            let (both, coordinates) = (combine(e, image, sampler, places), floats(e, args));
            result_bits(e, Op::ImageQueryLod, Texel::Float, 2, &[both, coordinates])
        }
        ImageOp::Load(image) => {
            let read = if is_storage(image) { Op::ImageRead } else { Op::ImageFetch };
            let mut operands = Ids::from_slice(&[load_image(e, image, places), place(e, image, args)]);
            operands.extend(texel_operands(e, read, image, args[3]));
            result_bits(e, read, image.texel, 4, &operands)
        }
        ImageOp::Store(image) => {
            e.masked(mask, |e| {
                let texel: Ids = args[4..].iter().map(|&dword| e.bits(dword)).collect();
                let texel = construct(e, e.types.u32, &texel);
                let mut operands = Ids::from_slice(&[load_image(e, image, places), place(e, image, args), texel]);
                operands.extend(texel_operands(e, Op::ImageWrite, image, args[3]));
                e.statement(Op::ImageWrite, &operands);
            });
            return Ok(None);
        }
        ImageOp::Atomic(image, op) => {
            if is_whole(image.texel) && !e.options.capabilities.image_atomics_64 {
                return Err(Error::unsupported("a 64-bit image atomic, which the host lacks,"));
            }
            let (condition, ty) = (e.condition(mask), component_type(e, image.texel));
            e.or_zero(condition, ty, |e| atomic(e, image, op, args))
        }
        ImageOp::Size(image) => size(e, image, places, args[0]),
    }))
}

fn is_storage(image: HostImage) -> bool {
    matches!(image.texel, Texel::Raw { .. })
}

/// Whether its samples are layers of their own.
fn is_in_planes(e: &Emitter, image: HostImage) -> bool {
    image.kind == ViewKind::Samples && is_storage(image) && !e.options.capabilities.multisampled_storage
}

/// The host's coordinates for `args`, which start with three of the guest's and the sample or level.
fn place(e: &mut Emitter, image: HostImage, args: &[Value]) -> Id {
    const PLANES: u32 = crate::Capabilities::SAMPLE_PLANES;
    if !is_in_planes(e, image) {
        return integers(e, &args[..3]);
    }
    let (types, [x, y, layer, sample]) = (e.types, [0, 1, 2, 3].map(|index| e.bits(args[index])));
    let first = e.with_constant(Op::IMul, layer, PLANES);
    let plane = e.op(Op::IAdd, types.u32, &[first, sample]);
    let limits =
        [e.with_constant(Op::ULessThan, layer, u32::MAX / PLANES), e.with_constant(Op::ULessThan, sample, PLANES)];
    let (exists, outside) = (e.op(Op::LogicalAnd, types.bool, &limits), e.u32(u32::MAX));
    let plane = e.op(Op::Select, types.u32, &[exists, plane, outside]);
    let (unsigned, signed) = (construct(e, types.u32, &[x, y, plane]), e.vector(types.i32, 3));
    e.op(Op::Bitcast, signed, &[unsigned])
}

fn is_whole(texel: Texel) -> bool {
    matches!(texel, Texel::Raw { whole: true, .. })
}

fn component_type(e: &Emitter, texel: Texel) -> Id {
    match texel {
        _ if is_whole(texel) => e.types.u64,
        Texel::Float | Texel::Srgb | Texel::Unorm | Texel::Depth | Texel::Holes => e.types.f32,
        Texel::Sint => e.types.i32,
        Texel::Uint | Texel::Raw { .. } => e.types.u32,
    }
}

fn image_type(e: &mut Emitter, image: HostImage) -> Id {
    let (samples, storage) = (image.kind == ViewKind::Samples && !is_in_planes(e, image), is_storage(image));
    let format = match image.texel {
        texel if is_whole(texel) => {
            e.capability(Capability::Int64Atomics);
            e.capability(Capability::Int64ImageEXT);
            e.extension("SPV_EXT_shader_image_int64");
            ImageFormat::R64ui
        }
        Texel::Raw { bytes: 1, .. } => ImageFormat::R8ui,
        Texel::Raw { bytes: 2, .. } => ImageFormat::R16ui,
        Texel::Raw { bytes: 4, .. } => ImageFormat::R32ui,
        Texel::Raw { bytes: 8, .. } => ImageFormat::Rg32ui,
        Texel::Raw { .. } => ImageFormat::Rgba32ui,
        _ => ImageFormat::Unknown,
    };
    let needs = [
        (storage, Capability::StorageImageExtendedFormats),
        (storage && samples, Capability::StorageImageMultisample),
        (storage && samples, Capability::ImageMSArray),
        (image.kind == ViewKind::Cubes, Capability::SampledCubeArray),
    ];
    for (_, capability) in needs.into_iter().filter(|&(needed, _)| needed) {
        e.capability(capability);
    }
    let dim = match image.kind {
        ViewKind::Volume => Dim::Dim3D,
        ViewKind::Cubes => Dim::DimCube,
        ViewKind::Layers | ViewKind::Samples => Dim::Dim2D,
    };
    let [depth, layered, samples] =
        [image.texel == Texel::Depth, image.kind != ViewKind::Volume, samples].map(u32::from);
    let component = component_type(e, image.texel);
    e.ty(Op::TypeImage, &[component, dim as u32, depth, layered, samples, 1 + u32::from(storage), format as u32])
}

/// Whether the function could see what it, or another workgroup, has stored to an image.
fn reads_storage(function: &Function) -> bool {
    function.values().any(|value| match function.op(value) {
        ir::Op::Image(ImageOp::Load(image) | ImageOp::Atomic(image, _)) => is_storage(image),
        _ => false,
    })
}

fn variable(e: &mut Emitter, resource: Resource, ty: Id) -> Id {
    let binding = binding(e.images.partition_point(|&earlier| earlier < resource), &e.config.stage);
    let (function, uses_memory_model) = (e.function, e.uses_memory_model());
    e.once(Op::Image, &[binding], |module| {
        let variable = module.global(StorageClass::UniformConstant, ty);
        module.decorate(variable, Decoration::DescriptorSet, &[IMAGE_SET]);
        module.decorate(variable, Decoration::Binding, &[binding]);
        if matches!(resource, Resource::Image(image) if is_storage(image)) {
            // Any two descriptors may name the same texels, and other workgroups may write them.
            module.decorate(variable, Decoration::Aliased, &[]);
            if reads_storage(function) && !uses_memory_model {
                module.decorate(variable, Decoration::Coherent, &[]);
            }
        }
        variable
    })
}

/// Loads one of the heap's descriptors. Each type of image has a variable of its own for the one binding.
fn load_from_heap(e: &mut Emitter, binding: u32, ty: Id, place: Id) -> Id {
    e.capability(Capability::RuntimeDescriptorArray);
    e.capability(Capability::ShaderNonUniform);
    e.capability(Capability::SampledImageArrayNonUniformIndexing);
    let array = e.ty(Op::TypeRuntimeArray, &[ty]);
    let variable = e.once(Op::TypeRuntimeArray, &[array, binding], |module| {
        let variable = module.global(StorageClass::UniformConstant, array);
        module.decorate(variable, Decoration::DescriptorSet, &[HEAP_SET]);
        module.decorate(variable, Decoration::Binding, &[binding]);
        variable
    });
    // A host's subgroup holds many of the guest's waves or quads, and each chooses for itself.
    let (word, pointer) = (e.types.u32, e.pointer(StorageClass::UniformConstant, ty));
    let place = e.op(Op::CopyObject, word, &[place]);
    let pointer = e.op(Op::AccessChain, pointer, &[variable, place]);
    let loaded = e.op(Op::Load, ty, &[pointer]);
    for id in [place, pointer, loaded] {
        e.decorate(id, Decoration::NonUniform, &[]);
    }
    loaded
}

fn load_image(e: &mut Emitter, image: HostImage, places: HeapPlaces) -> Id {
    let ty = image_type(e, image);
    if let Some(place) = places.image {
        return load_from_heap(e, HEAP_IMAGES, ty, place);
    }
    let variable = variable(e, Resource::Image(image), ty);
    e.op(Op::Load, ty, &[variable])
}

fn combine(e: &mut Emitter, image: HostImage, sampler: HostSampler, places: HeapPlaces) -> Id {
    let (image_type, sampler_type) = (image_type(e, image), e.ty(Op::TypeSampler, &[]));
    let sampler = match places.sampler {
        Some(place) => load_from_heap(e, HEAP_SAMPLERS, sampler_type, place),
        None => {
            let variable = variable(e, Resource::Sampler(sampler), sampler_type);
            e.op(Op::Load, sampler_type, &[variable])
        }
    };
    let (image, ty) = (load_image(e, image, places), e.ty(Op::TypeSampledImage, &[image_type]));
    let both = e.op(Op::SampledImage, ty, &[image, sampler]);
    if places.image.or(places.sampler).is_some() {
        e.decorate(both, Decoration::NonUniform, &[]);
    }
    both
}

fn construct(e: &mut Emitter, component: Id, components: &[Id]) -> Id {
    let ty = e.vector(component, components.len() as u32);
    e.op(Op::CompositeConstruct, ty, components)
}

fn floats(e: &mut Emitter, values: &[Value]) -> Id {
    let components: Ids = values.iter().map(|&value| e.float(value)).collect();
    construct(e, e.types.f32, &components)
}

fn integers(e: &mut Emitter, values: &[Value]) -> Id {
    let components: Ids = values.iter().map(|&value| e.bits(value)).collect();
    let (unsigned, signed) = (construct(e, e.types.u32, &components), e.types.i32);
    let ty = e.vector(signed, values.len() as u32);
    e.op(Op::Bitcast, ty, &[unsigned])
}

/// The bits of an instruction's result, which is `count` components of `texel`.
fn result_bits(e: &mut Emitter, op: Op, texel: Texel, count: u32, operands: &[Id]) -> Id {
    let (component, unsigned) = (component_type(e, texel), e.types.u32);
    let (ty, bits) = (e.vector(component, count), e.vector(unsigned, count));
    let result = e.op(op, ty, operands);
    if ty == bits { result } else { e.op(Op::Bitcast, bits, &[result]) }
}

/// The image operands that name a sample or a level.
fn texel_operands(e: &mut Emitter, op: Op, image: HostImage, value: Value) -> Ids {
    let mut operands = match image.kind {
        ViewKind::Samples if !is_in_planes(e, image) => Ids::from_slice(&[ImageOperands::SAMPLE.bits(), e.bits(value)]),
        _ if is_storage(image) => Ids::new(),
        _ => Ids::from_slice(&[ImageOperands::LOD.bits(), e.bits(value)]),
    };
    if is_storage(image) {
        e.make_texel_coherent(op, &mut operands);
    }
    operands
}

fn sample(
    e: &mut Emitter,
    (image, sampler, places): (HostImage, HostSampler, HeapPlaces),
    variant: Sample,
    args: &[Value],
) -> Id {
    let (coordinates, args) = args.split_at(image.kind.coordinates());
    let (reference, args) = args.split_at(variant.compare.into());
    let (lod, offset) = args.split_at(args.len() - if variant.offset { image.kind.axes() } else { 0 });
    let mut operands = Ids::from_slice(&[combine(e, image, sampler, places), floats(e, coordinates)]);
    match (reference, variant.lod) {
        (&[reference], _) => operands.push(e.float(reference)),
        (_, Lod::Gather(component)) => operands.push(e.u32(component.into())),
        _ => {}
    }
    let (mut kinds, mut optional) = match variant.lod {
        Lod::Implicit | Lod::Gather(_) => (ImageOperands::NONE, Ids::new()),
        Lod::Bias => (ImageOperands::BIAS, Ids::from_slice(&[e.float(lod[0])])),
        Lod::Explicit => (ImageOperands::LOD, Ids::from_slice(&[e.float(lod[0])])),
        Lod::Gradients => {
            (ImageOperands::GRAD, lod.chunks(image.kind.axes()).map(|gradient| floats(e, gradient)).collect())
        }
    };
    if variant.offset {
        let constants: Option<Ids> = offset.iter().map(|&axis| Some(e.function.constant(axis)? as u32)).collect();
        optional.push(if let Some(constants) = constants {
            kinds |= ImageOperands::CONST_OFFSET;
            let signed = e.types.i32;
            let axes: Ids = constants.iter().map(|&bits| e.constant(Op::Constant, signed, &[bits])).collect();
            let ty = e.vector(signed, axes.len() as u32);
            e.constant(Op::ConstantComposite, ty, &axes)
        } else {
            kinds |= ImageOperands::OFFSET;
            e.capability(Capability::ImageGatherExtended);
            integers(e, offset)
        });
    }
    if !kinds.is_empty() {
        operands.push(kinds.bits());
        operands.extend(optional);
    }
    let (op, count) = match (variant.lod, variant.compare) {
        (Lod::Gather(_), false) => (Op::ImageGather, 4),
        (Lod::Gather(_), true) => (Op::ImageDrefGather, 4),
        (Lod::Implicit | Lod::Bias, false) => (Op::ImageSampleImplicitLod, 4),
        (Lod::Implicit | Lod::Bias, true) => (Op::ImageSampleDrefImplicitLod, 1),
        (_, false) => (Op::ImageSampleExplicitLod, 4),
        (_, true) => (Op::ImageSampleDrefExplicitLod, 1),
    };
    result_bits(e, op, image.texel, count, &operands)
}

fn atomic(e: &mut Emitter, image: HostImage, op: Atomic, args: &[Value]) -> Id {
    let (ty, unsigned) = (image_type(e, image), component_type(e, image.texel));
    let sample = if image.kind == ViewKind::Samples && !is_in_planes(e, image) { e.bits(args[3]) } else { e.u32(0) };
    let place = [variable(e, Resource::Image(image), ty), place(e, image, args), sample];
    let pointer = e.pointer(StorageClass::Image, unsigned);
    let pointer = e.op(Op::ImageTexelPointer, pointer, &place);
    let (scope, relaxed) = (e.u32(Scope::Device as u32), e.u32(MemorySemantics::empty().bits()));
    let mut operands = Ids::from_slice(&[pointer, scope, relaxed]);
    if op == Atomic::CompareSwap {
        operands.push(relaxed);
    }
    operands.extend(args[4..].iter().map(|&value| e.bits(value)));
    e.op(super::memory::atomic_opcode(op), unsigned, &operands)
}

fn size(e: &mut Emitter, image: HostImage, places: HeapPlaces, level: Value) -> Id {
    e.capability(Capability::ImageQuery);
    let (loaded, unsigned) = (load_image(e, image, places), e.types.u32);
    let (three, four) = (e.vector(unsigned, 3), e.vector(unsigned, 4));
    let parts = if is_in_planes(e, image) {
        let divisors = [1, 1, crate::Capabilities::SAMPLE_PLANES].map(|divisor| e.u32(divisor));
        let operands = [e.op(Op::ImageQuerySize, three, &[loaded]), construct(e, unsigned, &divisors)];
        [e.op(Op::UDiv, three, &operands), e.u32(1)]
    } else if is_storage(image) || image.kind == ViewKind::Samples {
        [e.op(Op::ImageQuerySize, three, &[loaded]), e.u32(1)]
    } else {
        let level = e.bits(level);
        [e.op(Op::ImageQuerySizeLod, three, &[loaded, level]), e.op(Op::ImageQueryLevels, unsigned, &[loaded])]
    };
    e.op(Op::CompositeConstruct, four, &parts)
}
