//! The walk through a submission's packets. It serves the guest's thread and the command processor's alike.

pub(crate) mod atomic;
mod constants;
mod control;
pub(crate) mod cursor;
mod draws;
mod events;
mod fetch;
mod loads;
mod nops;
mod opcodes;
mod plain;
mod shadow;
mod transfer;

pub(crate) use atomic::Atomic;
pub(crate) use cursor::{Cursor, Rung, Work};

use crate::limits;
use crate::prepare::preparation::{Caches, Environment, Mark, Preparation};
use crate::prepare::prepared::{Action, End, Gate, Observed, Prepared};
use crate::prepare::reads::QueuedWork;
use crate::private::PrivateTags;
use cursor::{Frame, Origin, Stack};
use decode::Reads;
use decode::draw::Drawer;
use decode::register_file::{Internal, RegisterFile};
use fetch::{Fetched, Fetcher, needed};
use operations::{Cause, Queue, Unbounded};
use pm4::Generation;
use pm4::packet::{Header, Kind};
use std::sync::Arc;

/// How far one preparation goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// To the end of the submission, guessing that nothing changes during its waits.
    Submission,
    /// The same, but after each so many operations it stops if no other work is queued.
    Slice(usize),
    /// To the next wait.
    Part,
    /// One packet.
    Packet,
}

impl Extent {
    /// The [`Preparation::size`] at which it stops anyway.
    fn size(self) -> usize {
        if self == Self::Submission { 1 << 24 } else { 1 << 18 }
    }

    fn operations(self) -> usize {
        if let Self::Slice(operations) = self { operations } else { usize::MAX }
    }
}

/// Where the stream goes after a packet.
enum Flow {
    Next,
    Skip(usize),
    Call(Frame),
    Chain(Frame),
    Wait(Gate),
    /// Waits, and what follows is not there until then.
    Rewind(Gate),
    /// It is the other engine's turn.
    Yield,
    /// The same, and this packet is tried again afterwards.
    Retry,
}

/// One queue's registers, and what is reused from one of its preparations to the next.
pub(crate) struct Walker {
    queue: Queue,
    pub registers: RegisterFile,
    pub caches: Caches,
    pub private_tags: Arc<PrivateTags>,
    drawer: Drawer,
    fetcher: Fetcher,
}

impl Walker {
    pub fn new(generation: Generation, queue: Queue) -> Self {
        let registers = RegisterFile::new(generation);
        Self {
            queue,
            registers,
            caches: Caches::default(),
            private_tags: Arc::default(),
            drawer: Drawer::default(),
            fetcher: Fetcher::default(),
        }
    }

    /// Prepares `work` from `cursor` on, into `out`. The registers are left as the last part leaves them.
    pub fn prepare(
        &mut self,
        reads: (&Environment, Option<&dyn QueuedWork>),
        work: &Work,
        cursor: Cursor,
        extent: Extent,
        out: &mut Prepared,
    ) {
        self.caches.own.clear();
        self.go_on(reads, work, cursor, extent, out);
    }

    /// The same after a slice, whose writes still count as the submission's own.
    pub fn go_on(
        &mut self,
        (environment, queued): (&Environment, Option<&dyn QueuedWork>),
        work: &Work,
        cursor: Cursor,
        extent: Extent,
        out: &mut Prepared,
    ) {
        let cx = Preparation::new(environment, queued, &mut self.registers, &mut self.caches, out);
        let mut walk = Walk {
            cx,
            queue: self.queue,
            private_tags: &self.private_tags,
            work,
            cursor,
            extent,
            drawer: &mut self.drawer,
            most_operations: extent.operations(),
            gate: None,
        };
        let end = walk.run(&mut self.fetcher);
        walk.end_part(!matches!(end, End::Finished));
        drop(walk);
        out.end = end;
        out.stored.extend_from_slice(&self.caches.own.stored);
    }
}

struct Walk<'a> {
    cx: Preparation<'a>,
    queue: Queue,
    private_tags: &'a PrivateTags,
    work: &'a Work,
    cursor: Cursor,
    extent: Extent,
    /// How many operations there may be before it next considers stopping.
    most_operations: usize,
    drawer: &'a mut Drawer,
    /// The wait that ends the current part.
    gate: Option<Gate>,
}

