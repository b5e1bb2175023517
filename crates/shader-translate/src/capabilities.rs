//! What a host's Vulkan device can do.

use crate::ir::WaveSize;
use crate::quirks::Quirks;

/// What a host's Vulkan device can do, beyond what every translated shader needs: Vulkan 1.3 with
/// device addresses, 64-bit integers, and 8- and 16-bit storage access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Capabilities {
    /// The smallest compute subgroup that a pipeline may ask for: 4 to 64.
    pub min_subgroup_size: u32,
    /// The largest. Both are the device's own size where a pipeline cannot choose.
    pub max_subgroup_size: u32,
    /// `maxComputeSharedMemorySize`.
    pub workgroup_memory_bytes: u32,
    /// `maxComputeWorkGroupInvocations`.
    pub workgroup_invocations: u32,
    /// How many dwords of push constants to use: a multiple of four, and at least 32.
    pub push_dwords: u32,
    /// `shaderFloat16`.
    pub float16: bool,
    /// `shaderFloat64`.
    pub float64: bool,
    /// `shaderBufferInt64Atomics`.
    pub buffer_atomics_64: bool,
    /// `shaderImageInt64Atomics`.
    pub image_atomics_64: bool,
    /// What a shader may ask of half precision.
    pub half: FloatControls,
    /// What it may ask of single precision.
    pub single: FloatControls,
    /// What it may ask of double precision.
    pub double: FloatControls,
    /// Whether the driver is known to round `Fma` once. Vulkan does not promise it, and has no property that says so.
    pub fuses_fma: bool,
    /// `shaderStorageImageMultisample`. Without it, such an image is bound as plain layers: see [`Self::SAMPLE_PLANES`].
    pub multisampled_storage: bool,
    /// `depthBounds`.
    pub depth_bounds: bool,
    /// `VK_EXT_shader_stencil_export`.
    pub stencil_export: bool,
    /// Where the driver departs from Vulkan, or from what other drivers do.
    pub quirks: Quirks,
}

bitflags::bitflags! {
    /// The execution modes that a shader may declare for one width of float.
    ///
    /// Singles may be flushed while halves and doubles are preserved. So where `denormBehaviorIndependence` is `NONE`,
    /// only singles may have the two flags for denormals.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FloatControls: u8 {
        /// `shaderSignedZeroInfNanPreserveFloat*`.
        const PRESERVES_SPECIALS = 1;
        /// `shaderDenormPreserveFloat*`.
        const PRESERVES_DENORMALS = 2;
        /// `shaderDenormFlushToZeroFloat*`.
        const FLUSHES_DENORMALS = 4;
        /// `shaderRoundingModeRTEFloat*`.
        const ROUNDS_TO_NEAREST = 8;
    }
}

impl Capabilities {
    /// Where a host has no storage images with samples, each layer of one is this many, with a sample in each.
    pub const SAMPLE_PLANES: u32 = 8;

    /// The size of the subgroup that runs a wave: the wave's own if the host has it.
    pub fn subgroup_size(&self, wave: WaveSize) -> u32 {
        wave.lanes().min(self.max_subgroup_size).max(self.min_subgroup_size)
    }

    /// Whether the host's own halves give IEEE 754's results.
    pub(crate) fn has_exact_halves(&self) -> bool {
        self.float16 && self.half.contains(FloatControls::all() - FloatControls::FLUSHES_DENORMALS)
    }
}

impl Default for Capabilities {
    /// A desktop GPU that has everything, and no quirk.
    fn default() -> Self {
        Self {
            min_subgroup_size: 32,
            max_subgroup_size: 32,
            workgroup_memory_bytes: 48 << 10,
            workgroup_invocations: 1024,
            push_dwords: 64,
            float16: true,
            float64: true,
            buffer_atomics_64: true,
            image_atomics_64: true,
            half: FloatControls::all(),
            single: FloatControls::all(),
            double: FloatControls::all(),
            fuses_fma: true,
            multisampled_storage: true,
            depth_bounds: true,
            stencil_export: true,
            quirks: Quirks::empty(),
        }
    }
}
