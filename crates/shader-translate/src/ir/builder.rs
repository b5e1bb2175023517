//! Builds a [`Function`], folding and sharing values as they are made.

use std::ops::Deref;

use smallvec::{SmallVec, smallvec};

use super::finish::Aliases;
use super::fold::commutes;
use super::table::Table;
use super::{Alu, Block, BlockId, Effect, Function, Instruction, Op, Operands, Terminator, Type, Value, WaveSize};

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
    /// The instructions that stay even if nothing uses them.
    effects: Vec<Value>,
    phis: Vec<Value>,
    /// Whether some phi was made before its operands.
    has_open_phis: bool,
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
        let blocks = 4 + capacity / 16;
        let function = Function {
            wave,
            instructions: Vec::with_capacity(capacity),
            spilled: Vec::with_capacity(capacity / 2),
            blocks: Vec::with_capacity(blocks),
            order: Vec::new(),
        };
        let mut builder = Self {
            function,
            current: BlockId::ENTRY,
            dominance: Vec::with_capacity(blocks),
            known: Table::new(capacity),
            effects: Vec::with_capacity(128),
            phis: Vec::new(),
            has_open_phis: false,
            recent: [Value(0); 64],
            lds_home: None,
            fold_depth: 0,
        };
        builder.begin_block(&[]);
        // The first value is a constant, so that `recent` starts with nothing but constants.
        builder.new_bits(Type::B32, 0);
        builder
    }

    /// The value of `op` on `args`: a simpler or an earlier value if there is one, or else a new
    /// instruction of type `ty`.
    #[inline(always)]
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        match op {
            Op::Const(bits) => self.bits(ty, bits),
            Op::Alu(op) => self.alu(op, args),
            _ => self.emit_other(op, ty, args),
        }
    }

    /// Most values are made here, so there is a copy for each number of operands.
    #[inline(never)]
    pub(super) fn emit_alu<const N: usize>(&mut self, op: Alu, args: [Value; N]) -> Value {
        let ty = self.result_type(op, &args);
        self.folding(|builder| builder.fold_alu(op, ty, &args)).unwrap_or_else(|| self.share(Op::Alu(op), ty, &args))
    }

    #[inline(never)]
    fn emit_other(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.folding(|builder| builder.fold(op, ty, args)).unwrap_or_else(|| match op.effect() {
            Effect::Pure => self.share(op, ty, args),
            effect => {
                let value = self.append(op, ty, args);
                self.effects.extend((effect == Effect::Writes).then_some(value));
                value
            }
        })
    }

    /// A constant of any type, from as many of the bits as fit.
    #[inline]
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.ones();
        let place = (bits.wrapping_add(ty.ones()).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize;
        let recent = self.recent[place];
        if self.constant(recent) != Some(bits) || self.ty(recent) != ty {
            self.recent[place] = self.new_bits(ty, bits);
        }
        self.recent[place]
    }

    #[inline(never)]
    fn new_bits(&mut self, ty: Type, bits: u64) -> Value {
        self.share(Op::Const(bits), ty, &[])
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
        let aliases = if self.has_open_phis { function.trivial_phis(self.phis) } else { Aliases::default() };
        function.place_live_values(self.effects, aliases);
        if self.has_open_phis {
            function.infer_through_phis();
        }
        if cfg!(debug_assertions)
            && let Err(invalid) = function.validate()
        {
            panic!("{invalid}\n{function}");
        }
        function
    }

    /// What `make` gives, with its instructions added to the end of an earlier block.
    #[inline(always)]
    pub(crate) fn at_end_of(&mut self, block: BlockId, make: impl FnOnce(&mut Self) -> Value) -> Value {
        let current = std::mem::replace(&mut self.current, block);
        let value = make(self);
        self.current = current;
        value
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
            terminator: Terminator::Return,
            is_loop_header: false,
            bounds: [0; 3],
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
            (_, opposite) => {
                let [taken, skipped] = self.branch(opposite.map_or(condition, |[opposite]| opposite));
                let [first, second] = if opposite.is_some() { [otherwise, then] } else { targets };
                SmallVec::from_buf([(taken, first), (skipped, second)])
            }
        }
    }

    /// Makes an edge lead to `target`.
    pub(crate) fn link(&mut self, edge: Edge, target: BlockId) {
        let block = &mut self.function.blocks[target.index()];
        block.predecessors.push(edge.from);
        block.is_loop_header |= edge.from >= target;
        match (&mut self.function.blocks[edge.from.index()].terminator, edge.side) {
            (Terminator::Branch { then, .. }, Some(true)) => *then = target,
            (Terminator::Branch { otherwise, .. }, Some(false)) => *otherwise = target,
            (terminator, _) => *terminator = Terminator::Jump(target),
        }
    }

    /// Adds a phi whose operands are set later. `uniform` promises that they will all be.
    pub(crate) fn phi(&mut self, block: BlockId, ty: Type, uniform: bool) -> Value {
        self.has_open_phis = true;
        self.add_phi(block, ty, uniform)
    }

    fn add_phi(&mut self, block: BlockId, ty: Type, uniform: bool) -> Value {
        let phi = self.at_end_of(block, |builder| builder.append(Op::Phi, ty, &[]));
        self.function.instructions[phi.index()].uniform = uniform;
        self.phis.push(phi);
        phi
    }

    /// Adds a phi to the current block, which no back edge leads to.
    pub(crate) fn phi_of(&mut self, args: &[Value]) -> Value {
        let phi = self.add_phi(self.current, self.ty(args[0]), args.iter().all(|&arg| self.is_uniform(arg)));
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
        self.function.instructions[phi.index()].operands = Operands::new(args, &mut self.function.spilled);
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
    #[inline(always)]
    fn share(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let mut search = self.known.search(op, args);
        while let Some(value) = self.known.next(&mut search) {
            let same_args = match (self.args(value), args) {
                (&[a, b], &[c, d]) => (a, b) == (c, d) || (a, b) == (d, c) && matches!(op, Op::Alu(op) if commutes(op)),
                (theirs, _) => theirs == args,
            };
            if same_args && self.op(value) == op && self.ty(value) == ty {
                if self.dominates(self.block_of(value), self.current) {
                    return value;
                }
                break;
            }
        }
        let value = self.append(op, ty, args);
        self.known.set(search, value);
        value
    }

    #[inline(always)]
    fn append(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = Value(self.function.instructions.len() as u32);
        let block = if matches!(op, Op::Const(_) | Op::Input(_)) { BlockId::ENTRY } else { self.current };
        let uniform = op.is_uniform(args.iter().fold(true, |all, &arg| all & self.is_uniform(arg)));
        let (possible, samples) = match ty {
            Type::Bool => (1, self.infer_samples(value, op, args)),
            _ => (self.infer_possible_bits(op, args), 0),
        };
        let operands = Operands::new(args, &mut self.function.spilled);
        self.function.instructions.push(Instruction { op, ty, uniform, possible, samples, block, operands });
        value
    }
}
