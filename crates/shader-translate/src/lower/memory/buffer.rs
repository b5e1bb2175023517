//! Expands an access through a buffer descriptor: its address, its range check and its format.

use super::bits::{Bits, Field};
use super::format::{self, Layout};
use super::resource::{self, check};
use super::{MaskedAddress, bundle, plain};
use crate::ir::access::{Action, Conversion, Transfer};
use crate::ir::{Builder, Input, Memory, Space, Value, Width};

/// How the bytes of a buffer are reached.
#[derive(Clone, Copy)]
pub(crate) enum Route {
    /// Through a binding, whose size is the check in bytes.
    Binding(u16),
    /// Through the page table, from a B64 base, for at most a B32 of bytes.
    Global { base: Value, size: Value },
    /// The buffer is the scratch ring, so its records are the lanes' private memory.
    Scratch,
}

/// What is known of a buffer descriptor.
#[derive(Clone, Copy)]
pub(crate) struct Resource {
    pub route: Route,
    /// How far the buffer's first byte lies past the route's.
    pub skew: u32,
    pub word1: Bits,
    pub records: Value,
    pub word3: Bits,
    pub gcn: bool,
}

impl Resource {
    /// A descriptor that only the running program has.
    pub fn untraced(b: &mut Builder, words: &[Value], scalar: bool, gcn: bool) -> Self {
        let (word1, records, word3) = (Bits::of(b, words[1]), words[2], Bits::of(b, words[3]));
        let (stride, unlimited) = (word1.field(b, resource::STRIDE), b.u32(u32::MAX));
        let size = if scalar {
            let (wide, stride) = (b.widen(records), stride.choose(b, &[0], |b| b.u32(1), |b| stride.value(b)));
            let (stride, most) = (b.widen(stride), b.widen(unlimited));
            let size = b.mul(wide, stride);
            let size = b.umin(size, most);
            b.lo(size)
        } else if gcn {
            stride.choose(b, &[0], |_| records, |_| unlimited)
        } else {
            let swizzled = word1.field(b, resource::SWIZZLE);
            let bytes = |b: &mut Builder| {
                stride.choose(b, &[0], |_| records, |b| swizzled.choose(b, &[1], |_| records, |_| unlimited))
            };
            word3.field(b, resource::OOB_SELECT).choose(b, &[check::BYTES], bytes, |_| unlimited)
        };
        // The scalar unit drops the low bits of its base before it adds an offset.
        let low = if scalar { b.and_imm(words[0], !3) } else { words[0] };
        let base = resource::base(b, [low, words[1]], gcn);
        Self { route: Route::Global { base, size }, skew: 0, word1, records, word3, gcn }
    }
}

/// Expands an access whose operands are the mask, the index, the offset and the scalar offset.
pub(crate) fn expand(
    b: &mut Builder,
    transfer: Transfer,
    resource: Resource,
    operands: [Value; 4],
    data: &[Value],
) -> Value {
    let mut record = Record::new(b, transfer, resource, operands);
    let mask = record.mask;
    match transfer.action {
        Action::Load(Width::Probe) => record.probe(b),
        Action::Load(width) => {
            let dwords = record.load(b, width.bytes(), mask);
            bundle(b, &dwords[..width.bytes().div_ceil(4) as usize])
        }
        Action::Store(width) => {
            record.store(b, width.bytes(), mask, data);
            mask
        }
        Action::Atomic { wide, .. } => {
            let place = record.place(b, 0, if wide { 8 } else { 4 }, mask);
            plain(b, transfer, place, data)
        }
        Action::LoadFormat(conversion) => record.load_format(b, conversion),
        Action::StoreFormat(conversion) => {
            record.store_format(b, conversion, data);
            mask
        }
    }
}

/// One record of a buffer, from an offset on.
struct Record {
    resource: Resource,
    coherent: bool,
    unaligned: bool,
    /// The lanes whose index is in range.
    mask: Value,
    index: Value,
    offset: Value,
    soffset: Value,
    stride: Bits,
    swizzled: Bits,
    /// What each piece's offset must stay below, if anything.
    offset_limit: Option<Value>,
    /// Whether the buffer has no stride, and is checked in bytes: a Bool.
    is_raw: Option<Value>,
    /// The most bytes that one load or store may move.
    piece: u32,
}

