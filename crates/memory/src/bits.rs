//! Bitmaps.

/// The places of the bits that are set in word `index` of a bitmap.
#[inline]
pub fn ones(mut word: u64, index: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros())?;
        word &= word - 1;
        Some(index * 64 + bit as usize)
    })
}
