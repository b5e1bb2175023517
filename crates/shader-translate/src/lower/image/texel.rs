//! Loads, stores, atomics and size queries, which name texels and use no sampler.
//!
//! An image that a program writes is bound as raw bits, and converted here. That serves every
//! format, where a host's storage images have few.

use super::expand::{Quad, Site, fault};
use super::{address, shared_exponent};
use crate::abi::FaultKind;
use crate::ir::image::{Class, Derivatives, DescriptorKind, HostImage, ImageOp, Texel, ViewKind};
use crate::ir::stage::{Input, StageOp};
use crate::ir::{Float, Memory, Op, Space, Type, Value, Width};
use crate::isa::{self, Dim, Packing};
use crate::lower::memory::atomic;
use crate::lower::memory::format::{self, Layout, number};

impl Site<'_> {
    fn position(&mut self) -> [Value; 3] {
        let ([x, y, z], shape, zero) = (self.address.position, self.kind.shape(), self.b.u32(0));
        let z = match shape {
            Dim::D3 => self.b.add_imm(z, self.kind.first_slice.into()),
            _ if shape.has_layers() => z,
            _ => zero,
        };
        [x, if address::axes(shape) == 1 { zero } else { y }, z]
    }

    /// The host's coordinate for a texel of the guest's. A pixel reads the one that lies where it does in its own.
    fn host_texel(&mut self, coordinate: Value, axis: u8) -> Value {
        /// It is outside every image, and stays so when it is multiplied.
        const OUTSIDE: u32 = 1 << 16;
        let resolution = self.kind.resolution();
        if !resolution.is_scaled() {
            return coordinate;
        }
        let within = match self.access.derivatives {
            Derivatives::Host => {
                self.b.emit(Op::Stage(StageOp::Input(Input::Subpixel(resolution, axis))), Type::B32, &[])
            }
            _ => self.b.u32(resolution.middle()),
        };
        let (outside, factor) = (self.b.u32(OUTSIDE), self.b.u32(resolution.factor()));
        let coordinate = self.b.umin(coordinate, outside);
        let first = self.b.mul(coordinate, factor);
        self.b.add(first, within)
    }

    /// What [`ImageOp::Size`] gives, in the guest's texels.
    pub fn guest_size(&mut self, image: HostImage, level: Value) -> Quad {
        let (mut size, resolution) = (self.emit_quad(ImageOp::Size(image), &[level]), self.kind.resolution());
        if resolution.is_scaled() {
            let factor = self.b.u32(resolution.factor());
            size[..2].iter_mut().for_each(|side| *side = self.b.udiv(*side, factor));
        }
        size
    }

    /// `None` if its components share an exponent.
    fn layout(&self) -> Option<Layout> {
        let number = match self.kind.class() {
            Class::Unorm => number::UNORM,
            Class::Snorm => number::SNORM,
            Class::Uint => number::UINT,
            Class::Sint => number::SINT,
            Class::Uscaled => number::USCALED,
            Class::Sscaled => number::SSCALED,
            _ => number::FLOAT,
        };
        (self.kind.raw_bits != DescriptorKind::SHARED_EXPONENT).then(|| Layout::known(self.kind.raw_bits, number))
    }

    fn raw_view(&self, level: u8) -> HostImage {
        HostImage { texel: Texel::Raw { bytes: self.kind.raw_bytes(), level, whole: false }, ..self.view() }
    }

    /// Runs `access` on each level that some lane may name, for the lanes that do.
    fn on_raw_levels(&mut self, mut access: impl FnMut(&mut Self, HostImage) -> Quad) -> Quad {
        let (mask, mut result) = (self.mask, [self.b.u32(0); 4]);
        for level in 0..self.kind.raw_levels {
            let named = self.b.eq_imm(self.address.level, level.into());
            if self.b.constant(named) != Some(0) {
                self.mask = self.b.and(mask, named);
                let found = access(self, self.raw_view(level));
                result = std::array::from_fn(|index| self.b.select(named, found[index], result[index]));
            }
        }
        self.mask = mask;
        result
    }

    /// Where a texel is in guest memory, and the lanes that have one; if the image is reached that way.
    fn locate(&mut self, view: HostImage, place: Quad) -> Option<(Memory, Value, Value)> {
        (self.kind.in_memory != 0).then(|| {
            let found = self.emit(ImageOp::Locate(view), Type::Words(3), &place);
            let [low, high, inside] = [0, 1, 2].map(|index| self.b.extract(found, index));
            let inside = self.b.nonzero(inside);
            let width = match self.kind.raw_bytes() {
                1 => Width::Byte,
                2 => Width::Short,
                bytes => Width::Dwords(bytes / 4),
            };
            (Memory::new(Space::Global, width), self.b.pack(low, high), self.b.and(self.mask, inside))
        })
    }

    fn load_raw(&mut self, view: HostImage, place: Quad) -> Quad {
        let Some((memory, address, mask)) = self.locate(view, place) else {
            return self.emit_quad(ImageOp::Load(view), &place);
        };
        let (dwords, last) = (self.b.load(memory, address, mask), (self.kind.raw_bytes() - 1) / 4);
        [0, 1, 2, 3].map(|index| self.b.extract(dwords, last.min(index)))
    }

    fn store_raw(&mut self, view: HostImage, place: Quad, dwords: Quad) {
        match self.locate(view, place) {
            Some((memory, address, mask)) => {
                self.b.store(memory, address, mask, &dwords[..self.kind.raw_bytes().div_ceil(4).into()])
            }
            None => _ = self.emit(ImageOp::Store(view), Type::Void, [place, dwords].as_flattened()),
        }
    }

    /// The level that a load names, or one that no image has if the T#'s MIN_LOD hides it.
    fn loaded_level(&mut self) -> Value {
        let Some(least) = self.texture.least_lod(self.b) else { return self.address.level };
        let (first, missing) = (self.b.shr_imm(least, 8), self.b.u32(16));
        let is_hidden = self.b.ult(self.address.level, first);
        self.b.select(is_hidden, missing, self.address.level)
    }

    pub fn load(&mut self, packing: Packing, sample: Value) -> Quad {
        let ([x, y, z], bytes) = (self.position(), u32::from(self.kind.raw_bytes()));
        if bytes == 0 {
            if packing != Packing::Converted {
                return fault(self.b, FaultKind::ImageAccess, self.mask);
            }
            let view = self.view();
            let last = if view.kind == ViewKind::Samples { sample } else { self.loaded_level() };
            let (x, y) = (self.host_texel(x, 0), self.host_texel(y, 1));
            let texel = self.emit_quad(ImageOp::Load(view), &[x, y, z, last]);
            return self.select(texel);
        }
        let mut dwords = self.on_raw_levels(|site, view| site.load_raw(view, [x, y, z, sample]));
        match packing {
            Packing::Converted => {
                let texel = match self.layout() {
                    Some(layout) => format::decode(self.b, &layout, &dwords),
                    None => shared_exponent::decode(self.b, dwords[0]),
                };
                return self.select(texel);
            }
            Packing::RawSigned if bytes < 4 => dwords[0] = self.b.signed_field(dwords[0], 0, 8 * bytes),
            _ => {}
        }
        dwords[bytes.div_ceil(4) as usize..].fill(self.b.u32(0));
        dwords
    }

    /// One component of the four samples around the one named.
    pub fn load_samples(&mut self) -> Quad {
        let component = self.enabled().next().unwrap_or(0);
        let first = self.b.and_imm(self.address.sample, !3);
        [0, 1, 2, 3].map(|index| {
            let sample = self.b.add_imm(first, index);
            self.load(Packing::Converted, sample)[component]
        })
    }

    /// The store's data as red, green, blue and alpha. What DMASK leaves out is zero.
    fn outputs(&mut self, data: &[Value]) -> Quad {
        let mut outputs = [self.b.u32(0); 4];
        for (index, component) in self.enabled().enumerate() {
            let (pair, offset) = (data[index / 2], 16 * (index as u32 % 2));
            outputs[component] = match self.kind.class() {
                _ if !self.access.d16 => data[index],
                Class::Uint => self.b.field(pair, offset, 16),
                Class::Sint => self.b.signed_field(pair, offset, 16),
                _ => {
                    let half = self.b.field(pair, offset, 16);
                    self.b.convert(Float::F16, Float::F32, half)
                }
            };
        }
        outputs
    }

    pub fn store(&mut self, packing: Packing, data: &[Value]) -> Quad {
        if self.kind.raw_bytes() == 0 {
            return fault(self.b, FaultKind::ImageAccess, self.mask);
        }
        let mut dwords = self.outputs(data);
        if packing == Packing::Converted {
            // DST_SEL runs backwards: a component comes from the first output that would read it.
            let source = |code| self.kind.select.iter().position(|&select| select == code);
            let texel = [4, 5, 6, 7].map(|code| source(code).map_or_else(|| self.b.u32(0), |output| dwords[output]));
            dwords = match self.layout() {
                Some(layout) => format::encode(self.b, &layout, texel),
                None => [shared_exponent::encode(self.b, texel); 4],
            };
        }
        let ([x, y, z], sample) = (self.position(), self.address.sample);
        self.on_raw_levels(|site, view| {
            site.store_raw(view, [x, y, z, sample], dwords);
            dwords
        })
    }

    pub fn atomic(&mut self, op: isa::Atomic, data: &[Value]) -> Quad {
        let dwords = data.len() / usize::from(super::atomic_operands(op));
        let (bytes, whole) = (self.kind.raw_bytes(), dwords == 2);
        if usize::from(bytes) != 4 * dwords {
            return fault(self.b, FaultKind::ImageAccess, self.mask);
        }
        let view = HostImage { texel: Texel::Raw { bytes, level: 0, whole }, ..self.view() };
        let ([x, y, z], sample) = (self.position(), self.address.sample);
        let data =
            [0, data.len() - dwords].map(|at| if whole { self.b.pack(data[at], data[at + 1]) } else { data[at] });
        let located = self.locate(view, [x, y, z, sample]);
        let mask = located.map_or(self.mask, |(.., mask)| mask);
        let old = atomic::perform(self.b, op, mask, data, |b, op, mask, operands| match located {
            Some((memory, address, _)) => b.atomic(memory.space, op, address, mask, operands),
            None => b.emit(
                Op::Image(ImageOp::Atomic(view, op)),
                if whole { Type::B64 } else { Type::B32 },
                &[&[mask, x, y, z, sample], operands].concat(),
            ),
        });
        let [low, high] = if whole { [self.b.lo(old), self.b.hi(old)] } else { [old; 2] };
        [low, high, low, high]
    }

    pub fn size(&mut self, level: Value) -> Quad {
        let [width, height, depth, levels] = if self.kind.raw_bytes() == 0 {
            self.guest_size(self.view(), level)
        } else {
            let (mut size, one) = (self.emit_quad(ImageOp::Size(self.raw_view(0)), &[level]), self.b.u32(1));
            for side in &mut size[..self.view().kind.axes()] {
                let halved = self.b.shr(*side, level);
                *side = self.b.umax(halved, one);
            }
            [size[0], size[1], size[2], self.b.u32(self.kind.raw_levels.into())]
        };
        [width, if self.kind.shape() == Dim::D1Array { depth } else { height }, depth, levels]
    }
}
