//! Keeps images, and the buffers that hold the same bytes, in agreement.

use super::clear::ClearValues;
use super::plane::{ClearsShown, Part, Standing, State};
use super::watch::Watch;
use super::{Images, PlaneId};
use crate::acquire::Result;
use crate::encoder::Encoder;
use memory::{Span, SpanSet};
use operations::image::View;
use smallvec::SmallVec;

/// Where images and buffers may disagree.
#[derive(Default)]
pub(super) struct Coherence {
    /// At least the bytes whose change would make some part stale, or change the clears that it shows.
    pub watched: Watch,
    /// At least the bytes of every dirty part.
    pub dirty: Watch,
    /// Changes whenever any part stops being dirty or current, so that attachments must be acquired again.
    pub version: u64,
    /// Dirty parts that have holes, and so hold texels that guest memory has dropped.
    pub holed: Vec<(PlaneId, Part)>,
    /// Once the bindless heap has any view: the bytes of the images whose views may be stale.
    pub outdated: Option<SpanSet>,
}

/// The views that the work being recorded writes.
#[derive(Default)]
pub(super) struct Written {
    /// What the operation `stored_to_by` has bound for stores.
    pub stored_to: Vec<(PlaneId, View)>,
    pub stored_to_by: u64,
    /// What draws write, and the [version](Coherence::version) at which all of that was known to be dirty.
    pub attached: Vec<(PlaneId, View)>,
    pub attached_version: Option<u64>,
    /// What the current round of a trial stores to.
    pub saved: Vec<(PlaneId, View)>,
}

impl Images {
    /// Whether an image may hold newer bytes of `span` than the buffers do.
    #[inline]
    pub(crate) fn may_be_newer(&mut self, span: Span) -> bool {
        self.coherence.dirty.overlaps(span)
    }

    /// Brings the buffers up to date for a read of `span`.
    #[inline]
    pub(crate) fn before_read(&mut self, cx: &mut Encoder, span: Span) -> Result<()> {
        if self.coherence.dirty.overlaps(span) {
            self.store_within(cx, span, None)?;
            self.coherence.dirty.remove(span);
        }
        Ok(())
    }

    /// Brings the buffers up to date for a write to `span`, after which images there are stale.
    #[inline]
    pub(crate) fn before_write(&mut self, cx: &mut Encoder, span: Span) -> Result<()> {
        if self.coherence.watched.overlaps(span) {
            self.before_read(cx, span)?;
            self.outdate_texels(span, None);
            self.outdate_metadata(span);
            self.coherence.watched.remove(span);
        }
        Ok(())
    }

    /// Drops the images within `span`, which is about to lose its bytes. Images that it only cuts
    /// into keep the rest of theirs.
    pub(crate) fn before_remap(&mut self, cx: &mut Encoder, span: Span) -> Result<()> {
        self.descriptors.textures.before_remap(span);
        if self.descriptors.holes.before_remap(span) {
            self.descriptors.sets.forget();
        }
        if let Some(outdated) = &mut self.coherence.outdated {
            outdated.insert(span);
        }
        for number in self.catalogue.index.near(span) {
            if self.catalogue.cached[&number].planes.iter().all(|plane| span.covers(plane.span())) {
                self.remove(cx, number);
            }
        }
        self.before_write(cx, span)
    }

    pub(super) fn planes_near(&self, span: Span, except: Option<PlaneId>) -> SmallVec<[PlaneId; 8]> {
        let planes = |image| (0..self.catalogue.cached[&image].planes.len()).map(move |plane| PlaneId { image, plane });
        self.catalogue.index.near(span).into_iter().flat_map(planes).filter(|&id| Some(id) != except).collect()
    }

    fn store_within(&mut self, cx: &mut Encoder, span: Span, except: Option<PlaneId>) -> Result<()> {
        for id in self.planes_near(span, except) {
            let touched = self.plane(id).touched(span);
            self.store_dirty(cx, id, &touched)?;
        }
        Ok(())
    }

    /// Tiles what is dirty of `parts` into the buffers.
    pub(super) fn store_dirty(&mut self, cx: &mut Encoder, id: PlaneId, parts: &[Part]) -> Result<()> {
        for part in self.plane(id).select(parts, |state| state.standing.is_newer()) {
            self.store(cx, id, &part)?;
            self.plane(id).update(&part, |state| state.standing = Standing::Clean);
            self.coherence.version += 1;
            for span in self.plane(id).spans(&part) {
                self.outdate_texels(span, Some(id));
            }
        }
        Ok(())
    }

