//! Streams whose dispatches depend on packets, and packets on dispatches, on the CPU backend.

mod dispatches;
mod random_streams;

use cp::memory::{Memory, Span};
use cp::{Generation, Guest, PrepareMode, Rig, Setup};
use std::sync::Arc;

const MODES: [PrepareMode; 3] = [PrepareMode::Guest, PrepareMode::Processor, PrepareMode::Serial];
const MAPPED: Span = Span::from_raw(0x10_0000, 0x20_0000);

fn setup(prepare: PrepareMode) -> Setup {
    let (guest, memory) = (Guest::new(Generation::Gfx10_3), Arc::new(Memory::new()));
    memory.map(MAPPED).unwrap();
    let backend = Box::new(cpu::CpuBackend::new(memory.clone()));
    let mut setup = Setup::new(guest, memory, backend);
    setup.settings.prepare = prepare;
    setup
}

fn rig(prepare: PrepareMode) -> Rig {
    Rig::with(setup(prepare)).unwrap()
}

/// The descriptor of a raw buffer.
fn buffer(address: u64, bytes: u32) -> [u32; 4] {
    [address as u32, 0, bytes, 0x3101_6fac]
}

/// A program that finds an input and an output in the table at s[0:1]. Each thread of groups of
/// four applies `operation` to v1, its own dword, with the constant s2.
fn map_program(operation: &str) -> Vec<u32> {
    llvm_mc::GFX10_3.assemble(&format!(
        "s_load_dwordx8 s[8:15], s[0:1], 0
         v_lshl_add_u32 v0, s3, 2, v0
         v_lshlrev_b32 v0, 2, v0
         buffer_load_dword v1, v0, s[8:11], 0 offen
         {operation}
         buffer_store_dword v1, v0, s[12:15], 0 offen
         s_endpgm"
    ))
}
