//! Code that runs only where a mask or a condition holds.

use rspirv::spirv::Op;
use smallvec::SmallVec;

use super::emitter::Emitter;
use super::module::Id;
use crate::ir::Value;

impl Emitter<'_> {
    /// Runs `body` where the Bool `mask` is true.
    pub fn masked(&mut self, mask: Value, body: impl FnOnce(&mut Self)) {
        let condition = self.condition(mask);
        self.when(condition, body);
    }

    /// A mask as a condition, or `None` if it is always true.
    pub fn condition(&mut self, mask: Value) -> Option<Id> {
        let own = (self.function.constant(mask) != Some(1)).then(|| self.bits(mask));
        self.both(own, self.has_lane)
    }

    /// The conjunction of two conditions.
    pub fn both(&mut self, a: Option<Id>, b: Option<Id>) -> Option<Id> {
        let bool = self.types.bool;
        a.zip(b).map(|(a, b)| self.op(Op::LogicalAnd, bool, &[a, b])).or(a).or(b)
    }

    /// Runs `body` if a condition holds or there is none.
    pub fn when<T>(&mut self, condition: Option<Id>, body: impl FnOnce(&mut Self) -> T) -> T {
        let Some(condition) = condition else { return body(self) };
        let (then, merge) = (self.id(), self.id());
        self.statement(Op::SelectionMerge, &[merge, 0]);
        self.statement(Op::BranchConditional, &[condition, then, merge]);
        self.label(then);
        let result = self.nested(body);
        self.statement(Op::Branch, &[merge]);
        self.label(merge);
        result
    }

    /// The results of `then` if a condition holds, and otherwise those of `otherwise`. They have these `types`.
    pub(super) fn either(
        &mut self,
        condition: Id,
        types: &[Id],
        then: impl FnOnce(&mut Self) -> SmallVec<[Id; 8]>,
        otherwise: impl FnOnce(&mut Self) -> SmallVec<[Id; 8]>,
    ) -> SmallVec<[Id; 8]> {
        let (labels, merge) = ([self.id(), self.id()], self.id());
        self.statement(Op::SelectionMerge, &[merge, 0]);
        self.statement(Op::BranchConditional, &[condition, labels[0], labels[1]]);
        self.label(labels[0]);
        let (first, first_end) = (self.nested(then), self.current_label());
        self.statement(Op::Branch, &[merge]);
        self.label(labels[1]);
        let (second, second_end) = (self.nested(otherwise), self.current_label());
        self.statement(Op::Branch, &[merge]);
        self.label(merge);
        (0..types.len()).map(|n| self.op(Op::Phi, types[n], &[first[n], first_end, second[n], second_end])).collect()
    }

    /// The result of `body`, of type `ty`, if a condition holds or there is none; otherwise zero.
    pub fn or_zero(&mut self, condition: Option<Id>, ty: Id, body: impl FnOnce(&mut Self) -> Id) -> Id {
        let before = self.current_label();
        let (result, inside) = self.when(condition, |e| (body(e), e.current_label()));
        if condition.is_none() {
            return result;
        }
        let zero = self.constant(Op::ConstantNull, ty, &[]);
        self.op(Op::Phi, ty, &[result, inside, zero, before])
    }
}
