//! The steps that turn a draw's vertices into groups of primitives.

use super::{Arena, Buffers, Grid, Items, Kernel, KernelBuffer, Region, Round, Rounds, Steps, group_bindings, sums};
use operations::draw::{Primitive, Topology};
use operations::geometry::Source;
use shader_translate::geometry::layout::GROUP_LANES;

/// How many indices one invocation searches for restarts.
const CHUNK: u32 = 128;
/// How many primitives one invocation cuts into patterns.
const MESH_CHUNK: u32 = 128;
/// The size of `Pattern` in the kernels, and how many a draw may need: 65 MiB in all.
const PATTERN_BYTES: u32 = 4 * (2 + 2 * GROUP_LANES);
const MOST_PATTERNS: u32 = 1 << 17;

/// One instance, cut into groups whose primitives share vertices.
#[derive(Clone, Copy)]
struct Mesh {
    chunks: u32,
    groups_per_chunk: u32,
    patterns: Region,
    patterns_before: Region,
}

pub(super) struct Assembler<'a> {
    source: &'a Source,
    /// `Source` in the kernels.
    parameters: [u32; 10],
    /// If strips restart: how many primitives an instance has, and their list.
    listed: Option<[Region; 2]>,
    /// The primitives of a group, and the vertices that it has room for.
    group: (u32, u32),
    mesh: Option<Mesh>,
}

impl<'a> Assembler<'a> {
    /// Adds the steps that all rounds share.
    pub fn new(steps: &mut Steps, arena: &mut Arena, source: &'a Source, index_start: u32, group: (u32, u32)) -> Self {
        let (index_bytes, capacity) =
            source.indices.map_or((0, 0), |indices| (indices.bytes.into(), indices.span.len() as u32));
        let restart = source.indices.and_then(|indices| indices.restart);
        let parameters = [
            joining(source.primitive),
            source.corners.into(),
            source.assembles_provoking_last.into(),
            source.vertices,
            index_bytes,
            index_start,
            capacity.checked_div(index_bytes).unwrap_or_default(),
            source.offset,
            restart.is_some().into(),
            restart.unwrap_or_default(),
        ];
        let mut assembler = Self { source, parameters, listed: None, group, mesh: None };
        assembler.listed = restart.map(|_| assembler.list_primitives(steps, arena));
        assembler
    }

    fn list_primitives(&self, steps: &mut Steps, arena: &mut Arena) -> [Region; 2] {
        let workgroups = self.source.vertices.div_ceil(CHUNK * GROUP_LANES);
        let chunks = workgroups * GROUP_LANES;
        let [starts, counts] = [(); 2].map(|()| sums(arena, chunks.into()));
        let listed = arena.bindable(self.source.primitives.into(), 8u32);
        let parameters = [self.parameters.as_slice(), &[CHUNK]].concat();
        let walk = |steps: &mut Steps, kernel| {
            steps.kernel_with(
                kernel,
                Grid::Fixed(workgroups),
                &parameters,
                Some(self.indices(listed)),
                &[starts, counts, listed],
            );
        };
        walk(steps, Kernel::FindRestarts);
        steps.kernel(Kernel::Scan, Grid::Fixed(1), &[chunks, true.into()], &[counts, starts]);
        walk(steps, Kernel::CountRestarted);
        steps.kernel(Kernel::Scan, Grid::Fixed(1), &[chunks, false.into()], &[starts, counts]);
        walk(steps, Kernel::ListRestarted);
        [counts, listed]
    }

    /// A kernel binds something even where it reads nothing.
    fn indices(&self, unread: Region) -> KernelBuffer {
        if self.source.indices.is_some_and(|indices| !indices.span.is_empty()) {
            KernelBuffer::Indices
        } else {
            KernelBuffer::Scratch(unread)
        }
    }

