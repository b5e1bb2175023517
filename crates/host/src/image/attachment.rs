//! Colour and depth targets as attachments.

use super::clear::ClearValues;
use super::format::{Class, attachment_format};
use super::kernels::formats;
use super::plane::Part;
use super::{Images, PlaneId};
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::recording::{Access, Uses};
use crate::vk::Slice;
use crate::vk::graphics::{Attachments, Formats};
use crate::vk::image::ViewHandle;
use ash::vk;
use operations::Cause;
use operations::draw::Rectangle;
use operations::image::{ColorTarget, DepthTarget, Run, View};
use smallvec::SmallVec;
use surface::Surface;

pub(super) fn area(view: &View) -> Rectangle {
    let size = view.extent();
    Rectangle { start: [0; 2], end: [size.width, size.height] }
}

/// The formats that [`Images::attach`] gives for `targets`, on any thread.
pub(crate) fn attachment_formats(targets: &operations::draw::Targets) -> Result<Formats> {
    let mut all = Formats::default();
    if let Some(target) = &targets.depth {
        let view = target.view();
        let class = Class::depth(view.format).ok_or_else(|| Cause::unsupported("a depth target in this format"))?;
        all.depth = class.image_format(0, target.stencil.is_some());
        all.stencil = formats(all.depth).stencil;
    }
    for (format, target) in all.colors.iter_mut().zip(&targets.colors) {
        *format = target.as_deref().map_or(Ok(vk::Format::UNDEFINED), attachment_format)?;
    }
    Ok(all)
}

impl Images {
    /// Makes the targets of the next draws current, and adds them to `uses`. `writes` says whether
    /// those draws write depth, and stencil.
    pub(crate) fn attach(
        &mut self,
        cx: &mut Encoder,
        colors: &[Option<ColorTarget>; 8],
        depth: Option<&DepthTarget>,
        writes: [bool; 2],
        uses: &mut Uses,
    ) -> Result<Attachments> {
        self.written.attached.clear();
        self.written.attached_version = None;
        let [writes_depth, writes_stencil] = writes;
        let mut all = Attachments { writes_depth, writes_stencil, ..Attachments::default() };
        for (slot, target) in colors.iter().enumerate().filter_map(|(slot, target)| Some((slot, target.as_ref()?))) {
            let (id, format, view) = self.colour(cx, target, true)?;
            (all.formats.colors[slot], all.colors[slot]) = (format, Some(view));
            uses.resource(self.plane(id).resource, Access::Write);
            self.written.attached.push((id, target.view));
            self.image(id).redraws.note_draw(cx.device().recording());
        }
        if let Some(target) = depth {
            let (format, view) = self.depth(cx, target, writes, uses)?;
            (all.formats.depth, all.formats.stencil) = (format, formats(format).stencil);
            all.depth_stencil = Some(view);
        }
        let views = || colors.iter().flatten().map(|target| &target.view).chain(depth.map(DepthTarget::view));
        let everything = Rectangle { start: [0; 2], end: [Surface::MAX_SIDE; 2] };
        all.area = views().map(area).fold(everything, Rectangle::intersection).times(self.resolution.factor());
        all.layers = views().map(|view| view.layers.count).min().unwrap_or(1);
        Ok(all)
    }

    /// Whether a target has been drawn to time after time, and never been read as bytes.
    pub(crate) fn is_redrawn(&self, view: &View) -> bool {
        self.planes_at(view).any(|(id, _)| self.catalogue.cached[&id.image].redraws.are_regular())
    }

    pub(super) fn colour(
        &mut self,
        cx: &mut Encoder,
        target: &ColorTarget,
        writes: bool,
    ) -> Result<(PlaneId, vk::Format, ViewHandle)> {
        let (view, format) = (&target.view, attachment_format(target)?);
        let id = self.find(cx, (view, self.resolution), Class::of_target(target), None)?;
        self.refresh(cx, id, view, &ClearValues::of_colour(target, writes))?;
        if !cx.device().format_features(format).contains(vk::FormatFeatureFlags::COLOR_ATTACHMENT) {
            return Err(Cause::unsupported(format!("a colour target in {:?}, on this host,", view.format)).into());
        }
        Ok((id, format, self.image(id).attachment(format, view.levels.first, view.layers)?))
    }

