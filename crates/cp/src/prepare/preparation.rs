//! A preparation in progress: what each packet adds, and what later packets may rely on.

use super::own::OwnWrites;
use super::prepared::{Action, Gate, Part, Prepared, Schedule, Step};
use super::reads::{QueuedWork, SettledReads};
use crate::walk::Cursor;
use decode::register_file::RegisterFile;
use decode::{Output, ProgramCache, Value};
use memory::{GuestAddress, Memory, Span};
use operations::{Arenas, Operation, Place, Writer};
use pm4::Guest;
use std::sync::Arc;

/// What every preparation of one GPU shares.
pub(crate) struct Environment {
    pub guest: Guest,
    pub memory: Arc<Memory>,
    pub programs: ProgramCache,
    /// Whether there is an observer, which is shown each packet.
    pub observed: bool,
    /// Whether the backend shows the guest's debug markers.
    pub shows_markers: bool,
}

impl Environment {
    pub fn new(guest: Guest, memory: Arc<Memory>, observed: bool) -> Self {
        Self { guest, memory, programs: ProgramCache::default(), observed, shows_markers: false }
    }
}

/// What one queue's preparations reuse. None of it changes a result.
#[derive(Default)]
pub(crate) struct Caches {
    pub decoding: decode::Caches,
    /// What the last preparation writes.
    pub own: OwnWrites,
}

/// How long the lists were before a packet, so that it can be taken back.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub operations: usize,
    pub writes: usize,
    steps: usize,
}

/// A preparation in progress.
pub(crate) struct Preparation<'a> {
    pub guest: &'a Guest,
    pub registers: &'a mut RegisterFile,
    pub reads: SettledReads<'a>,
    pub output: &'a mut Output,
    arenas: &'a mut Arenas,
    schedule: &'a mut Schedule,
    environment: &'a Environment,
    caches: &'a mut decode::Caches,
    has_aliases: bool,
}

impl<'a> Preparation<'a> {
    pub fn new(
        environment: &'a Environment,
        queued: Option<&'a dyn QueuedWork>,
        registers: &'a mut RegisterFile,
        caches: &'a mut Caches,
        out: &'a mut Prepared,
    ) -> Self {
        out.clear();
        out.reads.began = environment.memory.moment();
        out.output.packet.programs = environment.observed.then(Vec::new);
        caches.decoding.begin(&environment.programs);
        let mut preparation = Self {
            guest: &environment.guest,
            registers,
            reads: SettledReads::new(&environment.memory, queued, &mut out.reads, &mut caches.own),
            output: &mut out.output,
            arenas: &mut out.arenas,
            schedule: &mut out.schedule,
            environment,
            caches: &mut caches.decoding,
            has_aliases: environment.memory.has_aliases(),
        };
        preparation.new_epoch();
        preparation
    }

