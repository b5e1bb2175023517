//! Graphics pipelines, queries and the commands of a render pass.

mod description;
pub(super) mod mesh;
mod pipeline;
mod samples;
mod state;
mod target_reads;

use std::sync::Arc;

use super::image::ViewHandle;
use super::{Capability, Commands, Device, Owned, Result, Slice};
use ash::vk;
use operations::draw::Rectangle;

pub(crate) use description::{Formats, GraphicsState, Part};
pub(crate) use pipeline::{Library, Modules};
pub(crate) use target_reads::TARGET_SET;
pub(super) use target_reads::{TargetReader, usage_for_target_reads};

/// The attachments of a render pass, all in the `GENERAL` layout.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Attachments {
    pub formats: Formats,
    pub colors: [Option<ViewHandle>; 8],
    pub depth_stencil: Option<ViewHandle>,
    /// What takes the average of the first colour attachment's samples when the pass ends.
    pub resolve: Option<ViewHandle>,
    pub writes_depth: bool,
    pub writes_stencil: bool,
    /// The pixels and layers that all of them have.
    pub area: Rectangle,
    pub layers: u32,
}

/// Draw arguments in device memory.
#[derive(Clone, Copy)]
pub(crate) struct IndirectDraws {
    pub arguments: Slice,
    /// A multiple of four, and at least the size of one draw's arguments.
    pub stride: u32,
    pub draws: u32,
    /// A dword that may lower the number of draws. Those past it must be empty, for a device that cannot read it.
    pub count: Slice,
}

/// The index buffer that a command buffer has bound, with its offset and the size of an index.
#[derive(Default)]
pub(crate) struct BoundIndices(Option<(vk::Buffer, u64, u8)>);

/// A pool of queries of one kind.
pub(crate) struct Queries {
    pool: Owned<vk::QueryPool>,
    flags: vk::QueryControlFlags,
    /// The size of each one's results.
    pub bytes: u64,
}

impl Queries {
    pub(crate) const COUNT: u32 = 1024;

    /// Occlusion queries that count exactly.
    pub(crate) fn of_samples(device: &Arc<Device>) -> Result<Self> {
        device.require(Capability::ExactQueries)?;
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::OCCLUSION);
        Ok(Self { pool: Self::pool(device, info)?, flags: vk::QueryControlFlags::PRECISE, bytes: 8 })
    }

    /// Each counts the vertex shader's runs, the primitives that reach and leave the clipper, and the pixel shader's runs.
    pub(crate) fn of_statistics(device: &Arc<Device>) -> Result<Self> {
        use vk::QueryPipelineStatisticFlags as Flags;
        device.require(Capability::PipelineStatistics)?;
        let counted = Flags::VERTEX_SHADER_INVOCATIONS
            | Flags::CLIPPING_INVOCATIONS
            | Flags::CLIPPING_PRIMITIVES
            | Flags::FRAGMENT_SHADER_INVOCATIONS;
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::PIPELINE_STATISTICS);
        let pool = Self::pool(device, info.pipeline_statistics(counted))?;
        Ok(Self { pool, flags: vk::QueryControlFlags::empty(), bytes: 4 * 8 })
    }

    fn pool(device: &Arc<Device>, info: vk::QueryPoolCreateInfo<'_>) -> Result<Owned<vk::QueryPool>> {
        // SAFETY: the description is complete, and the device has the feature for its kind.
        Ok(Owned::new(device, unsafe { device.raw.create_query_pool(&info.query_count(Self::COUNT), None) }?))
    }
}

