//! Such a draw, as backends get it.

use shader_translate::geometry::{Exports, List};
use smallvec::SmallVec;

use crate::draw::operation::{Raster, Shader};
use crate::draw::state::Shape;
use crate::geometry::source::Source;
use crate::geometry::streamout::Streamout;

/// An operation of this module.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// The draw at this place in [`Arenas::draws`].
    Draw(u32),
    /// The draw at this place in [`Arenas::lists`].
    List(u32),
    /// A streamout buffer's offset was loaded in one of its two units, and the other must follow.
    Resume {
        /// The buffer, 0 to 3.
        buffer: u8,
        /// It was loaded in bytes, and not in dwords.
        in_bytes: bool,
    },
}

/// The storage that these operations share.
#[derive(Debug, Default)]
pub struct Arenas {
    /// The draws.
    pub draws: Vec<StagedDraw>,
    /// The short lists.
    pub lists: Vec<ListDraw>,
}

impl Arenas {
    /// Empties them, and keeps their storage.
    pub fn clear(&mut self) {
        self.draws.clear();
        self.lists.clear();
    }
}

/// A draw that passes through buffers on its way to the rasteriser. Its stages run in the order of these fields.
#[derive(Clone, Debug)]
pub struct StagedDraw {
    /// The primitives that it starts with.
    pub source: Source,
    /// What turns patches into primitives.
    pub tessellation: Option<Tessellation>,
    /// How the source's primitives, or the tessellator's, are cut into groups.
    pub grouping: Grouping,
    /// A geometry shader that is not a primitive shader.
    pub geometry: Option<LegacyGeometry>,
    /// The program that exports vertices, if it runs as compute.
    pub last: Option<LastStage>,
    /// Where primitives go. Only a legacy geometry shader has more than one stream.
    pub streams: SmallVec<[Stream; 1]>,
    /// What draws the stream that is rasterised.
    pub output: Option<Output>,
    /// The guest address of each [`Ring`].
    pub ring_starts: [u64; 4],
    /// For an indirect packet: the place in [`Arenas::lists`] of what serves for those of its draws that are short lists.
    pub list: Option<u32>,
}

impl StagedDraw {
    /// The programs that run as compute.
    pub fn compute_stages(&self) -> impl Iterator<Item = &Stage> {
        let hull =
            self.tessellation.iter().flat_map(|tessellation| tessellation.local.iter().chain([&tessellation.hull]));
        let geometry = self.geometry.iter().flat_map(|geometry| geometry.export.iter().chain([&geometry.program]));
        hull.chain(geometry).chain(self.last.iter().map(|last| &last.program))
    }
}

/// A [short list](Source::is_short_list) of triangles for a primitive shader, which assembles them itself.
#[derive(Clone, Copy, Debug)]
pub struct ListDraw {
    /// The triangles.
    pub source: Source,
    /// The primitive shader. Its user data has only the registers.
    pub program: Shader,
    /// What the program gets in s0 and s1.
    pub user_data_address: [u32; 2],
    /// How it assembles them.
    pub list: List,
    /// What is kept of a vertex.
    pub exports: Exports,
    /// The host's vertex shader, which reads that.
    pub replay: Shader,
    /// Everything after it.
    pub raster: Raster,
}

/// One program of the draw.
#[derive(Clone, Debug)]
pub struct Stage {
    /// The program and its arguments.
    pub shader: Shader,
    /// The bindings that reach rings. They are empty in the arguments: the backend gives them memory of its own.
    pub rings: SmallVec<[RingBinding; 4]>,
    /// The words of its user data that the backend fills with [`Source::bases`].
    pub bases: [Option<u8>; 3],
}

/// A ring that carries data from one stage to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ring {
    /// From the hull shader to the domain shader.
    OffChip,
    /// From the hull shader to the tessellator.
    Factors,
    /// From ES to the geometry shader.
    EsGs,
    /// From the geometry shader to the copy shader.
    GsVs,
}

/// A binding that reaches a ring.
#[derive(Clone, Copy, Debug)]
pub struct RingBinding {
    /// Its number.
    pub binding: u16,
    /// The ring.
    pub ring: Ring,
    /// The guest address at which it starts.
    pub address: u64,
}

/// The hull stages and the tessellator.
#[derive(Clone, Debug)]
pub struct Tessellation {
    /// GCN's vertex shader.
    pub local: Option<Stage>,
    /// The hull shader.
    pub hull: Stage,
    /// The size of a hull group.
    pub groups: HullGroups,
    /// What the tessellator makes.
    pub mode: TessellatorMode,
}

