//! Turns a draw packet into staged draws.
//!
//! Indirect arguments are left for the backend, unless a program's descriptors depend on them.

use crate::decoder::Decoder;
use crate::draw::handover::Handover;
use crate::draw::packet::{DrawCount, IndirectDraw};
use crate::draw::programs::KnownPrograms;
use crate::geometry::list::Lists;
use crate::geometry::shape;
use crate::geometry::stages::Stages;
use operations::draw::Count;
use operations::geometry::{Source, Work};
use operations::{Cause, Operation};

/// Prepares a draw as a list that its program assembles, as the last draw was, and says so if it can be one.
pub(crate) fn prepare_as_last(cx: &mut Decoder<'_>, lists: &mut Lists, draw: &Handover<'_>) -> Result<bool, Cause> {
    if lists.prepare_mesh(cx, draw)? {
        return Ok(true);
    }
    let Count::Direct { vertices, instances } = draw.vertices.count else { return Ok(false) };
    let Ok(Some(source)) = shape::source(cx, draw)?.sized(vertices, instances) else { return Ok(false) };
    let list = lists.prepare_short(cx, draw, source)?;
    Ok(list.inspect(|&list| cx.push(Operation::Geometry(Work::List(list)))).is_some())
}

/// Prepares a draw that is more than a host vertex shader can do.
pub(crate) fn prepare(
    cx: &mut Decoder<'_>,
    (known, lists): (&mut KnownPrograms, &mut Lists),
    draw: &Handover<'_>,
) -> Result<(), Cause> {
    if lists.prepare_mesh(cx, draw)? {
        return Ok(());
    }
    let unsized_source = shape::source(cx, draw)?;
    let mut push = |cx: &mut Decoder<'_>, source| push(cx, (known, lists), draw, source);
    let arguments = match draw.vertices.count {
        Count::Direct { vertices, instances } => {
            return unsized_source.sized(vertices, instances)?.map_or(Ok(()), |source| push(cx, source).map(drop));
        }
        Count::Indirect(arguments) => arguments,
    };
    if push(cx, Source { indirect: Some(arguments), ..unsized_source })? {
        return Ok(());
    }
    let DrawCount::Indirect(IndirectDraw { base_vertex, base_instance, draw_index, .. }) = draw.packet.count else {
        return Ok(());
    };
    for source in unsized_source.expand(arguments, |address, words| cx.load(address, words))? {
        for (register, value) in [base_vertex, base_instance, draw_index].into_iter().zip(source.bases) {
            register.inspect(|&register| cx.registers.set(register, value));
        }
        push(cx, source)?;
    }
    Ok(())
}

/// Says whether it could do without the arguments that `source` leaves unread.
fn push(
    cx: &mut Decoder<'_>,
    (known, lists): (&mut KnownPrograms, &mut Lists),
    draw: &Handover<'_>,
    source: Source,
) -> Result<bool, Cause> {
    let list = lists.prepare_short(cx, draw, source)?;
    if let Some(list) = list.filter(|_| source.indirect.is_none()) {
        cx.push(Operation::Geometry(Work::List(list)));
        return Ok(true);
    }
    let Some(staged) = Stages::new(cx, known, draw, source)?.build(list)? else { return Ok(false) };
    let draws = &mut cx.arenas.geometry.draws;
    let work = Work::Draw(draws.len() as u32);
    draws.push(staged);
    cx.push(Operation::Geometry(work));
    Ok(true)
}
