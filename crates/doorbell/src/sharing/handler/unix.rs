//! The handler as a signal's.

use super::served;
use crate::sharing::protection::Access;
use crate::signals;
use corosensei::stack::DefaultStack;
use libc::{
    SA_NODEFER, SA_ONSTACK, SA_SIGINFO, SIG_BLOCK, SIG_DFL, SIG_IGN, SIG_SETMASK, SIGBUS, SIGSEGV, c_int, c_void,
    sigaction, siginfo_t,
};
use parking_lot::Mutex;
use std::sync::OnceLock;

/// macOS raises SIGBUS for a protected page.
const SIGNALS: [c_int; 2] = [SIGSEGV, SIGBUS];

static EARLIER: OnceLock<[sigaction; 2]> = OnceLock::new();

/// A thread's signal stack may be as small as the 8 KiB that Rust gives it, so faults are handled on stacks of their own.
static SPARE_STACKS: Mutex<Vec<DefaultStack>> = Mutex::new(Vec::new());
const STACK_BYTES: usize = 256 << 10;

/// No signal can come meanwhile, so nothing else takes the signal stack that seems to have been left.
fn on_spare_stack(handle: impl FnOnce() -> bool) -> bool {
    let spare = SPARE_STACKS.lock().pop();
    let Some(mut stack) = spare.or_else(|| DefaultStack::new(STACK_BYTES).ok()) else { return handle() };
    let handled = corosensei::on_stack(&mut stack, handle);
    SPARE_STACKS.lock().push(stack);
    handled
}

/// Faults that are not Doorbell's go to the handler that was there before.
pub(crate) fn install() {
    EARLIER.get_or_init(|| {
        // SAFETY: zeros are a valid `sigaction` and `on_fault` has the type that SA_SIGINFO needs.
        SIGNALS.map(|signal| unsafe {
            let (mut ours, mut earlier): (sigaction, sigaction) = std::mem::zeroed();
            ours.sa_sigaction = on_fault as *const () as usize;
            ours.sa_mask = signals::asynchronous();
            ours.sa_flags = SA_SIGINFO | SA_ONSTACK;
            sigaction(signal, &ours, &mut earlier);
            earlier
        })
    });
}

/// Where the processor's report is not read, a write is the safe guess: it also allows reads.
fn access(_context: *mut c_void) -> Access {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    // SAFETY: the kernel passes a `ucontext_t`. Bit 1 of a page fault's error code is set for a write.
    if unsafe { (*_context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_ERR as usize] } & 2 == 0 {
        return Access::Read;
    }
    Access::Write
}

/// A fault is synchronous, and comes from the frontend's code, which holds none of the locks that this takes.
unsafe extern "C" fn on_fault(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let errno = errno::errno();
    // SAFETY: the kernel passes a valid `siginfo_t`.
    let address = unsafe { (*info).si_addr() }.addr();
    let ours = on_spare_stack(|| served::handle(address, access(context)));
    errno::set_errno(errno);
    if ours {
        return;
    }
    let mut earlier = EARLIER.wait()[usize::from(signal == SIGBUS)];
    // SAFETY: the kernel passes a `ucontext_t`, and the sets are valid.
    unsafe {
        // The earlier handler gets the mask that the kernel would have given it.
        if earlier.sa_flags & SA_NODEFER == 0 {
            libc::sigaddset(&mut earlier.sa_mask, signal);
        }
        signals::set_mask(SIG_SETMASK, &(*context.cast::<libc::ucontext_t>()).uc_sigmask);
        signals::set_mask(SIG_BLOCK, &earlier.sa_mask);
    }
    // SAFETY: the earlier handler is called as its flags say. With none, the access faults again and ends the process.
    unsafe {
        match earlier.sa_sigaction {
            SIG_DFL | SIG_IGN => drop(libc::signal(signal, SIG_DFL)),
            handler if earlier.sa_flags & SA_SIGINFO != 0 => {
                std::mem::transmute::<usize, unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void)>(handler)(
                    signal, info, context,
                );
            }
            handler => std::mem::transmute::<usize, unsafe extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
