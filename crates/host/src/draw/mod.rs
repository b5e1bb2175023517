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

use ash::vk::PipelineBindPoint;
use cp::draw::{Draw, Query, Raster, Shader, TargetWork};
use cp::{Arenas, Cause, Operation};

pub(crate) use call::{Amount, Call, Source};

use crate::Result;
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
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

/// What [`Draws::prepare`] found.
struct Ready<'a> {
    pixel: Option<Bound<'a>>,
    pipeline: u32,
    emulated: Option<Emulated>,
    /// Whether the last draw had the same shaders and resources.
    follows: bool,
}

type Shaders<'a, 'b> = (&'b Bound<'a>, &'b Ready<'a>);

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
        if self.pipelines.trim() {
            self.applied = Applied::default();
        }
    }

    /// Records the first of `operations`, or several draws that share their resources, and says how many.
    #[inline]
    pub(crate) fn run(&mut self, recorder: &mut Recorder, operations: &[Operation], arenas: &Arenas) -> Result<usize> {
        let targets = |index: u32| &arenas.draws.targets[index as usize];
        match operations[0] {
            Operation::Draw(ref draw) => return self.draw(recorder, draw, &operations[1..], arenas),
            Operation::Query(Query::Samples { address, backends }) => {
                self.counting.store(recorder, address, backends)?
            }
            Operation::Targets(TargetWork::Expand { targets: index }) => {
                recorder.images.decompress(&mut recorder.cx, &pass::colors(targets(index)), None)?;
            }
            Operation::Targets(TargetWork::Resolve { targets: index, area }) => {
                let [Some(from), Some(to), ..] = &targets(index).colors else {
                    return Err(Cause::unsupported("a resolve without two colour targets"));
                };
                recorder.images.resolve(&mut recorder.cx, from, to, area)?;
            }
            _ => unreachable!("the backend records the other operations itself"),
        }
        Ok(1)
    }

    #[inline]
    fn draw(&mut self, recorder: &mut Recorder, draw: &Draw, later: &[Operation], arenas: &Arenas) -> Result<usize> {
        let Some(call) = Call::of(draw, recorder)? else { return Ok(1) };
        let (uses, images) = (&mut Uses::new(), &mut ImageBindings::default());
        let (followers, their_indices) = followers::followers(draw, later, arenas);
        let mut vertex = bind(recorder, &draw.vertex, arenas, (uses, images))?;
        // Aliased indices may have their homes in several places.
        let residency = &recorder.cx.residency;
        let can_lead =
            !followers.is_empty() && (!recorder.cx.memory().has_aliases() || residency.homes(their_indices).len() <= 1);
        if can_lead {
            uses.guest(residency.home(their_indices), Access::Read);
        }
        let work = VertexWork { bound: &vertex, uses, images };
        let mut ready = self.prepare(recorder, work, &call, &draw.raster, arenas)?;
        self.emit(recorder, (&vertex, &ready), &call, &draw.raster, arenas)?;
        if !can_lead || ready.emulated.is_some() || !self.attached.serves_again(uses) {
            return Ok(1);
        }

        let mut recorded = 1;
        ready.follows = true;
        for next in followers {
            let Operation::Draw(next) = next else { break };
            recorder.cx.operation += 1;
            vertex.user_data = next.vertex.arguments.user_data.of(&arenas.user_data);
            if let Some((pixel, shader)) = ready.pixel.as_mut().zip(next.raster.pixel.as_ref()) {
                pixel.user_data = shader.arguments.user_data.of(&arenas.user_data);
            }
            // A draw that fails is tried again by itself, which blames the right packet.
            let Ok(Some(call)) = Call::of(next, recorder) else { break };
            if self.emit(recorder, (&vertex, &ready), &call, &next.raster, arenas).is_err() {
                break;
            }
            recorded += 1;
        }
        Ok(recorded)
    }

    /// Records one host draw: a vertex shader from [`Recorder::bind`], and all that `raster` says.
    /// It adds the uses of `call` itself.
    pub(crate) fn record(
        &mut self,
        recorder: &mut Recorder,
        work: VertexWork<'_, '_>,
        call: &Call,
        raster: &Raster,
        arenas: &Arenas,
    ) -> Result<()> {
        let vertex = work.bound;
        let ready = self.prepare(recorder, work, call, raster, arenas)?;
        self.emit(recorder, (vertex, &ready), call, raster, arenas)
    }

    /// Orders a draw in a pass, and binds its pipeline and its images.
    #[inline]
    fn prepare<'a>(
        &mut self,
        recorder: &mut Recorder,
        VertexWork { bound: vertex, uses, images }: VertexWork<'_, '_>,
        call: &Call,
        raster: &Raster,
        arenas: &'a Arenas,
    ) -> Result<Ready<'a>> {
        let emulated = Emulated::find(recorder, raster, &arenas.draws, uses)?;
        let pixel = match (&raster.pixel, emulated) {
            (Some(pixel), _) => Some(bind(recorder, pixel, arenas, (uses, images))?),
            (None, None) => None,
            (None, Some(_)) => {
                let (program, arguments) = self.empty_program.get()?;
                Some(recorder.bind(program, &arguments, arenas, uses, images)?)
            }
        };
        call.declare(uses);
        self.enter_pass(recorder, uses, raster, arenas)?;

        let shaders = (&*vertex.shader, pixel.as_ref().map(|pixel| &*pixel.shader));
        let state_id = self.applied.state_id(raster.fixed, call.topology.shape(), |shape| {
            self.pipelines.state_id(shape, &arenas.draws.fixed[raster.fixed as usize], self.attached.formats())
        });
        let pipeline = self.pipelines.get(recorder, shaders, state_id)?;
        let commands = recorder.cx.pass_commands();
        self.applied.set_pipeline(commands, pipeline);
        if self.applied.images.replace(images) {
            recorder.images.bind_set(commands, PipelineBindPoint::GRAPHICS, &pipeline.guest.layout, images)?;
        }
        Ok(Ready { pixel, pipeline: pipeline.number, emulated, follows: false })
    }

    /// Sets what may differ between draws that share their resources, and draws.
    #[inline]
    fn emit(
        &mut self,
        recorder: &mut Recorder,
        (vertex, ready): Shaders<'_, '_>,
        call: &Call,
        raster: &Raster,
        arenas: &Arenas,
    ) -> Result<()> {
        let (cx, layout) = (&mut recorder.cx, self.pipelines.layout(ready.pipeline));
        let dynamic = &arenas.draws.dynamic[raster.dynamic as usize];
        self.applied.set_state(cx.pass_commands(), raster, &arenas.draws, &self.attached);
        let stages: &[&Bound<'_>] = match &ready.pixel {
            Some(pixel) => &[vertex, pixel],
            None => &[vertex],
        };
        if ready.follows {
            cx.bind_user_data(layout, stages)?;
        } else {
            cx.bind_arguments(PipelineBindPoint::GRAPHICS, layout, stages)?;
        }
        self.counting.count(cx, dynamic.counts_samples);
        let Some(emulated) = ready.emulated else {
            call.record(cx, &mut self.applied);
            return Ok(());
        };
        for (tests, dynamic) in emulated.rounds(*dynamic) {
            cx.pass_commands().push_constants(layout, bytemuck::bytes_of(&tests));
            self.applied.set_dynamic(cx.pass_commands(), dynamic, &self.attached);
            call.record(cx, &mut self.applied);
        }
        Ok(())
    }

    /// Leaves a pass open that has the draw's attachments, and in which it is ordered.
    #[inline]
    fn enter_pass(&mut self, recorder: &mut Recorder, uses: &mut Uses, raster: &Raster, arenas: &Arenas) -> Result<()> {
        let counts = arenas.draws.dynamic[raster.dynamic as usize].counts_samples;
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
            if starts_counting {
                self.counting.start(&mut recorder.cx)?;
            }
            return Ok(());
        }
    }
}
