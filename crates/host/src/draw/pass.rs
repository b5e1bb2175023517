//! The attachments of the open pass, and the state that has been set in it.

use super::pipelines::{GraphicsPipeline, StateId};
use crate::acquire::Result;
use crate::compile::Shader;
use crate::encoder::Encoder;
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::{Route, Uses};
use crate::scaling::host_viewport;
use crate::vk::Commands;
use crate::vk::graphics::{Attachments, BoundIndices, Formats};
use ash::vk;
use operations::draw::{Arenas, DynamicState, Raster, Shape, Targets, Topology, Viewport};
use operations::image::ColorTarget;
use shader_translate::Resolution;
use shader_translate::trace::ArenaRange;

/// The attachments that the last draw had. If a pass is open, they are its.
#[derive(Default)]
pub(super) struct Attached {
    targets: Targets,
    /// Where the current batch has targets that these serve.
    index: Option<u32>,
    /// The image cache's version, in which they are current and count as written.
    version: Option<u64>,
    attachments: Attachments,
    uses: Uses,
    is_empty: bool,
    /// What a pass without attachments rasterises with.
    samples: u8,
    resolution: Resolution,
}

impl Attached {
    pub fn forget_index(&mut self) {
        self.index = None;
    }

    pub fn formats(&self) -> Formats {
        self.attachments.formats
    }

    /// Makes the images of a draw's targets current, and ends a pass that has others.
    #[inline]
    pub fn acquire(&mut self, recorder: &mut Recorder, raster: &Raster, arenas: &Arenas) -> Result<()> {
        let samples = arenas.fixed[raster.fixed as usize].samples;
        if std::mem::replace(&mut self.samples, samples) != samples {
            recorder.cx.end_pass();
        }
        if self.index != Some(raster.targets) || !self.is_current(recorder) {
            self.index = None;
            self.acquire_again(recorder, &arenas.targets[raster.targets as usize])?;
            self.index = Some(raster.targets);
        }
        if self.is_empty && !arenas.fixed[raster.fixed as usize].discard {
            self.cover(&mut recorder.cx, raster.viewports.of(&arenas.viewports));
        }
        Ok(())
    }

    /// A pass without attachments is only as large as its draws' scissors, since its area costs a tiler time.
    fn cover(&mut self, cx: &mut Encoder, viewports: &[Viewport]) {
        let limits = cx.device().limits();
        let (greatest, old) =
            ([limits.max_framebuffer_width, limits.max_framebuffer_height], self.attachments.area.end);
        let end = [0, 1].map(|axis| {
            viewports.iter().fold(old[axis], |end, viewport| end.max(viewport.scissor.end[axis])).min(greatest[axis])
        });
        if end != old {
            cx.end_pass();
            self.attachments.area.end = end;
        }
    }

    fn acquire_again(&mut self, recorder: &mut Recorder, targets: &Targets) -> Result<()> {
        // Targets that the draw does not write stay attached only while they cost nothing.
        let still_current = self.is_current(recorder) && recorder.cx.pass_is_open();
        if still_current && self.targets.holds(targets) && self.targets.extent() == targets.extent() {
            return Ok(());
        }
        self.version = None;
        let (mut uses, writes) = (Uses::new(), [targets.writes_depth, targets.writes_stencil]);
        let mut attachments =
            recorder.images.attach(&mut recorder.cx, &colors(targets), targets.depth.as_deref(), writes, &mut uses)?;
        self.is_empty = targets.extent().is_none();
        if self.is_empty {
            attachments.area.end = [1; 2];
        }
        if attachments != self.attachments {
            recorder.cx.end_pass();
        }
        (self.targets, self.attachments, self.uses) = (targets.clone(), attachments, uses);
        self.version = Some(recorder.images.version());
        self.resolution = recorder.images.resolution();
        Ok(())
    }

    /// Whether they are those of `raster`, in a pass that is still open.
    #[inline]
    pub fn are(&self, raster: &Raster, arenas: &Arenas, recorder: &Recorder) -> bool {
        recorder.cx.pass_is_open()
            && (self.index == Some(raster.targets) || self.targets.holds(&arenas.targets[raster.targets as usize]))
    }

    /// Takes them out of the images that a draw may read through the heap, unless it may really read them.
    pub fn spare(&self, recorder: &Recorder, uses: &mut Uses) {
        let Recorder { bindless, images, cx, .. } = recorder;
        if bindless.continues_pass(cx.operation) || !images.attached_spans().any(|span| bindless.has_texture_in(span)) {
            uses.spare(&self.uses);
        }
    }

