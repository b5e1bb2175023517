//! The process-wide page-fault handler, for frontends that have none of their own.

pub(crate) mod served;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
pub(crate) mod system;
