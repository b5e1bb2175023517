//! Which of a dispatch's bindings share bytes that one of them writes.

use std::ops::Range;

use super::types::Binding;

/// The bindings through which one lane may see what another stores through a different one.
///
/// It is one specialisation word: a bit for each binding, of which the last stands for all further ones too, and a bit
/// that says whether any two of them start at different addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Overlaps(pub(super) u32);

impl Overlaps {
    pub const NONE: Self = Self(0);
    const SHIFTED: u32 = 1 << 31;

    #[inline]
    pub(super) fn of(bindings: &[Binding]) -> Self {
        let mut bits = 0;
        for (writer, binding) in bindings.iter().enumerate() {
            let Some(written) = binding.written_addresses() else { continue };
            let meets =
                |range: Option<Range<u64>>| range.is_some_and(|it| it.start < written.end && written.start < it.end);
            for (index, other) in bindings.iter().enumerate() {
                if index != writer && (meets(other.read_addresses()) || meets(other.written_addresses())) {
                    bits |= Self::bit(writer) | Self::bit(index);
                    if other.address != binding.address {
                        bits |= Self::SHIFTED;
                    }
                }
            }
        }
        Self(bits)
    }

    pub fn includes(self, binding: u16) -> bool {
        self.0 & Self::bit(binding.into()) != 0
    }

    /// Whether an offset may mean different bytes in two bindings that overlap.
    pub fn are_shifted(self) -> bool {
        self.0 & Self::SHIFTED != 0
    }

    fn bit(binding: usize) -> u32 {
        1 << binding.min(30)
    }
}
