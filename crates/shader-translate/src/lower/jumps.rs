//! Indirect jumps, calls and returns.

use super::Lowerer;
use super::alu::source64;
use super::registers::Register;
use crate::abi::FaultKind;
use crate::code::CodeOffset;
use crate::ir::{Input, Value};
use crate::isa::{Operand, Sgpr};
use crate::link::{Jump, JumpAddress, SECOND_HALF};
use crate::trace::ADDRESS_MASK;

/// A jump in one inlined copy of its code.
pub(super) struct Met {
    site: CodeOffset,
    is_call: bool,
    returns_to: Option<CodeOffset>,
    pointer: Value,
}

impl Lowerer<'_> {
    /// A merged stage finds the address of its second half in s6 and s7.
    pub(super) fn offer_second_half(&mut self) {
        for half in 0..2 {
            let word = self.input(Input::UserData(SECOND_HALF + half));
            self.set_sgpr(Sgpr(6 + half), word);
        }
    }

    /// Notes where a jump leads. It must come before a call's link is written, which may be to the same registers.
    pub(super) fn jump(&mut self, site: CodeOffset, target: Operand, is_call: bool, returns_to: Option<CodeOffset>) {
        let pointer = source64(self, target);
        for (register, half) in Register::JUMP_TARGET.into_iter().zip([self.lo(pointer), self.hi(pointer)]) {
            self.registers.write(register, half);
        }
        let is_plain_return = returns_to.is_some_and(|back| self.address_of(back) == pointer);
        if !is_plain_return {
            self.jumps.push(Met { site, is_call, returns_to, pointer });
        }
    }

    /// Whether the last jump leads to `target`. The program counter has 48 bits, of which the lowest two are zero.
    pub(super) fn jumps_to(&mut self, target: CodeOffset) -> Value {
        let [low, high] = Register::JUMP_TARGET.map(|half| self.read(half));
        let (pointer, address, bits) = (self.pack(low, high), self.address_of(target), self.u64(ADDRESS_MASK & !3));
        let difference = self.xor(pointer, address);
        let difference = self.and(difference, bits);
        self.eq_imm(difference, 0)
    }

    /// Faults unless the last jump leads to `target`.
    pub(super) fn must_jump_to(&mut self, target: Option<CodeOffset>) {
        let arrives = match target {
            Some(target) => self.jumps_to(target),
            None => self.bool(false),
        };
        let is_lost = self.not(arrives);
        self.fault(FaultKind::Jump, is_lost);
    }

    /// The jumps that were met, with the copies of each taken together. All phis must have their operands.
    pub(super) fn jumps(&mut self) -> Vec<Jump> {
        self.jumps.sort_by_key(|met| (met.site.part, met.site.dwords));
        let jump = |copies: &[Met]| Jump {
            site: copies[0].site,
            is_call: copies[0].is_call,
            returns_to: copies.iter().filter_map(|met| met.returns_to).collect(),
            address: JumpAddress::new(&self.builder, &Vec::from_iter(copies.iter().map(|met| met.pointer))),
        };
        self.jumps.chunk_by(|a, b| a.site == b.site).map(jump).collect()
    }
}
