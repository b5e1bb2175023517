//! The values that a trace can work out exactly: from user data, constants and scalar loads.

use rustc_hash::FxHashMap;

use crate::eval;
use crate::ir::access::{AccessOp, Action, Transfer};
use crate::ir::{Alu, FloatOp, Function, Input, Lanes, Op, Type, Value, Width};
use crate::lower::memory::resource;

/// The longest chain of operations that is followed.
const MAX_DEPTH: u32 = 64;
/// The most dwords that are traced. A program that needs more takes the rest through the page table.
const MAX_NODES: usize = 60_000;

/// A dword of the trace. It names both a node and, once scheduled, a register.
pub(super) type Reg = u16;

/// A value's low and high dwords. A narrower value's high dword is [`ZERO`].
pub(super) type Known = [Reg; 2];

pub(super) const ZERO: Reg = 0;

/// Where a scalar load's constant offset counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Base {
    Pointer(Known),
    /// The first three words of a V#, and an offset.
    Buffer([Reg; 4]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Const(u32),
    UserData(u8),
    ProgramAddress {
        high: bool,
    },
    Alu {
        op: Alu,
        operand: Type,
        args: [Known; 3],
        high: bool,
    },
    Load {
        base: Base,
        offset: i32,
    },
    /// The run-time index into a table of descriptors: each entry's number in turn.
    Entry(Value),
}

impl Base {
    pub fn map(self, f: impl FnMut(Reg) -> Reg) -> Self {
        match self {
            Self::Pointer(regs) => Self::Pointer(regs.map(f)),
            Self::Buffer(regs) => Self::Buffer(regs.map(f)),
        }
    }
}

impl Node {
    pub fn operands(&self) -> &[Reg] {
        match self {
            Self::Alu { args, .. } => args.as_flattened(),
            Self::Load { base: Base::Pointer(regs), .. } => regs,
            Self::Load { base: Base::Buffer(regs), .. } => regs,
            _ => &[],
        }
    }
}

/// The value that indexes a table, which is the entry's number shifted left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Selector {
    pub value: Value,
    pub shift: u32,
    /// The lanes of which the first gives the index, if it is not a scalar.
    pub mask: Option<Value>,
}

/// Shared nodes, each after its operands.
pub(super) struct Graph<'a> {
    function: &'a Function,
    pub nodes: Vec<Node>,
    /// For each node, the selector whose entry it depends on.
    pub selectors: Vec<Option<Value>>,
    /// For each node, whether the trace must work it out.
    pub needed: Vec<bool>,
    numbers: FxHashMap<Node, Reg>,
    known: FxHashMap<(Value, Option<Value>), Option<Known>>,
}

/// The transfer of a scalar load, which a trace may make itself. One that goes past caches
/// may be meant to see what the dispatch stores, so it is left to the program.
pub(super) fn scalar_load(op: Op) -> Option<Transfer> {
    let Op::Access(op) = op else { return None };
    op.transfer().filter(|transfer| transfer.scalar && !transfer.coherent && matches!(transfer.action, Action::Load(_)))
}

/// A value as another plus a constant.
pub(super) fn split_constant(function: &Function, value: Value) -> (Value, u64) {
    let parts = function.operands_of(value, Alu::Add).and_then(|[rest, last]| Some((rest, function.constant(last)?)));
    parts.unwrap_or((value, 0))
}

impl<'a> Graph<'a> {
    pub const PROGRAM_ADDRESS: Known = [1, 2];

    pub fn new(function: &'a Function) -> Self {
        /// How many nodes most programs stay below.
        const USUAL: usize = 56;
        let mut graph = Self {
            function,
            nodes: Vec::with_capacity(USUAL),
            selectors: Vec::with_capacity(USUAL),
            needed: Vec::with_capacity(USUAL),
            numbers: FxHashMap::with_capacity_and_hasher(USUAL, Default::default()),
            known: FxHashMap::with_capacity_and_hasher(USUAL, Default::default()),
        };
        for node in [Node::Const(0), Node::ProgramAddress { high: false }, Node::ProgramAddress { high: true }] {
            graph.node(node);
        }
        graph.need(&[ZERO]);
        graph
    }

