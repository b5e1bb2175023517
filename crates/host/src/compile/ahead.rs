//! Starting to compile what operations will need, before their turn comes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cp::{Arenas, Dispatch, Operation};
use parking_lot::Mutex;

use super::workers::Workers;
use super::{Compiler, Wanted};

/// How often the driver's cache is saved while shaders keep coming, for a process that is killed.
const SAVE_PERIOD: Duration = Duration::from_secs(30);

/// A job's errors are dropped: the operation that needs its result meets them again.
pub(crate) struct Ahead {
    compiler: Arc<Compiler>,
    workers: Workers,
    saved: Mutex<Instant>,
}

impl Ahead {
    pub(crate) fn new(compiler: Arc<Compiler>) -> Self {
        Self { compiler, workers: Workers::new(), saved: Mutex::new(Instant::now()) }
    }

    pub(crate) fn spawn(&self, job: impl FnOnce(&Compiler) + Send + 'static) {
        let compiler = self.compiler.clone();
        self.workers.spawn(move || job(&compiler));
    }

    /// Starts on the shaders and pipelines of `operations` that nobody has asked for yet.
    pub(crate) fn look_at(&self, operations: &[Operation], arenas: &Arenas) {
        for operation in operations {
            if let Operation::Dispatch(dispatch) = operation {
                self.dispatch(dispatch, arenas);
            }
        }
        let mut saved = self.saved.lock();
        if saved.elapsed() > SAVE_PERIOD {
            *saved = Instant::now();
            self.spawn(Compiler::save);
        }
    }

    fn dispatch(&self, Dispatch { program, arguments, .. }: &Dispatch, arenas: &Arenas) {
        if !arguments.traced.descriptors.of(&arenas.trace.descriptors).is_empty() {
            return;
        }
        let variant = Wanted::new(program, arguments, arenas, &[]).to_owned();
        if self.compiler.shaders.is_new(&variant) {
            self.spawn(move |compiler| {
                if let Ok(shader) = compiler.shader(&variant) {
                    let _ = compiler.compute_pipeline(&shader, || compiler.layout(None));
                }
            });
        }
    }
}
