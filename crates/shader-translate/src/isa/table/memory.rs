//! The numbers of memory and image opcodes. The generations agree wherever both have one.

use crate::isa::{
    Access, Atomic, Components, DsOp, Gws, ImageOp, Isa, LodMode, MemoryOp, Packing, Pair, Part, Sampling, Segment,
    Shuffle, SmemOp, SmemSpace,
};
use Atomic::*;
use Part::{High, Low, Whole};

/// The order of atomics in MUBUF, FLAT and MIMG. Each encoding has its own use for number 4.
const ATOMICS: [Atomic; 17] =
    [Swap, CompareSwap, Add, Sub, ClampedSub, SMin, UMin, SMax, UMax, And, Or, Xor, Inc, Dec, FCompareSwap, FMin, FMax];

const fn unsigned(bytes: u8, part: Part) -> Access {
    Access { bytes, signed: false, part }
}

const fn signed(bytes: u8, part: Part) -> Access {
    Access { bytes, signed: true, part }
}

/// Whether `isa` has what gfx10.3 added to the vector memory instructions.
const fn has_rdna2_memory(isa: Isa) -> bool {
    matches!(isa, Isa::Gfx10_3 | Isa::Ps5)
}

/// Whether `isa` has what gfx10.3 dropped from gfx10.1.
const fn has_rdna1_memory(isa: Isa) -> bool {
    matches!(isa, Isa::Gfx10_1 | Isa::Ps5)
}

/// The opcodes that MUBUF and FLAT share.
fn untyped(isa: Isa, number: u32) -> Option<MemoryOp> {
    use MemoryOp::{Load, Store};
    let rdna = !isa.is_gcn();
    let half = if number & 1 == 0 { Low } else { High };
    Some(match number {
        8 => Load(unsigned(1, Whole)),
        9 => Load(signed(1, Whole)),
        10 => Load(unsigned(2, Whole)),
        11 => Load(signed(2, Whole)),
        12..=15 => Load(unsigned([4, 8, 16, 12][number as usize - 12], Whole)),
        24 => Store(unsigned(1, Whole)),
        25 if rdna => Store(unsigned(1, High)),
        26 => Store(unsigned(2, Whole)),
        27 if rdna => Store(unsigned(2, High)),
        28..=31 => Store(unsigned([4, 8, 16, 12][number as usize - 28], Whole)),
        32 | 33 if rdna => Load(unsigned(1, half)),
        34 | 35 if rdna => Load(signed(1, half)),
        36 | 37 if rdna => Load(unsigned(2, half)),
        52 if !has_rdna2_memory(isa) => return None,
        48..=64 => MemoryOp::Atomic { op: ATOMICS[number as usize - 48], wide: false },
        80..=83 | 85..=96 => MemoryOp::Atomic { op: ATOMICS[number as usize - 80], wide: true },
        _ => return None,
    })
}

/// A formatted load or store, by the low three bits of its number.
pub fn formatted(number: u32, part: Part) -> MemoryOp {
    let components = Components { count: (number & 3) as u8 + 1, part };
    if number & 4 == 0 { MemoryOp::LoadFormat(components) } else { MemoryOp::StoreFormat(components) }
}

/// The MUBUF opcode with this number.
pub fn mubuf(isa: Isa, number: u32) -> Option<MemoryOp> {
    Some(match (number, isa.is_gcn()) {
        (0..=7, _) => formatted(number, Whole),
        (38, false) => formatted(0, High),
        (39, false) => formatted(4, High),
        (112, true) => MemoryOp::Invalidate("wbinvl1_vol"),
        (113, true) => MemoryOp::Invalidate("wbinvl1"),
        (113, false) => MemoryOp::Invalidate("gl0_inv"),
        (114, false) => MemoryOp::Invalidate("gl1_inv"),
        (128..=135, false) => formatted(number, Low),
        _ => return untyped(isa, number),
    })
}

