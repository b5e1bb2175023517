//! ATOMIC_MEM and MEM_SEMAPHORE.

use super::opcodes::Packet;
use super::{Flow, Walk};
use crate::prepare::prepared::{Action, Gate};
use memory::{GuestAddress, Span};
use operations::{Cause, Condition, Writer};
use pm4::Compare;
use pm4::packet::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    Swap,
    CompareSwap,
    Add,
    Subtract,
    SignedMin,
    UnsignedMin,
    SignedMax,
    UnsignedMax,
    And,
    Or,
    Xor,
    Increment,
    Decrement,
    FloatCompareSwap,
    FloatMin,
    FloatMax,
}

impl Op {
    /// The low five bits of the texture cache's opcode. Bit 5 makes it 64 bits wide, and bit 6 drops the result.
    fn decode(code: u32) -> Option<Self> {
        use Op::*;
        let arithmetic =
            [Add, Subtract, SignedMin, UnsignedMin, SignedMax, UnsignedMax, And, Or, Xor, Increment, Decrement];
        match code & 0x1f {
            1 => Some(FloatCompareSwap),
            2 => Some(FloatMin),
            3 => Some(FloatMax),
            7 => Some(Swap),
            8 => Some(CompareSwap),
            code => arithmetic.get(code.checked_sub(0xf)? as usize).copied(),
        }
    }
}

/// An atomic operation on 4 or 8 bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Atomic {
    pub span: Span,
    pub op: Op,
    pub source: u64,
    pub compare: u64,
}

impl Atomic {
    /// Takes one from a semaphore's counter.
    pub fn acquire(address: GuestAddress) -> Self {
        Self { span: address.span(8), op: Op::Subtract, source: 1, compare: 0 }
    }

    /// How many of a qword's top bits are not part of the value.
    fn unused(&self) -> u32 {
        if self.span.len() == 8 { 0 } else { 32 }
    }

    /// When a compare-and-swap succeeds.
    pub fn condition(&self) -> Condition {
        let mask = u64::MAX >> self.unused();
        Condition { span: self.span, mask, compare: Compare::Equal, reference: self.compare & mask }
    }

    /// What it leaves in place of `old`.
    pub fn apply(&self, old: u64) -> u64 {
        let source = self.source & u64::MAX >> self.unused();
        let signed = |value: &u64| (value << self.unused()) as i64;
        let float =
            |bits: u64| if self.span.len() == 8 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
        match self.op {
            Op::FloatCompareSwap if float(old) == float(self.compare) => source,
            Op::FloatMin if float(source) < float(old) || float(old).is_nan() => source,
            Op::FloatMax if float(source) > float(old) || float(old).is_nan() => source,
            Op::FloatCompareSwap | Op::FloatMin | Op::FloatMax => old,
            Op::Swap => source,
            Op::CompareSwap if self.condition().holds(old) => source,
            Op::CompareSwap => old,
            Op::Add => old.wrapping_add(source),
            Op::Subtract => old.wrapping_sub(source),
            Op::SignedMin => std::cmp::min_by_key(old, source, signed),
            Op::UnsignedMin => old.min(source),
            Op::SignedMax => std::cmp::max_by_key(old, source, signed),
            Op::UnsignedMax => old.max(source),
            Op::And => old & source,
            Op::Or => old | source,
            Op::Xor => old ^ source,
            Op::Increment if old >= source => 0,
            Op::Increment => old + 1,
            Op::Decrement if old == 0 || old > source => source,
            Op::Decrement => old - 1,
        }
    }
}

impl Walk<'_> {
    pub(super) fn atomic(&mut self, packet: Packet<'_>) -> Result<Flow, Cause> {
        use ATOMIC_MEM::*;
        const LOOP: u32 = 1;
        let body = packet.body();
        let code = OPERATION.get(body);
        let op = Op::decode(code).ok_or_else(|| Cause::unsupported(format!("ATOMIC_MEM operation {code:#x}")))?;
        let span = ADDRESS.address(body).span(if code & 0x20 == 0 { 4 } else { 8 });
        let atomic = Atomic { span, op, source: SOURCE.wide(body), compare: COMPARE.wide(body) };
        self.cx.may_write(span, Writer::Packet);
        if op == Op::CompareSwap && COMMAND.get(body) == LOOP {
            return Ok(Flow::Wait(Gate::Swap(atomic)));
        }
        self.cx.act(Action::Atomic(atomic));
        Ok(Flow::Next)
    }

    pub(super) fn semaphore(&mut self, packet: Packet<'_>) -> Result<Flow, Cause> {
        const SIGNAL: u64 = 6;
        const WAIT: u64 = 7;
        let fields = match packet.kind {
            Kind::MEM_SEMAPHORE => [MEM_SEMAPHORE::ADDRESS, MEM_SEMAPHORE::SET_TO_ONE, MEM_SEMAPHORE::SELECT],
            _ => [MEM_SEMAPHORE_GFX7::ADDRESS, MEM_SEMAPHORE_GFX7::SET_TO_ONE, MEM_SEMAPHORE_GFX7::SELECT],
        };
        let [address, set_to_one, select] = fields.map(|field| field.wide(packet.body()));
        let span = Span::new(address & !7, 8);
        self.cx.may_write(span, Writer::Packet);
        match select {
            WAIT => Ok(Flow::Wait(Gate::Semaphore(span.start))),
            SIGNAL => {
                let op = if set_to_one == 0 { Op::Add } else { Op::Swap };
                self.cx.act(Action::Atomic(Atomic { span, op, source: 1, compare: 0 }));
                Ok(Flow::Next)
            }
            _ => Err(packet.invalid("it neither signals nor waits")),
        }
    }
}
