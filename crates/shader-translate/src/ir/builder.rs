//! Builds a [`Function`], folding and sharing values as they are made.

use std::ops::Deref;

use smallvec::{SmallVec, smallvec};

use super::fold::commutes;
use super::table::Table;
use super::{Alu, Block, BlockId, Effect, Function, Instruction, Op, Terminator, Type, Value, WaveSize};

/// Where a block stands in the dominator tree.
#[derive(Clone, Copy)]
struct Dominance {
    parent: BlockId,
    /// An ancestor, chosen so that any ancestor is reached in a logarithmic number of steps.
    skip: BlockId,
    depth: u32,
}

/// Appends instructions to a function. It reads as the [`Function`] built so far.
pub struct Builder {
    function: Function,
    current: BlockId,
    dominance: Vec<Dominance>,
    known: Table,
    /// The constants that were last asked for, by their low bits.
    recent: [Value; 64],
    /// The system buffer and the offset in it that stand for LDS.
    pub(super) lds_home: Option<(u8, Value)>,
    pub(super) fold_depth: u8,
}

impl Deref for Builder {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        &self.function
    }
}

/// An edge whose target does not exist yet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edge {
    pub from: BlockId,
    /// Which side of a branch it is; `None` for a jump.
    pub side: Option<bool>,
}

impl Builder {
    /// Starts a function at its entry block, with room for about `capacity` values.
    pub fn new(wave: WaveSize, capacity: usize) -> Self {
        let function = Function {
            wave,
            instructions: Vec::with_capacity(capacity),
            args: Vec::with_capacity(2 * capacity),
            blocks: Vec::new(),
        };
        let known = Table::new(capacity);
        let (current, recent) = (BlockId::ENTRY, [Value(0); 64]);
        let mut builder =
            Self { function, current, dominance: Vec::new(), known, recent, lds_home: None, fold_depth: 0 };
        builder.begin_block(&[]);
        // The first value is a constant, so that `recent` starts with nothing but constants.
        builder.share(Op::Const(0), Type::B32, &[]);
        builder
    }

