//! Works out the steps of a staged draw and the scratch memory that each uses.
//!
//! Only the device knows how much a tessellator or a list of restarting indices gives. So a draw
//! gets as many rounds as its largest possible output needs, and those past its end are empty.

mod assembly;
mod output;
mod tessellator;
#[cfg(test)]
mod tests;

use super::kernel::Kernel;
use super::scratch::{Arena, Region};
use super::step::{Buffers, Grid, KernelBuffer, KernelStep, Round, Step};
use operations::Cause;
use operations::geometry::{Stage, StagedDraw};
use shader_translate::geometry::layout::{Buffer, GROUP_LANES, RECORD_BYTES};

use assembly::Assembler;
use output::Tail;
pub(super) use output::resume;
use tessellator::{Hull, Tessellator};

/// The most rounds of one draw.
const MAX_ROUNDS: u64 = 1 << 12;
/// A round of hull groups takes at most this fraction of the scratch buffer, and what follows it the next.
const HULL_SHARE: u64 = 4;
const TAIL_SHARE: u64 = 2;

/// The steps of `draw`, whose first index is `index_start` bytes into the binding of its indices.
pub(super) fn schedule<'a>(draw: &'a StagedDraw, index_start: u32, arena: &mut Arena) -> Result<Vec<Step<'a>>, Cause> {
    let mut steps = Steps(Vec::new());
    let lay_out_tail = |before: Buffers| move |arena: &mut Arena, groups| Tail::new(arena, draw, before, groups);

    let Some(tessellation) = &draw.tessellation else {
        let group = (draw.grouping.lone_primitives, GROUP_LANES);
        let mut assembler = Assembler::new(&mut steps, arena, &draw.source, index_start, group);
        if let Some(limits) = draw.grouping.mesh {
            assembler.share_vertices(&mut steps, arena, limits);
        }
        let groups = assembler.most_groups();
        let (capacity, tail) = arena.fit(groups, TAIL_SHARE, lay_out_tail(Buffers::default()))?;
        let rounds = Rounds::new(arena, groups, capacity, draw.grouping.runs)?;
        assembler.plan(&mut steps, &rounds);
        for (first_group, round) in rounds.iter() {
            assembler.assemble(&mut steps, (first_group, round), &tail.input);
            tail.run(&mut steps, round);
        }
        return Ok(steps.0);
    };

    let per_group = tessellation.groups.patches;
    let assembler =
        Assembler::new(&mut steps, arena, &draw.source, index_start, (per_group, tessellation.groups.threads));
    let hull_groups = assembler.most_groups();
    let primitives = u64::from(draw.source.primitives) * u64::from(draw.source.instances);
    let (hull_capacity, hull) =
        arena.fit(hull_groups, HULL_SHARE, |arena, groups| Hull::new(arena, &tessellation.groups, groups))?;
    let tessellator = Tessellator::new(&tessellation.groups, tessellation.mode, draw.grouping, hull);
    let groups_each = tessellator.most_groups(primitives.min(per_group.into()));
    let (capacity, tail) = arena.fit(u64::from(hull_capacity) * groups_each, TAIL_SHARE, lay_out_tail(hull.buffers))?;
    check_rounds((hull_groups * groups_each).div_ceil(capacity.into()))?;

    let hull_rounds = Rounds::new(arena, hull_groups, hull_capacity, 1)?;
    let mut rounds = Rounds::new(arena, u64::from(hull_capacity) * groups_each, capacity, draw.grouping.runs)?;
    assembler.plan(&mut steps, &hull_rounds);
    for (first_hull, hull_round) in hull_rounds.iter() {
        assembler.assemble(&mut steps, (first_hull, hull_round), &hull.buffers);
        for stage in tessellation.local.iter().chain([&tessellation.hull]) {
            steps.program(stage, hull.buffers, hull_round, Round::groups);
        }
        rounds.shorten_to((hull_groups - u64::from(first_hull)) * groups_each);
        if let Some(output) = output::tessellated_output(draw) {
            tessellator.plan_draws(&mut steps, hull_round, &rounds, (&tail.input, output.indexed));
            for (first_group, round) in rounds.iter() {
                tessellator.emit(&mut steps, Kernel::EmitIndices, hull_round, (first_group, round), &tail.input);
                steps.0.push(Step::Draw { output, buffers: tail.input, round });
            }
            continue;
        }
        tessellator.plan(&mut steps, hull_round, &rounds);
        for (first_group, round) in rounds.iter() {
            tessellator.emit(&mut steps, Kernel::EmitSteps, hull_round, (first_group, round), &tail.input);
            tail.run(&mut steps, round);
        }
    }
    Ok(steps.0)
}

