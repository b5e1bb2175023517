//! Comparisons and class tests.

use super::Real;
use crate::ir::{Alu, Builder, Value};
use crate::isa::Type;
use crate::isa::operation::{Relation, Test};
use crate::lower::Lowerer;

pub(super) fn test(cx: &mut Lowerer, test: Test, ty: Type, a: Value, b: Value) -> Value {
    match test {
        Test::Holds(relation) if ty.is_float() => floats(&mut Real::new(cx, ty), relation, a, b),
        Test::Holds(relation) => integers(cx, relation, ty, a, b),
        Test::Fails(relation) => ir!(cx, not({ floats(&mut Real::new(cx, ty), relation, a, b) })),
        Test::Class => {
            let class = class(&mut Real::new(cx, ty), a);
            ir!(cx, nonzero(and_imm(shr(b, class), 1)))
        }
    }
}

pub(super) fn integers(b: &mut Builder, relation: Relation, ty: Type, x: Value, y: Value) -> Value {
    let less = if ty.is_signed() { Alu::SLt } else { Alu::ULt };
    match relation {
        Relation::Never | Relation::Ordered => b.bool(relation == Relation::Ordered),
        Relation::Equal => b.eq(x, y),
        Relation::Differs => b.ne(x, y),
        Relation::Less => b.alu(less, &[x, y]),
        Relation::Greater => b.alu(less, &[y, x]),
        Relation::LessEqual => ir!(b, not(alu(less, { &[y, x] }))),
        Relation::GreaterEqual => ir!(b, not(alu(less, { &[x, y] }))),
    }
}

fn floats(f: &mut Real, relation: Relation, a: Value, b: Value) -> Value {
    match relation {
        Relation::Never => f.bool(false),
        Relation::Equal => f.feq(a, b),
        Relation::Less => f.flt(a, b),
        Relation::Greater => f.flt(b, a),
        Relation::LessEqual => f.fle(a, b),
        Relation::GreaterEqual => f.fle(b, a),
        Relation::Differs => ir!(f, or(flt(a, b), flt(b, a))),
        Relation::Ordered => ir!(f, not(or(is_nan(a), is_nan(b)))),
    }
}

/// 0 and 1 are signalling and quiet NaNs. 2 to 9 run from -infinity through normals, denormals and
/// zeros to +infinity.
fn class(f: &mut Real, a: Value) -> Value {
    let layout = f.layout();
    let magnitude = f.masked(a, layout.sign() - 1);
    let bounds = [1, layout.least_normal(), layout.infinity(), layout.infinity() + layout.quiet()];
    let [zero, tiny, finite, signals] = bounds.map(|bound| ir!(f, ult(magnitude, pattern(bound))));
    let rank = ir!(f, select(tiny, select(zero, u32(0), u32(1)), select(finite, u32(2), u32(3))));
    let number = ir!(f, select(nonzero(sign(a)), sub(u32(5), rank), add_imm(rank, 6)));
    ir!(f, select(ult(pattern({ layout.infinity() }), magnitude), flag(not(signals)), number))
}
