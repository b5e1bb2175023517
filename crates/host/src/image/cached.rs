//! One host image, and its views.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::format::Class;
use super::plane::{Part, Plane};
use crate::acquire::{Obstacle, Result};
use crate::encoder::Encoder;
use crate::recording::{Access, Uses};
use crate::vk::image::{Image, ImageView, Region, ViewDescription, ViewHandle};
use crate::vk::{Capability, Device, Serial};
use ash::vk;
use operations::image::Run;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use surface::{Dimension, Surface};

pub(super) const SAMPLE_PLANES: u32 = shader_translate::Capabilities::SAMPLE_PLANES;

/// A host image that stands for one guest surface, or for a depth and a stencil surface.
pub(super) struct Cached {
    pub planes: SmallVec<[Plane; 1]>,
    pub image: Image,
    pub format: vk::Format,
    pub stamps: Arc<Stamps>,
    /// The operation that last used a bindless table that holds it.
    pub table_used: Option<Arc<AtomicU64>>,
    pub redraws: Redraws,
    views: FxHashMap<ViewDescription, ImageView>,
}

/// Whether an image looks like one that is drawn afresh in every frame, and only shown.
#[derive(Default)]
pub(super) struct Redraws {
    /// The last host submission that drew to it, and how many have.
    last: Option<Serial>,
    count: u32,
    pub was_read_as_bytes: bool,
}

impl Redraws {
    pub fn note_draw(&mut self, submission: Serial) {
        self.count = self.count.saturating_add((self.last.replace(submission) != Some(submission)).into());
    }

    pub fn are_regular(&self) -> bool {
        self.count > 3 && !self.was_read_as_bytes
    }
}

/// What binding an image again reads and writes. It stands apart so that a descriptor reaches it in one step.
#[derive(Default)]
pub(super) struct Stamps {
    used: AtomicU64,
    version: AtomicU64,
}

impl Stamps {
    #[inline]
    pub fn note_use(&self, operation: u64) {
        self.used.store(operation, Ordering::Relaxed);
    }

    /// It changes whenever the image's views may no longer show what they should, and when the image is dropped.
    #[inline]
    pub fn version(&self) -> u64 {
        self.version.load(Ordering::Relaxed)
    }

    pub fn outdate(&self) {
        self.version.fetch_add(1, Ordering::Relaxed);
    }
}

pub(super) fn aspects(format: vk::Format) -> vk::ImageAspectFlags {
    match format {
        vk::Format::D16_UNORM | vk::Format::D32_SFLOAT => vk::ImageAspectFlags::DEPTH,
        vk::Format::D32_SFLOAT_S8_UINT => vk::ImageAspectFlags::DEPTH | vk::ImageAspectFlags::STENCIL,
        _ => vk::ImageAspectFlags::COLOR,
    }
}

fn attachment_usage(class: Class) -> vk::ImageUsageFlags {
    match class {
        Class::Colour | Class::StandIn(_) => vk::ImageUsageFlags::COLOR_ATTACHMENT,
        Class::SamplePlanes | Class::Compressed(_) => vk::ImageUsageFlags::empty(),
        _ => vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT,
    }
}

/// The host image for `levels` of `surface`. It serves every use, so it is never made again for a new one.
pub(super) fn describe(
    device: &Device,
    surface: &Surface,
    levels: Range<u32>,
    class: Class,
    with_stencil: bool,
) -> vk::ImageCreateInfo<'static> {
    use vk::{ImageCreateFlags as Flags, ImageUsageFlags as Usage};
    let (format, size) = (class.image_format(surface.element.bytes, with_stencil), surface.level_extent(levels.start));
    let (volume, colour, single) =
        (surface.dimension == Dimension::Volume, class.is_colour(), surface.kept_samples() == 1);
    if class == Class::SamplePlanes {
        return vk::ImageCreateInfo::default()
            .flags(Flags::MUTABLE_FORMAT)
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(vk::Extent3D { width: size.width, height: size.height, depth: 1 })
            .mip_levels(1)
            .array_layers(size.depth * SAMPLE_PLANES)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::STORAGE);
    }
    let mut usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SAMPLED | attachment_usage(class);
    if colour && (single || device.has(Capability::MultisampledStorage)) {
        usage |= Usage::STORAGE;
    }
    let samples = vk::SampleCountFlags::from_raw(surface.kept_samples().into());
    let flags = [
        (aspects(format) == vk::ImageAspectFlags::COLOR, Flags::MUTABLE_FORMAT),
        (volume && colour, Flags::TYPE_2D_ARRAY_COMPATIBLE),
        (!volume && single && size.width == size.height && size.depth >= 6, Flags::CUBE_COMPATIBLE),
        (
            aspects(format).contains(vk::ImageAspectFlags::DEPTH) && !single && device.moves_samples(samples),
            Flags::SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_EXT,
        ),
    ];
    let (depth, layers) = if volume { (size.depth, 1) } else { (1, size.depth) };
    vk::ImageCreateInfo::default()
        .flags(flags.into_iter().filter(|flag| flag.0).fold(Flags::empty(), |all, flag| all | flag.1))
        .image_type(if volume { vk::ImageType::TYPE_3D } else { vk::ImageType::TYPE_2D })
        .format(format)
        .extent(vk::Extent3D { width: size.width, height: size.height, depth })
        .mip_levels(levels.len() as u32)
        .array_layers(layers)
        .samples(samples)
        .usage(usage)
}

