//! What the code that prepares one packet works with.

use super::own::{OwnWrites, Value};
use super::prepared::{Action, Gate, Part, Prepared, Step};
use super::programs::{ProgramCache, Programs};
use super::reads::{QueuedStores, SettledReads};
use super::traces::{TraceKey, Traces, Vacancy};
use crate::memory::{GuestAddress, Memory, Span};
use crate::register_file::Change;
use crate::registers::Register;
use crate::walk::Cursor;
use crate::{
    Arenas, Arguments, Cause, Guest, Operation, Pipeline, Place, RegisterFile, Unbounded, UsedProgram, Writer,
    WrittenSpan, image,
};
use shader_translate::trace::{TraceInput, Traced};
use shader_translate::{Config, Program};
use std::sync::Arc;

/// What every preparation of one GPU shares.
pub(crate) struct Environment {
    pub guest: Guest,
    pub memory: Arc<Memory>,
    pub programs: ProgramCache,
    /// Whether there is an observer, which is shown each packet.
    pub observed: bool,
}

impl Environment {
    pub fn new(guest: Guest, memory: Arc<Memory>, observed: bool) -> Self {
        Self { guest, memory, programs: ProgramCache::default(), observed }
    }
}

/// What one queue's preparations reuse. None of it changes a result.
#[derive(Default)]
pub(crate) struct Caches {
    programs: Programs,
    traces: Traces,
    epoch: u64,
    /// The writes of the packet that is being prepared.
    pending: Vec<(Span, Value)>,
    /// With an observer: where each program of this epoch was found.
    found: Vec<(GuestAddress, Arc<Program>)>,
    /// What the last preparation writes.
    pub own: OwnWrites,
}

impl Caches {
    /// Whether the last preparation used a program that this queue had not.
    pub fn met_new_program(&self) -> bool {
        self.programs.met_new
    }
}

/// How long the lists were before a packet, so that it can be taken back.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    pub operations: usize,
    pub writes: usize,
    steps: usize,
}

/// A preparation in progress.
pub(crate) struct Context<'a> {
    pub guest: &'a Guest,
    /// For asking what is mapped. Its bytes must be read through [`read`](Self::read).
    pub memory: &'a Memory,
    pub registers: &'a mut RegisterFile,
    pub arenas: &'a mut Arenas,
    pub reads: SettledReads<'a>,
    /// The packet that is being prepared.
    pub packet: Place,
    /// With an observer: the programs that the packet uses.
    pub used: Option<Vec<UsedProgram>>,
    /// Whether the packet uses a program that the frontend skips.
    pub overridden: bool,
    cache: &'a ProgramCache,
    programs: &'a mut Programs,
    traces: &'a mut Traces,
    epoch: &'a mut u64,
    pending: &'a mut Vec<(Span, Value)>,
    found: &'a mut Vec<(GuestAddress, Arc<Program>)>,
    has_aliases: bool,
    parts: &'a mut Vec<Part>,
    steps: &'a mut Vec<Step>,
    operations: &'a mut Vec<Operation>,
    places: &'a mut Vec<Place>,
    changes: &'a mut Vec<Change>,
    writes: &'a mut Vec<WrittenSpan>,
    unbounded_store: &'a mut Option<Unbounded>,
}

impl<'a> Context<'a> {
    pub fn new(
        environment: &'a Environment,
        queued: Option<&'a dyn QueuedStores>,
        registers: &'a mut RegisterFile,
        caches: &'a mut Caches,
        out: &'a mut Prepared,
    ) -> Self {
        out.clear();

        caches.programs.begin(&environment.programs);

        let mut cx = Self {
            guest: &environment.guest,
            memory: &environment.memory,
            registers,
            arenas: &mut out.arenas,
            reads: SettledReads::new(&environment.memory, queued, &mut out.reads, &mut caches.own),
            packet: Place::default(),
            used: environment.observed.then(Vec::new),
            overridden: false,
            cache: &environment.programs,
            programs: &mut caches.programs,
            traces: &mut caches.traces,
            epoch: &mut caches.epoch,
            pending: &mut caches.pending,
            found: &mut caches.found,
            has_aliases: environment.memory.has_aliases(),
            parts: &mut out.parts,
            steps: &mut out.steps,
            operations: &mut out.operations,
            places: &mut out.places,
            changes: &mut out.changes,
            writes: &mut out.writes,
            unbounded_store: &mut out.unbounded_store,
        };
        cx.new_epoch();
        cx
    }

    /// Makes the next packet rely on nothing that earlier ones read or added: all registers count as dirty.
    ///
    /// Within an epoch, what was read still holds and need not be read again, and spans need not be added again.
    pub fn new_epoch(&mut self) {
        *self.epoch += 1;
        self.registers.mark_all_dirty();
        self.reads.forget();
        self.traces.clear();
        self.found.clear();
    }