impl Record {
    fn new(
        b: &mut Builder,
        transfer: Transfer,
        resource: Resource,
        [mask, index, offset, soffset]: [Value; 4],
    ) -> Self {
        let (stride, swizzled, coherent) = (Bits::Known(0), Bits::Known(0), transfer.coherent);
        let piece = if matches!(resource.route, Route::Global { .. }) { 4 } else { 16 };
        let mut record = Self {
            resource,
            coherent,
            unaligned: false,
            mask,
            index,
            offset,
            soffset,
            stride,
            swizzled,
            offset_limit: None,
            is_raw: None,
            piece,
        };
        if matches!(resource.route, Route::Scratch) {
            record.soffset = b.shr_imm(soffset, b.wave().lanes().ilog2());
        } else if !transfer.scalar {
            record.apply_descriptor(b, transfer.checks_offset);
            // Interleaved records must be aligned.
            record.unaligned = transfer.unaligned && record.swizzled.known() != Some(1);
        }
        record
    }

    fn apply_descriptor(&mut self, b: &mut Builder, checks_offset: bool) {
        let Resource { word1, records, word3, gcn, skew, .. } = self.resource;
        (self.stride, self.swizzled) = (word1.field(b, resource::STRIDE), word1.field(b, resource::SWIZZLE));
        let (stride, index) = (self.stride, self.index);
        let with_lane = |b: &mut Builder| {
            let lane = b.input(Input::LaneId);
            b.add(index, lane)
        };
        self.index = word3.field(b, resource::ADD_TID).choose(b, &[1], with_lane, |_| index);
        let mode = if gcn {
            let structured = check::gcn_structured(checks_offset);
            let mode = stride.choose(b, &[0], |b| b.u32(check::BYTES), |b| b.u32(structured));
            Bits::of(b, mode)
        } else {
            word3.field(b, resource::OOB_SELECT)
        };
        if mode.known() != Some(check::BYTES) {
            let unindexed = |b: &mut Builder| b.nonzero(records);
            let inside =
                mode.choose(b, &[check::INDEX_AND_OFFSET, check::INDEX], |b| b.ult(self.index, records), unindexed);
            self.mask = b.and(self.mask, inside);
        }
        if mode.known() != Some(check::BYTES) || stride.known() != Some(0) {
            let none = b.u32(u32::MAX);
            let in_bytes = |b: &mut Builder| {
                stride.choose(b, &[0], |_| none, |b| self.swizzled.choose(b, &[1], |_| none, |_| records))
            };
            let others = |b: &mut Builder| mode.choose(b, &[check::BYTES], in_bytes, |_| none);
            let limit = mode.choose(b, &[check::INDEX_AND_OFFSET], |b| stride.value(b), others);
            self.offset_limit = (limit != none).then_some(limit);
        }
        if mode.known().is_none_or(|mode| mode == check::BYTES) && stride.known().is_none_or(|stride| stride == 0) {
            let (in_bytes, is_unstrided) = (mode.is_among(b, &[check::BYTES]), stride.is_among(b, &[0]));
            self.is_raw = Some(b.and(in_bytes, is_unstrided));
        }

        if self.swizzled.known() != Some(0) {
            self.piece = 4;
        }
        let strides = if b.constant(self.index) == Some(0) { 0 } else { stride.known().unwrap_or(0) };
        let constants = [self.offset, self.soffset].map(|offset| b.constant(offset).unwrap_or(0) as u32);
        self.align(skew.wrapping_add(constants[0]).wrapping_add(constants[1]) | strides);
    }

    /// Shrinks pieces to suit an address in which these bits may be set.
    fn align(&mut self, bits: u32) {
        if !bits.is_multiple_of(4) {
            self.piece = self.piece.min(1 << bits.trailing_zeros());
        }
    }

    /// The size of the pieces in which `bytes` are moved.
    fn piece_of(&self, b: &Builder, bytes: u32) -> u32 {
        let passes = |limit| {
            b.constant(self.offset).zip(b.constant(limit)).is_some_and(|(at, limit)| at + u64::from(bytes) <= limit)
        };
        bytes.min(self.piece).min(if self.offset_limit.is_none_or(passes) { 16 } else { 4 })
    }

