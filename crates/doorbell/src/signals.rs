//! Keeping signal handlers from running under Doorbell's locks.
//!
//! A frontend's handler for a timer or a suspension may touch trapped memory, and the fault that follows needs those
//! locks. So Doorbell's threads take no such signals, and a frontend's thread gets its own once it leaves Doorbell.

#[cfg(not(unix))]
pub(crate) use other::Deferred;
#[cfg(unix)]
pub(crate) use unix::{Deferred, asynchronous, set_mask};

#[cfg(unix)]
mod unix {
    use libc::{SIG_BLOCK, SIG_SETMASK, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, c_int, sigset_t};

    /// Every signal but those that an instruction raises, which cannot wait.
    pub fn asynchronous() -> sigset_t {
        // SAFETY: the calls fill and change a local set.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigfillset(&mut set);
            for signal in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS] {
                libc::sigdelset(&mut set, signal);
            }
            set
        }
    }

    /// Changes this thread's mask, and gives the old one.
    pub fn set_mask(how: c_int, set: &sigset_t) -> sigset_t {
        // SAFETY: it reads one valid set and fills another.
        unsafe {
            let mut old = std::mem::zeroed();
            libc::pthread_sigmask(how, set, &mut old);
            old
        }
    }

    /// Holds this thread's signals back until it is dropped. Threads that are started meanwhile never take any.
    pub struct Deferred(sigset_t);

    impl Deferred {
        pub fn new() -> Self {
            Self(set_mask(SIG_BLOCK, &asynchronous()))
        }

        /// The same inside a fault's handler. The signals that were held back may then fault in their turn.
        pub fn in_fault() -> Self {
            let mut this = Self::new();
            for signal in [SIGSEGV, SIGBUS] {
                // SAFETY: it changes a valid set.
                unsafe { libc::sigdelset(&mut this.0, signal) };
            }
            this
        }

        /// A way for another thread to run the frontend's code with the mask that this one had.
        pub fn lender(&self) -> impl Fn() -> Self + Send + Sync + use<> {
            let mask = self.0;
            move || Self(set_mask(SIG_SETMASK, &mask))
        }
    }

    impl Drop for Deferred {
        fn drop(&mut self) {
            set_mask(SIG_SETMASK, &self.0);
        }
    }
}

#[cfg(not(unix))]
mod other {
    /// The system has no signals.
    pub struct Deferred;

    impl Deferred {
        pub fn new() -> Self {
            Self
        }

        pub fn in_fault() -> Self {
            Self
        }

        pub fn lender(&self) -> impl Fn() -> Self + Send + Sync + use<> {
            || Self
        }
    }

    impl Drop for Deferred {
        fn drop(&mut self) {}
    }
}
