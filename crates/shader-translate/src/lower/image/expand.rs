//! Expands a guest's access for the descriptors of one variant.

use smallvec::SmallVec;

use super::FIXED_OPERANDS;
use super::address::Address;
use super::choose::{Chosen, choose};
use crate::abi::FaultKind;
use crate::ir::image::{Class, DescriptorKind, GuestAccess, HostImage, ImageOp, Resource, Texel, ViewKind};
use crate::ir::{Builder, Float, Op, Type, Value};
use crate::isa::{self};

/// Four components, or four dwords.
pub(super) type Quad = [Value; 4];

/// One access to one known image.
pub(super) struct Site<'a> {
    pub b: &'a mut Builder,
    pub access: GuestAccess,
    pub mask: Value,
    pub texture: Chosen<'a>,
    /// The texture's.
    pub kind: &'a DescriptorKind,
    pub sampler: Option<Chosen<'a>>,
    pub address: Address,
}

/// The result of an [`ImageOp::Guest`] with `operands`, in the variant that `words` describe.
pub(crate) fn expand(b: &mut Builder, access: GuestAccess, operands: &[Value], words: &[u32]) -> Value {
    let kinds = DescriptorKind::from_words(words);
    let (mask, texture, sampler) = (operands[0], operands[1], operands[2]);
    let (data, addresses) = operands[FIXED_OPERANDS..].split_at(access.data.into());
    let dwords = choose(b, kinds, texture, mask, &mut |b, texture| {
        let kind = texture.kind;
        let constant = match kind.class() {
            _ if access.status && kind.holes != DescriptorKind::SOME_HOLES => {
                u32::from(kind.holes == DescriptorKind::ALL_HOLES)
            }
            _ if access.status && !kind.has_map_of_holes() => return fault(b, FaultKind::Residency, mask),
            Class::Null => 0,
            Class::Fmask => 0x7654_3210,
            Class::Impossible | Class::Sampler => return fault(b, FaultKind::Image, mask),
            Class::Unhosted => return fault(b, FaultKind::HostImage, mask),
            Class::PastTable => return fault(b, FaultKind::TableIndex, mask),
            _ => {
                let address = Address::read(b, access, kind.shape(), addresses);
                let run = |b: &mut Builder, sampler| {
                    let mut site = Site { b, access, mask, texture, kind, sampler, address };
                    if access.status { site.status() } else { site.run(data) }
                };
                if !access.op.has_sampler() {
                    return run(b, None);
                }
                return choose(b, kinds, sampler, mask, &mut |b, sampler| match sampler.kind.class() {
                    Class::Sampler if sampler.kind.reorders_border & kind.reorders_border != 0 => {
                        fault(b, FaultKind::Border, mask)
                    }
                    Class::Sampler => run(b, Some(sampler)),
                    Class::PastTable => fault(b, FaultKind::TableIndex, mask),
                    Class::Unhosted => fault(b, FaultKind::Unsupported, mask),
                    // A trial has yet to find it.
                    _ => [b.u32(0); 4],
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

impl Site<'_> {
    fn run(&mut self, data: &[Value]) -> Quad {
        use isa::ImageOp::*;
        let components = match (self.access.op, self.sampler) {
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

    /// 1 if the access reads any texel that is not mapped. The same access to a map of the holes tells.
    fn status(self) -> Quad {
        use isa::ImageOp::*;
        let op = match self.access.op {
            GetResInfo | GetLod => return [self.b.u32(0); 4],
            Load { mip, .. } => Load { mip, packing: isa::Packing::Converted },
            op => op,
        };
        let mut kind = DescriptorKind::new(Class::Float, self.kind.shape());
        kind.first_slice = self.kind.first_slice;
        let mut site = Site { access: GuestAccess { op, dmask: 1, d16: false, ..self.access }, kind: &kind, ..self };
        let [first, rest @ ..] = site.run(&[]);
        let all = rest.into_iter().fold(first, |all, next| site.b.or(all, next));
        let (meets_hole, one, zero) = (site.b.nonzero(all), site.b.u32(1), site.b.u32(0));
        [site.b.select(meets_hole, one, zero); 4]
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
        let view = self.kind.view(self.texture.place);
        if self.access.status { HostImage { texel: Texel::Holes, ..view } } else { view }
    }

    /// A host operation of this access's lanes.
    pub fn emit(&mut self, op: ImageOp, ty: Type, operands: &[Value]) -> Value {
        let mut operands: SmallVec<[Value; 16]> = [self.mask].iter().chain(operands).copied().collect();
        for resource in op.resources().filter(|resource| resource.is_in_heap()) {
            operands.push(match (resource, self.sampler) {
                (Resource::Image(image), _) => self.texture.heap_place(self.b, image.kind == ViewKind::Cubes),
                (_, Some(sampler)) => {
                    sampler.heap_place(self.b, matches!(self.kind.class(), Class::Uint | Class::Sint))
                }
                _ => unreachable!("only an instruction with an S# samples"),
            });
        }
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
