//! Chooses how a host's invocations run a wave's lanes, and rewrites the IR for lanes that run alone.

use super::facts::Facts;
use super::helpers::{load_for_helpers, shows_helpers, takes_derivatives};
use super::independence::lanes_are_independent;
use super::{Rewrite, copy, sharing};
use crate::ir::stage::{self, StageOp};
use crate::ir::{BlockId, Builder, Effect, Function, Input, Lanes, Op, Value};
use crate::{Capabilities, Config, Stage};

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
    /// Whether workgroups must start in the order of their ids, since one may wait for an earlier one.
    pub ordered: bool,
    /// Whether its barriers must order device memory as well as LDS.
    pub barriers_order_stores: bool,
}

/// The function that a host's invocations run, and how. That of a vertex is already for one lane.
pub(crate) fn for_host(function: Function, config: &Config, capabilities: &Capabilities) -> (Function, Plan) {
    // Vertex work reads its rings past the caches, in loops too, but nothing promises its groups any order.
    let ordered = matches!(config.stage, Stage::Compute(_)) && sharing::may_wait(&function);
    let (function, layout) = match (&config.stage, config.workgroup()) {
        (_, Some(size)) => for_workgroups(function, size.iter().product(), ordered, capabilities),
        (Stage::Pixel(_), _) if capabilities.software => for_pixels(&load_for_helpers(function)),
        (Stage::Pixel(_), _) => for_pixels(&function),
        _ => (function, Layout::Alone),
    };
    let barriers_order_stores = config.workgroup().is_some() && sharing::barriers_order_stores(&function);
    (function, Plan { layout, ordered, barriers_order_stores })
}

/// A vertex program, as a wave of one lane. One that names other lanes is left as it is: with the
/// lane's number known, those would seem to hold what it does.
pub(crate) fn for_vertices(function: Function) -> Function {
    if function
        .values()
        .any(|value| matches!(function.op(value), Op::Lanes(Lanes::Read | Lanes::Shuffle | Lanes::QuadSwizzle(_))))
    {
        return function;
    }
    let function = &function;
    let facts = Facts::new(function, BlockId::ENTRY, launched);
    copy(function, &mut Alone { function, facts, from: BlockId::ENTRY, is_whole_wave: true, given: launched })
}

/// A lane that runs alone holds a thread.
fn launched(op: Op) -> Option<bool> {
    matches!(op, Op::Input(Input::Launched)).then_some(true)
}

fn for_workgroups(function: Function, threads: u32, waits: bool, capabilities: &Capabilities) -> (Function, Layout) {
    let is_one_wave = threads <= function.wave().lanes();
    if waits
        || threads > capabilities.workgroup_invocations
        || threads > 1 && sharing::relies_on_step(&function, is_one_wave)
    {
        return (function, Layout::Subgroup);
    }
    let is_plain = |value| !matches!(function.op(value), Op::Lanes(_) | Op::Input(Input::Launched));
    if function.values().all(is_plain) {
        return (function, Layout::Alone);
    }
    let facts = Facts::new(&function, BlockId::ENTRY, |_| None);
    if !lanes_are_independent(&function, &facts) {
        return (function, Layout::Subgroup);
    }

    let alone = &mut Alone { function: &function, facts, from: BlockId::ENTRY, is_whole_wave: false, given: launched };
    (copy(&function, alone), Layout::Alone)
}

/// A quad stays together up to its last derivative, and its lanes then go their own ways.
fn for_pixels(function: &Function) -> (Function, Layout) {
    let (mut last_derivative, mut layout, mut helpers_matter) = (None, None, false);
    for value in function.values() {
        match function.op(value) {
            Op::Lanes(Lanes::Any | Lanes::QuadAny) | Op::Stage(_) => {}
            // Data-parallel moves name the lanes that they write by a constant mask.
            Op::Lanes(Lanes::Bit) if function.constant(function.args(value)[0]).is_some() => {
                last_derivative = Some(function.block_of(value));
            }
            Op::Lanes(Lanes::Shuffle | Lanes::Read) => layout = Some(Layout::WaveInQuad),
            op if takes_derivatives(op) => last_derivative = Some(function.block_of(value)),
            Op::Lanes(_) | Op::Input(Input::LaneId) => layout = layout.or(Some(Layout::Quad)),
            op => helpers_matter |= op.effect() == Effect::Writes && !matches!(op, Op::Fault(_)),
        }
    }
    let past_all = BlockId(function.blocks().len() as u32);
    let from = if layout.is_some() {
        past_all
    } else {
        last_derivative.map_or(BlockId::ENTRY, |last| after_loops(function, last))
    };
    // The host runs its helpers and drops their outputs, so they need telling apart only for stores and neighbours.
    let helpers_matter = helpers_matter || layout.is_some() || last_derivative.is_some() && shows_helpers(function);
    let given =
        |op| (!helpers_matter && matches!(op, Op::Stage(StageOp::Input(stage::Input::Helper)))).then_some(false);
    let facts = Facts::new(function, from, given);
    let function = copy(function, &mut Alone { function, facts, from, is_whole_wave: false, given });
    (function, layout.unwrap_or(if last_derivative.is_some() { Layout::Quad } else { Layout::Alone }))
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

struct Alone<'a, G> {
    function: &'a Function,
    facts: Facts<'a>,
    /// The first block in which a lane runs alone.
    from: BlockId,
    /// Whether the lane is lane 0 of a wave that has no other.
    is_whole_wave: bool,
    given: G,
}

impl<G: Fn(Op) -> Option<bool>> Rewrite for Alone<'_, G> {
    #[inline(always)]
    fn value(&mut self, builder: &mut Builder, old: Value, op: Op, args: &[Value], _: &[Value]) -> Option<Value> {
        match op {
            Op::Lanes(_) if self.function.block_of(old) < self.from => None,
            Op::Lanes(Lanes::Any | Lanes::QuadAny | Lanes::ReadFirst) => Some(args[0]),
            Op::Input(Input::LaneId) | Op::Lanes(Lanes::CountBelow { .. }) if self.is_whole_wave => {
                Some(builder.u32(0))
            }
            Op::Lanes(Lanes::Ballot) if self.is_whole_wave => {
                let [one, zero] = [1, 0].map(|bits| builder.bits(self.function.ty(old), bits));
                Some(builder.select(args[0], one, zero))
            }
            Op::Lanes(Lanes::Bit) if self.is_whole_wave => {
                let first = builder.and_imm(args[0], 1);
                Some(builder.nonzero(first))
            }
            _ => (self.given)(op).map(|truth| builder.bool(truth)),
        }
    }

    fn truth(&self, old: Value, block: BlockId, toward: Option<BlockId>) -> Option<bool> {
        match toward {
            Some(target) => self.facts.truth(old, &self.facts.between(block, target)?),
            None => self.facts.truth(old, self.facts.within(block)?),
        }
    }
}
