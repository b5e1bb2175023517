//! Turns a draw packet into draws of known size.
//!
//! A backend must know how many rounds of its scratch memory a draw may need before it records
//! them, so indirect arguments are read here, as settled reads.

use super::stages::Stages;
use super::{Work, shape};
use crate::draw::{Count, DrawCount, Handover, IndirectArguments, KnownPrograms, Vertices};
use crate::memory::Span;
use crate::prepare::Context;
use crate::{Cause, Operation};

/// The most draws that one indirect packet may make.
const MAX_DRAWS: u32 = 1 << 16;

/// Prepares a draw that is more than a host vertex shader can do.
pub(crate) fn prepare(cx: &mut Context<'_>, known: &mut KnownPrograms, draw: &Handover<'_>) -> Result<(), Cause> {
    match draw.vertices.count {
        Count::Direct { vertices, instances } => push(cx, known, draw, draw.vertices, [vertices, instances]),
        Count::Indirect(arguments) => indirect(cx, known, draw, arguments),
    }
}

fn indirect(
    cx: &mut Context<'_>,
    known: &mut KnownPrograms,
    draw: &Handover<'_>,
    arguments: IndirectArguments,
) -> Result<(), Cause> {
    let draws = match arguments.count {
        Some(count) => cx.read_array::<1>(count)?[0].min(arguments.draws),
        None => arguments.draws,
    };
    if draws > MAX_DRAWS {
        return Err(Cause::limit("draws of one indirect packet with geometry stages", MAX_DRAWS.into()));
    }
    for number in 0..draws {
        let address = arguments.address + u64::from(number) * u64::from(arguments.stride);
        let mut vertices = draw.vertices;
        let [count, instances, first_vertex, first_instance] = match &mut vertices.indices {
            None => cx.read_array(address)?,
            Some(indices) => {
                let [count, instances, first_index, base_vertex, first_instance] = cx.read_array(address)?;
                let [skipped, used] = [first_index, count].map(|amount| u64::from(amount) * u64::from(indices.bytes));
                indices.span =
                    (indices.span.start + skipped).span(used).intersection(indices.span).unwrap_or(Span::EMPTY);
                [count, instances, base_vertex, first_instance]
            }
        };
        if let DrawCount::Indirect { base_vertex, base_instance, draw_index, .. } = draw.packet.count {
            for (register, value) in
                [(base_vertex, first_vertex), (base_instance, first_instance), (draw_index, number)]
            {
                register.inspect(|&register| cx.registers.set(register, value));
            }
        }
        push(cx, known, draw, vertices, [count, instances])?;
    }
    Ok(())
}

fn push(
    cx: &mut Context<'_>,
    known: &mut KnownPrograms,
    draw: &Handover<'_>,
    vertices: Vertices,
    counts: [u32; 2],
) -> Result<(), Cause> {
    let Some(source) = shape::source(cx, draw, vertices, counts)? else { return Ok(()) };
    let staged = Stages::new(cx, known, draw, source)?.build()?;
    let draws = &mut cx.arenas.geometry.draws;
    let work = Work::Draw(draws.len() as u32);
    draws.push(staged);
    cx.push(Operation::Geometry(work));
    Ok(())
}
