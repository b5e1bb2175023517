//! The counts and times of each frame, for an overlay.
//!
//! A frame's counts are taken as the command processor reaches its flip, and its time on the GPU is added when the flip
//! is delivered. So reading them takes none of the locks that recording holds.

use crate::gpu::{Gpu, Host};
use cp::Statistics;
use parking_lot::Mutex;
use std::collections::VecDeque;

use std::time::{Duration, Instant};

/// What happened from one flip to the next, on all queues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameStatistics {
    /// The frame's number, from 1. It is 0 before the first flip.
    pub number: u64,
    /// The time between the two flips.
    pub wall: Duration,
    /// The time inside `submit`, on all threads together.
    pub submitting: Duration,
    /// The time for which the command processor's thread was busy.
    pub busy: Duration,
    /// The time for which the host's GPU ran, if it has a clock.
    pub gpu: Duration,
    /// Submissions queued.
    pub submissions: u64,
    /// Draws run.
    pub draws: u64,
    /// Dispatches run.
    pub dispatches: u64,
    /// The host's barriers.
    pub barriers: u64,
    /// Its render passes.
    pub passes: u64,
    /// Pipelines that were made, which is where a stutter comes from.
    pub pipelines: u64,
    /// Times that part of an image was detiled or tiled back.
    pub image_conversions: u64,
}

impl FrameStatistics {
    /// One frame, from the totals at its two flips.
    fn between(first: &Self, second: &Self) -> Self {
        Self {
            number: second.number,
            wall: second.wall - first.wall,
            submitting: second.submitting - first.submitting,
            busy: second.busy - first.busy,
            gpu: second.gpu - first.gpu,
            submissions: second.submissions - first.submissions,
            draws: second.draws - first.draws,
            dispatches: second.dispatches - first.dispatches,
            barriers: second.barriers - first.barriers,
            passes: second.passes - first.passes,
            pipelines: second.pipelines - first.pipelines,
            image_conversions: second.image_conversions - first.image_conversions,
        }
    }
}

pub(crate) struct Frames {
    /// The counts at each flip that has been reached and not yet delivered.
    reached: Mutex<VecDeque<FrameStatistics>>,
    /// The totals at the last flip that was delivered, and its frame.
    delivered: Mutex<(FrameStatistics, FrameStatistics)>,
    began: Instant,
    #[cfg(feature = "host")]
    backend: Option<host::HostBackend>,
}

impl Frames {
    pub fn new(#[cfg_attr(not(feature = "host"), expect(unused_variables))] host: &Host) -> Self {
        Self {
            reached: Mutex::default(),
            delivered: Mutex::default(),
            began: Instant::now(),
            #[cfg(feature = "host")]
            backend: host.backend().cloned(),
        }
    }

    pub fn reach_flip(&self, so_far: &Statistics) {
        let &Statistics { submitting, busy, submissions, draws, dispatches, .. } = so_far;
        let totals = FrameStatistics { submitting, busy, submissions, draws, dispatches, ..self.host_counts() };
        self.reached.lock().push_back(totals);
    }

    pub fn deliver_flip(&self) {
        let Some(counts) = self.reached.lock().pop_front() else { return };
        let (last, frame) = &mut *self.delivered.lock();
        let totals =
            FrameStatistics { number: last.number + 1, wall: self.began.elapsed(), gpu: self.gpu_time(), ..counts };
        (*frame, *last) = (FrameStatistics::between(last, &totals), totals);
    }

    fn host_counts(&self) -> FrameStatistics {
        #[cfg(feature = "host")]
        if let Some(backend) = &self.backend {
            let (work, images) = (backend.statistics(), backend.image_statistics());
            return FrameStatistics {
                barriers: work.barriers,
                passes: work.passes,
                pipelines: backend.compile_statistics().pipelines,
                image_conversions: images.loads + images.stores,
                ..FrameStatistics::default()
            };
        }
        FrameStatistics::default()
    }

    fn gpu_time(&self) -> Duration {
        #[cfg(feature = "host")]
        if let Some(backend) = &self.backend {
            return backend.gpu_time();
        }
        Duration::ZERO
    }
}

impl Gpu {
    /// The counts and times of the frame that ended with the last [`Event::Flip`](crate::Event::Flip). It never waits.
    pub fn last_frame(&self) -> FrameStatistics {
        self.inner.log.frames.delivered.lock().1
    }
}
