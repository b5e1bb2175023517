//! The locks and threads of the scheduler. Tests put a model checker's in their place.

#[cfg(test)]
pub(super) use super::tests::model::{Condvar, JoinHandle, Mutex, MutexGuard, ThreadId, current, is_modelled, spawn};
#[cfg(not(test))]
pub(super) use real::*;

pub(super) mod real {
    pub use parking_lot::{Mutex, MutexGuard};
    pub use std::thread::{JoinHandle, ThreadId};
    use std::time::Duration;

    #[derive(Default)]
    pub struct Condvar(parking_lot::Condvar);

    impl Condvar {
        /// Sleeps until it is notified, or for `limit` at most.
        pub fn wait<'a, T>(&self, mut guard: MutexGuard<'a, T>, limit: Option<Duration>) -> MutexGuard<'a, T> {
            match limit {
                Some(limit) => drop(self.0.wait_for(&mut guard, limit)),
                None => self.0.wait(&mut guard),
            }
            guard
        }

        pub fn notify_all(&self) {
            self.0.notify_all();
        }
    }

    pub fn current() -> ThreadId {
        std::thread::current().id()
    }

    #[cfg(not(test))]
    pub const fn is_modelled() -> bool {
        false
    }

    pub fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
        // Drivers compile shaders on the thread that asks, and need a main thread's stack to do it.
        std::thread::Builder::new().name(name.into()).stack_size(8 << 20).spawn(run)
    }
}
