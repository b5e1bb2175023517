//! What the command processor tells a capture, and what a replay tells it back.

use super::tape::Tape;
use crate::frames::Frames;
use cp::{Entry, Log, Statistics, SubmissionId};
use parking_lot::Mutex;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

pub(crate) struct QueueLog {
    pub tape: Arc<Tape>,
    pub frames: Frames,
    /// In a replay: the times that each submission stored live, and has yet to store here.
    live_times: Mutex<HashMap<SubmissionId, VecDeque<u64>>>,
}

impl QueueLog {
    pub fn new(frames: Frames) -> Self {
        Self { tape: Arc::default(), frames, live_times: Mutex::default() }
    }

    pub fn expect_timestamp(&self, submission: SubmissionId, value: u64) {
        self.live_times.lock().entry(submission).or_default().push_back(value);
    }

    fn live_time(&self, submission: SubmissionId) -> Option<u64> {
        let mut all = self.live_times.lock();
        let times = all.get_mut(&submission)?;
        let time = times.pop_front();
        if times.is_empty() {
            all.remove(&submission);
        }
        time
    }
}

impl Log for QueueLog {
    fn is_listening(&self) -> bool {
        self.tape.is_on()
    }

    fn note(&self, entry: Entry<'_>) {
        self.tape.note_entry(entry);
    }

    fn flipped(&self, so_far: &Statistics) {
        self.frames.reach_flip(so_far);
    }

    fn timestamp(&self, submission: SubmissionId, now: u64) -> u64 {
        let time = self.live_time(submission).unwrap_or(now);
        self.tape.note_timestamp(submission, time);
        time
    }
}
