//! Loops: the budget that they spend from, and the loops that only drivers' quirks need.

use rspirv::spirv::{LoopControl, Op, Scope, StorageClass};
use smallvec::SmallVec;

use super::buffers::{CheckedAddress, Element, Offset};
use super::coherence::Caching;
use super::emitter::{Emitter, Made};
use super::module::Id;
use crate::abi::{Argument, FaultKind, LOOP_BUDGET, Pointer, ZEROS};
use crate::error::Result;
use crate::ir::{self, BlockId, Function, Memory, Space, Value};
use crate::passes::Layout;
use crate::quirks::Quirks;

/// The most accesses inside a program's loops that are written out for each lane.
const MAX_UNROLLED_IN_LOOPS: usize = 32;

/// The labels that leave and continue a loop.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub merge: Id,
    pub latch: Id,
}

/// Whether a host with [`Quirks::SERIAL_ACCESSES`] makes a loop of its own for an operation, which is slow to compile.
fn is_costly(op: ir::Op) -> bool {
    match op {
        ir::Op::Load(Memory { space, .. }) | ir::Op::Store(Memory { space, .. }) => space != Space::Scratch,
        _ => matches!(op, ir::Op::Atomic(..) | ir::Op::Image(_) | ir::Op::Fault(_)),
    }
}

/// For each block, whether its accesses are written once, in a loop over the invocation's lanes.
///
/// Such a host's compile time grows with the square of the accesses. But it also counts those
/// loops' rounds against its limit, so a few accesses inside the program's own loops are left out.
pub(super) fn rolled_blocks(function: &Function) -> Vec<bool> {
    let in_loop = function.blocks_in_loops();
    let repeats = |value: &Value| in_loop[function.block_of(*value).index()] && !function.is_uniform(*value);
    let many = function.values().filter(repeats).filter(|&value| is_costly(function.op(value))).count();
    in_loop.into_iter().map(|in_loop| !in_loop || many > MAX_UNROLLED_IN_LOOPS).collect()
}