    /// Reads what the packet will find at `address`. Keep to packets, code, descriptors and pointers.
    #[inline]
    pub fn read(&mut self, address: GuestAddress, words: &mut [u32]) -> Result<(), Cause> {
        Ok(self.reads.read(dword_aligned(address), words)?)
    }

    /// As [`read`](Self::read), for a value that the command processor itself acts on.
    pub fn read_array<const N: usize>(&mut self, address: GuestAddress) -> Result<[u32; N], Cause> {
        let mut words = [0; N];
        self.load(address, &mut words)?;
        Ok(words)
    }

    /// Reads values for registers or decisions. It fails rather than give words that are known to be stale.
    pub fn load(&mut self, address: GuestAddress, words: &mut [u32]) -> Result<(), Cause> {
        self.reads.read_forwarding(dword_aligned(address), words)?;
        match self.reads.unsettled {
            Some(_) => Err(Cause::unsupported("reading ahead of the submission's own write")),
            None => Ok(()),
        }
    }

    /// The program at `address`. If it calls a subroutine, it depends on `user_data` too.
    #[inline]
    pub fn program(
        &mut self,
        address: GuestAddress,
        config: &Config,
        user_data: &[u32],
    ) -> Result<Arc<Program>, Cause> {
        let found = self.programs.find((self.cache, &mut self.reads, *self.epoch), address, config, user_data);
        let program = found.map_err(|cause| match cause {
            Cause::Shader(problem) => Cause::Shader(format!("the program at {address}: {problem}")),
            other => other,
        })?;
        if self.used.is_some() {
            self.found.push((address, program.clone()));
        }
        Ok(program)
    }

    /// The program with no code, whose stage does all its work.
    pub fn own_program(&self, config: &Config) -> Result<Arc<Program>, Cause> {
        self.cache.get((shader_translate::Code::default(), config.clone()))
    }

