//! Register shadowing.
//!
//! A LOAD packet names an image of a whole bank in memory. While CONTEXT_CONTROL says so, each write to a register of
//! that bank also goes to the image, so that a later LOAD packet restores the state.

use super::Walk;
use decode::register_file::Internal;
use memory::GuestAddress;
use pm4::packet::CONTEXT_CONTROL;
use pm4::registers::Bank;

/// The bit of CONTEXT_CONTROL that stands for the register at `offset`.
fn control_bit(bank: Bank, offset: u32) -> u64 {
    const FIRST_COMPUTE_REGISTER: u32 = 0x200;
    match bank {
        Bank::Config => 1 << 0,
        Bank::Context => 1 << 1,
        Bank::Uconfig => 1 << 15,
        Bank::Sh if offset < FIRST_COMPUTE_REGISTER => 1 << 16,
        Bank::Sh => 1 << 24,
    }
}

fn image_of(bank: Bank) -> Internal {
    match bank {
        Bank::Config => Internal::ConfigShadow,
        Bank::Sh => Internal::ShShadow,
        Bank::Context => Internal::ContextShadow,
        Bank::Uconfig => Internal::UconfigShadow,
    }
}

impl Walk<'_> {
    pub(super) fn control_shadowing(&mut self, body: &[u32]) {
        use CONTEXT_CONTROL::*;
        if UPDATE_LOAD.is_set(body) {
            self.cx.registers.set_internal(Internal::LoadsOff, (!LOAD.get(body)).into());
        }
        if UPDATE_SHADOW.is_set(body) {
            self.cx.registers.set_internal(Internal::Shadowed, SHADOW.wide(body));
        }
    }

    pub(super) fn set_shadow(&mut self, bank: Bank, image: GuestAddress) {
        self.cx.registers.set_internal(image_of(bank), image.get());
    }

    /// Whether a LOAD packet loads the register at `offset`. If not, it only names the image.
    pub(super) fn loads(&self, bank: Bank, offset: u32) -> bool {
        self.cx.registers.internal(Internal::LoadsOff) & control_bit(bank, offset) == 0
    }

    /// Stores what was just written to registers, if they are shadowed.
    pub(super) fn shadow(&mut self, bank: Bank, offset: u32, values: &[u32]) {
        let image = self.cx.registers.internal(image_of(bank));
        if self.cx.registers.internal(Internal::Shadowed) & control_bit(bank, offset) != 0 && image != 0 {
            self.cx.store(GuestAddress::new(image) + 4 * u64::from(offset), values);
        }
    }
}
