//! Draws, render passes and queries.
//!
//! A pass stays open for as long as its attachments serve and nothing conflicts with it, across
//! batches too. Within it, only the state that differs from the last draw's is set.

mod call;
mod counting;
mod emulation;
mod followers;
mod indirect;
mod pass;
mod pipelines;

use crate::acquire::Result;
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::Uses;
use crate::shaders::Bound;
use ash::vk::PipelineBindPoint;
use operations::draw::{Count, Counts, Draw, Query, Raster, Shader, TargetWork, Targets};
use operations::{Arenas, Cause, Operation};

pub(crate) use call::{Amount, Call, Source};
pub(crate) use followers::{Later, Stages};

use counting::Counting;
use emulation::{EmptyProgram, Emulated};
use pass::{Applied, Attached};
use pipelines::Pipelines;

pub(crate) struct Draws {
    attached: Attached,
    /// What the open pass has been told.
    applied: Applied,
    pipelines: Pipelines,
    counting: Counting,
    empty_program: EmptyProgram,
}

/// A vertex shader, with what it reaches.
pub(crate) struct VertexWork<'a, 'b> {
    pub bound: &'b mut Bound<'a>,
    pub uses: &'b mut Uses,
    pub images: &'b mut ImageBindings,
}

/// A draw that has all it needs, in an open pass. Recording it can meet no obstacle.
pub(crate) struct Ready<'a> {
    pixel: Option<Bound<'a>>,
    pipeline: u32,
    counts: Counts,
    emulated: Option<Emulated>,
}

type Shaders<'a, 'b> = (&'b Bound<'a>, &'b Ready<'a>);

/// The operations from a draw on.
struct Direct<'a> {
    draw: &'a Draw,
    later: &'a [Operation],
    arenas: &'a Arenas,
}

impl<'a> Later<'a> for Direct<'a> {
    #[inline]
    fn advance(&mut self) -> Option<Stages<'a>> {
        let [Operation::Draw(next), rest @ ..] = self.later else { return None };
        crate::prefetch::ahead_of(std::mem::replace(&mut self.later, rest), self.arenas);
        let last = std::mem::replace(&mut self.draw, next);
        let is_like =
            matches!(next.vertices.count, Count::Direct { .. }) && next.topology.shape() == last.topology.shape();
        is_like.then_some(Stages { vertex: &next.vertex, raster: &next.raster })
    }

    #[inline]
    fn call(&mut self, recorder: &mut Recorder, _: &mut Uses) -> Result<Option<Call>> {
        Call::of(self.draw, recorder)
    }
}

/// [`Recorder::bind`] for a program of a draw.
pub(crate) fn bind<'a>(
    recorder: &mut Recorder,
    shader: &Shader,
    arenas: &'a Arenas,
    (uses, images): (&mut Uses, &mut ImageBindings),
) -> Result<Bound<'a>> {
    recorder.bind(&arenas.draws.programs[shader.program as usize], &shader.arguments, arenas, uses, images)
}

impl Draws {
    pub(crate) fn new(compiler: &crate::compile::Compiler) -> Self {
        let (attached, applied, counting, empty_program) = Default::default();
        Self { attached, applied, pipelines: Pipelines::new(compiler), counting, empty_program }
    }

    /// Indices into the arenas mean something else from here on.
    pub(crate) fn start_batch(&mut self) {
        self.attached.forget_index();
        self.applied.forget_indices();
    }

    /// Records the first of `operations`, or a run of draws, and says how many.
    #[inline]
    pub(crate) fn run(&mut self, recorder: &mut Recorder, operations: &[Operation], arenas: &Arenas) -> Result<usize> {
        let targets = |index: u32| &arenas.draws.targets[index as usize];
        match operations[0] {
            Operation::Draw(ref draw) => return self.draw(recorder, draw, &operations[1..], arenas),
            Operation::Query(Query::Samples { address, backends }) => {
                self.counting.store(recorder, address, backends)?
            }
            Operation::Query(Query::Statistics { address, ref known }) => {
                counting::store_statistics(recorder, address, known)?
            }
            Operation::Targets(TargetWork::Expand { targets: index }) => {
                recorder.images.decompress(&mut recorder.cx, &pass::colors(targets(index)), None)?;
            }
            Operation::Targets(TargetWork::Resolve { targets: index, area }) => {
                let [Some(from), Some(to), ..] = &targets(index).colors else {
                    return Err(Cause::unsupported("a resolve without two colour targets").into());
                };
                recorder.images.resolve(&mut recorder.cx, from, to, area)?;
            }
            Operation::Targets(TargetWork::CopyDepth { targets: index, copy }) => {
                if let Targets { colors: [Some(to), ..], depth: Some(from), .. } = targets(index) {
                    recorder.images.copy_depth(&mut recorder.cx, from, to, copy)?;
                }
            }
            _ => unreachable!("the backend records the other operations itself"),
        }
        Ok(1)
    }

    #[inline]
    fn draw(&mut self, recorder: &mut Recorder, draw: &Draw, later: &[Operation], arenas: &Arenas) -> Result<usize> {
        let Some(call) = Call::of(draw, recorder)? else { return Ok(1) };
        let (uses, images) = (&mut Uses::new(), &mut ImageBindings::default());
        let bound = &mut bind(recorder, &draw.vertex, arenas, (uses, images))?;
        let stages = Stages { vertex: &draw.vertex, raster: &draw.raster };
        self.record_run(
            recorder,
            VertexWork { bound, uses, images },
            (&call, stages),
            arenas,
            &mut Direct { draw, later, arenas },
        )
    }

