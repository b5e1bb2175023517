//! Checks the invariants of a [`Function`]. Debug builds run this on the result of every pass.

use super::{Alu, BlockId, FloatOp, Function, Lanes, Op, Space, Terminator, Type, Value, Width};

/// A broken invariant of the IR.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR in {block}: {problem}")]
pub struct Invalid {
    block: BlockId,
    problem: String,
}

type Checked = Result<(), String>;

fn require(holds: bool, problem: &str) -> Checked {
    if holds { Ok(()) } else { Err(problem.into()) }
}

impl Function {
    /// Checks the graph, that every value is defined before each use, that types fit, and that nothing is taken
    /// for uniform which may differ between lanes.
    pub fn validate(&self) -> Result<(), Invalid> {
        let validator = Validator::new(self);
        for block in self.block_ids() {
            let invalid = |problem| Invalid { block, problem };
            validator.edges(block).map_err(invalid)?;
            for &value in self.contents(block) {
                let named = |problem| invalid(format!("{:?} of {:?}: {problem}", self.op(value), self.args(value)));
                validator.value(block, value).map_err(named)?;
            }
        }
        Ok(())
    }
}

struct Validator<'a> {
    function: &'a Function,
    /// Each live value's place in the function.
    places: Vec<Option<usize>>,
    /// Each block's share of a walk of the dominator tree, which holds the shares of those that it dominates.
    subtrees: Vec<std::ops::Range<usize>>,
}

impl<'a> Validator<'a> {
    fn new(function: &'a Function) -> Self {
        let mut places = vec![None; function.value_count()];
        for (place, value) in function.values().enumerate() {
            places[value.index()] = Some(place);
        }
        let blocks = function.blocks();
        let mut sizes = vec![1; blocks.len()];
        for (index, block) in blocks.iter().enumerate().skip(1).rev() {
            sizes[block.dominator.index()] += sizes[index];
        }
        let (mut subtrees, mut next_free) = (Vec::new(), vec![1; blocks.len()]);
        subtrees.push(0..sizes[0]);
        for (index, block) in blocks.iter().enumerate().skip(1) {
            let start = next_free[block.dominator.index()];
            next_free[block.dominator.index()] += sizes[index];
            next_free[index] = start + 1;
            subtrees.push(start..start + sizes[index]);
        }
        Self { function, places, subtrees }
    }

    fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        self.subtrees[dominator.index()].contains(&self.subtrees[block.index()].start)
    }

    /// Whether a value is there at the end of a block.
    fn reaches(&self, value: Value, block: BlockId) -> bool {
        self.places[value.index()].is_some() && self.dominates(self.function.block_of(value), block)
    }

    fn edges(&self, id: BlockId) -> Checked {
        let function = self.function;
        let block = function.block(id);
        require(block.predecessors.is_empty() == (id == BlockId::ENTRY), "only the entry has no predecessor")?;
        for &source in &block.predecessors {
            let leads_here = function.block(source).terminator.successors().any(|target| target == id);
            require(leads_here, "a predecessor does not lead here")?;
            require(self.dominates(block.dominator, source), "a path avoids the dominator")?;
            require(source < id || self.dominates(id, source), "a back edge comes from outside its loop")?;
        }
        let has_back_edge = block.predecessors.iter().any(|&source| source >= id);
        require(has_back_edge == function.is_loop_header(id), "the mark of a loop's header is wrong")?;
        for target in block.terminator.successors() {
            require(function.block(target).predecessors.contains(&id), "a successor does not know this block")?;
        }
        if let Terminator::Branch { condition, then, otherwise } = block.terminator {
            require(then != otherwise, "a branch has one target")?;
            require(function.ty(condition) == Type::Bool, "a condition is not a Bool")?;
            require(self.reaches(condition, id), "a condition is not defined on every path")?;
        }
        Ok(())
    }

    fn value(&self, block: BlockId, value: Value) -> Checked {
        let function = self.function;
        let (op, args) = (function.op(value), function.args(value));
        require(function.block_of(value) == block, "it is listed in another block than its own")?;
        if op == Op::Phi {
            let sources = &function.block(block).predecessors;
            require(args.len() == sources.len(), "it needs one operand for each predecessor")?;
            require(
                args.iter().zip(sources).all(|(&arg, &source)| self.reaches(arg, source)),
                "an operand is undefined",
            )?;
        } else {
            let is_defined =
                |&arg: &Value| self.reaches(arg, block) && self.places[arg.index()] < self.places[value.index()];
            require(args.iter().all(is_defined), "an operand is not defined before it on every path")?;
        }
        let operands_are_uniform = args.iter().all(|&arg| function.is_uniform(arg));
        require(!function.is_uniform(value) || op.is_uniform(operands_are_uniform), "it is wrongly marked uniform")?;
        let types: Vec<Type> = args.iter().map(|&arg| function.ty(arg)).collect();
        require(self.types_fit(op, function.ty(value), &types), "its operands or result have the wrong types")
    }

    fn types_fit(&self, op: Op, result: Type, operands: &[Type]) -> bool {
        use Type::{B32, B64, Bool, Void, Words};
        let address_of = |space| if space == Space::Global { B64 } else { B32 };
        let dwords = |width: Width| width.bytes().div_ceil(4) as usize;
        let mask_type = self.function.wave().mask_type();
        match (op, operands) {
            (Op::Const(bits), []) => bits & !result.ones() == 0,
            (Op::Input(_), []) | (Op::Barrier | Op::Fence, []) | (Op::Fault(_), [Bool]) => true,
            (Op::Phi, _) => operands.iter().all(|&ty| ty == result),
            (Op::Alu(op), _) => arithmetic_fits(op, result, operands),
            (Op::Extract(index), &[Words(count)]) => index < count && result == B32,
            (Op::Lanes(Lanes::Ballot), [Bool]) => result == mask_type,
            (Op::Lanes(Lanes::Bit), &[bits]) => bits == mask_type && result == Bool,
            (Op::Lanes(Lanes::Any | Lanes::QuadAny), [Bool]) => result == Bool,
            (Op::Lanes(Lanes::Read | Lanes::Shuffle), [B32, B32])
            | (Op::Lanes(Lanes::ReadFirst), [B32, Bool])
            | (Op::Lanes(Lanes::QuadSwizzle(_) | Lanes::CountBelow { .. }), [B32]) => result == B32,
            (Op::Load(memory), &[address, Bool]) => {
                let count = dwords(memory.width) as u8;
                address == address_of(memory.space) && result == if count == 1 { B32 } else { Words(count) }
            }
            (Op::Store(memory), [address, Bool, data @ ..]) => {
                let has_data = data.len() == dwords(memory.width) && data.iter().all(|&ty| ty == B32);
                *address == address_of(memory.space) && has_data && result == Void
            }
            (Op::Atomic(space, op), [address, Bool, data @ ..]) => {
                let count = 1 + usize::from(op == super::Atomic::CompareSwap);
                *address == address_of(space) && data.len() == count && data.iter().all(|&ty| ty == result)
            }
            // Their operands vary too much for a table.
            (Op::Access(_) | Op::Image(_) | Op::Stage(_), _) => true,
            _ => false,
        }
    }
}

