//! Copies and fills, a piece at a time.

use memory::{GuestAddress, Memory, MemoryError, Span};

/// The most bytes that are held at once. It is whole dwords, so a fill's pattern goes on.
const PIECE: usize = 64 << 10;

/// The offset and length of each piece of a span.
fn pieces(span: Span) -> impl DoubleEndedIterator<Item = (u64, usize)> {
    let length = span.len() as usize;
    (0..length).step_by(PIECE).map(move |offset| (offset as u64, PIECE.min(length - offset)))
}

/// Copies as if every byte were read before any is written.
pub(crate) fn copy(memory: &Memory, to: Span, from: GuestAddress) -> Result<(), MemoryError> {
    // Where bytes have two addresses, their order says nothing of how the two ends overlap.
    if memory.has_aliases() {
        let mut bytes = vec![0; to.len() as usize];
        memory.read(from, &mut bytes)?;
        return memory.write(to.start, &bytes);
    }
    let mut buffer = vec![0; PIECE.min(to.len() as usize)];
    let one = |(offset, length): (u64, usize)| {
        memory.read(from + offset, &mut buffer[..length])?;
        memory.write(to.start + offset, &buffer[..length])
    };
    if from < to.start { pieces(to).rev().try_for_each(one) } else { pieces(to).try_for_each(one) }
}

pub(crate) fn fill(memory: &Memory, to: Span, value: u32) -> Result<(), MemoryError> {
    let pattern = value.to_le_bytes().repeat(PIECE.min(to.len() as usize).div_ceil(4));
    pieces(to).try_for_each(|(offset, length)| memory.write(to.start + offset, &pattern[..length]))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAPPED: Span = Span::from_raw(0x10_0000, 0x14_0000);

    fn contents(memory: &Memory) -> Vec<u8> {
        let mut bytes = vec![0; MAPPED.len() as usize];
        memory.read(MAPPED.start, &mut bytes).unwrap();
        bytes
    }

    #[test]
    fn a_long_copy_onto_itself_moves_the_old_bytes_in_either_direction() {
        let (memory, length) = (Memory::new(), 2 * PIECE + 3);
        memory.map(MAPPED).unwrap();
        for (to, from) in [(1, 1000), (1000, 1)] {
            let mut expected = vec![0; MAPPED.len() as usize];
            fastrand::Rng::with_seed(1).fill(&mut expected);
            memory.write(MAPPED.start, &expected).unwrap();
            copy(&memory, (MAPPED.start + to as u64).span(length as u64), MAPPED.start + from as u64).unwrap();
            expected.copy_within(from..from + length, to);
            assert!(contents(&memory) == expected);
        }
    }

    #[test]
    fn a_fill_starts_its_pattern_at_its_first_byte_and_stops_at_its_last() {
        let memory = Memory::new();
        memory.map(MAPPED).unwrap();
        fill(&memory, (MAPPED.start + 1).span(PIECE as u64 + 2), 0x0403_0201).unwrap();
        let bytes = contents(&memory);
        assert_eq!(bytes[..6], [0, 1, 2, 3, 4, 1]);
        assert_eq!(bytes[PIECE..][..4], [4, 1, 2, 0]);
    }
}
