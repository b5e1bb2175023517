//! Draws that pass through buffers on their way to the rasteriser.
//!
//! [`schedule`] turns such a draw into steps: kernels, the guest's programs as compute, and
//! indirect draws. Each step declares the draw's scratch memory as its own, so the recording orders
//! it after the step before, and puts it ahead of an open pass unless its guest memory forbids that.

mod hoist;
mod kernel;
mod list;
mod record;
mod schedule;
mod scratch;
mod step;

use crate::acquire::Result;
use crate::draw::Draws;
use crate::image::ImageBindings;
use crate::recorder::Recorder;
use crate::recording::Uses;
use crate::vk::Buffer;
use memory::GuestAddress;
use operations::draw::Shader;
use operations::geometry::{StagedDraw, Work};
use operations::{Arenas, Cause, Operation};

use list::List;
use record::Placed;
use scratch::{Arena, Limits, Scratch};
use step::Step;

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
        let (first, rest) = match operations {
            [Operation::Geometry(Work::Draw(index)), rest @ ..] => (&arenas.geometry.draws[*index as usize], rest),
            [Operation::Geometry(Work::List(_)), ..] => {
                let mut lists = (0..operations.len()).zip(recorder.cx.operation..).map_while(|(at, operation)| {
                    let Operation::Geometry(Work::List(index)) = operations[at] else { return None };
                    crate::prefetch::ahead_of(&operations[at..], arenas);
                    let draw = &arenas.geometry.lists[index as usize];
                    Some(List { draw, sources: std::slice::from_ref(&draw.source), operation })
                });
                let first = lists.next().expect("the first operation is a list");
                return list::record((recorder, draws, &mut self.scratch), first, lists, arenas);
            }
            [Operation::Geometry(Work::Resume { buffer, in_bytes }), ..] => {
                return record::kernel(recorder, &schedule::resume(*buffer, *in_bytes), None, None).map(|()| 1);
            }
            _ => unreachable!("the backend passes only this module's operations"),
        };
        let Some(arguments) = first.source.indirect else {
            let placed = self.record(recorder, draws, first, arenas)?;
            return Ok(1 + hoist::record((recorder, draws, &mut self.scratch), &placed, rest)?);
        };
        // How many rounds a draw needs must be known before they are recorded.
        let read = |address: GuestAddress, words: &mut [u32]| {
            recorder.read_now(address.span(size_of_val(words) as u64), bytemuck::cast_slice_mut(words))
        };
        let (sources, operation) = (first.source.expand(arguments, read)?, recorder.cx.operation);
        let mut left = &sources[..];
        while let [source, ..] = *left {
            recorder.cx.operation = operation;
            let batch = first.list.and_then(|list| List::batch(&arenas.geometry.lists[list as usize], left, operation));
            let recorded = match batch {
                Some(batch) => {
                    list::record((recorder, draws, &mut self.scratch), batch, std::iter::empty(), arenas)?;
                    batch.sources.len()
                }
                None => self.record(recorder, draws, &StagedDraw { source, ..first.clone() }, arenas).map(|_| 1)?,
            };
            left = &left[recorded..];
        }
        Ok(1)
    }

    fn record<'a>(
        &mut self,
        recorder: &mut Recorder,
        draws: &mut Draws,
        draw: &'a StagedDraw,
        arenas: &'a Arenas,
    ) -> Result<Placed<'a>> {
        rehearse(recorder, draw.compute_stages().map(|stage| &stage.shader).chain(rasterised(draw)), arenas)?;
        let (steps, bytes) = plan(recorder, draw)?;
        let room = recorder.attempt(|recorder| self.scratch.take(&mut recorder.cx, bytes))?;
        let placed = Placed::new(draw, arenas, recorder.cx.operation, room);
        steps.iter().try_for_each(|step| placed.record(recorder, draws, step))?;
        Ok(placed)
    }
}

/// The shaders of a draw's last step.
fn rasterised(draw: &StagedDraw) -> impl Iterator<Item = &Shader> {
    draw.output.iter().flat_map(|output| output.raster.pixel.iter().chain([&output.vertex.shader]))
}

/// Finds out whether any of a draw's shaders needs a trial, before the draw's first step has had an effect.
fn rehearse<'a>(recorder: &mut Recorder, shaders: impl Iterator<Item = &'a Shader>, arenas: &Arenas) -> Result<()> {
    for shader in shaders.filter(|shader| shader.arguments.images.has_deferred || shader.arguments.is_paged(arenas)) {
        recorder.attempt(|recorder| {
            crate::draw::bind(recorder, shader, arenas, (&mut Uses::new(), &mut ImageBindings::default()))
        })?;
    }
    Ok(())
}

/// The steps of a draw, and the bytes of scratch memory that they need.
fn plan<'a>(recorder: &Recorder, draw: &'a StagedDraw) -> Result<(Vec<Step<'a>>, u64)> {
    let limits = Limits::of(recorder.cx.device());
    let indices = draw.source.indices.map(|indices| indices.span).unwrap_or_default();
    if indices.len() + Buffer::ALIGNMENT > limits.binding_bytes {
        return Err(Cause::limit("bytes of indices in a draw with geometry stages", limits.binding_bytes).into());
    }
    let mut arena = Arena::new(limits);
    // A copy of guest memory starts at its address modulo the alignment of bindings.
    let steps = schedule::schedule(draw, (indices.start.get() % Buffer::ALIGNMENT) as u32, &mut arena)?;
    Ok((steps, arena.end()))
}
