//! The host submission that is being recorded, and the order of the work in it.
//!
//! Every operation declares its [`Uses`] and is then told where to record. A submission is a
//! chain of command buffers: a *prologue* for uploads that nothing before them touches, then one
//! more for each render pass. While a pass is open, the buffer before it stays open too, and takes
//! any work that does not conflict with the pass. A barrier is recorded only between conflicting
//! uses, and at the end.

mod arena;
mod checker;
mod flight;
mod hazards;
mod uses;

use std::sync::Arc;
use std::time::Duration;

use ash::vk::PipelineBindPoint;
use parking_lot::Mutex;

pub(crate) use flight::{DRAW_TOO_LARGE, GRID_TOO_LARGE, HostFence, PAST_INDICES, UNPLACED_TILES, Waiter};
pub(crate) use uses::{Access, Resource, Route, Use, Uses};

use crate::acquire;
use crate::vk::{Buffer, Commands, Device, Label, PipelineLayout, Semaphore, Serial, SetLayout, Slice, Submitted};
use crate::{HostOptions, HostStatistics, Result};
use checker::Checker;
use flight::{Flight, Frame};
use hazards::Accesses;

/// The command buffer of the prologue.
const PROLOGUE: usize = 0;

/// Ends rendering, with commands of its own before and after. What they use must be among the pass's uses.
pub(crate) type Epilogue = Box<dyn FnOnce(Commands<'_>) + Send>;

struct Pass {
    buffer: usize,
    /// Whether one of its draws conflicts with unordered work ahead of it.
    needs_barrier: bool,
    /// Whether its draw reads an attachment that is written. A second draw's writes could overtake those reads.
    feeds_back: bool,
    epilogue: Option<Epilogue>,
}

pub(crate) struct Recording {
    pub statistics: HostStatistics,
    /// The debug labels that what is recorded now goes under, outermost first.
    pub labels: Vec<Label>,
    device: Arc<Device>,
    flight: Arc<Flight>,
    argument_layout: SetLayout,
    /// `None` until something is recorded.
    frame: Option<Frame>,
    /// The command buffer for work outside a pass.
    outside: usize,
    pass: Option<Pass>,
    prologue_used: bool,
    /// What is used before the last barrier outside the pass, after it, and in the pass.
    ordered: Accesses,
    unordered: Accesses,
    in_pass: Accesses,
    checker: Option<Checker>,
    omits_barriers: bool,
    operations: u32,
    passes: u32,
    /// A guess at how long its dispatches take: their workgroups times their shaders' words.
    pub load: u64,
    /// Submissions since the last fence.
    unfenced: u32,
    resources: u64,
    /// Why a submission could not be made. Its results are gone, so nothing may build on them.
    broken: Option<crate::Error>,
    /// The last submission, and whether a fence has been given out for it.
    latest: Option<(Submitted, bool)>,
}

impl Recording {
    pub(crate) fn new(device: Arc<Device>, options: &HostOptions) -> Result<Self, crate::Error> {
        Ok(Self {
            flight: Arc::new(Flight::new(device.clone(), options.gpu_times.clone())),
            argument_layout: SetLayout::arguments(&device)?,
            device,
            statistics: HostStatistics::default(),
            labels: Vec::new(),
            frame: None,
            outside: 0,
            pass: None,
            prologue_used: false,
            ordered: Accesses::default(),
            unordered: Accesses::default(),
            in_pass: Accesses::default(),
            checker: options.check_ordering.then(Checker::default),
            omits_barriers: options.omits_barriers(),
            operations: 0,
            passes: 0,
            load: 0,
            unfenced: 0,
            resources: 0,
            broken: None,
            latest: None,
        })
    }

    pub(crate) fn device(&self) -> &Arc<Device> {
        &self.device
    }

    /// The time for which finished submissions ran on the GPU, which any thread can read.
    pub(crate) fn gpu_time(&self) -> Arc<Mutex<Duration>> {
        self.flight.gpu_time.clone()
    }

    /// The layout of set 0 in every guest pipeline.
    pub(crate) fn argument_layout(&self) -> &SetLayout {
        &self.argument_layout
    }

    /// A new name under which to declare the uses of an image, or of anything else.
    pub(crate) fn new_resource(&mut self) -> Resource {
        self.resources += 1;
        Resource(self.resources)
    }

    #[inline]
    fn frame(&mut self) -> Result<&mut Frame> {
        match self.frame {
            Some(ref mut frame) => Ok(frame),
            None => self.start(),
        }
    }

    #[cold]
    fn start(&mut self) -> Result<&mut Frame> {
        if let Some(error) = &self.broken {
            return Err(error.clone().into());
        }
        let mut frame = self.flight.take_frame()?;
        let prologue = frame.pool.begin()?;
        if let Some(timestamps) = &frame.timestamps {
            timestamps.start(frame.pool.commands(prologue));
        }
        self.outside = frame.pool.begin()?;
        Ok(self.frame.insert(frame))
    }

    #[inline]
    fn buffer(&self, index: usize) -> Commands<'_> {
        self.frame.as_ref().expect("an operation has begun").pool.commands(index)
    }

    /// Where the operation that was last [ordered](Self::order) records.
    #[inline]
    pub(crate) fn commands(&self) -> Commands<'_> {
        self.buffer(self.outside)
    }

    /// Where the draws of the open pass record. All state is unset when a pass opens.
    #[inline]
    pub(crate) fn pass_commands(&self) -> Commands<'_> {
        self.buffer(self.pass.as_ref().expect("a pass is open").buffer)
    }

    /// [`commands`](Self::commands) for a dispatch, and [`pass_commands`](Self::pass_commands) for a draw.
    #[inline]
    pub(crate) fn commands_at(&self, point: PipelineBindPoint) -> Commands<'_> {
        if point == PipelineBindPoint::GRAPHICS { self.pass_commands() } else { self.commands() }
    }

    /// Orders an operation that is no draw after the work that it conflicts with. It goes ahead
    /// of an open pass if it can, and otherwise ends the pass.
    pub(crate) fn order(&mut self, uses: &Uses) -> Result<()> {
        self.frame()?;
        if self.ends_pass(uses) {
            self.end_pass();
        }
        if self.unordered.conflict(uses) {
            self.barrier();
        }
        self.unordered.add(uses);
        self.note(uses, self.outside);
        Ok(())
    }

    /// Whether an operation conflicts with an open pass.
    #[inline]
    pub(crate) fn ends_pass(&mut self, uses: &Uses) -> bool {
        self.pass.is_some() && self.in_pass.conflict(uses)
    }

    /// Whether an operation conflicts with nothing in this submission.
    pub(crate) fn is_independent(&mut self, uses: &Uses) -> bool {
        !(self.unordered.conflict(uses) || self.in_pass.conflict(uses) || self.ordered.conflict(uses))
    }

    /// Orders a transfer, in the prologue if it can, where it costs no barrier of its own.
    pub(crate) fn order_early(&mut self, uses: &Uses) -> Result<Commands<'_>> {
        if !self.is_independent(uses) {
            self.order(uses)?;
            return Ok(self.commands());
        }
        self.frame()?;
        self.prologue_used = true;
        self.ordered.add(uses);
        self.note(uses, PROLOGUE);
        Ok(self.buffer(PROLOGUE))
    }

    /// Orders a draw. If no pass is open, or the draw conflicts with the open one, `open` must
    /// begin rendering to `attachments`, and the result is true.
    #[inline]
    pub(crate) fn order_draw(
        &mut self,
        uses: &Uses,
        attachments: &Uses,
        open: impl FnOnce(Commands<'_>),
    ) -> Result<bool> {
        if self.pass.as_ref().is_some_and(|pass| pass.feeds_back) || self.ends_pass(uses) {
            self.end_pass();
        }
        let opens = self.pass.is_none();
        if opens {
            let buffer = self.frame()?.pool.begin()?;
            self.pass = Some(Pass {
                buffer,
                needs_barrier: false,
                feeds_back: attachments.writes_any_of(uses),
                epilogue: None,
            });
            self.statistics.passes += 1;
            self.passes += 1;
            open(self.pass_commands());
            self.join_pass(Uses::new().append(uses).append(attachments));
        } else {
            self.join_pass(uses);
        }
        Ok(opens)
    }

    #[inline]
    fn join_pass(&mut self, uses: &Uses) {
        let pass = self.pass.as_mut().expect("a pass is open");
        pass.needs_barrier = pass.needs_barrier || self.unordered.conflict(uses);
        self.in_pass.add(uses);
        let buffer = pass.buffer;
        self.note(uses, buffer);
    }

    /// Adds `uses` to those of the open pass, for its epilogue, unless they conflict with it.
    pub(crate) fn join_open_pass(&mut self, uses: &Uses) -> bool {
        let joins = self.pass.is_some() && !self.in_pass.conflict(uses);
        if joins {
            self.join_pass(uses);
        }
        joins
    }

    pub(crate) fn pass_is_open(&self) -> bool {
        self.pass.is_some()
    }

    /// Sets how the open pass is ended, whoever ends it.
    pub(crate) fn set_epilogue(&mut self, epilogue: Epilogue) {
        self.pass.as_mut().expect("a pass is open").epilogue = Some(epilogue);
    }

    /// Ends the pass, if one is open.
    pub(crate) fn end_pass(&mut self) {
        let Some(pass) = self.pass.take() else { return };
        if pass.needs_barrier {
            self.barrier();
        }
        self.outside = pass.buffer;
        match pass.epilogue {
            Some(epilogue) => epilogue(self.commands()),
            None => self.commands().end_rendering(),
        }
        self.unordered.take_from(&mut self.in_pass);
    }

    /// Orders all work so far in [`commands`](Self::commands) before all that follows there.
    pub(crate) fn barrier(&mut self) {
        self.statistics.barriers += 1;
        if !self.omits_barriers {
            self.commands().barrier();
        }
        self.ordered.take_from(&mut self.unordered);
        if let Some(pass) = &mut self.pass {
            pass.needs_barrier = false;
        }
    }

    #[inline]
    fn note(&mut self, uses: &Uses, buffer: usize) {
        self.operations += 1;
        if self.device.has_labels() {
            self.buffer(buffer).set_labels(&self.labels);
        }
        if let (Some(checker), Some(frame)) = (&mut self.checker, &self.frame) {
            checker.note(uses, buffer, frame.pool.commands(buffer).barriers());
        }
    }

    /// Device memory with undefined contents, until the end of the submission.
    pub(crate) fn scratch(&mut self, len: u64) -> acquire::Result<Slice> {
        let device = self.device.clone();
        acquire::room_for(len, self.frame()?.scratch.allocate(&device, len, Buffer::ALIGNMENT))
    }

    /// Memory that the CPU fills now and the GPU reads, until the end of the submission.
    pub(crate) fn staging(&mut self, len: u64, alignment: u64) -> Result<(Slice, &mut [u8])> {
        let device = self.device.clone();
        self.frame()?.staging.allocate_mapped(&device, len, alignment)
    }

    /// A copy of `bytes` that can be bound or copied from, until the end of the submission.
    pub(crate) fn stage(&mut self, bytes: &[u8]) -> Result<Slice> {
        let (slice, room) = self.staging(bytes.len() as u64, Buffer::ALIGNMENT)?;
        room.copy_from_slice(bytes);
        Ok(slice)
    }

    /// A zeroed word. A code that a shader stores there becomes a fault of `operation`.
    pub(crate) fn fault_word(&mut self, operation: u64) -> Result<Slice> {
        if let Some(&(last, word)) = self.frame()?.fault_words.last()
            && last == operation
        {
            return Ok(word);
        }
        let (word, bytes) = self.staging(4, 4)?;
        bytes.fill(0);
        self.frame()?.fault_words.push((operation, word));
        Ok(word)
    }

    /// Binds what push constants leave of two argument blocks, for a dispatch or for a draw in the open pass.
    #[inline]
    pub(crate) fn bind_argument_blocks(
        &mut self,
        point: PipelineBindPoint,
        layout: &PipelineLayout,
        blocks: [&[u32]; 2],
    ) -> Result<()> {
        let pass = self.pass.as_ref().filter(|_| point == PipelineBindPoint::GRAPHICS);
        let buffer = pass.map_or(self.outside, |pass| pass.buffer);
        let frame = self.frame.as_mut().expect("an operation has begun");
        let blocks = (blocks.map(bytemuck::cast_slice), pass.is_none());
        let (set, offsets) = frame.arguments.place(&self.device, &self.argument_layout, blocks)?;
        frame.pool.commands(buffer).bind_arguments(point, layout, set, offsets);
        Ok(())
    }

    /// Whether the GPU should start on what has been recorded, while `to_come` more operations are.
    #[inline]
    pub(crate) fn should_submit(&self, to_come: usize) -> bool {
        const MOST_OPERATIONS: u32 = 4096;
        const MOST_BYTES: u64 = 16 << 20;
        // Without loops, that is about ten billion instructions. Windows resets a GPU whose submission takes 2 s.
        const MOST_LOAD: u64 = 1 << 29;
        // The first submission after a fence is small, since the GPU may have nothing to do.
        let growth = self.unfenced.min(2);
        // Ending a pass costs more than a submission does, unless it is one of many.
        let enough = (32 << (2 * growth)).max(if self.pass.is_some() { 1024 } else { 0 });
        // A submission takes as long as recording dozens of operations, and the last few can wait for the flush.
        (self.operations >= enough && to_come >= 64)
            || self.passes >= 16 << growth
            || self.load >= MOST_LOAD
            || self.operations >= MOST_OPERATIONS
            || self.frame.as_ref().is_some_and(|frame| frame.transient_bytes() > MOST_BYTES)
    }

    /// Whether one operation has staged so much that it should let the GPU take that before it goes on.
    pub(crate) fn is_congested(&self) -> bool {
        self.frame.as_ref().is_some_and(|frame| frame.transient_bytes() > 64 << 20)
    }

    /// What waits for the submission `serial`, which is made if it has not been. `None` if it has finished.
    pub(crate) fn waiter(&mut self, serial: Serial) -> Result<Option<Waiter>> {
        if serial == self.device.recording() {
            self.submit()?;
        }
        Ok(self.flight.waiter(serial))
    }

    /// Submits what has been recorded. Scratch and staging memory end with it.
    pub(crate) fn submit(&mut self) -> Result<()> {
        self.end_pass();
        let Some(mut frame) = self.frame.take() else { return Ok(()) };
        let _span = tracing::debug_span!(
            "host submit",
            operations = self.operations,
            barriers = frame.pool.barriers().sum::<u32>()
        )
        .entered();
        let uploads = std::mem::take(&mut self.prologue_used) && !self.omits_barriers;
        if frame.arguments.upload(frame.pool.commands(PROLOGUE)) || uploads {
            frame.pool.commands(PROLOGUE).barrier();
        }
        let last = frame.pool.commands(self.outside);
        last.barrier_for_host();
        if let Some(timestamps) = &frame.timestamps {
            timestamps.stop(last);
            frame.sent = std::time::Instant::now();
        }
        self.ordered.clear();
        self.unordered.clear();
        (self.operations, self.passes, self.load) = (0, 0, 0);
        self.unfenced = self.unfenced.saturating_add(1);
        self.statistics.submissions += 1;
        let checked = self.checker.as_mut().map_or(Ok(()), |checker| checker.finish(frame.pool.barriers()));
        let submitted = self.device.submit(&mut frame.pool).inspect_err(|error| self.broken = Some(error.clone()))?;
        self.latest = Some((submitted.clone(), false));
        self.flight.launch(submitted, frame);
        checked
    }

    /// Submits after the frontend's semaphore `wait`, and then signals its `signal`.
    pub(crate) fn submit_between(&mut self, wait: Option<Semaphore>, signal: Option<Semaphore>) -> Result<()> {
        let pool = &mut self.frame()?.pool;
        (pool.wait, pool.signal) = (wait, signal);
        self.submit()
    }

    /// Submits, and waits until everything has finished.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.submit()?;
        self.latest.as_ref().map_or(Ok(()), |(latest, _)| self.flight.wait(latest))
    }

    /// Submits, and gives a fence for everything, unless an earlier fence has seen it all finish.
    pub(crate) fn fence(&mut self) -> Result<Option<HostFence>> {
        self.submit()?;
        self.unfenced = 0;
        let Some((submitted, fenced)) = &mut self.latest else { return Ok(None) };
        let done = std::mem::replace(fenced, true) && submitted.serial <= self.device.finished();
        Ok((!done).then(|| HostFence { flight: self.flight.clone(), submitted: submitted.clone() }))
    }
}