    /// Where `bytes` bytes lie that start `at` bytes past the offset.
    fn place(&self, b: &mut Builder, at: u32, bytes: u32, mut mask: Value) -> MaskedAddress {
        let offset = b.add_imm(self.offset, at);
        if let Some(limit) = self.offset_limit {
            let inside = b.ult(offset, limit);
            mask = b.and(mask, inside);
        }
        let linear = |b: &mut Builder| {
            let strided = |b: &mut Builder| {
                let stride = self.stride.value(b);
                let start = b.mul(self.index, stride);
                b.add(start, offset)
            };
            self.stride.choose(b, &[0], |_| offset, strided)
        };
        let address = self.swizzled.choose(b, &[1], |b| self.interleave(b, offset), linear);
        let address = b.add(address, self.soffset);
        let address = if self.resource.skew == 0 { address } else { b.add_imm(address, self.resource.skew) };
        match self.resource.route {
            Route::Binding(binding) => MaskedAddress { space: Space::Binding(binding), address, mask },
            Route::Scratch => MaskedAddress { space: Space::Scratch, address, mask },
            Route::Global { base, size } => {
                let aligned = if self.unaligned { address } else { b.and_imm(address, !(bytes.min(4) - 1)) };
                let size = b.widen(size);
                let (aligned, address) = (b.widen(aligned), b.widen(address));
                let end = b.add_imm(aligned, bytes);
                let inside = b.ule(end, size);
                MaskedAddress { space: Space::Global, address: b.add(base, address), mask: b.and(mask, inside) }
            }
        }
    }

    /// 1 in the lanes whose first byte is in range and in a hole.
    fn probe(&self, b: &mut Builder) -> Value {
        let (place, zero, one) = (self.place(b, 0, 1, self.mask), b.u32(0), b.u32(1));
        if place.space != Space::Global {
            return zero;
        }
        let is_mapped = b.load(Memory::new(place.space, Width::Probe), place.address, place.mask);
        let in_hole = b.xor(is_mapped, one);
        b.select(place.mask, in_hole, zero)
    }

    /// Groups of records lie piece by piece: the first piece of each, then the second of each.
    fn interleave(&self, b: &mut Builder, offset: Value) -> Value {
        let word3 = self.resource.word3;
        let size = if self.resource.gcn { word3.field(b, resource::ELEMENT_SIZE) } else { Bits::Known(1) }.value(b);
        let group = word3.field(b, resource::INDEX_STRIDE).value(b);
        let (size, group, ones) = (b.add_imm(size, 1), b.add_imm(group, 3), b.u32(u32::MAX));
        let [(piece, within), (first, member)] = [(offset, size), (self.index, group)].map(|(number, bits)| {
            let high = b.shl(ones, bits);
            let whole = b.and(number, high);
            (whole, b.sub(number, whole))
        });
        let stride = self.stride.value(b);
        let terms = [b.mul(first, stride), b.shl(piece, group), b.shl(member, size)];
        terms.into_iter().fold(within, |sum, term| b.add(sum, term))
    }

    fn memory(&self, space: Space, bytes: u32) -> Memory {
        let width = match bytes {
            1 => Width::Byte,
            2 => Width::Short,
            _ => Width::Dwords((bytes / 4) as u8),
        };
        Memory { space, width, coherent: self.coherent, unaligned: self.unaligned }
    }

    fn load(&self, b: &mut Builder, bytes: u32, mask: Value) -> [Value; 4] {
        let mut dwords = [b.u32(0); 4];
        let piece = self.piece_of(b, bytes);
        for at in (0..bytes).step_by(piece as usize) {
            let place = self.place(b, at, piece, mask);
            let loaded = b.load(self.memory(place.space, piece), place.address, place.mask);
            let first = at as usize / 4;
            if piece < 4 {
                let placed = b.shl_imm(loaded, at % 4 * 8);
                dwords[first] = b.or(dwords[first], placed);
            }
            for n in 0..piece as usize / 4 {
                dwords[first + n] = b.extract(loaded, n as u8);
            }
        }
        dwords
    }

    fn store(&self, b: &mut Builder, bytes: u32, mask: Value, dwords: &[Value]) {
        let piece = self.piece_of(b, bytes);
        for at in (0..bytes).step_by(piece as usize) {
            let (place, first) = (self.place(b, at, piece, mask), at as usize / 4);
            let part = if piece < 4 {
                &[b.shr_imm(dwords[first], at % 4 * 8)]
            } else {
                &dwords[first..][..piece as usize / 4]
            };
            b.store(self.memory(place.space, piece), place.address, place.mask, part);
        }
    }