    /// Has the primitives of each group share their vertices, within these limits, if that is worth two more steps.
    pub fn share_vertices(&mut self, steps: &mut Steps, arena: &mut Arena, (primitives, vertices): (u32, u32)) {
        let is_list = joining(self.source.primitive) == LIST && self.source.indices.is_none();
        let chunks = self.source.primitives.div_ceil(MESH_CHUNK);
        let groups_per_chunk = self.source.primitives.min(MESH_CHUNK).div_ceil(self.group.0);
        // A pattern holds only one instance, and lone primitives can fill a group with several.
        let is_worthwhile = !is_list && self.corners() > 1 && self.source.primitives >= 2 * self.group.0;
        if !is_worthwhile || chunks.saturating_mul(groups_per_chunk) > MOST_PATTERNS {
            return;
        }
        let patterns = arena.bindable((chunks * groups_per_chunk).into(), PATTERN_BYTES);
        let mesh = Mesh { chunks, groups_per_chunk, patterns, patterns_before: sums(arena, chunks.into()) };
        (self.group, self.mesh) = ((primitives, vertices), Some(mesh));
        self.kernel(steps, Kernel::CutMesh, Grid::Fixed(chunks.div_ceil(GROUP_LANES)), 0, [patterns; 3]);
        steps.kernel(Kernel::Scan, Grid::Fixed(1), &[chunks, false.into()], &[patterns, mesh.patterns_before]);
    }

    /// The most groups that the draw can have.
    pub fn most_groups(&self) -> u64 {
        let instances = u64::from(self.source.instances);
        match self.mesh {
            Some(mesh) => u64::from(mesh.chunks * mesh.groups_per_chunk) * instances,
            None => (u64::from(self.source.primitives) * instances).div_ceil(self.group.0.into()),
        }
    }

    pub fn plan(&self, steps: &mut Steps, rounds: &Rounds) {
        let instances = self.source.instances;
        match (self.mesh, self.listed) {
            (Some(mesh), _) => rounds.plan(steps, Items::Counted(mesh.patterns_before, instances), 1),
            (None, Some([count, _])) => rounds.plan(steps, Items::Counted(count, instances), self.group.0),
            (None, None) => rounds.plan(steps, Items::Known(self.source.primitives * instances), self.group.0),
        }
    }

    /// Fills one round's groups.
    pub fn assemble(&self, steps: &mut Steps, (first_group, round): (u32, Round), into: &Buffers) {
        let kernel = if self.mesh.is_some() { Kernel::FillFromPatterns } else { Kernel::Assemble };
        self.kernel(steps, kernel, round.groups().into(), first_group, group_bindings(into));
    }

    fn corners(&self) -> u32 {
        let drops_adjacent = self.source.corners > 3 && !self.source.keeps_adjacent;
        u32::from(self.source.corners) >> u32::from(drops_adjacent)
    }

    fn kernel(&self, steps: &mut Steps, kernel: Kernel, grid: Grid, first_group: u32, groups: [Region; 3]) {
        let mesh = self.mesh.unwrap_or(Mesh {
            chunks: 0,
            groups_per_chunk: 0,
            patterns: groups[0],
            patterns_before: groups[0],
        });
        let shape = [self.source.instances, first_group, self.group.0, self.group.1, self.corners()];
        let parameters =
            [self.parameters.as_slice(), &shape, &[MESH_CHUNK, mesh.groups_per_chunk, mesh.chunks]].concat();
        let bindings =
            [self.listed.unwrap_or([groups[0]; 2]).as_slice(), &groups, &[mesh.patterns, mesh.patterns_before]]
                .concat();
        steps.kernel_with(kernel, grid, &parameters, Some(self.indices(groups[0])), &bindings);
    }
}

const LIST: u32 = 0;

/// The constants of `topology.wgsl`.
fn joining(primitive: Primitive) -> u32 {
    use Topology::*;
    match primitive {
        Primitive::Plain(Points | Lines | Triangles | LinesAdjacent | TrianglesAdjacent)
        | Primitive::Patches
        | Primitive::Rectangles => LIST,
        Primitive::Plain(LineStrip | TriangleStrip | LineStripAdjacent) => 1,
        Primitive::Plain(TriangleFan) => 2,
        Primitive::Plain(TriangleStripAdjacent) => 3,
        Primitive::LineLoop => 4,
        Primitive::Quads => 5,
        Primitive::QuadStrip => 6,
        Primitive::Polygon => 7,
    }
}
