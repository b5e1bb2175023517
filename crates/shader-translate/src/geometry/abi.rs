//! The register state that shapes these programs.

use serde::{Deserialize, Serialize};

use super::layout::RECORD_BYTES;
use crate::isa::ExportTarget;
use crate::stage::{IndirectWords, MAX_VARYINGS, VertexOutputs};

/// What a program that runs as compute starts with and gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Abi {
    /// The hardware stage.
    pub role: Role,
    /// What its vertices are, if it has any.
    pub lanes: Lanes,
    /// How many scalar registers are loaded from user data.
    pub user_sgprs: u8,
    /// How many waves a workgroup has.
    pub waves: u8,
    /// Set if it is a primitive shader of one wave that runs as a host's mesh shader: what its exports mean.
    pub mesh: Option<VertexOutputs>,
}

impl Abi {
    /// What its exports mean, if it runs as a host's mesh shader.
    pub fn mesh(&self) -> Option<&VertexOutputs> {
        self.mesh.as_ref()
    }

    /// How many waves a workgroup has.
    pub fn waves(&self) -> u32 {
        self.waves.into()
    }

    /// The hardware stage's short name. A merged stage has its second half's.
    pub fn name(&self) -> &'static str {
        match self.role {
            Role::Local => "ls",
            Role::Hull { .. } => "hs",
            Role::Export { .. } => "es",
            Role::Geometry { .. } | Role::Primitive { .. } => "gs",
            Role::Vertex { .. } => "vs",
        }
    }
}

/// A hardware stage. RDNA merges LS into HS and ES into GS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    /// LS: a vertex shader that leaves its outputs in LDS for the hull shader.
    Local,
    /// HS.
    Hull {
        /// The control points that each patch gives, and so its threads.
        control_points: u8,
        /// GCN gives it an offset into the off-chip ring (OC_LDS_EN).
        off_chip: bool,
        /// GCN gives it a word about the workgroup (TG_SIZE_EN).
        group_info: bool,
    },
    /// ES: a vertex or domain shader that leaves its outputs in a ring for the geometry shader.
    Export {
        /// It gets an offset into the off-chip ring (OC_LDS_EN).
        off_chip: bool,
    },
    /// GS, which writes its vertices to a ring and announces them with messages.
    Geometry {
        /// The dwords of each input vertex.
        item: u16,
        /// How often it runs for each primitive.
        instancing: Instancing,
        /// What its messages mean.
        emits: Emits,
    },
    /// The primitive shader (NGG).
    Primitive {
        /// What the numbers of a primitive's vertices are multiplied by, or `None` if they arrive ready to export.
        item: Option<u16>,
        /// How often it runs for each primitive.
        instancing: Instancing,
        /// With a geometry shader: how many vertices each run may give.
        amplification: Option<u16>,
        /// It is launched fast, as mesh shaders are: every thread gets the first vertex of its subgroup.
        fast: bool,
        /// What is kept of its exports.
        exports: Exports,
    },
    /// VS: a vertex, domain or copy shader.
    Vertex {
        /// What follows its user data.
        sgprs: VertexSgprs,
        /// If its stream is written to buffers: the vertices of a primitive, by stream.
        streamed_corners: [u8; 4],
        /// What is kept of its exports.
        exports: Exports,
    },
}

/// What a stage's vertices are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lanes {
    /// The draw's own.
    Vertices {
        /// GCN divides the instance number by these.
        step_rates: [u32; 2],
        /// A VS gets the primitive's id in v2.
        primitive_id: bool,
    },
    /// Those of a list of triangles, which the program assembles for itself.
    Listed(List),
    /// The tessellator's points.
    Points,
    /// Those that a geometry shader emitted.
    Emitted,
}

/// How a primitive shader assembles a list of triangles. A draw has a workgroup for each [`Self::triangles`] of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct List {
    /// The size of an index, or 0 if there are none.
    pub index_bytes: u8,
    /// How many triangles a group has, if they share no vertex.
    pub triangles: u8,
    /// How many of its threads may export a primitive, if it runs as compute.
    pub primitives: u8,
    /// Set if a group may take the triangles of [`Self::PARTS`] workgroups: how many distinct vertices those may have.
    /// A workgroup must then be one wave, with [`Self::SHARING_LDS_BYTES`] of LDS.
    pub shared_vertices: Option<u8>,
    /// Set if each draw is a [command](super::layout::command): the user data that it overwrites.
    pub indirect: Option<IndirectWords>,
}

impl List {
    /// How many workgroups' triangles may share their vertices.
    pub const PARTS: u32 = 3;
    /// How much of the program's LDS is borrowed for that, before the program starts.
    pub const SHARING_LDS_BYTES: u32 = 1536;
}

/// The scalar registers that SPI_SHADER_PGM_RSRC2_VS turns on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct VertexSgprs {
    /// The streamout configuration and write index.
    pub streamout: bool,
    /// A bit for each buffer whose offset follows them.
    pub buffers: u8,
    /// The offset into the off-chip ring.
    pub off_chip: bool,
}

/// How a host vertex shader takes its inputs from groups. Its vertex number is a place in [`Buffer::Vertices`](super::layout::Buffer).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Feed {
    /// What its vertices are.
    pub lanes: Lanes,
    /// What follows the user data of a VS.
    pub sgprs: VertexSgprs,
}

/// How often a geometry shader runs for each primitive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Instancing {
    /// In so many neighbouring lanes.
    Lanes(u8),
    /// In so many neighbouring workgroups, which share a group of one primitive.
    Workgroups(u8),
}

impl Instancing {
    /// No instancing.
    pub const ONCE: Self = Self::Lanes(1);

    /// The lanes that each primitive takes in a workgroup.
    pub const fn lanes(self) -> u32 {
        if let Self::Lanes(count) = self { count as u32 } else { 1 }
    }

    /// The workgroups that run each group.
    pub const fn workgroups(self) -> u32 {
        if let Self::Workgroups(count) = self { count as u32 } else { 1 }
    }
}

/// What a legacy geometry shader's messages mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Emits {
    /// How many vertices a thread may send to a stream. Later ones are dropped.
    pub max_vertices: u16,
    /// The vertices of each stream's primitives; 0 for a stream that nothing takes.
    pub corners: [u8; 4],
}

/// The exports that are kept for each vertex: its positions, then its parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Exports {
    positions: u8,
    parameters: u64,
}

impl Exports {
    /// Those that the rasteriser and the pixel program use.
    pub fn used_by(outputs: &VertexOutputs) -> Self {
        Self {
            positions: 1 + outputs.vectors.iter().filter(|&&on| on).count() as u8,
            parameters: outputs
                .varyings
                .as_slice()
                .iter()
                .filter(|varying| usize::from(varying.parameter) < MAX_VARYINGS)
                .fold(0, |mask, varying| mask | 1 << varying.parameter),
        }
    }

    /// The size of a vertex.
    pub const fn bytes(self) -> u32 {
        (self.positions as u32 + self.parameters.count_ones()) * RECORD_BYTES
    }

    /// Each of them, with its offset in a vertex.
    pub(super) fn places(self) -> impl Iterator<Item = (ExportTarget, u32)> {
        let parameters = (0..64).filter(move |&n| self.parameters >> n & 1 != 0).map(ExportTarget::Parameter);
        (0..self.positions).map(ExportTarget::Position).chain(parameters).zip((0..).step_by(RECORD_BYTES as usize))
    }
}
