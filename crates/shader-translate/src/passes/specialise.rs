//! Makes one variant of a program: expands each access for the descriptors that it has.

use super::{Rewrite, copy};
use crate::ir::image::ImageOp;
use crate::ir::{Builder, Function, Op, Value};
use crate::lower;
use crate::trace::Trace;

/// The variant of `function` for the trace's specialisation `words`, and for the kinds of its `images`.
pub(crate) fn specialise(function: &Function, trace: &Trace, words: &[u32], images: &[u32]) -> Function {
    copy(function, &mut Variant { trace, words, images })
}

struct Variant<'a> {
    trace: &'a Trace,
    words: &'a [u32],
    images: &'a [u32],
}

impl Rewrite for Variant<'_> {
    #[inline(always)]
    fn value(&mut self, builder: &mut Builder, old: Value, op: Op, args: &[Value], new: &[Value]) -> Option<Value> {
        match op {
            Op::Image(ImageOp::Guest(access)) => Some(lower::image::expand(builder, access, args, self.images)),
            _ if self.trace.keeps(old, &op) => None,
            _ => self.trace.rewrite(builder, old, op, args, self.words, new),
        }
    }
}