    /// Records one host draw: a vertex shader from [`Recorder::bind`], and all that `raster` says.
    /// It adds the uses of `call` itself.
    #[inline]
    pub(crate) fn record<'a>(
        &mut self,
        recorder: &mut Recorder,
        work: &mut VertexWork<'_, '_>,
        call: &Call,
        raster: &Raster,
        arenas: &'a Arenas,
    ) -> Result<Ready<'a>> {
        let ready = self.acquire(recorder, work, call, raster, arenas)?;
        self.emit(recorder, (work.bound, &ready), Some(work.images), (call, raster), arenas)?;
        Ok(ready)
    }

    /// Finds the rest of what a draw needs, and enters its pass.
    #[inline]
    fn acquire<'a>(
        &mut self,
        recorder: &mut Recorder,
        VertexWork { bound: vertex, uses, images }: &mut VertexWork<'_, '_>,
        call: &Call,
        raster: &Raster,
        arenas: &'a Arenas,
    ) -> Result<Ready<'a>> {
        recorder.bindless.note_targets(recorder.cx.operation, self.attached.are(raster, &arenas.draws, recorder));
        let emulated = Emulated::find(recorder, (raster, call), &arenas.draws, uses)?;
        let pixel = match (&raster.pixel, emulated) {
            (Some(pixel), _) => Some(bind(recorder, pixel, arenas, (uses, images))?),
            (None, None) if !recorder.is_dry() => None,
            (None, _) => {
                let (program, arguments) = self.empty_program.get(emulated.is_some())?;
                Some(recorder.bind(program, &arguments, arenas, uses, images)?)
            }
        };
        call.declare(uses);
        let counts =
            if recorder.is_dry() { Counts::default() } else { arenas.draws.dynamic[raster.dynamic as usize].counts };
        self.enter_pass(recorder, uses, (raster, counts), images.heap.is_some(), arenas)?;

        let shaders = (&*vertex.shader, pixel.as_ref().map(|pixel| &*pixel.shader));
        let state_id = self.applied.state_id(raster.fixed, call.topology.shape(), |shape| {
            self.pipelines.state_id(shape, &arenas.draws.fixed[raster.fixed as usize], self.attached.formats())
        });
        let pipeline = self.pipelines.get(recorder, shaders, state_id)?;
        self.applied.set_pipeline(recorder.cx.pass_commands(), pipeline);
        Ok(Ready { pixel, pipeline: pipeline.number, counts, emulated })
    }

    /// Records a draw that is ready. `images` are `None` if they are those of the draw before.
    #[inline]
    fn emit(
        &mut self,
        recorder: &mut Recorder,
        (vertex, ready): Shaders<'_, '_>,
        images: Option<&ImageBindings>,
        (call, raster): (&Call, &Raster),
        arenas: &Arenas,
    ) -> crate::Result<()> {
        let (cx, layout) = (&mut recorder.cx, self.pipelines.layout(ready.pipeline));
        if let Some(images) = images.filter(|images| self.applied.images.replace(images)) {
            images.bind(cx.pass_commands(), PipelineBindPoint::GRAPHICS, layout);
        }
        let dynamic = &arenas.draws.dynamic[raster.dynamic as usize];
        cx.device().check_draw(call.topology.shape(), raster, &arenas.draws)?;
        self.applied.set_state(cx.pass_commands(), (&vertex.shader, raster), &arenas.draws, &self.attached);
        let stages: &[&Bound<'_>] = match &ready.pixel {
            Some(pixel) => &[vertex, pixel],
            None => &[vertex],
        };
        let list = call.list_arguments(cx);
        cx.bind_arguments_with(PipelineBindPoint::GRAPHICS, layout, stages, list.as_ref())?;
        self.counting.count(cx, ready.counts);
        let Some(emulated) = ready.emulated else {
            call.record(cx, &mut self.applied);
            return Ok(());
        };
        for (tests, dynamic) in emulated.rounds(*dynamic) {
            cx.pass_commands().push_constants(layout, 0, bytemuck::bytes_of(&tests));
            self.applied.set_dynamic(cx.pass_commands(), dynamic, &self.attached);
            call.record(cx, &mut self.applied);
        }
        Ok(())
    }

    /// Leaves a pass open that has the draw's attachments, and in which it is ordered.
    #[inline]
    fn enter_pass(
        &mut self,
        recorder: &mut Recorder,
        uses: &mut Uses,
        (raster, counts): (&Raster, Counts),
        has_heap: bool,
        arenas: &Arenas,
    ) -> Result<()> {
        loop {
            let starts_counting = counts.any() && self.counting.declare(&mut recorder.cx, counts, uses);
            // Buffers go first: reading a target's bytes as one makes its image clean, and the draw makes it dirty.
            recorder.take_over(uses)?;
            self.attached.acquire(recorder, raster, &arenas.draws)?;
            recorder.images.commit_attachments(&mut recorder.cx)?;
            if has_heap {
                self.attached.spare(recorder, uses);
            }
            if self.attached.begin(&mut recorder.cx, uses)? {
                self.applied = Applied::default();
                self.counting.forget_pass();
                if counts.any() && !starts_counting {
                    continue;
                }
            }
            if starts_counting {
                self.counting.start(&mut recorder.cx, counts, recorder.images.resolution())?;
            }
            return Ok(());
        }
    }
}
