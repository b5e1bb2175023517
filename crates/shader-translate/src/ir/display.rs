//! The IR as text.

use std::fmt;

use super::{Alu, BlockId, Function, Op, Terminator, Type, Value};

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // Values are numbered in order, so that the text does not show what folding threw away.
        let mut numbers = vec![0; self.value_count()];
        let listed = |value: &Value| self.constant(*value).is_none();
        for (number, value) in self.values().filter(listed).enumerate() {
            numbers[value.index()] = number;
        }
        let name = |value: Value| match (self.constant(value), self.ty(value)) {
            (Some(bits), Type::Bool) => (bits != 0).to_string(),
            (Some(bits @ 0..256), _) => bits.to_string(),
            (Some(bits), _) => format!("{bits:#x}"),
            (None, _) => format!("{}{}", if self.is_uniform(value) { 's' } else { 'v' }, numbers[value.index()]),
        };
        for (id, block) in self.block_ids().zip(self.blocks()) {
            let sources: Vec<String> = block.predecessors.iter().map(BlockId::to_string).collect();
            writeln!(out, "{id}({}):", sources.join(", "))?;
            for value in self.contents(id).iter().copied().filter(listed) {
                let args: Vec<String> = self.args(value).iter().map(|&arg| name(arg)).collect();
                let op = match self.op(value) {
                    Op::Alu(Alu::Float(op, format)) => format!("{op:?}.{format:?}"),
                    Op::Alu(op) => format!("{op:?}"),
                    Op::Lanes(op) => format!("{op:?}"),
                    op => format!("{op:?}"),
                };
                let line = match self.ty(value) {
                    Type::Void => format!("{op} {}", args.join(", ")),
                    ty => format!("{}: {ty:?} = {op} {}", name(value), args.join(", ")),
                };
                writeln!(out, "    {}", line.trim_end())?;
            }
            match block.terminator {
                Terminator::Return => writeln!(out, "    return")?,
                Terminator::Jump(target) => writeln!(out, "    jump {target}")?,
                Terminator::Branch { condition, then, otherwise } => {
                    writeln!(out, "    branch {} ? {then} : {otherwise}", name(condition))?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for BlockId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "block{}", self.0)
    }
}