    /// What a packet reads memory and adds operations through.
    #[inline]
    pub fn decoder(&mut self) -> decode::Decoder<'_> {
        decode::Decoder {
            guest: self.guest,
            memory: &self.environment.memory,
            reads: &mut self.reads,
            registers: self.registers,
            shared_programs: &self.environment.programs,
            caches: self.caches,
            arenas: self.arenas,
            output: self.output,
        }
    }

    /// Where the current packet is.
    #[inline]
    pub fn place(&self) -> Place {
        self.output.packet.place
    }

    /// Whether there is an observer, which is shown each packet.
    #[inline]
    pub fn is_observed(&self) -> bool {
        self.environment.observed
    }

    /// Whether the backend shows the guest's debug markers.
    #[inline]
    pub fn shows_markers(&self) -> bool {
        self.environment.shows_markers
    }

    /// Makes the next packet rely on nothing that earlier ones read or added: all registers count as dirty.
    ///
    /// Within an epoch, what was read still holds and need not be read again, and spans need not be added again.
    pub fn new_epoch(&mut self) {
        self.registers.mark_all_dirty();
        self.reads.forget();
        self.caches.new_epoch();
    }

    /// Notes a packet that makes earlier writes visible. Only a bindless draw cares: it may name any texture, and its own
    /// targets too, but sees what the draws before it drew only after such a packet.
    pub fn barrier(&mut self) {
        if let Some(barriers) = &mut self.arenas.images.barriers {
            *barriers += 1;
            self.new_epoch();
        }
    }

    /// Adds a span that the packet's operations may write.
    #[inline]
    pub fn may_write(&mut self, span: Span, writer: Writer) {
        self.output.add_write(span, writer, Value::Unknown);
    }

    /// The operations so far.
    pub fn operations(&self) -> &[Operation] {
        &self.output.operations
    }

    /// Adds something for the command processor to do after the operations so far.
    pub fn act(&mut self, action: Action) {
        self.schedule.steps.push(Step { packet: self.place(), operations: self.output.operations.len(), action });
    }

    /// Has the command processor store `words`, with their span. Later packets that read them need not wait.
    pub fn store(&mut self, address: GuestAddress, words: &[u32]) {
        let address = address.dword_aligned();
        let start = self.reads.own.stored.len() as u32;
        self.reads.own.stored.extend_from_slice(words);
        self.output.add_write(
            address.span(size_of_val(words) as u64),
            Writer::Packet,
            Value::Stored { address, words: start },
        );
        self.act(Action::Store { address, words: start..start + words.len() as u32 });
    }

    /// Begins a packet.
    #[inline]
    pub fn begin(&mut self, packet: Place) -> Mark {
        self.output.packet.place = packet;
        Mark {
            operations: self.output.operations.len(),
            writes: self.output.writes.len(),
            steps: self.schedule.steps.len(),
        }
    }

    /// Makes the packet's writes count for the reads of later ones.
    #[inline]
    pub fn commit(&mut self) {
        if !self.output.packet.writes.is_empty() {
            self.commit_writes();
        }
    }

    fn commit_writes(&mut self) {
        if self.has_aliases {
            let aliases = self.output.packet.writes.iter().flat_map(|&(span, _)| self.environment.memory.aliases(span));
            let aliases: Vec<_> = aliases.map(|alias| (alias, Value::Unknown)).collect();
            self.output.packet.writes.splice(..0, aliases);
        }
        let mut stale = false;
        for (span, value) in self.output.packet.writes.drain(..) {
            if value != Value::Unknown || !self.reads.own.is_unknown(span) {
                // A later packet that writes the same bytes again must add its span again, to hide this value.
                let uncovers = !value.is_unknown() && self.reads.own.has_unknown(span);
                stale = stale || uncovers || self.reads.remembers(span);
                self.reads.written(span, value);
            }
        }
        if stale {
            self.new_epoch();
        }
    }

    /// Takes back all that a packet added, but for its reads.
    pub fn undo(&mut self, mark: Mark) {
        self.output.operations.truncate(mark.operations);
        self.output.places.truncate(mark.operations);
        self.output.writes.truncate(mark.writes);
        self.schedule.steps.truncate(mark.steps);
        self.output.packet.writes.clear();
        self.output.packet.programs.iter_mut().for_each(Vec::clear);
        self.new_epoch();
    }

    /// A measure of the memory that the preparation holds, in dwords.
    pub fn size(&self) -> usize {
        const EACH: usize = 64;
        self.reads.log.dwords()
            + self.reads.own.stored.len()
            + EACH * (self.output.operations.len() + self.schedule.steps.len())
    }

    /// Ends a part. Unless it has finished, the stream goes on at `next`, once `gate` lets it.
    pub fn end_part(&mut self, next: Option<&Cursor>, gate: Option<(Place, Gate)>) {
        self.registers.take_changes(&mut self.schedule.changes);
        self.schedule.parts.push(Part {
            reads: self.reads.end_part(gate.is_some()),
            steps: self.schedule.steps.len(),
            operations: self.output.operations.len(),
            changes: self.schedule.changes.len(),
            next: next.cloned().map(Box::new),
            gate,
        });
        self.new_epoch();
    }
}
