//! Starting to compile what operations will need, before their turn comes.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use memory::Memory;
use operations::draw::{Draw, Raster, Shader, Shape};
use operations::geometry::{ListDraw, Work};
use operations::{Arenas, Arguments, Operation};
use rustc_hash::{FxBuildHasher, FxHashSet};
use shader_translate::{Program, Resolution};

use super::Compiler;
use super::key::{DrawKey, PipelineKey};
use super::pipelines::Occasion;
use super::variant::{Variant, Wanted};
use crate::image::{self, ProgramRun};
use crate::scaling::Scaling;

/// How closely operations are told apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scrutiny {
    /// By their programs and state, which costs a guest's thread little.
    Programs,
    /// By their descriptors too.
    Variants,
}

/// It owns the compiler's threads, which stop when it is dropped.
pub(crate) struct Ahead {
    pub compiler: Arc<Compiler>,
    pub memory: Arc<Memory>,
    pub scaling: Arc<Scaling>,
}

/// One pass over some operations.
struct Scan<'a> {
    ahead: &'a Ahead,
    arenas: &'a Arenas,
    scrutiny: Scrutiny,
    /// Most operations are like an earlier one, and are not worth a key.
    seen: FxHashSet<u64>,
    found: &'a dyn Fn(PipelineKey),
}

impl Ahead {
    /// Starts on the shaders and pipelines of `operations` that nobody has asked for yet.
    pub(crate) fn look_at(&self, operations: &[Operation], arenas: &Arenas, scrutiny: Scrutiny) {
        self.scan(operations, arenas, scrutiny, &|key| self.compiler.start(key));
    }

    /// Returns once the pipelines of `operations` are ready, as far as they can be told beforehand.
    pub(crate) fn wait_for(&self, operations: &[Operation], arenas: &Arenas) {
        self.scan(operations, arenas, Scrutiny::Variants, &|key| drop(self.compiler.pipeline(&key, Occasion::Needed)));
    }

    fn scan(&self, operations: &[Operation], arenas: &Arenas, scrutiny: Scrutiny, found: &dyn Fn(PipelineKey)) {
        let mut scan = Scan { ahead: self, arenas, scrutiny, seen: FxHashSet::default(), found };
        for operation in operations {
            match operation {
                Operation::Dispatch(dispatch) => scan.compute(&dispatch.program, &dispatch.arguments),
                &Operation::Geometry(Work::Draw(draw)) => {
                    arenas.geometry.draws[draw as usize].compute_stages().for_each(|stage| scan.stage(&stage.shader));
                }
                &Operation::Geometry(Work::List(list)) => {
                    let ListDraw { program, replay, raster, .. } = &arenas.geometry.lists[list as usize];
                    scan.stage(program);
                    scan.draw(Shape::Triangle, replay, raster);
                }
                Operation::Draw(Draw { topology, vertex, raster, .. }) => scan.draw(topology.shape(), vertex, raster),
                _ => {}
            }
        }
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        self.compiler.workers.end();
    }
}

impl<'a> Scan<'a> {
    fn program(&self, shader: &Shader) -> &'a Arc<Program> {
        &self.arenas.draws.programs[shader.program as usize]
    }

    /// A quick hash. Two runs that share it by chance only cost the second its head start.
    fn likeness(&self, program: &Arc<Program>, arguments: &Arguments) -> u64 {
        if self.scrutiny == Scrutiny::Programs {
            return Arc::as_ptr(program).addr() as u64;
        }
        let kinds = ProgramRun { program, arenas: self.arenas, arguments }.typical_kinds();
        FxBuildHasher.hash_one(Wanted::new(program, arguments, self.arenas, &kinds))
    }

    fn is_new(&mut self, likeness: impl Hash) -> bool {
        self.seen.insert(FxBuildHasher.hash_one(likeness))
    }

    fn variant(&self, program: &Arc<Program>, arguments: &Arguments, resolution: Resolution) -> Variant {
        let (Ahead { compiler, memory, .. }, arenas) = (self.ahead, self.arenas);
        let images = image::specialisation(compiler.device(), memory, ProgramRun { program, arenas, arguments });
        compiler.settle(&Wanted::new(program, arguments, arenas, &images).at(resolution).to_owned())
    }

    fn stage(&mut self, shader: &Shader) {
        self.compute(self.program(shader), &shader.arguments);
    }

    fn compute(&mut self, program: &Arc<Program>, arguments: &Arguments) {
        if !arguments.images.has_deferred && self.is_new(self.likeness(program, arguments)) {
            (self.found)(PipelineKey::Compute(self.variant(program, arguments, Resolution::GUEST)));
        }
    }

    fn draw(&mut self, shape: Shape, vertex: &Shader, raster: &Raster) {
        let likeness = |shader: &Shader| self.likeness(self.program(shader), &shader.arguments);
        if !self.is_new((likeness(vertex), raster.pixel.as_ref().map(likeness), shape, raster.fixed, raster.targets)) {
            return;
        }
        // What a table of descriptors holds is not known before the draw's turn.
        if raster.pixel.iter().chain([vertex]).any(|shader| shader.arguments.images.has_deferred) {
            return;
        }
        let draws = &self.arenas.draws;
        let Ok(formats) = image::attachment_formats(&draws.targets[raster.targets as usize]) else { return };
        let resolution = self.ahead.scaling.of_draw(vertex, raster, self.arenas);
        let variant = |shader: &Shader| self.variant(self.program(shader), &shader.arguments, resolution);
        let (vertex, pixel) = (variant(vertex), raster.pixel.as_ref().map(variant));
        let key = DrawKey::new(vertex, pixel, shape, &draws.fixed[raster.fixed as usize], formats);
        (self.found)(key.into());
    }
}
