//! Samples that lie where the guest's registers say.

use super::super::Device;
use ash::vk;
use operations::draw::FixedState;

/// The places of the samples of a grid of pixels.
pub(super) struct Places {
    samples: vk::SampleCountFlags,
    side: u32,
    locations: Vec<vk::SampleLocationEXT>,
}

impl Device {
    /// Whether each draw of a pass may put so many samples where it likes.
    pub(crate) fn moves_samples(&self, samples: vk::SampleCountFlags) -> bool {
        let own = &self.properties().sample_locations;
        own.variable_sample_locations == vk::TRUE && own.sample_location_sample_counts.contains(samples)
    }
}

impl Places {
    /// `None` for the standard places, which are also all that some devices have.
    pub fn new(device: &Device, fixed: &FixedState) -> Option<Self> {
        let samples = vk::SampleCountFlags::from_raw(fixed.samples.into());
        let places = fixed.sample_places.filter(|_| device.moves_samples(samples))?;
        let vk::Extent2D { width, height } = device.sample_grid(samples);
        let side = if places.vary() && (width | height).is_multiple_of(2) { 2 } else { 1 };
        let all =
            (0..side * side).flat_map(|pixel| (0..fixed.samples).map(move |sample| places.place(pixel, sample.into())));
        Some(Self { samples, side: side as u32, locations: all.map(|[x, y]| vk::SampleLocationEXT { x, y }).collect() })
    }

    pub fn state(&self) -> vk::PipelineSampleLocationsStateCreateInfoEXT<'_> {
        let info = vk::SampleLocationsInfoEXT::default()
            .sample_locations_per_pixel(self.samples)
            .sample_location_grid_size(vk::Extent2D { width: self.side, height: self.side })
            .sample_locations(&self.locations);
        vk::PipelineSampleLocationsStateCreateInfoEXT::default()
            .sample_locations_enable(true)
            .sample_locations_info(info)
    }
}
