//! The steps from a round of groups to streamout and the rasteriser.

use super::*;
use operations::draw::Shape;
use operations::geometry::{LegacyGeometry, Output, Ring, StagedDraw, Stream};
use shader_translate::geometry::layout::{Buffer, EDGE_FLAGS, GROUP_LANES, RECORD_BYTES, log_dwords};

/// The stages after primitive assembly or the tessellator, with the memory of one round.
pub(super) struct Tail<'a> {
    draw: &'a StagedDraw,
    /// What the first of these stages works on.
    pub input: Buffers,
    /// What the last works on. It differs after a legacy geometry shader, each of whose streams takes it in turn.
    last: Buffers,
    /// After such a shader: its primitives for each run, and the round of the copy shader.
    copies: Option<(Region, Rounds)>,
    /// How many vertices and primitives each run of the last stage has room for.
    slots: u32,
}

/// A draw's output, if that takes the tessellator's primitives as they are.
pub(super) fn tessellated_output(draw: &StagedDraw) -> Option<&Output> {
    let corners = draw.tessellation.as_ref()?.mode.corners;
    let is_streamed = draw.streams.iter().any(|stream| stream.streamout.is_some());
    let is_plain = |output: &&Output| output.shape.corners() == corners && output.shape != Shape::Rectangle;
    draw.output.as_ref().filter(is_plain).filter(|_| draw.geometry.is_none() && draw.last.is_none() && !is_streamed)
}

impl<'a> Tail<'a> {
    pub fn new(arena: &mut Arena, draw: &'a StagedDraw, mut input: Buffers, groups: u64) -> Self {
        if let Some(output) = tessellated_output(draw) {
            lay_out_vertices(arena, &mut input, groups, GROUP_LANES);
            let indices = GROUP_LANES * u32::from(output.shape.corners());
            input[Buffer::Indices] = arena.bindable(groups, 4 * indices);
            return Self { draw, input, last: input, copies: None, slots: GROUP_LANES };
        }
        lay_out_groups(arena, &mut input, groups, GROUP_LANES);
        let mut runs = arena.dispatches(groups * u64::from(draw.grouping.runs));
        let (mut last, mut copies) = (input, None);
        if let Some(geometry) = &draw.geometry {
            let threads = runs * u64::from(GROUP_LANES);
            input[Ring::EsGs] = arena.take(groups, geometry.input_bytes);
            input[Ring::GsVs] = arena.take(threads, 4 * geometry.output_item);
            for stream in &draw.streams {
                input[Buffer::LOGS[usize::from(stream.number)]] =
                    arena.bindable(threads, 4 * log_dwords(geometry.max_vertices));
            }
            let copy_groups = |stream: &Stream| {
                let primitives = (geometry.max_vertices + 1).saturating_sub(stream.corners.into());
                (threads * u64::from(primitives)).div_ceil((GROUP_LANES / u32::from(stream.corners)).into())
            };
            let emitted = sums(arena, runs);
            runs = draw.streams.iter().map(copy_groups).fold(1, u64::max);
            (last, copies) = (input, Some((emitted, Rounds::single(arena, runs))));
            lay_out_groups(arena, &mut last, runs, GROUP_LANES);
        }

        let slots = draw.last.as_ref().map_or(GROUP_LANES, |last| last.threads);
        let threads = runs * u64::from(slots);
        last[Buffer::Sums] = sums(arena, runs);
        last[Buffer::Reservation] = arena.bindable(1, 32u32);
        last[Buffer::Indices] = arena.bindable(draw.output.as_ref().map_or(0, |_| threads), 12u32);
        if let Some(stage) = &draw.last {
            last[Buffer::Exports] = arena.take(threads, stage.exports.bytes());
            if stage.exports_primitives {
                last[Buffer::ExportedPrimitives] = arena.bindable(threads, 4u32);
            }
        }
        Self { draw, input, last, copies, slots }
    }

    pub fn run(&self, steps: &mut Steps<'a>, round: Round) {
        let (Some(geometry), Some((emitted, copies))) = (&self.draw.geometry, self.copies) else {
            return self.draw.streams.iter().for_each(|stream| self.finish(steps, stream, round));
        };
        if let Some(stage) = &geometry.export {
            steps.program(stage, self.input, round, Round::groups);
        }
        steps.program(&geometry.program, self.input, round, Round::runs);
        // The stream that is drawn goes last, so that the draw ends the round.
        for rasterised in [false, true] {
            for stream in self.draw.streams.iter().filter(|stream| stream.rasterised == rasterised) {
                self.list_emitted(steps, (geometry, stream), round, (emitted, &copies));
                self.finish(steps, stream, copies.round(0));
            }
        }
    }

