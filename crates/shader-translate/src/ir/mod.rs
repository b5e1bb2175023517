//! The intermediate form: a typed SSA control-flow graph with the semantics of one wave.
//!
//! Every value has one copy for each lane, and every operation acts on all lanes. EXEC is an
//! ordinary [`Type::Bool`] value: a vector register write is a select on it, and operations with
//! effects take it as a mask. Branches are taken by the whole wave.
//!
//! Numbers are untyped bits. A half lives in the low 16 bits of a [`Type::B32`].

pub mod access;
mod builder;
mod compose;
mod display;
mod finish;
mod fold;
mod fold_masks;
pub mod image;
mod infer;
mod op;
pub mod stage;
mod table;
mod validate;

pub use builder::Builder;
pub(crate) use builder::Edge;
pub use op::*;
pub use validate::Invalid;

use serde::{Deserialize, Serialize};

use smallvec::SmallVec;

/// The result of one instruction, and that instruction's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(crate) u32);

impl Value {
    /// Its place in a table of [`Function::value_count`] entries.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// Names a basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub(crate) u32);

impl BlockId {
    /// Where a function starts.
    pub const ENTRY: Self = Self(0);

    /// Its place in [`Function::blocks`].
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a value holds in each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Nothing: the instruction is there for its effect.
    Void,
    /// A truth value. One that differs between lanes is a lane mask.
    Bool,
    /// 32 bits.
    B32,
    /// 64 bits.
    B64,
    /// Several dwords, taken apart by [`Op::Extract`].
    Words(u8),
}

impl Type {
    /// The constant of this type that has every bit set.
    #[inline]
    pub const fn ones(self) -> u64 {
        match self {
            Self::Bool => 1,
            Self::B64 => u64::MAX,
            _ => u32::MAX as u64,
        }
    }
}

/// How many lanes a wave has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum WaveSize {
    /// 32 lanes.
    Wave32,
    /// 64 lanes.
    Wave64,
}

impl WaveSize {
    /// The number of lanes.
    pub const fn lanes(self) -> u32 {
        match self {
            Self::Wave32 => 32,
            Self::Wave64 => 64,
        }
    }

    /// The integer type with a bit for each lane.
    pub const fn mask_type(self) -> Type {
        match self {
            Self::Wave32 => Type::B32,
            Self::Wave64 => Type::B64,
        }
    }
}

/// How a block ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Terminator {
    /// The wave ends.
    Return,
    /// On to one block.
    Jump(BlockId),
    /// To one of two different blocks.
    Branch {
        /// A [`Type::Bool`] that is the same in every lane.
        condition: Value,
        /// Where it leads when true.
        then: BlockId,
        /// Where it leads when false.
        otherwise: BlockId,
    },
}

impl Terminator {
    /// The blocks that it may lead to.
    pub fn successors(self) -> impl DoubleEndedIterator<Item = BlockId> {
        match self {
            Self::Return => [None, None],
            Self::Jump(target) => [Some(target), None],
            Self::Branch { then, otherwise, .. } => [Some(then), Some(otherwise)],
        }
        .into_iter()
        .flatten()
    }
}

/// A basic block.
#[derive(Clone, Debug)]
pub struct Block {
    /// The blocks that lead here, in the order of each phi's operands.
    pub predecessors: SmallVec<[BlockId; 2]>,
    /// The last block that every path to it passes through; for the entry, itself.
    pub dominator: BlockId,
    /// How it ends.
    pub terminator: Terminator,
    is_loop_header: bool,
    /// Where its phis start, its body starts and its body ends, in [`Function::order`].
    bounds: [u32; 3],
}

#[derive(Clone, Copy, Debug)]
struct Instruction {
    op: Op,
    ty: Type,
    uniform: bool,
    /// Which of its low 32 bits may be set.
    possible: u32,
    /// What a Bool is in 64 arbitrary lanes: see [`Function::infer_samples`].
    samples: u64,
    block: BlockId,
    operands: Operands,
}

/// Up to three operands, or where more lie in [`Function::spilled`].
#[derive(Clone, Copy, Debug)]
struct Operands {
    count: u32,
    values: [Value; 3],
}

impl Operands {
    #[inline(always)]
    fn new(args: &[Value], spilled: &mut Vec<Value>) -> Self {
        let values = match *args {
            [] => [Value(0); 3],
            [a] => [a, Value(0), Value(0)],
            [a, b] => [a, b, Value(0)],
            [a, b, c] => [a, b, c],
            _ => {
                spilled.extend_from_slice(args);
                [spilled.len() - args.len(), spilled.len(), 0].map(|bound| Value(bound as u32))
            }
        };
        Self { count: args.len() as u32, values }
    }

    #[inline(always)]
    fn get<'a>(&'a self, spilled: &'a [Value]) -> &'a [Value] {
        self.values.get(..self.count as usize).unwrap_or_else(|| &spilled[self.spill()])
    }

    #[inline(always)]
    fn get_mut<'a>(&'a mut self, spilled: &'a mut [Value]) -> &'a mut [Value] {
        let spill = self.spill();
        self.values.get_mut(..self.count as usize).unwrap_or_else(|| &mut spilled[spill])
    }

