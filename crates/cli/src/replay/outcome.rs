//! What one replay came to. Its JSON is the line that `--json` prints.

use crate::Status;
use crate::names::printable;
use doorbell::replay::{Frame, Replay};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckOutcome {
    pub name: String,
    pub ok: bool,
    /// How many elements were out of tolerance.
    pub outliers: u64,
    /// For a failed check: what is wrong, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FrameTimes {
    pub wall_ms: f64,
    pub guest_ms: f64,
    pub cp_ms: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub capture: String,
    pub ok: bool,
    pub error: Option<String>,
    pub backend: Option<String>,
    pub adapter: Option<String>,
    pub checks: Vec<CheckOutcome>,
    pub submissions: u64,
    pub draws: u64,
    pub dispatches: u64,
    pub prepared_again: u64,
    pub prepared_on_cp: u64,
    pub unbounded: u64,
    pub barriers: u64,
    pub passes: u64,
    pub translations: u64,
    pub pipelines: u64,
    pub image_loads: u64,
    pub image_stores: u64,
    /// Dispatches that the interpreter ran, though the backend is an adapter.
    pub interpreted: u64,
    /// Draws that `--skip-uncompiled` left out.
    pub skipped_draws: u64,
    pub frames: Vec<FrameTimes>,
    /// The wall times of the slowest frame, and of the slowest but for one in a hundred.
    pub worst_frame_ms: Option<f64>,
    pub p99_frame_ms: Option<f64>,
    /// The whole replay, with opening the device and reading the file.
    pub seconds: f64,
}

impl Outcome {
    /// A replay that gave no results.
    pub fn lost(capture: &std::path::Path, error: String) -> Self {
        Self { capture: capture.to_string_lossy().into_owned(), error: Some(error), ..Self::default() }
    }

    /// Takes the backend, the counts and the times from a replay that has ended.
    pub fn note(&mut self, replay: &Replay) {
        let adapter = replay.gpu().device().map(|device| device.info().name);
        self.backend = Some(if adapter.is_some() { "gpu" } else { "cpu" }.into());
        self.adapter = adapter.or(Some("CPU".into()));
        let counts = replay.gpu().statistics();
        (self.submissions, self.draws, self.dispatches) = (counts.submissions, counts.draws, counts.dispatches);
        (self.prepared_again, self.prepared_on_cp, self.unbounded) =
            (counts.prepared_again, counts.prepared_on_cp, counts.unbounded);
        let host = replay.gpu().host_totals();
        (self.barriers, self.passes, self.interpreted) = (host.barriers, host.passes, host.interpreted);
        (self.translations, self.pipelines) = (host.translations, host.pipelines);
        (self.image_loads, self.image_stores) = (host.image_loads, host.image_stores);
        self.skipped_draws = host.skipped_draws;
        let ms = |time: std::time::Duration| time.as_nanos() as f64 / 1e6;
        let times = |frame: &Frame| FrameTimes {
            wall_ms: ms(frame.wall),
            guest_ms: ms(frame.guest),
            cp_ms: ms(frame.processor),
        };
        self.frames = replay.frames().iter().map(times).collect();
        let mut walls: Vec<f64> = self.frames.iter().map(|frame| frame.wall_ms).collect();
        walls.sort_by(f64::total_cmp);
        self.worst_frame_ms = walls.last().copied();
        self.p99_frame_ms = walls.iter().rev().nth(walls.len() / 100).copied();
    }

    pub fn status(&self) -> Status {
        match (&self.error, self.ok) {
            (Some(_), _) => Status::Error,
            (None, false) => Status::CheckFailed,
            (None, true) => Status::Passed,
        }
    }

    /// The first of a capture's replays that came out worst.
    pub fn worst(replays: &[Self]) -> Option<&Self> {
        replays.iter().rev().max_by_key(|replay| replay.status())
    }

    /// A line for each failed check.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        self.checks.iter().filter_map(|check| Some(printable(&format!("{}: {}", check.name, check.failure.as_ref()?))))
    }

    /// The median of each time over the second half of the frames: the first frames pay for set-up.
    pub fn steady_frame(&self) -> Option<FrameTimes> {
        let later = &self.frames[self.frames.len() / 2..];
        let median = |time: fn(&FrameTimes) -> f64| {
            let mut times: Vec<f64> = later.iter().map(time).collect();
            times.sort_by(f64::total_cmp);
            times.get(times.len() / 2).copied()
        };
        Some(FrameTimes {
            wall_ms: median(|frame| frame.wall_ms)?,
            guest_ms: median(|frame| frame.guest_ms)?,
            cp_ms: median(|frame| frame.cp_ms)?,
        })
    }
}
