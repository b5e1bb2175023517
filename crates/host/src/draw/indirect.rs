//! Draws whose arguments are in guest memory.
//!
//! A kernel copies the arguments, ahead of the pass where it can. That takes any stride, keeps
//! indices within their buffer, and refuses a draw that would occupy the device for minutes. It
//! also counts indices from the start of the host's buffer: lavapipe 22.3 ignores the offset of an
//! index buffer in indirect draws. For a mesh shader, it makes commands of them.

use super::call::{Amount, Mesh, Source};
use crate::acquire::Result;
use crate::recorder::Recorder;
use crate::recording::PAST_INDICES;
use crate::recording::{Access, DRAW_TOO_LARGE, Uses};
use crate::vk::Descriptor;
use memory::{GuestAddress, Span};
use operations::Cause;
use operations::draw::Topology;
use operations::draw::{IndirectArguments, MOST_VERTICES};
use shader_translate::geometry::layout::command;

/// How many draws one packet may make.
const MOST_DRAWS: u64 = 1 << 20;
const WORKGROUP: u32 = 64;
/// A mesh shader finds an index by its offset in 32 bits, and a draw may reach 1 GiB past the end.
const MOST_MESH_INDEX_BYTES: u64 = 3 << 30;
static KERNELS: &str = concat!(include_str!("indirect.wgsl"), include_str!("mesh.wgsl"));

/// The amount to draw, and where the indices are with the size of each.
type Copied = (Amount, Option<(Source, u8)>);

/// `None` if there is nothing to draw. `indices` are a span and the size of each.
pub(super) fn copy_arguments(
    recorder: &mut Recorder,
    given: IndirectArguments,
    (indices, topology): (Option<(Span, u8)>, Topology),
    mesh: Option<Mesh>,
) -> Result<Option<Copied>> {
    let aligned = |address: GuestAddress| GuestAddress::new(address.get() & !3);
    let (size, stride) = (IndirectArguments::size(indices.is_some()), given.stride & !3);
    let mut arguments = IndirectArguments { address: aligned(given.address), stride, ..given };
    // With a count in memory, drivers allow any number of draws, and give index buffers any size.
    let cx = &recorder.cx;
    let room = cx.residency.trim(arguments.span(indices.is_some())).len();
    let room = room.min(u64::from(cx.device().limits().max_storage_buffer_range) / 2);
    let Some(past_first) = room.checked_sub(size.into()) else { return Ok(None) };
    let fitting = past_first.checked_div(stride.into()).map_or(u64::MAX, |more| more + 1);
    let most = MOST_DRAWS.min(cx.device().limits().max_draw_indirect_count.into());
    arguments.draws = fitting.min(given.draws.into()).min(most) as u32;
    if given.count.is_none() && arguments.draws < given.draws {
        return Err(Cause::limit("the number of draws in one packet", arguments.draws.into()).into());
    }
    let indices = indices.map(|(span, bytes)| (cx.residency.home(cx.residency.trim(span)), bytes));
    if indices.is_some_and(|(span, _)| span.is_empty()) {
        return Ok(None);
    }

    let source = cx.residency.home(arguments.span(indices.is_some()));
    let count = given.count.map(|count| cx.residency.home(aligned(count).span(4)));
    let most_groups = cx.device().mesh_limits().map_or(1, |limits| limits.groups);
    let (entry, groups, host_stride, host_draws) = match mesh {
        None => ("copy", arguments.draws.div_ceil(WORKGROUP), size, arguments.draws),
        Some(_) if indices.is_some_and(|(span, _)| span.len() > MOST_MESH_INDEX_BYTES) => {
            return Err(Cause::limit("bytes of indices in an indirect draw that culls", MOST_MESH_INDEX_BYTES).into());
        }
        Some(Mesh { group_triangles, .. }) => {
            // There is room to cut the largest draw into commands.
            let spare = (MOST_VERTICES as u32 / 3).div_ceil(group_triangles) / most_groups;
            ("to_commands", 1, command::BYTES, (arguments.draws + spare).min(most as u32))
        }
    };
    let kernel = recorder.cx.kernel(KERNELS, entry)?;
    let copied = recorder.cx.scratch(4 + u64::from(host_stride) * u64::from(host_draws))?;
    let (fault, fault_lead) = recorder.cx.recording.fault_word(recorder.cx.operation)?.bindable();
    let mut uses = Uses::new();
    for span in [Some(source), count, indices.map(|(span, _)| span)].into_iter().flatten() {
        uses.guest(span, Access::Read);
    }
    recorder.begin(uses.buffer(copied, Access::Overwrite))?;

    let cx = &recorder.cx;
    let [(source, source_lead), (counts, count_lead)] =
        [source, count.unwrap_or(source)].map(|span| cx.slice(span).bindable());
    let indices = indices.map(|(span, bytes)| (span, cx.slice(span), bytes));
    let in_indices = |length: u64, bytes: u8| u32::try_from(length / u64::from(bytes)).unwrap_or(u32::MAX);
    let [first_index, index_count] = indices
        .map_or([0; 2], |(_, slice, bytes)| [slice.offset(), slice.len()].map(|length| in_indices(length, bytes)));
    // Past its buffer the hardware reads index 0. A primitive that has that twice shows nothing.
    let [period, fewest] = match topology {
        Topology::Points => [1, 0],
        Topology::Lines => [2, 1],
        Topology::Triangles => [3, 2],
        Topology::TriangleStrip | Topology::TriangleFan => [u32::MAX, 2],
        _ => [u32::MAX, 1],
    };
    let job = [
        source_lead / 4,
        stride / 4,
        arguments.draws,
        count.map_or(u32::MAX, |_| count_lead / 4),
        given.draws,
        size / 4,
        first_index,
        index_count,
        MOST_VERTICES as u32,
        fault_lead / 4,
        DRAW_TOO_LARGE,
        mesh.map_or(0, |mesh| mesh.group_triangles),
        most_groups,
        host_draws,
        period,
        fewest,
        PAST_INDICES,
    ];
    let descriptors =
        [(0, source), (1, counts), (2, copied), (3, fault)].map(|(at, slice)| (at, Descriptor::storage(slice)));
    kernel.bind(cx.commands(), &descriptors, bytemuck::cast_slice(&job));
    cx.commands().dispatch([groups, 1, 1]);

    let amount = Amount::Indirect {
        arguments: Source::Host(copied.part(4, copied.len() - 4)),
        stride: host_stride,
        draws: host_draws,
        count: Source::Host(copied.part(0, 4)),
    };
    Ok(Some((amount, indices.map(|(span, slice, bytes)| (Source::Found(span, slice), bytes)))))
}