/// The FLAT, GLOBAL or SCRATCH opcode with this number.
pub fn flat(isa: Isa, segment: Segment, number: u32) -> Option<MemoryOp> {
    match (number, segment) {
        (22, Segment::Global) if has_rdna2_memory(isa) => Some(MemoryOp::LoadAddTid),
        (23, Segment::Global) if has_rdna2_memory(isa) => Some(MemoryOp::StoreAddTid),
        (48.., Segment::Scratch) | (52, Segment::Flat) => None,
        _ => untyped(isa, number),
    }
}

/// The SMEM or SMRD opcode with this number.
pub fn smem(isa: Isa, number: u32) -> Option<(SmemOp, SmemSpace)> {
    use SmemSpace::{Buffer, Pointer, Scratch};
    Some(match (number, isa.is_gcn()) {
        (0..=4, _) => (SmemOp::Load(1 << number), Pointer),
        (8..=12, _) => (SmemOp::Load(1 << (number - 8)), Buffer),
        (29, true) => (SmemOp::Cache("s_dcache_inv_vol"), Pointer),
        (30, true) | (36, false) => (SmemOp::Time, Pointer),
        (31, true) | (32, false) => (SmemOp::Cache("s_dcache_inv"), Pointer),
        (31, false) => (SmemOp::Cache("s_gl1_inv"), Pointer),
        (37, false) => (SmemOp::RealTime, Pointer),
        (38, false) => (SmemOp::Probe, Pointer),
        (39, false) => (SmemOp::Probe, Buffer),
        _ if !has_rdna1_memory(isa) => return None,
        (5..=7, _) => (SmemOp::Load(1 << (number - 5)), Scratch),
        (16..=18, _) => (SmemOp::Store(1 << (number - 16)), Pointer),
        (21..=23, _) => (SmemOp::Store(1 << (number - 21)), Scratch),
        (24..=26, _) => (SmemOp::Store(1 << (number - 24)), Buffer),
        (33, _) => (SmemOp::Cache("s_dcache_wb"), Pointer),
        (40 | 41, _) => (SmemOp::Discard(number as u8 - 39), Pointer),
        (42, _) => (SmemOp::WaveIdInWorkgroup, Pointer),
        (64..=76 | 96..=108 | 128..=140 | 160..=172, _) => {
            let index = number as usize & 31;
            let op = ATOMICS[index + usize::from(index >= 4)];
            let space = if number < 128 { Buffer } else { Pointer };
            (SmemOp::Atomic { op, wide: number & 32 != 0 }, space)
        }
        _ => return None,
    })
}

/// The DS opcode with this number.
pub fn ds(isa: Isa, number: u32) -> Option<DsOp> {
    use DsOp::{Read, Write};
    let rdna = !isa.is_gcn();
    let half = if number & 1 == 0 { Low } else { High };
    let wide = number & 64 != 0;
    let bytes = if wide { 8 } else { 4 };
    let pair = |stride64| Pair { bytes, stride64 };
    Some(match number {
        13 | 77 => Write(unsigned(bytes, Whole)),
        14 | 15 | 78 | 79 => DsOp::Write2(pair(number & 1 == 1)),
        20 => DsOp::Nop,
        24..=29 => DsOp::Gws(
            [Gws::ReleaseAll, Gws::Init, Gws::Signal, Gws::BulkRelease, Gws::Wait, Gws::Barrier][number as usize - 24],
        ),
        30 => Write(unsigned(1, Whole)),
        31 => Write(unsigned(2, Whole)),
        46 | 47 | 110 | 111 => DsOp::Exchange2(pair(number & 1 == 1)),
        52 => DsOp::Atomic { op: Wrap, wide: false, returns: true },
        53 => DsOp::Shuffle(Shuffle::Swizzle),
        54 | 118 => Read(unsigned(bytes, Whole)),
        55 | 56 | 119 | 120 => DsOp::Read2(pair(number & 1 == 0)),
        57 => Read(signed(1, Whole)),
        58 => Read(unsigned(1, Whole)),
        59 => Read(signed(2, Whole)),
        60 => Read(unsigned(2, Whole)),
        61 => DsOp::Consume,
        62 => DsOp::Append,
        63 => DsOp::OrderedCount,
        21 | 85 if rdna => DsOp::Atomic { op: FAdd, wide: false, returns: number == 85 },
        126 => DsOp::ConditionalExchange(2),
        0..=127 => DsOp::Atomic { op: ds_atomic(number)?, wide, returns: number & 32 != 0 },
        128..=139 | 141 | 146 | 147 | 192..=203 | 205 | 210 | 211 if isa != Isa::Gfx10_3 => {
            DsOp::AtomicSrc2 { op: ds_atomic(number)?, wide }
        }
        149 if has_rdna1_memory(isa) => DsOp::AtomicSrc2 { op: FAdd, wide: false },
        160 if rdna => Write(unsigned(1, High)),
        161 if rdna => Write(unsigned(2, High)),
        162 | 163 if rdna => Read(unsigned(1, half)),
        164 | 165 if rdna => Read(signed(1, half)),
        166 | 167 if rdna => Read(unsigned(2, half)),
        176 if rdna => DsOp::WriteAddTid,
        177 if rdna => DsOp::ReadAddTid,
        178 if rdna => DsOp::Shuffle(Shuffle::Permute),
        179 if rdna => DsOp::Shuffle(Shuffle::BackwardPermute),
        222 => Write(unsigned(12, Whole)),
        223 => Write(unsigned(16, Whole)),
        253 if !rdna => DsOp::ConditionalExchange(4),
        254 => Read(unsigned(12, Whole)),
        255 => Read(unsigned(16, Whole)),
        _ => return None,
    })
}