impl Walk<'_> {
    fn run(&mut self, fetcher: &mut Fetcher) -> End {
        while let Some(frame) = self.next_frame() {
            if self.gate.is_some() {
                self.end_part(true);
            }
            self.cx.output.packet.place = self.work.place(&frame, 0);
            if self.cursor.dwords > limits::SUBMISSION_DWORDS {
                return self.give_up(Cause::limit("a submission's number of dwords", limits::SUBMISSION_DWORDS));
            }
            if self.cursor.dma_bytes > limits::SUBMISSION_DMA_BYTES {
                return self.give_up(Cause::limit("a submission's bytes of DMA", limits::SUBMISSION_DMA_BYTES));
            }
            let fetched = fetcher.fetch(&mut self.cx, self.work, &frame);
            if let Some(end) = self.unsettled() {
                return end;
            }
            let end = match fetched {
                Ok(Some(fetched)) => self.packets(frame, fetched),
                Ok(None) => {
                    self.cursor.stack().pop();
                    None
                }
                Err(cause) => return self.fault(cause, frame.left as usize),
            };
            if let Some(end) = end {
                return end;
            }
            let is_full = self.is_full();
            if is_full || self.extent == Extent::Packet || (self.extent == Extent::Part && self.gate.is_some()) {
                return if matches!(self.extent, Extent::Slice(_)) { End::Sliced } else { End::Paused };
            }
        }
        if self.gate.is_some() {
            self.end_part(true);
        }
        self.finish();
        End::Finished
    }

    fn is_full(&mut self) -> bool {
        let Extent::Slice(step) = self.extent else { return self.cx.size() > self.extent.size() };
        let operations = self.cx.operations().len();
        if operations < self.most_operations && self.cx.size() <= self.extent.size() {
            return false;
        }
        self.most_operations = operations + step;
        if self.cx.reads.queued.is_none_or(QueuedWork::has_run_out) {
            return true;
        }
        if self.cx.size() > self.extent.size() {
            (self.extent, self.most_operations) = (Extent::Submission, usize::MAX);
        }
        false
    }

    fn end_part(&mut self, goes_on: bool) {
        let gate = self.gate.take().map(|gate| (self.cx.place(), gate));
        self.cx.end_part(goes_on.then_some(&self.cursor), gate);
    }

    /// The buffer that holds the next packet.
    fn next_frame(&mut self) -> Option<Frame> {
        let cursor = &mut self.cursor;
        loop {
            match cursor.stack().top().copied() {
                Some(frame) if frame.left > 0 => return Some(frame),
                Some(_) => cursor.stack().pop(),
                None if cursor.draw.top().is_some() => cursor.constant_turn = false,
                None if cursor.constant.top().is_some() => cursor.constant_turn = true,
                None => {
                    let (draw, constant) = match self.work.ring {
                        Some(rung) if cursor.started == 0 => {
                            let position = self.cx.registers.internal(Internal::RingPosition).max(rung.start);
                            let left = rung.end.saturating_sub(position).min(rung.ring.dwords.into()) as u32;
                            (Frame { origin: Origin::Ring, position, left }, Frame::default())
                        }
                        _ => *self.work.buffers.get(cursor.started as usize)?,
                    };
                    (cursor.draw, cursor.constant) = (Stack::of(draw), Stack::of(constant));
                    (cursor.constant_turn, cursor.lead) = (true, 0);
                    cursor.started += 1;
                }
            }
        }
    }

    /// Prepares the fetched packets, up to one that changes the stream's course.
    fn packets(&mut self, frame: Frame, Fetched { words: fetched, ahead }: Fetched<'_>) -> Option<End> {
        let one_by_one = self.extent == Extent::Packet || self.cx.is_observed();
        let (mut words, mut at) = (fetched, 0);
        let (mut turn, most_operations) = (None, self.most_operations);
        while turn.is_none() && self.cx.operations().len() < most_operations {
            if !one_by_one && self.cx.registers.internal(Internal::Shadowed) == 0 {
                at += plain::set_registers(self.cx.registers, &words[at.min(words.len())..]);
            }
            let Some(header) = words.get(at).copied().map(Header) else { break };
            let Some(packet) = words.get(at..at + needed(header)) else { break };
            if at + header.dwords() > frame.left as usize {
                break;
            }
            let mark = self.cx.begin(self.work.place(&frame, at));
            let skipped = header.is_predicated() && self.cx.registers.internal(Internal::Predicated) != 0;
            let mut flow = if skipped { Ok(Flow::Next) } else { self.packet(header, packet) };
            if header.opcode() == Some(Kind::NOP.opcode()) && !skipped {
                flow = self.tagged_nop(header, words.get(at + 1).copied());
            }
            let overridden = std::mem::take(&mut self.cx.output.packet.overridden);
            if flow.is_err() || overridden || self.cx.reads.unsettled.is_some() {
                self.cx.undo(mark);
            }
            if self.cx.is_observed() && !matches!(flow, Err(_) | Ok(Flow::Retry)) && self.cx.reads.unsettled.is_none() {
                self.observe(packet, mark, skipped || overridden);
            }
            if overridden && flow.is_ok() && self.cx.reads.unsettled.is_none() {
                self.cx.act(Action::Overridden);
            }
            self.cx.commit();
            match flow {
                Ok(Flow::Next)
                    if self.cx.reads.unsettled.is_none() && !one_by_one && packet.len() == header.dwords() =>
                {
                    at += packet.len();
                }
                flow => turn = Some((flow, header, packet)),
            }
            if let Some(address) = ahead {
                // A write over the packets to come cuts them short, and they are fetched again.
                let good = self.cx.reads.ahead.end.get().saturating_sub(address.get()) / 4;
                words = &words[..words.len().min(good as usize)];
            }
        }
        if let Some(address) = ahead {
            self.cx.reads.note(address, &fetched[..at + turn.as_ref().map_or(0, |(.., packet)| packet.len())]);
        }
        self.advance(at);
        let (flow, header, _) = turn?;
        self.unsettled().or_else(|| match flow {
            Ok(flow) => self.follow(flow, header),
            Err(cause) if header.opcode().is_none() => {
                // Dwords that begin no packet are one fault, however many follow each other.
                Some(self.fault(cause, fetched[at..].iter().take_while(|&&word| word >> 31 == 0).count()))
            }
            Err(cause) => Some(self.fault(cause, header.dwords())),
        })
    }

    fn advance(&mut self, dwords: usize) {
        self.cursor.dwords += dwords as u64;
        if let Some(frame) = self.cursor.stack().top() {
            frame.advance(dwords);
        }
    }

    /// Goes on from the packet at the cursor.
    fn follow(&mut self, flow: Flow, header: Header) -> Option<End> {
        // A ring has no end to leave by, so there a chain is a call.
        let in_ring = self.cursor.stack().top().is_some_and(|top| top.origin == Origin::Ring);
        match flow {
            Flow::Retry => {}
            Flow::Call(_) if self.cursor.stack().depth() == limits::BUFFER_DEPTH => {
                return Some(self.give_up(Cause::limit("the depth of indirect buffers", limits::BUFFER_DEPTH as u64)));
            }
            Flow::Chain(_) if self.cursor.chains >= limits::CHAINS => {
                return Some(self.give_up(Cause::limit("a submission's chain of buffers", limits::CHAINS.into())));
            }
            _ => self.advance(header.dwords()),
        }
        match flow {
            Flow::Next => {}
            Flow::Skip(dwords) => self.advance(dwords),
            Flow::Yield | Flow::Retry => self.cursor.constant_turn ^= true,
            Flow::Call(frame) => self.cursor.stack().push(frame),
            Flow::Chain(frame) => {
                self.cursor.chains += 1;
                if !in_ring {
                    self.cursor.stack().pop();
                }
                self.cursor.stack().push(frame);
            }
            Flow::Wait(gate) | Flow::Rewind(gate) => {
                self.store_read_pointer();
                self.gate = Some(gate);
                if matches!(flow, Flow::Rewind(_)) {
                    return Some(End::Unsettled(Unbounded::Rewind {
                        packet: self.cx.place(),
                        wait: gate.wait().into(),
                    }));
                }
            }
        }
        None
    }

    /// Stops before a packet that needs results of the same submission.
    fn unsettled(&self) -> Option<End> {
        Some(End::Unsettled(Unbounded::OwnWrite { packet: self.cx.place(), read: self.cx.reads.unsettled? }))
    }

    /// Stops at a packet that cannot be run. To step over it is to skip `dwords`.
    fn fault(&self, cause: Cause, dwords: usize) -> End {
        let mut after = Box::new(self.cursor.clone());
        after.faults += 1;
        if after.faults > limits::FAULTS {
            return self.give_up(Cause::limit("a submission's number of faults", limits::FAULTS.into()));
        }
        if let Some(frame) = after.stack().top() {
            frame.advance(dwords);
        }
        End::Fault { packet: self.cx.place(), cause, after }
    }

    /// Stops at a limit. Nothing more of the submission is run, even if faults are stepped over.
    fn give_up(&self, cause: Cause) -> End {
        let mut after = Box::new(self.cursor.clone());
        after.abandon();
        End::Fault { packet: self.cx.place(), cause, after }
    }

    fn observe(&mut self, packet: &[u32], mark: Mark, skipped: bool) {
        let end = self.cx.begin(self.cx.place());
        let observed = Observed {
            words: packet.to_vec(),
            depth: self.cursor.stack().depth() - 1,
            skipped,
            marker: self.debug_marker(Header(packet[0])),
            operations: mark.operations..end.operations,
            writes: mark.writes..end.writes,
            programs: self.cx.output.packet.programs.replace(Vec::new()).unwrap_or_default(),
        };
        self.cx.act(Action::Observe(Box::new(observed)));
        self.cx.new_epoch();
    }

    fn store_read_pointer(&mut self) {
        let Some(rung) = self.work.ring else { return };
        let position = if self.cursor.started == u32::MAX { rung.end } else { self.cursor.draw.bottom().position };
        self.cx.registers.set_internal(Internal::RingPosition, position);
        self.cx.store(rung.ring.read_pointer, &[rung.offset(position.min(rung.end))]);
        self.cx.commit();
    }

    fn finish(&mut self) {
        self.store_read_pointer();
        while (self.cursor.flips as usize) < self.work.flips.len() {
            self.flip();
            self.cx.commit();
        }
        if self.work.resets {
            decode::statistics::keep_across(self.cx.registers, RegisterFile::reset);
        }
    }
}
