//! Chooses how a host's invocations run a wave's lanes.
//!
//! The IR has a wave's semantics, and running its lanes in step is always right. A faster layout is chosen only where
//! no lane can tell: neither through votes and scalars, nor through memory.

use super::alone::{Lane, run_alone};
use super::facts::Facts;
use super::hazards::{self, Hazards, Surroundings};
use super::helpers::{load_for_helpers, shows_helpers, takes_derivatives};
use super::independence::lanes_are_independent;
use super::sharing::{self, Sharing};
use super::{fusing, quad_lds};
use crate::capabilities::Capabilities;
use crate::config::{Options, Stage};
use crate::ir::stage::{self, StageOp};
use crate::ir::{BlockId, Effect, Function, Input, Lanes, Op};
use crate::program::Program;
use crate::quirks::Quirks;

/// Which lanes of a wave each invocation runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// One, which needs no other.
    Alone,
    /// One of a wave that holds a single quad of pixels.
    Quad,
    /// Every fourth of such a wave, for a program that also works in the lanes that hold no pixel.
    WaveInQuad,
    /// Its share of a wave that one subgroup runs in step.
    Subgroup,
}

/// How a host runs a function.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub layout: Layout,
    pub hazards: Hazards,
    /// Whether workgroups must start in the order of their ids, since one may wait for an earlier one.
    pub ordered: bool,
    /// Whether its barriers must order device memory as well as LDS.
    pub barriers_order_stores: bool,
    /// Whether invocations pass data through device memory, so that Vulkan's memory model must be told.
    pub shares_device_memory: bool,
    /// Whether a multiply-add of singles is done in double precision, to round it once.
    pub fuses_with_doubles: bool,
}

/// The function that a host's invocations run, and how. That of a vertex is already for one lane.
pub(crate) fn for_host(program: &Program, mut function: Function, options: &Options) -> (Function, Plan) {
    let (config, host) = (program.config(), &options.capabilities);
    // A mesh shader rounds as a vertex shader does, since two passes over a mesh must give the same depths.
    let is_mesh = config.stage.mesh().is_some();
    let must_fuse = !host.fuses_fma && (program.is_compute() && !is_mesh || fusing::last_bits_show(program, &function));
    if must_fuse && !host.float64 {
        function = fusing::fuse_with_integers(&function);
    }
    let sharing = Sharing::of(&function);
    let mut plan = Plan {
        layout: Layout::Alone,
        hazards: Hazards::default(),
        // Vertex work reads its rings past the caches, in loops too, but nothing promises its groups any order.
        ordered: matches!(config.stage, Stage::Compute(_)) && sharing::may_wait(&function),
        barriers_order_stores: program.is_compute() && sharing.barriers_order_stores,
        shares_device_memory: sharing.publishes,
        fuses_with_doubles: must_fuse,
    };
    if let Some(workgroup) = config.workgroup() {
        let overlaps = program.trace().overlaps(options.specialisation);
        let stores_to_rings = matches!(config.stage, Stage::Geometry(_));
        plan.hazards = hazards::find(&function, Surroundings { workgroup, overlaps, stores_to_rings });
        plan.shares_device_memory |= plan.ordered || plan.barriers_order_stores || plan.hazards.in_device_memory;
        let is_too_large = workgroup.iter().product::<u32>() > host.workgroup_invocations;
        if plan.ordered || plan.hazards.in_lds || plan.hazards.in_device_memory || is_too_large || is_mesh {
            plan.layout = Layout::Subgroup;
        } else {
            (function, plan.layout) = for_workgroups(function);
        }
    } else if matches!(config.stage, Stage::Pixel(_)) {
        (function, plan.layout) = for_pixels(function, config.lds_bytes, host);
    }
    (function, plan)
}

/// A vertex program, as a wave of one lane. One that names other lanes is left as it is: with the
/// lane's number known, those would seem to hold what it does.
pub(crate) fn for_vertices(function: Function) -> Function {
    let names_a_lane = |op| matches!(op, Op::Lanes(Lanes::Read | Lanes::Shuffle | Lanes::QuadSwizzle(_)));
    if function.values().any(|value| names_a_lane(function.op(value))) {
        return function;
    }
    run_alone(&function, Facts::new(&function, BlockId::ENTRY, launched), Lane::Only, launched)
}

