//! Instructions that move data between lanes, or know which lane they run in.

use super::operand::read_all_lanes;
use super::{relative, source};
use crate::error::Result;
use crate::ir::{Alu, Input, Lanes, Terminator, Value};
use crate::isa::operation::{LaneOp, Relative};
use crate::isa::{Dpp16, Ds, Operand, RowPattern, Shuffle, Vector};
use crate::lower::Lowerer;

/// Which lane each lane reads.
#[derive(Clone, Copy)]
enum Route {
    /// Two bits for each lane of a quad. This works where a wave is one quad, as in a pixel shader.
    Quad(u8),
    Lane(Value),
}

impl Route {
    fn fetch(self, cx: &mut Lowerer, value: Value) -> Value {
        match self {
            Self::Quad(pattern) => cx.lanes(Lanes::QuadSwizzle(pattern), &[value]),
            Self::Lane(lane) => cx.lanes(Lanes::Shuffle, &[value, lane]),
        }
    }

    /// The same, but an inactive lane gives zero.
    fn fetch_active(self, cx: &mut Lowerer, value: Value) -> Value {
        let offered = ir!(cx, select(exec(), value, u32(0)));
        self.fetch(cx, offered)
    }

    /// The route on which each lane reads `pick(lane)`.
    fn by(cx: &mut Lowerer, pick: impl Fn(&mut Lowerer, Value) -> Value) -> Self {
        let lane = cx.input(Input::LaneId);
        Self::Lane(pick(cx, lane))
    }
}

/// What DPP and the row permutes do with a lane that has nothing to read.
#[derive(Clone, Copy)]
struct Fallback {
    fetch_inactive: bool,
    /// It reads zero; otherwise it is not written.
    zero: bool,
}

/// What each lane reads, and the lanes that are written. `exists` marks lanes whose source is in their row.
fn gather(cx: &mut Lowerer, value: Value, route: Route, exists: Value, fallback: Fallback) -> (Value, Value) {
    let exec = cx.exec();
    if fallback.zero {
        let read = if fallback.fetch_inactive { route.fetch(cx, value) } else { route.fetch_active(cx, value) };
        return (ir!(cx, select(exists, read, u32(0))), exec);
    }
    let mut written = cx.and(exec, exists);
    if !fallback.fetch_inactive {
        let active = cx.flag(exec);
        written = ir!(cx, and(written, nonzero({ route.fetch(cx, active) })));
    }
    (route.fetch(cx, value), written)
}

/// DPP16's first source, and the lanes that are written.
pub(super) fn dpp16(cx: &mut Lowerer, value: Value, dpp: Dpp16) -> (Value, Value) {
    let mut exists = cx.bool(true);
    let in_row = |cx: &mut Lowerer| ir!(cx, and_imm(input({ Input::LaneId }), 15));
    let route = match dpp.pattern {
        RowPattern::QuadPermute(pattern) => Route::Quad(pattern),
        RowPattern::ShiftLeft(by) | RowPattern::ShiftRight(by) | RowPattern::RotateRight(by) => {
            let step = if dpp.pattern == RowPattern::ShiftLeft(by) { by.into() } else { u32::from(by).wrapping_neg() };
            let moved = ir!(cx, add_imm({ in_row(cx) }, step));
            if dpp.pattern != RowPattern::RotateRight(by) {
                exists = cx.ult_imm(moved, 16);
            }
            Route::by(cx, |cx, lane| ir!(cx, or(and_imm(lane, 48), and_imm(moved, 15))))
        }
        RowPattern::Mirror => masks(cx, 31, 0, 15),
        RowPattern::HalfMirror => masks(cx, 31, 0, 7),
        RowPattern::Share(lane) => masks(cx, 16, lane.into(), 0),
        RowPattern::XorMask(bits) => masks(cx, 31, 0, bits.into()),
    };
    let fallback = Fallback { fetch_inactive: dpp.fetch_inactive, zero: dpp.bound_control };
    let (read, written) = gather(cx, value, route, exists, fallback);
    let quads = (0..16).filter(|quad| dpp.row_mask >> (quad / 4) & dpp.bank_mask >> (quad % 4) & 1 == 1);
    let (ty, enabled) = (cx.wave().mask_type(), quads.map(|quad| 15_u64 << (4 * quad)).sum());
    (read, ir!(cx, and(written, lane_bit(bits(ty, enabled)))))
}

/// DPP8's first source, and the lanes that are written.
pub(super) fn dpp8(cx: &mut Lowerer, value: Value, selectors: u32, fetch_inactive: bool) -> (Value, Value) {
    let route = Route::by(cx, |cx, lane| {
        ir!(cx, or(and_imm(lane, 56), and_imm(shr(u32(selectors), mul_imm(and_imm(lane, 7), 3)), 7)))
    });
    let exists = cx.bool(true);
    gather(cx, value, route, exists, Fallback { fetch_inactive, zero: true })
}

/// The route to lane `(lane & and | or) ^ xor` of the same 32.
fn masks(cx: &mut Lowerer, and: u32, or: u32, xor: u32) -> Route {
    if and | 3 == 31 && or | xor < 4 {
        return Route::Quad((0..4).map(|lane| ((lane & and | or) ^ xor) << (2 * lane)).sum::<u32>() as u8);
    }
    Route::by(cx, |cx, lane| ir!(cx, xor(or_imm(and_imm(lane, { and | 32 }), or), u32(xor))))
}

