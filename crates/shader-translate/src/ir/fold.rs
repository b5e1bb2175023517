//! Finds simpler forms of an operation as it is made.

use super::{Alu, Builder, Op, Type, Value};

/// Whether an operation's first two operands may change places.
pub(super) fn commutes(op: Alu) -> bool {
    use Alu::*;
    matches!(op, Add | Mul | MulHiU | MulHiS | And | Or | Xor | UMin | UMax | SMin | SMax | Eq)
}

impl Builder {
    pub(super) fn fold(&mut self, _op: Op, _ty: Type, _args: &[Value]) -> Option<Value> {
        None
    }
}

impl Builder {
    /// A value that equals `value` in the lanes where `mask` is true.
    pub fn assuming(&self, mask: Value, value: Value) -> Value {
        self.operands_of(value, Alu::Select).filter(|&[condition, _, _]| condition == mask).map_or(value, |args| args[1])
    }
}
