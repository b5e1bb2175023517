//! One guest surface within a host image, and how each of its parts stands against guest memory.

use std::ops::Range;

use super::format::Class;
use crate::Result;
use crate::recording::Resource;
use memory::Span;
use operations::image::{Image, Metadata, View};
use shader_translate::Resolution;
use smallvec::SmallVec;
use surface::{Dimension, Layout};

/// How the host's copy of a part stands against the buffers that hold guest memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Standing {
    /// It must be loaded before it is used.
    #[default]
    Stale,
    /// It is current, and loses nothing if it is dropped.
    Clean,
    /// It alone holds the newest texels.
    Dirty,
    /// It is newer than the buffers, and other images hold clean copies of it.
    Copied,
}

impl Standing {
    /// Whether it must be stored before the buffers can be used.
    pub fn is_newer(self) -> bool {
        matches!(self, Self::Dirty | Self::Copied)
    }
}

/// How far a part has followed its metadata since either was last written from outside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ClearsShown {
    #[default]
    Not,
    /// It shows the clears that need no register, which are all that a texture unit sees.
    AsTexture,
    /// It shows every clear.
    AsTarget,
    /// It shows every clear, and the metadata no longer says that there is one.
    Consumed,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct State {
    pub standing: Standing,
    pub clears_shown: ClearsShown,
}

/// Neighbouring slices of one level.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Part {
    pub level: u32,
    pub slices: Range<u32>,
}

pub(super) type Parts = SmallVec<[Part; 2]>;

/// Colour, depth or stencil.
pub(super) struct Plane {
    pub image: Image,
    pub layout: Layout,
    pub class: Class,
    pub resolution: Resolution,
    pub resource: Resource,
    /// The guest's levels that the host image has.
    pub levels: Range<u32>,
    /// The metadata that the states' `clears_shown` refer to.
    pub metadata: Option<Metadata>,

    /// For each of those levels, a state for each slice.
    states: Vec<Vec<State>>,
}

/// The levels of a host image that shows `level`. A guest may have more levels of a single texel
/// than a host allows, so each of the extra ones is an image of its own.
pub(super) fn host_levels(image: &Image, level: u32) -> Range<u32> {
    let extent = image.surface.extent;
    let depth = if image.surface.dimension == Dimension::Volume { extent.depth } else { 1 };
    let most = extent.width.max(extent.height).max(depth).ilog2() + 1;
    if level < most { 0..most.min(image.surface.levels.into()) } else { level..level + 1 }
}

impl Plane {
    /// A plane that has `level` of `image`, all stale.
    pub fn new(image: Image, (class, resolution): (Class, Resolution), level: u32, resource: Resource) -> Result<Self> {
        let layout = image.surface.layout().map_err(|error| operations::Cause::unsupported(error.to_string()))?;
        let levels = host_levels(&image, level);
        let states =
            levels.clone().map(|level| vec![State::default(); layout.elements(level).depth as usize]).collect();
        Ok(Self { image, layout, class, resolution, resource, levels, metadata: None, states })
    }

    /// All its bytes.
    pub fn span(&self) -> Span {
        self.image.span(0..self.layout.size())
    }

    /// The least span that covers all its metadata.
    pub fn metadata_span(&self) -> Span {
        self.whole().flat_map(|part| self.metadata_spans(&part)).fold(Span::EMPTY, Span::hull)
    }

    pub fn is_stale(&self) -> bool {
        self.states.iter().flatten().all(|state| state.standing == Standing::Stale)
    }

    pub fn is_volume(&self) -> bool {
        self.image.surface.dimension == Dimension::Volume
    }

    /// Whether it has all of `view`.
    pub fn shows(&self, view: &View) -> bool {
        self.image.address == view.image.address
            && self.levels.contains(&view.levels.first)
            && self.image.surface.union(&view.image.surface) == Some(self.image.surface)
    }

    pub fn whole(&self) -> impl Iterator<Item = Part> {
        self.levels.clone().map(|level| Part { level, slices: 0..self.layout.elements(level).depth })
    }

    /// The parts that `view` can reach. The levels of a volume count whole.
    pub fn shown(&self, view: &View) -> Parts {
        let shown = self.whole().filter(|part| view.levels.range().contains(&part.level));
        shown.map(|part| if self.is_volume() { part } else { Part { slices: view.layers.range(), ..part } }).collect()
    }

    /// The parts that have bytes in `span`.
    pub fn touched(&self, span: Span) -> Parts {
        let Some(shared) = span.intersection(self.span()) else { return Parts::new() };
        let bytes = shared.start - self.image.address..shared.end - self.image.address;
        let part = |level| Part { level, slices: self.layout.slices_touching(level, bytes.clone()) };
        self.levels.clone().map(part).filter(|part| !part.slices.is_empty()).collect()
    }

    /// The parts that have metadata in `span`.
    pub fn described_by(&self, span: Span) -> Parts {
        let described = |part: &Part| self.metadata_spans(part).iter().any(|bytes| bytes.overlaps(span));
        let slices = |Part { level, slices }| slices.map(move |slice| Part { level, slices: slice..slice + 1 });
        self.whole().filter(described).flat_map(slices).filter(described).collect()
    }

    pub fn spans(&self, part: &Part) -> SmallVec<[Span; 2]> {
        let bytes = self.layout.spans(part.level..part.level + 1, part.slices.clone());
        bytes.into_iter().map(|bytes| self.image.span(bytes)).collect()
    }

    pub fn metadata_spans(&self, part: &Part) -> SmallVec<[Span; 2]> {
        self.metadata
            .iter()
            .flat_map(|metadata| metadata.spans(&self.layout, part.level, part.slices.clone()))
            .collect()
    }

    /// The runs within `parts` whose state is `wanted`.
    pub fn select(&self, parts: &[Part], wanted: impl Fn(State) -> bool) -> Parts {
        let mut runs = Parts::new();
        for Part { level, slices } in parts {
            let states = &self.states[(level - self.levels.start) as usize];
            for slice in slices.clone().filter(|&slice| wanted(states[slice as usize])) {
                match runs.last_mut() {
                    Some(run) if run.level == *level && run.slices.end == slice => run.slices.end += 1,
                    _ => runs.push(Part { level: *level, slices: slice..slice + 1 }),
                }
            }
        }
        runs
    }

    pub fn update(&mut self, part: &Part, change: impl FnMut(&mut State)) {
        let states = &mut self.states[(part.level - self.levels.start) as usize];
        states[part.slices.start as usize..part.slices.end as usize].iter_mut().for_each(change);
    }
}
