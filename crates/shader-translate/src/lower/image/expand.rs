//! Expands a guest's access for the descriptors of one variant.

use smallvec::SmallVec;

use super::FIXED_OPERANDS;
use super::address::{Address, has_sample};
use crate::abi::FaultKind;
use crate::ir::image::{Class, DescriptorKind, GuestAccess, HostImage, ImageOp, Texel, ViewKind};
use crate::ir::{Builder, Float, Op, Type, Value};
use crate::isa::{self, Dim};

/// Four components, or four dwords.
pub(super) type Quad = [Value; 4];

/// One of the trace's descriptors, and its place among them.
pub(super) type Placed<'a> = (u16, &'a DescriptorKind);

/// One access to one known image.
pub(super) struct Site<'a> {
    pub b: &'a mut Builder,
    pub access: GuestAccess,
    pub mask: Value,
    pub kinds: &'a [DescriptorKind],
    pub descriptor: u16,
    pub kind: &'a DescriptorKind,
    pub address: Address,
}

/// The result of an [`ImageOp::Guest`] with `operands`, in the variant that `words` describe.
pub(crate) fn expand(b: &mut Builder, access: GuestAccess, operands: &[Value], words: &[u32]) -> Value {
    let kinds = DescriptorKind::from_words(words);
    let (mask, texture, sampler) = (operands[0], operands[1], operands[2]);
    let (data, addresses) = operands[FIXED_OPERANDS..].split_at(access.data.into());
    let dwords = choose(b, kinds, texture, mask, &mut |b, (descriptor, kind)| {
        let constant = match kind.class() {
            Class::Null => 0,
            Class::Fmask => 0x7654_3210,
            Class::Impossible | Class::Sampler => return fault(b, FaultKind::Image, mask),
            Class::Unhosted => return fault(b, FaultKind::HostImage, mask),
            _ => {
                let address = Address::read(b, access, kind.shape(), addresses);
                if !access.op.has_sampler() {
                    return Site { b, access, mask, kinds, descriptor, kind, address }.run(data, None);
                }
                return choose(b, kinds, sampler, mask, &mut |b, sampler| {
                    Site { b, access, mask, kinds, descriptor, kind, address }.run(data, Some(sampler))
                });
            }
        };
        [b.u32(constant); 4]
    });
    crate::lower::memory::bundle(b, &dwords)
}

pub(super) fn fault(b: &mut Builder, kind: FaultKind, mask: Value) -> Quad {
    b.fault(kind, mask);
    [b.u32(0); 4]
}

type Case<'a, 'k> = &'a mut dyn FnMut(&mut Builder, Placed<'k>) -> Quad;

/// Runs `case` for the descriptor that `handle`, a slot and an entry, names. A table becomes a
/// search, which every host can run and which lets entries differ in kind.
fn choose<'k>(b: &mut Builder, kinds: &'k [DescriptorKind], handle: Value, mask: Value, case: Case<'_, 'k>) -> Quad {
    let (slot, entry) = (b.lo(handle), b.hi(handle));
    let slot = b.constant(slot).unwrap_or(u64::MAX);
    let first = kinds.partition_point(|kind| u64::from(kind.slot) < slot);
    let table = &kinds[first..kinds.partition_point(|kind| u64::from(kind.slot) <= slot)];
    let mut runs: SmallVec<[(u32, Placed); 1]> = (0..)
        .zip(table)
        .filter_map(|(entry, kind)| Some((entry, (kind.same_as, kinds.get(usize::from(kind.same_as))?))))
        .collect();
    runs.dedup_by_key(|(_, (descriptor, _))| *descriptor);
    if runs.is_empty() { fault(b, FaultKind::Descriptor, mask) } else { search(b, &runs, entry, case) }
}

