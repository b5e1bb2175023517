//! Which draws and images have a higher resolution than the guest's.
//!
//! An image's resolution is part of what it is found by, so one surface may have a host image at each. They agree as any
//! two aliases do, through the guest's bytes, and those are always at the guest's own resolution. So a choice made here
//! can cost sharpness, but no content.

use memory::{Span, SpanSet};
use operations::draw::{Raster, Shader, TargetWork, Targets, Viewport};
use operations::geometry::Work;
use operations::image::View;
use operations::{Arenas, Operation};
use parking_lot::RwLock;
use shader_translate::Resolution;
use surface::Dimension;

use crate::HostBackend;
use crate::shaders::stores;
use crate::vk::Device;

/// A target with a shorter side is taken to hold a table or a measurement, and no picture.
const LEAST_SIDE: u32 = 32;

#[derive(Default)]
pub(crate) struct Scaling {
    pub resolution: Resolution,
    /// The device's limits, in the guest's pixels and bytes.
    most_side: u32,
    most_bytes: u64,
    exempt: RwLock<SpanSet>,
}

impl Scaling {
    pub fn new(device: &Device, resolution: Resolution) -> Self {
        let (limits, factor) = (device.limits(), resolution.factor());
        let sides = [limits.max_image_dimension2_d, limits.max_framebuffer_width, limits.max_framebuffer_height];
        let most_side = sides.into_iter().chain(limits.max_viewport_dimensions).min().unwrap_or(0) / factor;
        let most_bytes = device.properties().v11.max_memory_allocation_size / u64::from(2 * factor * factor);
        Self { resolution, most_side, most_bytes, exempt: RwLock::default() }
    }

    /// Whether the image of `view` may be kept at the higher resolution.
    pub fn suits(&self, view: &View) -> bool {
        let (surface, size) = (&view.image.surface, view.image.surface.extent);
        let texel_bytes = u64::from(surface.element.bytes) * u64::from(view.samples());
        let bytes = u64::from(size.width) * u64::from(size.height) * u64::from(size.depth) * texel_bytes;
        surface.levels == 1
            && surface.dimension == Dimension::Layers
            && surface.element.texels == [1, 1]
            && [size.width, size.height].iter().all(|side| (LEAST_SIDE..=self.most_side).contains(side))
            && bytes <= self.most_bytes
            && !self.exempt.read().overlaps(view.image.address.span(1))
    }

    /// The resolution of the first of `operations` that has targets, and how many of them can run at that.
    pub fn run_of(&self, operations: &[Operation], arenas: &Arenas) -> (Resolution, usize) {
        let mut wanted =
            operations.iter().enumerate().filter_map(|(at, each)| Some((at, self.of_operation(each, arenas)?)));
        let resolution = wanted.next().map_or(self.resolution, |(_, first)| first);
        (resolution, wanted.find(|&(_, other)| other != resolution).map_or(operations.len(), |(at, _)| at))
    }

    fn of_operation(&self, operation: &Operation, arenas: &Arenas) -> Option<Resolution> {
        Some(match operation {
            Operation::Draw(draw) => self.of_draw(&draw.vertex, &draw.raster, arenas),
            &Operation::Geometry(Work::Draw(index)) => {
                let output = arenas.geometry.draws[index as usize].output.as_ref()?;
                self.of_draw(&output.vertex.shader, &output.raster, arenas)
            }
            &Operation::Geometry(Work::List(index)) => {
                let list = &arenas.geometry.lists[index as usize];
                self.of_draw(&list.replay, &list.raster, arenas)
            }
            &Operation::Targets(
                TargetWork::Resolve { targets, .. }
                | TargetWork::Expand { targets }
                | TargetWork::CopyDepth { targets, .. },
            ) => self.of_targets(&arenas.draws.targets[targets as usize]),
            _ => return None,
        })
    }

    fn of_targets(&self, targets: &Targets) -> Resolution {
        let suit = targets.views().next().is_some() && targets.views().all(|view| self.suits(view));
        if suit { self.resolution } else { Resolution::GUEST }
    }

    pub fn of_draw(&self, vertex: &Shader, raster: &Raster, arenas: &Arenas) -> Resolution {
        if !self.resolution.is_scaled() {
            return Resolution::GUEST;
        }
        let fits = |viewport: &Viewport| {
            let most = self.most_side as f32;
            (0..2).all(|axis| {
                let half = viewport.scale[axis].abs();
                2.0 * half <= most && viewport.offset[axis].abs() + half < 2.0 * most
            })
        };
        let viewports_fit = arenas.draws.programs[vertex.program as usize].config().stage.places_in_pixels()
            || raster.viewports.of(&arenas.draws.viewports).iter().all(fits);
        // More pixels would make more stores.
        if !viewports_fit || raster.pixel.is_some_and(|pixel| stores(&pixel, arenas)) {
            return Resolution::GUEST;
        }
        self.of_targets(&arenas.draws.targets[raster.targets as usize])
    }
}

/// A viewport in the host's pixels. If the draw's shader [enlarges its positions](shader_translate::Stage::places_in_pixels),
/// only its first corner moves.
pub(crate) fn host_viewport(mut viewport: Viewport, resolution: Resolution, places_in_pixels: bool) -> Viewport {
    let factor = resolution.factor() as f32;
    for (scale, offset) in viewport.scale.iter_mut().zip(&mut viewport.offset) {
        if places_in_pixels {
            *offset = (*offset - *scale) * factor + *scale;
        } else {
            *offset *= factor;
            *scale *= factor;
        }
    }
    Viewport { scissor: viewport.scissor.times(resolution.factor()), ..viewport }
}

impl HostBackend {
    /// Says whether the surfaces that start in `span` are drawn at the guest's resolution from now on.
    pub fn set_scale_exempt(&self, span: Span, is_exempt: bool) {
        let mut exempt = self.ahead.scaling.exempt.write();
        if is_exempt { exempt.insert(span) } else { exempt.remove(span) }
    }
}
