//! Finding, making and evicting host images.

use super::cached::Cached;
use super::format::Class;
use super::index::Index;
use super::plane::{Plane, Standing};
use super::{Images, PlaneId};
use crate::acquire::Result;
use crate::encoder::Encoder;
use memory::{GuestAddress, Span};
use operations::image::{Image, View};
use rustc_hash::FxHashMap;
use shader_translate::Resolution;
use smallvec::SmallVec;

/// The host images by number, and the ways to find them.
#[derive(Default)]
pub(super) struct Catalogue {
    pub cached: FxHashMap<u32, Cached>,
    next_number: u32,
    /// Oldest first.
    by_address: FxHashMap<GuestAddress, SmallVec<[PlaneId; 2]>>,
    /// Images, under the spans of their planes and of those planes' metadata.
    pub index: Index,
}

impl Images {
    /// The planes that start where `view`'s image does, oldest first.
    pub(super) fn planes_at<'a>(
        &'a self,
        view: &View,
    ) -> impl DoubleEndedIterator<Item = (PlaneId, &'a Plane)> + use<'a> {
        let ids = self.catalogue.by_address.get(&view.image.address).into_iter().flatten();
        ids.map(|&id| (id, &self.catalogue.cached[&id.image].planes[id.plane]))
    }

    /// A plane that shows `view`, of the class `usual` or the one that is `also` possible. One that
    /// needs no loading is taken first.
    pub(super) fn find(
        &mut self,
        cx: &mut Encoder,
        (view, resolution): (&View, Resolution),
        usual: Class,
        also: Option<Class>,
    ) -> Result<PlaneId> {
        let fitting = self.planes_at(view).filter(|(_, plane)| {
            (plane.class == usual || Some(plane.class) == also) && plane.resolution == resolution && plane.shows(view)
        });
        let best = fitting.max_by_key(|(_, plane)| {
            plane.select(&plane.shown(view), |state| state.standing == Standing::Stale).is_empty()
        });
        let id = match best {
            Some((id, _)) => id,
            None => PlaneId { image: self.create(cx, &[(view, usual)], resolution)?, plane: 0 },
        };
        self.image(id).stamps.note_use(cx.operation);
        Ok(id)
    }

    /// The target whose planes show exactly `views`, in that order.
    pub(super) fn find_together(&mut self, cx: &mut Encoder, views: &[(&View, Class)]) -> Result<u32> {
        let fits = |planes: &[Plane]| {
            planes.len() == views.len()
                && planes[0].resolution == self.resolution
                && planes.iter().zip(views).all(|(plane, (view, class))| plane.class == *class && plane.shows(view))
        };
        let found = self
            .planes_at(views[0].0)
            .map(|(id, _)| id.image)
            .rfind(|number| fits(&self.catalogue.cached[number].planes));
        let image = found.map_or_else(|| self.create(cx, views, self.resolution), Ok)?;
        self.image(PlaneId { image, plane: 0 }).stamps.note_use(cx.operation);
        Ok(image)
    }

    /// Makes an image for `views`. It takes over from any that have only some of its layers or levels.
    fn create(&mut self, cx: &mut Encoder, views: &[(&View, Class)], resolution: Resolution) -> Result<u32> {
        let (first, class) = views[0];
        let mut surface = first.image.surface;
        let mut outgrown = SmallVec::<[u32; 2]>::new();
        for (id, plane) in self
            .planes_at(first)
            .filter(|(_, plane)| (plane.class, plane.resolution) == (class, resolution) && !plane.shows(first))
        {
            if let Some(union) = surface
                .union(&plane.image.surface)
                .filter(|&union| union != plane.image.surface && union.layout().is_ok())
            {
                surface = union;
                outgrown.extend((self.catalogue.cached[&id.image].last_use() < cx.operation).then_some(id.image));
            }
        }
        let plane = |&(view, class): &(&View, Class)| {
            let surface = surface::Surface { extent: surface.extent, levels: surface.levels, ..view.image.surface };
            Plane::new(Image { surface, ..view.image }, (class, resolution), view.levels.first, cx.new_resource())
        };
        let planes = views.iter().map(plane).collect::<crate::Result<_>>()?;
        for number in outgrown {
            self.evict(cx, number)?;
        }
        let cached = Cached::new(cx, planes)?;
        self.thin_out(cx, cached.planes[0].span());
        self.statistics.bytes += cached.image.bytes();
        self.statistics.images_made += 1;
        cx.residency.budget.images = self.statistics.bytes;
        let number = self.catalogue.next_number;
        self.catalogue.next_number = number.wrapping_add(1);
        for (index, plane) in cached.planes.iter().enumerate() {
            self.catalogue
                .by_address
                .entry(plane.image.address)
                .or_default()
                .push(PlaneId { image: number, plane: index });
        }
        self.catalogue.cached.insert(number, cached);
        self.file(number, true);
        self.keep_to_budget(cx)?;
        Ok(number)
    }

    /// Drops the stale images in `span` if it has many, since each write there must look at them all.
    fn thin_out(&mut self, cx: &mut Encoder, span: Span) {
        const CROWD: usize = 32;
        let near = self.catalogue.index.near(span);
        if near.len() < CROWD {
            return;
        }
        for number in near {
            let cached = &self.catalogue.cached[&number];
            if cached.last_use() < cx.operation && cached.planes.iter().all(Plane::is_stale) {
                self.remove(cx, number);
            }
        }
    }

    /// Puts an image into the index, or takes it out.
    pub(super) fn file(&mut self, number: u32, present: bool) {
        for span in self.catalogue.cached[&number].planes.iter().flat_map(|plane| [plane.span(), plane.metadata_span()])
        {
            if present { self.catalogue.index.insert(span, number) } else { self.catalogue.index.remove(span, number) }
        }
    }

    /// Evicts the images that were used longest ago, with some room to spare so that sorting is rare.
    fn keep_to_budget(&mut self, cx: &mut Encoder) -> Result<()> {
        if self.statistics.bytes <= self.budget {
            return Ok(());
        }
        let mut ages: Vec<_> = self.ages().collect();
        ages.sort_unstable();
        for (used, number, _) in ages {
            if used == cx.operation || self.statistics.bytes <= self.budget - self.budget / 8 {
                break;
            }
            self.evict(cx, number)?;
        }
        Ok(())
    }

    /// Each image's last use, its number and its bytes.
    pub(crate) fn ages(&self) -> impl Iterator<Item = (u64, u32, u64)> {
        self.catalogue.cached.iter().map(|(&number, cached)| (cached.last_use(), number, cached.image.bytes()))
    }

    /// Stores what only this image holds, drops it, and gives the spans of its planes.
    pub(crate) fn evict(&mut self, cx: &mut Encoder, image: u32) -> Result<SmallVec<[Span; 2]>> {
        let mut spans = SmallVec::new();
        for plane in 0..self.catalogue.cached.get(&image).map_or(0, |cached| cached.planes.len()) {
            let id = PlaneId { image, plane };
            let whole: SmallVec<[_; 16]> = self.plane(id).whole().collect();
            self.store_dirty(cx, id, &whole)?;
            spans.push(self.plane(id).span());
        }
        self.remove(cx, image);
        Ok(spans)
    }

    pub(super) fn remove(&mut self, cx: &mut Encoder, number: u32) {
        let Some(planes) = self.catalogue.cached.get(&number).map(|cached| cached.planes.len()) else { return };
        (0..planes).for_each(|plane| self.note_outdated(PlaneId { image: number, plane }));
        self.file(number, false);
        let Some(cached) = self.catalogue.cached.remove(&number) else { return };
        for plane in &cached.planes {
            let ids = self.catalogue.by_address.entry(plane.image.address).or_default();
            ids.retain(|id| id.image != number);
            if ids.is_empty() {
                self.catalogue.by_address.remove(&plane.image.address);
            }
        }
        self.statistics.bytes -= cached.image.bytes();
        cx.residency.budget.images = self.statistics.bytes;
        self.descriptors.sets.forget();
        self.written.attached.retain(|(id, _)| id.image != number);
        self.coherence.holed.retain(|(id, _)| id.image != number);
        self.written.stored_to.retain(|(id, _)| id.image != number);
    }
}
