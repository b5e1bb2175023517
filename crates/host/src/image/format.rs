//! The host's formats for the guest's.

use crate::Result;
use ash::vk::{self, Format as F};
use operations::image::{ColorTarget, StandIn, host_channels};
use surface::{DataFormat, Format, NumberFormat};

const NONE: F = F::UNDEFINED;

/// The host formats of `data` as Unorm, Snorm, Uint, Sint, Float and Srgb.
#[rustfmt::skip]
const fn family(data: DataFormat) -> [F; 6] {
    use DataFormat::*;
    match data {
        D8 => [F::R8_UNORM, F::R8_SNORM, F::R8_UINT, F::R8_SINT, NONE, NONE],
        D8_8 => [F::R8G8_UNORM, F::R8G8_SNORM, F::R8G8_UINT, F::R8G8_SINT, NONE, NONE],
        D8_8_8_8 => [F::R8G8B8A8_UNORM, F::R8G8B8A8_SNORM, F::R8G8B8A8_UINT, F::R8G8B8A8_SINT, NONE, F::R8G8B8A8_SRGB],
        D16 => [F::R16_UNORM, F::R16_SNORM, F::R16_UINT, F::R16_SINT, F::R16_SFLOAT, NONE],
        D16_16 => [F::R16G16_UNORM, F::R16G16_SNORM, F::R16G16_UINT, F::R16G16_SINT, F::R16G16_SFLOAT, NONE],
        D16_16_16_16 => [
            F::R16G16B16A16_UNORM, F::R16G16B16A16_SNORM, F::R16G16B16A16_UINT, F::R16G16B16A16_SINT,
            F::R16G16B16A16_SFLOAT, NONE,
        ],
        D32 => [NONE, NONE, F::R32_UINT, F::R32_SINT, F::R32_SFLOAT, NONE],
        D32_32 | X24_8_32 => [NONE, NONE, F::R32G32_UINT, F::R32G32_SINT, F::R32G32_SFLOAT, NONE],
        D32_32_32 | D32_32_32_32 => [NONE, NONE, F::R32G32B32A32_UINT, F::R32G32B32A32_SINT, F::R32G32B32A32_SFLOAT, NONE],
        D2_10_10_10 => [F::A2B10G10R10_UNORM_PACK32, NONE, F::A2B10G10R10_UINT_PACK32, NONE, NONE, NONE],
        D10_11_11 => [NONE, NONE, NONE, NONE, F::B10G11R11_UFLOAT_PACK32, NONE],
        D5_9_9_9 => [NONE, NONE, NONE, NONE, F::E5B9G9R9_UFLOAT_PACK32, NONE],
        D5_6_5 => [F::R5G6B5_UNORM_PACK16, NONE, NONE, NONE, NONE, NONE],
        D1_5_5_5 => [F::A1R5G5B5_UNORM_PACK16, NONE, NONE, NONE, NONE, NONE],
        D5_5_5_1 => [F::R5G5B5A1_UNORM_PACK16, NONE, NONE, NONE, NONE, NONE],
        D4_4_4_4 => [F::A4R4G4B4_UNORM_PACK16, NONE, NONE, NONE, NONE, NONE],
        
        Bc1 => [F::BC1_RGBA_UNORM_BLOCK, NONE, NONE, NONE, NONE, F::BC1_RGBA_SRGB_BLOCK],
        Bc2 => [F::BC2_UNORM_BLOCK, NONE, NONE, NONE, NONE, F::BC2_SRGB_BLOCK],
        Bc3 => [F::BC3_UNORM_BLOCK, NONE, NONE, NONE, NONE, F::BC3_SRGB_BLOCK],
        Bc4 => [F::BC4_UNORM_BLOCK, F::BC4_SNORM_BLOCK, NONE, NONE, NONE, NONE],
        Bc5 => [F::BC5_UNORM_BLOCK, F::BC5_SNORM_BLOCK, NONE, NONE, NONE, NONE],
        Bc6 => [F::BC6H_UFLOAT_BLOCK, F::BC6H_SFLOAT_BLOCK, NONE, NONE, F::BC6H_UFLOAT_BLOCK, NONE],
        Bc7 => [F::BC7_UNORM_BLOCK, NONE, NONE, NONE, NONE, F::BC7_SRGB_BLOCK],
        D11_11_10 | D10_10_10_2 | D8_24 | D24_8 | GbGr | BgRg | D4_4 | D6_5_5 | D1 | D1Reversed => [NONE; 6],
    }
}

