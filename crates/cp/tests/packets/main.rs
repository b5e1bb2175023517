//! What packets do, through the public API and with no device. Each test runs in every preparation mode.

mod consoles;
mod control;
mod faults;
mod frontend;
mod registers;
mod spans;
mod transfers;

use cp::memory::{Memory, Span};
use cp::packet::{COPY_DATA, Kind, Stream};
use cp::registers::Register;
use cp::{Buffer, Cause, Error, Event, Generation, Guest, PrepareMode, Queue, Rig, Setup, SubmissionId, Submit};
use std::ops::Deref;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

const MODES: [PrepareMode; 3] = [PrepareMode::Guest, PrepareMode::Processor, PrepareMode::Serial];
const COMPUTE: Queue = Queue::Compute(0);

const MAPPED: Span = Span::from_raw(0x1_0000, 0x2_0000);
const DATA: u64 = 0x1_0000;
const LABEL: u64 = 0x1_1000;
const RESULT: u64 = 0x1_2000;
/// Room for buffers of packets.
const BUFFER: u64 = 0x1_4000;
const UNMAPPED: u64 = 0x9_0000;

/// A rig that keeps its events.
struct Gpu {
    rig: Rig,
    events: Mutex<Receiver<Event>>,
}

impl Deref for Gpu {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Gpu {
    fn new(generation: Generation, change: impl FnOnce(&mut Setup)) -> Self {
        let memory = Arc::new(Memory::new());
        memory.map(MAPPED).unwrap();
        let (sender, events) = channel();
        let mut setup = Rig::setup(Guest::new(generation), memory);
        setup.on_event = Box::new(move |event| drop(sender.send(event)));
        change(&mut setup);
        Self { rig: Rig::with(setup).unwrap(), events: Mutex::new(events) }
    }

    /// The interrupts, flips and faults since the last call.
    fn signals(&self) -> Vec<Event> {
        let events = self.events.lock().unwrap();
        events.try_iter().filter(|event| !matches!(event, Event::Finished(_) | Event::Idle)).collect()
    }

    fn dwords<const N: usize>(&self, address: u64) -> [u32; N] {
        self.read(address).unwrap()
    }

    /// Puts a stream in guest memory, and gives its length.
    fn put(&self, address: u64, stream: &Stream) -> u32 {
        self.write(address, stream.words()).unwrap();
        stream.words().len() as u32
    }

    fn submit_at(&self, address: u64, stream: &Stream) -> SubmissionId {
        let commands = [Buffer::guest(address, self.put(address, stream)).into()];
        self.submit(&Submit::new(Queue::GRAPHICS, &commands)).unwrap()
    }

    fn run_at(&self, address: u64, stream: &Stream) -> Result<(), Error> {
        self.wait_unless_blocked(self.submit_at(address, stream))
    }

    /// A register of the graphics queue, as a packet reads it.
    fn register(&self, register: Register) -> u32 {
        use COPY_DATA::*;
        let scratch = MAPPED.end.get() - 4;
        let fields = [(DST_SEL, 5), (SOURCE, register.index().into()), (DESTINATION, scratch)];
        self.run(self.stream().packet(Kind::COPY_DATA, &fields, &[])).unwrap();
        self.dwords::<1>(scratch)[0]
    }
}

fn in_each_mode(generation: Generation, test: impl Fn(&Gpu)) {
    for mode in MODES {
        println!("{mode:?}");
        test(&Gpu::new(generation, |setup| setup.settings.prepare = mode));
    }
}

fn on_rdna(test: impl Fn(&Gpu)) {
    in_each_mode(Generation::Gfx10_3, test);
}

fn cause(result: Result<(), Error>) -> Cause {
    match result {
        Err(Error::Fault(fault)) => fault.cause,
        other => panic!("{other:?} is no fault"),
    }
}