/// DS atomics repeat every 32 numbers.
fn ds_atomic(number: u32) -> Option<Atomic> {
    const FIRST: [Atomic; 14] = [Add, Sub, ReverseSub, Inc, Dec, SMin, SMax, UMin, UMax, And, Or, Xor, MaskOr, Swap];
    match number as usize & 31 {
        n @ 16..=19 => Some([CompareSwap, FCompareSwap, FMin, FMax][n - 16]),
        n => FIRST.get(n).copied(),
    }
}

/// The MIMG opcode with this number.
pub fn image(isa: Isa, number: u32) -> Option<ImageOp> {
    use LodMode::{Bias, CoarseDerivatives, Derivatives, Explicit, Implicit, Zero};
    use Packing::{Converted, Raw, RawSigned};
    let bit = |n: u32| number >> n & 1 == 1;
    let (lod, clamp) = [
        (Implicit, false),
        (Implicit, true),
        (Derivatives, false),
        (Derivatives, true),
        (Explicit, false),
        (Bias, false),
        (Bias, true),
        (Zero, false),
    ][number as usize & 7];
    let sampling = Sampling { lod, compare: bit(3), offset: bit(4), clamp, g16: bit(7) };
    Some(match number {
        0 | 1 => ImageOp::Load { mip: bit(0), packing: Converted },
        2..=5 => ImageOp::Load { mip: bit(2), packing: if bit(0) { RawSigned } else { Raw } },
        8..=11 => ImageOp::Store { mip: bit(0), packing: if bit(1) { Raw } else { Converted } },
        14 => ImageOp::GetResInfo,
        19 if isa.is_gcn() => ImageOp::Atomic(ReverseSub),
        15..=18 | 20..=31 => ImageOp::Atomic(ATOMICS[number as usize - 15]),
        32..=63 => ImageOp::Sample(sampling),
        64..=95 if lod != Derivatives => ImageOp::Gather(sampling),
        96 => ImageOp::GetLod,
        97 if !isa.is_gcn() => ImageOp::GatherHorizontal,
        104..=111 | 232..=239 => ImageOp::Sample(Sampling {
            lod: CoarseDerivatives,
            compare: bit(1),
            offset: bit(2),
            clamp: bit(0),
            g16: bit(7),
        }),
        128 if has_rdna2_memory(isa) => ImageOp::MsaaLoad,
        160..=191 if lod == Derivatives => ImageOp::Sample(sampling),
        // No manual has these. Titles sample with them, and other emulators take them for the usual ones.
        160..=190 if isa == Isa::Ps5 => ImageOp::Sample(Sampling { g16: false, ..sampling }),
        230 | 231 if has_rdna2_memory(isa) => ImageOp::IntersectRay { wide: bit(0) },
        _ => return None,
    })
}