/// The host format with the same bits, in the order of [`host_channels`].
fn host_format(format: Format) -> Option<F> {
    let column = match format.number {
        NumberFormat::Unorm => 0,
        NumberFormat::Snorm => 1,
        NumberFormat::Uint => 2,
        NumberFormat::Sint => 3,

        NumberFormat::Float => 4,
        NumberFormat::Srgb => 5,
        _ => return None,
    };
    Some(family(format.data)[column]).filter(|&host| host != NONE)
}

/// What a host image keeps its texels as. Guest formats of one class are views of one image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Class {
    /// Any uncompressed colour of the element's size.
    Colour,
    /// Colour in another format than the guest's.
    StandIn(StandIn),
    /// Colour with each sample in a layer of its own, for a device that cannot store to samples.
    SamplePlanes,
    Compressed(DataFormat),
    Depth16,
    /// 24 bits, kept as a float, which holds them exactly.
    Depth24,
    Depth32,
    Stencil,
}

impl Class {
    /// The class that a format has when nothing says that it is depth.
    pub fn of(format: Format) -> Self {
        match format.data {
            DataFormat::D8_24 if format.number == NumberFormat::Unorm => Self::Depth24,
            data if data.element().texels == [4, 4] => Self::Compressed(data),
            _ => StandIn::of(format).map_or(Self::Colour, Self::StandIn),
        }
    }

    pub fn of_target(target: &ColorTarget) -> Self {
        target.stand_in.map_or(Self::Colour, Self::StandIn)
    }

    pub fn stand_in(self) -> Option<StandIn> {
        if let Self::StandIn(stand_in) = self { Some(stand_in) } else { None }
    }

    /// Whether it can be drawn to as colour.
    pub fn is_colour(self) -> bool {
        matches!(self, Self::Colour | Self::StandIn(_))
    }

    /// The format of a view that shows colour of this class as `format`.
    pub fn view_format(self, format: Format) -> Option<F> {
        host_format(self.stand_in().map_or(format, |stand_in| stand_in.host))
    }

    /// For X, Y, Z and W of `data`, the channel of such a view that holds it.
    pub fn channels(self, data: DataFormat) -> [u8; 4] {
        self.stand_in().map_or(host_channels(data), StandIn::channels)
    }

    /// The class of depth or stencil that a format can be a view of.
    pub fn depth(format: Format) -> Option<Self> {
        match (format.data, format.number) {
            (DataFormat::D16, NumberFormat::Unorm) => Some(Self::Depth16),
            (DataFormat::D8_24, NumberFormat::Unorm) => Some(Self::Depth24),
            (DataFormat::D32, NumberFormat::Float) => Some(Self::Depth32),
            (DataFormat::D8, NumberFormat::Uint) => Some(Self::Stencil),
            _ => None,
        }
    }

    pub fn aspect(self) -> vk::ImageAspectFlags {
        match self {
            Self::Colour | Self::StandIn(_) | Self::SamplePlanes | Self::Compressed(_) => vk::ImageAspectFlags::COLOR,
            Self::Depth16 | Self::Depth24 | Self::Depth32 => vk::ImageAspectFlags::DEPTH,
            Self::Stencil => vk::ImageAspectFlags::STENCIL,
        }
    }

    /// The format of an image whose first plane has this class and elements of `bytes`.
    pub fn image_format(self, bytes: u8, with_stencil: bool) -> F {
        match self {
            Self::Colour | Self::SamplePlanes => bits_format(bytes),
            Self::StandIn(stand_in) => bits_format(stand_in.host.element().bytes),
            Self::Compressed(data) => family(data)[0],
            Self::Depth16 if !with_stencil => F::D16_UNORM,
            Self::Depth24 | Self::Depth32 if !with_stencil => F::D32_SFLOAT,
            // The only format with stencil that all desktop drivers have.
            _ => F::D32_SFLOAT_S8_UINT,
        }
    }
}

/// The format that gives the bits of an element of `bytes` as they are.
pub(super) fn bits_format(bytes: u8) -> F {
    match bytes {
        1 => F::R8_UINT,
        2 => F::R16_UINT,
        4 => F::R32_UINT,
        8 => F::R32G32_UINT,
        _ => F::R32G32B32A32_UINT,
    }
}

/// The format of the attachment for `target`.
pub(super) fn attachment_format(target: &ColorTarget) -> Result<F> {
    let format = target.view.format;
    Class::of_target(target)
        .view_format(format)
        .ok_or_else(|| operations::Cause::unsupported(format!("a colour target in {format:?}")))
}
