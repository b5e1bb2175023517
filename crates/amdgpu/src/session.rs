//! What one run is given, and what its devices share.

use crate::chip::Chip;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

/// What [`run`](crate::run) gives its program.
#[derive(Clone)]
pub struct Options {
    /// The part that the driver sees.
    pub chip: Chip,
    /// The backend and the like. Its guest and its response to faults are ignored.
    pub config: doorbell::Config,
    /// Where to write a capture of the first process that submits work.
    pub capture: Option<PathBuf>,
    /// The frames that it is to hold, counted from 0. A frame ends where the program presents a picture.
    pub frames: RangeInclusive<u64>,
}

/// Why the program could not be run to its end on the device.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program did not start.
    #[error("cannot run {0}: {1}")]
    Start(String, std::io::Error),
    /// The system refused a file, socket or thread.
    #[error("cannot set up the virtual device: {0}")]
    System(#[from] std::io::Error),
    /// Doorbell has no backend, or could not write the capture.
    #[error(transparent)]
    Gpu(#[from] doorbell::Error),
    /// A capture was asked for, and there is nothing to put in it.
    #[error("the program submitted no work, so no capture was written")]
    NoWork,
    /// The program ended before the first frame that was to be captured.
    #[error("the program presented only {0} frames, so no capture was written")]
    TooFewFrames(u64),
}

pub(crate) type Report = Box<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Session {
    pub options: Options,
    pub name: String,
    pub report: Report,
    /// Whether a device has taken the capture for its own.
    pub is_capture_taken: AtomicBool,
    pub first_error: Mutex<Option<Error>>,
    reported: Mutex<HashSet<String>>,
}

impl Session {
    pub fn new(options: Options, name: String, report: Report) -> Self {
        let (is_capture_taken, first_error, reported) = Default::default();
        Self { options, name, report, is_capture_taken, first_error, reported }
    }

    pub fn note<T>(&self, result: Result<T, impl Into<Error>>) -> Option<T> {
        result.map_err(|error| _ = self.first_error.lock().get_or_insert(error.into())).ok()
    }

    /// Reports `text`, unless it has been reported before.
    pub fn report_once(&self, text: String) {
        if self.reported.lock().insert(text.clone()) {
            (self.report)(&text);
        }
    }
}