    /// The element's layout, and the DST_SEL of each component. Only an element's first byte is held
    /// against the stride, and it need only be aligned as its components are.
    fn element(&mut self, b: &mut Builder, conversion: Conversion) -> (Layout, [Bits; 4]) {
        let word3 = self.resource.word3;
        let (field, selects) = match conversion.format {
            Some(format) => (Bits::Known(format), [4, 5, 6, 7].map(Bits::Known)),
            None => (word3.field(b, resource::FORMAT), [0, 3, 6, 9].map(|at| word3.field(b, Field::new(at, 3)))),
        };
        let layout = Layout::of_buffer(b, field, self.resource.gcn);
        if let Some(limit) = self.offset_limit.take() {
            let inside = b.ult(self.offset, limit);
            self.mask = b.and(self.mask, inside);
        }
        if let Some(is_raw) = self.is_raw {
            let passes = self.holds_whole(b, &layout, conversion.components);
            let always = b.bool(true);
            let passes = b.select(is_raw, passes, always);
            self.mask = b.and(self.mask, passes);
        }
        if let Some(width @ (8 | 16)) = layout.widths[0].known() {
            let computed = [self.offset, self.soffset].into_iter().filter(|&offset| b.constant(offset).is_none());
            self.align(computed.fold(0, |bits, offset| bits | b.possible_bits(offset) as u32) & !(width / 8 - 1));
        }
        (layout, selects)
    }

    /// Whether a raw buffer holds all the `components` that are moved: a formatted access is in range whole or not at all.
    fn holds_whole(&self, b: &mut Builder, layout: &Layout, components: u8) -> Value {
        if components == 1 || layout.bytes.known().is_some_and(|bytes| bytes <= self.piece.min(4)) {
            return b.bool(true);
        }
        let (width, element) = (layout.widths[0].value(b), layout.bytes.value(b));
        let bits = b.mul_imm(width, components.into());
        let bytes = b.shr_imm(bits, 3);
        let (bytes, start) = (b.umin(bytes, element), b.add(self.offset, self.soffset));
        let end = b.add(start, bytes);
        b.ule(end, self.resource.records)
    }

    /// Each size that the element may have, with the lanes where it does.
    fn sizes(&self, b: &mut Builder, layout: &Layout) -> impl Iterator<Item = (u32, Value)> + use<> {
        let sizes = [1, 2, 4, 8, 12, 16].map(|bytes| {
            layout.bytes.known().is_none_or(|known| known == bytes).then(|| {
                let is = layout.bytes.is_among(b, &[bytes]);
                (bytes, b.and(self.mask, is))
            })
        });
        sizes.into_iter().flatten()
    }

    fn load_format(&mut self, b: &mut Builder, conversion: Conversion) -> Value {
        let (layout, selects) = self.element(b, conversion);
        let zero = b.u32(0);
        let dwords = self.sizes(b, &layout).fold([zero; 4], |others, (bytes, mask)| {
            let dwords = self.load(b, bytes, mask);
            [0, 1, 2, 3].map(|n| b.or(others[n], dwords[n]))
        });
        let [x, y, z, w] = format::decode(b, &layout, &dwords);
        let choices = [zero, layout.one(b), zero, zero, x, y, z, w];
        let components = selects.map(|select| {
            let component = format::pick(b, select, &choices);
            if conversion.half { layout.narrow(b, component) } else { component }
        });
        bundle(b, &components)
    }

    /// DST_SEL runs backwards: a component in memory comes from the first register that would load it.
    fn store_format(&mut self, b: &mut Builder, conversion: Conversion, data: &[Value]) {
        let (layout, selects) = self.element(b, conversion);
        let components = [4, 5, 6, 7].map(|code| {
            let zero = b.u32(0);
            let sources = selects.iter().zip(data).rev();
            let component =
                sources.fold(zero, |others, (select, &value)| select.choose(b, &[code], |_| value, |_| others));
            if conversion.half { layout.widen(b, component) } else { component }
        });
        let dwords = format::encode(b, &layout, components);
        self.sizes(b, &layout).for_each(|(bytes, mask)| self.store(b, bytes, mask, &dwords));
    }
}
