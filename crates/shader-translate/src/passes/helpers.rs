//! The lanes of a quad that hold no pixel, and are there for its derivatives.

use smallvec::SmallVec;

use super::MAX_SWEEPS;
use super::copy::{Rewrite, copy};
use super::quad_lds::from_quad_lane;
use crate::ir::image::{ImageOp, Lod};
use crate::ir::stage::{self, StageOp};
use crate::ir::{Alu, Builder, Function, Lanes, Op, Space, Type, Value};
use crate::lower::memory::bundle;

pub(super) fn takes_derivatives(op: Op) -> bool {
    match op {
        Op::Image(ImageOp::Sample(_, _, sample)) => matches!(sample.lod, Lod::Implicit | Lod::Bias),
        _ => matches!(op, Op::Lanes(Lanes::QuadSwizzle(_)) | Op::Image(ImageOp::QueryLod(..))),
    }
}

/// Whether a derivative can tell a quad's helpers from its pixels.
pub(super) fn shows_helpers(function: &Function) -> bool {
    let mut differs = vec![false; function.value_count()];
    for _ in 0..MAX_SWEEPS {
        let mut has_grown = false;
        for value in function.values() {
            let (op, args) = (function.op(value), function.args(value));
            let sources = match op {
                Op::Lanes(Lanes::Any | Lanes::QuadAny) => &[],
                // A write in whole quads leaves nothing of the old value in them.
                Op::Alu(Alu::Select) if function.op(args[0]) == Lanes::QuadAny.into() => &args[1..2],
                // Its mask only says who takes the result.
                Op::Image(op) if op != ImageOp::Bundle => &args[1..],
                _ => args,
            };
            let is_helper = matches!(op, Op::Stage(StageOp::Input(stage::Input::Helper)));
            if is_helper || sources.iter().any(|source| differs[source.index()]) {
                if takes_derivatives(op) {
                    return true;
                }
                has_grown |= !std::mem::replace(&mut differs[value.index()], true);
            }
        }
        if !has_grown || !function.has_loops() {
            return false;
        }
    }
    true
}

/// For [`Quirks::HELPERS_LOAD_ZERO`](crate::Quirks::HELPERS_LOAD_ZERO): where a derivative depends on what each lane
/// loads for itself, the quad's pixels load for all four.
pub(super) fn load_for_helpers(function: Function) -> Function {
    let is_own_load = |value| {
        matches!(function.op(value), Op::Load(memory) if !matches!(memory.space, Space::Scratch | Space::Lds))
            && !function.is_uniform(value)
    };
    if !function.values().any(is_own_load) {
        return function;
    }
    let mut feeds = vec![false; function.value_count()];
    let mut sweep = || {
        let mut has_grown = false;
        for value in function.values().rev() {
            let (op, args) = (function.op(value), function.args(value));
            if feeds[value.index()] || takes_derivatives(op) {
                // A mask only says who takes the result.
                let data = args.iter().filter(|&&arg| !matches!(op, Op::Image(_)) || function.ty(arg) != Type::Bool);
                data.for_each(|arg| has_grown |= !std::mem::replace(&mut feeds[arg.index()], true));
            }
        }
        has_grown
    };
    if (0..MAX_SWEEPS).all(|_| sweep()) {
        feeds.fill(true);
    }
    let shared: Vec<_> = (0..).zip(feeds).map(|(index, feeds)| feeds && is_own_load(Value(index))).collect();
    if function.values().any(|value| shared[value.index()]) {
        copy(&function, &mut SharedLoads(shared))
    } else {
        function
    }
}

struct SharedLoads(Vec<bool>);

impl Rewrite for SharedLoads {
    fn value(&mut self, b: &mut Builder, old: Value, op: Op, args: &[Value], _: &[Value]) -> Option<Value> {
        let (Op::Load(memory), &[address, mask], true) = (op, args, self.0[old.index()]) else { return None };
        let count = memory.width.bytes().div_ceil(4) as usize;
        let mut dwords = SmallVec::<[Value; 4]>::from_elem(b.u32(0), count);
        for lane in 0..4 {
            let [address, mask] = [address, mask].map(|operand| from_quad_lane(b, operand, lane));
            let (loaded, places) =
                (b.load(memory, address, mask), b.bits(b.wave().mask_type(), 0x1111_1111_1111_1111 << lane));
            let is_its_own = b.lane_bit(places);
            for (index, dword) in (0..).zip(&mut dwords) {
                let found = [Lanes::ACROSS, Lanes::DOWN].into_iter().fold(b.extract(loaded, index), |own, swap| {
                    let other = b.lanes(Lanes::QuadSwizzle(swap), &[own]);
                    b.or(own, other)
                });
                *dword = b.select(is_its_own, found, *dword);
            }
        }
        Some(bundle(b, &dwords))
    }
}
