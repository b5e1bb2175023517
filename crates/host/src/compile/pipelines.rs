//! Making the pipelines of guest shaders.
//!
//! Where the host has pipeline libraries, a draw's pipeline is linked from four, so that a known shader is not compiled
//! again for new state or a new partner. The whole pipeline is then compiled in the background, and takes its place.

use std::sync::Arc;

use ash::vk::ShaderStageFlags;
use operations::Cause;

use super::key::{DrawKey, PipelineKey};
use super::memo::Made;
use super::stand_ins::{self, StandIn};
use super::variant::Digest;
use super::workers::Urgency;
use super::{Compiler, Shader};
use crate::image;
use crate::labels::hashes;
use crate::vk::graphics::{Library, Modules, Part, TARGET_SET};
use crate::vk::{Capability, Pipeline, PipelineLayout, SetLayout};
use shader_translate::ir::image::{HEAP_SET, Resource};

/// A pipeline of guest shaders.
pub(crate) struct GuestPipeline {
    pub pipeline: Pipeline,
    pub layout: Arc<PipelineLayout>,
    /// About how much memory the driver keeps for it.
    pub bytes: u64,
    _parts: Vec<Arc<Compiled>>,
}

/// A library, which needs its layout for as long as it is linked.
pub(super) struct Compiled {
    library: Library,
    _layout: Arc<PipelineLayout>,
}

/// Why a pipeline is being made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    /// Work needs it.
    Needed,
    /// The journal has it, so there is time to compile it whole.
    WarmUp,
    /// It is the general variant of one that was needed, for when a binding loses its alignment.
    Spare,
}

/// The shaders of a draw.
type Pair = (Arc<Shader>, Option<Arc<Shader>>);

fn modules((vertex, pixel): &Pair) -> Modules<'_> {
    (&vertex.module, pixel.as_ref().map(|pixel| &pixel.module))
}

fn name(key: &PipelineKey) -> String {
    match key {
        PipelineKey::Compute(variant) => hashes([&variant.program]),
        PipelineKey::Draw(draw) => {
            hashes([&draw.vertex].into_iter().chain(&draw.pixel).map(|variant| &variant.program))
        }
    }
}

/// A key from a journal is not trusted to have each shader in its place.
fn require_stage(fits: bool) -> Result<(), Cause> {
    if fits { Ok(()) } else { Err(Cause::Shader("a program is not of its pipeline's stage".into())) }
}

impl Compiler {
    /// Makes a pipeline, or waits for the thread that is making it.
    pub(super) fn pipeline(self: &Arc<Self>, key: &PipelineKey, occasion: Occasion) -> Made<GuestPipeline> {
        self.pipelines.get(&key.digest(), || {
            let _span = tracing::debug_span!("compile").entered();
            let made = match key {
                PipelineKey::Compute(variant) => self.compile_compute(&*self.shader(variant)?)?,
                PipelineKey::Draw(draw) => self.compile_draw(draw, occasion)?,
            };
            made.pipeline.set_name(|| name(key));
            self.counts.lock().pipelines += 1;
            if occasion == Occasion::Needed {
                self.note_use(key);
                self.make_spare(key);
            }
            let bytes = made.bytes;
            Ok((made, bytes))
        })
    }

    fn make_spare(self: &Arc<Self>, key: &PipelineKey) {
        let general = key.map(|variant| variant.aligned(0));
        if self.works_in_background && general.digest() != key.digest() {
            self.spawn(Urgency::Background, move |compiler| drop(compiler.pipeline(&general, Occasion::Spare)));
        }
    }

    /// The layout for a compute shader, or for a vertex shader and perhaps a pixel shader.
    fn layout(&self, first: &Shader, pixel: Option<&Shader>) -> Result<Arc<PipelineLayout>, Cause> {
        let shaders = [first].into_iter().chain(pixel);
        let stages = shaders.map(|shader| (&shader.program().config().stage, &shader.translation.images[..]));
        let images = image::set_layout(self.device(), stages)?;
        let mut sets: Vec<_> = [self.argument_layout.clone()].into_iter().chain(images).collect();
        if pixel.into_iter().chain([first]).any(|shader| shader.translation.images.contains(&Resource::Heap)) {
            sets.resize(HEAP_SET as usize, SetLayout::empty(self.device())?);
            sets.push(SetLayout::heap(self.device())?);
        }
        let target_sets = match pixel.and_then(|pixel| pixel.variant.stand_in) {
            Some(StandIn::LogicOp(_)) => SetLayout::up_to_targets(self.device(), sets.len() as u32..TARGET_SET)?,
            _ => Vec::new(),
        };
        let sets: Vec<_> = sets.iter().chain(&target_sets).collect();
        // All draws have the same ranges, so that a change of pipeline leaves their argument set bound.
        let push: &[_] = match first.pushed.start {
            0 => &[(ShaderStageFlags::COMPUTE, first.pushed.clone())],
            start => &[(ShaderStageFlags::VERTEX, first.pushed.clone()), (ShaderStageFlags::FRAGMENT, 0..start)],
        };
        Ok(Arc::new(PipelineLayout::new(self.device(), &sets, push.iter().cloned())?))
    }

