//! Turns a draw packet into staged draws.
//!
//! Indirect arguments are left for the backend, unless a program's descriptors depend on them.

use super::stages::Stages;
use super::{Source, Work, shape};
use crate::draw::{Count, DrawCount, Handover, KnownPrograms};
use crate::prepare::Context;
use crate::{Cause, Operation};

/// Prepares a draw that is more than a host vertex shader can do.
pub(crate) fn prepare(cx: &mut Context<'_>, known: &mut KnownPrograms, draw: &Handover<'_>) -> Result<(), Cause> {
    let unsized_source = shape::source(cx, draw)?;
    let arguments = match draw.vertices.count {
        Count::Direct { vertices, instances } => {
            if let Some(source) = unsized_source.sized(vertices, instances)? {
                push(cx, known, draw, source)?;
            }
            return Ok(());
        }
        Count::Indirect(arguments) => arguments,
    };
    if push(cx, known, draw, Source { indirect: Some(arguments), ..unsized_source })? {
        return Ok(());
    }
    let DrawCount::Indirect { base_vertex, base_instance, draw_index, .. } = draw.packet.count else { return Ok(()) };
    for source in unsized_source.expand(arguments, |address, words| cx.load(address, words))? {
        for (register, value) in [base_vertex, base_instance, draw_index].into_iter().zip(source.bases) {
            register.inspect(|&register| cx.registers.set(register, value));
        }
        push(cx, known, draw, source)?;
    }
    Ok(())
}

/// Says whether it could do without the arguments that `source` leaves unread.
fn push(cx: &mut Context<'_>, known: &mut KnownPrograms, draw: &Handover<'_>, source: Source) -> Result<bool, Cause> {
    let Some(staged) = Stages::new(cx, known, draw, source)?.build()? else { return Ok(false) };
    let draws = &mut cx.arenas.geometry.draws;
    let work = Work::Draw(draws.len() as u32);
    draws.push(staged);
    cx.push(Operation::Geometry(work));
    Ok(true)
}
