//! Stores that need less ordering than others.
//!
//! Drivers compile the counters of queries into every vertex program: an atomic addition, behind a branch on a bit of
//! user data. While the bit is clear that is no write, and has no span. While it is set, additions whose results
//! nothing reads give the same sum in any order, so draws need no barrier between them.

use super::exact::{Graph, Reg};
use super::rewrite::Plan;
use super::types::{Binding, ByteRange};
use crate::ir::access::Action;
use crate::ir::{Alu, BlockId, Function, Op, Terminator};
use crate::isa::Atomic;

/// The most blocks before a store in which a switch is looked for.
const MAX_DEPTH: usize = 16;
/// The most sets of switches that a binding's stores may lie behind.
const MAX_PATHS: usize = 8;

/// A branch on user data, and which way it goes to a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Switch {
    condition: Reg,
    taken_if: bool,
}

/// What is known of all the stores through one binding.
#[derive(Debug, Hash)]
pub(super) struct Stores {
    binding: u16,
    /// The sets of switches that lead to them. An empty set is always on.
    paths: Vec<Vec<Switch>>,
    /// Whether the binding has loads too.
    is_loaded: bool,
    /// As [`Binding::only_adds`].
    only_adds: bool,
}

/// The switches that control must pass to reach `block`.
fn switches_before(function: &Function, graph: &mut Graph, mut block: BlockId) -> Vec<Switch> {
    let mut found = Vec::new();
    for _ in 0..MAX_DEPTH {
        if let [source] = *function.block(block).predecessors
            && let Terminator::Branch { condition, then, .. } = function.block(source).terminator
        {
            let negated = function.operands_of(condition, Alu::Not);
            let known = graph.exact(negated.map_or(condition, |[plain]| plain));
            if let Some([condition, _]) = known.filter(|&[known, _]| !graph.reads_memory(known)) {
                found.push(Switch { condition, taken_if: (then == block) != negated.is_some() });
            }
        }
        block = function.block(block).dominator;
        if block == BlockId::ENTRY {
            break;
        }
    }
    found
}

/// Finds the bindings of a planned function that have such stores, and has the graph work out their switches.
pub(super) fn find(function: &Function, graph: &mut Graph, plans: &[Plan], bindings: usize) -> Vec<Stores> {
    let new = |binding| Stores { binding, paths: Vec::new(), is_loaded: false, only_adds: true };
    let (mut all, mut additions): (Vec<_>, _) = ((0..bindings as u16).map(new).collect(), Vec::new());
    for value in function.values() {
        let (Plan::Bound { binding, .. }, Op::Access(op)) = (plans[value.index()], function.op(value)) else {
            continue;
        };
        let (Some(transfer), stores) = (op.transfer(), &mut all[usize::from(binding)]) else { continue };
        match transfer.action {
            Action::Atomic { op: Atomic::Add | Atomic::Sub, wide: false } => additions.push((value, binding)),
            _ => stores.only_adds = false,
        }
        if !transfer.action.writes() {
            stores.is_loaded = true;
        } else if !stores.is_always_on() {
            let is_full = stores.paths.len() == MAX_PATHS;
            let path = if is_full { Vec::new() } else { switches_before(function, graph, function.block_of(value)) };
            if path.is_empty() {
                stores.paths.clear();
            }
            if !stores.paths.contains(&path) {
                stores.paths.push(path);
            }
        }
    }
    if !additions.is_empty() {
        let mut is_used = vec![false; function.value_count()];
        function.for_each_use(|value, _| is_used[value.index()] = true);
        for (value, binding) in additions {
            all[usize::from(binding)].only_adds &= !is_used[value.index()];
        }
    }
    all.retain(|stores| !stores.paths.is_empty() && (stores.only_adds || !stores.is_always_on()));
    all.iter_mut().flat_map(Stores::conditions).for_each(|condition| graph.need(&[*condition]));
    all
}

impl Stores {
    fn is_always_on(&self) -> bool {
        self.paths.first().is_some_and(Vec::is_empty)
    }

    /// The registers that its switches test.
    pub fn conditions(&mut self) -> impl Iterator<Item = &mut Reg> {
        self.paths.iter_mut().flatten().map(|switch| &mut switch.condition)
    }

    /// Tells its binding among those of one run. `words` are the trace's registers.
    #[inline]
    pub fn apply(&self, words: &[u32], bindings: &mut [Binding]) {
        let binding = &mut bindings[usize::from(self.binding)];
        let is_on = |switch: &Switch| (words[usize::from(switch.condition)] != 0) == switch.taken_if;
        binding.only_adds = self.only_adds;
        if !self.paths.iter().any(|path| path.iter().all(is_on)) {
            binding.written = ByteRange::default();
            if !self.is_loaded {
                binding.read = ByteRange::default();
            }
        }
    }
}