fn check_rounds(rounds: u64) -> Result<u32, Cause> {
    match rounds {
        ..=MAX_ROUNDS => Ok(rounds as u32),
        _ => Err(Cause::limit("times that the largest output of one draw could fill the scratch buffer", MAX_ROUNDS)),
    }
}

struct Steps<'a>(Vec<Step<'a>>);

impl<'a> Steps<'a> {
    fn program(&mut self, stage: &'a Stage, buffers: Buffers, round: Round, grid: fn(Round) -> Region) {
        self.0.push(Step::Program { stage, buffers, grid: grid(round), most_groups: round.most_runs });
    }

    fn kernel(&mut self, kernel: Kernel, grid: impl Into<Grid>, parameters: &[u32], bindings: &[Region]) {
        self.kernel_with(kernel, grid, parameters, None, bindings);
    }

    /// As [`Self::kernel`], where binding 0 may be something other than scratch memory.
    fn kernel_with(
        &mut self,
        kernel: Kernel,
        grid: impl Into<Grid>,
        parameters: &[u32],
        first: Option<KernelBuffer>,
        rest: &[Region],
    ) {
        let bindings = first.into_iter().chain(rest.iter().copied().map(KernelBuffer::Scratch)).collect();
        self.0.push(Step::Kernel(KernelStep { kernel, parameters: parameters.into(), bindings, grid: grid.into() }));
    }

    /// Replaces a number for each of the round's runs with the sum of those before it.
    fn scan(&mut self, round: Round, sums: Region) {
        self.kernel(Kernel::Scan, Grid::Fixed(1), &[0, 0], &[round.region, sums]);
    }
}

/// A total and a number for each of `count` items: `Sums` in the kernels.
fn sums(arena: &mut Arena, count: u64) -> Region {
    arena.bindable(count + 1, 4u32)
}

/// Gives `buffers` the records of so many groups, each with room for `vertices`.
fn lay_out_groups(arena: &mut Arena, buffers: &mut Buffers, groups: u64, vertices: u32) {
    lay_out_vertices(arena, buffers, groups, vertices);
    buffers[Buffer::Primitives] = arena.bindable(groups, GROUP_LANES * RECORD_BYTES);
}

/// The same, without their primitives.
fn lay_out_vertices(arena: &mut Arena, buffers: &mut Buffers, groups: u64, vertices: u32) {
    arena.dispatches(groups);
    for (buffer, records) in [(Buffer::Headers, 1), (Buffer::Vertices, vertices)] {
        buffers[buffer] = arena.bindable(groups, records * RECORD_BYTES);
    }
}

/// The records of groups, in the order in which kernels bind them.
fn group_bindings(buffers: &Buffers) -> [Region; 3] {
    [Buffer::Headers, Buffer::Vertices, Buffer::Primitives].map(|buffer| buffers[buffer])
}

/// The rounds of one step.
#[derive(Clone, Copy)]
struct Rounds {
    slots: Region,
    count: u32,
    /// The groups of each.
    capacity: u32,
    runs_per_group: u32,
}

/// How many items a step has.
enum Items {
    Known(u32),
    /// The first dword of a region, times a number.
    Counted(Region, u32),
}

impl Rounds {
    fn new(arena: &mut Arena, most_groups: u64, capacity: u32, runs_per_group: u32) -> Result<Self, Cause> {
        let count = check_rounds(most_groups.div_ceil(capacity.into()))?;
        Ok(Self { slots: arena.bindable(count.into(), Round::BYTES), count, capacity, runs_per_group })
    }

    /// One round, which has room for all.
    fn single(arena: &mut Arena, capacity: u64) -> Self {
        Self { slots: arena.bindable(1, Round::BYTES), count: 1, capacity: capacity as u32, runs_per_group: 1 }
    }

    fn shorten_to(&mut self, most_groups: u64) {
        self.count = most_groups.div_ceil(self.capacity.into()).min(self.count.into()) as u32;
    }

    /// Has the device work out every round's size.
    fn plan(&self, steps: &mut Steps, items: Items, items_per_group: u32) {
        let (number, count) = match items {
            Items::Known(number) => (number, None),
            Items::Counted(count, times) => (times, Some(count)),
        };
        let parameters =
            [number, count.is_some().into(), items_per_group, self.capacity, self.runs_per_group, self.count];
        let grid = Grid::Fixed(self.count.div_ceil(GROUP_LANES));
        steps.kernel(Kernel::Plan, grid, &parameters, &[self.slots, count.unwrap_or(self.slots)]);
    }

    fn round(&self, number: u32) -> Round {
        let region = self.slots.part(u64::from(number) * Round::BYTES, Round::BYTES);
        Round { region, most_runs: self.capacity * self.runs_per_group }
    }

    /// Each round, with the number of its first group.
    fn iter(&self) -> impl Iterator<Item = (u32, Round)> {
        (0..self.count).map(|number| (number * self.capacity, self.round(number)))
    }
}
