//! What a submission's own packets write, as far as it can be told without running them.

use decode::Value;
use memory::{GuestAddress, Memory, Span, SpanMap};

/// A value, with the number of waits before the packet that writes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Own {
    pub value: Value,
    pub waits: u32,
}

/// The writes of the packets that have been prepared so far.
#[derive(Debug, Default)]
pub(crate) struct OwnWrites {
    pub map: SpanMap<Own>,
    pub stored: Vec<u32>,
    /// How many waits those packets have. A value that was written since the last one needs no check.
    pub waits: u32,
}

impl OwnWrites {
    pub fn clear(&mut self) {
        self.map.clear();
        self.stored.clear();
        self.waits = 0;
    }

    /// Whether all of `span` already counts as unknown, so that one more such write changes nothing.
    pub fn is_unknown(&self, span: Span) -> bool {
        self.map.within(span).next().is_some_and(|(part, own)| part == span && own.value == Value::Unknown)
    }

    pub fn has_unknown(&self, span: Span) -> bool {
        self.map.within(span).any(|(_, own)| own.value.is_unknown())
    }

    /// The words that a store leaves in `span`.
    pub fn stored(&self, span: Span, value: Value) -> Option<&[u32]> {
        let Value::Stored { address, words } = value else { return None };
        Some(&self.stored[words as usize..][dwords(span, address)?])
    }

    /// Where a copy takes the bytes of `span` from.
    pub fn source(span: Span, value: Value) -> Option<Span> {
        let Value::Copied { to, from } = value else { return None };
        Some((from + (span.start - to)).span(span.len()))
    }

    /// Puts what `value` leaves in `span` into `words`, which begin at `base`. It fails if that cannot be told.
    pub fn foretell(
        &self,
        (span, value): (Span, Value),
        memory: &Memory,
        base: GuestAddress,
        words: &mut [u32],
    ) -> Option<()> {
        let words = &mut words[dwords(span, base)?];
        match value {
            Value::Unknown | Value::Counters { .. } => return None,
            Value::Stored { .. } => words.copy_from_slice(self.stored(span, value)?),
            Value::Filled(word) => words.fill(word),
            Value::Copied { .. } => {
                let source = Self::source(span, value)?;
                // Memory still holds what the copy will read, unless this submission writes that too.
                self.map.gap_around(source)?;
                memory.read(source.start, bytemuck::cast_slice_mut(words)).ok()?;
            }
        }
        Some(())
    }
}

/// Where `span` lies among the dwords from `base` on, if it is whole dwords.
pub(super) fn dwords(span: Span, base: GuestAddress) -> Option<std::ops::Range<usize>> {
    let bytes = span.offsets_from(base);
    (bytes.start | bytes.end).is_multiple_of(4).then_some(bytes.start / 4..bytes.end / 4)
}
