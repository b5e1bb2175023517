//! Guests set flush-to-zero and rounding modes on their own threads. Preparing must not see them.

/// Holds the thread in the default floating-point mode until it is dropped.
pub(super) struct DefaultFloatMode {
    callers: u64,
}

impl DefaultFloatMode {
    pub fn enter() -> Self {
        let callers = control::get();
        if callers & control::MODE != control::DEFAULT {
            control::set(control::DEFAULT);
        }
        Self { callers }
    }
}

impl Drop for DefaultFloatMode {
    fn drop(&mut self) {
        if self.callers & control::MODE != control::DEFAULT {
            control::set(self.callers);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod control {
    use std::arch::asm;

    /// MXCSR but for its sticky flags.
    pub const MODE: u64 = 0xffc0;
    pub const DEFAULT: u64 = 0x1f80;

    pub fn get() -> u64 {
        let mut value = 0u32;
        // SAFETY: it stores four bytes to a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack)) };
        value.into()
    }

    pub fn set(value: u64) {
        let value = value as u32;
        // SAFETY: the value is the default, which Rust assumes, or the one that the caller came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod control {
    use std::arch::asm;

    pub const MODE: u64 = u64::MAX;
    pub const DEFAULT: u64 = 0;

    pub fn get() -> u64 {
        let value;
        // SAFETY: it only reads a register.
        unsafe { asm!("mrs {}, fpcr", out(reg) value, options(nostack)) };
        value
    }

    pub fn set(value: u64) {
        // SAFETY: the value is the default, which Rust assumes, or the one that the caller came with.
        unsafe { asm!("msr fpcr, {}", in(reg) value, options(nostack)) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hint::black_box;

    #[test]
    fn denormals_survive_inside_and_the_callers_mode_comes_back() {
        let flush_to_zero = if cfg!(target_arch = "x86_64") { 0x8000 } else { 1 << 24 };
        let half_the_least = || black_box(black_box(f32::MIN_POSITIVE) / 2.0).to_bits();
        control::set(control::DEFAULT | flush_to_zero);
        let inside = {
            let _mode = DefaultFloatMode::enter();
            half_the_least()
        };
        let after = half_the_least();
        control::set(control::DEFAULT);
        assert_eq!((inside, after), (0x40_0000, 0));
    }
}