impl Cached {
    /// An image for `planes`, which have one size.
    pub fn new(cx: &mut Encoder, planes: SmallVec<[Plane; 1]>) -> Result<Self> {
        let (plane, with_stencil) = (&planes[0], planes.iter().any(|plane| plane.class == Class::Stencil));
        let mut info = describe(cx.device(), &plane.image.surface, plane.levels.clone(), plane.class, with_stencil);
        let (format, factor) = (info.format, plane.resolution.factor());
        info.extent.width *= factor;
        info.extent.height *= factor;
        cx.begin(&Uses::new())?;
        let bytes = planes.iter().map(|plane| plane.layout.size() * u64::from(factor * factor)).sum();
        if !cx.residency.budget.is_exceeded && cx.residency.shortfall(bytes) > 0 {
            return Err(Obstacle::Full(bytes).into());
        }
        let image = match Image::new(cx.device(), cx.commands(), &info, aspects(format)) {
            Err(crate::Error::OutOfMemory) => return Err(Obstacle::Full(bytes).into()),
            image => image?,
        };
        image.set_name(|| {
            let size = plane.image.surface.extent;
            format!("{} {}×{}×{} {:?}", plane.image.address, size.width, size.height, size.depth, plane.class)
        });
        let stamps = Arc::new(Stamps { used: cx.operation.into(), version: 0.into() });
        Ok(Self {
            planes,
            image,
            format,
            stamps,
            table_used: None,
            redraws: Redraws::default(),
            views: FxHashMap::default(),
        })
    }

    /// The last operation that may have used it.
    pub fn last_use(&self) -> u64 {
        let by_table = self.table_used.as_ref().map_or(0, |used| used.load(Ordering::Relaxed));
        by_table.max(self.stamps.used.load(Ordering::Relaxed))
    }

    /// The uses of a transfer or a pass of the cache's own. On some hosts, writing one aspect rewrites both.
    pub fn uses(&self, access: Access) -> Uses {
        let mut uses = Uses::new();
        for plane in &self.planes {
            uses.resource(plane.resource, access);
        }
        uses
    }

    /// A view, which is made once. Its levels count from the guest's level 0.
    pub fn view(&mut self, mut description: ViewDescription) -> Result<ViewHandle> {
        let levels = &self.planes[0].levels;
        let Run { first, count } = description.levels;
        description.levels = Run { first: first - levels.start, count: count.min(levels.end - first) };
        if let Some(view) = self.views.get(&description) {
            return Ok(view.handle());
        }
        Ok(self.views.entry(description).or_insert(self.image.view(&description)?).handle())
    }

    /// A view of `layers` of one level for drawing to, with every aspect.
    pub fn attachment(&mut self, format: vk::Format, level: u32, layers: Run) -> Result<ViewHandle> {
        self.view(ViewDescription {
            kind: vk::ImageViewType::TYPE_2D_ARRAY,
            format,
            usage: attachment_usage(self.planes[0].class),
            aspects: aspects(self.format),
            levels: Run::one(level),
            layers,
            swizzle: Default::default(),
        })
    }

    /// The bytes of an element of `plane` as the host keeps it.
    pub fn packed_bytes(&self, plane: usize) -> u8 {
        match self.planes[plane].class {
            Class::Depth16 if self.format != vk::Format::D16_UNORM => 4,
            Class::StandIn(stand_in) => stand_in.bytes(),
            _ => self.planes[plane].image.surface.element.bytes.next_power_of_two(),
        }
    }

    /// Some whole `rows` of the host's elements in `part` of `plane`.
    pub fn region(&self, plane: usize, part: &Part, rows: Range<u32>) -> Region {
        let plane = &self.planes[plane];
        let surface = &plane.image.surface;
        let size = surface.level_extent(part.level);
        let [width, height] = [size.width, size.height].map(|side| side * plane.resolution.factor());
        let [top, bottom] = [rows.start, rows.end].map(|row| height.min(row * u32::from(surface.element.texels[1])));
        let (layers, slices) = match plane.class {
            _ if plane.is_volume() => (0..1, part.slices.clone()),
            Class::SamplePlanes => {
                let [first, last] = [part.slices.start, part.slices.end - 1].map(|layer| layer * SAMPLE_PLANES);
                (first..last + u32::from(surface.samples), 0..1)
            }
            _ => (part.slices.clone(), 0..1),
        };
        Region {
            subresource: vk::ImageSubresourceLayers {
                aspect_mask: plane.class.aspect(),
                mip_level: part.level - plane.levels.start,
                base_array_layer: layers.start,
                layer_count: layers.len() as u32,
            },
            offset: vk::Offset3D { x: 0, y: top as i32, z: slices.start as i32 },
            extent: vk::Extent3D { width, height: bottom - top, depth: slices.len() as u32 },
        }
    }
}
