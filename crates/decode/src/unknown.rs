//! Changes to registers that have no name.

use crate::register_file::{Cell, Change};
use pm4::registers::{Family, named};
use std::collections::HashSet;

/// Finds such changes, and logs the first to each register.
pub struct UnknownRegisters {
    /// For each dword index, whether it has a name.
    is_named: Box<[bool; 1 << 16]>,
    logged: HashSet<u16>,
}

impl UnknownRegisters {
    /// For the registers of one family.
    pub fn new(family: Family) -> Self {
        let mut is_named: Box<[bool; 1 << 16]> = vec![false; 1 << 16].try_into().expect("the length is right");
        named(family).for_each(|register| is_named[usize::from(register.index())] = true);
        Self { is_named, logged: HashSet::new() }
    }

    /// How many of `changes` set such a register to anything but 0, which is what it holds when nothing uses it.
    #[inline]
    pub fn count(&mut self, changes: &[Change]) -> u64 {
        let mut count = 0;
        for change in changes {
            let Cell::Register(register) = change.cell() else { continue };
            if !self.is_named[usize::from(register.index())] && change.value() != 0 {
                count += 1;
                if self.logged.insert(register.index()) {
                    tracing::warn!(
                        "the unknown register {:#x} is set to {:#x}, and ignored",
                        register.index(),
                        change.value()
                    );
                }
            }
        }
        count
    }
}
