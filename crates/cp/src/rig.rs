//! Unit tests of streams, with no device.

use crate::prepare::preparation::Environment;
use crate::prepare::prepared::Prepared;
use crate::spans::WrittenSpans;
use crate::submit::{Buffer, Submit};
use crate::walk::{Cursor, Extent, Walker, Work};
use crate::{CommandProcessor, Error, Setup};
use memory::{Memory, MemoryError, Span};
use operations::{Backend, Batch, Cause, Failed, Fence, Operation, Queue, SubmissionId};
use pm4::packet::Stream;
use pm4::{Generation, Guest};
use std::ops::Deref;
use std::sync::Arc;

/// What a submission would write if it were the first on its queue, as memory stands. Nothing is run.
pub fn written_spans(guest: &Guest, memory: &Arc<Memory>, submit: &Submit<'_>) -> WrittenSpans {
    let environment = Environment::new(guest.clone(), memory.clone(), false);
    let mut prepared = Prepared::default();
    let mut walker = Walker::new(guest.generation, submit.queue);
    walker.prepare((&environment, None), &Work::new(submit), Cursor::default(), Extent::Submission, &mut prepared);
    WrittenSpans::of(&prepared, memory)
}

/// A command processor for unit tests. It runs packets, copies and fills; a draw or dispatch has
/// its spans, and faults if it is run.
///
/// ```
/// use cp::{Generation, Rig, memory::Span, registers::COMPUTE_USER_DATA};
///
/// let rig = Rig::new(Generation::Gfx10_3, Span::new(0x1000, 0x1000))?;
/// let (mut fill, mut load) = (rig.stream(), rig.stream());
/// fill.fill(0x1000, 7, 16);
/// load.load(COMPUTE_USER_DATA, 1, 0x1004);
///
/// let spans = rig.spans(&fill);
/// assert!(spans.covers(Span::new(0x1000, 16)) && spans.disjoint_from(Span::new(0x1010, 4)));
///
/// rig.hold()?;
/// let first = rig.submit_stream(&fill)?;
/// std::thread::scope(|scope| {
///     // This reads what the fill writes, so it waits until the fill has run.
///     let second = scope.spawn(|| rig.submit_stream(&load));
///     while rig.statistics().conflicts == 0 {}
///     assert_eq!(rig.step(), Ok(Some(first)));
///     second.join().unwrap()
/// })?;
/// assert_eq!(rig.statistics().prepared_again, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Rig(CommandProcessor);

impl Rig {
    /// The usual GPU of a generation, with zeros mapped at `mapped`.
    pub fn new(generation: Generation, mapped: Span) -> Result<Self, Error> {
        let memory = Arc::new(Memory::new());
        memory.map(mapped).map_err(|_| Error::Invalid("the span cannot be mapped"))?;
        Self::with(Self::setup(Guest::new(generation), memory))
    }

    /// A set-up with a rig's backend, to change and give to [`with`](Self::with).
    pub fn setup(guest: Guest, memory: Arc<Memory>) -> Setup {
        Setup::new(guest, memory.clone(), Box::new(Transfers(memory)))
    }

    /// A rig with any settings, callback or backend.
    pub fn with(setup: Setup) -> Result<Self, Error> {
        CommandProcessor::new(setup).map(Self)
    }

    /// An empty stream for this GPU.
    pub fn stream(&self) -> Stream {
        Stream::new(self.guest().generation)
    }

    /// The [`written_spans`] of a stream on the graphics queue.
    pub fn spans(&self, stream: &Stream) -> WrittenSpans {
        written_spans(
            self.guest(),
            self.memory(),
            &Submit::new(Queue::GRAPHICS, &[Buffer::Host(stream.words()).into()]),
        )
    }

    /// Submits a stream to the graphics queue.
    pub fn submit_stream(&self, stream: &Stream) -> Result<SubmissionId, Error> {
        self.submit_to(Queue::GRAPHICS, stream)
    }

    /// Submits a stream to any queue.
    pub fn submit_to(&self, queue: Queue, stream: &Stream) -> Result<SubmissionId, Error> {
        self.submit(&Submit::new(queue, &[Buffer::Host(stream.words()).into()]))
    }

    /// Submits a stream to the graphics queue, and waits for it unless every queue is blocked.
    pub fn run(&self, stream: &Stream) -> Result<(), Error> {
        self.wait_unless_blocked(self.submit_stream(stream)?)
    }

    /// Writes dwords, as the guest's CPU would.
    pub fn write(&self, address: u64, words: &[u32]) -> Result<(), MemoryError> {
        self.memory().write(address.into(), bytemuck::cast_slice(words))
    }

    /// Reads dwords, as the guest's CPU would.
    pub fn read<const N: usize>(&self, address: u64) -> Result<[u32; N], MemoryError> {
        self.memory().read_value(address.into())
    }
}

impl Deref for Rig {
    type Target = CommandProcessor;

    fn deref(&self) -> &CommandProcessor {
        &self.0
    }
}

struct Transfers(Arc<Memory>);

impl Transfers {
    fn run(&self, operation: &Operation) -> Result<(), Cause> {
        let (to, bytes) = match *operation {
            Operation::Copy { to, from } => {
                let mut bytes = vec![0; to.len() as usize];
                self.0.read(from, &mut bytes)?;
                (to, bytes)
            }
            Operation::Fill { to, value } => {
                (to, value.to_le_bytes().into_iter().cycle().take(to.len() as usize).collect())
            }
            _ => return Err(Cause::unsupported("running a program with no backend")),
        };
        Ok(self.0.write(to.start, &bytes)?)
    }
}

impl Backend for Transfers {
    fn run(&mut self, batch: &Batch<'_>) -> Result<(), Failed> {
        let mut operations = batch.operations.iter().enumerate();
        operations
            .try_for_each(|(index, operation)| Transfers::run(self, operation).map_err(|cause| Failed { index, cause }))
    }

    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause> {
        Ok(None)
    }
}
