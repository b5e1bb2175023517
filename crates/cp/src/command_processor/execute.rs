//! Running one submission: checking what was prepared, preparing what was not, and making its stores.

use super::ends::{Back, Running};
use super::flush::Unflushed;
use super::observer::{PacketRan, Preparation, Stale};
use super::settings::{Clock, Event, OnFault, PrepareMode, Settings, Statistics};
use super::shared::Shared;
use crate::markers::OpenMarkers;
use crate::prepare::prepared::{Action, End, Gate, Prepared, Step};
use crate::private::{PipeStage, PrivatePacket};
use crate::submit::Signal;
use crate::walk::{Atomic, Extent, Walker};
use decode::register_file::{Internal, RegisterFile};
use decode::unknown::UnknownRegisters;
use memory::{Memory, MemoryError, Span};
use operations::draw::{Query, Timestamp};
use operations::{Arenas, Backend, Batch, Cause, Fault, Operation, Place, Queue, SubmissionId, Wait};
use std::ops::Range;
use std::time::Instant;

/// How a turn ended.
pub(super) enum Outcome {
    /// There is more to run.
    Going,
    Blocked(Place, Wait),
    /// This slice has been run, and the next is wanted.
    SliceRun(Box<Prepared>),
    /// The submission is issued. `diverged` says that it left other registers than its preparation promised.
    Ended {
        diverged: bool,
        spare: Option<Box<Prepared>>,
    },
}

/// Why the rest of a submission is not run.
struct Stopped;

/// The command processor's own state.
pub(super) struct Executor<'a> {
    pub shared: &'a Shared,
    pub backend: Box<dyn Backend>,
    pub unflushed: Unflushed,
    /// The settings, as they were when the turn began.
    pub settings: Settings,
    /// What has been counted since then.
    pub counted: Statistics,
    pub unknown_registers: UnknownRegisters,
    pub blind: bool,
    /// Whether the observer has asked that nothing more be run.
    pub halted: bool,
    /// The storage of its own preparations.
    pub prepared: Option<Box<Prepared>>,
    /// The submission whose turn it is.
    pub current: (Queue, SubmissionId),
    /// When that turn began.
    pub began: Instant,
    pub markers: OpenMarkers,
}

