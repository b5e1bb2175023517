//! What each thread did when, for the report and for Perfetto.

use crate::spans::staleness;
use doorbell::SubmissionId;
use doorbell::inspect::{Observer, Preparation};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::ops::Range;
use std::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Lane {
    Guest,
    Processor,
    Gpu,
}

impl Lane {
    pub const ALL: [Self; 3] = [Self::Guest, Self::Processor, Self::Gpu];

    pub fn name(self) -> &'static str {
        ["guest", "command processor", "GPU"][self as usize]
    }
}

/// One stretch of work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub lane: Lane,
    pub name: String,
    /// From the start of the replay.
    pub start_us: f64,
    pub length_us: f64,
    /// For a preparation that was repeated, or is a repeat: why.
    pub repeated: Option<String>,
}

pub struct Timeline {
    began: Instant,
    slices: Mutex<Vec<Slice>>,
}

impl Timeline {
    pub fn new() -> Self {
        Self { began: Instant::now(), slices: Mutex::default() }
    }

    pub fn add(&self, lane: Lane, name: String, time: &Range<Instant>, repeated: Option<String>) {
        let [start_us, length_us] =
            [time.start - self.began, time.end - time.start].map(|time| time.as_nanos() as f64 / 1e3);
        self.slices.lock().push(Slice { lane, name, start_us, length_us, repeated });
    }

    pub fn take(&self) -> Vec<Slice> {
        std::mem::take(&mut self.slices.lock())
    }
}

impl Observer for Timeline {
    fn prepared(&self, submission: SubmissionId, preparation: &Preparation) {
        let lane = if preparation.on_processor { Lane::Processor } else { Lane::Guest };
        self.add(lane, format!("prepare {submission}"), &preparation.time, preparation.stale.map(staleness));
    }

    fn ran(&self, submission: SubmissionId, time: Range<Instant>) {
        self.add(Lane::Processor, format!("run {submission}"), &time, None);
    }
}

/// The events of one replay in Chrome's trace format, which Perfetto opens. Each replay shows as a process.
pub fn trace_events<'a>(process: u64, capture: &str, slices: &'a [Slice]) -> impl Iterator<Item = Value> + 'a {
    let label = move |what: &str, thread: usize, name: &str| json!({"ph": "M", "name": what, "pid": process, "tid": thread, "args": {"name": name}});
    let threads = Lane::ALL.map(|lane| label("thread_name", lane as usize + 1, lane.name()));
    let event = move |slice: &Slice| {
        json!({"ph": "X", "name": slice.name, "pid": process, "tid": slice.lane as usize + 1, "ts": slice.start_us, "dur": slice.length_us,
            "args": {"prepared again": slice.repeated}})
    };
    [label("process_name", 0, capture)].into_iter().chain(threads).chain(slices.iter().map(event))
}
