//! Where an indirect jump may lead: the slice of a program that computes its address, and the values that it can have.
//!
//! An address that is scalar arithmetic on user data, constants and what they point to is *certain*. For any other,
//! this gives a good guess at all the addresses, and the program compares against them as it runs. So a wrong guess
//! costs a fault, and never a wrong result.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::{PART_BYTES, Run, SECOND_HALF, is_code};
use crate::eval;
use crate::ir::access::{AccessOp, Action};
use crate::ir::{Alu, Function, Input, Lanes, Op, Type, Value, Width};
use crate::lower::memory::resource;
use crate::passes::reloaded;
use crate::trace::{ADDRESS_MASK, TraceMemory};

/// The longest chain of operations that is followed.
const MAX_DEPTH: u32 = 64;
/// The most entries of a table that are looked at.
const MAX_ENTRIES: u64 = 1024;
/// The most values that a term is followed with.
const MAX_VALUES: usize = 4 * MAX_ENTRIES as usize;

/// A term's place among those before it.
type TermId = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Term {
    Constant(u64),
    UserData(u8),
    ProgramAddress,
    /// With the type of its first operand.
    Alu(Alu, Type, SmallVec<[TermId; 3]>),
    /// A dword of memory, or zero if its address is not below `end`.
    Loaded {
        address: TermId,
        end: TermId,
    },
    Either(Vec<TermId>),
    /// Any number up to this one.
    UpTo(u64),
    Unknown,
}

/// The address of one jump.
#[derive(Clone, Debug)]
pub(crate) struct JumpAddress {
    /// Each after its operands.
    terms: Vec<Term>,
    root: TermId,
    pub is_certain: bool,
}

/// Numbers, to each of which any multiple of `stride` may be added unless that is zero.
#[derive(Clone)]
struct Values {
    starts: SmallVec<[u64; 2]>,
    stride: u64,
}

impl JumpAddress {
    /// The address that is any of the B64 `pointers`.
    pub fn new(function: &Function, pointers: &[Value]) -> Self {
        let mut slicer =
            Slicer { function, terms: Vec::new(), ids: FxHashMap::default(), of_value: FxHashMap::default() };
        let alternatives = pointers.iter().map(|&pointer| slicer.term(pointer, MAX_DEPTH)).collect();
        let root = slicer.either(alternatives);
        let is_certain = slicer.terms[root].1.is_certain;
        Self { terms: slicer.used_terms(root), root, is_certain }
    }

    /// A bit for each word of user data that it depends on.
    pub fn needed_user_data(&self) -> u64 {
        let bit = |term: &Term| match *term {
            Term::UserData(word) if word < SECOND_HALF => 1 << word,
            _ => 0,
        };
        self.terms.iter().fold(0, |words, term| words | bit(term))
    }

    pub fn needs_program_address(&self) -> bool {
        self.terms.contains(&Term::ProgramAddress)
    }

    /// What it may be in one run, in ascending order.
    pub fn candidates(&self, run: &Run, memory: &mut impl TraceMemory) -> SmallVec<[u64; 2]> {
        let mut all: SmallVec<[Values; 8]> = SmallVec::new();
        for term in &self.terms[..=self.root] {
            let mut values = match term {
                Term::Constant(bits) => Values::only(*bits),
                Term::UserData(word) => Values::only(run.user_data_word(*word).into()),
                Term::ProgramAddress => Values::only(run.address),
                Term::Alu(op, ty, operands) => {
                    arithmetic(*op, *ty, &operands.iter().map(|&id| &all[id]).collect::<SmallVec<[_; 3]>>())
                }
                Term::Loaded { address, end } => load(&all[*address], &all[*end], memory),
                Term::Either(alternatives) => Values {
                    starts: alternatives.iter().flat_map(|&id| all[id].starts.iter().copied()).collect(),
                    stride: common_stride(alternatives.iter().map(|&id| all[id].stride)),
                },
                Term::UpTo(most) => Values { starts: (0..=*most).collect(), stride: 0 },
                Term::Unknown => Values { starts: smallvec![0], stride: 1 },
            };
            values.starts.sort_unstable();
            values.starts.dedup();
            values.starts.truncate(MAX_VALUES);
            all.push(values);
        }
        all[self.root].starts.iter().map(|address| address & ADDRESS_MASK & !3).collect()
    }
}

impl Values {
    fn only(number: u64) -> Self {
        Self { starts: smallvec![number], stride: 0 }
    }
}

