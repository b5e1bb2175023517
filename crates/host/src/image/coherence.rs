//! Keeps images, and the buffers that hold the same bytes, in agreement.

use super::clear::ClearValues;
use super::plane::{Heeded, Part, Standing, State};
use super::{Images, PlaneId};
use crate::acquire::Result;
use crate::context::Context;
use memory::Span;
use operations::image::View;
use smallvec::SmallVec;

impl Images {
    /// Whether an image may hold newer bytes of `span` than the buffers do.
    #[inline]
    pub(crate) fn may_be_newer(&mut self, span: Span) -> bool {
        self.dirty.overlaps(span)
    }

    /// Brings the buffers up to date for a read of `span`.
    #[inline]
    pub(crate) fn before_read(&mut self, cx: &mut Context, span: Span) -> Result<()> {
        if self.dirty.overlaps(span) {
            self.store_within(cx, span, None)?;
            self.dirty.remove(span);
        }
        Ok(())
    }

    /// Brings the buffers up to date for a write to `span`, after which images there are stale.
    #[inline]
    pub(crate) fn before_write(&mut self, cx: &mut Context, span: Span) -> Result<()> {
        if self.watched.overlaps(span) {
            self.before_read(cx, span)?;
            self.outdate_texels(span, None);
            self.outdate_metadata(span);
            self.watched.remove(span);
        }
        Ok(())
    }

    /// Drops the images within `span`, which is about to lose its bytes. Images that it only cuts
    /// into keep the rest of theirs.
    pub(crate) fn before_remap(&mut self, cx: &mut Context, span: Span) -> Result<()> {
        self.textures.before_remap(span);
        if let Some(outdated) = &mut self.outdated {
            outdated.insert(span);
        }
        for number in self.index.near(span) {
            if self.cached[&number].planes.iter().all(|plane| span.covers(plane.span())) {
                self.remove(cx, number);
            }
        }
        self.before_write(cx, span)
    }

    pub(super) fn planes_near(&self, span: Span, except: Option<PlaneId>) -> SmallVec<[PlaneId; 8]> {
        let planes = |image| (0..self.cached[&image].planes.len()).map(move |plane| PlaneId { image, plane });
        self.index.near(span).into_iter().flat_map(planes).filter(|&id| Some(id) != except).collect()
    }

    fn store_within(&mut self, cx: &mut Context, span: Span, except: Option<PlaneId>) -> Result<()> {
        for id in self.planes_near(span, except) {
            let touched = self.plane(id).touched(span);
            self.store_dirty(cx, id, &touched)?;
        }
        Ok(())
    }

    /// Tiles what is dirty of `parts` into the buffers.
    pub(super) fn store_dirty(&mut self, cx: &mut Context, id: PlaneId, parts: &[Part]) -> Result<()> {
        for part in self.plane(id).select(parts, |state| state.standing.is_newer()) {
            self.store(cx, id, &part)?;
            self.plane(id).update(&part, |state| state.standing = Standing::Clean);
            self.epoch += 1;
            for span in self.plane(id).spans(&part) {
                self.outdate_texels(span, Some(id));
            }
        }
        Ok(())
    }

    /// Has a plane forget what was written to its holes, before a shader can read it.
    pub(super) fn drop_writes_to_holes(&mut self, cx: &mut Context, id: PlaneId) -> Result<()> {
        while let Some(index) = self.holed.iter().position(|holed| holed.0 == id) {
            let part = self.holed[index].1.clone();
            self.store_dirty(cx, id, std::slice::from_ref(&part))?;
            self.plane(id).update(&part, |state| *state = State::default());
            self.holed.swap_remove(index);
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
            let heeding = plane.select(&plane.described_by(span), |state| state.heeded != Heeded::Not);
            heeding.iter().for_each(|part| plane.update(part, |state| state.heeded = Heeded::Not));
            if !heeding.is_empty() {
                self.note_outdated(id);
            }
        }
    }

    /// Makes what `view` shows of a plane current, clears and all.
    pub(super) fn refresh(&mut self, cx: &mut Context, id: PlaneId, view: &View, clear: &ClearValues) -> Result<()> {
        let shown = self.plane(id).shown(view);
        for part in self.plane(id).select(&shown, |state| state.standing == Standing::Stale) {
            let spans = self.plane(id).spans(&part);
            if !self.copy_from_twin(cx, id, &part)? {
                spans.iter().try_for_each(|&span| self.store_within(cx, span, Some(id)))?;
                self.load(cx, id, &part)?;
            }
            spans.into_iter().for_each(|span| self.watched.insert(span));
            self.plane(id).update(&part, |state| *state = State { standing: Standing::Clean, heeded: Heeded::Not });
        }
        self.heed_metadata(cx, id, view, &shown, clear)
    }

    /// Notes that the operation about to be recorded writes the images that it has bound for that.
    /// This comes last, since making anything else current can store those images.
    #[inline]
    pub(crate) fn commit(&mut self, cx: &mut Context) -> Result<()> {
        if self.stored_to_by == cx.operation {
            for index in 0..self.stored_to.len() {
                self.mark_view_written(cx, self.stored_to[index])?;
            }
        }
        Ok(())
    }

    /// The same for the attachments of a draw.
    #[inline]
    pub(crate) fn commit_attachments(&mut self, cx: &mut Context) -> Result<()> {
        if self.attached_epoch != Some(self.epoch) {
            for index in 0..self.attached.len() {
                self.mark_view_written(cx, self.attached[index])?;
            }
            self.attached_epoch = Some(self.epoch);
        }
        Ok(())
    }

    pub(super) fn mark_view_written(&mut self, cx: &mut Context, (id, view): (PlaneId, View)) -> Result<()> {
        let shown = self.plane(id).shown(&view);
        self.mark_written(cx, id, &shown)
    }

    /// Notes that work about to be recorded writes `parts`, which have been refreshed.
    pub(super) fn mark_written(&mut self, cx: &mut Context, id: PlaneId, parts: &[Part]) -> Result<()> {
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
                self.dirty.insert(span);
                self.watched.insert(span);
            }
            self.plane(id).update(&part, |state| state.standing = Standing::Dirty);
            let holed = (id, part);
            if self.plane(id).spans(&holed.1).iter().any(|&span| cx.memory().require_mapped(span).is_err())
                && !self.holed.contains(&holed)
            {
                self.holed.push(holed);
                self.note_outdated(id);
            }
        }
        Ok(())
    }
}