impl Emitter<'_> {
    /// A loop of the program. `body` says whether control runs off its end.
    pub(super) fn budgeted_loop(&mut self, body: impl FnOnce(&mut Self, Loop) -> Result<bool>) -> Result<()> {
        let (types, budget, zero) = (self.types, self.budget(), self.u32(0));
        self.repeat(LoopControl::NONE, body, |e| {
            let before = e.op(Op::Load, types.u32, &[budget]);
            let left = e.with_constant(Op::ISub, before, 1);
            e.statement(Op::Store, &[budget, left]);
            e.op(Op::SGreaterThan, types.bool, &[left, zero])
        })?;
        // A host that cuts loops nests all that follows a return, and its nesting has a limit. So there the
        // program runs on, and is checked once at its end.
        if !self.has(Quirks::CUTS_LOOPS) {
            let (is_spent, code) = (self.budget_is_spent(), self.u32(FaultKind::LoopBudget as u32));
            self.return_if(is_spent, |e| e.report(code));
        }
        Ok(())
    }

    /// The function that runs `program` and then, on a host that cuts loops, checks that no loop was cut.
    ///
    /// Such a host ends every loop after one round once a shader has gone round some number of
    /// times in all. So one more loop, whose count the compiler cannot know, tells.
    ///
    /// An invocation that starts after a fault gets no budget, or a large endless grid would take days.
    pub(super) fn checked(&mut self, program: Id) -> Result<Id> {
        const ROUNDS: u32 = 4;
        let source = self.function;
        let may_skip = |value| source.op(value) == ir::Op::Barrier && source.block_of(value) != BlockId::ENTRY;
        let lingers = self.has(Quirks::ENDS_WORKGROUPS_EARLY) && source.values().any(may_skip);
        let lingering = if lingers { self.host_workgroup() } else { None };
        if lingering.is_none() && !(self.has_loops && self.has(Quirks::CUTS_LOOPS)) {
            return Ok(program);
        }
        let (types, function) = (self.types, self.begin_function());
        let halves = [Argument::Low, Argument::High].map(|half| self.load_argument(half(Pointer::FaultWord)));
        let address = self.pack(halves);
        let earlier = self.load_from(CheckedAddress { address, valid: None }, Element::WORD, Caching::Coherent);
        let (is_first, budget) = (self.with_constant(Op::IEqual, earlier, 0), self.budget());
        let [full, none] = [LOOP_BUDGET, 0].map(|rounds| self.u32(rounds));
        let mut granted = self.op(Op::Select, types.u32, &[is_first, full, none]);
        if self.has(Quirks::HELPERS_LOAD_ZERO) {
            let is_running = self.is_running(is_first);
            granted = self.op(Op::IMul, types.u32, &[granted, is_running]);
        }
        self.statement(Op::Store, &[budget, granted]);
        match lingering {
            Some(size) => self.call_and_linger(program, size.iter().product())?,
            None => _ = self.op(Op::FunctionCall, types.void, &[program]),
        }
        let zero = self.with_constant(Op::BitwiseAnd, halves[0], 1);
        let limit = self.with_constant(Op::IAdd, zero, ROUNDS);
        let rounds = self.count_to(limit, |_, _| Ok(()))?;
        let (is_cut, is_spent) = (self.with_constant(Op::INotEqual, rounds, ROUNDS), self.budget_is_spent());
        let codes = [FaultKind::LoopBudget, FaultKind::LoopCut].map(|kind| self.u32(kind as u32));
        let code = self.op(Op::Select, types.u32, &[is_spent, codes[0], codes[1]]);
        let failed = self.op(Op::LogicalOr, types.bool, &[is_cut, is_spent]);
        let reports = self.op(Op::LogicalAnd, types.bool, &[failed, is_first]);
        self.when(Some(reports), |e| e.store_to(address, code, Element::WORD, Caching::Coherent));
        self.end_function();
        Ok(function)
    }

    /// 1 if loads work in the invocation or its quad, and 0 in one that only fills up a vector.
    /// The load stands under a `condition`, since outside every branch the host makes one for all lanes.
    fn is_running(&mut self, condition: Id) -> Id {
        let halves = [Argument::Low, Argument::High].map(|half| self.load_argument(half(Pointer::Zeros)));
        let zeros = self.pack(halves);
        let address = self.offset_by(zeros, 4 * (ZEROS.len() as u32 - 1));
        let load =
            |e: &mut Self| e.load_from(CheckedAddress { address, valid: None }, Element::WORD, Caching::Coherent);
        let one = self.or_zero(Some(condition), self.types.u32, load);
        if matches!(self.plan.layout, Layout::Quad | Layout::WaveInQuad) { self.or_among(one, 4) } else { one }
    }

    /// Runs `program`, then meets the others' barriers until all the workgroup's `invocations` have
    /// run it: see [`Quirks::ENDS_WORKGROUPS_EARLY`].
    fn call_and_linger(&mut self, program: Id, invocations: u32) -> Result<()> {
        let (types, [scope, zero, one]) = (self.types, [Scope::Workgroup as u32, 0, 1].map(|n| self.u32(n)));
        let ended = self.global(StorageClass::Workgroup, types.u32);
        self.statement(Op::AtomicStore, &[ended, scope, zero, zero]);
        self.barrier();
        self.op(Op::FunctionCall, types.void, &[program]);
        self.op(Op::AtomicIAdd, types.u32, &[ended, scope, zero, one]);
        let meet = |e: &mut Self, _| {
            e.barrier();
            Ok(true)
        };
        self.repeat(LoopControl::DONT_UNROLL, meet, |e| {
            let count = e.op(Op::AtomicLoad, types.u32, &[ended, scope, zero]);
            e.with_constant(Op::ULessThan, count, invocations)
        })
    }

    /// Whether `value`, in `block`, is written by [`Self::roll`].
    pub(super) fn is_rolled(&self, value: Value, block: BlockId) -> bool {
        self.rolled.get(block.index()) == Some(&true) && self.copies(value) > 2 && is_costly(self.function.op(value))
    }

    /// Writes one instruction in a loop over the invocation's lanes, and gives each lane's result.
    pub(super) fn roll(
        &mut self,
        value: Value,
        instruction: impl FnOnce(&mut Self) -> Result<Option<Made>>,
    ) -> Result<SmallVec<[Id; 16]>> {
        let (function, slots) = (self.function, self.slots);
        let mut operands: SmallVec<[Value; 8]> = function.args(value).into();
        operands.push(Offset::of(function, operands[0]).root);
        operands.retain(|operand| !function.is_uniform(*operand));
        operands.sort_unstable();
        operands.dedup();
        let (ty, count) = (self.type_of(function.ty(value)), self.u32(slots));
        let results = if function.ty(value) == ir::Type::Void { 0 } else { slots };
        let queue: SmallVec<[Id; 16]> = (0..results).map(|_| self.local(ty)).collect();
        self.slot = 0;
        self.count_to(count, |e, slot| {
            let chosen: SmallVec<[Id; 8]> = operands.iter().map(|&operand| e.choose(operand, slot)).collect();
            if let Some(Made::Bits(result)) = e.standing_in(&operands, &chosen, instruction)? {
                // Each result moves up the queue until it is in its lane's place.
                for (index, &place) in queue.iter().enumerate() {
                    let next = queue.get(index + 1).map_or(result, |&behind| e.op(Op::Load, ty, &[behind]));
                    e.statement(Op::Store, &[place, next]);
                }
            }
            Ok(())
        })?;
        Ok(queue.into_iter().map(|place| self.op(Op::Load, ty, &[place])).collect())
    }

    /// A value in the lane whose slot is known only at run time.
    fn choose(&mut self, value: Value, slot: Id) -> Id {
        let (ty, first) = (self.type_of(self.function.ty(value)), self.bits_in(value, 0));
        (1..self.slots).fold(first, |others, own| {
            let (is_it, its) = (self.with_constant(Op::IEqual, slot, own), self.bits_in(value, own));
            self.op(Op::Select, ty, &[is_it, its, others])
        })
    }

    /// Runs `body` for each number below `limit`, which is not zero, and gives how often it ran.
    fn count_to(&mut self, limit: Id, body: impl FnOnce(&mut Self, Id) -> Result<()>) -> Result<Id> {
        let (types, zero) = (self.types, self.u32(0));
        let counter = self.local(types.u32);
        self.statement(Op::Store, &[counter, zero]);
        let round = |e: &mut Self, _| {
            let index = e.op(Op::Load, types.u32, &[counter]);
            body(e, index).map(|()| true)
        };
        self.repeat(LoopControl::DONT_UNROLL, round, |e| {
            let index = e.op(Op::Load, types.u32, &[counter]);
            let next = e.with_constant(Op::IAdd, index, 1);
            e.statement(Op::Store, &[counter, next]);
            e.op(Op::ULessThan, types.bool, &[next, limit])
        })?;
        Ok(self.op(Op::Load, types.u32, &[counter]))
    }

    /// Runs `body`, and goes round for as long as `again` is true after it.
    fn repeat(
        &mut self,
        control: LoopControl,
        body: impl FnOnce(&mut Self, Loop) -> Result<bool>,
        again: impl FnOnce(&mut Self) -> Id,
    ) -> Result<()> {
        let (header, first, this) = (self.id(), self.id(), Loop { merge: self.id(), latch: self.id() });
        self.has_loops = true;
        self.statement(Op::Branch, &[header]);
        self.label(header);
        self.statement(Op::LoopMerge, &[this.merge, this.latch, control.bits()]);
        self.statement(Op::Branch, &[first]);
        self.label(first);
        if self.nested(|e| body(e, this))? {
            self.statement(Op::Branch, &[this.latch]);
        }
        self.label(this.latch);
        let again = again(self);
        self.statement(Op::BranchConditional, &[again, header, this.merge]);
        self.label(this.merge);
        Ok(())
    }

    /// The variable that holds how many rounds the invocation has left.
    fn budget(&mut self) -> Id {
        let (word, full) = (self.types.u32, self.u32(LOOP_BUDGET));
        self.once(Op::LoopMerge, &[], |module| module.private(word, full))
    }

    fn budget_is_spent(&mut self) -> Id {
        let (types, budget, zero) = (self.types, self.budget(), self.u32(0));
        let left = self.op(Op::Load, types.u32, &[budget]);
        self.op(Op::SLessThanEqual, types.bool, &[left, zero])
    }
}
