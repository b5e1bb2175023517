//! Maps of the holes in partly mapped images, which tell a shader whether the texels that it reads are resident.
//!
//! A map has a byte for each texel, so the sampler that finds an access's footprint in the image finds it there too.

use ash::vk;
use hashlink::LinkedHashMap;
use memory::{PAGE, Span};
use operations::image::{self as guest, Run, Texels};
use rustc_hash::{FxBuildHasher, FxHashMap};
use shader_translate::ir::image::ViewKind;
use surface::{Dimension, Element, Surface};

use super::cached::describe;
use super::format::Class;
use super::kernels::{Elements, Source};
use super::plane::{Part, host_levels};
use super::transfer::Piece;
use super::{Images, kind};
use crate::acquire::{Result, room_for};
use crate::encoder::Encoder;
use crate::recording::{Access, Resource, Uses};
use crate::vk::Descriptor;
use crate::vk::image::{Image, ImageView, Region, ViewDescription, ViewHandle};

const KEPT_MAPS: usize = 256;
/// The most bytes of a map that are made at once.
const BAND_BYTES: u32 = 4 << 20;

struct HoleMap {
    image: Image,
    resource: Resource,
    /// The guest's bytes that it tells of.
    span: Span,
    views: FxHashMap<ViewDescription, ImageView>,
}

/// By the guest's image and the first level of the host's, from the one used longest ago.
#[derive(Default)]
pub(super) struct HoleMaps(LinkedHashMap<(guest::Image, u32), HoleMap, FxBuildHasher>);

impl HoleMaps {
    /// Drops those that a change of mapping makes wrong, and says whether there were any.
    pub fn before_remap(&mut self, span: Span) -> bool {
        let count = self.0.len();
        self.0.retain(|_, map| !map.span.overlaps(span));
        self.0.len() != count
    }
}

/// A bit for each page of `span` that is not mapped.
fn unmapped_pages(cx: &Encoder, span: Span) -> Vec<u32> {
    let mut bits = vec![u32::MAX; (span.len() / PAGE).div_ceil(32) as usize];
    for mapped in cx.memory().mapped(span) {
        for page in (mapped.start - span.start) / PAGE..(mapped.end - span.start) / PAGE {
            bits[page as usize / 32] &= !(1 << (page % 32));
        }
    }
    bits
}

impl Images {
    /// A view of the map of the holes in `texels`, which is added to `uses`.
    pub(super) fn holes(
        &mut self,
        cx: &mut Encoder,
        texels: &Texels,
        kind: ViewKind,
        uses: &mut Uses,
    ) -> Result<ViewHandle> {
        let (view, levels) = (&texels.view, host_levels(&texels.view.image, texels.view.levels.first));
        let key = (view.image, levels.start);
        let map = match self.descriptors.holes.0.remove(&key) {
            Some(map) => map,
            None => self.map_holes(cx, texels)?,
        };
        let maps = &mut self.descriptors.holes.0;
        if maps.len() == KEPT_MAPS {
            maps.pop_front();
            self.descriptors.sets.forget();
        }
        let map = maps.entry(key).or_insert(map);
        let (kind, layers) = kind::shape(view, kind, Class::Colour);
        let description = ViewDescription {
            kind,
            format: vk::Format::R8_UNORM,
            usage: vk::ImageUsageFlags::SAMPLED,
            aspects: vk::ImageAspectFlags::COLOR,
            levels: Run {
                first: view.levels.first - levels.start,
                count: view.levels.count.min(levels.end - view.levels.first),
            },
            layers,
            swizzle: Default::default(),
        };
        if !map.views.contains_key(&description) {
            map.views.insert(description, map.image.view(&description)?);
        }
        uses.resource(map.resource, Access::Read);
        Ok(map.views[&description].handle())
    }

    fn map_holes(&mut self, cx: &mut Encoder, Texels { view, layout, .. }: &Texels) -> Result<HoleMap> {
        let (surface, levels) = (view.image.surface, host_levels(&view.image, view.levels.first));
        let bytes = Surface { element: Element { bytes: 1, texels: [1; 2] }, ..surface };
        let info = describe(cx.device(), &bytes, levels.clone(), Class::Colour, false);
        let elements = Elements { packed_bytes: 1, ..Elements::default() };
        let (kernel, packed) =
            (self.kernel(cx, Source::Holes(elements), "mark_holes")?, cx.scratch(BAND_BYTES.into())?);
        let (span, resource) = (view.image.span(0..layout.size()).aligned(PAGE), cx.new_resource());
        let pages = unmapped_pages(cx, span);
        let pages = cx.stage(bytemuck::cast_slice(&pages))?;
        let image =
            room_for(layout.size(), Image::new(cx.device(), cx.commands(), &info, vk::ImageAspectFlags::COLOR))?;
        for level in levels.clone() {
            let (size, addressing) =
                (surface.level_extent(level), cx.stage(bytemuck::bytes_of(&layout.addressing(level)))?);
            let band = BAND_BYTES / size.width.next_multiple_of(4);
            for (slice, top) in
                (0..size.depth).flat_map(|slice| (0..size.height).step_by(band as usize).map(move |top| (slice, top)))
            {
                let (part, rows) = (Part { level, slices: slice..slice + 1 }, top..size.height.min(top + band));
                let piece = Piece { part, rows, width: size.width, samples: 1, elements };
                let ([across, down], height) = (surface.element.texels.map(u32::from), piece.rows.len() as u32);
                let job = [size.width, height, across, down, top, slice, (view.image.address - span.start) as u32];
                cx.begin(Uses::new().buffer(packed, Access::Overwrite))?;
                let buffers: Vec<_> = (0..).zip([packed, packed, addressing, pages].map(Descriptor::storage)).collect();
                kernel.bind(cx.commands(), &buffers, bytemuck::cast_slice(&job));
                cx.commands().dispatch(piece.groups(1));

                let (layer, z) = if surface.dimension == Dimension::Volume { (0, slice) } else { (slice, 0) };
                let region = Region {
                    subresource: vk::ImageSubresourceLayers {
                        aspect_mask: vk::ImageAspectFlags::COLOR,
                        mip_level: level - levels.start,
                        base_array_layer: layer,
                        layer_count: 1,
                    },
                    offset: vk::Offset3D { x: 0, y: top as i32, z: z as i32 },
                    extent: vk::Extent3D { width: size.width, height, depth: 1 },
                };
                cx.begin(Uses::new().buffer(packed, Access::Read).resource(resource, Access::Write))?;
                cx.commands().copy_to_image(packed, piece.row_elements(), &image, region);
            }
        }
        Ok(HoleMap { image, resource, span, views: FxHashMap::default() })
    }
}