/// A stride that takes in all of several.
fn common_stride(strides: impl Iterator<Item = u64>) -> u64 {
    let common = |mut a: u64, mut b: u64| {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    strides.fold(0, common)
}

fn arithmetic(op: Alu, ty: Type, operands: &[&Values]) -> Values {
    let stride = match (op, operands) {
        _ if operands.iter().all(|operand| operand.stride == 0) => 0,
        (Alu::Eq | Alu::ULt | Alu::SLt, _) => return Values { starts: smallvec![0, 1], stride: 0 },
        (Alu::Shl | Alu::Mul, [a, b]) if b.stride == 0 && b.starts.len() == 1 => {
            eval::alu(op, ty, [a.stride, b.starts[0], 0])
        }
        (Alu::Lo | Alu::Pack | Alu::And, [a, ..]) => a.stride,
        (Alu::Hi, _) => 0,
        _ => common_stride(operands.iter().map(|operand| operand.stride)),
    };
    let [a, b, c] = [0, 1, 2].map(|n| operands.get(n).map_or(&[0][..], |operand| &operand.starts));
    let combinations = a.iter().flat_map(|&a| b.iter().flat_map(move |&b| c.iter().map(move |&c| [a, b, c])));
    Values { starts: combinations.take(4 * MAX_VALUES).map(|bits| eval::alu(op, ty, bits)).collect(), stride }
}

/// A table whose index has no bound is read for as long as it holds offsets or pointers into code.
fn load(addresses: &Values, ends: &Values, memory: &mut impl TraceMemory) -> Values {
    let end = if ends.stride == 0 { ends.starts.last().copied().unwrap_or(0) } else { u64::MAX };
    let entries = if addresses.stride == 0 { 1 } else { MAX_ENTRIES };
    let mut starts = SmallVec::new();
    for start in addresses.starts.iter().take(MAX_VALUES / entries as usize) {
        for entry in 0..entries {
            let (address, mut word) =
                (start.wrapping_add(entry.wrapping_mul(addresses.stride.max(4))) & ADDRESS_MASK & !3, [0]);
            if address >= end || !memory.read(address, &mut word) {
                starts.push(0);
                break;
            }
            let is_offset = u64::from((word[0] as i32).unsigned_abs()) < PART_BYTES;
            if entries > 1 && !is_offset && !points_to_code(address & !7, memory) {
                break;
            }
            starts.push(word[0].into());
        }
    }
    Values { starts, stride: 0 }
}

fn points_to_code(address: u64, memory: &mut impl TraceMemory) -> bool {
    let mut pointer = [0; 2];
    memory.read(address, &mut pointer)
        && is_code((u64::from(pointer[1]) << 32 | u64::from(pointer[0])) & ADDRESS_MASK & !3, memory)
}

#[derive(Clone, Copy)]
struct Traits {
    is_certain: bool,
    reads_memory: bool,
}

/// Walks from a value to all that it is made of.
struct Slicer<'a> {
    function: &'a Function,
    terms: Vec<(Term, Traits)>,
    ids: FxHashMap<Term, TermId>,
    of_value: FxHashMap<Value, TermId>,
}

impl Term {
    fn operands(&self) -> SmallVec<[TermId; 3]> {
        match self {
            Self::Alu(_, _, operands) => operands.clone(),
            Self::Loaded { address, end } => smallvec![*address, *end],
            Self::Either(alternatives) => SmallVec::from_slice(alternatives),
            _ => SmallVec::new(),
        }
    }
}

