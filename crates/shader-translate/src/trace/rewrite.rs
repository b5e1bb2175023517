//! Replaces what the trace has worked out, as a program is specialised.

use super::Trace;
use super::exact::Selector;
use super::run::UNBOUNDED;
use super::window::{ADDRESS_MASK, Origin, PAGED, SKEW, Window};
use crate::abi::FaultKind;
use crate::ir::access::{AccessOp, Transfer};
use crate::ir::{Builder, Input, Lanes, Op, Space, Value};
use crate::lower::memory::buffer::{self, Resource, Route};
use crate::lower::memory::{Bits, MaskedAddress, plain};

/// What becomes of one value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Plan {
    /// It stays. An access goes through the page table.
    #[default]
    Keep,
    /// A load of which the trace has read all that is used.
    Unused,
    /// It is this traced word, with the next if it is a B64.
    Word(u16),
    /// It is this specialisation word.
    Condition(u16),
    /// An access through a binding. Only an [`Origin::FixedPointer`] has an offset.
    Bound {
        binding: u16,
        offset: u32,
    },
    Scratch,
    Slot {
        slot: u16,
        selector: Option<Selector>,
    },
    UntracedSlot(u16),
}

impl Trace {
    /// Whether `old` is sure to be the same in every variant.
    #[inline(always)]
    pub(crate) fn keeps(&self, old: Value, op: &Op) -> bool {
        !matches!(op, Op::Access(_) | Op::Input(_)) && matches!(self.plans[old.index()], Plan::Keep)
    }

    /// What stands for `old` in the variant that `specialisation` chooses; `None` to copy it.
    ///
    /// `args` are its new operands, and `renamed` has the new value of each that dominates it.
    pub(crate) fn rewrite(
        &self,
        b: &mut Builder,
        old: Value,
        op: Op,
        args: &[Value],
        specialisation: &[u32],
        renamed: &[Value],
    ) -> Option<Value> {
        let plan = self.plans[old.index()];
        Some(match (plan, op) {
            (Plan::Unused, _) | (_, Op::Input(Input::ScratchOffset)) => b.u32(0),
            (Plan::Word(word), Op::Input(Input::ProgramAddress)) => {
                let [low, high] = [word, word + 1].map(|word| b.input(Input::TracedWord(word)));
                b.pack(low, high)
            }
            (Plan::Word(word), _) => b.input(Input::TracedWord(word)),
            (Plan::Condition(word), _) => b.bool(specialisation[usize::from(word)] != 0),
            (Plan::Slot { slot, selector }, _) => {
                let entry = selector.map(|selector| entry(b, selector, renamed)).unwrap_or_else(|| b.u32(0));
                self.handle(b, slot, &[entry])
            }
            (Plan::UntracedSlot(slot), _) => self.handle(b, slot, args),
            // The program has too many.
            (_, Op::Access(AccessOp::Descriptor(_))) => self.handle(b, u16::MAX, &[]),
            (_, Op::Access(AccessOp::Buffer(transfer))) => {
                let resource = self.resource(b, plan, transfer, &args[1..5], specialisation);
                buffer::expand(b, transfer, resource, [args[0], args[5], args[6], args[7]], &args[8..])
            }
            (_, Op::Access(AccessOp::Pointer(transfer) | AccessOp::OnChip(_, transfer))) => {
                let place = MaskedAddress { space: Space::Global, address: args[1], mask: args[0] };
                let place = match plan {
                    Plan::Bound { binding, offset } => self.place(b, binding, offset, transfer, place, specialisation),
                    _ => place,
                };
                plain(b, transfer, place, &args[2..])
            }
            _ => return None,
        })
    }

    fn handle(&self, b: &mut Builder, slot: u16, key: &[Value]) -> Value {
        let map = self.slots.get(usize::from(slot)).map_or(0, |slot| slot.map);
        let parts = [&[b.u32(slot.into()), b.u32(map.into())], key].concat();
        crate::lower::memory::bundle(b, &parts)
    }

    fn resource(
        &self,
        b: &mut Builder,
        plan: Plan,
        transfer: Transfer,
        words: &[Value],
        specialisation: &[u32],
    ) -> Resource {
        let Plan::Bound { binding, .. } = plan else {
            let resource = Resource::untraced(b, words, transfer.scalar, self.gcn);
            return if plan == Plan::Scratch { Resource { route: Route::Scratch, ..resource } } else { resource };
        };
        let window = &self.bindings[usize::from(binding)];
        let shape = &specialisation[usize::from(window.first_specialisation)..];
        let (word1, word3, records) = match window.origin {
            Origin::Buffer(_) => (shape[0], shape[1], window.word(b, 3)),
            _ => (if window.narrow { 0 } else { shape[0] }, 0, words[2]),
        };
        let route = if word1 & PAGED == 0 {
            Route::Binding(binding)
        } else {
            let (low, high) = (window.word(b, 0), window.word(b, 1));
            Route::Global { base: b.pack(low, high), size: window.word(b, 2) }
        };
        Resource {
            route,
            skew: word1 & SKEW,
            word1: Bits::Known(word1),
            records,
            word3: Bits::Known(word3),
            gcn: self.gcn,
        }
    }

    fn place(
        &self,
        b: &mut Builder,
        binding: u16,
        offset: u32,
        transfer: Transfer,
        global: MaskedAddress,
        specialisation: &[u32],
    ) -> MaskedAddress {
        let (window, space) = (&self.bindings[usize::from(binding)], Space::Binding(binding));
        let flags = match window.origin {
            Origin::FixedPointer(_) => return MaskedAddress { space, address: b.u32(offset), ..global },
            Origin::OnChip(_) => return MaskedAddress { space, ..global },
            _ => specialisation[usize::from(window.first_specialisation)],
        };
        if flags & UNBOUNDED != 0 || flags & PAGED != 0 && !transfer.action.writes() {
            return global;
        }
        let (low, start) = (b.lo(global.address), window.word(b, 0));
        if flags & PAGED == 0 {
            return MaskedAddress { space, address: b.sub(low, start), ..global };
        }
        // A window ends a few bytes short of what a 32-bit offset reaches. No span covers a store there.
        let (high, size) = (window.word(b, 1), window.word(b, 2));
        let (start, size, bits) = (b.pack(start, high), b.widen(size), b.u64(ADDRESS_MASK));
        let (address, bytes) = (b.and(global.address, bits), transfer.action.bytes().unwrap_or(0));
        let offset = b.sub(address, start);
        let end = b.add_imm(offset, bytes);
        let beyond = b.ult(size, end);
        let stray = b.and(global.mask, beyond);
        b.fault(FaultKind::Unsupported, stray);
        MaskedAddress { mask: b.xor(global.mask, stray), ..global }
    }
}

impl Window {
    fn word(&self, b: &mut Builder, index: u16) -> Value {
        b.input(Input::TracedWord(self.first_word + index))
    }
}

fn entry(b: &mut Builder, selector: Selector, renamed: &[Value]) -> Value {
    let mut index = renamed[selector.value.index()];
    if let Some(mask) = selector.mask {
        index = b.lanes(Lanes::ReadFirst, &[index, renamed[mask.index()]]);
    }
    b.shr_imm(index, selector.shift)
}
