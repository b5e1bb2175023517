//! The steps that turn a round of hull groups into groups of primitives.

use super::{Arena, Buffers, Grid, Items, Kernel, Region, Round, Rounds, Steps, lay_out_groups, sums};
use operations::geometry::{Domain, Grouping, HullGroups, Ring, TessellatorMode};
use shader_translate::geometry::layout::{Buffer, GROUP_LANES};

/// The size of `Patch` in the kernels.
const PATCH_BYTES: u32 = 48;

/// The memory of a round of hull groups.
#[derive(Clone, Copy)]
pub(super) struct Hull {
    pub buffers: Buffers,
    patches: Region,
    groups_before: Region,
    primitives_before: Region,
}

impl Hull {
    pub fn new(arena: &mut Arena, each: &HullGroups, groups: u64) -> Self {
        let mut buffers = Buffers::default();
        lay_out_groups(arena, &mut buffers, groups, each.threads);
        buffers[Buffer::Lds] = arena.take(groups, each.shared_lds_bytes);
        buffers[Ring::OffChip] = arena.take(groups, each.off_chip_bytes);
        buffers[Ring::Factors] = arena.bindable(groups, each.factor_bytes);
        let [groups_before, primitives_before] = [(); 2].map(|()| sums(arena, groups));
        Self { buffers, patches: arena.bindable(groups, GROUP_LANES * PATCH_BYTES), groups_before, primitives_before }
    }
}

pub(super) struct Tessellator {
    hull: Hull,
    mode: TessellatorMode,
    steps_per_group: u32,
    /// `Parameters` in the kernels, up to the first group.
    parameters: [u32; 10],
}

impl Tessellator {
    pub fn new(groups: &HullGroups, mode: TessellatorMode, grouping: Grouping, hull: Hull) -> Self {
        let steps_per_group = grouping.strip_primitives.unwrap_or(grouping.lone_primitives);
        let parameters = [
            mode.domain as u32,
            mode.partitioning as u32,
            mode.corners.into(),
            mode.counterclockwise.into(),
            mode.bounds[0].to_bits(),
            mode.bounds[1].to_bits(),
            groups.factors_start / 4,
            groups.factor_bytes / 4,
            steps_per_group,
            grouping.strip_primitives.is_none().into(),
        ];
        Self { hull, mode, steps_per_group, parameters }
    }

    /// The most groups that a hull group of so many patches can give.
    pub fn most_groups(&self, patches: u64) -> u64 {
        // Rounding to an odd or even number may add a segment, and a cut inside has at least three.
        let segments = (self.mode.bounds[1].ceil() as u64 + 1).clamp(3, 64);
        // Each strip has two steps before its first triangle.
        let steps = match (self.mode.corners, self.mode.domain) {
            (3, Domain::Quad) => 2 * segments * segments + segments + 2,
            (3, _) => 3 * segments * segments / 2 + segments + 2,
            _ => (segments + 1) * (segments + 1),
        };
        (patches * steps).div_ceil(self.steps_per_group.into())
    }

    fn count(&self, steps: &mut Steps, hull_round: Round) {
        self.kernel(steps, Kernel::CountSteps, (hull_round, hull_round.groups().into()), [0; 4], &[]);
        steps.scan(hull_round, self.hull.groups_before);
    }

    /// Measures the patches, and plans the rounds of their output.
    pub fn plan(&self, steps: &mut Steps, hull_round: Round, rounds: &Rounds) {
        self.count(steps, hull_round);
        rounds.plan(steps, Items::Counted(self.hull.groups_before, 1), 1);
    }

    /// The same, with each round's draw of the indices that [`Kernel::EmitIndices`] will give.
    pub fn plan_draws(&self, steps: &mut Steps, hull_round: Round, rounds: &Rounds, (into, indexed): (&Buffers, bool)) {
        self.count(steps, hull_round);
        steps.scan(hull_round, self.hull.primitives_before);
        let (grid, parameters) =
            (Grid::Fixed(rounds.count.div_ceil(GROUP_LANES)), [0, rounds.capacity, rounds.count, indexed.into()]);
        self.kernel(steps, Kernel::PlanDraws, (hull_round, grid), parameters, &[rounds.slots, into[Buffer::Indices]]);
    }

    /// Fills a round's groups with `kernel`, which gives either their primitives or the host's indices.
    pub fn emit(
        &self,
        steps: &mut Steps,
        kernel: Kernel,
        hull_round: Round,
        (first_group, round): (u32, Round),
        into: &Buffers,
    ) {
        let outputs = [Buffer::Headers, Buffer::Vertices, Buffer::Primitives, Buffer::Indices].map(|each| into[each]);
        let outputs = [[round.region].as_slice(), &outputs].concat();
        self.kernel(steps, kernel, (hull_round, round.groups().into()), [first_group, 0, 0, 0], &outputs);
    }

    fn kernel(
        &self,
        steps: &mut Steps,
        kernel: Kernel,
        (hull_round, grid): (Round, Grid),
        parameters: [u32; 4],
        outputs: &[Region],
    ) {
        let Hull { buffers, patches, groups_before, primitives_before } = &self.hull;
        let inputs = [
            hull_round.region,
            buffers[Buffer::Headers],
            buffers[Buffer::Primitives],
            buffers[Ring::Factors],
            *patches,
            *groups_before,
            *primitives_before,
        ];
        let parameters = [self.parameters.as_slice(), &parameters, &[0]].concat();
        steps.kernel(kernel, grid, &parameters, &[&inputs, outputs].concat());
    }
}
