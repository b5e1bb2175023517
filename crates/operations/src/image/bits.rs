//! The fields of descriptors.

/// `count` bits of `word`, from bit `first` up.
pub(super) const fn bits(word: u32, first: u32, count: u32) -> u32 {
    word >> first & ((1 << count) - 1)
}
