//! Which primitive shaders a host can run as mesh shaders.

use super::layout::word;
use crate::Program;
use crate::ir::{Input, Op, Space, Type};
use crate::stage::VertexOutputs;

/// What a host's mesh shaders have room for, beyond the least that `VK_EXT_mesh_shader` promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MeshLimits {
    /// `maxMeshSharedMemorySize`.
    pub workgroup_memory_bytes: u32,
    /// `maxMeshOutputMemorySize`.
    pub output_bytes: u32,
    /// `maxMeshOutputComponents`.
    pub output_components: u32,
    /// The most workgroups of one draw, in a row.
    pub groups: u32,
}

impl MeshLimits {
    /// Whether a workgroup may have this much LDS, and `vertices` with these outputs.
    pub fn allow(&self, lds_bytes: u32, vertices: u32, outputs: &VertexOutputs) -> bool {
        /// What the translation may keep beside LDS.
        const OWN_BYTES: u32 = 16;
        let distances = [outputs.host_clip_distances(), outputs.host_cull_distances()];
        let vectors = 1 + distances.iter().map(|count| count.div_ceil(4)).sum::<u32>();
        let components = 4 * (vectors + outputs.varyings.as_slice().len() as u32);
        // A mesh shader gives these for each primitive, and may reach as few as eight layers.
        !(outputs.layer || outputs.viewport)
            && lds_bytes + OWN_BYTES <= self.workgroup_memory_bytes
            && components <= self.output_components
            && 4 * components * vertices <= self.output_bytes
    }

    /// Whether a program needs no more than a mesh shader has: workgroup memory lacks 64-bit atomics, and a draw gives
    /// no user data but the registers and the list's own words.
    pub fn suit(program: &Program) -> bool {
        let function = program.ir();
        let suits = |value| match function.op(value) {
            Op::Atomic(Space::Lds, _) => function.ty(value) != Type::B64,
            Op::Input(Input::UserData(index)) => usize::from(index) <= word::INDEX_OFFSET,
            _ => true,
        };
        *program.suits_mesh.get_or_init(|| function.values().all(suits))
    }
}
