//! What one operation reads and writes.

use crate::vk::Slice;
use memory::{Span, SpanSet};
use smallvec::SmallVec;

/// Host resources are ordered as spans too, in address ranges far above the guest's.
const RESOURCES: u64 = 1 << 61;
const BUFFERS: u64 = 1 << 62;
const ALL_RESOURCES: Span = Span::from_raw(RESOURCES, BUFFERS);

/// What an operation may do to something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// It may write any of it, and may read it too.
    Write,
    /// It writes all of it and reads none, so what was there need not be uploaded.
    Overwrite,
    /// It only adds to dwords, atomically, and takes no result. That needs no order against others that do the same.
    Add,
}

impl Access {
    pub(crate) fn writes(self) -> bool {
        self != Self::Read
    }
}

/// Something on the host, such as an image, whose uses must be ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Resource(pub(super) u64);

/// How an operation gets at a span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// Guest memory, as one slice.
    Slice,
    /// Guest memory, through the page table.
    Paged,
    /// It stands for a [`Resource`], or for a buffer that is no copy of guest memory.
    Host,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Use {
    pub span: Span,
    pub access: Access,
    pub route: Route,
}

/// Everything that one operation reads and writes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Uses(SmallVec<[Use; 12]>);

impl Uses {
    pub(crate) fn new() -> Self {
        Self::default()
    }

    /// Guest memory that will be wanted as one slice. Its holes read zero and drop writes.
    #[inline]
    pub(crate) fn guest(&mut self, span: Span, access: Access) -> &mut Self {
        self.push(span, access, Route::Slice)
    }

    /// Guest memory that is reached through the page table: [`Span::GUEST`] if it has no bounds.
    pub(crate) fn paged(&mut self, span: Span, access: Access) -> &mut Self {
        self.push(span, access, Route::Paged)
    }

    /// Part of a buffer that is no copy of guest memory, such as scratch.
    pub(crate) fn buffer(&mut self, slice: Slice, access: Access) -> &mut Self {
        let start = BUFFERS + slice.address() % RESOURCES;
        self.push(Span::from_raw(start, start + slice.len()), access, Route::Host)
    }

    #[inline]
    pub(crate) fn resource(&mut self, resource: Resource, access: Access) -> &mut Self {
        let start = RESOURCES + resource.0;
        self.push(Span::from_raw(start, start + 1), access, Route::Host)
    }

    /// A read of every [`Resource`], for a shader that indexes the bindless heap.
    pub(crate) fn all_resources(&mut self) -> &mut Self {
        self.push(ALL_RESOURCES, Access::Read, Route::Host)
    }

    /// Leaves out of [`all_resources`](Self::all_resources) those that `attachments` writes.
    pub(crate) fn spare(&mut self, attachments: &Self) {
        let count = self.0.len();
        self.0.retain(|used| used.span != ALL_RESOURCES);
        if self.0.len() < count {
            let written: SpanSet =
                attachments.iter().filter(|used| used.access.writes()).map(|used| used.span).collect();
            written.gaps(ALL_RESOURCES).for_each(|span| _ = self.push(span, Access::Read, Route::Host));
        }
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    pub(crate) fn append(&mut self, other: &Self) -> &mut Self {
        self.0.extend_from_slice(&other.0);
        self
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = Use> + Clone + '_ {
        self.0.iter().copied()
    }

    /// Whether these write anything that `other` uses.
    #[inline]
    pub(crate) fn writes_any_of(&self, other: &Self) -> bool {
        self.iter().any(|own| own.access.writes() && other.iter().any(|used| used.span.overlaps(own.span)))
    }

    /// The uses of guest memory.
    #[inline]
    pub(crate) fn of_guest(&self) -> impl Iterator<Item = Use> + '_ {
        self.iter().filter(|used| used.route != Route::Host)
    }

    #[inline]
    fn push(&mut self, span: Span, access: Access, route: Route) -> &mut Self {
        if !span.is_empty() {
            self.0.push(Use { span, access, route });
        }
        self
    }
}
