//! The scheduler's locks and threads, as shuttle's inside [`explore`] and as the real ones elsewhere.

use crate::command_processor::sync::real;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

thread_local! {
    /// Shuttle runs all of a model's threads as coroutines of the one that started it.
    static MODELLED: Cell<bool> = const { Cell::new(false) };
}

pub fn is_modelled() -> bool {
    MODELLED.get()
}

/// Runs `test` under so many seeded schedules. A deadlock or a lost wake-up fails it.
pub fn explore(schedules: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut config = shuttle::Config::new();
    config.stack_size = 1 << 20;
    config.failure_persistence = shuttle::FailurePersistence::None;
    MODELLED.set(true);
    shuttle::Runner::new(shuttle::scheduler::RandomScheduler::new_from_seed(1, schedules), config).run(test);
    MODELLED.set(false);
}

pub enum Either<R, M> {
    Real(R),
    Model(M),
}
use Either::{Model, Real};

pub type Mutex<T> = Either<real::Mutex<T>, shuttle::sync::Mutex<T>>;
pub type MutexGuard<'a, T> = Either<real::MutexGuard<'a, T>, shuttle::sync::MutexGuard<'a, T>>;
pub type Condvar = Either<real::Condvar, shuttle::sync::Condvar>;
pub type JoinHandle<T> = Either<real::JoinHandle<T>, shuttle::thread::JoinHandle<T>>;

#[derive(PartialEq)]
pub struct ThreadId(real::ThreadId, Option<shuttle::thread::ThreadId>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        if is_modelled() { Model(shuttle::sync::Mutex::new(value)) } else { Real(real::Mutex::new(value)) }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        match self {
            Real(mutex) => Real(mutex.lock()),
            Model(mutex) => Model(mutex.lock().unwrap()),
        }
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Real(guard) => guard,
            Model(guard) => guard,
        }
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        match self {
            Real(guard) => guard,
            Model(guard) => guard,
        }
    }
}

impl Default for Condvar {
    fn default() -> Self {
        if is_modelled() { Model(Default::default()) } else { Real(Default::default()) }
    }
}

impl Condvar {
    /// A model never times out, so nothing that polls can hide a lost wake-up.
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>, limit: Option<Duration>) -> MutexGuard<'a, T> {
        match (self, guard) {
            (Real(condvar), Real(guard)) => Real(condvar.wait(guard, limit)),
            (Model(condvar), Model(guard)) => Model(condvar.wait(guard).unwrap()),
            _ => panic!("a lock has left its model"),
        }
    }

    pub fn notify_all(&self) {
        match self {
            Real(condvar) => condvar.notify_all(),
            Model(condvar) => condvar.notify_all(),
        }
    }
}

impl<T> JoinHandle<T> {
    pub fn join(self) -> std::thread::Result<T> {
        match self {
            Real(thread) => thread.join(),
            Model(thread) => thread.join(),
        }
    }
}

pub fn current() -> ThreadId {
    ThreadId(real::current(), is_modelled().then(|| shuttle::thread::current().id()))
}

pub fn spawn(name: &str, run: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
    if is_modelled() { Ok(Model(shuttle::thread::spawn(run))) } else { real::spawn(name, run).map(Real) }
}
