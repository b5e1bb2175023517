//! The fields of a buffer descriptor (V#).
//!
//! Word 0 and the low half of word 1 are the base address, and word 2 is NUM_RECORDS.

use super::bits::Field;
use crate::ir::{Builder, Value};

/// The bits of word 1 that belong to the address. The PS4 keeps memory types for its caches in bits 15:12, and a PC's
/// GCN part has no address that high.
#[inline(always)]
pub(crate) const fn address_bits(gcn: bool) -> u32 {
    if gcn { 0xfff } else { 0xffff }
}

/// The address in words 0 and 1, as a B64.
pub(crate) fn base(b: &mut Builder, [low, word1]: [Value; 2], gcn: bool) -> Value {
    let high = b.and_imm(word1, address_bits(gcn));
    b.pack(low, high)
}

/// Word 1: the size of a record.
pub(crate) const STRIDE: Field = Field::new(16, 14);
/// Word 1: whether records are interleaved.
pub(crate) const SWIZZLE: Field = Field::new(31, 1);
/// Word 3: DST_SEL_X to DST_SEL_W, three bits each.
pub(crate) const SELECTS: Field = Field::new(0, 12);
/// Word 3: RDNA's FORMAT, or GCN's DATA_FORMAT above its NUM_FORMAT.
pub(crate) const FORMAT: Field = Field::new(12, 7);
/// Word 3, GCN: records are interleaved in pieces of 2 << n bytes. RDNA's pieces are dwords.
pub(crate) const ELEMENT_SIZE: Field = Field::new(19, 2);
/// Word 3: 8 << n records are interleaved with each other.
pub(crate) const INDEX_STRIDE: Field = Field::new(21, 2);
/// Word 3: whether the lane's number is added to the index.
pub(crate) const ADD_TID: Field = Field::new(23, 1);
/// Word 3, RDNA: one of the [`check`]s.
pub(crate) const OOB_SELECT: Field = Field::new(28, 2);

/// What puts an access out of range. With check 2, only a NUM_RECORDS of zero does.
pub(crate) mod check {
    /// Its index reaches NUM_RECORDS, or its offset reaches the stride.
    pub(crate) const INDEX_AND_OFFSET: u32 = 0;
    /// Its index reaches NUM_RECORDS.
    pub(crate) const INDEX: u32 = 1;
    /// It ends past NUM_RECORDS bytes. In records that are not interleaved, only its offset counts.
    pub(crate) const BYTES: u32 = 3;

    /// GCN's check of a buffer with a stride; one without has [`BYTES`].
    ///
    /// Drivers fetch vertex attributes at fixed offsets at and past the stride, so only an offset
    /// that is computed is held against it.
    pub(crate) const fn gcn_structured(checks_offset: bool) -> u32 {
        if checks_offset { INDEX_AND_OFFSET } else { INDEX }
    }
}
