//! Takes workgroups from a job, and their waves in turn.
//!
//! A wave runs until it ends, reaches a barrier or has looped for a while, since it may be waiting
//! for another. If no wave has ended for long, the worker starts a further workgroup beside those
//! that it has, since they may be waiting for a later one.

use std::sync::atomic::AtomicU32;

use super::frame::{Frame, ROW, Row, Surroundings, zero};
use super::memory::Pages;
use super::{Executable, Exit, Job};
use crate::abi::{FaultKind, LOOP_BUDGET};

/// How often a wave goes round its loops before another has a turn.
const TURN: u32 = 256;
/// Work is counted in steps, and a segment costs this many beside its own.
const SEGMENT_WORK: u64 = 8;
/// The work after which a dispatch is worth other threads: some tens of microseconds.
const BRIEF_WORK: u64 = 1 << 13;
/// The work with no wave ending after which a further workgroup is started.
const STALL_WORK: u64 = 1 << 21;
/// The work with no wave ending that is a fault: some seconds. It bounds what many waves that each
/// stay within [`LOOP_BUDGET`] can take together.
const WORK_BUDGET: u64 = 1 << 30;
/// The most workgroups that a worker holds at once, and the most bytes that all but one may take.
const MAX_RESIDENT: usize = 64;
const MAX_RESIDENT_BYTES: usize = 256 << 20;

/// What one thread needs to run jobs. It keeps its storage from one to the next.
#[derive(Default)]
pub struct Worker {
    /// Those that are running come first.
    groups: Vec<Group>,
}

#[derive(Default)]
struct Group {
    id: [u32; 3],
    lds: Vec<AtomicU32>,
    waves: Vec<Wave>,
    /// Whether its frames have been set up for this job.
    ready: bool,
}

#[derive(Default)]
struct Wave {
    frame: Frame,
    segment: usize,
    state: State,
    loops: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    Running,
    AtBarrier,
    #[default]
    Ended,
}

#[derive(Default)]
struct Work {
    done: u64,
    /// What had been done when a wave last ended.
    at_last_end: u64,
}

impl Worker {
    /// Runs workgroups until the job has no more, or has faulted.
    pub fn run(&mut self, job: &Job) {
        self.run_for(job, u64::MAX);
    }

    /// Runs whole workgroups for about as long as it takes to wake a thread, and says whether the job is over.
    pub fn run_briefly(&mut self, job: &Job) -> bool {
        self.run_for(job, BRIEF_WORK);
        job.fault.get().is_some() || !job.has_groups_left()
    }

    fn run_for(&mut self, job: &Job, enough: u64) {
        self.groups.iter_mut().for_each(|group| group.ready = false);
        if let Err(fault) = self.try_run(job, enough) {
            job.fault.get_or_init(|| fault);
        }
        self.groups.truncate(1);
    }

    fn try_run(&mut self, job: &Job, enough: u64) -> Result<(), FaultKind> {
        let (mut pages, mut work) = (Pages::default(), Work::default());
        let most = (MAX_RESIDENT_BYTES / job.executable.group_bytes()).clamp(1, MAX_RESIDENT);
        let mut running = 0;
        while job.fault.get().is_none() && (running > 0 || work.done < enough) {
            let stalled = work.done - work.at_last_end;
            if stalled > WORK_BUDGET {
                return Err(FaultKind::LoopBudget);
            }
            if stalled >= running as u64 * STALL_WORK && running < most {
                if let Some(id) = job.take_group() {
                    self.groups.resize_with(self.groups.len().max(running + 1), Group::default);
                    self.groups[running].start(job, id, &mut pages);
                    running += 1;
                } else if running == 0 {
                    break;
                }
            }
            for index in (0..running).rev() {
                if self.groups[index].take_turns(job, &mut pages, &mut work)? {
                    running -= 1;
                    self.groups.swap(index, running);
                }
            }
        }
        Ok(())
    }
}

impl Executable {
    fn group_bytes(&self) -> usize {
        let shape = self.shape;
        let frame = size_of::<Row>() * shape.rows + 8 * shape.scalars + 4 * shape.scratch * ROW * shape.halves;
        self.waves as usize * frame + self.lds_bytes as usize
    }
}

impl Group {
    fn start(&mut self, job: &Job, id: [u32; 3], pages: &mut Pages) {
        let Executable { setup, shape, waves, lds_bytes, .. } = job.executable;
        self.id = id;
        zero(&mut self.lds, *lds_bytes as usize / 4);
        self.waves.resize_with(*waves as usize, Wave::default);
        let around = &mut Surroundings::new(job, id, &self.lds, pages);
        for (number, wave) in self.waves.iter_mut().enumerate() {
            (wave.segment, wave.state, wave.loops) = (0, State::Running, 0);
            let frame = &mut wave.frame;
            zero(&mut frame.scratch, shape.scratch * ROW * shape.halves);
            if !self.ready {
                (frame.halves, frame.wave) = (shape.halves, number);
                frame.rows.resize(shape.rows.max(frame.rows.len()), Row::default());
                frame.scalars.resize(shape.scalars.max(frame.scalars.len()), 0);
                setup.iter().for_each(|step| step(frame, around));
            }
        }
        self.ready = true;
    }

    /// Gives each wave a turn, and says whether all have ended.
    fn take_turns(&mut self, job: &Job, pages: &mut Pages, work: &mut Work) -> Result<bool, FaultKind> {
        let around = &mut Surroundings::new(job, self.id, &self.lds, pages);
        for wave in self.waves.iter_mut().filter(|wave| wave.state == State::Running) {
            wave.state = wave.run(job.executable, around, work)?;
        }
        if self.waves.iter().all(|wave| wave.state != State::Running) {
            self.waves
                .iter_mut()
                .filter(|wave| wave.state == State::AtBarrier)
                .for_each(|wave| wave.state = State::Running);
        }
        Ok(self.waves.iter().all(|wave| wave.state == State::Ended))
    }
}

impl<'a> Surroundings<'a> {
    fn new(job: &'a Job<'a>, group: [u32; 3], lds: &'a [AtomicU32], pages: &'a mut Pages) -> Self {
        Self { launch: &job.launch, group, lds, memory: &job.memory, pages, fault: None }
    }
}

impl Wave {
    fn run(&mut self, executable: &Executable, around: &mut Surroundings, work: &mut Work) -> Result<State, FaultKind> {
        loop {
            let segment = &executable.segments[self.segment];
            for step in &segment.steps {
                step(&mut self.frame, around);
            }
            work.done += segment.steps.len() as u64 + SEGMENT_WORK;
            if let Some(fault) = around.fault {
                return Err(fault);
            }
            match segment.exit {
                Exit::Jump(target) => self.segment = target,
                Exit::Branch { condition, then, otherwise } => {
                    self.segment = if self.frame.scalars[condition] & 1 == 1 { then } else { otherwise };
                }
                Exit::Repeat(target) => {
                    (self.segment, self.loops) = (target, self.loops + 1);
                    if self.loops > LOOP_BUDGET {
                        return Err(FaultKind::LoopBudget);
                    } else if self.loops.is_multiple_of(TURN) {
                        return Ok(State::Running);
                    }
                }
                Exit::Barrier(next) => {
                    self.segment = next;
                    return Ok(State::AtBarrier);
                }
                Exit::Return => {
                    work.at_last_end = work.done;
                    return Ok(State::Ended);
                }
            }
        }
    }
}
