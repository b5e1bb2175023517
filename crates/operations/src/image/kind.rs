//! What a program's variant must know of its descriptors.

use crate::backend::{Arenas, Arguments};
use crate::image::Border;
use crate::image::arenas::Bound;
use crate::image::sampler::{Filter, Sampler, Wrap};
use crate::image::texture::{Content, Select, Texels, Texture};
use shader_translate::Program;
use shader_translate::ir::image::{Class, DescriptorKind};
use shader_translate::isa::Dim;
use shader_translate::trace::{Descriptor, SlotKind, Table};
use surface::{DataFormat, NumberFormat};

/// The descriptors of one run of a program. A *place* is an index among them.
#[derive(Clone, Copy, Debug)]
pub struct ProgramRun<'a> {
    /// The program.
    pub program: &'a Program,
    /// The arenas of its batch.
    pub arenas: &'a Arenas,
    /// What this run is given.
    pub arguments: &'a Arguments,
}

impl<'a> ProgramRun<'a> {
    /// Every descriptor, by slot and entry.
    #[inline]
    pub fn bound(self) -> &'a [Bound] {
        self.arenas.images.bound(self.arguments.images)
    }

    /// The slot that the descriptor at `place` fills.
    #[inline]
    pub fn slot(self, place: usize) -> u16 {
        self.arguments.traced.descriptors.of(&self.arenas.trace.descriptors)[place].slot
    }

    /// Whether any of its cases is in the bindless heap.
    #[inline]
    pub fn meets_heap(self) -> bool {
        self.bound().iter().any(|bound| matches!(bound, Bound::Kind(kind) if kind.in_heap != 0))
    }

    /// The table that fills `slot`, if one does, with its inputs.
    pub fn table(self, slot: u16) -> Option<(&'a Table, &'a [u32])> {
        self.program.trace().table(slot, self.arguments.traced.words.of(&self.arenas.trace.words))
    }

    /// A T# of a deferred slot.
    pub fn decode_texture(self, words: [u32; 8]) -> Texture {
        Texture::decode(words, self.arenas.images.guest())
    }

    /// Whether the program may store through the descriptor at `place`.
    #[inline]
    pub fn is_written(self, place: usize) -> bool {
        self.program.trace().slots()[usize::from(self.slot(place))].written
    }

    /// The T# at `place`, if it names texels.
    #[inline]
    pub fn texture(self, place: usize) -> Option<(&'a Texture, &'a Texels)> {
        let Bound::Texture(index) = self.bound()[place] else { return None };
        let texture = self.arenas.images.texture(index);
        Some((texture, texture.texels()?))
    }

    /// Whether the program may write the very texels that `texels` shows, so that reads must see its stores.
    fn writes(self, texels: &Texels) -> bool {
        let shown = |texels: &Texels| (texels.view.image.address, texels.view.levels, texels.view.layers);
        let written = (0..self.bound().len()).filter(|&other| self.is_written(other));
        written.filter_map(|other| self.texture(other)).any(|(_, other)| shown(other) == shown(texels))
    }

    /// Appends the kind of each descriptor. `when_read` gives that of a T# whose texels the program
    /// does not write: [`Texture::kind`], unless the backend knows better.
    pub fn kinds(self, kinds: &mut Vec<DescriptorKind>, mut when_read: impl FnMut(&Texture) -> DescriptorKind) {
        let any_written = self.program.trace().slots().iter().any(|slot| slot.written);
        let meets_heap = self.meets_heap();
        let mut slot_start = 0;
        for (place, bound) in self.bound().iter().enumerate() {
            let mut kind = match bound {
                Bound::Sampler(sampler) if meets_heap => sampler.kind_for_any_image(),
                Bound::Sampler(sampler) => sampler.kind(),
                Bound::Texture(index) => when_read(self.arenas.images.texture(*index)),
                Bound::Kind(kind) => *kind,
                Bound::Deferred(_) => self.usual_kind(place),
            };
            if any_written
                && kind.has_texels()
                && let Some((_, texels)) = self.texture(place).filter(|(_, texels)| self.writes(texels))
            {
                kind = texels.raw_kind().map_or(kind, |raw| raw.with_holes(kind.holes));
            }
            let Descriptor { slot, lookup, .. } =
                self.arguments.traced.descriptors.of(&self.arenas.trace.descriptors)[place];
            kind.slot = slot;
            kind.set_lookup(lookup);
            if kind.holes != 0 && !self.program.trace().slots()[usize::from(slot)].asks_status {
                kind.holes = 0;
            }
            // A sampler sees to the T#'s least level, so only a program that loads has a variant for each.
            if self.program.trace().slots()[usize::from(slot)].loads
                && let Bound::Texture(index) = bound
                && let texture = self.arenas.images.texture(*index)
                && texture.has_min_lod()
                && let Some(texels) = texture.texels().filter(|_| kind.has_texels())
            {
                kind.least_lod = texels.least_lod();
            }
            if kinds.last().is_none_or(|last| last.slot != kind.slot) {
                slot_start = place;
            }
            // Descriptors that name no texels are all alike.
            let unbound = !kind.has_texels() && kind.class() != Class::Sampler;
            let same = |&earlier: &usize| match unbound {
                true => (kinds[earlier].class(), kinds[earlier].holes) == (kind.class(), kind.holes),
                false => self.bound()[earlier] == *bound,
            };
            kind.same_as = (slot_start..place).find(same).unwrap_or(place) as u16;
            kinds.push(kind);
        }
    }

    /// What most descriptors of a deferred slot are, for a variant that is only looked at.
    fn usual_kind(self, place: usize) -> DescriptorKind {
        let mut kind = match self.program.trace().slots()[usize::from(self.slot(place))].kind {
            SlotKind::Image => DescriptorKind::new(Class::Float, Dim::D2),
            SlotKind::Sampler => DescriptorKind::without_texels(Class::Sampler),
        };
        kind.in_heap = 1;
        kind
    }

    /// The words that choose the program's variant on a host that has every format.
    pub fn typical_kinds(self) -> Vec<u32> {
        let mut kinds = Vec::new();
        self.kinds(&mut kinds, Texture::kind);
        DescriptorKind::words(&kinds).to_vec()
    }
}

