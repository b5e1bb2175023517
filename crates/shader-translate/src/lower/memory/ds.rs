//! DS: the local and the global data share.

use super::vector::{lds_lane_address, loaded, read, stored, width, write};
use super::{Lowerer, MaskedAddress, Values, access, atomic, bundle, dwords, plain, sync};
use crate::config::Stage;
use crate::error::Result;

use crate::ir::access::{AccessOp, Action, OnChip, Transfer};
use crate::ir::{Alu, Lanes, Space, Value, Width};
use crate::isa::{Access, Atomic, Ds, DsOp, Pair, Part, Sgpr};

pub(crate) fn ds(cx: &mut Lowerer, ds: &Ds) -> Result<()> {
    let (exec, offset) = (cx.exec(), u32::from(ds.offset));
    let whole = |bytes| Access { bytes, signed: false, part: Part::Whole };
    let dword = Width::Dwords(1);
    match ds.op {
        DsOp::Read(shape) => {
            let result = at_offset(cx, ds, offset, Action::Load(width(shape)), &[]);
            loaded(cx, shape, ds.dst, result);
        }
        DsOp::Write(shape) => {
            let data = stored(cx, shape, ds.data0);
            at_offset(cx, ds, offset, Action::Store(width(shape)), &data);
        }
        DsOp::Read2(pair) => {
            let action = Action::Load(width(whole(pair.bytes)));
            let results = pair.offsets(ds.offset).map(|offset| at_offset(cx, ds, offset, action, &[]));
            write_pair(cx, ds, pair, results);
        }
        DsOp::Write2(pair) => {
            // With the same offset twice, only the first is written.
            let offsets = pair.offsets(ds.offset);
            let count = if offsets[0] == offsets[1] { 1 } else { 2 };
            for (offset, data) in offsets.into_iter().zip([ds.data0, ds.data1]).take(count) {
                let data = stored(cx, whole(pair.bytes), data);
                at_offset(cx, ds, offset, Action::Store(width(whole(pair.bytes))), &data);
            }
        }
        DsOp::Exchange2(pair) => {
            let (offsets, wide) = (pair.offsets(ds.offset), pair.bytes == 8);
            let results = [(offsets[0], ds.data0), (offsets[1], ds.data1)].map(|(offset, data)| {
                let data = read(cx, data, wide);
                at_offset(cx, ds, offset, Action::Atomic { op: Atomic::Swap, wide }, &[data, data])
            });
            write_pair(cx, ds, pair, results);
        }
        DsOp::Atomic { op, wide, returns } => {
            let registers = match op {
                Atomic::CompareSwap | Atomic::FCompareSwap => [ds.data1, ds.data0],
                _ => [ds.data0, if op.has_second_data() { ds.data1 } else { ds.data0 }],
            };
            let data = registers.map(|first| read(cx, first, wide));
            let old = at_offset(cx, ds, offset, Action::Atomic { op, wide }, &data);
            if returns {
                write(cx, ds.dst, old, 1);
            }
        }
        DsOp::AtomicSrc2 { op, wide } => from_second_address(cx, ds, op, wide),
        DsOp::ConditionalExchange(count) => conditional_exchange(cx, ds, count),
        DsOp::ReadAddTid => {
            let address = lds_lane_address(cx, offset);
            let result = transfer(cx, ds, address, exec, Action::Load(dword), &[]);
            cx.set_vgpr(ds.dst, result);
        }
        DsOp::WriteAddTid => {
            let (address, data) = (lds_lane_address(cx, offset), cx.vgpr(ds.data0));
            transfer(cx, ds, address, exec, Action::Store(dword), &[data]);
        }
        DsOp::Append => count_lanes(cx, ds, Atomic::Add),
        DsOp::Consume => count_lanes(cx, ds, Atomic::Sub),
        DsOp::OrderedCount => sync::ordered_count(cx, ds),
        DsOp::Gws(op) => sync::gws(cx, ds, op),
        // Shuffles touch no memory, and are lowered with the other exchanges between lanes.
        DsOp::Shuffle(_) | DsOp::Nop => {}
    }
    Ok(())
}

fn write_pair(cx: &mut Lowerer, ds: &Ds, pair: Pair, results: [Value; 2]) {
    let count = pair.bytes / 4;
    write(cx, ds.dst, results[0], count);
    write(cx, ds.dst.offset(count), results[1], count);
}

fn at_offset(cx: &mut Lowerer, ds: &Ds, offset: u32, action: Action, data: &[Value]) -> Value {
    let (base, exec) = (cx.vgpr(ds.address), cx.exec());
    let address = cx.add_imm(base, offset);
    within_m0(cx, ds, address, exec, action, data)
}

/// M0 holds GDS's base above its size. On GCN it also limits LDS.
fn within_m0(cx: &mut Lowerer, ds: &Ds, address: Value, mask: Value, action: Action, data: &[Value]) -> Value {
    if !ds.gds && !cx.isa().is_gcn() {
        return transfer(cx, ds, address, mask, action, data);
    }
    let m0 = cx.sgpr(Sgpr::M0);
    if let Action::Load(Width::Dwords(count @ 2..)) | Action::Store(Width::Dwords(count @ 2..)) = action
        && (ds.gds || cx.constant(m0).is_some_and(|limit| limit < 0x1_0000))
    {
        return dword_by_dword(cx, ds, [address, mask], count, data);
    }
    let (address, inside) = if ds.gds {
        let (base, size) = (cx.shr_imm(m0, 16), cx.and_imm(m0, 0xffff));
        (cx.add(base, address), cx.ult(address, size))
    } else {
        let (limits, below) = (cx.ult_imm(m0, 0x1_0000), cx.ult(address, m0));
        let unlimited = cx.not(limits);
        (address, cx.or(unlimited, below))
    };
    let mask = cx.and(mask, inside);
    transfer(cx, ds, address, mask, action, data)
}