/// `runs` holds the first entry of each run of equal descriptors.
fn search<'k>(b: &mut Builder, runs: &[(u32, Placed<'k>)], entry: Value, case: Case<'_, 'k>) -> Quad {
    if let [(_, only)] = runs {
        return case(b, *only);
    }
    let (low, high) = runs.split_at(runs.len() / 2);
    let is_low = b.ult_imm(entry, high[0].0);
    let case = std::cell::RefCell::new(case);
    b.if_else(is_low, |b| search(b, low, entry, *case.borrow_mut()), |b| search(b, high, entry, *case.borrow_mut()))
}

impl Site<'_> {
    fn run(&mut self, data: &[Value], sampler: Option<Placed>) -> Quad {
        use isa::ImageOp::*;
        let components = match (self.access.op, sampler) {
            (Gather(_) | GatherHorizontal, Some(sampler)) => self.gather(sampler),
            (MsaaLoad, _) => self.load_samples(),
            (Store { packing, .. }, _) => return self.store(packing, data),
            (Atomic(op), _) => return self.atomic(op, data),
            (op, sampler) => {
                let texel = match (op, sampler) {
                    (GetLod, Some(sampler)) => self.query_lod(sampler),
                    (_, Some(sampler)) => self.sample(sampler),
                    (Load { packing, .. }, _) => self.load(packing, self.address.sample),
                    _ => self.size(self.address.level),
                };
                let mut enabled = self.enabled().map(|component| texel[component]);
                std::array::from_fn(|_| enabled.next().unwrap_or_else(|| self.b.u32(0)))
            }
        };
        if self.access.d16 { self.narrow(components) } else { components }
    }

    /// The components that DMASK names. With none it acts as red alone.
    pub fn enabled(&self) -> impl Iterator<Item = usize> + use<> {
        let dmask = self.access.dmask.max(1);
        (0..4).filter(move |component| dmask >> component & 1 != 0)
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.kind.class(), Class::Uint | Class::Sint)
    }

    /// Packs components of 16 bits in pairs.
    fn narrow(&mut self, components: Quad) -> Quad {
        let halves = components.map(|component| match self.is_integer() {
            true => self.b.and_imm(component, 0xffff),
            false => self.b.convert(Float::F32, Float::F16, component),
        });
        [0, 2, 0, 2].map(|low| {
            let high = self.b.shl_imm(halves[low + 1], 16);
            self.b.or(halves[low], high)
        })
    }

    /// The view that gives converted texels, with cubes as plain layers.
    pub fn view(&self) -> HostImage {
        let kind = match self.kind.shape() {
            Dim::D3 => ViewKind::Volume,
            shape if has_sample(shape) => ViewKind::Samples,
            _ => ViewKind::Layers,
        };
        let texel = match self.kind.class() {
            Class::Uint => Texel::Uint,
            Class::Sint => Texel::Sint,
            _ => Texel::Float,
        };
        HostImage { descriptor: self.descriptor, kind, texel }
    }

    /// A host operation of this access's lanes.
    pub fn emit(&mut self, op: ImageOp, ty: Type, operands: &[Value]) -> Value {
        let operands: SmallVec<[Value; 16]> = [self.mask].iter().chain(operands).copied().collect();
        self.b.emit(Op::Image(op), ty, &operands)
    }

    pub fn emit_quad(&mut self, op: ImageOp, operands: &[Value]) -> Quad {
        let words = self.emit(op, Type::Words(4), operands);
        [0, 1, 2, 3].map(|index| self.b.extract(words, index))
    }

    /// The constant that a DST_SEL `code` below 4 stands for.
    pub fn constant(&mut self, code: u8) -> Value {
        let one = if self.is_integer() { 1 } else { 1f32.to_bits() };
        self.b.u32(if code == 1 { one } else { 0 })
    }

    /// Applies whatever DST_SEL the host's view leaves to the shader.
    pub fn select(&mut self, texel: Quad) -> Quad {
        self.kind.select.map(|code| if code >= 4 { texel[usize::from(code % 4)] } else { self.constant(code) })
    }
}
