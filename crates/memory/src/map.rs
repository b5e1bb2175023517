//! The table of mappings, and which of them are aliases of each other.
//!
//! Two mappings are aliases where their storage has the same host addresses. So the table is indexed by host address
//! too, and a block with a thousand views costs only those who ask about that block.

use crate::span::{GuestAddress, Span};
use crate::span_map::SpanMap;
use crate::span_set::SpanSet;
use crate::storage::Region;
use smallvec::{SmallVec, smallvec};

pub(crate) type Spans = SmallVec<[Span; 2]>;

/// A guest address less the host address that it shows.
type Shift = i64;

fn shift_of(region: &Region) -> Shift {
    (region.span().start.get() as Shift).wrapping_sub(region.as_ptr() as Shift)
}

fn shifted(host: Span, shift: Shift) -> Span {
    Span::from_raw(host.start.get().wrapping_add_signed(shift), host.end.get().wrapping_add_signed(shift))
}

#[derive(Default)]
pub(crate) struct Map {
    regions: SpanMap<Region>,
    /// By host address: every view of those bytes, from the lowest up.
    views: SpanMap<SmallVec<[Shift; 1]>>,
    /// The guest addresses whose bytes have another.
    aliased: SpanSet,
}

impl Map {
    /// The regions that `span` meets, each with the part that it holds.
    #[inline]
    pub fn within(&self, span: Span) -> impl Iterator<Item = (&Region, Span)> {
        self.regions.within(span).map(|(part, region)| (region, part))
    }

    pub fn first_unmapped(&self, span: Span) -> Option<GuestAddress> {
        self.regions.gaps(span).next().map(|gap| gap.start)
    }

    pub fn has_aliases(&self) -> bool {
        !self.aliased.is_empty()
    }

    #[inline]
    pub fn is_aliased(&self, span: Span) -> bool {
        self.aliased.overlaps(span)
    }

    /// The parts of `span` that have other addresses, each with the shift of its own view and those of all views.
    fn shared_parts(&self, span: Span) -> impl Iterator<Item = (Span, Shift, &[Shift])> {
        self.aliased.within(span).flat_map(|part| self.within(part)).flat_map(|(region, part)| {
            self.views.within(region.host_span(part)).map(|(host, shifts)| (host, shift_of(region), &shifts[..]))
        })
    }

    /// The other addresses of the bytes of `span`. What one view shows in one piece comes as one span.
    pub fn aliases_of(&self, span: Span) -> Spans {
        let mut pieces = SmallVec::<[(Shift, Span); 2]>::new();
        for (host, own, shifts) in self.shared_parts(span) {
            let others = shifts.iter().filter(|&&shift| shift != own);
            pieces.extend(others.map(|&shift| (shift.wrapping_sub(own), shifted(host, shift))));
        }
        pieces.sort_unstable();
        let joined = pieces.chunk_by(|(a, first), (b, second)| a == b && first.end == second.start);
        joined.map(|run| run[0].1.hull(run[run.len() - 1].1)).collect()
    }

    /// `span`, and then the addresses outside it that show any of its bytes.
    #[inline]
    pub fn views_of(&self, span: Span) -> Spans {
        if self.is_aliased(span) { self.views_of_aliased(span) } else { smallvec![span] }
    }

    fn views_of_aliased(&self, span: Span) -> Spans {
        let hosts: SpanSet = self.shared_parts(span).map(|(host, ..)| host).collect();
        let mut others = SpanSet::new();
        for (host, shifts) in hosts.iter().flat_map(|host| self.views.within(host)) {
            others.extend(shifts.iter().map(|&shift| shifted(host, shift)));
        }
        others.remove(span);
        std::iter::once(span).chain(others.iter()).collect()
    }

    /// The parts of `span` that have other addresses, each with the lowest of those.
    pub fn originals(&self, span: Span) -> impl Iterator<Item = (Span, GuestAddress)> {
        self.shared_parts(span).filter_map(|(host, own, shifts)| {
            let lowest = shifts.iter().find(|&&shift| shift != own)?;
            Some((shifted(host, own), shifted(host, *lowest).start))
        })
    }

    /// Whether any mapping shows these host addresses.
    pub fn shows(&self, host: GuestAddress) -> bool {
        self.views.get(host).is_some()
    }

    /// Adds a region where there is none.
    pub fn insert(&mut self, region: Region) {
        let (host, own) = (region.host_span(region.span()), shift_of(&region));
        for part in self.cut_views(host) {
            let Some((_, shifts)) = self.views.get_mut(part.start) else { continue };
            self.aliased.extend([own, shifts[0]].map(|shift| shifted(part, shift)));
            shifts.insert(shifts.partition_point(|&shift| shift < own), own);
        }
        for gap in self.views.gaps(host).collect::<Spans>() {
            self.views.insert(gap, smallvec![own]);
        }
        self.regions.insert(region.span(), region);
    }

    /// The entries of `views` in `host`, once none reaches outside it.
    fn cut_views(&mut self, host: Span) -> Spans {
        self.views.split_at(host.start);
        self.views.split_at(host.end);
        self.views.within(host).map(|(part, _)| part).collect()
    }

    /// Cuts `span` out, and returns the regions that it met. What is left of them gets new regions.
    pub fn remove(&mut self, span: Span) -> SmallVec<[Region; 2]> {
        let met: SmallVec<[Region; 2]> = self.within(span).map(|(region, _)| region.clone()).collect();
        for region in &met {
            self.regions.remove(region.span());
            region.span().without(span).for_each(|rest| self.regions.insert(rest, region.part_at(rest, rest.start)));
            let gone = region.span().intersection(span).unwrap_or_default();
            for part in self.cut_views(region.host_span(gone)) {
                let Some((_, shifts)) = self.views.get_mut(part.start) else { continue };
                if let Ok(index) = shifts.binary_search(&shift_of(region)) {
                    shifts.remove(index);
                }
                match shifts[..] {
                    [] => self.views.remove(part),
                    [only] => self.aliased.remove(shifted(part, only)),
                    _ => {}
                }
            }
        }
        self.aliased.remove(span);
        met
    }
}
