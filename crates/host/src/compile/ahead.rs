//! Starting to compile what operations will need, before their turn comes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::workers::Workers;
use super::{Compiler, Memo, Variant, Wanted};
use crate::Result;
use crate::image::{self, ProgramRun};
use crate::vk::graphics::GraphicsState;
use memory::Memory;
use operations::draw::{Draw, Raster, Shader, Shape};
use operations::geometry::{ListDraw, Work};
use operations::{Arenas, Arguments, Operation};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use shader_translate::Program;

/// How often the driver's cache is saved while shaders keep coming, for a process that is killed.
const SAVE_PERIOD: Duration = Duration::from_secs(30);

/// A job's errors are dropped: the operation that needs its result meets them again.
pub(crate) struct Ahead {
    /// First, so that its jobs end before the compiler does.
    workers: Workers,
    compiler: Arc<Compiler>,
    memory: Arc<Memory>,
    /// The draws that have been started on.
    draws: Memo<(Variant, Option<Variant>, GraphicsState), ()>,
    saved: Mutex<Instant>,
}

impl Ahead {
    pub(crate) fn new(compiler: Arc<Compiler>, memory: Arc<Memory>) -> Self {
        Self {
            compiler,
            memory,
            workers: Workers::default(),
            draws: Memo::default(),
            saved: Mutex::new(Instant::now()),
        }
    }

    fn spawn(&self, job: impl FnOnce(&Compiler) -> Result<()> + Send + 'static) {
        // A job that is still queued at the end must not keep the device alive.
        let compiler = Arc::downgrade(&self.compiler);
        self.workers.spawn(move || drop(compiler.upgrade().map(|compiler| job(&compiler))));
    }

    /// Starts on the shaders and pipelines of `operations` that nobody has asked for yet.
    pub(crate) fn look_at(&self, operations: &[Operation], arenas: &Arenas) {
        // Most draws have the programs and state of an earlier one, and are not worth a key.
        let mut seen = FxHashSet::default();
        let mut is_new = |vertex: &Shader, raster: &Raster| {
            seen.insert((vertex.program, raster.pixel.map(|pixel| pixel.program), raster.fixed, raster.targets))
        };
        let compute =
            |shader: &Shader| self.compute(&arenas.draws.programs[shader.program as usize], &shader.arguments, arenas);
        for operation in operations {
            match operation {
                Operation::Dispatch(dispatch) => self.compute(&dispatch.program, &dispatch.arguments, arenas),
                &Operation::Geometry(Work::Draw(draw)) => {
                    arenas.geometry.draws[draw as usize].compute_stages().for_each(|stage| compute(&stage.shader));
                }
                &Operation::Geometry(Work::List(list)) => {
                    let ListDraw { program, replay, raster, .. } = &arenas.geometry.lists[list as usize];
                    if is_new(replay, raster) {
                        compute(program);
                        self.draw(Shape::Triangle, replay, raster, arenas);
                    }
                }
                Operation::Draw(Draw { topology, vertex, raster, .. }) if is_new(vertex, raster) => {
                    self.draw(topology.shape(), vertex, raster, arenas)
                }
                _ => {}
            }
        }
        let mut saved = self.saved.lock();
        if saved.elapsed() > SAVE_PERIOD {
            *saved = Instant::now();
            self.spawn(|compiler| {
                compiler.save();
                Ok(())
            });
        }
    }

    fn variant(&self, program: &Arc<Program>, arguments: &Arguments, arenas: &Arenas) -> Variant {
        let run = ProgramRun { program, arenas, arguments };
        let images = image::specialisation(self.compiler.device(), &self.memory, run);
        Wanted::new(program, arguments, arenas, &images).to_owned()
    }

    fn compute(&self, program: &Arc<Program>, arguments: &Arguments, arenas: &Arenas) {
        let variant = self.variant(program, arguments, arenas);
        if self.compiler.shaders.is_new(&variant) {
            self.spawn(move |compiler| compiler.compute_pipeline(&*compiler.shader(&variant)?).map(drop));
        }
    }

    fn draw(&self, shape: Shape, vertex: &Shader, raster: &Raster, arenas: &Arenas) {
        let variant =
            |shader: &Shader| self.variant(&arenas.draws.programs[shader.program as usize], &shader.arguments, arenas);
        let Ok(formats) = image::attachment_formats(&arenas.draws.targets[raster.targets as usize]) else { return };
        let state = GraphicsState { shape, fixed: arenas.draws.fixed[raster.fixed as usize], formats };
        let key = (variant(vertex), raster.pixel.as_ref().map(variant), state);
        if self.draws.is_new(&key) {
            self.spawn(move |compiler| {
                let (vertex, pixel, state) = key;
                let pixel = pixel.map(|pixel| compiler.shader(&pixel)).transpose()?;
                compiler.graphics_pipeline(&*compiler.shader(&vertex)?, pixel.as_deref(), &state).map(drop)
            });
        }
    }
}