/// A load, or with `data` a store, of which each dword is held against M0 by itself.
fn dword_by_dword(cx: &mut Lowerer, ds: &Ds, [address, mask]: [Value; 2], count: u8, data: &[Value]) -> Value {
    let mut loaded = Values::new();
    for n in 0..count {
        let address = cx.add_imm(address, 4 * u32::from(n));
        match data.get(usize::from(n)) {
            Some(&dword) => _ = within_m0(cx, ds, address, mask, Action::Store(Width::Dwords(1)), &[dword]),
            None => loaded.push(within_m0(cx, ds, address, mask, Action::Load(Width::Dwords(1)), &[])),
        }
    }
    if loaded.is_empty() { mask } else { bundle(cx, &loaded) }
}

fn transfer(cx: &mut Lowerer, ds: &Ds, address: Value, mask: Value, action: Action, data: &[Value]) -> Value {
    // GCN's data shares ignore the low bits of an address. Vertex work keeps to the dwords of its records.
    let is_single = matches!(ds.op, DsOp::Read(_) | DsOp::Write(_));
    let unaligned = is_single && !ds.gds && !cx.isa().is_gcn() && matches!(cx.config.stage, Stage::Compute(_));
    let transfer = Transfer { coherent: ds.gds, unaligned, ..Transfer::new(action) };
    if ds.gds {
        access(cx, AccessOp::OnChip(OnChip::Gds, transfer), mask, &[address], data)
    } else if matches!(action, Action::Atomic { op: Atomic::FAdd, .. }) {
        let format = cx.single();
        atomic::add_singles(cx, MaskedAddress { space: Space::Lds, address, mask }, format, data[0])
    } else {
        plain(cx, transfer, MaskedAddress { space: Space::Lds, address, mask }, data)
    }
}

/// The first active lane moves the counter by the number of active lanes, and all get its old value.
fn count_lanes(cx: &mut Lowerer, ds: &Ds, op: Atomic) {
    let (m0, exec) = (cx.sgpr(Sgpr::M0), cx.exec());
    let base = cx.field(m0, if ds.gds { 16 } else { 0 }, 16);
    let address = cx.add_imm(base, ds.offset.into());
    let (mut count, mut below) = (cx.u32(0), cx.u32(0));
    let active = cx.ballot(exec);
    for (half, bits) in dwords(cx, active, 1).into_iter().enumerate() {
        let (all, lower) = (cx.alu(Alu::BitCount, &[bits]), cx.lanes(Lanes::CountBelow { high: half == 1 }, &[bits]));
        (count, below) = (cx.add(count, all), cx.add(below, lower));
    }
    let first = cx.eq_imm(below, 0);
    let first = cx.and(exec, first);
    let old = transfer(cx, ds, address, first, Action::Atomic { op, wide: false }, &[count, count]);
    let old = cx.lanes(Lanes::ReadFirst, &[old, exec]);
    cx.set_vgpr(ds.dst, old);
}

/// The data lies a signed number of dwords from the address. That number is the offset, or with
/// the offset's top bit set, the address's own top 15 bits.
fn from_second_address(cx: &mut Lowerer, ds: &Ds, op: Atomic, wide: bool) {
    let (register, exec) = (cx.vgpr(ds.address), cx.exec());
    let (address, distance) = if ds.offset >> 15 == 1 {
        (cx.and_imm(register, 0x1_ffff), cx.sar_imm(register, 17))
    } else {
        (register, cx.u32(((ds.offset << 1) as i16 >> 1) as u32))
    };
    let distance = cx.shl_imm(distance, 2);
    let (source, count) = (cx.add(address, distance), 1 + u8::from(wide));
    let data = within_m0(cx, ds, source, exec, Action::Load(Width::Dwords(count)), &[]);
    let data = match *dwords(cx, data, count) {
        [low, high] => cx.pack(low, high),
        _ => data,
    };
    within_m0(cx, ds, address, exec, Action::Atomic { op, wide }, &[data, data]);
}

fn conditional_exchange(cx: &mut Lowerer, ds: &Ds, count: u8) {
    let (base, exec) = (cx.vgpr(ds.address), cx.exec());
    let address = cx.add_imm(base, ds.offset.into());
    let address = cx.and_imm(address, 0x1_0000 - 4 * u32::from(count));
    let exchange = |n: u8| {
        let (address, data) = (cx.add_imm(address, 4 * u32::from(n)), cx.vgpr(ds.data0.offset(n)));
        let (replaced, new) = (cx.sar_imm(data, 31), cx.and_imm(data, u32::MAX >> 1));
        let data = [replaced, cx.and(new, replaced)];
        within_m0(cx, ds, address, exec, Action::Atomic { op: Atomic::MaskOr, wide: false }, &data)
    };
    let old: Values = (0..count).map(exchange).collect();
    (0..).zip(old).for_each(|(n, word)| cx.set_vgpr(ds.dst.offset(n), word));
}
