//! Where the pointers and V#s that a trace cannot follow were loaded from.
//!
//! A lane that loads a pointer from a buffer can only reach what the pointers in that buffer name. So a backend that
//! reads the buffer can bound the access after all, with no help from the running program.

use super::address;
use super::interval::Interval;
use super::range::{Range, Ranges};
use super::window::address_of;
use crate::ir::access::{AccessOp, Action, Transfer};
use crate::ir::{Function, Lanes, Op, Type, Value, Width};
use crate::lower::memory::resource::{self, check};

/// The range check that only asks whether a buffer has any records.
const UNCHECKED: u32 = 2;

/// How far from a loaded pointer an access may go. Beyond that, the pointer says little.
const MOST_OFFSET: u64 = 1 << 26;

/// What holds loaded pointers or V#s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    /// The bytes that the program reads of one of its bindings.
    Binding(u16),
    /// What an earlier [`LoadedPointer`] reaches.
    Pointer(u16),
}

/// What is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointee {
    /// A pointer, around which these bytes are reached.
    Bytes {
        /// From the pointer to the first of them.
        start: i64,
        /// To the byte after the last.
        end: i64,
    },
    /// A V#, all of whose buffer may be reached.
    Buffer {
        /// The greatest scalar offset, which no range check sees.
        scalar_offset: u32,
        /// The greatest offset, which the check of an index does not see.
        offset: u32,
        /// Whether the V# is GCN's.
        gcn: bool,
    },
}

/// Accesses through any pointer or V# that stands anywhere in some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LoadedPointer {
    /// That memory.
    pub holder: Holder,
    /// What is there.
    pub pointee: Pointee,
    /// Whether any of the accesses writes.
    pub writes: bool,
}

impl Pointee {
    /// The addresses that the program may reach, on any generation, if it loads the start of `words`.
    #[inline]
    pub fn reach(self, [low, high, records, last]: [u32; 4]) -> std::ops::Range<u64> {
        let address = address_of(low, high, matches!(self, Self::Buffer { gcn: true, .. }));
        let (scalar_offset, offset) = match self {
            Self::Bytes { start, end } => {
                return address.saturating_add_signed(start)..address.saturating_add_signed(end);
            }
            Self::Buffer { scalar_offset, offset, .. } => (u64::from(scalar_offset), u64::from(offset)),
        };
        let (stride, mode) = (u64::from(resource::STRIDE.get(high)), resource::OOB_SELECT.get(last));
        let bytes = match records {
            0 => return 0..0,
            _ if resource::SWIZZLE.get(high) == 1 || mode == UNCHECKED => 1 << 32,
            _ if stride == 0 && mode == check::BYTES => u64::from(records),
            _ if stride == 0 => u64::from(records).max(offset + 16),
            _ => u64::from(records) * stride + offset + 16,
        };
        address & !3..address + bytes + scalar_offset
    }
}

/// The load that gives `words` in a row, to the lanes of `mask`.
fn load_of(function: &Function, words: &[Value], mask: Value) -> Option<Value> {
    let mut first = None;
    for (index, &word) in (0..).zip(words) {
        let mut word = function.assuming(mask, word);
        if let Some([value, lanes]) = function.operands_of(word, Lanes::ReadFirst) {
            word = function.assuming(lanes, value);
        }
        let (Op::Extract(dword), &[load]) = (function.op(word), function.args(word)) else { return None };
        let (first_load, first_dword) = *first.get_or_insert((load, dword));
        if load != first_load || dword != first_dword + index {
            return None;
        }
    }
    let (load, _) = first?;
    let Op::Access(op) = function.op(load) else { return None };
    matches!(op.transfer()?.action, Action::Load(Width::Dwords(_))).then_some(load)
}

/// The load that an untraced access takes its pointer or V# from, and what that is.
pub(super) fn source(
    function: &Function,
    ranges: &mut Ranges,
    access: Value,
    transfer: Transfer,
) -> Option<(Value, Pointee)> {
    let args = function.args(access);
    let mask = args[0];
    if let Op::Access(AccessOp::Buffer(_)) = function.op(access) {
        let [offset, scalar_offset] = [args[6], args[7]].map(|offset| match ranges.of(offset, mask) {
            Range::Fixed(interval) => interval.bounds(Type::B32).1 as u32,
            Range::Step(_) => u32::MAX,
        });
        let words = if transfer.scalar { &args[1..4] } else { &args[1..5] };
        return Some((load_of(function, words, mask)?, Pointee::Buffer { scalar_offset, offset, gcn: transfer.gcn }));
    }
    let is_loaded = |low, high| load_of(function, &[low, high], mask);
    let (load, Interval { start, span }) = address::split_loaded(function, ranges, args[1], mask, &is_loaded)?;
    let (start, bytes) = (start as i64, transfer.action.bytes()?);
    let is_near = start.unsigned_abs() < MOST_OFFSET && span < MOST_OFFSET;
    // An address is rounded down to as much as a dword.
    is_near.then(|| (load, Pointee::Bytes { start: start - 3, end: start + span as i64 + i64::from(bytes) }))
}

/// Adds accesses to `pointers`, with earlier ones through the same pointers if there are any, and gives their place.
pub(super) fn add(pointers: &mut Vec<LoadedPointer>, new: LoadedPointer) -> u16 {
    for (place, old) in (0..).zip(pointers.iter_mut()) {
        if (old.holder, old.writes) != (new.holder, new.writes) {
            continue;
        }
        old.pointee = match (old.pointee, new.pointee) {
            (Pointee::Bytes { start, end }, Pointee::Bytes { start: other_start, end: other_end }) => {
                Pointee::Bytes { start: start.min(other_start), end: end.max(other_end) }
            }
            (
                Pointee::Buffer { scalar_offset, offset, gcn },
                Pointee::Buffer { scalar_offset: other_scalar, offset: other, .. },
            ) => Pointee::Buffer { scalar_offset: scalar_offset.max(other_scalar), offset: offset.max(other), gcn },
            _ => continue,
        };
        return place;
    }
    pointers.push(new);
    pointers.len() as u16 - 1
}