    /// Marks some nodes, and all that they depend on.
    pub fn need(&mut self, nodes: &[Reg]) {
        let mut pending = smallvec::SmallVec::<[Reg; 16]>::from_slice(nodes);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut self.needed[usize::from(node)], true) {
                pending.extend_from_slice(self.nodes[usize::from(node)].operands());
            }
        }
    }

    fn node(&mut self, node: Node) -> Option<Reg> {
        if self.nodes.len() >= MAX_NODES {
            return None;
        }
        Some(*self.numbers.entry(node).or_insert_with(|| {
            let inherited = node.operands().iter().find_map(|&operand| self.selectors[usize::from(operand)]);
            self.selectors.push(if let Node::Entry(value) = node { Some(value) } else { inherited });
            self.nodes.push(node);
            self.needed.push(false);
            (self.nodes.len() - 1) as Reg
        }))
    }

    pub fn constant(&mut self, bits: u64) -> Option<Known> {
        Some([self.node(Node::Const(bits as u32))?, self.node(Node::Const((bits >> 32) as u32))?])
    }

    fn constant_of(&self, known: Known) -> Option<u64> {
        match known.map(|reg| self.nodes[usize::from(reg)]) {
            [Node::Const(low), Node::Const(high)] => Some(u64::from(low) | u64::from(high) << 32),
            _ => None,
        }
    }

    pub fn alu(&mut self, op: Alu, operand: Type, result: Type, args: [Known; 3]) -> Option<Known> {
        if let [Some(a), Some(b), Some(c)] = args.map(|arg| self.constant_of(arg)) {
            return self.constant(eval::alu(op, operand, [a, b, c]));
        }
        let low = self.node(Node::Alu { op, operand, args, high: false })?;
        Some([low, if result == Type::B64 { self.node(Node::Alu { op, operand, args, high: true })? } else { ZERO }])
    }

    /// A value, if it is the same in every lane and can be worked out.
    pub fn exact(&mut self, value: Value) -> Option<Known> {
        self.follow(value, None, 0)
    }

    /// The low dwords of some values, for one entry of `selector`'s table if there is one.
    pub fn words<const N: usize>(&mut self, values: &[Value], selector: Option<Selector>) -> Option<[Reg; N]> {
        let mut words = [ZERO; N];
        for (word, &value) in words.iter_mut().zip(values) {
            *word = self.follow(value, selector, 0)?[0];
        }
        Some(words)
    }

    /// Whether working out a dword reads memory.
    pub fn reads_memory(&self, reg: Reg) -> bool {
        let (mut pending, mut seen) = (vec![reg], rustc_hash::FxHashSet::default());
        while let Some(reg) = pending.pop() {
            match &self.nodes[usize::from(reg)] {
                Node::Load { .. } => return true,
                node => pending.extend(node.operands().iter().filter(|&&operand| seen.insert(operand))),
            }
        }
        false
    }

    /// What an earlier question found a value to be.
    pub fn recall(&self, value: Value) -> Option<Known> {
        *self.known.get(&(value, None))?
    }

    fn follow(&mut self, value: Value, selector: Option<Selector>, depth: u32) -> Option<Known> {
        let key = (value, selector.map(|selector| selector.value));
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        // While it is being followed it counts as unknown, which ends every cycle.
        self.known.insert(key, None);
        let known = (depth < MAX_DEPTH).then(|| self.compute(value, selector, depth + 1))??;
        self.known.insert(key, Some(known));
        Some(known)
    }

    fn compute(&mut self, value: Value, selector: Option<Selector>, depth: u32) -> Option<Known> {
        let function = self.function;
        let args = function.args(value);
        if let Some(selector) = selector.filter(|selector| selector.value == value) {
            let (entry, shift) = (self.node(Node::Entry(value))?, self.constant(selector.shift.into())?);
            return self.alu(Alu::Shl, Type::B32, Type::B32, [[entry, ZERO], shift, [ZERO; 2]]);
        }
        match function.op(value) {
            Op::Const(bits) => self.constant(bits),
            Op::Input(Input::UserData(index)) => Some([self.node(Node::UserData(index))?, ZERO]),
            Op::Input(Input::ProgramAddress) => Some(Self::PROGRAM_ADDRESS),
            Op::Alu(op) if !is_approximate(op) => {
                let mut known = [[ZERO; 2]; 3];
                for (known, &arg) in known.iter_mut().zip(args) {
                    *known = self.follow(arg, selector, depth)?;
                }
                match op {
                    Alu::Pack => Some([known[0][0], known[1][0]]),
                    Alu::Lo => Some([known[0][0], ZERO]),
                    Alu::Hi => Some([known[0][1], ZERO]),
                    _ => self.alu(op, function.ty(args[0]), function.ty(value), known),
                }
            }
            Op::Lanes(Lanes::ReadFirst) => self.follow(first_lanes(function, args), selector, depth),
            Op::Lanes(Lanes::Read | Lanes::Any) => self.follow(args[0], selector, depth),
            Op::Extract(index) => self.load(args[0], index, selector, depth),
            Op::Access(_) => self.load(value, 0, selector, depth),
            Op::Phi => self.phi(value, selector, depth),
            _ => None,
        }
    }

    /// Compilers load a descriptor again on one path, or choose between two on a branch.
    fn phi(&mut self, phi: Value, selector: Option<Selector>, depth: u32) -> Option<Known> {
        let args = self.function.args(phi);
        let first = self.follow(args[0], selector, depth)?;
        if args[1..].iter().all(|&arg| arg == phi || self.follow(arg, selector, depth) == Some(first)) {
            return Some(first);
        }
        let choice = super::branches::as_select(self.function, phi)?;
        let [condition, a, b] = choice.map(|value| self.follow(value, selector, depth));
        self.alu(Alu::Select, Type::Bool, self.function.ty(phi), [condition?, a?, b?])
    }

    /// The second word of one of GCN's V#s, as RDNA would have it.
    fn without_memory_types(&mut self, word1: Reg) -> Option<Reg> {
        let kept = self.constant((!(resource::address_bits(false) ^ resource::address_bits(true))).into())?;
        Some(self.alu(Alu::And, Type::B32, Type::B32, [[word1, ZERO], kept, [ZERO; 2]])?[0])
    }

    fn load(&mut self, access: Value, index: u8, selector: Option<Selector>, depth: u32) -> Option<Known> {
        let (function, op) = (self.function, self.function.op(access));
        let Action::Load(Width::Dwords(_)) = scalar_load(op)?.action else { return None };
        let args = function.args(access);
        let (base, offset) = if let Op::Access(AccessOp::Pointer(_)) = op {
            let (pointer, offset) = split_constant(function, args[1]);
            let (pointer, offset) = i32::try_from(offset as i64).map_or((args[1], 0), |offset| (pointer, offset));
            (Base::Pointer(self.follow(pointer, selector, depth)?), offset)
        } else {
            let [a, b, c, dynamic] = [1, 2, 3, 6].map(|n| Some(self.follow(args[n], selector, depth)?[0]));
            let b = if scalar_load(op)?.gcn { self.without_memory_types(b?) } else { b };
            let fixed = function.constant(args[6]).filter(|&offset| offset < 1 << 30);
            (Base::Buffer([a?, b?, c?, if fixed.is_some() { ZERO } else { dynamic? }]), fixed.unwrap_or(0) as i32)
        };
        Some([self.node(Node::Load { base, offset: offset.checked_add(4 * i32::from(index))? })?, ZERO])
    }

    /// The index on which an unknown word of a descriptor depends: what is scaled by the size of an entry.
    pub fn selector(&mut self, word: Value) -> Option<Selector> {
        let function = self.function;
        let (mut value, mut mask, mut loaded) = (word, None, false);
        for _ in 0..MAX_DEPTH {
            let (op, args) = (function.op(value), function.args(value));
            let unknown = args.iter().copied().find(|&arg| self.exact(arg).is_none());
            let scales = matches!(op, Op::Alu(Alu::Shl | Alu::Mul)) && self.exact(args[1]).is_some();
            match op {
                Op::Lanes(Lanes::ReadFirst) => (value, mask) = (first_lanes(function, args), Some(args[1])),
                Op::Access(_) if !loaded && scalar_load(op).is_some() => (value, loaded) = (unknown?, true),
                _ if !loaded => value = unknown?,
                Op::Alu(Alu::Add | Alu::Or | Alu::Pack) => value = unknown?,
                _ if scales && function.ty(value) == Type::B64 => value = args[0],
                _ if scales => return Some(Selector { value: args[0], shift: 0, mask }),
                _ => {
                    let shift = function.possible_bits(value).trailing_zeros();
                    return (function.ty(value) == Type::B32 && shift < 32).then_some(Selector { value, shift, mask });
                }
            }
        }
        None
    }
}

/// What the operand of a [`Lanes::ReadFirst`] is in the lanes that it may take.
///
/// A loop that reads one descriptor at a time only ever retires lanes, so they were all in the mask that it began with.
fn first_lanes(function: &Function, args: &[Value]) -> Value {
    let (value, mask) = (function.assuming(args[1], args[0]), args[1]);
    match (function.op(mask), function.args(mask)) {
        (Op::Phi, &[entry, round]) if function.implies(round, mask) => function.assuming(entry, value),
        _ => value,
    }
}

/// Whether hosts differ in what they give.
fn is_approximate(op: Alu) -> bool {
    use FloatOp::*;
    matches!(op, Alu::Float(Div | Rcp | Sqrt | Rsq | Exp2 | Log2 | Sin | Cos, _))
}
