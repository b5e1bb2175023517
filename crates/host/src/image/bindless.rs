//! What the image cache does for programs that may use any texture or any page.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use memory::{PAGE, Span, SpanSet};
use operations::image::Texels;
use shader_translate::Resolution;
use shader_translate::ir::image::HostImage;

use super::plane::State;
use super::{Images, PlaneId};
use crate::acquire::{Obstacle, Result};
use crate::encoder::Encoder;
use crate::recording::Access;
use crate::vk::image::ViewHandle;

/// A view for the bindless heap. No two are equal, even if the driver gives a handle out again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct HeapView {
    plane: PlaneId,
    pub handle: ViewHandle,
}

impl Images {
    /// Makes what `texels` shows current, and gives a view of it. Its image counts as used whenever `used` says.
    pub(crate) fn heap_view(
        &mut self,
        cx: &mut Encoder,
        texels: &Texels,
        view: HostImage,
        used: &Arc<AtomicU64>,
    ) -> Result<HeapView> {
        if cx.is_congested() {
            return Err(Obstacle::Congested.into());
        }
        self.coherence.outdated.get_or_insert_default();
        let (plane, handle) = self.current_view(cx, (texels, Resolution::GUEST), view, false)?;
        self.image(plane).table_used = Some(used.clone());
        Ok(HeapView { plane, handle })
    }

    /// Notes that a plane's views may no longer show what they should.
    pub(super) fn note_outdated(&mut self, id: PlaneId) {
        self.coherence.version += 1;
        self.image(id).stamps.outdate();
        if let Some(outdated) = &mut self.coherence.outdated {
            outdated.insert(self.catalogue.cached[&id.image].planes[id.plane].span());
        }
    }

    /// The bytes of the images whose views from [`heap_view`](Self::heap_view) must be asked for again.
    pub(crate) fn take_outdated(&mut self) -> SpanSet {
        self.coherence.outdated.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The bytes of the images that the last draw wrote.
    pub(crate) fn attached_spans(&self) -> impl Iterator<Item = Span> {
        self.written.attached.iter().map(|(id, _)| self.catalogue.cached[&id.image].planes[id.plane].span())
    }

    /// Whether any image has a copy of some of `span`.
    pub(crate) fn may_hold(&mut self, span: Span) -> bool {
        self.coherence.watched.overlaps(span)
    }

    /// The pages of `span` that buffers can serve for `access` with no image being converted.
    pub(crate) fn without_images(&self, span: Span, access: Access) -> SpanSet {
        let held = if access.writes() { &self.coherence.watched } else { &self.coherence.dirty };
        let mut pages: SpanSet = [span].into_iter().collect();
        held.within(span).for_each(|image| pages.remove(image.aligned(PAGE)));
        pages
    }

    /// Has the buffers hold what a round of a trial is about to overwrite in the images that it stores to.
    pub(crate) fn save_stored_to(&mut self, cx: &mut Encoder) -> Result<()> {
        for index in 0..self.written.stored_to.len() * usize::from(self.written.stored_to_by == cx.operation) {
            let (id, view) = self.written.stored_to[index];
            if !self.written.saved.contains(&(id, view)) {
                let shown = self.plane(id).shown(&view);
                self.store_dirty(cx, id, &shown)?;
                self.written.saved.push((id, view));
            }
        }
        Ok(())
    }

    /// Forgets what that round has stored to them.
    pub(crate) fn put_back(&mut self) {
        for (id, view) in std::mem::take(&mut self.written.saved) {
            if self.catalogue.cached.contains_key(&id.image) {
                let plane = self.plane(id);
                plane.shown(&view).iter().for_each(|part| plane.update(part, |state| *state = State::default()));
                self.note_outdated(id);
            }
        }
        self.written.stored_to.clear();
    }

    /// Lets what it has stored stand.
    pub(crate) fn forget_saved(&mut self) {
        self.written.saved.clear();
    }
}
