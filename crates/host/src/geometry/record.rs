//! Recording one step.

use super::kernel::Kernel;
use super::scratch::Region;
use super::step::{Buffers, Grid, KernelBuffer, KernelStep, Round, Step};
use crate::acquire::Result;
use crate::draw::{Amount, Call, Draws, Source, VertexWork};
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::shaders::Bound;
use crate::vk::{Descriptor, Slice};
use memory::Span;
use operations::Arenas;
use operations::draw::{Shape, Topology};
use operations::geometry::{Output, STREAMOUT_STATE, Stage, StagedDraw};
use shader_translate::abi::DeviceBuffer;
use shader_translate::geometry::layout::word;
use smallvec::SmallVec;

/// A draw with its scratch memory.
pub(super) struct Placed<'a> {
    pub draw: &'a StagedDraw,
    pub arenas: &'a Arenas,
    /// The number of its operation.
    pub operation: u64,
    scratch: Slice,
    /// The whole buffer that its scratch memory lies in.
    buffer: Slice,
}

impl<'a> Placed<'a> {
    pub fn new(draw: &'a StagedDraw, arenas: &'a Arenas, operation: u64, (buffer, scratch): (Slice, Slice)) -> Self {
        Self { draw, arenas, operation, scratch, buffer }
    }

    /// Steps have effects, so only the one that meets an obstacle is tried again, and not the whole draw.
    pub fn record(&self, recorder: &mut Recorder, draws: &mut Draws, step: &Step<'_>) -> Result<()> {
        recorder.cx.operation = self.operation;
        recorder.attempt(|recorder| self.try_record(recorder, draws, step))
    }

    fn try_record(&self, recorder: &mut Recorder, draws: &mut Draws, step: &Step<'_>) -> Result<()> {
        match step {
            Step::Kernel(step) => {
                kernel(recorder, step, Some(self.scratch), self.draw.source.indices.map(|indices| indices.span))
            }
            Step::Program { stage, buffers, grid, most_groups } => {
                self.with_stage(recorder, stage, buffers, |recorder, bound, uses, images| {
                    uses.buffer(self.scratch, Access::Write);
                    recorder.run_indirect(bound, uses, images, grid.of(self.scratch), (*most_groups).into())
                })
            }
            Step::Draw { output, buffers, round } => {
                self.with_stage(recorder, &output.vertex, buffers, |recorder, bound, uses, images| {
                    uses.buffer(self.scratch, Access::Read);
                    let call = self.call(output, *round);
                    draws
                        .record(recorder, &mut VertexWork { bound, uses, images }, &call, &output.raster, self.arenas)
                        .map(drop)
                })
            }
        }
    }

    /// Binds a program to its guest memory and to scratch memory, for `record`.
    fn with_stage(
        &self,
        recorder: &mut Recorder,
        stage: &Stage,
        buffers: &Buffers,
        record: impl FnOnce(&mut Recorder, &mut Bound<'_>, &mut Uses, &mut ImageBindings) -> Result<()>,
    ) -> Result<()> {
        let (mut uses, mut images) = (Uses::new(), ImageBindings::default());
        let (system_buffers, rings) =
            (buffers.system.map(|region| self.device_buffer(region)), self.rings(stage, buffers));
        let program = &self.arenas.draws.programs[stage.shader.program as usize];
        let mut bound = recorder.bind(program, &stage.shader.arguments, self.arenas, &mut uses, &mut images)?;
        let mut user_data = SmallVec::<[u32; word::END]>::from_slice(bound.user_data);
        for (word, base) in stage.bases.into_iter().zip(self.draw.source.bases) {
            word.inspect(|&word| user_data[usize::from(word)] = base);
        }
        (bound.user_data, bound.system_buffers, bound.replaced) = (&user_data, &system_buffers, &rings);
        record(recorder, &mut bound, &mut uses, &mut images)
    }

    fn call(&self, output: &Output, round: Round) -> Call {
        let source = |region: Region| Source::Host(region.of(self.scratch));
        Call {
            topology: match output.shape {
                Shape::Point => Topology::Points,
                Shape::Line => Topology::Lines,
                Shape::Triangle | Shape::Rectangle => Topology::Triangles,
            },
            // lavapipe 22.3 ignores where an indirect draw's indices are bound, so the arguments say where they start.
            indices: output
                .indexed
                .then(|| (Source::Host(self.buffer.part(0, self.scratch.offset() + self.scratch.len())), 4)),
            restarts: false,
            mesh: None,
            amount: Amount::Indirect {
                arguments: source(round.draw()),
                stride: round.draw().len as u32,
                draws: 1,
                // The instance count, which is at most one.
                count: source(round.draw().part(4, 4)),
            },
        }
    }

    fn device_buffer(&self, region: Region) -> DeviceBuffer {
        DeviceBuffer { address: self.scratch.address() + region.offset, size: region.len as u32 }
    }

    fn rings(&self, stage: &Stage, buffers: &Buffers) -> SmallVec<[(u16, DeviceBuffer); 4]> {
        let place = |ring: &operations::geometry::RingBinding| {
            // Shaders take an empty binding for an aligned one.
            let offset = (ring.address - self.draw.ring_starts[ring.ring as usize]) & !15;
            (ring.binding, self.device_buffer(buffers[ring.ring].from(offset)))
        };
        stage.rings.iter().map(place).collect()
    }
}

/// Records a kernel, given the scratch memory and the indices that it binds.
pub(super) fn kernel(
    recorder: &mut Recorder,
    step: &KernelStep,
    scratch: Option<Slice>,
    indices: Option<Span>,
) -> Result<()> {
    let (source, entry) = step.kernel.source();
    let kernel = recorder.cx.kernel(source, entry)?;
    let region = |region: Region| region.of(scratch.expect("the step was laid out in scratch memory"));
    let guest = match step.bindings[0] {
        KernelBuffer::Scratch(_) => None,
        KernelBuffer::Indices => indices.map(|span| (span, Access::Read)),
        KernelBuffer::Streamout => Some((STREAMOUT_STATE, Access::Write)),
    };
    let mut uses = Uses::new();
    if let Some(scratch) = scratch {
        uses.buffer(scratch, Access::Write);
    }
    if let Some((span, access)) = guest {
        uses.guest(span, access);
    }
    recorder.begin(&uses)?;

    let slice = |place: &KernelBuffer| match *place {
        KernelBuffer::Scratch(part) => region(part),
        _ => recorder.cx.slice(guest.expect("guest memory is a kernel's first binding").0).bindable().0,
    };
    let descriptors: SmallVec<[_; 12]> = (0..).zip(step.bindings.iter().map(slice).map(Descriptor::storage)).collect();
    let commands = recorder.cx.commands();
    let mut parameters = step.parameters.clone();
    if let (Kernel::GatherPrimitives | Kernel::PlanDraws, Some(indices), Some(first_index)) =
        (step.kernel, step.bindings.last(), parameters.last_mut())
    {
        *first_index = (slice(indices).offset() / 4) as u32;
    }
    kernel.bind(commands, &descriptors, bytemuck::cast_slice(&parameters));
    match step.grid {
        Grid::Fixed(workgroups) => commands.dispatch([workgroups, 1, 1]),
        Grid::Indirect(counts) => commands.dispatch_indirect(region(counts)),
    }
    Ok(())
}
