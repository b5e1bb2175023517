//! What each instruction means, as IR.
//!
//! [`Lowerer`] holds the wave's registers as SSA values. Each family of instructions reads them,
//! composes IR through the [`Builder`] that the context dereferences to, and writes them.

pub(crate) mod alu;
mod compute;
mod flow;
pub(crate) mod image;
mod jumps;
pub(crate) mod memory;
mod registers;

use std::ops::{Deref, DerefMut};

pub(crate) use flow::{Lowered, lower};
use registers::{Deferred, Register, Registers};

use crate::code::{Code, CodeOffset};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::ir::stage::StageOp;
use crate::ir::{Alu, Builder, Float, Input, Lanes, Op, Type, Value, WaveSize};
use crate::isa::{Isa, Sgpr, Vgpr};

/// The state of a wave at one point of its program. Registers start as zero, and EXEC as all lanes.
pub(crate) struct Lowerer<'a> {
    /// What shapes the program.
    pub config: &'a Config,
    /// Whether it is a pixel program that reads [`corners`](crate::stage::corners).
    pub reads_corners: bool,
    builder: Builder,
    registers: Registers,
    code: Option<&'a Code>,
    /// Where the next instruction lies.
    next: CodeOffset,
    jumps: Vec<jumps::Met>,
    /// Without forks, all of MODE is known while translating.
    has_forks: bool,
    /// Whether any export so far has had a valid mask that a later one may replace.
    has_early_valid_mask: bool,
}

