//! MUBUF, MTBUF, FLAT, GLOBAL and SCRATCH.

use super::{Lowerer, MaskedAddress, Values, access, bundle, dwords, plain, resource, resource_words};
use crate::abi::FaultKind;
use crate::config::Stage;
use crate::error::Result;
use crate::ir::access::{AccessOp, Action, Conversion, Transfer};
use crate::ir::{Input, Memory, Space, Type, Value, Width};
use crate::isa::{Access, Buffer, CachePolicy, Flat, MemoryOp, Part, Segment, Sgpr, Special, TypedFormat, Vgpr};
use crate::lower::alu;

const DWORD: Access = Access { bytes: 4, signed: false, part: Part::Whole };

pub(crate) fn buffer(cx: &mut Lowerer, buffer: &Buffer) -> Result<()> {
    let Some((mut transfer, data)) = begin(cx, buffer.op, buffer.format, buffer.data, buffer.cache) else {
        return Ok(());
    };
    let (exec, zero) = (cx.exec(), cx.u32(0));
    let mut words = resource_words(cx, buffer.resource);
    let soffset = alu::source(cx, buffer.soffset);
    let immediate = u32::from(buffer.offset);
    let to_lds = buffer.lds.then_some(immediate);
    let (index, offset, soffset) = if buffer.addr64 {
        let base = resource::base(cx, [words[0], words[1]], true);
        let (offset, soffset) = (cx.vgpr64(buffer.address), cx.widen(soffset));
        let address = [offset, soffset].into_iter().fold(base, |sum, term| cx.add(sum, term));
        let address = cx.add_imm(address, immediate);
        if transfer.action.conversion().is_none() && !buffer.tfe {
            let result = access(cx, AccessOp::Pointer(transfer), exec, &[address], &data);
            finish(cx, buffer.op, buffer.data, buffer.cache, to_lds, result);
            return Ok(());
        }
        // A buffer of its own for each lane, with the descriptor's format and no limit.
        let high = cx.hi(address);
        [words[0], words[1], words[2]] = [cx.lo(address), cx.and_imm(high, 0xffff), cx.u32(u32::MAX)];
        (zero, zero, zero)
    } else {
        let index = if buffer.idxen { cx.vgpr(buffer.address) } else { zero };
        let offset = if buffer.offen { cx.vgpr(buffer.address.offset(buffer.idxen.into())) } else { zero };
        // Vertex work reaches its rings past the caches, at whole dwords whose offsets the hardware has given it.
        let is_ring = buffer.cache.glc && matches!(cx.config.stage, Stage::Geometry(_) | Stage::Vertex(_));
        transfer.unaligned &= !is_ring;
        transfer.checks_offset = buffer.idxen && buffer.offen;
        (index, cx.add_imm(offset, immediate), soffset)
    };
    let address = [words[0], words[1], words[2], words[3], index, offset, soffset];
    let result = access(cx, AccessOp::Buffer(transfer), exec, &address, &data);
    let registers = finish(cx, buffer.op, buffer.data, buffer.cache, to_lds, result);
    if buffer.tfe && registers > 0 {
        let probe = Transfer { action: Action::Load(Width::Probe), unaligned: false, ..transfer };
        let status = access(cx, AccessOp::Buffer(probe), exec, &address, &[]);
        cx.set_vgpr(buffer.data.offset(registers), status);
    }
    Ok(())
}

pub(crate) fn flat(cx: &mut Lowerer, flat: &Flat) -> Result<()> {
    let Some((transfer, data)) = begin(cx, flat.op, None, flat.data, flat.cache) else { return Ok(()) };
    let (exec, zero) = (cx.exec(), cx.u32(0));
    let result = if flat.segment == Segment::Scratch {
        let base = flat.base.map_or(zero, |base| cx.sgpr(base));
        let offset = flat.address.map_or(zero, |offset| cx.vgpr(offset));
        let address = cx.add(base, offset);
        let address = cx.add_imm(address, flat.offset as u32);
        plain(cx, transfer, MaskedAddress { space: Space::Scratch, address, mask: exec }, &data)
    } else {
        let address = flat_address(cx, flat);
        if flat.segment == Segment::Flat {
            through_apertures(cx, transfer, address, &data)
        } else {
            access(cx, AccessOp::Pointer(transfer), exec, &[address], &data)
        }
    };
    finish(cx, flat.op, flat.dst, flat.cache, flat.lds.then_some(flat.offset as u32), result);
    Ok(())
}

