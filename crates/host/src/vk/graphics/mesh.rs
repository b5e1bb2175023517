//! Mesh shaders: what a device has room for, and the commands that draw with them.

use ash::vk;
use shader_translate::geometry::MeshLimits;

use super::IndirectDraws;
use crate::vk::features::{Features, Properties};
use crate::vk::quirks::HostQuirks;
use crate::vk::{Capability, Commands, Device};

/// Whether a mesh shader's workgroup can be one full subgroup of a known size, and its draws be counted on the device.
pub(in crate::vk) fn is_usable(features: &Features, properties: &Properties) -> bool {
    use vk::SubgroupFeatureFlags as Operations;
    let (stage, Properties { v11, v13, .. }) = (vk::ShaderStageFlags::MESH_EXT, properties);
    let operations = Operations::VOTE | Operations::BALLOT | Operations::SHUFFLE | Operations::ARITHMETIC;
    features.mesh_shader.mesh_shader == vk::TRUE
        && features.v11.shader_draw_parameters == vk::TRUE
        && features.v12.draw_indirect_count == vk::TRUE
        && v11.subgroup_supported_stages.contains(stage)
        && v11.subgroup_supported_operations.contains(operations)
        && (v13.required_subgroup_size_stages.contains(stage) || v13.min_subgroup_size == v13.max_subgroup_size)
}

impl Device {
    /// `None` if it has no mesh shaders.
    pub(crate) fn mesh_limits(&self) -> Option<MeshLimits> {
        let mesh = &self.properties().mesh_shader;
        (self.has(Capability::MeshShaders) && !self.has_quirk(HostQuirks::SLOW_MESH_SHADERS)).then(|| MeshLimits {
            workgroup_memory_bytes: mesh.max_mesh_shared_memory_size.min(self.limits().max_compute_shared_memory_size),
            output_bytes: mesh.max_mesh_output_memory_size,
            output_components: mesh.max_mesh_output_components,
            groups: mesh.max_mesh_work_group_count[0].min(mesh.max_mesh_work_group_total_count),
        })
    }

    /// The stages of a layout. A mesh shader sees what a vertex shader would, so that all draws' layouts are compatible.
    pub(in crate::vk) fn with_mesh_stage(&self, stages: vk::ShaderStageFlags) -> vk::ShaderStageFlags {
        let has_mesh = stages.contains(vk::ShaderStageFlags::VERTEX) && self.has(Capability::MeshShaders);
        if has_mesh { stages | vk::ShaderStageFlags::MESH_EXT } else { stages }
    }
}

impl Commands<'_> {
    /// Draws a row of workgroups with the bound mesh pipeline. Their primitives keep that order.
    #[inline]
    pub(crate) fn draw_mesh(&self, groups: u32) {
        // SAFETY: a pass is open with a mesh pipeline and all its state, and decoding keeps to `MeshLimits::groups`.
        unsafe { self.device.mesh_shader.cmd_draw_mesh_tasks(self.raw, groups, 1, 1) }
    }

    /// As [`draw_mesh`](Self::draw_mesh), with grids that a kernel has kept within the device's limits.
    pub(crate) fn draw_mesh_indirect(&self, IndirectDraws { arguments, stride, draws, count }: IndirectDraws) {
        assert!(arguments.offset.is_multiple_of(4) && u64::from(draws) * u64::from(stride) <= arguments.len());
        let (api, buffer, offset) = (&self.device.mesh_shader, arguments.buffer, arguments.offset);
        // SAFETY: as above, and the commands are aligned and within their buffer.
        unsafe {
            api.cmd_draw_mesh_tasks_indirect_count(self.raw, buffer, offset, count.buffer, count.offset, draws, stride)
        }
    }
}
