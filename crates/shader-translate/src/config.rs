//! The register state that shapes a program, and the options of its translation.

use serde::{Deserialize, Serialize};

use crate::capabilities::Capabilities;
use crate::error::{Error, Result};
use crate::geometry;
use crate::ir::WaveSize;
use crate::isa::Isa;
use crate::resolution::Resolution;
use crate::stage::{PixelStage, VertexOutputs, VertexStage};

/// The most threads in a workgroup.
const MAX_THREADS: u32 = 1024;
/// The most LDS that a workgroup may have.
const MAX_LDS_BYTES: u32 = 64 << 10;
/// The most scratch memory that a lane may have. The hardware's register reaches half as far in a wave64.
const MAX_SCRATCH_BYTES: u32 = 256 << 10;

/// Everything beside its code that decides what a program means.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Config {
    /// The instruction set.
    pub isa: Isa,
    /// The size of its waves.
    pub wave: WaveSize,
    /// The MODE register at the start: see [`Config::mode_from_rsrc1`].
    pub mode: u32,
    /// How many vector registers each lane has of its own, if there are shared ones after them.
    /// In those, lanes n and n + 32 of a wave64 are one cell.
    pub first_shared_vgpr: Option<u8>,
    /// The size of a workgroup's LDS.
    pub lds_bytes: u32,
    /// The size of each lane's scratch memory.
    pub scratch_bytes: u32,
    /// TRAP_PRESENT. With it `s_trap` is a fault, since no handler is run. Without it `s_trap` does nothing.
    pub has_trap_handler: bool,
    /// What the program is run for.
    pub stage: Stage,
}

impl Config {
    /// The bit of MODE that each stage's PGM_RSRC1 has in a place of its own, on RDNA.
    pub const FP16_OVFL: u32 = 1 << 23;

    /// A program with no LDS, scratch or shared registers, in the mode that compilers usually choose:
    /// single-precision denormals are flushed, and clamping turns NaN into zero.
    pub fn new(isa: Isa, wave: WaveSize, stage: Stage) -> Self {
        Self {
            isa,
            wave,
            mode: 0x1c0,
            first_shared_vgpr: None,
            lds_bytes: 0,
            scratch_bytes: 0,
            has_trap_handler: false,
            stage,
        }
    }

    /// The MODE register that a stage's PGM_RSRC1 gives: FLOAT_MODE, DX10_CLAMP and IEEE_MODE.
    pub const fn mode_from_rsrc1(rsrc1: u32) -> u32 {
        (rsrc1 >> 12 & 0xff) | (rsrc1 >> 21 & 1) << 8 | (rsrc1 >> 23 & 1) << 9
    }

    /// The size of a workgroup on each axis, for a stage that runs as compute.
    pub fn workgroup(&self) -> Option<[u32; 3]> {
        match &self.stage {
            Stage::Compute(compute) => Some(compute.threads.map(u32::from)),
            Stage::Geometry(abi) => Some([abi.waves() * self.wave.lanes(), 1, 1]),
            Stage::Vertex(_) | Stage::Pixel(_) => None,
        }
    }

    /// Refuses what no hardware runs.
    pub(crate) fn check(&self) -> Result<()> {
        let threads = self.workgroup().map_or(1, |size| size.into_iter().fold(1, u32::saturating_mul));
        if threads == 0 {
            return Err(Error::unsupported("a workgroup of no threads"));
        }
        let amounts = [
            (threads, MAX_THREADS, "threads in a workgroup"),
            (self.lds_bytes, MAX_LDS_BYTES, "bytes of LDS"),
            (self.scratch_bytes, MAX_SCRATCH_BYTES, "bytes of scratch for each lane"),
        ];
        let excess = amounts.into_iter().find(|(amount, limit, _)| amount > limit);
        excess.map_or(Ok(()), |(_, limit, what)| Err(Error::Limit { what, limit }))
    }
}

