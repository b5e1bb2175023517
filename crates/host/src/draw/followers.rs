//! Runs of draws that differ only in their vertices, user data and dynamic state.
//!
//! The first draw of a run finds the shaders, images and pipeline, and declares what all of them read.

use cp::draw::{Count, Draw, Shader};
use cp::memory::Span;
use cp::{Arenas, Operation};

/// So many draws are recorded in one go, before the backend asks whether to submit.
const MOST_DRAWS: usize = 256;
/// The indices of a run lie within so many bytes, which are declared as one span.
const MOST_INDEX_BYTES: u64 = 1 << 20;

/// The draws at the front of `later` that can follow `first`, and a span that holds all their indices.
#[inline]
pub(super) fn followers<'a>(first: &Draw, later: &'a [Operation], arenas: &Arenas) -> (&'a [Operation], Span) {
    let mut all_indices = Span::EMPTY;
    let follows = |operation: &&Operation| {
        let Operation::Draw(next) = operation else { return false };
        let indices = match next.vertices.indices {
            Some(indices) if all_indices.is_empty() => indices.span,
            Some(indices) => indices.span.hull(all_indices),
            None => all_indices,
        };
        let follows = shares_resources(first, next, arenas) && indices.len() <= MOST_INDEX_BYTES;
        if follows {
            all_indices = indices;
        }
        follows
    };
    let count = later.iter().take(MOST_DRAWS - 1).take_while(follows).count();
    (&later[..count], all_indices)
}

#[inline]
fn shares_resources(first: &Draw, next: &Draw, arenas: &Arenas) -> bool {
    let same = |a: &Shader, b: &Shader| {
        a.program == b.program && a.arguments.traced == b.arguments.traced && a.arguments.images == b.arguments.images
    };
    let dynamic = |draw: &Draw| &arenas.draws.dynamic[draw.raster.dynamic as usize];
    same(&first.vertex, &next.vertex)
        && match (&first.raster.pixel, &next.raster.pixel) {
            (Some(a), Some(b)) => same(a, b),
            (a, b) => a.is_none() && b.is_none(),
        }
        && (first.raster.targets, first.raster.fixed) == (next.raster.targets, next.raster.fixed)
        && first.topology.shape() == next.topology.shape()
        && matches!(next.vertices.count, Count::Direct { .. })
        && dynamic(first).counts_samples == dynamic(next).counts_samples
        && dynamic(next).depth_bounds.is_none()
}