    /// The value of `op` on `args`: a simpler or an earlier value if there is one, or else a new
    /// instruction of type `ty`.
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if let Op::Const(bits) = op {
            return self.bits(ty, bits);
        }
        if let Some(value) = self.fold(op, ty, args) {
            return value;
        }
        if matches!(op, Op::Alu(_)) || op.effect() == Effect::Pure {
            self.share(op, ty, args)
        } else {
            self.append(op, ty, args)
        }
    }

    /// A constant of any type, from as many of the bits as fit.
    #[inline]
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.ones();
        let place = (bits.wrapping_add(ty.ones()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize;
        let recent = self.recent[place];
        if self.constant(recent) != Some(bits) || self.ty(recent) != ty {
            self.recent[place] = self.share(Op::Const(bits), ty, &[]);
        }
        self.recent[place]
    }

    /// Runs one of two pieces of code, by a Bool that is the same in every lane, and gives the
    /// values of the one that ran.
    pub fn if_else<const N: usize>(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> [Value; N],
        otherwise: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        if let Some(bits) = self.constant(condition) {
            return if bits != 0 { then(self) } else { otherwise(self) };
        }
        let [taken, skipped] = self.branch(condition);
        self.begin_block(&[taken]);
        let first = then(self);
        let first_edge = self.jump();
        self.begin_block(&[skipped]);
        let second = otherwise(self);
        let second_edge = self.jump();
        self.begin_block(&[first_edge, second_edge]);
        std::array::from_fn(|i| if first[i] == second[i] { first[i] } else { self.phi_of(&[first[i], second[i]]) })
    }

    /// Runs `body` at least once. It gets the loop's values and gives their next ones, with a Bool
    /// that says whether to go round again and is the same in every lane. Returns the last values.
    pub fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let entry = self.jump();
        let header = self.begin_block(&[entry]);
        let phis = initial.map(|value| self.phi(header, self.ty(value), false));
        let (next, again) = body(self, phis);
        let [back, out] = self.branch(again);
        self.link(back, header);
        for i in 0..N {
            self.set_phi_args(phis[i], &[initial[i], next[i]]);
        }
        self.begin_block(&[out]);
        next
    }

    /// Ends the wave unless a Bool, which is the same in every lane, is true.
    pub fn return_unless(&mut self, condition: Value) {
        if self.constant(condition) != Some(1) {
            let [onward, out] = self.branch(condition);
            self.begin_block(&[out]);
            self.begin_block(&[onward]);
        }
    }

    /// Sends every later LDS access to a system buffer, from `base` on.
    pub fn place_lds(&mut self, system_buffer: u8, base: Value) {
        self.lds_home = Some((system_buffer, base));
    }

    /// Removes what is unused, works out which values are uniform, and gives the function.
    pub fn finish(self) -> Function {
        let mut function = self.function;
        if function.blocks.iter().all(|block| block.phis.is_empty()) {
            function.remove_dead_values();
            return function;
        }
        function.remove_trivial_phis();
        function.remove_dead_values();
        function.find_uniform_values();
        function
    }

    /// The block that instructions are appended to.
    pub(crate) fn current_block(&self) -> BlockId {
        self.current
    }

    /// Starts a block that these edges lead to. Only back edges may be linked to it later.
    pub(crate) fn begin_block(&mut self, edges: &[Edge]) -> BlockId {
        let block = BlockId(self.function.blocks.len() as u32);
        let parent = edges.iter().map(|edge| edge.from).reduce(|a, b| self.common_dominator(a, b));
        self.function.blocks.push(Block {
            dominator: parent.unwrap_or(block),
            predecessors: SmallVec::new(),
            phis: Vec::new(),
            body: Vec::with_capacity(16),
            terminator: Terminator::Return,
        });
        self.dominance.push(parent.map_or(Dominance { parent: block, skip: block, depth: 0 }, |parent| {
            let above = self.dominance[parent.index()];
            let skipped = self.dominance[above.skip.index()];
            let even = above.depth - skipped.depth == skipped.depth - self.dominance[skipped.skip.index()].depth;
            Dominance { parent, skip: if even { skipped.skip } else { parent }, depth: above.depth + 1 }
        }));
        for &edge in edges {
            self.link(edge, block);
        }
        self.current = block;
        block
    }

    /// Ends the current block with a jump.
    fn jump(&self) -> Edge {
        Edge { from: self.current, side: None }
    }

    /// Ends the current block with a branch, and gives its true and false edges.
    fn branch(&mut self, condition: Value) -> [Edge; 2] {
        let from = self.current;
        self.function.blocks[from.index()].terminator = Terminator::Branch { condition, then: from, otherwise: from };
        [true, false].map(|side| Edge { from, side: Some(side) })
    }

    /// Ends the current block, and gives the edges that may be taken, each with its target: the
    /// first target's if `condition` is true or absent, and the second's if it is false.
    pub(crate) fn fork<T: Copy>(&mut self, condition: Option<Value>, targets: [T; 2]) -> SmallVec<[(Edge, T); 2]> {
        let [then, otherwise] = targets;
        let Some(condition) = condition else { return smallvec![(self.jump(), then)] };
        match (self.constant(condition), self.operands_of(condition, Alu::Not)) {
            (Some(truth), _) => smallvec![(self.jump(), if truth != 0 { then } else { otherwise })],
            (_, Some([opposite])) => self.branch(opposite).into_iter().zip([otherwise, then]).collect(),
            _ => self.branch(condition).into_iter().zip(targets).collect(),
        }
    }

    /// Makes an edge lead to `target`.
    pub(crate) fn link(&mut self, edge: Edge, target: BlockId) {
        self.function.blocks[target.index()].predecessors.push(edge.from);
        match (&mut self.function.blocks[edge.from.index()].terminator, edge.side) {
            (Terminator::Branch { then, .. }, Some(true)) => *then = target,
            (Terminator::Branch { otherwise, .. }, Some(false)) => *otherwise = target,
            (terminator, _) => *terminator = Terminator::Jump(target),
        }
    }

    /// Adds a phi whose operands are set later. `uniform` promises that they will all be.
    pub(crate) fn phi(&mut self, block: BlockId, ty: Type, uniform: bool) -> Value {
        let value = Value(self.function.instructions.len() as u32);
        self.function.instructions.push(Instruction {
            op: Op::Phi,
            ty,
            uniform,
            possible: u32::MAX,
            block,
            first_arg: 0,
            arg_count: 0,
        });
        self.function.blocks[block.index()].phis.push(value);
        value
    }

    /// Adds a phi to the current block, which no back edge leads to.
    pub(crate) fn phi_of(&mut self, args: &[Value]) -> Value {
        let phi = self.phi(self.current, self.ty(args[0]), args.iter().all(|&arg| self.is_uniform(arg)));
        self.set_phi_args(phi, args);
        let possible = args.iter().fold(0, |bits, &arg| bits | self.possible_bits(arg));
        self.function.instructions[phi.index()].possible = possible as u32;
        phi
    }

    /// Promises that a loop's phi is a sum of numbers that have only these bits, so that its low bits are zero.
    pub(crate) fn promise_multiple(&mut self, phi: Value, bits: u32) {
        self.function.instructions[phi.index()].possible = bits | bits.wrapping_neg();
    }

    /// Gives a phi its operands.
    pub(crate) fn set_phi_args(&mut self, phi: Value, args: &[Value]) {
        let instruction = &mut self.function.instructions[phi.index()];
        instruction.first_arg = self.function.args.len() as u32;
        instruction.arg_count = args.len() as u32;
        self.function.args.extend_from_slice(args);
    }

    /// Whether every path to `block` passes through `dominator`.
    #[inline]
    pub(crate) fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        dominator == block
            || dominator == BlockId::ENTRY
            || self.ancestor(block, self.dominance[dominator.index()].depth) == dominator
    }

    fn ancestor(&self, mut block: BlockId, depth: u32) -> BlockId {
        loop {
            let node = self.dominance[block.index()];
            if node.depth <= depth {
                return block;
            }
            block = if self.dominance[node.skip.index()].depth >= depth { node.skip } else { node.parent };
        }
    }

    fn common_dominator(&self, a: BlockId, b: BlockId) -> BlockId {
        let depth = self.dominance[a.index()].depth.min(self.dominance[b.index()].depth);
        let (mut a, mut b) = (self.ancestor(a, depth), self.ancestor(b, depth));
        while a != b {
            let (x, y) = (self.dominance[a.index()], self.dominance[b.index()]);
            (a, b) = if x.skip == y.skip { (x.parent, y.parent) } else { (x.skip, y.skip) };
        }
        a
    }

    /// The earlier value of a pure operation, if one serves here, and otherwise a new one.
    fn share(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let is_it = |value: Value| {
            let same_args = match (self.args(value), args) {
                (&[a, b], &[c, d]) => (a, b) == (c, d) || (a, b) == (d, c) && matches!(op, Op::Alu(op) if commutes(op)),
                (theirs, _) => theirs == args,
            };
            same_args && self.op(value) == op && self.ty(value) == ty
        };
        let (place, known) = self.known.find(op, args, is_it);
        known.filter(|&value| self.dominates(self.block_of(value), self.current)).unwrap_or_else(|| {
            let value = self.append(op, ty, args);
            self.known.set(place, value);
            value
        })
    }

    #[inline]
    fn append(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = Value(self.function.instructions.len() as u32);
        let block = if matches!(op, Op::Const(_) | Op::Input(_)) { BlockId::ENTRY } else { self.current };
        let uniform = op.is_uniform(args.iter().all(|&arg| self.is_uniform(arg)));
        let (first_arg, arg_count) = (self.function.args.len() as u32, args.len() as u32);
        let possible = self.infer_possible_bits(op, args);
        self.function.instructions.push(Instruction { op, ty, uniform, possible, block, first_arg, arg_count });
        args.iter().for_each(|&arg| self.function.args.push(arg));
        self.function.blocks[block.index()].body.push(value);
        value
    }
}
