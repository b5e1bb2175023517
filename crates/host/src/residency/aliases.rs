//! Bytes that have several guest addresses.
//!
//! Buffers use the copy at the lowest address, the bytes' *home*, so one operation may reach them
//! by all their addresses. What cannot be moved there, such as an image or a buffer that is only
//! partly aliased, has a copy of its own, and the two meet through guest memory.

use super::Residency;
use crate::acquire::{Obstacle, Result};
use memory::{GuestAddress, PAGE, Span};
use smallvec::{SmallVec, smallvec};

impl Residency {
    #[inline]
    pub(crate) fn has_aliases(&self) -> bool {
        self.aliased
    }

    /// The parts of `span`, in order, each with its home.
    pub(crate) fn homes(&self, span: Span) -> SmallVec<[(Span, Span); 2]> {
        let aliases = if self.aliased { self.memory.aliases(span) } else { SmallVec::new() };
        let middle = GuestAddress::from_raw((span.start.get() + span.len() / 2) / PAGE * PAGE)
            .max(span.start.span(1).aligned(PAGE).end);
        if middle >= span.end || aliases.iter().all(|alias| alias.len() == span.len()) {
            return smallvec![(span, aliases.into_iter().fold(span, Span::min))];
        }
        let mut homes = self.homes(Span { end: middle, ..span });
        for (part, home) in self.homes(Span { start: middle, ..span }) {
            match homes.last_mut() {
                Some(last) if last.1.end == home.start => *last = (last.0.hull(part), last.1.hull(home)),
                _ => homes.push((part, home)),
            }
        }
        homes
    }

    /// The home of `span` if it is in one piece, and otherwise `span` itself.
    #[inline]
    pub(crate) fn home(&self, span: Span) -> Span {
        if !self.aliased || span.is_empty() {
            return span;
        }
        match self.homes(span)[..] {
            [(_, home)] => home,
            _ => span,
        }
    }

    /// The homes of the mapped parts of `span`.
    pub(super) fn mapped_homes(&self, span: Span) -> SmallVec<[(Span, Span); 2]> {
        self.memory.mapped(span).into_iter().flat_map(|mapped| self.homes(mapped)).collect()
    }

    /// A claim ends the claims on a span's other addresses, so their bytes are fetched first.
    pub(super) fn require_no_newer_alias(&mut self, span: Span) -> Result<()> {
        let aliases = if self.aliased { self.memory.aliases(span) } else { SmallVec::new() };
        match aliases.into_iter().find(|&alias| !self.memory.claimed(alias).is_empty()) {
            Some(newer) => Err(Obstacle::OnDevice(newer).into()),
            None => Ok(()),
        }
    }
}
