//! Sets of accesses, and whether an operation must wait for one of them.

use super::uses::{Access, Route, Use, Uses};
use memory::{Span, SpanSet};

/// Spans that are cheap to add, and are sorted only when a question needs it. Draws add far more
/// reads than anything ever asks about.
#[derive(Default)]
struct Spans {
    hull: Option<Span>,
    unsorted: Vec<Span>,
    sorted: SpanSet,
}

impl Spans {
    /// So many spans are quicker to scan than to sort.
    const SCANNED: usize = 128;

    #[inline]
    fn add(&mut self, span: Span) {
        self.hull = Some(self.hull.map_or(span, |hull| hull.hull(span)));
        // Neighbouring operations mostly use the same memory, or the bytes that come next.
        let mut recent = self.unsorted.iter_mut().rev().take(4);
        match recent.find(|known| known.start <= span.end && span.start <= known.end) {
            Some(known) => *known = known.hull(span),
            None => self.unsorted.push(span),
        }
    }

    #[inline]
    fn overlaps(&mut self, span: Span) -> bool {
        if !self.hull.is_some_and(|hull| hull.overlaps(span)) {
            return false;
        }
        if self.unsorted.len() > Self::SCANNED {
            self.sorted.extend(self.unsorted.drain(..));
        }
        self.unsorted.iter().any(|known| known.overlaps(span)) || self.sorted.overlaps(span)
    }

    fn take_from(&mut self, other: &mut Self) {
        if let Some(theirs) = other.hull {
            self.hull = Some(self.hull.map_or(theirs, |hull| hull.hull(theirs)));
            self.unsorted.append(&mut other.unsorted);
            self.unsorted.extend(other.sorted.iter());
            other.clear();
        }
    }

    fn clear(&mut self) {
        self.hull = None;
        self.unsorted.clear();
        self.sorted.clear();
    }
}

/// What some operations read and write. Guest memory and host resources are kept apart, so that
/// the hulls stay tight.
#[derive(Default)]
pub(super) struct Accesses {
    reads: [Spans; 2],
    writes: [Spans; 2],
    /// Only guest memory is added to.
    additions: Spans,
}

fn space(used: Use) -> usize {
    usize::from(used.route == Route::Host)
}

impl Accesses {
    #[inline]
    pub(super) fn add(&mut self, uses: &Uses) {
        for used in uses.iter() {
            match used.access {
                Access::Read => self.reads[space(used)].add(used.span),
                Access::Write | Access::Overwrite => self.writes[space(used)].add(used.span),
                Access::Add => self.additions.add(used.span),
            }
        }
    }

    /// Whether `uses` reads what these write, or writes what these read or write. Additions commute.
    #[inline]
    pub(super) fn conflict(&mut self, uses: &Uses) -> bool {
        uses.iter().any(|used| {
            self.writes[space(used)].overlaps(used.span)
                || (used.access.writes() && self.reads[space(used)].overlaps(used.span))
                || (used.access != Access::Add && self.additions.overlaps(used.span))
        })
    }

    /// Moves all of `other` into this set.
    pub(super) fn take_from(&mut self, other: &mut Self) {
        self.sets().zip(other.sets()).for_each(|(ours, theirs)| ours.take_from(theirs));
    }

    pub(super) fn clear(&mut self) {
        self.sets().for_each(Spans::clear);
    }

    fn sets(&mut self) -> impl Iterator<Item = &mut Spans> {
        self.reads.iter_mut().chain(&mut self.writes).chain([&mut self.additions])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operations_conflict_exactly_when_one_writes_a_byte_that_the_other_uses_unless_both_add() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut merged, mut recent) = (Accesses::default(), Accesses::default());
        let mut model: Vec<(Span, Access)> = Vec::new();
        for step in 0..1500 {
            let span = Span::new(random.u64(0..1 << 16), random.u64(1..32));
            let access = [Access::Write, Access::Add, Access::Read, Access::Read][random.usize(0..4)];
            let mut uses = Uses::new();
            uses.guest(span, access);
            let expected =
                model.iter().any(|&(other, how)| other.overlaps(span) && (how != access || how == Access::Write));
            assert_eq!(merged.conflict(&uses) | recent.conflict(&uses), expected, "step {step}");
            recent.add(&uses);
            model.push((span, access));
            if step % 400 == 0 {
                merged.take_from(&mut recent);
            }
        }
    }
}