    #[inline(always)]
    fn spill(&self) -> std::ops::Range<usize> {
        self.values[0].index()..self.values[1].index()
    }
}

/// A whole program.
///
/// The graph is reducible, and blocks are in an order in which only a loop's back edges lead to
/// the same or an earlier block. [`Op::Const`] and [`Op::Input`] values stand in the entry block.
#[derive(Clone, Debug)]
pub struct Function {
    wave: WaveSize,
    instructions: Vec<Instruction>,
    spilled: Vec<Value>,
    blocks: Vec<Block>,
    /// The live values, block by block. It is empty until the function is finished.
    order: Vec<Value>,
}

impl Function {
    /// The size of the waves that run it.
    #[inline]
    pub fn wave(&self) -> WaveSize {
        self.wave
    }

    /// One more than the highest [`Value::index`]. Values that stand in no block are dead.
    pub fn value_count(&self) -> usize {
        self.instructions.len()
    }

    /// Its blocks, by [`BlockId::index`].
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The names of its blocks, in order.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    /// One block.
    #[inline]
    pub fn block(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }

    /// A block's [`Op::Phi`] instructions, which all take their values at once, on entry.
    #[inline]
    pub fn phis(&self, block: BlockId) -> &[Value] {
        let [start, end, _] = self.block(block).bounds;
        &self.order[start as usize..end as usize]
    }

    /// A block's other instructions, in order.
    #[inline]
    pub fn body(&self, block: BlockId) -> &[Value] {
        let [_, start, end] = self.block(block).bounds;
        &self.order[start as usize..end as usize]
    }

    /// A block's phis, and then its body.
    #[inline]
    pub fn contents(&self, block: BlockId) -> &[Value] {
        let [start, _, end] = self.block(block).bounds;
        &self.order[start as usize..end as usize]
    }

    /// The phis of every block.
    pub fn all_phis(&self) -> impl Iterator<Item = Value> {
        self.block_ids().flat_map(|block| self.phis(block)).copied()
    }

    /// Whether a back edge leads to a block.
    #[inline]
    pub fn is_loop_header(&self, block: BlockId) -> bool {
        self.block(block).is_loop_header
    }

    /// Whether it has a back edge.
    pub fn has_loops(&self) -> bool {
        self.blocks.iter().any(|block| block.is_loop_header)
    }

    /// For each block, whether it lies between the header and the last back edge of some loop.
    pub fn blocks_in_loops(&self) -> Vec<bool> {
        let mut end = None;
        let in_loop = |(id, block): (BlockId, &Block)| {
            end = end.max(block.predecessors.iter().copied().filter(|&source| source >= id).max());
            end >= Some(id)
        };
        self.block_ids().zip(&self.blocks).map(in_loop).collect()
    }

    /// Which operand of the phis of `target` comes from its predecessor `source`.
    pub fn predecessor_index(&self, source: BlockId, target: BlockId) -> usize {
        self.block(target).predecessors.iter().take_while(|&&other| other != source).count()
    }

    /// Every live value, block by block. Operands come before their users, those of phis aside.
    #[inline]
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator {
        self.order.iter().copied()
    }

    /// Calls `visit` with each use of a value and the block of that use. A phi uses its operands in
    /// the blocks that they come from.
    #[inline(always)]
    pub fn for_each_use(&self, mut visit: impl FnMut(Value, BlockId)) {
        for (id, block) in self.block_ids().zip(&self.blocks) {
            for &phi in self.phis(id) {
                self.args(phi).iter().zip(&block.predecessors).for_each(|(&arg, &source)| visit(arg, source));
            }
            for &value in self.body(id) {
                self.args(value).iter().for_each(|&arg| visit(arg, id));
            }
            if let Terminator::Branch { condition, .. } = block.terminator {
                visit(condition, id);
            }
        }
    }

    /// The operation that computes a value.
    #[inline(always)]
    pub fn op(&self, value: Value) -> Op {
        self.instructions[value.index()].op
    }

    /// Its operands.
    #[inline(always)]
    pub fn args(&self, value: Value) -> &[Value] {
        self.instructions[value.index()].operands.get(&self.spilled)
    }

    /// Its type.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.instructions[value.index()].ty
    }

    /// The block that computes it.
    #[inline]
    pub fn block_of(&self, value: Value) -> BlockId {
        self.instructions[value.index()].block
    }

    /// Whether it is known to be the same in every lane of a wave.
    #[inline]
    pub fn is_uniform(&self, value: Value) -> bool {
        self.instructions[value.index()].uniform
    }

    /// Its bits, if it is a constant.
    #[inline(always)]
    pub fn constant(&self, value: Value) -> Option<u64> {
        match self.instructions[value.index()].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// Its operands, if `op`, which is arithmetic or an exchange between lanes, computes it.
    #[inline(always)]
    pub fn operands_of<const N: usize>(&self, value: Value, op: impl Into<Op>) -> Option<[Value; N]> {
        let matches = match (self.op(value), op.into()) {
            (Op::Alu(own), Op::Alu(wanted)) => own == wanted,
            (Op::Lanes(own), Op::Lanes(wanted)) => own == wanted,
            _ => false,
        };
        let Operands { count, values } = &self.instructions[value.index()].operands;
        if matches && *count as usize == N { values.first_chunk().copied() } else { None }
    }
}
