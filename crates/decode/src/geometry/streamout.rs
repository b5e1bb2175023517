//! Streamout's buffers, offsets and counters.
//!
//! Offsets and counters move as draws run, so they are kept in on-chip memory, and packets that
//! load or store them are copies in queue order. Nothing waits for them.

use shader_translate::trace::Binding;

use crate::decoder::Decoder;
use crate::register_file::{Internal, RegisterFile};
use memory::GuestAddress;
use operations::geometry::{BYTE_OFFSETS_START, COUNTERS_START, STREAMOUT_STATE, Streamout, Work};
use operations::{Cause, Operation, Writer};
use pm4::packet::STRMOUT_BUFFER_UPDATE::*;
use pm4::registers::*;

/// `None` if the stream is neither written nor counted.
pub(super) fn decode(registers: &RegisterFile, stream: u8) -> Option<Streamout> {
    let buffers = registers.get(VGT_STRMOUT_BUFFER_CONFIG) >> (4 * stream);
    let stride = |buffer| {
        if buffers >> buffer & 1 != 0 { registers.field(VGT_STRMOUT_VTX_STRIDE::STRIDE.at(buffer)) } else { 0 }
    };
    (registers.get(VGT_STRMOUT_CONFIG) >> stream & 1 != 0).then(|| Streamout {
        sizes: [0, 1, 2, 3].map(|buffer| registers.get(VGT_STRMOUT_BUFFER_SIZE.at(buffer))),
        strides: [0, 1, 2, 3].map(stride),
        counts: registers.internal(Internal::StatisticsStopped) == 0,
    })
}

/// Narrows a binding that is written at a streamout buffer's offset. Drivers' descriptors claim
/// 4 GiB, and leave it to the hardware to stop at the buffer's end.
pub(super) fn bound(registers: &RegisterFile, buffer: u8, binding: &mut Binding) {
    // The buffer need not be one that a stream moves on: its offset is given to the program all the same.
    let is_on = registers.get(VGT_STRMOUT_CONFIG) & 0xf != 0;
    let dwords = if is_on { registers.get(VGT_STRMOUT_BUFFER_SIZE.at(buffer.into())) } else { 0 };
    binding.written.end = binding.written.end.min(dwords.saturating_mul(4));
    binding.size = binding.written.end.max(binding.read.end);
}

/// STRMOUT_BUFFER_UPDATE: stores how much of a buffer is filled, and then says where to go on.
pub fn buffer_update(cx: &mut Decoder<'_>, body: [u32; 5]) -> Result<(), Cause> {
    const FROM_PACKET: u32 = 0;
    const FROM_MEMORY: u32 = 2;
    let (buffer, in_bytes) = (BUFFER.get(&body), IN_BYTES.is_set(&body));
    let dwords = STREAMOUT_STATE.start + 4 * u64::from(buffer);
    let bytes = dwords + BYTE_OFFSETS_START;
    let offset = if in_bytes { bytes } else { dwords };
    if STORE_FILLED_SIZE.is_set(&body) {
        cx.copy(GuestAddress::from_words(body[1] & !3, body[2]), offset, 4)?;
    }
    match SOURCE_SELECT.get(&body) {
        FROM_PACKET => {
            cx.fill(dwords, body[3], 4)?;
            cx.fill(bytes, body[3].wrapping_mul(4), 4)
        }
        FROM_MEMORY => {
            cx.copy(offset, GuestAddress::from_words(body[3] & !3, body[4]), 4)?;
            cx.may_write(STREAMOUT_STATE, Writer::Streamout);
            cx.push(Operation::Geometry(Work::Resume { buffer: buffer as u8, in_bytes }));
            Ok(())
        }
        // The others go on from the filled size, which is where the offset stands.
        _ => Ok(()),
    }
}

/// SAMPLE_STREAMOUTSTATS: stores a stream's two counters, each with bit 63 set.
pub fn sample_statistics(cx: &mut Decoder<'_>, stream: u32, address: GuestAddress) -> Result<(), Cause> {
    const VALID: u32 = 0x80;
    let address = GuestAddress::new(address.get() & !7);
    cx.copy(address, STREAMOUT_STATE.start + COUNTERS_START + 16 * u64::from(stream), 16)?;
    [7, 15].into_iter().try_for_each(|top_byte| cx.fill(address + top_byte, VALID, 1))
}