fn arithmetic_fits(op: Alu, result: Type, operands: &[Type]) -> bool {
    use Type::{B32, B64, Bool};
    let is_integer = matches!(result, B32 | B64);
    match op {
        Alu::Add | Alu::Sub | Alu::Mul | Alu::UMin | Alu::UMax | Alu::SMin | Alu::SMax => {
            is_integer && operands == [result; 2]
        }
        Alu::MulHiU | Alu::MulHiS | Alu::UDiv => result == B32 && operands == [B32; 2],
        Alu::And | Alu::Or | Alu::Xor => operands == [result; 2],
        Alu::Not => operands == [result],
        Alu::Shl | Alu::Shr | Alu::Sar => is_integer && operands == [result, B32],
        Alu::BitCount | Alu::BitReverse | Alu::FindLsb | Alu::FindMsb | Alu::CutToHalf => {
            result == B32 && operands == [B32]
        }
        Alu::Eq | Alu::ULt | Alu::SLt => result == Bool && matches!(operands, [a, b] if a == b),
        Alu::Select => operands == [Bool, result, result],
        Alu::Pack => result == B64 && operands == [B32; 2],
        Alu::Lo | Alu::Hi => result == B32 && operands == [B64],
        Alu::Convert { from, to } => result == to.ty() && operands == [from.ty()],
        Alu::FromInt { to, .. } => result == to.ty() && operands == [B32],
        Alu::ToInt { from, .. } => result == B32 && operands == [from.ty()],
        Alu::Float(op, format) => {
            let real = format.ty();
            match op {
                FloatOp::IsNan => result == Bool && operands == [real],
                FloatOp::Eq | FloatOp::Lt | FloatOp::Le => result == Bool && operands == [real; 2],
                FloatOp::Ldexp => result == real && operands == [real, B32],
                FloatOp::Fma => result == real && operands == [real; 3],
                FloatOp::Add | FloatOp::Mul | FloatOp::Div | FloatOp::Min | FloatOp::Max => {
                    result == real && operands == [real; 2]
                }
                _ => result == real && operands == [real],
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::ir::{Builder, Function, Input, Memory, Space, Terminator, Type, Value, WaveSize, Width};

    /// Stores the lane's number, or that plus one, by a branch. Gives the sum and the store too.
    fn sample() -> (Function, Value, Value) {
        let mut b = Builder::new(WaveSize::Wave64, 16);
        let (lane, word, all) = (b.input(Input::LaneId), b.input(Input::UserData(0)), b.bool(true));
        let (condition, mut sum) = (b.eq_imm(word, 0), lane);
        let add_one = |b: &mut Builder| {
            sum = b.add_imm(lane, 1);
            [sum]
        };
        let [data] = b.if_else(condition, add_one, |_| [lane]);
        b.store(Memory::new(Space::Lds, Width::Dwords(1)), lane, all, &[data]);
        let function = b.finish();
        let store = function.values().last().unwrap();
        (function, sum, store)
    }

    fn problem(spoil: impl FnOnce(&mut Function, Value, Value)) -> String {
        let (mut function, sum, store) = sample();
        assert_eq!(function.validate(), Ok(()));
        spoil(&mut function, sum, store);
        function.validate().unwrap_err().to_string()
    }

    #[test]
    fn each_kind_of_broken_invariant_is_named() {
        let undefined = problem(|function, sum, store| function.instructions[store.index()].operands.values[2] = sum);
        assert!(undefined.contains("not defined before it"), "{undefined}");
        let mistyped = problem(|function, sum, _| function.instructions[sum.index()].ty = Type::B64);
        assert!(mistyped.contains("wrong types"), "{mistyped}");
        let uniform = problem(|function, sum, _| function.instructions[sum.index()].uniform = true);
        assert!(uniform.contains("wrongly marked uniform"), "{uniform}");
        let edge = problem(|function, _, _| function.blocks[1].terminator = Terminator::Return);
        assert!(edge.contains("does not lead here"), "{edge}");
    }
}
