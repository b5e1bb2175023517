//! What the code that decodes one packet works with.
//!
//! An *epoch* is a run of packets in which nothing that was read has been overwritten. Within one, programs
//! and descriptors need not be read again, and spans need not be added again. The walk starts a new epoch
//! after a wait, and whenever a packet writes what an earlier one read.

use crate::output::{Output, Value};
use crate::programs::{ProgramCache, Programs};
use crate::reads::Reads;
use crate::register_file::RegisterFile;
use crate::traces::Traces;
use memory::prefetch::for_growing;
use memory::{GuestAddress, Memory, PAGE, Span, SpanSet};
use operations::{Arenas, Cause, Operation, Writer};
use pm4::Guest;
use shader_translate::Program;
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

/// What one queue's decoding reuses. None of it changes a result.
#[derive(Default)]
pub struct Caches {
    pub(crate) programs: Programs,
    pub(crate) traces: Traces,
    /// With an observer: where each program of this epoch was found.
    pub(crate) found: Vec<(GuestAddress, Arc<Program>)>,
}

impl Caches {
    /// Begins a preparation.
    pub fn begin(&mut self, shared: &ProgramCache) {
        self.programs.begin(shared);
    }

    /// Forgets all that depends on what memory held.
    pub fn new_epoch(&mut self) {
        self.programs.new_epoch();
        self.traces.clear();
        self.found.clear();
    }

    /// Whether the last preparation used a program that this queue had not.
    pub fn met_new_program(&self) -> bool {
        self.programs.met_new
    }
}

/// A preparation, as one packet sees it.
pub struct Decoder<'a> {
    /// The guest's GPU.
    pub guest: &'a Guest,
    /// For asking what is mapped. Its bytes must be read through `reads`.
    pub memory: &'a Memory,
    /// The one way to guest memory's bytes.
    pub reads: &'a mut dyn Reads,
    /// The queue's registers.
    pub registers: &'a mut RegisterFile,
    /// The programs of every queue.
    pub shared_programs: &'a ProgramCache,
    /// The queue's own caches.
    pub caches: &'a mut Caches,
    /// Where the state of operations goes.
    pub arenas: &'a mut Arenas,
    /// Where the operations and their spans go.
    pub output: &'a mut Output,
}

impl Decoder<'_> {
    /// Reads what the packet will find at `address`. Keep to packets, code, descriptors and pointers.
    #[inline]
    pub fn read(&mut self, address: GuestAddress, words: &mut [u32]) -> Result<(), Cause> {
        Ok(self.reads.read(address.dword_aligned(), words)?)
    }

    /// As [`read`](Self::read), for a value that the command processor itself acts on.
    pub fn read_array<const N: usize>(&mut self, address: GuestAddress) -> Result<[u32; N], Cause> {
        let mut words = [0; N];
        self.load(address, &mut words)?;
        Ok(words)
    }

    /// Reads values for registers or decisions. It fails rather than give words that are known to be stale.
    pub fn load(&mut self, address: GuestAddress, words: &mut [u32]) -> Result<(), Cause> {
        self.reads.read_forwarding(address.dword_aligned(), words)?;
        if self.reads.is_unsettled() {
            return Err(Cause::unsupported("reading ahead of the submission's own write"));
        }
        Ok(())
    }

    /// Whether there is an observer, which is shown each packet's programs.
    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.output.packet.programs.is_some()
    }

    /// Adds a span that the packet's operations may write.
    #[inline]
    pub fn may_write(&mut self, span: Span, writer: Writer) {
        self.output.add_write(span, writer, Value::Unknown);
    }

    /// The operations so far.
    pub(crate) fn operations(&self) -> &[Operation] {
        &self.output.operations
    }

    /// Adds an operation. Its spans are added apart, with [`may_write`](Self::may_write).
    #[inline(always)]
    pub fn push(&mut self, operation: Operation) {
        self.output.operations.push(operation);
        self.output.places.push(self.output.packet.place);
        for_growing::<3>(&self.output.operations);
        self.arenas.expect_more();
    }

    /// Copies bytes on the device, with their span.
    pub fn copy(&mut self, to: GuestAddress, from: GuestAddress, bytes: u64) -> Result<(), Cause> {
        // Drivers prefetch by copying bytes onto themselves.
        if bytes == 0 || to == from {
            return Ok(());
        }
        let (sources, destinations) = (self.mapped_parts(from, bytes)?, self.mapped_parts(to, bytes)?);
        if sources.len() + destinations.len() > 2 && to.span(bytes).overlaps(from.span(bytes)) {
            return Err(Cause::unsupported("a DMA between ranges that overlap and have holes"));
        }
        let readable: SpanSet = sources.into_iter().map(|part| (to + (part.start - from)).span(part.len())).collect();
        for destination in destinations {
            readable.within(destination).for_each(|part| self.copy_mapped(part, from + (part.start - to)));
            readable.gaps(destination).for_each(|part| self.fill_mapped(part, 0));
        }
        Ok(())
    }

    fn copy_mapped(&mut self, to: Span, from: GuestAddress) {
        let in_step = (to.start.get() ^ from.get()).is_multiple_of(4);
        self.output.add_write(
            to,
            Writer::Packet,
            if in_step { Value::Copied { to: to.start, from } } else { Value::Unknown },
        );
        self.push(Operation::Copy { to, from });
    }

    /// Repeats a dword on the device, with its span.
    pub fn fill(&mut self, to: GuestAddress, value: u32, bytes: u64) -> Result<(), Cause> {
        if bytes != 0 {
            for part in self.mapped_parts(to, bytes)? {
                self.fill_mapped(part, value.rotate_right(8 * ((part.start - to) % 4) as u32));
            }
        }
        Ok(())
    }

    fn fill_mapped(&mut self, to: Span, value: u32) {
        let aligned = to.start.get().is_multiple_of(4);
        self.output.add_write(to, Writer::Packet, if aligned { Value::Filled(value) } else { Value::Unknown });
        self.push(Operation::Fill { to, value });
    }

    /// What is mapped of the range of a DMA. Holes between its ends are taken for the tiles of a sparse resource.
    fn mapped_parts(&mut self, address: GuestAddress, bytes: u64) -> Result<SmallVec<[Span; 2]>, Cause> {
        let fault = match self.mapped(address, bytes) {
            Ok(all) => return Ok(smallvec![all]),
            Err(fault) => fault,
        };
        let parts = self.memory.mapped(address.span(bytes));
        if !matches!(parts[..], [first, .., last] if first.start == address && last.end - address == bytes) {
            return Err(fault);
        }
        // A read that fails is noted too, so the packet is prepared again if a tile is mapped before it runs.
        for pair in parts.windows(2) {
            for page in (pair[0].end.get()..pair[1].start.get()).step_by(PAGE as usize) {
                _ = self.reads.read(GuestAddress::new(page), &mut [0]);
            }
        }
        Ok(parts)
    }

    /// The span of `bytes` bytes at `address`, which must all exist.
    pub fn mapped(&self, address: GuestAddress, bytes: u64) -> Result<Span, Cause> {
        Ok(self.memory.mapped_span(address, bytes)?)
    }
}
