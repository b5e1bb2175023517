//! Draws, render passes and queries.
//!
//! A pass stays open for as long as its attachments serve and nothing conflicts with it, across
//! batches too. Within it, only the state that differs from the last draw's is set.

mod call;
mod counting;
mod emulation;
mod indirect;
mod pass;
mod pipelines;

use ash::vk::PipelineBindPoint;
use cp::draw::{Draw, Query, Raster, Shader, TargetWork};
use cp::{Arenas, Cause, Operation};

pub(crate) use call::{Amount, Call, Source};

use crate::Result;
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::Uses;
use crate::shaders::Bound;
use counting::Counting;
use emulation::{EmptyProgram, Emulated};
use pass::{Applied, Attached};
use pipelines::Pipelines;

#[derive(Default)]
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
    pub bound: &'b Bound<'a>,
    pub uses: &'b mut Uses,
    pub images: &'b mut ImageBindings,
}

fn bind<'a>(
    recorder: &mut Recorder,
    shader: &Shader,
    arenas: &'a Arenas,
    (uses, images): (&mut Uses, &mut ImageBindings),
) -> Result<Bound<'a>> {
    recorder.bind(&arenas.draws.programs[shader.program as usize], &shader.arguments, arenas, uses, images)
}

impl Draws {
    /// Indices into the arenas mean something else from here on.
    pub(crate) fn start_batch(&mut self) {
        self.attached.forget_index();
        self.applied.forget_indices();
    }

    /// Records a draw, a query or work on targets.
    #[inline]
    pub(crate) fn run(&mut self, recorder: &mut Recorder, operation: &Operation, arenas: &Arenas) -> Result<()> {
        match *operation {
            Operation::Draw(ref draw) => self.draw(recorder, draw, arenas),
            Operation::Query(Query::Samples { address, backends }) => self.counting.store(recorder, address, backends),
            Operation::Targets(TargetWork::Expand { targets }) => recorder.images.decompress(
                &mut recorder.cx,
                &pass::colors(&arenas.draws.targets[targets as usize]),
                None,
            ),
            Operation::Targets(TargetWork::Resolve { targets, area }) => {
                let [Some(from), Some(to), ..] = &arenas.draws.targets[targets as usize].colors else {
                    return Err(Cause::unsupported("a resolve without two colour targets"));
                };
                recorder.images.resolve(&mut recorder.cx, from, to, area)
            }
            _ => unreachable!("the backend records the other operations itself"),
        }
    }

    #[inline]
    fn draw(&mut self, recorder: &mut Recorder, draw: &Draw, arenas: &Arenas) -> Result<()> {
        let Some(call) = Call::of(draw, recorder)? else { return Ok(()) };
        let (uses, images) = (&mut Uses::new(), &mut ImageBindings::default());
        let bound = &bind(recorder, &draw.vertex, arenas, (uses, images))?;
        self.record(recorder, VertexWork { bound, uses, images }, &call, &draw.raster, arenas)
    }

    /// Records one host draw: a vertex shader from [`Recorder::bind`], and all that `raster` says.
    /// It adds the uses of `call` itself.
    #[inline]
    pub(crate) fn record(
        &mut self,
        recorder: &mut Recorder,
        VertexWork { bound: vertex, uses, images }: VertexWork<'_, '_>,
        call: &Call,
        raster: &Raster,
        arenas: &Arenas,
    ) -> Result<()> {
        let state = &arenas.draws;
        let emulated = Emulated::find(recorder, raster, state, uses)?;
        let pixel = match (&raster.pixel, emulated) {
            (Some(pixel), _) => Some(bind(recorder, pixel, arenas, (uses, images))?),
            (None, None) => None,
            (None, Some(_)) => {
                let (program, arguments) = self.empty_program.get()?;
                Some(recorder.bind(program, &arguments, arenas, uses, images)?)
            }
        };
        let dynamic = &state.dynamic[raster.dynamic as usize];
        call.declare(uses);
        self.enter_pass(recorder, uses, raster, arenas, dynamic.counts_samples)?;

        let shaders = (&*vertex.shader, pixel.as_ref().map(|pixel| &*pixel.shader));
        let state_id = self.applied.state_id(raster.fixed, call.topology.shape(), |shape| {
            self.pipelines.state_id(shape, &state.fixed[raster.fixed as usize], self.attached.formats())
        });
        let pipeline = self.pipelines.get(recorder, shaders, state_id)?;
        let commands = recorder.cx.pass_commands();
        self.applied.set_pipeline(commands, pipeline);
        self.applied.set_state(commands, raster, state, self.attached.area());
        recorder.images.bind_set(commands, PipelineBindPoint::GRAPHICS, &pipeline.guest.layout, images)?;
        let stages: &[&Bound<'_>] = match &pixel {
            Some(pixel) => &[vertex, pixel],
            None => &[vertex],
        };
        recorder.cx.bind_arguments(PipelineBindPoint::GRAPHICS, &pipeline.guest.layout, stages)?;
        self.counting.count(&recorder.cx, dynamic.counts_samples);
        let Some(emulated) = emulated else {
            call.record(&recorder.cx, &mut self.applied);
            return Ok(());
        };
        for (tests, dynamic) in emulated.rounds(*dynamic) {
            recorder.cx.pass_commands().push_constants(&pipeline.guest.layout, bytemuck::bytes_of(&tests));
            self.applied.set_dynamic(recorder.cx.pass_commands(), &dynamic);
            call.record(&recorder.cx, &mut self.applied);
        }
        Ok(())
    }

    /// Leaves a pass open that has the draw's attachments, and in which it is ordered.
    #[inline]
    fn enter_pass(
        &mut self,
        recorder: &mut Recorder,
        uses: &mut Uses,
        raster: &Raster,
        arenas: &Arenas,
        counts: bool,
    ) -> Result<()> {
        loop {
            let starts_counting = counts && self.counting.declare(&mut recorder.cx, uses);
            // Buffers go first: reading a target's bytes as one makes its image clean, and the draw makes it dirty.
            recorder.take_over(uses)?;
            self.attached.acquire(recorder, raster, &arenas.draws)?;
            recorder.images.commit_attachments(&mut recorder.cx)?;
            if self.attached.begin(&mut recorder.cx, uses)? {
                self.applied = Applied::default();
                self.counting.forget_pass();
                if counts && !starts_counting {
                    continue;
                }
            }
            return if starts_counting { self.counting.start(&mut recorder.cx) } else { Ok(()) };
        }
    }
}