impl Texture {
    /// Its texels, if it names any.
    #[inline]
    pub fn texels(&self) -> Option<&Texels> {
        if let Content::Texels(texels) = &self.content { Some(texels) } else { None }
    }

    /// How much of its image is not mapped, as [`DescriptorKind::holes`] says it.
    pub fn holes(&self, memory: &memory::Memory) -> u8 {
        let Some(texels) = self.texels() else { return 0 };
        let span = texels.view.image.span(0..texels.layout.size());
        match memory.mapped(span)[..] {
            [] => DescriptorKind::ALL_HOLES,
            [mapped] if mapped == span => 0,
            _ => DescriptorKind::SOME_HOLES,
        }
    }

    /// Its kind when it is read through a host view that converts and reorders.
    pub fn kind(&self) -> DescriptorKind {
        let texels = match &self.content {
            Content::Null => return DescriptorKind::without_texels(Class::Null),
            Content::Fmask => return DescriptorKind::without_texels(Class::Fmask),
            Content::Impossible(_) => return DescriptorKind::without_texels(Class::Impossible),
            Content::Texels(texels) => texels,
        };
        let number = texels.view.format.number;
        let mut kind = texels.plain_kind(if number.is_integer() { number } else { NumberFormat::Float });
        // A comparison's result is reordered too, which a view would do before comparing.
        if texels.may_be_depth() {
            kind.select = texels.select_codes();
            kind.comparable = (number != NumberFormat::Uint).into();
            kind.clamp_reference = texels.clamps_reference.into();
        }
        kind
    }
}

impl Texels {
    /// The least level of detail, in 256ths, from its own first level.
    pub fn least_lod(&self) -> u16 {
        self.min_lod.saturating_sub(self.view.levels.first as u16 * 256)
    }

    /// Whether it has the format of depth or of stencil.
    pub fn may_be_depth(&self) -> bool {
        use {DataFormat::*, NumberFormat::*};
        let format = (self.view.format.data, self.view.format.number);
        self.shape != Dim::D3 && matches!(format, (D16 | D8_24, Unorm) | (D32, Float) | (D8, Uint))
    }