fn flat_address(cx: &mut Lowerer, flat: &Flat) -> Value {
    let offset = match (flat.op, flat.address) {
        (MemoryOp::LoadAddTid | MemoryOp::StoreAddTid, _) => lane_offset(cx),
        (_, Some(address)) => cx.vgpr(address),
        (_, None) => cx.u32(0),
    };
    let address = match (flat.base, flat.address) {
        (None, Some(address)) => cx.vgpr64(address),
        (base, _) => {
            let (base, offset) = (cx.sgpr64(base.unwrap_or(Sgpr::NULL)), cx.widen(offset));
            cx.add(base, offset)
        }
    };
    let immediate = cx.u64(flat.offset as u64);
    cx.add(address, immediate)
}

/// Sends each lane to LDS, scratch or memory, by its address. Only RDNA programs can learn where
/// the apertures are.
fn through_apertures(cx: &mut Lowerer, transfer: Transfer, address: Value, data: &[Value]) -> Value {
    let apertures = [
        (Special::SHARED_APERTURE, Space::Lds, cx.config.lds_bytes),
        (Special::PRIVATE_APERTURE, Space::Scratch, cx.config.scratch_bytes),
    ];
    let mut mask = cx.exec();
    if cx.isa().is_gcn() && apertures.iter().any(|&(_, _, bytes)| bytes != 0) {
        mask = outside_apertures(cx, address, mask);
    }
    let mut results = Values::new();
    for (start, space, bytes) in apertures {
        if bytes != 0 && !cx.isa().is_gcn() {
            let (low, high) = (cx.lo(address), cx.hi(address));
            let inside = cx.eq_imm(high, (start >> 32) as u32);
            let (place, outside) = (MaskedAddress { space, address: low, mask: cx.and(mask, inside) }, cx.not(inside));
            results.push(plain(cx, transfer, place, data));
            mask = cx.and(mask, outside);
        }
    }
    let global = access(cx, AccessOp::Pointer(transfer), mask, &[address], data);
    // Each gives zero in the lanes that it does not serve.
    results.into_iter().fold(global, |all, result| match transfer.action.result() {
        Type::Void => all,
        Type::Words(count) => {
            let (all, result) = (dwords(cx, all, count), dwords(cx, result, count));
            let joined: Values = all.into_iter().zip(result).map(|(a, b)| cx.or(a, b)).collect();
            bundle(cx, &joined)
        }
        _ => cx.or(all, result),
    })
}

/// The lanes of `mask` whose address is a plain one, zero- or sign-extended from 48 bits. Any other is a fault: it is
/// meant for LDS or scratch, whose apertures GCN's kernel places where no register shows.
fn outside_apertures(cx: &mut Lowerer, address: Value, mask: Value) -> Value {
    let high = cx.hi(address);
    let top = cx.sar_imm(high, 16);
    let top = cx.add_imm(top, 1);
    let is_plain = cx.ult_imm(top, 2);
    let plain = cx.and(mask, is_plain);
    let others = cx.xor(mask, plain);
    cx.fault(FaultKind::Aperture, others);
    plain
}

/// What an opcode does, with the data that it takes from its registers. A cache operation is
/// complete when this returns.
fn begin(
    cx: &mut Lowerer,
    op: MemoryOp,
    format: Option<TypedFormat>,
    data: Vgpr,
    cache: CachePolicy,
) -> Option<(Transfer, Values)> {
    let conversion = |part, components| Conversion {
        format: format.map(super::format::field_of),
        half: part != Part::Whole,
        components,
    };
    let (action, data) = match op {
        MemoryOp::Load(access) => (Action::Load(width(access)), Values::new()),
        MemoryOp::LoadAddTid => (Action::Load(width(DWORD)), Values::new()),
        MemoryOp::Store(access) => (Action::Store(width(access)), stored(cx, access, data)),
        MemoryOp::StoreAddTid => (Action::Store(width(DWORD)), stored(cx, DWORD, data)),
        MemoryOp::LoadFormat(components) => {
            (Action::LoadFormat(conversion(components.part, components.count)), Values::new())
        }
        MemoryOp::StoreFormat(components) => {
            let parts = (0..components.count).map(|n| component_place(data, components.part, n));
            let data = parts.map(|(register, part)| read_part(cx, register, part)).collect();
            (Action::StoreFormat(conversion(components.part, components.count)), data)
        }
        MemoryOp::Atomic { op, wide } => {
            let second = data.offset(u8::from(op.has_second_data()) << u8::from(wide));
            (Action::Atomic { op, wide }, [data, second].into_iter().map(|first| read(cx, first, wide)).collect())
        }
        MemoryOp::Invalidate(_) => {
            cx.fence();
            return None;
        }
    };
    let unaligned = matches!(action, Action::Load(_) | Action::Store(_));
    Some((Transfer { coherent: cache.glc, unaligned, gcn: cx.isa().is_gcn(), ..Transfer::new(action) }, data))
}