impl Slicer<'_> {
    fn add(&mut self, term: Term) -> TermId {
        if let Some(&id) = self.ids.get(&term) {
            return id;
        }
        let mut traits = Traits {
            is_certain: !matches!(term, Term::Either(_) | Term::UpTo(_) | Term::Unknown),
            reads_memory: matches!(term, Term::Loaded { .. }),
        };
        for operand in term.operands() {
            traits.is_certain &= self.terms[operand].1.is_certain;
            traits.reads_memory |= self.terms[operand].1.reads_memory;
        }
        self.ids.insert(term.clone(), self.terms.len());
        self.terms.push((term, traits));
        self.terms.len() - 1
    }

    fn wide(&mut self, op: Alu, operands: [TermId; 2]) -> TermId {
        self.add(Term::Alu(op, Type::B64, SmallVec::from_slice(&operands)))
    }

    fn with_constant(&mut self, op: Alu, operand: TermId, constant: u64) -> TermId {
        let constant = self.add(Term::Constant(constant));
        self.wide(op, [operand, constant])
    }

    fn either(&mut self, mut alternatives: Vec<TermId>) -> TermId {
        alternatives.sort_unstable();
        alternatives.dedup();
        if let [only] = alternatives[..] { only } else { self.add(Term::Either(alternatives)) }
    }

    /// The terms, with a constant in place of each that `root` does not need.
    fn used_terms(self, root: TermId) -> Vec<Term> {
        let mut terms: Vec<Term> = self.terms.into_iter().take(root + 1).map(|(term, _)| term).collect();
        let mut is_used = vec![false; root + 1];
        is_used[root] = true;
        for (id, term) in terms.iter_mut().enumerate().rev() {
            if is_used[id] {
                term.operands().into_iter().for_each(|operand| is_used[operand] = true);
            } else {
                *term = Term::Constant(0);
            }
        }
        terms
    }

    fn term(&mut self, value: Value, depth: u32) -> TermId {
        if let Some(&id) = self.of_value.get(&value) {
            return id;
        }
        // While a value is being followed it counts as unknown, which ends every cycle.
        let mut id = self.add(Term::Unknown);
        if depth > 0 {
            self.of_value.insert(value, id);
            id = self.follow(value, depth - 1).unwrap_or(id);
            self.of_value.insert(value, id);
        }
        id
    }

    fn follow(&mut self, value: Value, depth: u32) -> Option<TermId> {
        let function = self.function;
        let (op, args) = (function.op(value), function.args(value));
        let term = match op {
            Op::Const(bits) => Term::Constant(bits),
            Op::Input(Input::UserData(word)) => Term::UserData(word),
            Op::Input(Input::ProgramAddress) => Term::ProgramAddress,
            _ if chosen_operands(function, value).is_some() => {
                let sources = sources(function, value).into_iter().map(|source| self.term(source, depth)).collect();
                return Some(self.either(sources));
            }
            // One program serves every case of a switch, whatever its selector is in this run.
            Op::Alu(Alu::UMin | Alu::SMin | Alu::And)
                if let Some(most @ ..MAX_ENTRIES) = function.constant(args[1]) =>
            {
                Term::UpTo(most)
            }
            Op::Alu(op) => {
                let mut operands: SmallVec<[TermId; 3]> = args.iter().map(|&arg| self.term(arg, depth)).collect();
                if matches!(op, Alu::Shl | Alu::Mul) {
                    operands[0] = self.index(operands[0]);
                }
                Term::Alu(op, function.ty(args[0]), operands)
            }
            Op::Extract(dword) => return self.loaded(args[0], dword, depth),
            _ => return self.loaded(value, 0, depth),
        };
        Some(self.add(term))
    }

    /// An index that lanes or loops load is data. It may be anything, and its memory is not read.
    fn index(&mut self, id: TermId) -> TermId {
        let traits = self.terms[id].1;
        if traits.reads_memory && !traits.is_certain { self.add(Term::Unknown) } else { id }
    }

    fn loaded(&mut self, access: Value, dword: u8, depth: u32) -> Option<TermId> {
        let Op::Access(op @ (AccessOp::Pointer(transfer) | AccessOp::Buffer(transfer))) = self.function.op(access)
        else {
            return None;
        };
        let Action::Load(Width::Dwords(_)) = transfer.action else { return None };
        let args = self.function.args(access);
        let (address, end) = match op {
            AccessOp::Pointer(_) => (self.term(args[1], depth), self.add(Term::Constant(u64::MAX))),
            _ => self.in_buffer(args, transfer.gcn, depth),
        };
        let address = self.with_constant(Alu::Add, address, 4 * u64::from(dword));
        let loaded = self.add(Term::Loaded { address, end });
        if transfer.scalar && !transfer.coherent {
            return Some(loaded);
        }
        // The running program may have stored something else there.
        let anything = self.add(Term::UpTo(0));
        Some(self.either(vec![loaded, anything]))
    }

    /// The address of an access through a V#, and the end of its buffer.
    fn in_buffer(&mut self, args: &[Value], gcn: bool, depth: u32) -> (TermId, TermId) {
        let [low, word1, records, index, offset, soffset] = [1, 2, 3, 5, 6, 7].map(|n| self.term(args[n], depth));
        let (low, high) = (
            self.with_constant(Alu::And, low, !3),
            self.with_constant(Alu::And, word1, resource::address_bits(gcn).into()),
        );
        let base = self.wide(Alu::Pack, [low, high]);
        let stride = self.with_constant(Alu::And, word1, resource::STRIDE.mask().into());
        let stride = self.with_constant(Alu::Shr, stride, resource::STRIDE.offset.into());
        let (index, unit) = (self.index(index), self.with_constant(Alu::UMax, stride, 1));
        let (record, size) = (self.wide(Alu::Mul, [index, stride]), self.wide(Alu::Mul, [records, unit]));
        let address = [record, offset, soffset].into_iter().fold(base, |sum, term| self.wide(Alu::Add, [sum, term]));
        (address, self.wide(Alu::Add, [base, size]))
    }
}

/// The operands of which a value is one, by the path taken or by the lane.
fn chosen_operands(function: &Function, value: Value) -> Option<SmallVec<[Value; 2]>> {
    let args = function.args(value);
    match function.op(value) {
        Op::Phi => Some(args.into()),
        Op::Alu(Alu::Select) if !function.is_uniform(args[0]) => Some(args[1..].into()),
        Op::Lanes(Lanes::Read | Lanes::ReadFirst) => Some(smallvec![reloaded(function, value).unwrap_or(args[0])]),
        _ => None,
    }
}

/// All that a value may be a copy of.
fn sources(function: &Function, value: Value) -> Vec<Value> {
    let (mut pending, mut seen, mut sources) = (vec![value], FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        match chosen_operands(function, value) {
            Some(operands) => pending.extend(operands.into_iter().filter(|&operand| seen.insert(operand))),
            None => sources.push(value),
        }
    }
    sources
}
