//! How an ioctl ends.

use rustix::io::Errno;
use std::borrow::Cow;

pub(crate) type Answer<T = ()> = Result<T, Refusal>;

/// The kernel's error number, and for the user, what a driver would not pass on.
#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    pub errno: Errno,
    /// `None` for an answer that drivers expect in their ordinary course.
    pub reason: Option<Cow<'static, str>>,
}

impl Refusal {
    pub const BADF: Self = Self::new(Errno::BADF, "a descriptor is not open");
    pub const CANCELED: Self = Self::new(Errno::CANCELED, "the context was lost in an earlier fault");
    pub const FAULT: Self = Self::new(Errno::FAULT, "a pointer is null, or an array is too long");
    pub const INVAL: Self = Self::new(Errno::INVAL, "an argument is invalid");
    pub const MFILE: Self = Self::new(Errno::MFILE, "the program has no descriptor left");
    pub const NODEV: Self = Self::new(Errno::NODEV, "there is no such device");
    pub const NOENT: Self = Self::new(Errno::NOENT, "there is no such handle");
    pub const NOMEM: Self = Self::new(Errno::NOMEM, "the heap of 8 GiB is full");
    pub const PERM: Self = Self::new(Errno::PERM, "the buffer was made without CPU access");
    pub const TIME: Self = Self { errno: Errno::TIME, reason: None };
    /// The caller ended in the middle of its call.
    pub const GONE: Self = Self { errno: Errno::PIPE, reason: None };
    /// What a render node answers to the calls of a display.
    pub const NO_DISPLAY: Self = Self { errno: Errno::ACCESS, reason: None };
    /// A driver asks for something that it can do without, or that is not there yet.
    pub const ABSENT: Self = Self { errno: Errno::INVAL, reason: None };

    const fn new(errno: Errno, reason: &'static str) -> Self {
        Self { errno, reason: Some(Cow::Borrowed(reason)) }
    }

    pub fn invalid(reason: impl Into<Cow<'static, str>>) -> Self {
        Self { errno: Errno::INVAL, reason: Some(reason.into()) }
    }
}

impl From<Errno> for Refusal {
    fn from(errno: Errno) -> Self {
        Self { errno, reason: Some(errno.to_string().into()) }
    }
}

impl From<std::io::Error> for Refusal {
    fn from(error: std::io::Error) -> Self {
        Self { errno: Errno::from_io_error(&error).unwrap_or(Errno::IO), reason: Some(error.to_string().into()) }
    }
}

impl From<doorbell::Error> for Refusal {
    fn from(error: doorbell::Error) -> Self {
        let errno = if matches!(error, doorbell::Error::Queue(_)) { Errno::INVAL } else { Errno::NOMEM };
        Self { errno, reason: Some(error.to_string().into()) }
    }
}