    pub(super) fn depth(
        &mut self,
        cx: &mut Encoder,
        target: &DepthTarget,
        writes: [bool; 2],
        uses: &mut Uses,
    ) -> Result<(vk::Format, ViewHandle)> {
        let present = [&target.depth, &target.stencil].into_iter().zip(writes).filter_map(|(view, writes)| {
            view.as_ref().and_then(|view| Some(((view, Class::depth(view.format)?), writes)))
        });
        let (planes, writes): (SmallVec<[_; 2]>, SmallVec<[_; 2]>) = present.unzip();
        let image = self.find_together(cx, &planes)?;
        for (plane, (&(view, class), writes)) in planes.iter().zip(writes).enumerate() {
            let id = PlaneId { image, plane };
            self.refresh(cx, id, view, &ClearValues::of_depth(target, class, writes))?;
            uses.resource(self.plane(id).resource, if writes { Access::Write } else { Access::Read });
            self.written.attached.extend(writes.then_some((id, *view)));
        }
        let (cached, view) = (self.image(PlaneId { image, plane: 0 }), target.view());
        cached.redraws.note_draw(cx.device().recording());
        Ok((cached.format, cached.attachment(cached.format, view.levels.first, view.layers)?))
    }

    /// A copy of the first layer of a target's depth, with the texels in each row and the bytes in each texel.
    pub(crate) fn depth_texels(&mut self, cx: &mut Encoder, target: &DepthTarget) -> Result<(Slice, u32, u32)> {
        self.depth(cx, target, [false; 2], &mut Uses::new())?;
        let view = target.view();
        let id = self.find(cx, (view, self.resolution), Class::depth(view.format).unwrap_or(Class::Depth32), None)?;
        let piece = self.piece(id, Part { level: view.levels.first, slices: Run::one(view.layers.first).range() });
        Ok((self.take(cx, id, &piece)?, piece.row_elements(), piece.elements.packed_bytes.into()))
    }

    /// Does what a draw that eliminates fast clears or decompresses does: every clear reaches the texels.
    pub(crate) fn decompress(
        &mut self,
        cx: &mut Encoder,
        colors: &[Option<ColorTarget>; 8],
        depth: Option<&DepthTarget>,
    ) -> Result<()> {
        for target in colors.iter().flatten().filter(|target| target.view.metadata.is_some()) {
            self.colour(cx, target, true)?;
        }
        if let Some(target) = depth.filter(|target| target.view().metadata.is_some()) {
            let attached = self.written.attached.len();
            self.depth(cx, target, [true; 2], &mut Uses::new())?;
            self.written.attached.truncate(attached);
        }
        Ok(())
    }

    /// Averages the samples of `from` into `to`, within `within`.
    pub(crate) fn resolve(
        &mut self,
        cx: &mut Encoder,
        from: &ColorTarget,
        to: &ColorTarget,
        within: Rectangle,
    ) -> Result<()> {
        let alike = from.view.format.element() == to.view.format.element() && !from.view.format.number.is_integer();
        if from.view.samples() == 1 || to.view.samples() != 1 || !alike {
            return Err(Cause::unsupported(format!("resolving {:?} into {:?}", from.view, to.view)).into());
        }
        let area = within.intersection(area(&from.view)).intersection(area(&to.view)).times(self.resolution.factor());
        if area.size().contains(&0) {
            return Ok(());
        }
        // The host resolves within one format.
        let to = &ColorTarget { stand_in: from.stand_in, ..*to };
        let (source, format, samples) = self.colour(cx, from, false)?;
        let (destination, ..) = self.colour(cx, to, true)?;
        let resolve = Some(self.image(destination).attachment(format, to.view.levels.first, to.view.layers)?);
        self.mark_view_written(cx, (destination, to.view))?;
        let layers = from.view.layers.count.min(to.view.layers.count);
        let mut attachments = Attachments { formats: formats(format), resolve, area, layers, ..Attachments::default() };
        attachments.colors[0] = Some(samples);
        // The pass stores its attachment, even though it draws nothing.
        cx.begin(self.image(source).uses(Access::Write).append(&self.image(destination).uses(Access::Write)))?;
        cx.commands().begin_pass(&attachments);
        cx.commands().end_rendering();
        Ok(())
    }
}
