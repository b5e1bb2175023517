//! Which address dword of an instruction holds what.

use crate::ir::image::GuestAccess;
use crate::ir::{Builder, Float, Value};
use crate::isa::{Dim, ImageOp, LodMode, Sampling};

/// An instruction's addresses, widened to 32 bits. What it lacks is zero.
#[derive(Clone, Copy)]
pub(super) struct Address {
    /// The shape that they were read for.
    pub dim: Dim,
    /// x, y, and z, the layer or the face.
    pub position: [Value; 3],
    pub sample: Value,
    /// The level, the level of detail or the least level of detail.
    pub level: Value,
    /// Six bits for each axis, a byte apart.
    pub offset: Value,
    pub bias: Value,
    pub reference: Value,
    /// Across, then down.
    pub derivatives: [[Value; 3]; 2],
}

/// The coordinates that have derivatives.
pub(super) fn axes(dim: Dim) -> usize {
    match dim {
        Dim::D1 | Dim::D1Array => 1,
        Dim::D3 => 3,
        _ => 2,
    }
}

pub(super) fn has_sample(dim: Dim) -> bool {
    matches!(dim, Dim::D2Msaa | Dim::D2MsaaArray)
}

/// The variant of any instruction with a sampler.
pub(super) fn sampling(op: ImageOp) -> Option<Sampling> {
    let plain = |lod| Sampling { lod, compare: false, offset: false, clamp: false, g16: false };
    match op {
        ImageOp::Sample(sampling) | ImageOp::Gather(sampling) => Some(sampling),
        ImageOp::GetLod => Some(plain(LodMode::Implicit)),
        ImageOp::GatherHorizontal => Some(plain(LodMode::Zero)),
        _ => None,
    }
}

fn has_derivatives(sampling: Sampling) -> bool {
    matches!(sampling.lod, LodMode::Derivatives | LodMode::CoarseDerivatives)
}

fn has_level(op: ImageOp) -> bool {
    match op {
        ImageOp::Load { mip, .. } | ImageOp::Store { mip, .. } => mip,
        _ => sampling(op).is_some_and(|sampling| sampling.clamp || sampling.lod == LodMode::Explicit),
    }
}

/// The offset, the bias and the reference, which come before derivatives and coordinates.
pub(super) fn leading_dwords(sampling: Sampling) -> usize {
    [sampling.offset, sampling.lod == LodMode::Bias, sampling.compare].map(usize::from).iter().sum()
}

/// How many dwords the instruction can read, whatever its T# turns out to be.
pub(super) fn most_dwords(access: GuestAccess) -> u8 {
    if access.op == ImageOp::GetResInfo {
        return 1;
    }
    let (axes, coordinates) = match access.dim {
        Some(dim) => (axes(dim), axes(dim) + usize::from(dim.has_layers()) + usize::from(has_sample(dim))),
        None => (3, if access.op.has_sampler() { 3 } else { 4 }),
    };
    let derivatives = |sampling| if has_derivatives(sampling) { 2 * axes } else { 0 };
    let before = sampling(access.op).map_or(0, |sampling| leading_dwords(sampling) + derivatives(sampling));
    (before + coordinates + usize::from(has_level(access.op))) as u8
}

/// GCN takes the shape from the T#'s TYPE, and from the instruction only whether there is a layer.
fn gcn_dim(shape: Dim, layered: bool) -> Dim {
    match (shape, layered) {
        (Dim::D1 | Dim::D1Array, false) => Dim::D1,
        (Dim::D1 | Dim::D1Array, true) => Dim::D1Array,
        (Dim::D2 | Dim::D2Array, false) => Dim::D2,
        (Dim::D2 | Dim::D2Array, true) => Dim::D2Array,
        (Dim::D2Msaa | Dim::D2MsaaArray, false) => Dim::D2Msaa,
        (Dim::D2Msaa | Dim::D2MsaaArray, true) => Dim::D2MsaaArray,
        (Dim::D3 | Dim::Cube, _) => shape,
    }
}

/// Takes whole dwords and halves of dwords in turn.
struct Reader<'a> {
    dwords: &'a [Value],
    halves_taken: usize,
    floats: bool,
}

impl Reader<'_> {
    fn start_dword(&mut self) {
        self.halves_taken = self.halves_taken.next_multiple_of(2);
    }

    fn take(&mut self, b: &mut Builder, half: bool) -> Value {
        if !half {
            self.start_dword();
        }
        let (dword, high) = (self.dwords[self.halves_taken / 2], self.halves_taken as u32 % 2);
        self.halves_taken += if half { 1 } else { 2 };
        if !half {
            return dword;
        }
        let bits = b.field(dword, 16 * high, 16);
        if self.floats { b.convert(Float::F16, Float::F32, bits) } else { bits }
    }
}

impl Address {
    /// Reads the addresses of an access to a T# of `shape`.
    pub fn read(b: &mut Builder, access: GuestAccess, shape: Dim, dwords: &[Value]) -> Self {
        let dim = access.dim.unwrap_or_else(|| gcn_dim(shape, access.layered));
        let zero = b.u32(0);
        let (position, derivatives) = ([zero; 3], [[zero; 3]; 2]);
        let mut address =
            Self { dim, position, sample: zero, level: zero, offset: zero, bias: zero, reference: zero, derivatives };
        let mut reader = Reader { dwords, halves_taken: 0, floats: access.op.has_sampler() };
        if access.op == ImageOp::GetResInfo {
            address.level = reader.take(b, access.a16);
            return address;
        }
        if let Some(sampling) = sampling(access.op) {
            let leading = [
                (&mut address.offset, sampling.offset, false),
                (&mut address.bias, sampling.lod == LodMode::Bias, access.a16),
                (&mut address.reference, sampling.compare, false),
            ];
            for (value, _, half) in leading.into_iter().filter(|&(_, present, _)| present) {
                *value = reader.take(b, half);
                reader.start_dword();
            }
            for direction in address.derivatives.iter_mut().filter(|_| has_derivatives(sampling)) {
                direction[..axes(dim)].fill_with(|| reader.take(b, sampling.g16));
                reader.start_dword();
            }
        }
        address.position[..axes(dim)].fill_with(|| reader.take(b, access.a16));
        let trailing = [
            (&mut address.position[2], dim.has_layers()),
            (&mut address.sample, has_sample(dim) && !access.op.has_sampler()),
            (&mut address.level, has_level(access.op)),
        ];
        for (value, _) in trailing.into_iter().filter(|&(_, present)| present) {
            *value = reader.take(b, access.a16);
        }
        if !has_sample(shape) {
            address.sample = zero;
        }
        address
    }
}
