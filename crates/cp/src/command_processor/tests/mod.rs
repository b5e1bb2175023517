//! The real scheduler under a model checker, which picks the order in which its threads run.
//!
//! Each scenario of `settling` is run twice: as built, and with overlap detection switched off,
//! when it must fail.

pub mod model;
mod progress;
mod settling;
mod slices;

use crate::Setup;
use crate::rig::Rig;
use memory::{Memory, Span};
use model::explore;
use operations::{Queue, SubmissionId};
use pm4::packet::{COPY_DATA, Kind, Stream};
use pm4::registers::{COMPUTE_USER_DATA, Register};
use pm4::{Generation, Guest};
use shuttle::thread::{self, JoinHandle};
use std::sync::Arc;

const SCHEDULES: usize = 150;
const COMPUTE: Queue = Queue::Compute(0);
const VALUE: u64 = 0x1000;
const OTHER: u64 = 0x1100;
const LABEL: u64 = 0x1200;
const RESULT: u64 = 0x1300;
const REGISTER: Register = COMPUTE_USER_DATA;

fn setup() -> Setup {
    let memory = Arc::new(Memory::new());
    memory.map(Span::new(0x1000, 0x1000)).unwrap();
    Rig::setup(Guest::new(Generation::Gfx10_3), memory)
}

fn rig() -> Arc<Rig> {
    Arc::new(Rig::with(setup()).unwrap())
}

fn stream() -> Stream {
    Stream::new(Generation::Gfx10_3)
}

/// Writes a dword in a way that later submissions cannot take the value from.
fn fill(address: u64, value: u32) -> Stream {
    stream().fill(address, value, 4).clone()
}

/// Stores [`REGISTER`] as the preparation finds it.
fn show_register(to: u64) -> Stream {
    let fields = [(COPY_DATA::DST_SEL, 5), (COPY_DATA::SOURCE, REGISTER.index().into()), (COPY_DATA::DESTINATION, to)];
    stream().packet(Kind::COPY_DATA, &fields, &[]).clone()
}

/// Copies a dword by way of [`REGISTER`], so that it is the preparation that reads it.
fn through_register(to: u64, from: u64) -> Stream {
    stream().load(REGISTER, 1, from).raw(show_register(to).words()).clone()
}

fn submit_elsewhere(rig: &Arc<Rig>, queue: Queue, stream: Stream) -> JoinHandle<SubmissionId> {
    let rig = rig.clone();
    thread::spawn(move || rig.submit_to(queue, &stream).unwrap())
}

fn dword(rig: &Rig, address: u64) -> u32 {
    rig.read::<1>(address).unwrap()[0]
}
