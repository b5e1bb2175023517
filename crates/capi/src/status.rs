//! Error codes, their messages, and the checks at the boundary.

use doorbell::{Error, MemoryError, QueueError, Span};
use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;

/// How a call ended. After anything but OK, `doorbell_last_error` says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum DoorbellStatus {
    /// It succeeded.
    Ok = 0,
    /// A pointer is null or misaligned, a range wraps, or a value is none of those allowed.
    InvalidArgument = 1,
    /// Guest memory is not mapped there.
    Unmapped = 2,
    /// A fault stopped the submission.
    Fault = 3,
    /// The time limit passed first.
    TimedOut = 4,
    /// A callback cannot wait.
    InCallback = 5,
    /// There is no usable device, or it is lost or out of memory.
    Device = 6,
    /// The system refused a file, a thread or memory, or a file is damaged.
    System = 7,
    /// Doorbell has a bug. Destroy the GPU.
    Panic = 8,
}

pub(crate) struct Failure(DoorbellStatus, String);

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

pub(crate) fn invalid(message: impl Into<String>) -> Failure {
    Failure(DoorbellStatus::InvalidArgument, message.into())
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = match &error {
            Error::Memory(MemoryError::Unmapped(_)) => DoorbellStatus::Unmapped,
            Error::Queue(QueueError::Fault(_)) => DoorbellStatus::Fault,
            Error::Queue(QueueError::TimedOut) => DoorbellStatus::TimedOut,
            Error::Queue(QueueError::InCallback) => DoorbellStatus::InCallback,
            Error::Host(_) | Error::Memory(MemoryError::Device(_)) | Error::Queue(QueueError::ShutDown) => {
                DoorbellStatus::Device
            }
            Error::Io(_)
            | Error::Capture(_)
            | Error::Memory(MemoryError::NoRoom(..) | MemoryError::Unprotected(_))
            | Error::Queue(QueueError::Thread(_)) => DoorbellStatus::System,
            _ => DoorbellStatus::InvalidArgument,
        };
        Self(status, error.to_string())
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("it has no NUL")
}

/// What went wrong in this thread's latest call that failed. The text lasts until the next one does.
#[unsafe(no_mangle)]
pub extern "C" fn doorbell_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of a function, and lets no panic out.
pub(crate) fn guard(body: impl FnOnce() -> Outcome) -> DoorbellStatus {
    let panicked = |payload: Box<dyn std::any::Any + Send>| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(Failure(DoorbellStatus::Panic, format!("internal error: {}", text.unwrap_or("a panic"))))
    };
    let Err(Failure(status, message)) = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked) else {
        return DoorbellStatus::Ok;
    };
    // A thread that is ending has nowhere to keep the message.
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(&message)));
    status
}

/// A pointer from C that is null, misaligned or valid. Only the entry points make one, by their contract.
pub(crate) struct Given<T>(*mut T, &'static str);

impl<T> Given<T> {
    /// # Safety
    ///
    /// If it is aligned and not null, `pointer` is valid for whatever is then done with it, during the call.
    pub unsafe fn new(pointer: *const T, name: &'static str) -> Self {
        Self(pointer.cast_mut(), name)
    }

    pub fn pointer(&self) -> Outcome<NonNull<T>> {
        let problem = if self.0.is_null() { "null" } else { "misaligned" };
        NonNull::new(self.0)
            .filter(|pointer| pointer.is_aligned())
            .ok_or_else(|| invalid(format!("`{}` is {problem}", self.1)))
    }

    pub fn optional(self) -> Option<Self> {
        (!self.0.is_null()).then_some(self)
    }

    pub fn get<'a>(&self) -> Outcome<&'a T> {
        // SAFETY: `new` requires it.
        Ok(unsafe { self.pointer()?.as_ref() })
    }

    /// Checks the pointer first, so that nothing is made that cannot be handed over.
    pub fn fill(&self, make: impl FnOnce() -> Outcome<T>) -> Outcome {
        let pointer = self.pointer()?;
        let value = make()?;
        // SAFETY: `new` requires it.
        unsafe { pointer.write(value) };
        Ok(())
    }

    /// As [`fill`](Self::fill), where null means that the caller does not want the value.
    pub fn fill_optional(self, make: impl FnOnce() -> Outcome<T>) -> Outcome {
        match self.optional() {
            Some(given) => given.fill(make),
            None => make().map(drop),
        }
    }

    /// With a count of 0, the pointer may be anything.
    pub fn array(&self, count: usize) -> Outcome<NonNull<[T]>> {
        let start = if count == 0 { NonNull::dangling() } else { self.pointer()? };
        let bytes = count.checked_mul(size_of::<T>()).filter(|&bytes| isize::try_from(bytes).is_ok());
        bytes
            .and_then(|bytes| start.addr().checked_add(bytes))
            .ok_or_else(|| invalid(format!("{count} items at `{}` wrap", self.1)))?;
        Ok(NonNull::slice_from_raw_parts(start, count))
    }

    pub fn slice<'a>(&self, count: usize) -> Outcome<&'a [T]> {
        // SAFETY: `new` requires it.
        Ok(unsafe { self.array(count)?.as_ref() })
    }

    pub fn slice_mut<'a>(&self, count: usize) -> Outcome<&'a mut [T]> {
        // SAFETY: `new` requires it.
        Ok(unsafe { self.array(count)?.as_mut() })
    }
}

impl Given<c_char> {
    /// Writes `text`, cut to fit `capacity` bytes with its NUL.
    pub fn fill_text(&self, capacity: usize, text: &str) -> Outcome {
        let text = c_string(text);
        let length = text.count_bytes().min(capacity.checked_sub(1).ok_or_else(|| invalid("`capacity` is 0"))?);
        let bytes = text.as_bytes()[..length].iter().chain(&[0]);
        self.slice_mut(length + 1)?.iter_mut().zip(bytes).for_each(|(to, &byte)| *to = byte as c_char);
        Ok(())
    }

    pub fn text<'a>(&self) -> Outcome<&'a str> {
        // SAFETY: `new` requires it.
        let text = unsafe { CStr::from_ptr(self.pointer()?.as_ptr()) };
        text.to_str().map_err(|_| invalid(format!("`{}` is not UTF-8", self.1)))
    }
}

/// Names one of an entry point's pointers, which the header's contract makes null, misaligned or valid.
macro_rules! given {
    ($pointer:expr) => {{
        let pointer = $pointer;
        // SAFETY: that is the caller's part of the contract.
        unsafe { $crate::status::Given::new(pointer, stringify!($pointer)) }
    }};
}
pub(crate) use given;

/// One of the values that a C constant may name.
pub(crate) fn choose<T: Copy>(name: &str, number: u32, values: &[T]) -> Outcome<T> {
    values
        .get(number as usize)
        .copied()
        .ok_or_else(|| invalid(format!("`{name}` is {number}, and must be below {}", values.len())))
}

pub(crate) fn span(address: u64, bytes: u64) -> Outcome<Span> {
    let span = Span::new(address, bytes);
    if span.len() == bytes {
        Ok(span)
    } else {
        Err(invalid(format!("{bytes:#x} bytes at {address:#x} wrap around the address space")))
    }
}
