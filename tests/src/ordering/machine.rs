//! A command processor on the host backend, with a few small programs in its memory.

use std::ops::Deref;
use std::sync::Arc;

use cp::memory::{Memory, Span};
use cp::packet::Stream;
use cp::{Generation, Guest, Rig, Setup};
use host::{HostBackend, HostDevice, HostOptions};

const CODE: u64 = 0x10_0000;
/// A mebibyte of mapped zeros.
pub const DATA: u64 = 0x2_0000_0000;
pub const DATA_BYTES: u64 = 1 << 20;

/// Each takes its source in s[0:3] and its destination in s[4:7], and has one thread a workgroup.
#[derive(Clone, Copy, Debug)]
pub enum Program {
    /// `to[group] = from[group] + 1`, with two buffer descriptors.
    Increment,
    /// `**to = **from + 1`, where each end is the address of a pointer that is loaded per lane.
    Chase,
    /// `to[0] = **from`, where only the source is a pointer.
    Peek,
    /// Never ends.
    Spin,
}

impl Program {
    fn text(self) -> &'static str {
        match self {
            Self::Increment => {
                "v_lshlrev_b32 v0, 2, s8
                 buffer_load_dword v1, v0, s[0:3], 0 offen
                 s_waitcnt vmcnt(0)
                 v_add_nc_u32 v1, 1, v1
                 buffer_store_dword v1, v0, s[4:7], 0 offen
                 s_endpgm"
            }
            Self::Chase => {
                "v_lshlrev_b32 v0, 3, v0
                 global_load_dwordx2 v[2:3], v0, s[0:1]
                 global_load_dwordx2 v[4:5], v0, s[4:5]
                 s_waitcnt vmcnt(0)
                 global_load_dword v1, v[2:3], off
                 s_waitcnt vmcnt(0)
                 v_add_nc_u32 v1, 1, v1
                 global_store_dword v[4:5], v1, off
                 s_endpgm"
            }
            Self::Peek => {
                "v_lshlrev_b32 v0, 3, v0
                 global_load_dwordx2 v[2:3], v0, s[0:1]
                 s_waitcnt vmcnt(0)
                 global_load_dword v1, v[2:3], off
                 s_waitcnt vmcnt(0)
                 buffer_store_dword v1, off, s[4:7], 0
                 s_endpgm"
            }
            Self::Spin => {
                "again:
                 buffer_load_dword v1, off, s[0:3], 0 glc
                 s_waitcnt vmcnt(0)
                 v_cmp_eq_u32 vcc, 0, v1
                 s_cbranch_vccnz again
                 buffer_store_dword v1, off, s[4:7], 0
                 s_endpgm"
            }
        }
    }

    fn address(self) -> u64 {
        CODE + 256 * self as u64
    }

    /// Binds the program, for a dispatch to follow.
    pub fn bind(self, stream: &mut Stream, from: Span, to: Span) -> &mut Stream {
        let raw_buffer =
            |span: Span| [span.start.get() as u32, (span.start.get() >> 32) as u32, span.len() as u32, 0x3101_6fac];
        stream.compute_program(self.address(), [1; 3], [from, to].map(raw_buffer).as_flattened())
    }
}

/// The dword at `index` of [`DATA`].
pub fn cell(index: u64) -> Span {
    Span::new(DATA + 4 * index, 4)
}

pub struct Machine {
    rig: Rig,
    pub backend: HostBackend,
    pub is_software: bool,
}

impl Machine {
    pub fn new() -> Self {
        Self::with(|_| ())
    }

    pub fn with(change: impl FnOnce(&mut HostOptions)) -> Self {
        let mut options = HostOptions::default();
        (options.cache_folder, options.check_ordering) = (None, true);
        change(&mut options);
        let memory = Arc::new(Memory::new());
        let device = HostDevice::open(None).unwrap();
        let is_software = device.info().is_software;
        let backend = HostBackend::new(device, memory.clone(), &options).unwrap();
        memory.map(Span::new(CODE, 0x1000)).unwrap();
        memory.map(Span::new(DATA, DATA_BYTES)).unwrap();
        let rig = Rig::with(Setup::new(Guest::new(Generation::Gfx10_3), memory, Box::new(backend.clone()))).unwrap();
        for program in [Program::Increment, Program::Chase, Program::Peek, Program::Spin] {
            rig.write(program.address(), &llvm_mc::GFX10_3.assemble(program.text())).unwrap();
        }
        Self { rig, backend, is_software }
    }

    /// Stores a pointer to `target` at `slot`, and gives `slot`'s span.
    pub fn pointer(&self, slot: u64, target: Span) -> Span {
        self.write(slot, &[target.start.get() as u32, (target.start.get() >> 32) as u32]).unwrap();
        Span::new(slot, 8)
    }

    pub fn value(&self, span: Span) -> u32 {
        self.memory().read_value(span.start).unwrap()
    }
}

impl Deref for Machine {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}
