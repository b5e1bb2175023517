//! The vertices of one host draw, and the command that draws them.

use ash::vk::TRUE;
use cp::Cause;
use cp::draw::{Count, Draw, IndirectArguments, Topology};
use cp::memory::Span;

use super::pass::Applied;
use crate::Result;
use crate::context::Context;
use crate::recording::{Access, Uses};
use crate::vk::Slice;
use crate::vk::graphics::IndirectDraws;

/// Bytes that the fixed-function hardware reads.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Guest(Span),
    /// A buffer of Doorbell's own.
    Host(Slice),
}

/// How much a host draw draws.
#[derive(Clone, Copy)]
pub(crate) enum Amount {
    /// `offset` is added to each index.
    Direct { vertices: u32, instances: u32, offset: u32 },
    /// As [`IndirectDraws`].
    Indirect { arguments: Source, stride: u32, draws: u32, count: Option<Source> },
}

/// One host draw's vertices.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub topology: Topology,
    /// The indices, and the size of each.
    pub indices: Option<(Source, u8)>,
    /// An index of all ones starts a new strip.
    pub restarts: bool,
    pub amount: Amount,
}

impl Source {
    #[inline]
    fn declare(self, uses: &mut Uses) {
        match self {
            Self::Guest(span) => uses.guest(span, Access::Read),
            Self::Host(slice) => uses.buffer(slice, Access::Read),
        };
    }

    #[inline]
    fn slice(self, cx: &Context) -> Slice {
        match self {
            Self::Guest(span) => cx.slice(span),
            Self::Host(slice) => slice,
        }
    }
}

impl Call {
    /// `None` if the draw has no vertices.
    #[inline]
    pub(super) fn of(draw: &Draw, cx: &Context) -> Result<Option<Self>> {
        let mut indices = draw.vertices.indices;
        let amount = match draw.vertices.count {
            Count::Direct { vertices: 0, .. } => return Ok(None),
            Count::Direct { vertices, instances } => {
                Amount::Direct { vertices, instances, offset: draw.vertices.offset }
            }
            Count::Indirect(arguments) => {
                // Drivers give an index buffer any size that is large enough.
                if let Some(indices) = &mut indices {
                    indices.span = cx.residency.trim(indices.span).hull(indices.span.start.span(4));
                }
                let Some(amount) = indirect(cx, arguments, indices.is_some())? else { return Ok(None) };
                amount
            }
        };
        let restarts = indices.is_some_and(|indices| indices.restart.is_some());
        let features = cx.device().features();
        let is_strip = !matches!(
            draw.topology,
            Topology::Points
                | Topology::Lines
                | Topology::Triangles
                | Topology::LinesAdjacent
                | Topology::TrianglesAdjacent
        );
        if restarts && !is_strip && features.list_restart.primitive_topology_list_restart != TRUE {
            return Err(Cause::unsupported("restarting a list of primitives on this device"));
        }
        if indices.is_some_and(|indices| indices.bytes == 1) && features.index_type_uint8.index_type_uint8 != TRUE {
            return Err(Cause::unsupported("8-bit indices on this device"));
        }
        let indices = indices.map(|indices| (Source::Guest(indices.span), indices.bytes));
        Ok(Some(Self { topology: draw.topology, indices, restarts, amount }))
    }

    #[inline]
    pub(super) fn declare(&self, uses: &mut Uses) {
        if let Some((indices, _)) = self.indices {
            indices.declare(uses);
        }
        if let Amount::Indirect { arguments, count, .. } = self.amount {
            count.into_iter().chain([arguments]).for_each(|source| source.declare(uses));
        }
    }

    #[inline]
    pub(super) fn record(&self, cx: &Context, applied: &mut Applied) -> Result<()> {
        let commands = cx.pass_commands();
        applied.set_topology(commands, self.topology, self.restarts);
        let indices = self.indices.map(|(source, bytes)| (source.slice(cx), bytes));
        match self.amount {
            Amount::Direct { vertices, instances, offset } => {
                let first =
                    indices.map(|(slice, bytes)| commands.bind_index_buffer(slice, bytes, &mut applied.indices));
                commands.draw(vertices, instances, first, offset);
            }
            Amount::Indirect { arguments, stride, draws, count } => {
                if let Some((slice, bytes)) = indices {
                    commands.bind_indices(slice, bytes, &mut applied.indices);
                }
                let (arguments, count) = (arguments.slice(cx), count.map(|count| count.slice(cx)));
                commands.draw_indirect(IndirectDraws { arguments, stride, draws, count }, indices.is_some());
            }
        }
        Ok(())
    }
}

/// `None` if no draw's arguments are mapped, which a count in memory allows.
fn indirect(cx: &Context, mut arguments: IndirectArguments, indexed: bool) -> Result<Option<Amount>> {
    let size = IndirectArguments::size(indexed);
    if arguments.draws == 1 {
        arguments.stride = size;
    }
    let misalignment =
        arguments.address.get() | arguments.count.map_or(0, |count| count.get()) | u64::from(arguments.stride);
    if !misalignment.is_multiple_of(4) || arguments.stride < size {
        return Err(Cause::unsupported("draw arguments that overlap or are not aligned"));
    }
    let Some(past_first) = cx.residency.trim(arguments.span(indexed)).len().checked_sub(size.into()) else {
        return Ok(None);
    };
    let most = cx.device().limits().max_draw_indirect_count;
    arguments.draws = (past_first / u64::from(arguments.stride) + 1) as u32;
    if arguments.draws > most {
        return Err(Cause::limit("the number of draws in one packet", most.into()));
    }
    let IndirectArguments { stride, draws, count, .. } = arguments;
    let count = count.map(|count| Source::Guest(count.span(4)));
    Ok(Some(Amount::Indirect { arguments: Source::Guest(arguments.span(indexed)), stride, draws, count }))
}