/// A lane that runs alone holds a thread.
fn launched(op: Op) -> Option<bool> {
    matches!(op, Op::Input(Input::Launched)).then_some(true)
}

/// A compute program whose lanes do not meet in memory.
fn for_workgroups(function: Function) -> (Function, Layout) {
    let is_plain = |value| !matches!(function.op(value), Op::Lanes(_) | Op::Input(Input::Launched));
    if function.values().all(is_plain) {
        return (function, Layout::Alone);
    }
    let facts = Facts::new(&function, BlockId::ENTRY, |_| None);
    if !lanes_are_independent(&function, &facts) {
        return (function, Layout::Subgroup);
    }
    (run_alone(&function, facts, Lane::Any, launched), Layout::Alone)
}

/// A quad stays together up to its last derivative, and its lanes then go their own ways.
fn for_pixels(mut function: Function, lds_bytes: u32, host: &Capabilities) -> (Function, Layout) {
    if lds_bytes != 0 {
        function = quad_lds::share_lds(function);
    }
    if host.quirks.contains(Quirks::HELPERS_LOAD_ZERO) {
        function = load_for_helpers(function);
    }
    let needs = QuadNeeds::of(&function);
    let (layout, alone_from) = match (needs.throughout, needs.last_derivative) {
        (Some(layout), _) => (layout, BlockId(function.blocks().len() as u32)),
        (None, Some(last)) => (Layout::Quad, after_loops(&function, last)),
        (None, None) => (Layout::Alone, BlockId::ENTRY),
    };
    // The host runs its helpers and drops their outputs, so they need telling apart only for stores and neighbours.
    let helpers_matter =
        needs.stores || needs.throughout.is_some() || needs.last_derivative.is_some() && shows_helpers(&function);
    let given = |op| match op {
        Op::Stage(StageOp::Input(stage::Input::Helper)) if !helpers_matter => Some(false),
        _ => None,
    };
    (run_alone(&function, Facts::new(&function, alone_from, given), Lane::Any, given), layout)
}

/// What a pixel program needs of the other lanes of its quad.
#[derive(Default)]
struct QuadNeeds {
    /// The layout in which all of it must run, if it uses masks as numbers or names lanes.
    throughout: Option<Layout>,
    last_derivative: Option<BlockId>,
    stores: bool,
}

impl QuadNeeds {
    fn of(function: &Function) -> Self {
        let mut needs = Self::default();
        for value in function.values() {
            match function.op(value) {
                Op::Lanes(Lanes::Any | Lanes::QuadAny) | Op::Stage(_) | Op::Fault(_) => {}
                // Data-parallel moves name the lanes that they write by a constant mask.
                Op::Lanes(Lanes::Bit) if function.constant(function.args(value)[0]).is_some() => {
                    needs.last_derivative = Some(function.block_of(value));
                }
                Op::Lanes(Lanes::Shuffle | Lanes::Read) => needs.throughout = Some(Layout::WaveInQuad),
                op if takes_derivatives(op) => needs.last_derivative = Some(function.block_of(value)),
                Op::Lanes(_) | Op::Input(Input::LaneId) => _ = needs.throughout.get_or_insert(Layout::Quad),
                op => needs.stores |= op.effect() == Effect::Writes,
            }
        }
        needs
    }
}

/// The first block from which `last` cannot be reached again. That may be `last` itself: its votes
/// then decide only what comes after it.
fn after_loops(function: &Function, last: BlockId) -> BlockId {
    let headers = function.blocks()[..=last.index()].iter();
    let end = headers.flat_map(|block| &block.predecessors).copied().filter(|&source| source >= last).max();
    let has_quad_vote = function.body(last).iter().any(|&value| function.op(value) == Lanes::QuadAny.into());
    match end {
        Some(end) => BlockId(end.0 + 1),
        None => BlockId(last.0 + u32::from(has_quad_vote)),
    }
}
