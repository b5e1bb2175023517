//! Asking the processor for an operation's data a little before its turn.

use memory::prefetch::for_reading;
use operations::draw::{Draw, Raster};
use operations::geometry::Work;
use operations::{Arenas, Arguments, Operation};

/// How many operations ahead their arguments are asked for. The operations themselves are twice as far ahead.
const DISTANCE: usize = 4;

#[inline]
fn arguments(Arguments { user_data, traced, images }: &Arguments, arenas: &Arenas) {
    for_reading(user_data.of(&arenas.user_data));
    for_reading(traced.bindings.of(&arenas.trace.bindings));
    for_reading(traced.words.of(&arenas.trace.words));
    for_reading(traced.specialisation.of(&arenas.trace.specialisation));
    for_reading(traced.descriptors.of(&arenas.trace.descriptors));
    for_reading(arenas.images.bound(*images));
}

#[inline]
fn raster(raster: &Raster, arenas: &Arenas) {
    if let Some(pixel) = &raster.pixel {
        arguments(&pixel.arguments, arenas);
    }
}

/// Call it as the first of `operations` has its turn.
#[inline]
pub(crate) fn ahead_of(operations: &[Operation], arenas: &Arenas) {
    for_reading(operations.get(2 * DISTANCE..=2 * DISTANCE).unwrap_or_default());
    match operations.get(DISTANCE) {
        Some(Operation::Dispatch(dispatch)) => arguments(&dispatch.arguments, arenas),
        Some(Operation::Draw(Draw { vertex, raster: state, .. })) => {
            arguments(&vertex.arguments, arenas);
            raster(state, arenas);
        }
        Some(&Operation::Geometry(Work::List(index))) => {
            let lists = &arenas.geometry.lists[index as usize..];
            for_reading(lists.get(DISTANCE..=DISTANCE).unwrap_or_default());
            arguments(&lists[0].program.arguments, arenas);
            raster(&lists[0].raster, arenas);
        }
        _ => {}
    }
}