    /// Whether nothing has become of their images since they were acquired.
    #[inline]
    pub fn is_current(&self, recorder: &Recorder) -> bool {
        self.version == Some(recorder.images.version())
    }

    /// Whether another draw with the same `uses` needs no ordering after the last: it must write nothing
    /// but these attachments, and read none that are written. Without attachments, the area depends on the draw.
    #[inline]
    pub fn serves_again(&self, uses: &Uses) -> bool {
        !self.is_empty
            && uses.iter().all(|used| !used.access.writes() && used.route != Route::Paged)
            && !self.uses.writes_any_of(uses)
    }

    /// Orders a draw, and says whether it has opened a pass.
    #[inline]
    pub fn begin(&self, cx: &mut Encoder, uses: &Uses) -> Result<bool> {
        cx.begin_draw(uses, &self.uses, |commands| commands.begin_pass(&self.attachments))
    }
}

/// The colour targets of a set, as the image cache takes them.
pub(super) fn colors(targets: &Targets) -> [Option<ColorTarget>; 8] {
    targets.colors.each_ref().map(|target| target.as_deref().copied())
}

/// What the open pass's command buffer has been told.
#[derive(Default)]
pub(super) struct Applied {
    pipeline: Option<u32>,
    /// What has been bound for that pipeline.
    pub images: ImageBindings,
    topology: Option<(Topology, bool)>,
    dynamic: Option<DynamicState>,
    pub indices: BoundIndices,
    /// Places in the current batch's arenas.
    state: Option<(u32, Shape, StateId)>,
    dynamic_index: Option<u32>,
    viewports: Option<ArenaRange>,
}

impl Applied {
    pub fn forget_indices(&mut self) {
        (self.state, self.dynamic_index, self.viewports) = (None, None, None);
    }

    /// The id of the fixed state at `index`. `find` gives it unless the last draw had the same.
    #[inline]
    pub fn state_id(&mut self, index: u32, shape: Shape, find: impl FnOnce(Shape) -> StateId) -> StateId {
        match self.state {
            Some((known, known_shape, id)) if (known, known_shape) == (index, shape) => id,
            _ => self.state.insert((index, shape, find(shape))).2,
        }
    }

    #[inline]
    pub fn set_pipeline(&mut self, commands: Commands<'_>, pipeline: &GraphicsPipeline) {
        if self.pipeline.replace(pipeline.number) != Some(pipeline.number) {
            commands.bind_pipeline(&pipeline.guest.pipeline);
            self.images.clear();
        }
    }

    #[inline]
    pub fn set_topology(&mut self, commands: Commands<'_>, topology: Topology, restarts: bool) {
        if self.topology.replace((topology, restarts)) != Some((topology, restarts)) {
            commands.set_topology(topology, restarts);
        }
    }

    /// A pipeline that has no topology may leave the last one undefined.
    #[inline]
    pub fn forget_topology(&mut self) {
        self.topology = None;
    }

    #[inline]
    pub fn set_state(
        &mut self,
        commands: Commands<'_>,
        (vertex, raster): (&Shader, &Raster),
        arenas: &Arenas,
        pass: &Attached,
    ) {
        if self.viewports.replace(raster.viewports) != Some(raster.viewports) {
            let viewports = raster.viewports.of(&arenas.viewports);
            if pass.resolution.is_scaled() {
                let in_pixels = vertex.program().config().stage.places_in_pixels();
                let scaled: Vec<_> =
                    viewports.iter().map(|&each| host_viewport(each, pass.resolution, in_pixels)).collect();
                commands.set_viewports(&scaled, pass.attachments.area);
            } else {
                commands.set_viewports(viewports, pass.attachments.area);
            }
        }
        if self.dynamic_index != Some(raster.dynamic) {
            self.set_dynamic(commands, arenas.dynamic[raster.dynamic as usize], pass);
            self.dynamic_index = Some(raster.dynamic);
        }
    }

    pub fn set_dynamic(&mut self, commands: Commands<'_>, mut dynamic: DynamicState, pass: &Attached) {
        // Beside stencil, 16 bits of depth are kept as floats, whose steps near 1 are this much finer.
        if let Some(bias) = dynamic.depth_bias.as_mut().filter(|bias| bias.is_coarse)
            && pass.formats().depth != vk::Format::D16_UNORM
        {
            bias.constant *= 256.0;
        }
        let factor = pass.resolution.factor() as f32;
        dynamic.line_width *= factor;
        if let Some(bias) = &mut dynamic.depth_bias {
            bias.slope *= factor;
        }
        commands.set_dynamic_state(&dynamic, self.dynamic.as_ref());
        (self.dynamic, self.dynamic_index) = (Some(dynamic), None);
    }
}
