//! Asking the processor for an operation's data a little before its turn.
//!
//! A guest's thread has just written that data on another core, in half a dozen arenas. Recording would otherwise wait
//! for each line of it in turn.

use operations::draw::{Draw, Raster};
use operations::geometry::Work;
use operations::{Arenas, Arguments, Operation};

/// How many operations ahead their arguments are asked for. The operations themselves are twice as far ahead.
const DISTANCE: usize = 4;
const LINE_BYTES: usize = 64;

#[inline(always)]
fn lines<T>(items: &[T]) {
    let end = items.as_ptr_range().end.cast::<i8>();
    let mut line = items.as_ptr().cast::<i8>();
    while line < end {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has SSE, and a prefetch accesses nothing.
        unsafe {
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line);
        }
        line = line.map_addr(|address| (address | (LINE_BYTES - 1)) + 1);
    }
}

#[inline]
fn arguments(Arguments { user_data, traced, images }: &Arguments, arenas: &Arenas) {
    lines(user_data.of(&arenas.user_data));
    lines(traced.bindings.of(&arenas.trace.bindings));
    lines(traced.words.of(&arenas.trace.words));
    lines(traced.specialisation.of(&arenas.trace.specialisation));
    lines(traced.descriptors.of(&arenas.trace.descriptors));
    lines(arenas.images.bound(*images));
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
    lines(operations.get(2 * DISTANCE..=2 * DISTANCE).unwrap_or_default());
    match operations.get(DISTANCE) {
        Some(Operation::Dispatch(dispatch)) => arguments(&dispatch.arguments, arenas),
        Some(Operation::Draw(Draw { vertex, raster: state, .. })) => {
            arguments(&vertex.arguments, arenas);
            raster(state, arenas);
        }
        Some(&Operation::Geometry(Work::List(index))) => {
            let lists = &arenas.geometry.lists[index as usize..];
            lines(lists.get(DISTANCE..=DISTANCE).unwrap_or_default());
            arguments(&lists[0].program.arguments, arenas);
            raster(&lists[0].raster, arenas);
        }
        _ => {}
    }
}
