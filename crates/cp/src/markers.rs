//! The guest's debug markers, which name the parts of its frames.

use operations::Queue;
use rustc_hash::FxHashMap;
use std::fmt;
use std::sync::Arc;

/// A NOP whose first dword is one of the PS4's marker tags. Its text follows, up to a NUL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Marker {
    /// 0x68750001 opens a region.
    Push(Arc<str>),
    /// 0x68750002 closes the innermost one.
    Pop,
    /// 0x68750003 names the work up to the next marker.
    Set(Arc<str>),
}

impl Marker {
    /// The dwords of a body that are looked at.
    pub(crate) const DWORDS: usize = 257;

    /// The marker with this tag, if it is one's. `text` gives the dwords after the tag.
    pub(crate) fn decode(tag: u32, text: impl FnOnce() -> Vec<u32>) -> Option<Self> {
        let text = || {
            let bytes: Vec<u8> = text().into_iter().flat_map(u32::to_le_bytes).take_while(|&byte| byte != 0).collect();
            String::from_utf8_lossy(&bytes).into()
        };
        match tag {
            0x6875_0001 => Some(Self::Push(text())),
            0x6875_0002 => Some(Self::Pop),
            0x6875_0003 => Some(Self::Set(text())),
            _ => None,
        }
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Push(text) => write!(f, "push marker {text:?}"),
            Self::Pop => write!(f, "pop marker"),
            Self::Set(text) => write!(f, "set marker {text:?}"),
        }
    }
}

/// The markers that each queue has open.
#[derive(Default)]
pub(crate) struct OpenMarkers(FxHashMap<Queue, Stack>);

#[derive(Default)]
struct Stack {
    open: Vec<Arc<str>>,
    /// How many regions are open. Only the outermost are named, since a guest may never close them.
    depth: usize,
}

impl OpenMarkers {
    const MOST_NAMED: usize = 64;

    pub fn apply(&mut self, queue: Queue, marker: &Marker) {
        let Stack { open, depth } = self.0.entry(queue).or_default();
        if *marker == Marker::Pop {
            *depth = depth.saturating_sub(1);
        }
        open.truncate(*depth);
        if let Marker::Push(text) | Marker::Set(text) = marker
            && *depth < Self::MOST_NAMED
        {
            open.push(text.clone());
        }
        if let Marker::Push(_) = marker {
            *depth += 1;
        }
    }

    /// Outermost first.
    pub fn of(&self, queue: Queue) -> &[Arc<str>] {
        self.0.get(&queue).map_or(&[], |stack| &stack.open)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_marker_lasts_until_the_next_and_regions_nest_on_their_own_queue() {
        let (push, set) = (|text: &str| Marker::Push(text.into()), |text: &str| Marker::Set(text.into()));
        let steps = [
            (Marker::Pop, ""),
            (push("a"), "a"),
            (set("b"), "a b"),
            (set("c"), "a c"),
            (push("d"), "a d"),
            (set("e"), "a d e"),
            (Marker::Pop, "a"),
        ];
        let mut markers = OpenMarkers::default();
        for (marker, open) in steps {
            markers.apply(Queue::GRAPHICS, &marker);
            assert_eq!(markers.of(Queue::GRAPHICS).join(" "), open);
        }
        assert!(markers.of(Queue::Compute(0)).is_empty());

        (0..1000).for_each(|_| markers.apply(Queue::GRAPHICS, &push("deep")));
        assert_eq!(markers.of(Queue::GRAPHICS).len(), OpenMarkers::MOST_NAMED);
        (0..1000).for_each(|_| markers.apply(Queue::GRAPHICS, &Marker::Pop));
        assert_eq!(markers.of(Queue::GRAPHICS).join(" "), "a");
    }
}