    /// Has a plane forget what was written to its holes, before a shader can read it.
    pub(super) fn drop_writes_to_holes(&mut self, cx: &mut Encoder, id: PlaneId) -> Result<()> {
        while let Some(index) = self.coherence.holed.iter().position(|holed| holed.0 == id) {
            let part = self.coherence.holed[index].1.clone();
            self.store_dirty(cx, id, std::slice::from_ref(&part))?;
            self.plane(id).update(&part, |state| *state = State::default());
            self.coherence.holed.swap_remove(index);
            self.note_outdated(id);
        }
        Ok(())
    }

    /// Makes the clean parts in `span` stale.
    pub(super) fn outdate_texels(&mut self, span: Span, except: Option<PlaneId>) {
        for id in self.planes_near(span, except) {
            let plane = self.plane(id);
            let clean = plane.select(&plane.touched(span), |state| state.standing == Standing::Clean);
            clean.iter().for_each(|part| plane.update(part, |state| *state = State::default()));
            if !clean.is_empty() {
                self.note_outdated(id);
            }
        }
    }

    /// Has the parts whose metadata lies in `span` look at it again.
    fn outdate_metadata(&mut self, span: Span) {
        for id in self.planes_near(span, None) {
            let plane = self.plane(id);
            let showing = plane.select(&plane.described_by(span), |state| state.clears_shown != ClearsShown::Not);
            showing.iter().for_each(|part| plane.update(part, |state| state.clears_shown = ClearsShown::Not));
            if !showing.is_empty() {
                self.note_outdated(id);
            }
        }
    }

    /// Makes what `view` shows of a plane current, clears and all.
    pub(super) fn refresh(&mut self, cx: &mut Encoder, id: PlaneId, view: &View, clear: &ClearValues) -> Result<()> {
        let shown = self.plane(id).shown(view);
        for part in self.plane(id).select(&shown, |state| state.standing == Standing::Stale) {
            let spans = self.plane(id).spans(&part);
            if !self.copy_from_twin(cx, id, &part)? {
                spans.iter().try_for_each(|&span| self.store_within(cx, span, Some(id)))?;
                self.load(cx, id, &part)?;
            }
            spans.into_iter().for_each(|span| self.coherence.watched.insert(span));
            self.plane(id)
                .update(&part, |state| *state = State { standing: Standing::Clean, clears_shown: ClearsShown::Not });
        }
        self.show_clears(cx, id, view, &shown, clear)
    }

    /// Notes that the operation about to be recorded writes the images that it has bound for that.
    /// This comes last, since making anything else current can store those images.
    #[inline]
    pub(crate) fn commit(&mut self, cx: &mut Encoder) -> Result<()> {
        if self.written.stored_to_by == cx.operation {
            for index in 0..self.written.stored_to.len() {
                self.mark_view_written(cx, self.written.stored_to[index])?;
            }
        }
        Ok(())
    }

    /// The same for the attachments of a draw.
    #[inline]
    pub(crate) fn commit_attachments(&mut self, cx: &mut Encoder) -> Result<()> {
        if self.written.attached_version != Some(self.coherence.version) {
            for index in 0..self.written.attached.len() {
                self.mark_view_written(cx, self.written.attached[index])?;
            }
            self.written.attached_version = Some(self.coherence.version);
        }
        Ok(())
    }

    pub(super) fn mark_view_written(&mut self, cx: &mut Encoder, (id, view): (PlaneId, View)) -> Result<()> {
        let shown = self.plane(id).shown(&view);
        self.mark_written(cx, id, &shown)
    }

    /// Notes that work about to be recorded writes `parts`, which have been refreshed.
    pub(super) fn mark_written(&mut self, cx: &mut Encoder, id: PlaneId, parts: &[Part]) -> Result<()> {
        for part in self.plane(id).select(parts, |state| state.standing != Standing::Dirty) {
            for span in self.plane(id).spans(&part) {
                cx.claim(span)?;
                // What a copy was made from must not outlive a write to the copy.
                for other in self.planes_near(span, Some(id)) {
                    let plane = self.plane(other);
                    let copied = plane.select(&plane.touched(span), |state| state.standing == Standing::Copied);
                    self.store_dirty(cx, other, &copied)?;
                }
                self.outdate_texels(span, Some(id));
                self.coherence.dirty.insert(span);
                self.coherence.watched.insert(span);
            }
            self.plane(id).update(&part, |state| state.standing = Standing::Dirty);
            let holed = (id, part);
            if self.plane(id).spans(&holed.1).iter().any(|&span| cx.memory().require_mapped(span).is_err())
                && !self.coherence.holed.contains(&holed)
            {
                self.coherence.holed.push(holed);
                self.note_outdated(id);
            }
        }
        Ok(())
    }
}