    /// Its kind when a shader reaches its bits, if its format is not compressed or subsampled.
    pub fn raw_kind(&self) -> Option<DescriptorKind> {
        let format = self.view.format;
        let widths = match format.data {
            DataFormat::D5_9_9_9 => &DescriptorKind::SHARED_EXPONENT,
            data => data.component_bits(),
        };
        let bits: u32 = widths.iter().map(|&width| u32::from(width)).sum();
        (bits == 8 * u32::from(format.element().bytes) && bits.is_power_of_two() && !format.number.is_read_only()).then(
            || {
                let mut kind = self.plain_kind(format.number);
                kind.raw_bits[..widths.len()].copy_from_slice(widths);
                kind.comparable = self.may_be_depth().into();
                kind.raw_levels = self.view.levels.count as u8;
                kind.select = self.select_codes();
                kind
            },
        )
    }

    fn plain_kind(&self, number: NumberFormat) -> DescriptorKind {
        let class = match number.unbiased() {
            // The hardware's stores leave the sRGB curve to the shader.
            NumberFormat::Unorm | NumberFormat::Srgb => Class::Unorm,
            NumberFormat::Snorm => Class::Snorm,
            NumberFormat::Uscaled => Class::Uscaled,
            NumberFormat::Sscaled => Class::Sscaled,
            NumberFormat::Uint => Class::Uint,
            NumberFormat::Sint => Class::Sint,
            _ => Class::Float,
        };
        let (view, size) = (&self.view, self.view.image.surface.extent);
        let dim = match self.shape {
            Dim::D2Msaa if view.samples() <= 1 => Dim::D2,
            Dim::D2MsaaArray if view.samples() <= 1 => Dim::D2Array,
            Dim::Cube if view.layers.count < 6 || size.width != size.height => Dim::D2Array,
            shape => shape,
        };
        let mut kind = DescriptorKind::new(class, dim);
        kind.first_slice = if dim == Dim::D3 { view.layers.first as u16 } else { 0 };
        kind
    }

    fn select_codes(&self) -> [u8; 4] {
        self.select.map(|select| match select {
            Select::Zero => 0,
            Select::One => 1,
            Select::Component(component) => 4 + component,
        })
    }
}

impl Sampler {
    /// Its wrap modes in their simplest form: point filters never reach half into the border.
    pub fn plain_wrap(&self) -> [Wrap; 3] {
        let point = self.magnify == Filter::Point && self.minify == Filter::Point;
        self.wrap.map(|wrap| match wrap {
            Wrap::HalfBorder if point => Wrap::Edge,
            Wrap::MirrorOnceHalfBorder if point => Wrap::MirrorOnceEdge,
            wrap => wrap,
        })
    }

    /// Whether an image that reorders border colours would change its own.
    pub fn has_uneven_border(&self) -> bool {
        match self.border {
            Border::TransparentBlack | Border::OpaqueWhite => false,
            Border::OpaqueBlack => true,
            Border::Custom(colour) => colour != [colour[0]; 4],
        }
    }

    /// Its kind in the bindless heap.
    pub fn heap_kind(&self) -> DescriptorKind {
        let mut kind = self.kind_for_any_image();
        kind.in_heap = 1;
        kind
    }

    fn kind_for_any_image(&self) -> DescriptorKind {
        let mut kind = self.kind();
        kind.reorders_border = self.has_uneven_border().into();
        kind
    }

    /// What of it a host's sampler cannot do, and so leaves to the shader.
    fn kind(&self) -> DescriptorKind {
        let mut kind = DescriptorKind::without_texels(Class::Sampler);
        kind.unnormalised = self.unnormalised.into();
        kind.fold =
            self.degamma.map_or(0, |forced| if forced { DescriptorKind::AS_SRGB } else { DescriptorKind::AS_UNORM });
        for (axis, wrap) in self.plain_wrap().into_iter().enumerate() {
            let mirror = matches!(wrap, Wrap::MirrorOnceHalfBorder | Wrap::MirrorOnceBorder);
            let stop = matches!(wrap, Wrap::HalfBorder | Wrap::MirrorOnceHalfBorder);
            kind.fold |= (u8::from(mirror) | u8::from(stop) << 4) << axis;
        }
        kind
    }
}
