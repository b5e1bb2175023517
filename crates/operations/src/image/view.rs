//! Surfaces at guest addresses, and the parts of them that a target or descriptor shows.

use memory::{GuestAddress, Span};
use smallvec::SmallVec;
use std::ops::Range;
use surface::{Dimension, Extent, Format, Layout, MetadataKind, Surface};

/// A surface in guest memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    /// Its first byte.
    pub address: GuestAddress,
    /// Where its elements lie.
    pub surface: Surface,
}

impl Image {
    /// The image that a base address names. Its low bits may hold a swizzle.
    pub fn new(base: GuestAddress, mut surface: Surface) -> Self {
        Self { address: GuestAddress::new(surface.take_swizzle(base.get())), surface }
    }

    /// The guest's addresses for `bytes` of the surface.
    pub fn span(&self, bytes: Range<u64>) -> Span {
        (self.address + bytes.start).span(bytes.end - bytes.start)
    }
}

/// Neighbouring levels or layers. There is at least one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    /// The first.
    pub first: u32,
    /// How many.
    pub count: u32,
}

impl Run {
    /// `first` alone.
    pub const fn one(first: u32) -> Self {
        Self { first, count: 1 }
    }

    /// From `first` to `last`, both cut down to the `available` that exist.
    pub fn within(first: u32, last: u32, available: u32) -> Self {
        let last = last.max(first).min(available - 1);
        let first = first.min(last);
        Self { first, count: last - first + 1 }
    }

    /// Their numbers.
    pub const fn range(self) -> Range<u32> {
        self.first..self.first + self.count
    }
}

/// DCC, HTILE or CMASK in guest memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Metadata {
    /// Which it is.
    pub kind: MetadataKind,
    /// Its base address, whose low bits may hold a swizzle.
    pub base: GuestAddress,
    /// Whether its tiles lie in rows, and not in blocks.
    pub is_linear: bool,
}

impl Metadata {
    /// The bytes that describe `layers` of `level`. Small levels have none.
    pub fn spans(self, layout: &Layout, level: u32, layers: Range<u32>) -> impl Iterator<Item = Span> + use<> {
        layout.metadata(self.kind, level).into_iter().flat_map(move |placed| {
            let start = GuestAddress::new(self.base.get() & !(placed.alignment - 1));
            placed.spans(layers.clone()).map(move |bytes| (start + bytes.start).span(bytes.end - bytes.start))
        })
    }
}

/// Some levels and layers of an image, in one format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// The whole image.
    pub image: Image,
    /// How its elements are read.
    pub format: Format,
    /// The levels shown.
    pub levels: Run,
    /// The layers shown, or the slices of a volume's first level shown.
    pub layers: Run,
    /// The metadata that accesses through this view follow.
    pub metadata: Option<Metadata>,
}

impl View {
    /// The size of the first level in texels, and the number of layers.
    pub fn extent(&self) -> Extent {
        Extent { depth: self.layers.count, ..self.image.surface.level_extent(self.levels.first) }
    }

    /// The samples in each texel, as a host keeps it.
    pub fn samples(&self) -> u32 {
        self.image.surface.kept_samples().into()
    }

    /// The bytes of the texels shown. The levels of a volume count whole.
    pub fn spans(&self, layout: &Layout) -> SmallVec<[Span; 2]> {
        let layers = match self.image.surface.dimension {
            Dimension::Layers => self.layers.range(),
            Dimension::Volume => 0..u32::MAX,
        };
        layout.spans(self.levels.range(), layers).into_iter().map(|bytes| self.image.span(bytes)).collect()
    }

    /// The bytes of their metadata.
    pub fn metadata_spans<'a>(&'a self, layout: &'a Layout) -> impl Iterator<Item = Span> + 'a {
        let levels =
            self.metadata.into_iter().flat_map(|metadata| self.levels.range().map(move |level| (metadata, level)));
        levels.flat_map(|(metadata, level)| metadata.spans(layout, level, self.layers.range()))
    }
}
