//! Runs compute programs on the CPU, a wave at a time.
//!
//! An [`Executable`] is a specialised function compiled into closures. Each does one operation for
//! all lanes of a wave, in a loop that the compiler vectorises; what is the same in every lane is
//! computed once, and a lane mask is one integer. A [`Job`] is one dispatch of it, which any number
//! of [`Worker`]s share.

mod access;
mod arithmetic;
mod compile;
mod frame;
mod image;
mod lanes;
mod layout;
mod memory;
mod worker;

pub use image::Images;
pub use memory::{AddressSpace, Mapping};
pub use worker::Worker;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::abi::FaultKind;
use crate::trace::Binding;
use frame::Step;

/// A variant of a compute program, ready to run.
pub struct Executable {
    /// Fills what stays the same throughout a dispatch.
    setup: Vec<Step>,
    segments: Vec<Segment>,
    shape: frame::Shape,
    waves: u32,
    lds_bytes: u32,
}

/// Steps that run straight through.
struct Segment {
    steps: Vec<Step>,
    exit: Exit,
}

/// How a segment ends. Targets are other segments.
#[derive(Clone, Copy)]
enum Exit {
    Return,
    Jump(usize),
    /// Round a loop once more.
    Repeat(usize),
    Barrier(usize),
    Branch {
        condition: usize,
        then: usize,
        otherwise: usize,
    },
}

/// What one dispatch gives its program. Missing words are zero, and missing bindings empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launch<'a> {
    /// The user data.
    pub user_data: &'a [u32],
    /// The trace's words.
    pub traced_words: &'a [u32],
    /// The trace's bindings.
    pub bindings: &'a [Binding],
    /// The id of the first workgroup.
    pub first_group: [u32; 3],
    /// How many workgroups there are on each axis.
    pub groups: [u32; 3],
}

/// One dispatch. Its workgroups start in order, so one may wait for any before it.
pub struct Job<'a> {
    executable: &'a Executable,
    launch: Launch<'a>,
    memory: memory::Shared<'a>,
    next_group: AtomicU64,
    fault: OnceLock<FaultKind>,
}

impl<'a> Job<'a> {
    /// A dispatch that has not started.
    pub fn new(executable: &'a Executable, launch: Launch<'a>, memory: &'a dyn AddressSpace) -> Self {
        let memory = memory::Shared::new(memory, launch.bindings);
        Self { executable, launch, memory, next_group: AtomicU64::new(0), fault: OnceLock::new() }
    }

    /// How the dispatch ended, once every worker has returned.
    pub fn finish(self) -> Result<(), FaultKind> {
        self.fault.into_inner().map_or(Ok(()), Err)
    }

    fn group_count(&self) -> u64 {
        self.launch.groups.iter().fold(1, |count: u64, &axis| count.saturating_mul(axis.into()))
    }

    fn has_groups_left(&self) -> bool {
        self.next_group.load(Ordering::Relaxed) < self.group_count()
    }

    /// The id of the next workgroup that no worker has.
    fn take_group(&self) -> Option<[u32; 3]> {
        let number = self.next_group.fetch_add(1, Ordering::Relaxed);
        let [x, y, _] = self.launch.groups.map(u64::from);
        (number < self.group_count()).then(|| {
            let place = [number % x, number / x % y, number / x / y];
            [0, 1, 2].map(|axis| self.launch.first_group[axis].wrapping_add(place[axis] as u32))
        })
    }
}