    fn list_emitted(
        &self,
        steps: &mut Steps,
        (geometry, stream): (&LegacyGeometry, &Stream),
        round: Round,
        (emitted, copies): (Region, &Rounds),
    ) {
        let corners = u32::from(stream.corners);
        let parameters = [
            stream.number.into(),
            corners,
            self.draw.source.provoking_last.into(),
            log_dwords(geometry.max_vertices),
            geometry.output_item,
            stream.ring_part.0,
            stream.ring_part.1,
        ];
        let inputs = [round.region, self.input[Buffer::LOGS[usize::from(stream.number)]], emitted];
        steps.kernel(Kernel::CountEmitted, round.run_threads(), &parameters, &inputs);
        steps.scan(round, emitted);
        copies.plan(steps, Items::Counted(emitted, 1), GROUP_LANES / corners);
        let bindings = [inputs, group_bindings(&self.last)].concat();
        steps.kernel(Kernel::ListEmitted, round.runs(), &parameters, &bindings);
    }

    /// Runs the last stage for one stream. A primitive shader makes its own primitives, so they are counted after it.
    fn finish(&self, steps: &mut Steps<'a>, stream: &Stream, round: Round) {
        let buffers = self.last;
        let exports_primitives = self.draw.last.as_ref().is_some_and(|last| last.exports_primitives);
        let run_last = |steps: &mut Steps<'a>, now: bool| {
            if let Some(last) = self.draw.last.as_ref().filter(|_| now) {
                steps.program(&last.program, buffers, round, Round::runs);
            }
        };
        run_last(steps, exports_primitives);

        let corners = u32::from(stream.corners);
        let (primitives, stride) =
            if exports_primitives { (Buffer::ExportedPrimitives, 1) } else { (Buffer::Primitives, RECORD_BYTES / 4) };
        let output_is = |test: fn(&Output) -> bool| self.draw.output.as_ref().is_some_and(test);
        let drawn = if output_is(|output| output.shape == Shape::Rectangle) { 6 } else { corners };
        let edges =
            [output_is(|output| output.hides_edges), exports_primitives].map(|on| if on { EDGE_FLAGS } else { 0 });
        let parameters =
            [corners, drawn, self.slots, stride, output_is(|output| output.indexed).into(), edges[0], edges[1], 0];
        let bindings = [round.region, buffers[primitives], buffers[Buffer::Sums], buffers[Buffer::Indices]];
        if stream.rasterised || stream.streamout.is_some() {
            steps.kernel(Kernel::CountPrimitives, round.run_threads(), &parameters, &bindings);
            steps.scan(round, buffers[Buffer::Sums]);
        }
        if let Some(streamout) = stream.streamout {
            let parameters =
                [streamout.sizes, streamout.strides, [stream.number.into(), corners, 0, streamout.counts.into()]];
            let bindings = [buffers[Buffer::Sums], buffers[Buffer::Reservation]];
            steps.kernel_with(
                Kernel::Reserve,
                Grid::Fixed(1),
                parameters.as_flattened(),
                Some(KernelBuffer::Streamout),
                &bindings,
            );
        }
        run_last(steps, !exports_primitives);
        if let Some(output) = self.draw.output.as_ref().filter(|_| stream.rasterised) {
            steps.kernel(Kernel::GatherPrimitives, round.run_threads(), &parameters, &bindings);
            steps.0.push(Step::Draw { output, buffers, round });
        }
    }
}

/// The step that follows loading a streamout buffer's offset.
pub(in crate::geometry) fn resume(buffer: u8, in_bytes: bool) -> KernelStep {
    let parameters = [[0; 4], [0; 4], [buffer.into(), 0, in_bytes.into(), 0]];
    let bindings = [KernelBuffer::Streamout].into_iter().collect();
    KernelStep { kernel: Kernel::Resume, parameters: parameters.as_flattened().into(), bindings, grid: Grid::Fixed(1) }
}
