//! The steps that turn a draw's vertices into groups of primitives.

use cp::draw::{Primitive, Topology};
use cp::geometry::Source;
use shader_translate::geometry::layout::GROUP_LANES;

use super::{Arena, Buffers, Grid, Items, Kernel, Place, Region, Round, Rounds, Steps, group_bindings, sums};

/// How many indices one invocation searches for restarts.
const CHUNK: u32 = 128;

pub(super) struct Assembler<'a> {
    source: &'a Source,
    /// `Source` in the kernels.
    parameters: [u32; 10],
    /// If strips restart: how many primitives an instance has, and their list.
    listed: Option<[Region; 2]>,
}

impl<'a> Assembler<'a> {
    /// Adds the steps that all rounds share.
    pub fn new(steps: &mut Steps, arena: &mut Arena, source: &'a Source, index_start: u32) -> Self {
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
        let mut assembler = Self { source, parameters, listed: None };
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
    fn indices(&self, unread: Region) -> Place {
        if self.source.indices.is_some_and(|indices| !indices.span.is_empty()) {
            Place::Indices
        } else {
            Place::Scratch(unread)
        }
    }

    pub fn plan(&self, steps: &mut Steps, rounds: &Rounds, primitives_per_group: u32) {
        let items = match self.listed {
            Some([count, _]) => Items::Counted(count, self.source.instances),
            None => Items::Known(self.source.primitives * self.source.instances),
        };
        rounds.plan(steps, items, primitives_per_group);
    }

    /// Fills one round's groups, each with so many primitives and room for so many vertices.
    pub fn assemble(
        &self,
        steps: &mut Steps,
        (first_group, round): (u32, Round),
        (primitives, vertices): (u32, u32),
        into: &Buffers,
    ) {
        let has_adjacent = self.source.corners > 3 && !self.source.keeps_adjacent;
        let corners = u32::from(self.source.corners) >> u32::from(has_adjacent);
        let parameters =
            [self.parameters.as_slice(), &[self.source.instances, first_group, primitives, vertices, corners]].concat();
        let bindings = [self.listed.unwrap_or([round.region; 2]).as_slice(), &group_bindings(into)].concat();
        steps.kernel_with(Kernel::Assemble, round.groups(), &parameters, Some(self.indices(round.region)), &bindings);
    }
}

/// The constants of `topology.wgsl`.
fn joining(primitive: Primitive) -> u32 {
    use Topology::*;
    match primitive {
        Primitive::Plain(Points | Lines | Triangles | LinesAdjacent | TrianglesAdjacent)
        | Primitive::Patches
        | Primitive::Rectangles => 0,
        Primitive::Plain(LineStrip | TriangleStrip | LineStripAdjacent) => 1,
        Primitive::Plain(TriangleFan) => 2,
        Primitive::Plain(TriangleStripAdjacent) => 3,
        Primitive::LineLoop => 4,
        Primitive::Quads => 5,
        Primitive::QuadStrip => 6,
        Primitive::Polygon => 7,
    }
}
