//! Draws that pass through buffers on their way to the rasteriser.
//!
//! [`schedule`] turns such a draw into steps: kernels, the guest's programs as compute, and
//! indirect draws. Each step declares the draw's scratch memory as its own, so the recording orders
//! it after the step before, and puts it ahead of an open pass unless its guest memory forbids that.

mod kernel;
mod record;
mod schedule;
mod scratch;
mod step;

use cp::geometry::{StagedDraw, Work};
use cp::{Arenas, Cause, Operation};

use crate::Result;
use crate::draw::Draws;
use crate::recorder::Recorder;
use crate::vk::Buffer;
use record::Placed;
use scratch::{Arena, Limits, Scratch};

#[derive(Default)]
pub(crate) struct Geometry {
    scratch: Scratch,
}

impl Geometry {
    /// Records one or more from the front of `operations`, and says how many.
    pub(crate) fn run(
        &mut self,
        recorder: &mut Recorder,
        draws: &mut Draws,
        operations: &[Operation],
        arenas: &Arenas,
    ) -> Result<usize> {
        match operations[0] {
            Operation::Geometry(Work::Draw(index)) => {
                self.draw(recorder, draws, &arenas.geometry.draws[index as usize], arenas)?
            }
            Operation::Geometry(Work::Resume { buffer, in_bytes }) => {
                record::kernel(recorder, &schedule::resume(buffer, in_bytes), None, None)?;
            }
            _ => unreachable!("the backend passes only this module's operations"),
        }
        Ok(1)
    }

    fn draw(&mut self, recorder: &mut Recorder, draws: &mut Draws, draw: &StagedDraw, arenas: &Arenas) -> Result<()> {
        let limits = Limits::of(recorder.cx.device());
        let indices = draw.source.indices.map(|indices| indices.span).unwrap_or_default();
        if indices.len() + Buffer::ALIGNMENT > limits.binding_bytes {
            return Err(Cause::limit("bytes of indices in a draw with geometry stages", limits.binding_bytes));
        }
        let mut arena = Arena::new(limits);
        // A copy of guest memory starts at its address modulo the alignment of bindings.
        let steps = schedule::schedule(draw, (indices.start.get() % Buffer::ALIGNMENT) as u32, &mut arena)?;
        let (buffer, scratch) = self.scratch.take(&recorder.cx, arena.end())?;
        let placed = Placed { draw, arenas, scratch, buffer };
        // Steps have effects, so only the one that meets an obstacle may be tried again.
        steps.iter().try_for_each(|step| recorder.attempt(|recorder| placed.record(recorder, draws, step)))
    }
}