impl Executor<'_> {
    /// Runs one part of the submission in `back`. With `abandoned`, a wait that does not pass is a fault.
    pub fn turn(&mut self, back: &mut Back, abandoned: bool) -> Outcome {
        let Back { walker, running: slot } = back;
        let running = slot.as_mut().expect("a queue that is given a turn has a submission");
        let going = match self.pass_gate(running, abandoned) {
            Ok(Some((packet, wait))) => return Outcome::Blocked(packet, wait),
            Ok(None) if self.halted => Err(Stopped),
            Ok(None) => self.run_ahead(walker, running).unwrap_or_else(|| self.run_here(walker, running)),
            Err(stopped) => Err(stopped),
        };
        if going.as_ref().is_ok_and(|&going| going) {
            let is_run = |(slice, next): &mut (Box<Prepared>, usize)| {
                matches!(slice.end, End::Sliced) && *next == slice.schedule.parts.len()
            };
            return running.ahead.take_if(is_run).map_or(Outcome::Going, |(slice, _)| Outcome::SliceRun(slice));
        }
        let mut running = slot.take().expect("it was just used");
        let mut diverged =
            running.left_slices || running.promised.is_some_and(|promised| promised != *walker.registers.carried());
        if going.is_err() {
            diverged = true;
            if let Some(rung) = running.work.ring {
                walker.registers.set_internal(Internal::RingPosition, rung.end);
                let _ = self.store(rung.ring.read_pointer.span(4), rung.offset(rung.end).into());
            }
        }
        self.unflushed.tell(Event::Finished(running.id));
        Outcome::Ended { diverged, spare: running.ahead.take().map(|(prepared, _)| prepared) }
    }

    /// The wait that still holds the submission, if one does.
    fn pass_gate(&mut self, running: &mut Running, abandoned: bool) -> Result<Option<(Place, Wait)>, Stopped> {
        let Some((packet, gate)) = running.gate.filter(|_| !self.halted) else { return Ok(None) };
        match self.try_gate(gate) {
            Ok(true) => {}
            Ok(false) if abandoned => {
                self.report(packet, Cause::NeverReleased(gate.wait().into()), true);
                return Err(Stopped);
            }
            Ok(false) => return Ok(Some((packet, gate.wait()))),
            Err(error) => self.fault(packet, error.into())?,
        }
        running.gate = None;
        Ok(None)
    }

    fn try_gate(&mut self, gate: Gate) -> Result<bool, MemoryError> {
        let value = load(self.memory(), gate.wait().span())?;
        let (passes, atomic) = match gate {
            Gate::Memory(condition) => (condition.holds(value), None),
            Gate::Semaphore(address) => (value != 0, Some(Atomic::acquire(address))),
            Gate::Swap(atomic) => (atomic.condition().holds(value), Some(atomic)),
        };
        self.memory().note_wait(gate.wait().span(), passes);
        if let Some(atomic) = atomic.filter(|_| passes) {
            self.store(atomic.span, atomic.apply(value))?;
        }
        Ok(passes)
    }

    /// Runs the next part that a guest thread prepared, if there is one and its reads still hold.
    /// It says whether the submission goes on.
    fn run_ahead(&mut self, walker: &mut Walker, running: &mut Running) -> Option<Result<bool, Stopped>> {
        let (prepared, index) =
            running.ahead.as_mut().filter(|(prepared, index)| *index < prepared.schedule.parts.len())?;
        let (reads, changes) = (prepared.share(*index, |part| part.reads), prepared.share(*index, |part| part.changes));
        if let Some(read) = prepared.reads.first_changed(reads, self.memory()).filter(|_| !self.blind) {
            let mut promised = walker.registers.carried().clone();
            promised.apply(&prepared.schedule.changes[changes.start..]);
            (running.promised, running.stale, *index) = (Some(promised), Some(Stale::Changed(read)), usize::MAX);
            running.left_slices = matches!(prepared.end, End::Sliced);
            return None;
        }
        walker.registers.carried().apply(&prepared.schedule.changes[changes]);
        let part = &prepared.schedule.parts[*index];
        let result = self.run_part(prepared, *index, None);
        *index += 1;
        if let Some(next) = part.next.as_deref() {
            (running.cursor, running.gate) = (next.clone(), part.gate);
        }
        Some(result.map(|()| part.next.is_some()))
    }

    /// Prepares from the cursor to the next wait, and runs that. Only this raises the faults of packets.
    fn run_here(&mut self, walker: &mut Walker, running: &mut Running) -> Result<bool, Stopped> {
        let mut prepared = self.prepared.take().unwrap_or_default();
        let extent = if self.settings.prepare == PrepareMode::Serial { Extent::Packet } else { Extent::Part };
        let began = self.shared.observer.as_ref().map(|observer| (observer, Instant::now()));
        walker.prepare((&self.shared.environment, None), &running.work, running.cursor.clone(), extent, &mut prepared);
        let stale = running.stale.take();
        self.counted.prepared_again += u64::from(stale.is_some());
        self.counted.prepared_on_cp += u64::from(!std::mem::replace(&mut running.prepared_here, true));
        if prepared.output.unbounded_store.is_some() {
            self.counted.unbounded += u64::from(!std::mem::replace(&mut running.unbounded, true));
        }
        if let Some((observer, began)) = began {
            let report = self.shared.report(self.current.0, true, began, &prepared);
            observer.prepared(running.id, &Preparation { stale, ..report });
        }

        let part = &prepared.schedule.parts[0];
        if let Some(next) = part.next.as_deref() {
            (running.cursor, running.gate) = (next.clone(), part.gate);
        }
        let registers = (extent == Extent::Packet).then_some(&walker.registers);
        let result = self.run_part(&prepared, 0, registers).and_then(|()| match &prepared.end {
            End::Finished => Ok(false),
            End::Paused | End::Sliced | End::Unsettled(_) => Ok(true),
            End::Fault { packet, cause, after } => {
                running.cursor.clone_from(after);
                self.fault(*packet, cause.clone()).map(|()| true)
            }
        });
        self.prepared = Some(prepared);
        result
    }

    /// `registers` is for the observer, if the part is a single packet.
    fn run_part(&mut self, prepared: &Prepared, index: usize, registers: Option<&RegisterFile>) -> Result<(), Stopped> {
        let changes = &prepared.schedule.changes[prepared.share(index, |part| part.changes)];
        self.counted.unknown_registers += self.unknown_registers.count(changes);
        let Range { start: mut next, end } = prepared.share(index, |part| part.operations);
        for step in &prepared.schedule.steps[prepared.share(index, |part| part.steps)] {
            self.issue(prepared, std::mem::replace(&mut next, step.operations)..step.operations)?;
            match self.act(prepared, step, registers) {
                Ok(None) => {}
                Ok(Some(operation)) => self.give_backend(&[operation], &[step.packet], &prepared.arenas)?,
                Err(error) => self.fault(step.packet, error.into())?,
            }
            if self.halted {
                return Err(Stopped);
            }
        }
        self.issue(prepared, next..end)
    }

    /// Gives operations to the backend.
    fn issue(&mut self, prepared: &Prepared, range: Range<usize>) -> Result<(), Stopped> {
        self.give_backend(&prepared.output.operations[range.clone()], &prepared.output.places[range], &prepared.arenas)
    }

    fn give_backend(
        &mut self,
        mut operations: &[Operation],
        mut places: &[Place],
        arenas: &Arenas,
    ) -> Result<(), Stopped> {
        if self.shared.environment.shows_markers {
            self.backend.set_markers(self.markers.of(self.current.0));
        }
        while !operations.is_empty() {
            let first = self.unflushed.note_operations(self.current, places);
            let failed = self.backend.run(&Batch { operations, arenas, first }).err();
            let taken = failed.as_ref().map_or(operations.len(), |failed| failed.index.min(operations.len() - 1));
            for operation in &operations[..taken] {
                self.counted.dispatches += u64::from(matches!(operation, Operation::Dispatch(_)));
                self.counted.draws += u64::from(operation.is_draw());
            }
            let Some(failed) = failed else { break };
            self.fault(places[taken], failed.cause)?;
            (operations, places) = (&operations[taken + 1..], &places[taken + 1..]);
        }
        Ok(())
    }

    /// Takes a step, or gives the operation that does so on the backend.
    fn act(
        &mut self,
        prepared: &Prepared,
        step: &Step,
        registers: Option<&RegisterFile>,
    ) -> Result<Option<Operation>, MemoryError> {
        let memory = &self.shared.environment.memory;
        match step.action {
            Action::Store { address, ref words } => {
                memory.publish()?;
                memory
                    .write(address, bytemuck::cast_slice(&prepared.stored[words.start as usize..words.end as usize]))?;
            }
            Action::Timestamp(to) if self.backend_takes_timestamps() && to.start.get().is_multiple_of(4) => {
                memory.require_mapped(to)?;
                memory.publish()?;
                let (earliest, khz) = (self.shared.clock.tick(true), self.shared.environment.guest.clock_khz);
                return Ok(Some(Operation::Query(Query::Timestamp(Timestamp { to, earliest, khz }))));
            }
            Action::Timestamp(span) => self.store(span, self.timestamp())?,
            Action::StoreIf { condition, address, value } => {
                if condition.holds(load(memory, condition.span)?) {
                    self.store(address.span(4), value.into())?;
                }
            }
            Action::Atomic(atomic) => self.store(atomic.span, atomic.apply(load(memory, atomic.span)?))?,
            Action::Raise(Signal::Flip(flip)) => {
                if let Some(log) = &self.shared.log {
                    let mut so_far = self.shared.state.lock().statistics;
                    so_far.add_turn(&self.counted, self.began.elapsed());
                    log.flipped(&so_far);
                }
                self.unflushed.signal(Event::Flip(flip));
            }
            Action::Mark(ref marker) => self.markers.apply(self.current.0, marker),
            Action::Raise(Signal::Interrupt(interrupt)) => {
                self.unflushed.signal(Event::Interrupt(self.current.0, interrupt))
            }
            Action::Private { tag, stage, ref words } => {
                let (queue, submission) = self.current;
                let event =
                    Event::Private(PrivatePacket { queue, submission, place: step.packet, tag, words: words.clone() });
                if stage == PipeStage::Top {
                    (self.shared.on_event)(event);
                    memory.find_writes();
                } else {
                    self.unflushed.signal(event);
                }
            }
            Action::Overridden => self.counted.skipped += 1,
            Action::Observe(ref observed) => {
                let ran = PacketRan {
                    queue: self.current.0,
                    submission: self.current.1,
                    place: step.packet,
                    registers,
                    depth: observed.depth,
                    words: &observed.words,
                    skipped: observed.skipped,
                    marker: observed.marker.as_ref(),
                    operations: &prepared.output.operations[observed.operations.clone()],
                    arenas: &prepared.arenas,
                    writes: &prepared.output.writes[observed.writes.clone()],
                    programs: &observed.programs,
                };
                self.halted = self.shared.observer.as_ref().is_some_and(|observer| observer.packet(&ran).is_break());
            }
        }
        Ok(None)
    }

    /// A capture must hold each timestamp's value, so while one runs they are taken here.
    fn backend_takes_timestamps(&self) -> bool {
        let is_captured = self.shared.log.as_ref().is_some_and(|log| log.is_listening());
        self.settings.clock == Clock::Host && self.backend.has_clock() && !is_captured
    }

    fn timestamp(&self) -> u64 {
        let now = self.shared.clock.tick(self.settings.clock == Clock::Host);
        let taken = self.shared.log.as_ref().map_or(now, |log| log.timestamp(self.current.1, now));
        self.shared.clock.advance_to(taken);
        taken
    }

    fn memory(&self) -> &Memory {
        &self.shared.environment.memory
    }

    /// Stores the low bytes of `value`. Any store may be a label, so earlier results are made visible first.
    fn store(&self, span: Span, value: u64) -> Result<(), MemoryError> {
        self.memory().publish()?;
        self.memory().write(span.start, &value.to_le_bytes()[..span.len().min(8) as usize])
    }

    /// Reports a fault, and says whether the submission goes on.
    fn fault(&mut self, packet: Place, cause: Cause) -> Result<(), Stopped> {
        let stops = self.settings.on_fault == OnFault::Stop;
        self.report(packet, cause, stops);
        self.counted.skipped += u64::from(!stops);
        if stops { Err(Stopped) } else { Ok(()) }
    }

    fn report(&mut self, packet: Place, cause: Cause, stops: bool) {
        let (queue, submission) = self.current;
        self.unflushed.fault(Fault { queue, submission, packet, cause }, stops);
    }
}

/// The value of 4 or 8 bytes.
fn load(memory: &Memory, span: Span) -> Result<u64, MemoryError> {
    let mut bytes = [0; 8];
    memory.read(span.start, &mut bytes[..span.len().min(8) as usize])?;
    Ok(u64::from_le_bytes(bytes))
}