/// What each group of patches holds.
#[derive(Clone, Copy, Debug)]
pub struct HullGroups {
    /// Patches, at most.
    pub patches: u32,
    /// Threads.
    pub threads: u32,
    /// Bytes of the off-chip ring.
    pub off_chip_bytes: u32,
    /// Bytes of the factor ring.
    pub factor_bytes: u32,
    /// How many of those come before the first patch's factors.
    pub factors_start: u32,
    /// Bytes of LDS that outlive a program.
    pub shared_lds_bytes: u32,
}

/// VGT_TF_PARAM and the bounds of factors.
#[derive(Clone, Copy, Debug)]
pub struct TessellatorMode {
    /// The shape that is cut.
    pub domain: Domain,
    /// How its edges are cut.
    pub partitioning: Partitioning,
    /// The vertices of each primitive that comes out.
    pub corners: u8,
    /// Triangles run against the clock, with v pointing down.
    pub counterclockwise: bool,
    /// The least and greatest factor, within 0 to 64.
    pub bounds: [f32; 2],
}

/// The shape that the tessellator cuts. The numbers are the hardware's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Parallel lines.
    Isoline = 0,
    /// A triangle.
    Triangle = 1,
    /// A square.
    Quad = 2,
}

impl Domain {
    /// How many factors a patch has.
    pub const fn factors(self) -> u32 {
        2 * self as u32 + 2
    }
}

/// How the tessellator cuts an edge. The numbers are the hardware's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partitioning {
    /// Into equal segments.
    Integer = 0,
    /// The same. The hull shader rounds factors to powers of two.
    PowerOfTwo = 1,
    /// Into an odd number, two of which grow with the factor.
    FractionalOdd = 2,
    /// Into an even number, likewise.
    FractionalEven = 3,
}

/// The limits of a group.
#[derive(Clone, Copy, Debug)]
pub struct Grouping {
    /// Primitives, if none shares a vertex.
    pub lone_primitives: u32,
    /// Primitives of a tessellator's strip, or `None` if they may not share vertices.
    pub strip_primitives: Option<u32>,
    /// Primitives and vertices of a mesh, or `None` if the draw's own primitives may not share vertices.
    pub mesh: Option<(u32, u32)>,
    /// How many workgroups of the geometry or primitive shader run each group.
    pub runs: u32,
}

/// A geometry shader that writes a ring, which a copy shader reads.
#[derive(Clone, Debug)]
pub struct LegacyGeometry {
    /// GCN's vertex or domain shader.
    pub export: Option<Stage>,
    /// The geometry shader.
    pub program: Stage,
    /// The bytes that each group has of [`Ring::EsGs`].
    pub input_bytes: u32,
    /// The dwords that each thread has of [`Ring::GsVs`].
    pub output_item: u32,
    /// How many vertices a thread may send to a stream.
    pub max_vertices: u32,
}

/// The program that exports vertices.
#[derive(Clone, Debug)]
pub struct LastStage {
    /// The program.
    pub program: Stage,
    /// The threads of a workgroup, each of which may export a vertex.
    pub threads: u32,
    /// It is a primitive shader, so each may export a primitive too.
    pub exports_primitives: bool,
    /// What is kept of a vertex.
    pub exports: Exports,
}

/// One stream of primitives.
#[derive(Clone, Copy, Debug)]
pub struct Stream {
    /// Its number, 0 to 3.
    pub number: u8,
    /// The vertices of each primitive.
    pub corners: u8,
    /// Where it starts in each thread's item of [`Ring::GsVs`], and its size there, in dwords.
    pub ring_part: (u32, u32),
    /// Where it is written, if it is counted at all.
    pub streamout: Option<Streamout>,
    /// It goes to [`StagedDraw::output`].
    pub rasterised: bool,
}

/// The host's draw.
#[derive(Clone, Debug)]
pub struct Output {
    /// What it draws a list of.
    pub shape: Shape,
    /// The host reads the list of vertices as indices. Otherwise the vertex shader reads it.
    pub indexed: bool,
    /// The list also says which vertices begin an edge that is not drawn.
    pub hides_edges: bool,
    /// Its vertex shader: the last stage itself, or one that reads that stage's exports.
    pub vertex: Stage,
    /// Everything after it.
    pub raster: Raster,
}