    fn compile_compute(&self, shader: &Shader) -> Result<GuestPipeline, Cause> {
        require_stage(shader.is_compute())?;
        let layout = self.layout(shader, None)?;
        let subgroup_size = shader.translation.subgroup_size;
        let pipeline = Pipeline::compute(self.cache(), &layout, &shader.module, c"main", subgroup_size)?;
        Ok(GuestPipeline { pipeline, layout, bytes: shader.bytes, _parts: Vec::new() })
    }

    fn pair(&self, key: &DrawKey) -> Result<Pair, Cause> {
        // Draws more often share their vertex shader, which another thread may be making meanwhile.
        let pixel = key.pixel.as_ref().map(|pixel| self.shader(pixel)).transpose()?;
        Ok((self.shader(&key.vertex)?, pixel))
    }

    fn compile_draw(self: &Arc<Self>, wanted: &DrawKey, occasion: Occasion) -> Result<GuestPipeline, Cause> {
        let key = &stand_ins::for_draw(self.device(), wanted)?;
        let pair = self.pair(key)?;
        require_stage(!pair.0.is_compute())?;
        let (cache, state) = (self.cache(), &key.state);
        let layout = self.layout(&pair.0, pair.1.as_deref())?;
        let bytes = pair.0.bytes + pair.1.as_ref().map_or(0, |pixel| pixel.bytes);
        // A pixel shader that reads its targets depends on their formats.
        let reads_targets = key.pixel.as_ref().is_some_and(|pixel| pixel.stand_in.is_some());
        let can_link = self.device().has(Capability::PipelineLibraries) && !pair.0.module.is_mesh() && !reads_targets;
        let whole = match can_link && occasion != Occasion::WarmUp {
            true => Pipeline::cached_graphics(cache, &layout, modules(&pair), state)?,
            false => Some(Pipeline::graphics(cache, &layout, modules(&pair), state)?),
        };
        if let Some(pipeline) = whole {
            return Ok(GuestPipeline { pipeline, layout, bytes, _parts: Vec::new() });
        }

        let mut parts = Vec::new();
        for part in [Part::Pixel, Part::Vertex, Part::Input, Part::Output] {
            parts.push(self.library(part, &pair, &layout, key)?);
        }
        let pipeline = Pipeline::link(cache, &layout, [0, 1, 2, 3].map(|index| &parts[index].library), state)?;
        if self.works_in_background && occasion == Occasion::Needed {
            let key = wanted.clone();
            self.spawn(Urgency::Background, move |compiler| drop(compiler.optimise(&key)));
        }
        Ok(GuestPipeline { pipeline, layout, bytes, _parts: parts })
    }

    fn library(&self, part: Part, pair: &Pair, layout: &Arc<PipelineLayout>, key: &DrawKey) -> Made<Compiled> {
        let shader = match part {
            Part::Vertex => Some(&*pair.0),
            Part::Pixel => pair.1.as_deref(),
            Part::Input | Part::Output => None,
        };
        let signature = matches!(part, Part::Vertex | Part::Pixel).then(|| layout.signature());
        let state = key.state.of_part(part);
        self.libraries.get(&Digest::of(&(part, shader.map(|shader| shader.digest), signature, state)), || {
            let library = Library::new(self.cache(), layout, part, shader.map(|shader| &shader.module), &state)?;
            self.counts.lock().libraries += u64::from(shader.is_some());
            let bytes = shader.map_or(self.object_bytes, |shader| shader.bytes);
            Ok((Compiled { library, _layout: layout.clone() }, bytes))
        })
    }

    /// Puts a whole pipeline in the place of a linked one.
    fn optimise(self: &Arc<Self>, key: &DrawKey) -> Result<(), Cause> {
        let linked = self.pipeline(&key.clone().into(), Occasion::Spare)?;
        let _span = tracing::debug_span!("optimise").entered();
        let key = &stand_ins::for_draw(self.device(), key)?;
        let whole = Pipeline::graphics(self.cache(), &linked.layout, modules(&self.pair(key)?), &key.state)?;
        whole.set_name(|| name(&key.clone().into()));
        linked.pipeline.replace_with(whole);
        self.counts.lock().optimised += 1;
        Ok(())
    }
}
