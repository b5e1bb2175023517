//! Structs that later releases may add fields to.
//!
//! The header's inline functions pass the size that a struct had when the frontend was built. New fields begin at or
//! past the old size, never in old padding, and zero is their default. So either side may be the newer.

use crate::status::{Given, Outcome, invalid};
use std::mem::MaybeUninit;

/// # Safety
///
/// It is `repr(C)`, and zeros are a valid value of each field.
pub(crate) unsafe trait Growing: Sized {
    /// Its size in the first release.
    const FIRST_BYTES: usize;

    /// The caller's `bytes` bytes, once they are known to be enough.
    fn place(given: &Given<Self>, bytes: usize) -> Outcome<*mut u8> {
        if bytes < Self::FIRST_BYTES || !bytes.is_multiple_of(align_of::<Self>()) {
            return Err(invalid(format!("{bytes} bytes is no size that this struct has had")));
        }
        Ok(given.pointer()?.as_ptr().cast())
    }

    fn read(given: Given<Self>, bytes: usize) -> Outcome<Self> {
        let (place, known) = (Self::place(&given, bytes)?, bytes.min(size_of::<Self>()));
        let mut value = MaybeUninit::<Self>::zeroed();
        // SAFETY: the caller vouches for `bytes` bytes, and the fields that it lacks stay zero.
        let (value, unknown) = unsafe {
            std::ptr::copy_nonoverlapping(place, value.as_mut_ptr().cast(), known);
            (value.assume_init(), std::slice::from_raw_parts(place.add(known), bytes - known))
        };
        if unknown.iter().any(|&byte| byte != 0) {
            return Err(invalid("a field is set that this release of the library does not have"));
        }
        Ok(value)
    }

    fn write(self, given: Given<Self>, bytes: usize) -> Outcome {
        let place = Self::place(&given, bytes)?;
        // SAFETY: the caller vouches for `bytes` bytes.
        unsafe {
            place.write_bytes(0, bytes);
            std::ptr::copy_nonoverlapping((&raw const self).cast(), place, bytes.min(size_of::<Self>()));
        }
        Ok(())
    }
}