/// Puts a result in its registers, or in LDS at this offset from M0. Gives how many registers a load filled.
fn finish(cx: &mut Lowerer, op: MemoryOp, dst: Vgpr, cache: CachePolicy, to_lds: Option<u32>, result: Value) -> u8 {
    match (op, to_lds) {
        (MemoryOp::Load(_) | MemoryOp::LoadFormat(_), Some(offset)) => {
            let word = cx.extract(result, 0);
            let word = if let MemoryOp::Load(access) = op { extend(cx, access, word) } else { word };
            let (address, exec) = (lds_lane_address(cx, offset), cx.exec());
            cx.store(Memory::new(Space::Lds, width(DWORD)), address, exec, &[word]);
            0
        }
        (MemoryOp::Load(access), _) => loaded(cx, access, dst, result),
        (MemoryOp::LoadAddTid, _) => loaded(cx, DWORD, dst, result),
        (MemoryOp::LoadFormat(components), _) => {
            for n in 0..components.count {
                let ((register, part), component) = (component_place(dst, components.part, n), cx.extract(result, n));
                write_part(cx, register, part, component);
            }
            if components.part == Part::Whole { components.count } else { components.count.div_ceil(2) }
        }
        (MemoryOp::Atomic { .. }, _) if cache.glc => {
            write(cx, dst, result, 1);
            0
        }
        _ => 0,
    }
}

/// Four times the lane's number.
fn lane_offset(cx: &mut Lowerer) -> Value {
    let lane = cx.input(Input::LaneId);
    cx.shl_imm(lane, 2)
}

/// The lane's dword in the row of LDS that starts `offset` bytes past M0's low half.
pub(super) fn lds_lane_address(cx: &mut Lowerer, offset: u32) -> Value {
    let m0 = cx.sgpr(Sgpr::M0);
    let (base, lane) = (cx.and_imm(m0, 0xffff), lane_offset(cx));
    let address = cx.add(base, lane);
    cx.add_imm(address, offset)
}

pub(super) fn width(access: Access) -> Width {
    match access.bytes {
        1 => Width::Byte,
        2 => Width::Short,
        _ => Width::Dwords(access.registers()),
    }
}

/// One register, or two as a B64.
pub(super) fn read(cx: &mut Lowerer, first: Vgpr, wide: bool) -> Value {
    if wide { cx.vgpr64(first) } else { cx.vgpr(first) }
}

/// Writes a B64, or `count` dwords of another result.
pub(super) fn write(cx: &mut Lowerer, first: Vgpr, result: Value, count: u8) {
    (0..).zip(dwords(cx, result, count)).for_each(|(n, word)| cx.set_vgpr(first.offset(n), word));
}

/// What an unformatted store takes from its registers.
pub(super) fn stored(cx: &mut Lowerer, access: Access, first: Vgpr) -> Values {
    (0..access.registers()).map(|n| read_part(cx, first.offset(n), access.part)).collect()
}

/// Puts an unformatted load in its registers, and gives their number.
pub(super) fn loaded(cx: &mut Lowerer, access: Access, first: Vgpr, result: Value) -> u8 {
    for n in 0..access.registers() {
        let word = cx.extract(result, n);
        let word = extend(cx, access, word);
        write_part(cx, first.offset(n), access.part, word);
    }
    access.registers()
}

fn extend(cx: &mut Lowerer, access: Access, word: Value) -> Value {
    if access.signed { cx.signed_field(word, 0, 8 * u32::from(access.bytes)) } else { word }
}

fn component_place(first: Vgpr, start: Part, n: u8) -> (Vgpr, Part) {
    if start == Part::Whole {
        return (first.offset(n), start);
    }
    let half = n + u8::from(start == Part::High);
    (first.offset(half / 2), if half.is_multiple_of(2) { Part::Low } else { Part::High })
}

/// A register, with the part in its low bits and anything above.
fn read_part(cx: &mut Lowerer, register: Vgpr, part: Part) -> Value {
    let word = cx.vgpr(register);
    if part == Part::High { cx.shr_imm(word, 16) } else { word }
}

fn write_part(cx: &mut Lowerer, register: Vgpr, part: Part, value: Value) {
    let (placed, kept) = match part {
        Part::Whole => return cx.set_vgpr(register, value),
        Part::Low => (cx.and_imm(value, 0xffff), 0xffff_0000),
        Part::High => (cx.shl_imm(value, 16), 0xffff),
    };
    let old = cx.vgpr(register);
    let kept = cx.and_imm(old, kept);
    let word = cx.or(kept, placed);
    cx.set_vgpr(register, word);
}