    /// The input of a trace that knows nothing of the ids.
    #[inline]
    pub fn trace_input(user_data: &[u32]) -> TraceInput<'_> {
        TraceInput::new(user_data, Span::GDS.start.get())
    }

    /// Finds the buffers, images and samplers of one run of `program`, and adds the spans of its stores.
    #[inline]
    pub fn trace(&mut self, program: &Program, input: &TraceInput<'_>) -> Result<Arguments, Cause> {
        let traced = self.run_trace(program, input);
        self.bind(program, input, traced)
    }

    /// The first half of [`trace`](Self::trace), for a caller that edits the bindings.
    #[inline]
    pub fn run_trace(&mut self, program: &Program, input: &TraceInput<'_>) -> Traced {
        program.trace().run(input, &mut self.reads, &mut self.arenas.trace)
    }

    /// The second half.
    #[inline]
    pub fn bind(&mut self, program: &Program, input: &TraceInput<'_>, traced: Traced) -> Result<Arguments, Cause> {
        self.overridden |= self.programs.is_skipped(program);
        match Pipeline::dispatch_write_spans(&traced, &self.arenas.trace) {
            Ok(spans) => spans.for_each(|span| {
                self.writes.push(WrittenSpan { span, packet: self.packet, writer: Writer::Buffer });
                self.pending.push((span, Value::Unknown));
            }),
            Err(reason) => {
                self.unbounded_store.get_or_insert(Unbounded::Store { packet: self.packet, reason });
                self.pending.push((Span::EVERYTHING, Value::Unknown));
            }
        }
        let images = image::resolve(self, program, &traced)?;
        let arguments = Arguments { user_data: self.arenas.add_user_data(input.user_data), traced, images };
        if let Some(used) = &mut self.used {
            let found = self.found.iter().find(|(_, found)| std::ptr::eq(&**found, program)).cloned();
            used.extend(found.map(|(address, program)| UsedProgram { address, program, arguments }));
        }
        Ok(arguments)
    }

    /// What an earlier run of this epoch was given, with the user data at `first`, if [`remember`](Self::remember) says it serves.
    #[inline(always)]
    pub fn recall(&mut self, key: &TraceKey, first: Register, words: usize) -> Result<Arguments, Vacancy> {
        let user_data = self.registers.values(first, words);
        let earlier = self.traces.find(key, user_data, &self.arenas.user_data)?;
        Ok(Arguments { user_data: self.arenas.add_user_data(user_data), ..*earlier })
    }

    /// Says that `arguments` serve any run with the same key, and the same values of the words that it names.
    #[inline]
    pub fn remember(&mut self, place: Vacancy, key: &TraceKey, arguments: Arguments) {
        self.traces.insert(place, key, arguments);
    }

    /// Whether each run of `program` must be traced by itself: an observer is shown it, or the frontend skips it.
    pub fn is_watched(&self, program: &Program) -> bool {
        self.used.is_some() || self.programs.is_skipped(program)
    }

    /// Adds a span that the packet's operations may write.
    #[inline]
    pub fn may_write(&mut self, span: Span, writer: Writer) {
        self.add_write(span, writer, Value::Unknown);
    }

    fn add_write(&mut self, span: Span, writer: Writer, value: Value) {
        if !span.is_empty() {
            self.writes.push(WrittenSpan { span, packet: self.packet, writer });
            self.pending.push((span, value));
        }
    }

    /// Adds an operation. Its spans are added apart, with [`may_write`](Self::may_write).
    #[inline(always)]
    pub fn push(&mut self, operation: Operation) {
        self.operations.push(operation);
        self.places.push(self.packet);
    }

    /// The operations so far.
    pub fn operations(&self) -> &[Operation] {
        self.operations
    }

    /// Adds something for the command processor to do after the operations so far.
    pub fn act(&mut self, action: Action) {
        self.steps.push(Step { packet: self.packet, operations: self.operations.len(), action });
    }

    /// Copies bytes on the device, with their span.
    pub fn copy(&mut self, to: GuestAddress, from: GuestAddress, bytes: u64) -> Result<(), Cause> {
        // Drivers prefetch by copying bytes onto themselves.
        if bytes != 0 && to != from {
            self.mapped(from, bytes)?;
            let to = self.mapped(to, bytes)?;
            let in_step = (to.start.get() ^ from.get()).is_multiple_of(4);
            self.add_write(
                to,
                Writer::Packet,
                if in_step { Value::Copied { to: to.start, from } } else { Value::Unknown },
            );
            self.push(Operation::Copy { to, from });
        }
        Ok(())
    }

    /// Repeats a dword on the device, with its span.
    pub fn fill(&mut self, to: GuestAddress, value: u32, bytes: u64) -> Result<(), Cause> {
        if bytes != 0 {
            let to = self.mapped(to, bytes)?;
            let aligned = to.start.get().is_multiple_of(4);
            self.add_write(to, Writer::Packet, if aligned { Value::Filled(value) } else { Value::Unknown });
            self.push(Operation::Fill { to, value });
        }
        Ok(())
    }

    /// The span of `bytes` bytes at `address`, which must all exist.
    pub fn mapped(&self, address: GuestAddress, bytes: u64) -> Result<Span, Cause> {
        let span = address.span(bytes);
        self.memory.require_mapped(span)?;
        if span.len() == bytes { Ok(span) } else { Err(crate::memory::MemoryError::Unmapped(span.end).into()) }
    }

    /// Has the command processor store `words`, with their span. Later packets that read them need not wait.
    pub fn store(&mut self, address: GuestAddress, words: &[u32]) {
        let address = dword_aligned(address);
        let start = self.reads.own.stored.len() as u32;
        self.reads.own.stored.extend_from_slice(words);
        self.add_write(
            address.span(size_of_val(words) as u64),
            Writer::Packet,
            Value::Stored { address, words: start },
        );
        self.act(Action::Store { address, words: start..start + words.len() as u32 });
    }

    /// Begins a packet.
    #[inline]
    pub fn begin(&mut self, packet: Place) -> Mark {
        self.packet = packet;
        Mark { operations: self.operations.len(), writes: self.writes.len(), steps: self.steps.len() }
    }

    /// Makes the packet's writes count for the reads of later ones.
    #[inline]
    pub fn commit(&mut self) {
        if !self.pending.is_empty() {
            self.commit_writes();
        }
    }

    fn commit_writes(&mut self) {
        if self.has_aliases {
            let aliases = self.pending.iter().flat_map(|&(span, _)| self.memory.aliases(span));
            let aliases: Vec<_> = aliases.map(|alias| (alias, Value::Unknown)).collect();
            self.pending.splice(..0, aliases);
        }
        let mut stale = false;
        for (span, value) in self.pending.drain(..) {
            if value != Value::Unknown || !self.reads.own.is_unknown(span) {
                // A later packet that writes the same bytes again must add its span again, to hide this value.
                let uncovers = value != Value::Unknown && self.reads.own.has_unknown(span);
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
        self.operations.truncate(mark.operations);
        self.places.truncate(mark.operations);
        self.writes.truncate(mark.writes);
        self.steps.truncate(mark.steps);
        self.pending.clear();
        self.used.iter_mut().for_each(Vec::clear);
        self.new_epoch();
    }

    /// A measure of the memory that the preparation holds, in dwords.
    pub fn size(&self) -> usize {
        const EACH: usize = 64;
        self.reads.log.dwords() + self.reads.own.stored.len() + EACH * (self.operations.len() + self.steps.len())
    }

    /// Ends a part. Unless it has finished, the stream goes on at `next`, once `gate` lets it.
    pub fn end_part(&mut self, next: Option<&Cursor>, gate: Option<(Place, Gate)>) {
        self.registers.take_changes(self.changes);
        self.parts.push(Part {
            reads: self.reads.end_part(gate.is_some()),
            steps: self.steps.len(),
            operations: self.operations.len(),
            changes: self.changes.len(),
            next: next.cloned().map(Box::new),
            gate,
        });
        self.new_epoch();
    }
}

#[inline]
fn dword_aligned(address: GuestAddress) -> GuestAddress {
    GuestAddress::from_raw(address.get() & !3)
}