pub(super) fn lower(cx: &mut Lowerer, op: LaneOp, vector: &Vector) {
    let Vector { dst, sdst, src, modifiers, .. } = *vector;
    match op {
        LaneOp::ReadFirst => {
            // With no active lane it reads lane 0, which the last write may have left alone.
            let exec = cx.exec();
            let args = [if has_a_lane(cx, exec) { source(cx, src[0]) } else { read_all_lanes(cx, src[0]) }, exec];
            ir!(cx, set_sgpr(sdst, lanes({ Lanes::ReadFirst }, { &args })));
        }
        LaneOp::Read => {
            let args = [read_all_lanes(cx, src[0]), source(cx, src[1])];
            ir!(cx, set_sgpr(sdst, lanes({ Lanes::Read }, { &args })));
        }
        LaneOp::Write => {
            let (value, lane, last) = (source(cx, src[0]), source(cx, src[1]), cx.wave().lanes() - 1);
            ir!(cx, set_vgpr_where(dst, value, eq(input({ Input::LaneId }), and_imm(lane, last))));
        }
        LaneOp::CountBelow { high } => {
            let (bits, start) = (source(cx, src[0]), source(cx, src[1]));
            ir!(cx, set_vgpr(dst, add(lanes({ Lanes::CountBelow { high } }, { &[bits] }), start)));
        }
        LaneOp::PermuteRow { across } => {
            let (value, low, high) = (read_all_lanes(cx, src[0]), source(cx, src[1]), source(cx, src[2]));
            let route = Route::by(cx, |cx, lane| {
                let selector =
                    ir!(cx, and_imm(shr(select(eq_imm(and_imm(lane, 8), 0), low, high), shl_imm(lane, 2)), 15));
                ir!(cx, or(xor(and_imm(lane, 48), u32({ u32::from(across) * 16 })), selector))
            });
            let fallback = Fallback { fetch_inactive: modifiers.op_sel & 1 != 0, zero: modifiers.op_sel & 2 != 0 };
            let exists = cx.bool(true);
            let (read, written) = gather(cx, value, route, exists, fallback);
            cx.set_vgpr_where(dst, read, written);
        }
        LaneOp::Swap | LaneOp::SwapRelative => {
            let [from, to] = if op == LaneOp::Swap { [None; 2] } else { relative::indices(cx, Relative::Split) };
            let other = if let Operand::Vgpr(register) = src[0] { register } else { dst };
            let (first, second) = (relative::read_vgpr(cx, other, from), relative::read_vgpr(cx, dst, to));
            let exec = cx.exec();
            relative::write_vgpr(cx, dst, to, first, exec);
            relative::write_vgpr(cx, other, from, second, exec);
        }
    }
}

/// Whether a mask is known to hold a lane here. Compilers branch around a read of the first lane when it holds none.
fn has_a_lane(cx: &mut Lowerer, mask: Value) -> bool {
    /// How many dominators are looked at.
    const REACH: usize = 16;
    let any = cx.any(mask);
    if cx.constant(any) == Some(1) {
        return true;
    }
    let mut block = cx.current_block();
    for _ in 0..REACH {
        let dominator = cx.block(block).dominator;
        if let Terminator::Branch { condition, then, .. } = cx.block(dominator).terminator
            && then == block
            && cx.block(block).predecessors[..] == [dominator]
            && cx.operands_of(condition, Lanes::Any).is_some_and(|[voted]| cx.implies(voted, mask))
        {
            return true;
        }
        block = dominator;
    }
    false
}

/// Lowers a DS instruction that touches no memory. None of them crosses between groups of 32 lanes.
pub(crate) fn shuffle(cx: &mut Lowerer, ds: &Ds, shuffle: Shuffle) -> Result<()> {
    let (address, offset) = (cx.vgpr(ds.address), u32::from(ds.offset));
    let result = if shuffle == Shuffle::Swizzle {
        swizzle(cx, offset).fetch_active(cx, address)
    } else {
        let (data, named) = (cx.vgpr(ds.data0), ir!(cx, field(add_imm(address, offset), 2, 5)));
        match shuffle {
            Shuffle::Permute => scatter(cx, data, named),
            _ => Route::by(cx, |cx, lane| ir!(cx, or(and_imm(lane, 32), named))).fetch_active(cx, data),
        }
    };
    cx.set_vgpr(ds.dst, result);
    Ok(())
}

fn swizzle(cx: &mut Lowerer, offset: u32) -> Route {
    let (low, middle) = (offset & 31, offset >> 5 & 31);
    match offset {
        0..0x8000 => masks(cx, low, middle, offset >> 10),
        // The pattern of a fast Fourier transform.
        0xe000.. if !cx.isa().is_gcn() => Route::by(cx, |cx, lane| {
            let reversed = ir!(cx, shr_imm(alu({ Alu::BitReverse }, { &[lane] }), 27));
            ir!(cx, or(shr_imm(reversed, { low.count_ones() }), and_imm(lane, { low | 32 })))
        }),
        0xc000.. if !cx.isa().is_gcn() => Route::by(cx, |cx, lane| {
            let step = if offset & 1 << 10 == 0 { middle } else { middle.wrapping_neg() };
            ir!(cx, or(and_imm(add_imm(lane, step), { !low & 31 }), and_imm(lane, { low | 32 })))
        }),
        _ => Route::Quad(offset as u8),
    }
}

/// Each lane gets the data of the highest active lane that names it, or zero.
fn scatter(cx: &mut Lowerer, data: Value, named: Value) -> Value {
    let (lane, zero) = (cx.input(Input::LaneId), cx.u32(0));
    let named = ir!(cx, select(exec(), named, u32(32)));
    (0..32).fold(zero, |result, sender| {
        let route = masks(cx, 0, sender, 0);
        let (its_target, its_data) = (route.fetch(cx, named), route.fetch(cx, data));
        ir!(cx, select(eq(its_target, and_imm(lane, 31)), its_data, result))
    })
}
