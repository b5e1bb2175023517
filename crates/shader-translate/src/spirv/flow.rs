//! Control flow, and the choice of code for each instruction.

use rspirv::spirv::Op as Spv;

use super::buffers::Element;
use super::coherence::{Caching, Unordered};
use super::emitter::{Emitter, Hoisted, Made};
use super::loops::Loop;
use super::module::Id;
use super::{image, stage};
use crate::abi::Pointer;
use crate::error::{Error, Result};
use crate::ir::stage::{Input, StageOp};
use crate::ir::{BlockId, Effect, Op, Type, Value};
use crate::passes::{Node, Structure};

struct Walk<'a> {
    structure: &'a Structure,

    innermost: Option<Loop>,
}

impl Emitter<'_> {
    /// Writes the whole function.
    pub(super) fn body(&mut self) -> Result<()> {
        let structure = Structure::of(self.function);
        self.launch();
        let mut walk = Walk { structure: &structure, innermost: None };
        let nodes = match &structure.nodes[..] {
            [nodes @ .., Node::Return] => nodes,
            nodes => nodes,
        };
        self.nodes(nodes, &mut walk).map(drop)
    }

    /// Stores a fault's code in the fault word.
    pub(super) fn report(&mut self, code: Id) {
        let address = self.address(Pointer::FaultWord);
        self.store_to(address, code, Element::WORD, Caching::Coherent);
    }

    /// Writes some nodes, and says whether control runs off their end.
    fn nodes(&mut self, nodes: &[Node], walk: &mut Walk) -> Result<bool> {
        for node in nodes {
            match (node, walk.innermost) {
                (&Node::Block(block), _) => self.block(block, walk)?,
                (&Node::Edge { source, target }, _) => self.edge(source, target),
                (Node::Aim(block), _) if walk.structure.is_noted[block.index()] => {
                    let operands = [self.aim(), self.u32(block.0)];
                    self.statement(Spv::Store, &operands);
                }
                (Node::Aim(_), _) => {}
                (Node::If { condition, sides }, _) => {
                    let condition = self.bits_in(*condition, 0);
                    self.selection(condition, [&sides[0], &sides[1]], walk)?;
                }
                (Node::Guard(block, body), _) => {
                    let (word, variable) = (self.types.u32, self.aim());
                    let aim = self.op(Spv::Load, word, &[variable]);
                    let condition = self.with_constant(Spv::IEqual, aim, block.0);
                    self.selection(condition, [body, &[]], walk)?;
                }
                (Node::Loop(body), outer) => {
                    self.budgeted_loop(|e, inner| {
                        walk.innermost = Some(inner);
                        e.nodes(body, walk)
                    })?;
                    walk.innermost = outer;
                }
                (Node::Break, Some(inner)) => {
                    self.statement(Spv::Branch, &[inner.merge]);
                    return Ok(false);
                }
                (Node::Continue, Some(inner)) => {
                    self.statement(Spv::Branch, &[inner.latch]);
                    return Ok(false);
                }
                (Node::Return | Node::Break | Node::Continue, _) => {
                    self.statement(Spv::Return, &[]);
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn aim(&mut self) -> Id {
        let word = self.types.u32;
        self.hoist(Hoisted::Next, |e| e.variable(word))
    }

    fn selection(&mut self, condition: Id, sides: [&[Node]; 2], walk: &mut Walk) -> Result<()> {
        let (labels, merge) = ([self.id(), self.id()], self.id());
        self.statement(Spv::SelectionMerge, &[merge, 0]);
        self.statement(Spv::BranchConditional, &[condition, labels[0], labels[1]]);
        for (label, side) in labels.into_iter().zip(sides) {
            self.label(label);
            if self.nested(|e| e.nodes(side, walk))? {
                self.statement(Spv::Branch, &[merge]);
            }
        }
        self.label(merge);
        Ok(())
    }

    /// Runs `last` and returns, if a condition holds.
    pub(super) fn return_if(&mut self, condition: Id, last: impl FnOnce(&mut Self)) {
        self.when(Some(condition), |e| {
            last(e);
            e.statement(Spv::Return, &[]);
            let unreachable = e.id();
            e.label(unreachable);
        });
    }

    fn edge(&mut self, source: BlockId, target: BlockId) {
        let function = self.function;
        let side = function.predecessor_index(source, target);
        for &phi in function.phis(target) {
            for slot in 0..self.copies(phi) {
                self.slot = slot;
                let operands = [self.phi_variable(phi), self.bits(function.args(phi)[side])];
                self.statement(Spv::Store, &operands);
            }
        }
    }

    fn block(&mut self, id: BlockId, walk: &Walk) -> Result<()> {
        let contents = self.function.contents(id);
        self.unordered = Unordered::Stores;
        for (index, &value) in contents.iter().enumerate() {
            match self.function.op(value) {
                Op::Const(_) => {}
                Op::Alu(op) => {
                    self.current = value;
                    for slot in 0..self.copies(value) {
                        self.slot = slot;
                        let result = self.alu(op, self.function.ty(value), self.function.args(value));
                        self.record(value, result, walk);
                    }
                }
                Op::Load(_) if self.is_defined(value) => {}
                op @ Op::Load(_) if let Some(batch) = self.batch(&contents[index..]) => {
                    self.keep_in_step(op);
                    for (&(load, _), result) in batch.iter().zip(self.load_batch(&batch)) {
                        self.record(load, Made::Bits(result), walk);
                    }
                }
                op => {
                    self.keep_in_step(op);
                    self.has_lane = if op.effect() == Effect::Writes { self.invocation_has_lane() } else { None };
                    if self.is_rolled(value, id) {
                        self.in_a_loop(value, op, walk)?;
                    } else {
                        self.in_each_lane(value, op, walk)?;
                    }
                    self.has_lane = None;
                }
            }
        }
        Ok(())
    }

    fn in_a_loop(&mut self, value: Value, op: Op, walk: &Walk) -> Result<()> {
        for (slot, result) in (0..).zip(self.roll(value, |e| e.instruction(value, op))?) {
            self.slot = slot;
            self.record(value, Made::Bits(result), walk);
        }
        Ok(())
    }

    fn in_each_lane(&mut self, value: Value, op: Op, walk: &Walk) -> Result<()> {
        for slot in 0..self.copies(value) {
            (self.current, self.slot) = (value, slot);
            if let Some(result) = self.instruction(value, op)? {
                self.record(value, result, walk);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn record(&mut self, value: Value, result: Made, walk: &Walk) {
        self.define(value, result);
        if walk.structure.escapes[value.index()] {
            self.keep(value);
        }
    }

    fn instruction(&mut self, value: Value, op: Op) -> Result<Option<Made>> {
        let (args, ty) = (self.function.args(value), self.function.ty(value));
        let bits = match op {
            Op::Phi => {
                let (ty, variable) = (self.type_of(ty), self.phi_variable(value));
                Some(self.op(Spv::Load, ty, &[variable]))
            }
            Op::Input(input) => Some(self.input(input)),
            Op::Extract(index) => {
                let (word, words) = (self.types.u32, self.bits(args[0]));
                Some(self.op(Spv::CompositeExtract, word, &[words, index.into()]))
            }
            Op::Lanes(op) => Some(self.lanes(op, args)?),
            Op::Load(memory) => Some(self.load(value, memory)),
            Op::Atomic(space, op) => Some(self.atomic(space, op, args)?),
            Op::Image(op) => image::emit(self, op, args)?,
            // Only an invocation's first lane holds a pixel.
            Op::Stage(StageOp::Input(Input::Helper)) if self.slot > 0 => Some(self.bool(true)),
            Op::Stage(op) if self.slot > 0 && op.effect() == Effect::Writes && self.config.stage.mesh().is_none() => {
                None
            }
            Op::Stage(op) => stage::emit(self, op, args)?,
            Op::Const(_) | Op::Alu(_) | Op::Access(_) => {
                return Err(Error::unsupported("an access that was not specialised"));
            }
            Op::Store(_) | Op::Barrier | Op::Fence | Op::Fault(_) => {
                self.effect(op, args);
                None
            }
        };
        Ok(bits.filter(|_| ty != Type::Void).map(Made::Bits))
    }

    fn effect(&mut self, op: Op, args: &[Value]) {
        match op {
            Op::Store(memory) => self.store(memory, args),
            Op::Fault(kind) => {
                let code = self.u32(kind as u32);
                self.masked(args[0], |e| e.report(code));
            }
            Op::Barrier => self.barrier(),
            _ => self.fence(),
        }
    }
}
