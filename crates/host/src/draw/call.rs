//! The vertices of one host draw, and the command that draws them.

use super::indirect;
use super::pass::Applied;
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::vk::graphics::IndirectDraws;
use crate::vk::{Capability, Slice};
use memory::Span;
use operations::draw::{Count, Draw, Topology};
use shader_translate::abi::ListArguments;

/// Bytes that the fixed-function hardware reads.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Guest(Span),
    /// Guest memory, in the copy that an earlier step of the same draw found.
    Found(Span, Slice),
    /// A buffer of Doorbell's own.
    Host(Slice),
}

/// How much a host draw draws.
#[derive(Clone, Copy)]
pub(crate) enum Amount {
    /// `offset` is added to each index.
    Direct { vertices: u32, instances: u32, offset: u32 },
    /// As [`IndirectDraws`]. Its first index counts from the start of the host's whole buffer.
    Indirect { arguments: Source, stride: u32, draws: u32, count: Source },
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
    pub mesh: Option<Mesh>,
}

/// How a mesh shader assembles a draw. An indirect amount is then of its commands.
#[derive(Clone, Copy)]
pub(crate) struct Mesh {
    pub group_triangles: u32,
    /// What is added to each index.
    offset: u32,
}

impl Source {
    #[inline]
    fn declare(self, uses: &mut Uses) {
        match self {
            Self::Guest(span) | Self::Found(span, _) => uses.guest(span, Access::Read),
            Self::Host(slice) => uses.buffer(slice, Access::Read),
        };
    }

    #[inline]
    fn slice(self, cx: &Encoder) -> Slice {
        match self {
            Self::Guest(span) => cx.slice(span),
            Self::Host(slice) | Self::Found(_, slice) => slice,
        }
    }
}

impl Call {
    /// `None` if the draw has no vertices.
    #[inline]
    pub(super) fn of(draw: &Draw, recorder: &mut Recorder) -> Result<Option<Self>> {
        let indices = draw.vertices.indices;
        let mesh = draw.mesh.map(|each| Mesh { group_triangles: each.get().into(), offset: draw.vertices.offset });
        let restarts = indices.is_some_and(|indices| indices.restart.is_some());
        let device = recorder.cx.device();
        let is_strip = !matches!(
            draw.topology,
            Topology::Points
                | Topology::Lines
                | Topology::Triangles
                | Topology::LinesAdjacent
                | Topology::TrianglesAdjacent
        );
        if restarts && !is_strip {
            device.require(Capability::ListRestart)?;
        }
        if indices.is_some_and(|indices| indices.bytes == 1) && mesh.is_none() {
            device.require(Capability::ByteIndices)?;
        }
        if draw.topology == Topology::TriangleFan {
            device.require(Capability::TriangleFans)?;
        }
        let indices = indices.map(|indices| (indices.span, indices.bytes));
        let (amount, indices) = match draw.vertices.count {
            Count::Direct { vertices: 0, .. } => return Ok(None),
            Count::Direct { vertices, instances } => {
                let amount = Amount::Direct { vertices, instances, offset: draw.vertices.offset };
                (amount, indices.map(|(span, bytes)| (Source::Guest(recorder.cx.residency.home(span)), bytes)))
            }
            Count::Indirect(arguments) => {
                match indirect::copy_arguments(recorder, arguments, (indices, draw.topology), mesh)? {
                    Some(copied) => copied,
                    None => return Ok(None),
                }
            }
        };
        Ok(Some(Self { topology: draw.topology, indices, restarts, amount, mesh }))
    }

    #[inline]
    pub(super) fn declare(&self, uses: &mut Uses) {
        if let Some((indices, _)) = self.indices {
            indices.declare(uses);
        }
        if let Amount::Indirect { arguments, count, .. } = self.amount {
            [arguments, count].into_iter().for_each(|source| source.declare(uses));
        }
    }

    /// What a mesh shader is told of it.
    #[inline]
    pub(super) fn list_arguments(&self, cx: &Encoder) -> Option<ListArguments> {
        let mut list = ListArguments { index_offset: self.mesh?.offset, ..ListArguments::default() };
        if let Some((indices, _)) = self.indices {
            list.indices = indices.slice(cx).into();
        }
        match self.amount {
            Amount::Direct { vertices, instances, .. } => {
                (list.instance_triangles, list.triangles) = (vertices / 3, vertices / 3 * instances);
            }
            Amount::Indirect { arguments, .. } => list.commands = arguments.slice(cx).into(),
        }
        Some(list)
    }

    #[inline]
    fn record_mesh(&self, cx: &Encoder, mesh: Mesh) {
        match self.amount {
            Amount::Direct { vertices, instances, .. } => {
                cx.pass_commands().draw_mesh((vertices / 3 * instances).div_ceil(mesh.group_triangles));
            }
            Amount::Indirect { arguments, stride, draws, count } => {
                let (arguments, count) = (arguments.slice(cx), count.slice(cx));
                cx.pass_commands().draw_mesh_indirect(IndirectDraws { arguments, stride, draws, count });
            }
        }
    }

    #[inline]
    pub(super) fn record(&self, cx: &Encoder, applied: &mut Applied) {
        if let Some(mesh) = self.mesh {
            applied.forget_topology();
            return self.record_mesh(cx, mesh);
        }
        let commands = cx.pass_commands();
        applied.set_topology(commands, self.topology, self.restarts);
        let first = self
            .indices
            .map(|(source, bytes)| commands.bind_index_buffer(source.slice(cx), bytes, &mut applied.indices));
        match self.amount {
            Amount::Direct { vertices, instances, offset } => commands.draw(vertices, instances, first, offset),
            Amount::Indirect { arguments, stride, draws, count } => {
                // Lavapipe 22.3 gives a draw with a count the restart index of the last draw that had none.
                if self.restarts {
                    commands.draw(0, 0, first, 0);
                }
                let (arguments, count) = (arguments.slice(cx), count.slice(cx));
                commands.draw_indirect(IndirectDraws { arguments, stride, draws, count }, first.is_some());
            }
        }
    }
}