impl Commands<'_> {
    /// Opens a pass that keeps what its attachments hold.
    pub(crate) fn begin_pass(&self, attachments: &Attachments) {
        let attachment = |view: Option<ViewHandle>, written| {
            vk::RenderingAttachmentInfo::default()
                .image_view(view.map_or(vk::ImageView::null(), |view| view.0))
                .image_layout(vk::ImageLayout::GENERAL)
                .load_op(vk::AttachmentLoadOp::LOAD)
                .store_op(if written { vk::AttachmentStoreOp::STORE } else { vk::AttachmentStoreOp::NONE })
        };
        let formats = &attachments.formats;
        self.state.targets.set(attachments.colors);
        let mut colors = attachments.colors.map(|view| attachment(view, true));
        if let Some(view) = attachments.resolve {
            colors[0] = (colors[0].resolve_mode(vk::ResolveModeFlags::AVERAGE))
                .resolve_image_view(view.0)
                .resolve_image_layout(vk::ImageLayout::GENERAL);
        }
        let [depth, stencil] =
            [(formats.depth, attachments.writes_depth), (formats.stencil, attachments.writes_stencil)].map(
                |(format, written)| match format {
                    vk::Format::UNDEFINED => attachment(None, true),
                    _ => attachment(attachments.depth_stencil, written),
                },
            );
        let info = vk::RenderingInfo::default()
            .render_area(state::rectangle(attachments.area))
            .layer_count(attachments.layers)
            .color_attachments(&colors[..formats.color_count()])
            .depth_attachment(&depth)
            .stencil_attachment(&stencil);
        // SAFETY: the views outlive the submission and cover the area, and no other pass is open.
        unsafe { self.api().cmd_begin_rendering(self.raw, &info) }
    }

    /// Binds the buffer that holds `indices`, from its start, unless `bound` says that it already is.
    /// Gives the number of the slice's first index.
    pub(crate) fn bind_index_buffer(&self, indices: Slice, bytes: u8, bound: &mut BoundIndices) -> u32 {
        let kind = match bytes {
            1 => vk::IndexType::UINT8_EXT,
            2 => vk::IndexType::UINT16,
            _ => vk::IndexType::UINT32,
        };
        let (first, offset) =
            u32::try_from(indices.offset >> bytes.ilog2()).map_or((0, indices.offset), |first| (first, 0));
        if bound.0.replace((indices.buffer, offset, bytes)) != Some((indices.buffer, offset, bytes)) {
            // SAFETY: the offset is that of an index, within a buffer that outlives the submission.
            unsafe { self.api().cmd_bind_index_buffer(self.raw, indices.buffer, offset, kind) }
        }
        first
    }

    /// Draws with the bound pipeline. `first_index` is given for an indexed draw.
    pub(crate) fn draw(&self, vertices: u32, instances: u32, first_index: Option<u32>, offset: u32) {
        self.order_target_reads();
        // SAFETY: a pass is open with a pipeline and all its state, and the indices are in their buffer.
        unsafe {
            match first_index {
                Some(first) => self.api().cmd_draw_indexed(self.raw, vertices, instances, first, offset as i32, 0),
                None => self.api().cmd_draw(self.raw, vertices, instances, offset, 0),
            }
        }
    }

    /// As [`draw`](Self::draw), with arguments that the GPU reads.
    pub(crate) fn draw_indirect(&self, indirect: IndirectDraws, indexed: bool) {
        let IndirectDraws { arguments: Slice { buffer, offset, .. }, stride, draws, count } = indirect;
        let size = operations::draw::IndirectArguments::size(indexed);
        assert!(offset.is_multiple_of(4) && stride.is_multiple_of(4) && stride >= size && draws > 0);
        assert!(u64::from(draws - 1) * u64::from(stride) + u64::from(size) <= indirect.arguments.len());
        let (api, raw) = (self.api(), self.raw);
        self.order_target_reads();
        // Never mix the two kinds: lavapipe applies a draw's count to later draws that have none.
        let count = self.device.has(Capability::IndirectCounts).then_some(count);
        // SAFETY: as above, and the arguments are aligned and within their buffer. Robust buffer
        // access bounds the indices that they ask for.
        unsafe {
            match (count, indexed) {
                (None, false) => api.cmd_draw_indirect(raw, buffer, offset, draws, stride),
                (None, true) => api.cmd_draw_indexed_indirect(raw, buffer, offset, draws, stride),
                (Some(count), false) => {
                    api.cmd_draw_indirect_count(raw, buffer, offset, count.buffer, count.offset, draws, stride)
                }
                (Some(count), true) => {
                    api.cmd_draw_indexed_indirect_count(raw, buffer, offset, count.buffer, count.offset, draws, stride)
                }
            }
        }
    }

    /// Makes a query ready to begin. No pass may be open in this command buffer.
    pub(crate) fn reset_query(&self, queries: &Queries, query: u32) {
        assert!(query < Queries::COUNT);
        // SAFETY: the query exists, and is not active.
        unsafe { self.api().cmd_reset_query_pool(self.raw, queries.pool.raw(), query, 1) }
    }

    /// Begins a query that has been reset, in a pass.
    pub(crate) fn begin_query(&self, queries: &Queries, query: u32) {
        assert!(query < Queries::COUNT);
        // SAFETY: the query exists, no other of its kind is active, and the device allows the flags.
        unsafe { self.api().cmd_begin_query(self.raw, queries.pool.raw(), query, queries.flags) }
    }

    pub(crate) fn end_query(&self, queries: &Queries, query: u32) {
        // SAFETY: the query was begun in this pass.
        unsafe { self.api().cmd_end_query(self.raw, queries.pool.raw(), query) }
    }

    /// Copies the results of the first `count` queries, once they are done. They must all have ended.
    pub(crate) fn copy_query_results(&self, queries: &Queries, count: u32, to: Slice) {
        assert!(to.offset.is_multiple_of(8) && count <= Queries::COUNT && u64::from(count) * queries.bytes <= to.len());
        let (pool, flags) = (queries.pool.raw(), vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT);
        // SAFETY: the queries exist and have ended, the slice has room, and no pass is open.
        unsafe {
            self.api().cmd_copy_query_pool_results(self.raw, pool, 0, count, to.buffer, to.offset, queries.bytes, flags)
        }
    }
}