/// What a program is run for, with the state that says what its registers start with.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stage {
    /// A dispatch.
    Compute(ComputeStage),
    /// Vertex work in a host vertex shader, where each vertex is a wave of one lane.
    Vertex(VertexStage),
    /// Pixels, where each quad is a wave of four lanes.
    Pixel(PixelStage),
    /// Vertex work that runs in workgroups: as compute, or as a mesh shader.
    Geometry(geometry::Abi),
}

impl Stage {
    /// What its exports mean, if it runs as a host's mesh shader.
    pub fn mesh(&self) -> Option<&VertexOutputs> {
        if let Self::Geometry(abi) = self { abi.mesh() } else { None }
    }

    /// Whether its positions count pixels. At a higher resolution its shader then enlarges them about the viewport's
    /// first corner, since that viewport is already as large as a host's need be.
    pub fn places_in_pixels(&self) -> bool {
        matches!(self, Self::Vertex(stage) if stage.outputs.position.in_pixels)
    }

    /// Whether [`Options::resolution`] can change its shader.
    #[inline]
    pub fn depends_on_resolution(&self) -> bool {
        match self {
            Self::Vertex(stage) => stage.outputs.position.in_pixels || stage.outputs.point_size.is_some(),
            _ => matches!(self, Self::Pixel(_)),
        }
    }

    /// Whether it runs as a host's vertex or mesh shader.
    pub fn feeds_rasteriser(&self) -> bool {
        matches!(self, Self::Vertex(_)) || self.mesh().is_some()
    }
}

/// What a compute wave starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ComputeStage {
    /// The size of a workgroup on each axis: 1 to 1,024 threads in all.
    pub threads: [u16; 3],
    /// On each axis where the last workgroup is partial, how many threads it has; otherwise 0.
    /// That workgroup's id is then the user-data word [`Self::LAST_GROUP`] + axis.
    pub partial_threads: [u16; 3],
    /// How many scalar registers are loaded from user data.
    pub user_sgprs: u8,
    /// Which of the workgroup's ids follow them (TGID_X_EN and so on).
    pub group_ids: [bool; 3],
    /// Whether the word that describes the workgroup follows those (TG_SIZE_EN).
    pub group_info: bool,
    /// Whether the wave's scratch offset comes last (SCRATCH_EN).
    pub scratch_offset: bool,
    /// What takes turns at ordered counts (ORDERED_APPEND_ENBL). It needs whole workgroups, and the user-data words
    /// [`Self::LAST_GROUP`] and [`Self::FIRST_GROUP`].
    pub ordering: Option<Ordering>,
}

/// What takes turns at ordered counts, in the order of its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Ordering {
    /// Every wave.
    Waves,
    /// One wave of each workgroup.
    Workgroups,
}

impl ComputeStage {
    /// The first of the three user-data words that hold the last workgroup's ids.
    pub const LAST_GROUP: u8 = 16;
    /// The same for the first workgroup's.
    pub const FIRST_GROUP: u8 = 19;

    /// Whole workgroups that get their user data and then all three ids.
    pub const fn new(threads: [u16; 3], user_sgprs: u8) -> Self {
        Self {
            threads,
            partial_threads: [0; 3],
            user_sgprs,
            group_ids: [true; 3],
            group_info: false,
            scratch_offset: false,
            ordering: None,
        }
    }
}

/// Everything beside a program that decides its SPIR-V.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// What the host can do.
    pub capabilities: Capabilities,
    /// The trace's specialisation words.
    pub specialisation: &'a [u32],
    /// The words that say what kind of image each descriptor slot holds.
    pub images: &'a [u32],
    /// A bit for each of the first 64 bindings whose address and size are multiples of 16.
    /// These get wide accesses with one bounds check. Zero is always right.
    pub aligned_bindings: u64,
    /// Whether the shader is run to find out what it reaches.
    pub trial: Trial,
    /// That of the targets, for a vertex or pixel shader. See [`Stage::depends_on_resolution`].
    pub resolution: Resolution,
}

/// How a shader takes part in finding out what its work reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Trial {
    /// Not at all.
    #[default]
    None,
    /// It reports the guarded pages that it meets, and takes them for holes.
    Guarded,
    /// The same, and a pixel shader discards every pixel in the end.
    Dry,
}
