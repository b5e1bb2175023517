//! Image, interpolation and export instructions.

use super::{Atomic, CachePolicy, Modifiers, Operand, Sgpr, Vgpr};

/// Where a sample's level of detail comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LodMode {
    /// The quad's derivatives.
    Implicit,
    /// Those, plus a bias (`_b`).
    Bias,
    /// An operand (`_l`).
    Explicit,
    /// Zero (`_lz`).
    Zero,
    /// Derivatives in operands (`_d`).
    Derivatives,
    /// The same, taken once for each quad (`_cd`).
    CoarseDerivatives,
}

/// The variant of a sample or gather.
///
/// Its addresses come in the order offset, bias, reference, derivatives, coordinates, level or clamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampling {
    /// The level of detail.
    pub lod: LodMode,
    /// It compares with a reference (`_c`).
    pub compare: bool,
    /// It has texel offsets (`_o`).
    pub offset: bool,
    /// It has a least level of detail (`_cl`).
    pub clamp: bool,
    /// Its derivatives are 16 bits wide (`_g16`).
    pub g16: bool,
}

/// How a load or store treats the image's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Packing {
    /// It converts.
    Converted,
    /// It moves raw bits (`_pck`).
    Raw,
    /// It moves raw bits and sign-extends them (`_pck_sgn`).
    RawSigned,
}

/// An opcode of MIMG.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOp {
    /// Loads a texel.
    Load {
        /// The last address is a mip level.
        mip: bool,
        /// Whether it converts.
        packing: Packing,
    },
    /// Stores a texel.
    Store {
        /// The last address is a mip level.
        mip: bool,
        /// Whether it converts.
        packing: Packing,
    },
    /// Loads one component of four samples.
    MsaaLoad,
    /// Gives a level's size.
    GetResInfo,
    /// Gives the level of detail that a sample would use.
    GetLod,
    /// An atomic, as wide as `dmask` says, which returns the old value if `glc` is set.
    Atomic(Atomic),
    /// A filtered sample.
    Sample(Sampling),
    /// One component of a 2x2 footprint.
    Gather(Sampling),
    /// One component of a 4x1 footprint.
    GatherHorizontal,
    /// Tests a ray against a BVH node.
    IntersectRay {
        /// The node pointer has 64 bits.
        wide: bool,
    },
}

impl ImageOp {
    /// Whether it reads an S#.
    pub const fn has_sampler(self) -> bool {
        matches!(self, Self::GetLod | Self::Sample(_) | Self::Gather(_) | Self::GatherHorizontal)
    }
}

/// The shape of an image's coordinates: an RDNA instruction's DIM, or a T#'s TYPE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dim {
    /// x.
    D1,
    /// x, y.
    D2,
    /// x, y, z.
    D3,
    /// x, y, face.
    Cube,
    /// x, layer.
    D1Array,
    /// x, y, layer.
    D2Array,
    /// x, y, sample.
    D2Msaa,
    /// x, y, layer, sample.
    D2MsaaArray,
}

impl Dim {
    /// Every shape, by its DIM. Its TYPE is 8 more.
    pub const ALL: [Self; 8] =
        [Self::D1, Self::D2, Self::D3, Self::Cube, Self::D1Array, Self::D2Array, Self::D2Msaa, Self::D2MsaaArray];

    /// Whether its coordinates include a layer.
    pub const fn has_layers(self) -> bool {
        matches!(self, Self::Cube | Self::D1Array | Self::D2Array | Self::D2MsaaArray)
    }
}

/// An image instruction's address registers: consecutive, or each one named (NSA).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addresses {
    pub(super) named: [u8; 13],
    pub(super) count: u8,
}

impl Addresses {
    /// The register that holds address dword `n`.
    pub fn get(&self, n: u8) -> Vgpr {
        let last = n.min(self.count - 1);
        Vgpr(self.named[usize::from(last)]).offset(n - last)
    }
}

/// A MIMG instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Image {
    /// What it does.
    pub op: ImageOp,
    /// The first data register, read or written.
    pub data: Vgpr,
    /// The address registers.
    pub addresses: Addresses,
    /// The T#'s first register.
    pub resource: Sgpr,
    /// The S#'s first register.
    pub sampler: Sgpr,
    /// The components that it reads or writes.
    pub dmask: u8,
    /// RDNA's DIM. On GCN the T#'s type and `da` give the shape.
    pub dim: Option<Dim>,
    /// There is a layer coordinate (GCN).
    pub da: bool,
    /// Coordinates count texels.
    pub unorm: bool,
    /// The T# has four dwords and not eight.
    pub r128: bool,
    /// Addresses are 16 bits wide, packed.
    pub a16: bool,
    /// Data is 16 bits wide, packed.
    pub d16: bool,
    /// A residency dword follows the data.
    pub tfe: bool,
    /// A level-of-detail warning dword follows the data.
    pub lwe: bool,
    /// How it is cached.
    pub cache: CachePolicy,
}

/// An interpolation opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InterpOp {
    /// `P10 * src + P0`.
    P1,
    /// `P20 * src + dst`.
    P2,
    /// Copies a parameter: 0 is P10, 1 is P20 and 2 is P0.
    Mov(u8),
    /// `P1` of a half-precision attribute, with a single-precision result.
    P1llF16,
    /// `P10 * src + src2`, of a half-precision attribute and `src2`.
    P1lvF16,
    /// `P20 * src + src2`, of a half-precision attribute and with such a result.
    P2F16,
}

/// A VINTRP instruction, or a VOP3 one that interpolates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interp {
    /// What it does.
    pub op: InterpOp,
    /// The result.
    pub dst: Vgpr,
    /// The barycentric coordinate.
    pub src: Operand,
    /// The addend of the half-precision forms.
    pub src2: Operand,
    /// The attribute, 0 to 63.
    pub attribute: u8,
    /// Its component, 0 to 3.
    pub channel: u8,
    /// A half-precision attribute is in the high half.
    pub high: bool,
    /// Whether it is encoded as VOP3.
    pub vop3: bool,
    /// VOP3's modifiers, in which `src` is source 1 and `src2` source 2.
    pub modifiers: Modifiers,
}

/// Where an export goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExportTarget {
    /// A colour target, 0 to 7.
    Mrt(u8),
    /// Depth, stencil and sample mask.
    MrtZ,
    /// Nowhere.
    Null,
    /// A position vector, 0 to 4.
    Position(u8),
    /// An NGG primitive.
    Primitive,
    /// A parameter, 0 to 31.
    Parameter(u8),
}

/// An EXP instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Export {
    /// Where it goes.
    pub target: ExportTarget,
    /// A bit for each component. If `compressed`, bits 1:0 enable `sources[0]` and 3:2 `sources[1]`.
    pub enable: u8,
    /// The data.
    pub sources: [Vgpr; 4],
    /// Two sources hold two 16-bit components each.
    pub compressed: bool,
    /// It is the last export of its kind.
    pub done: bool,
    /// EXEC says which pixels live.
    pub valid_mask: bool,
}
