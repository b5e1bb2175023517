//! Hints to the processor's cache.
//!
//! A preparation is written on one core and read on another, and its storage then goes back to the first. Without a
//! hint, each of its lines is a wait for the other core.

const LINE_BYTES: usize = 64;

/// Says that `items` will soon be read.
#[inline(always)]
pub fn for_reading<T>(items: &[T]) {
    let mut line = items.as_ptr().cast::<i8>();
    while line < items.as_ptr_range().end.cast() {
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: every x86-64 processor has SSE, and a prefetch accesses nothing.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line);
        }
        line = line.map_addr(|address| (address | (LINE_BYTES - 1)) + 1);
    }
}

/// Says that `list` is growing by up to `LINES` cache lines for each such call.
#[inline(always)]
pub fn for_growing<const LINES: usize>(list: &[impl Sized]) {
    /// How many calls ahead a line is asked for.
    const DISTANCE: usize = 3;
    for line in DISTANCE * LINES..(DISTANCE + 1) * LINES {
        let _address = list.as_ptr_range().end.addr() + line * LINE_BYTES;
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        // SAFETY: a prefetch accesses nothing, and a processor that lacks this one ignores it.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) _address, options(nomem, nostack, preserves_flags));
        }
    }
}