impl Deref for Lowerer<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Lowerer<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl Lowerer<'_> {
    /// The instruction set.
    pub fn isa(&self) -> Isa {
        self.config.isa
    }

    /// A scalar register, as a B32. The halves of EXEC and the null register are among them.
    pub fn sgpr(&mut self, register: Sgpr) -> Value {
        match (register, self.wave()) {
            (Sgpr::NULL, _) | (Sgpr::EXEC_HI, WaveSize::Wave32) => self.u32(0),
            (Sgpr::EXEC_LO | Sgpr::EXEC_HI, wave) => {
                let exec = self.exec();
                let bits = self.ballot(exec);
                match (wave, register) {
                    (WaveSize::Wave32, _) => bits,
                    (_, Sgpr::EXEC_LO) => self.lo(bits),
                    _ => self.hi(bits),
                }
            }
            _ => self.read(Register::scalar(register)),
        }
    }

    /// Writes a scalar register with a B32 that is the same in every lane.
    pub fn set_sgpr(&mut self, register: Sgpr, value: Value) {
        let bits = match (register, self.wave()) {
            (Sgpr::NULL, _) | (Sgpr::EXEC_HI, WaveSize::Wave32) => return,
            (Sgpr::EXEC_LO, WaveSize::Wave32) => value,
            (Sgpr::EXEC_LO, _) => {
                let high = self.sgpr(Sgpr::EXEC_HI);
                self.pack(value, high)
            }
            (Sgpr::EXEC_HI, _) => {
                let low = self.sgpr(Sgpr::EXEC_LO);
                self.pack(low, value)
            }
            (_, WaveSize::Wave32) if let Some([mask]) = self.operands_of(value, Lanes::Ballot) => {
                return self.set_mask(register, mask);
            }
            _ => return self.registers.write(Register::scalar(register), value),
        };
        let exec = self.lane_bit(bits);
        self.set_exec(exec);
    }

    /// Two scalar registers, as a B64.
    pub fn sgpr64(&mut self, first: Sgpr) -> Value {
        if let Some(mask) = self.known_mask(first).filter(|_| self.wave() == WaveSize::Wave64) {
            return self.ballot(mask);
        }
        let (low, high) = (self.sgpr(first), self.sgpr(first.offset(1)));
        self.pack(low, high)
    }

    /// Writes two scalar registers with a B64.
    pub fn set_sgpr64(&mut self, first: Sgpr, value: Value) {
        if (first, self.wave()) == (Sgpr::EXEC_LO, WaveSize::Wave64) {
            let exec = self.lane_bit(value);
            return self.set_exec(exec);
        }
        match self.operands_of(value, Lanes::Ballot) {
            Some([mask]) => self.set_mask(first, mask),
            None => self.set_halves(first, value),
        }
    }

    fn set_halves(&mut self, first: Sgpr, value: Value) {
        let (low, high) = (self.lo(value), self.hi(value));
        self.set_sgpr(first, low);
        self.set_sgpr(first.offset(1), high);
    }

    /// One or two scalar registers, by the wave's size, as a Bool for each lane.
    pub fn mask(&mut self, first: Sgpr) -> Value {
        if let Some(mask) = self.known_mask(first) {
            return mask;
        }
        let bits = match self.wave() {
            WaveSize::Wave32 => self.sgpr(first),
            WaveSize::Wave64 => self.sgpr64(first),
        };
        self.lane_bit(bits)
    }

    /// Writes every lane's Bool to one or two scalar registers. EXEC is not applied.
    pub fn set_mask(&mut self, first: Sgpr, mask: Value) {
        if first == Sgpr::EXEC_LO {
            return self.set_exec(mask);
        }
        if first == Sgpr::NULL {
            return;
        }
        if self.wave() == WaveSize::Wave64 && first.0 >= Sgpr::M0.0 {
            let bits = self.ballot(mask);
            return self.set_halves(first, bits);
        }
        if first != Sgpr::EXEC_HI {
            self.registers.write_mask(first, self.builder.wave(), mask);
        }
    }

    /// EXEC, as a Bool for each lane.
    pub fn exec(&mut self) -> Value {
        self.read(Register::EXEC)
    }

    /// Writes EXEC with a Bool for each lane.
    pub fn set_exec(&mut self, mask: Value) {
        self.registers.write(Register::EXEC, mask);
    }

    /// SCC, as a Bool.
    pub fn scc(&mut self) -> Value {
        self.read(Register::SCC)
    }

    /// Writes SCC with a Bool that is the same in every lane.
    pub fn set_scc(&mut self, truth: Value) {
        self.registers.write(Register::SCC, truth);
    }

    /// The same, with one that is worked out only if something reads it.
    pub fn defer_scc(&mut self, truth: Deferred) {
        self.registers.defer(Register::SCC, truth);
    }

    /// A vector register, as a B32 that is right in the active lanes only.
    pub fn vgpr(&mut self, register: Vgpr) -> Value {
        let (value, exec) = (self.vgpr_all_lanes(register), self.exec());
        self.assuming(exec, value)
    }

    /// A vector register in every lane, for instructions that read other lanes.
    pub fn vgpr_all_lanes(&mut self, register: Vgpr) -> Value {
        self.read(Register::vector(register))
    }

    /// Writes a vector register in the active lanes.
    pub fn set_vgpr(&mut self, register: Vgpr, value: Value) {
        let exec = self.exec();
        self.set_vgpr_where(register, value, exec);
    }

    /// Writes a vector register in the lanes of `mask`, whatever EXEC is.
    pub fn set_vgpr_where(&mut self, register: Vgpr, value: Value, mask: Value) {
        let mut new = value;
        if self.constant(mask) != Some(1) {
            let old = self.vgpr_all_lanes(register);
            new = self.select(mask, value, old);
        }
        if self.wave() == WaveSize::Wave64 && self.config.first_shared_vgpr.is_some_and(|first| register.0 >= first) {
            new = self.share_between_halves(new, mask);
        }
        self.registers.write(Register::vector(register), new);
    }

    /// Two vector registers, as a B64 that is right in the active lanes only.
    pub fn vgpr64(&mut self, first: Vgpr) -> Value {
        let (low, high) = (self.vgpr(first), self.vgpr(first.offset(1)));
        self.pack(low, high)
    }

    /// Writes two vector registers in the active lanes.
    pub fn set_vgpr64(&mut self, first: Vgpr, value: Value) {
        let (low, high) = (self.lo(value), self.hi(value));
        self.set_vgpr(first, low);
        self.set_vgpr(first.offset(1), high);
    }

    /// The MODE register. It is followed while translating, so it is always a constant.
    pub fn mode(&self) -> u32 {
        self.registers.mode()
    }

    /// Writes MODE with a B32, which must fold to a constant.
    pub fn set_mode(&mut self, value: Value) -> Result<()> {
        let mode = self.constant(value).ok_or_else(|| Error::unsupported("a float mode chosen at run time"))?;
        self.registers.set_mode(mode as u32);
        Ok(())
    }

    /// Single precision as MODE has it: with or without denormals.
    pub fn single(&self) -> Float {
        if self.mode() >> 4 & 3 == 0 { Float::F32Flush } else { Float::F32 }
    }

    /// Says which pixels are written. Of several such masks the last counts, so only that of the final export acts at once.
    pub fn set_valid_mask(&mut self, mask: Value, is_final: bool) {
        let waiting = if is_final { self.bool(true) } else { mask };
        self.registers.write(Register::VALID, waiting);
        self.has_early_valid_mask |= !is_final;
        if is_final {
            self.discard_all_but(mask);
        }
    }

    /// What the wave does as it ends.
    fn end(&mut self) {
        if self.has_early_valid_mask {
            let valid = self.read(Register::VALID);
            self.discard_all_but(valid);
        }
    }

    fn discard_all_but(&mut self, valid: Value) {
        let dead = self.not(valid);
        if self.constant(dead) != Some(0) {
            self.emit(Op::Stage(StageOp::Discard), Type::Void, &[dead]);
        }
    }

    /// The guest address of the next instruction, as a B64.
    pub fn next_address(&mut self) -> Value {
        self.address_of(self.next)
    }

    /// The guest address of a place in the code, as a B64. A subroutine that has none never asks.
    fn address_of(&mut self, place: CodeOffset) -> Value {
        let start = match (usize::from(place.part).checked_sub(1), self.code) {
            (Some(subroutine), Some(code)) => self.u64(code.subroutines[subroutine].address.unwrap_or(0)),
            _ => self.input(Input::ProgramAddress),
        };
        self.add_imm(start, 4 * place.dwords)
    }

    /// The Bool that one or two scalar registers were written with, if they were.
    pub fn known_mask(&mut self, first: Sgpr) -> Option<Value> {
        if first == Sgpr::EXEC_LO { Some(self.exec()) } else { self.registers.mask(first, self.wave()) }
    }

    #[inline(always)]
    fn read(&mut self, register: Register) -> Value {
        self.registers.read(&mut self.builder, register)
    }

    /// Gives both lanes of each shared cell the value last written to it. The high half runs second.
    fn share_between_halves(&mut self, value: Value, written: Value) -> Value {
        let (lane, half) = (self.input(Input::LaneId), self.u32(32));
        let (low, high) = (self.and_imm(lane, 31), self.alu(Alu::Or, &[lane, half]));
        let flag = self.flag(written);
        let [from_low, from_high, high_flag] =
            [[value, low], [value, high], [flag, high]].map(|args| self.lanes(Lanes::Shuffle, &args));
        let high_wrote = self.nonzero(high_flag);
        self.select(high_wrote, from_high, from_low)
    }
}
