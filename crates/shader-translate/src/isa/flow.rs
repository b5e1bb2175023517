//! Where control goes after an instruction.

use super::operation::{ControlOp, ScalarOp};
use super::{Instruction, Kind, Operand, Sgpr};

/// What a conditional branch tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BranchCondition {
    /// SCC is 0.
    Scc0,
    /// SCC is 1.
    Scc1,
    /// No lane's VCC bit is set.
    Vccz,
    /// Some lane's is.
    Vccnz,
    /// No lane is active.
    Execz,
    /// Some lane is.
    Execnz,
    /// A subvector loop has no active lane. The instruction also changes EXEC and a register.
    SubvectorBegin,
    /// A subvector loop has its high half left to run. The instruction changes them too.
    SubvectorEnd,
    /// A fork runs the lanes that pass first. It also changes EXEC and the stack of forks.
    Fork,
    /// The same, where a register holds the target in place of the offset.
    ForkToAddress,
    /// A join finds lanes that wait, and goes where the stack says. It changes EXEC too.
    Join,
    /// Vector instructions are skipped from the next on. There is no offset.
    Skip,
}

/// Where control goes. An offset counts dwords from the end of the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// The wave ends.
    End,
    /// To the offset.
    Jump(i16),
    /// To the offset if the condition holds, and otherwise on.
    Branch(BranchCondition, i16),
    /// To the offset, with the next instruction's address left in the register pair.
    Call(Sgpr, i16),
    /// To the 64-bit address in an operand.
    Indirect {
        /// The address.
        target: Operand,
        /// The pair that gets the next instruction's address.
        link: Option<Sgpr>,
    },
    /// Nowhere that a user-mode shader can follow: reaching it is a fault, for this reason.
    Fault(&'static str),
}

impl Instruction {
    /// Where control goes after this instruction.
    pub fn flow(&self) -> Flow {
        let Kind::Scalar(scalar) = &self.kind else {
            return Flow::Next;
        };
        let ScalarOp::Control(op) = scalar.opcode.op else {
            return Flow::Next;
        };
        let (offset, target) = (scalar.immediate as i16, scalar.src[0]);
        match op {
            ControlOp::End => Flow::End,
            ControlOp::Jump => Flow::Jump(offset),
            ControlOp::Branch(condition) => Flow::Branch(condition, offset),
            ControlOp::Call => Flow::Call(scalar.dst, offset),
            ControlOp::SetPc => Flow::Indirect { target, link: None },
            ControlOp::SwapPc => Flow::Indirect { target, link: Some(scalar.dst) },
            ControlOp::Fault(reason) => Flow::Fault(reason),
            _ => Flow::Next,
        }
    }
}
