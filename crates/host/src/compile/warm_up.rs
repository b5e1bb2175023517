//! Compiling a title's journal before the title needs it.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex};

use super::Compiler;
use super::journal::{Entry, Journal};
use super::pipelines::Occasion;
use super::workers::Urgency;
use crate::{Error, HostBackend};

/// How far a warm-up has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WarmUp {
    /// The pipelines that have been dealt with.
    pub done: usize,
    /// All that the journal has.
    pub total: usize,
}

struct Backlog {
    waiting: VecDeque<Entry>,
    progress: WarmUp,
}

/// The title that a backend runs.
pub(super) struct Title {
    pub journal: Journal,
    /// Read by whichever thread comes first.
    backlog: OnceLock<Mutex<Backlog>>,
    advanced: Condvar,
}

/// Counts an entry as done when it is dropped, even by a panic.
struct Turn<'a>(&'a Title);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.backlog().lock().progress.done += 1;
        self.0.advanced.notify_all();
    }
}

impl Title {
    fn backlog(&self) -> &Mutex<Backlog> {
        self.backlog.get_or_init(|| {
            let waiting = VecDeque::from(self.journal.read());
            Mutex::new(Backlog { progress: WarmUp { done: 0, total: waiting.len() }, waiting })
        })
    }

    pub(super) fn save(&self) {
        // What is on disk must be known, so that it is not written again.
        self.backlog();
        self.journal.save();
    }
}

impl Compiler {
    /// Compiles the journal an entry a job, so that other jobs get their turns, until it is done or `cancelled`.
    fn warm(self: &Arc<Self>, urgency: Urgency, cancelled: Arc<AtomicBool>) {
        self.spawn(urgency, move |compiler| {
            let Some(title) = compiler.title.get().filter(|_| !cancelled.load(Ordering::Relaxed)) else { return };
            let Some(entry) = title.backlog().lock().waiting.pop_front() else { return };
            let _turn = Turn(title);
            compiler.warm(urgency, cancelled);
            if let Some(key) = entry.key() {
                // A fault is for the operation that needs the pipeline, if one ever does.
                let _ = compiler.pipeline(&key.map(|variant| compiler.settle(variant)), Occasion::WarmUp);
            }
        });
    }
}

impl HostBackend {
    /// Names the title that runs, once. From then on the programs and pipelines that it uses are kept in a journal in
    /// the cache folder, and those of its earlier runs are compiled in the background.
    pub fn set_title(&self, name: &str) -> Result<(), Error> {
        let compiler = &self.ahead.compiler;
        let Some(folder) = &compiler.cache_folder else { return Ok(()) };
        let title = Title { journal: Journal::new(folder, name), backlog: OnceLock::new(), advanced: Condvar::new() };
        compiler.title.set(title).map_err(|_| Error::TitleIsSet)?;
        compiler.warm(Urgency::Background, Arc::default());
        Ok(())
    }

    /// Compiles the title's journal on all cores, and calls `report` as it goes. If that breaks, this returns at once,
    /// and the rest is left to the background. With no title, or no journal, there is nothing to do.
    pub fn warm_up(&self, mut report: impl FnMut(WarmUp) -> ControlFlow<()>) -> WarmUp {
        let compiler = &self.ahead.compiler;
        let Some(title) = compiler.title.get() else { return WarmUp::default() };
        let (mut progress, cancelled) = (title.backlog().lock().progress, Arc::new(AtomicBool::new(false)));
        if progress.done < progress.total {
            compiler.warm(Urgency::Awaited, cancelled.clone());
        }
        while report(progress).is_continue() && progress.done < progress.total {
            let mut backlog = title.backlog().lock();
            title.advanced.wait_while(&mut backlog, |backlog| backlog.progress == progress);
            progress = backlog.progress;
        }
        cancelled.store(true, Ordering::Relaxed);
        progress
    }
}
