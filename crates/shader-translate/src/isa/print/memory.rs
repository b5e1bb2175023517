//! Memory instructions, whose mnemonics are spelled from their families.

use std::fmt::{self, Display};

use super::{Printer, list, when};
use crate::isa::{
    Access, Atomic, Buffer, CachePolicy, Components, Ds, DsOp, Flat, Gws, MemoryOp, Operand, Pair, Part, Segment, Sgpr,
    Shuffle, Smem, SmemOp, SmemSpace, Type, TypedFormat,
};

/// An atomic's name outside DS, then its name and type in DS.
pub(super) fn atomic_names(atomic: Atomic) -> (&'static str, &'static str, char) {
    match atomic {
        Atomic::Swap => ("swap", "wrxchg", 'b'),
        Atomic::CompareSwap => ("cmpswap", "cmpst", 'b'),
        Atomic::Add => ("add", "add", 'u'),
        Atomic::Sub => ("sub", "sub", 'u'),
        Atomic::ReverseSub => ("rsub", "rsub", 'u'),
        Atomic::ClampedSub => ("csub", "csub", 'u'),
        Atomic::SMin => ("smin", "min", 'i'),
        Atomic::UMin => ("umin", "min", 'u'),
        Atomic::SMax => ("smax", "max", 'i'),
        Atomic::UMax => ("umax", "max", 'u'),
        Atomic::And => ("and", "and", 'b'),
        Atomic::Or => ("or", "or", 'b'),
        Atomic::Xor => ("xor", "xor", 'b'),
        Atomic::Inc => ("inc", "inc", 'u'),
        Atomic::Dec => ("dec", "dec", 'u'),
        Atomic::FCompareSwap => ("fcmpswap", "cmpst", 'f'),
        Atomic::FMin => ("fmin", "min", 'f'),
        Atomic::FMax => ("fmax", "max", 'f'),
        Atomic::FAdd => ("fadd", "add", 'f'),
        Atomic::MaskOr => ("mskor", "mskor", 'b'),
        Atomic::Wrap => ("wrap", "wrap", 'b'),
    }
}

fn part_suffix(part: Part) -> &'static str {
    match part {
        Part::Whole => "",
        Part::Low => "_d16",
        Part::High => "_d16_hi",
    }
}

fn dwords(count: u8) -> impl Display {
    fmt::from_fn(move |out| if count == 1 { out.write_str("dword") } else { write!(out, "dwordx{count}") })
}

fn memory_name(op: MemoryOp) -> impl Display {
    let verb =
        if matches!(op, MemoryOp::Load(_) | MemoryOp::LoadFormat(_) | MemoryOp::LoadAddTid) { "load" } else { "store" };
    fmt::from_fn(move |out| match op {
        MemoryOp::Load(Access { bytes, .. }) | MemoryOp::Store(Access { bytes, .. }) if bytes >= 4 => {
            write!(out, "{verb}_{}", dwords(bytes / 4))
        }
        MemoryOp::Load(Access { bytes, signed, part }) | MemoryOp::Store(Access { bytes, signed, part }) => {
            let extends = verb == "load" && (bytes == 1 || part == Part::Whole);
            let (sign, size) =
                (when(extends, if signed { "s" } else { "u" }), if bytes == 1 { "byte" } else { "short" });
            write!(out, "{verb}_{sign}{size}{}", part_suffix(part))
        }
        MemoryOp::LoadFormat(Components { count, part }) | MemoryOp::StoreFormat(Components { count, part }) => {
            write!(out, "{verb}_format{}_{}", part_suffix(part), &"xyzw"[..count.into()])
        }
        MemoryOp::Atomic { op, wide } => write!(out, "atomic_{}{}", atomic_names(op).0, when(wide, "_x2")),
        MemoryOp::LoadAddTid | MemoryOp::StoreAddTid => write!(out, "{verb}_dword_addtid"),
        MemoryOp::Invalidate(name) => out.write_str(name),
    })
}

/// How many registers an instruction writes, and how many of data it reads.
fn registers(op: MemoryOp, returns: bool) -> (u8, u8) {
    let packed = |Components { count, part }| if part == Part::Whole { count } else { count.div_ceil(2) };
    match op {
        MemoryOp::Load(access) => (access.registers(), 0),
        MemoryOp::Store(access) => (0, access.registers()),
        MemoryOp::LoadFormat(components) => (packed(components), 0),
        MemoryOp::StoreFormat(components) => (0, packed(components)),
        MemoryOp::Atomic { op, wide } => (u8::from(returns) << u8::from(wide), op.data_registers(wide)),
        MemoryOp::LoadAddTid => (1, 0),
        MemoryOp::StoreAddTid => (0, 1),
        MemoryOp::Invalidate(_) => (0, 0),
    }
}

impl Printer<'_, '_> {
    pub(super) fn cache(&mut self, cache: CachePolicy) -> fmt::Result {
        self.flag(cache.glc, "glc")?;
        self.flag(cache.slc, "slc")?;
        self.flag(cache.dlc, "dlc")
    }

    pub(super) fn smem(&mut self, smem: &Smem) -> fmt::Result {
        let space = match smem.space {
            SmemSpace::Pointer => "s_",
            SmemSpace::Buffer => "s_buffer_",
            SmemSpace::Scratch => "s_scratch_",
        };
        match smem.op {
            SmemOp::Load(count) => self.text(format_args!("{space}load_{}", dwords(count))),
            SmemOp::Store(count) => self.text(format_args!("{space}store_{}", dwords(count))),
            SmemOp::Atomic { op, wide } => {
                self.text(format_args!("{space}{}", memory_name(MemoryOp::Atomic { op, wide })))
            }
            SmemOp::Time => self.text("s_memtime"),
            SmemOp::RealTime => self.text("s_memrealtime"),
            SmemOp::WaveIdInWorkgroup => self.text("s_get_waveid_in_workgroup"),
            SmemOp::Cache(name) => return self.text(name),
            SmemOp::Discard(lines) => self.text(format_args!("s_dcache_discard{}", when(lines == 2, "_x2"))),
            SmemOp::Probe => self.text(format_args!("s_atc_probe{}", when(smem.space == SmemSpace::Buffer, "_buffer"))),
        }?;
        match smem.op {
            SmemOp::Discard(_) => {}
            SmemOp::Probe => self.typed(Operand::Literal(smem.data.0.into()), Type::U32)?,
            SmemOp::Time | SmemOp::RealTime | SmemOp::WaveIdInWorkgroup => {
                return self.sgprs(smem.data, smem.op.registers());
            }
            op => self.sgprs(smem.data, op.registers())?,
        }
        self.sgprs(smem.base, smem.space.registers())?;
        let magnitude = if self.isa.is_gcn() { smem.offset as u32 / 4 } else { smem.offset.unsigned_abs() };
        let offset = format_args!("{}{magnitude:#x}", when(smem.offset < 0 && !self.isa.is_gcn(), "-"));
        match smem.soffset {
            None if smem.offset != 0 || self.isa.is_gcn() => self.operand(offset)?,
            register => {
                self.sgprs(register.unwrap_or(Sgpr::NULL), 1)?;
                self.flag(smem.offset != 0, format_args!("offset:{offset}"))?;
            }
        }
        self.cache(smem.cache)
    }

    pub(super) fn buffer(&mut self, buffer: &Buffer) -> fmt::Result {
        self.text(format_args!("{}buffer_{}", when(buffer.format.is_some(), "t"), memory_name(buffer.op)))?;
        if let MemoryOp::Invalidate(_) = buffer.op {
            return Ok(());
        }
        let (written, read) = registers(buffer.op, false);
        self.vgprs(buffer.data, if buffer.lds { 0 } else { written + read + u8::from(buffer.tfe) })?;
        match if buffer.addr64 { 2 } else { u8::from(buffer.idxen) + u8::from(buffer.offen) } {
            0 => self.operand("off")?,
            count => self.vgprs(buffer.address, count)?,
        }
        self.sgprs(buffer.resource, 4)?;
        self.typed(buffer.soffset, Type::U32)?;
        buffer.format.map_or(Ok(()), |format| self.format(format))?;
        self.flag(buffer.idxen, "idxen")?;
        self.flag(buffer.offen, "offen")?;
        self.flag(buffer.addr64, "addr64")?;
        self.flag(buffer.offset != 0, format_args!("offset:{}", buffer.offset))?;
        self.cache(buffer.cache)?;
        self.flag(buffer.lds, "lds")?;
        self.flag(buffer.tfe, "tfe")
    }

    fn format(&mut self, format: TypedFormat) -> fmt::Result {
        const DATA: [&str; 16] = [
            "INVALID",
            "8",
            "16",
            "8_8",
            "32",
            "16_16",
            "10_11_11",
            "11_11_10",
            "10_10_10_2",
            "2_10_10_10",
            "8_8_8_8",
            "32_32",
            "16_16_16_16",
            "32_32_32",
            "32_32_32_32",
            "RESERVED_15",
        ];
        const NUMBER: [&str; 8] = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "SNORM_OGL", "FLOAT"];
        let names = |(data, number): (u8, u8)| (DATA[usize::from(data)], NUMBER[usize::from(number)]);
        match (format, format.split().map(names)) {
            (_, Some(("8", "UNORM"))) => Ok(()),
            (TypedFormat::Unified(0), _) => self.text(" format:[BUF_FMT_INVALID]"),
            (TypedFormat::Unified(number), None) => self.text(format_args!(" format:{number}")),
            (TypedFormat::Unified(_), Some((data, number))) => {
                self.text(format_args!(" format:[BUF_FMT_{data}_{number}]"))
            }
            (TypedFormat::Split { data, number }, _) => {
                let (data, number) = names((data, number));
                let parts =
                    [("DATA", data), ("NUM", number)].into_iter().filter(|(_, name)| !["8", "UNORM"].contains(name));
                self.text(format_args!(
                    " format:[{}]",
                    list(parts.map(|(field, name)| format!("BUF_{field}_FORMAT_{name}")))
                ))
            }
        }
    }

    pub(super) fn flat(&mut self, flat: &Flat) -> fmt::Result {
        let (segment, base_registers) = match flat.segment {
            Segment::Flat => ("flat", 0),
            Segment::Scratch => ("scratch", 1),
            Segment::Global => ("global", 2),
        };
        self.text(format_args!("{segment}_{}", memory_name(flat.op)))?;
        let (written, read) = registers(flat.op, flat.cache.glc);
        self.vgprs(flat.dst, if flat.lds { 0 } else { written })?;
        match flat.address {
            Some(offset) if flat.segment == Segment::Scratch || flat.base.is_some() => self.vgprs(offset, 1)?,
            Some(address) => self.vgprs(address, 2)?,
            None if flat.segment == Segment::Scratch => self.operand("off")?,
            None => {}
        }
        self.vgprs(flat.data, read)?;
        match flat.base {
            Some(base) => self.sgprs(base, base_registers)?,
            None if flat.segment != Segment::Flat => self.operand("off")?,
            None => {}
        }
        self.flag(flat.offset != 0, format_args!("offset:{}", flat.offset))?;
        self.cache(flat.cache)?;
        self.flag(flat.lds, "lds")
    }

    pub(super) fn ds(&mut self, ds: &Ds) -> fmt::Result {
        let counts = self.ds_name(ds.op)?;
        for (register, count) in [ds.dst, ds.address, ds.data0, ds.data1].into_iter().zip(counts) {
            self.vgprs(register, count)?;
        }
        let [offset0, offset1] = ds.offset.to_le_bytes();
        match ds.op {
            DsOp::Nop => return Ok(()),
            DsOp::Read2(_) | DsOp::Write2(_) | DsOp::Exchange2(_) => {
                self.flag(offset0 != 0, format_args!("offset0:{offset0}"))?;
                self.flag(offset1 != 0, format_args!("offset1:{offset1}"))?;
            }
            DsOp::Shuffle(Shuffle::Swizzle) => {
                self.flag(ds.offset != 0, format_args!("offset:{}", swizzle(ds.offset)))?
            }
            _ => self.flag(ds.offset != 0, format_args!("offset:{}", ds.offset))?,
        }
        self.flag(ds.gds, "gds")
    }

    /// Prints the mnemonic, and gives how many registers the result, address and two data operands have.
    fn ds_name(&mut self, op: DsOp) -> Result<[u8; 4], fmt::Error> {
        let pair = |Pair { bytes, stride64 }, returns| format!("2{}{returns}_b{}", when(stride64, "st64"), bytes * 8);
        let (name, counts) = match op {
            DsOp::Read(access @ Access { bytes, signed, part }) => {
                let kind = if bytes >= 4 { 'b' } else { ['u', 'i'][usize::from(signed)] };
                (format!("read_{kind}{}{}", bytes * 8, part_suffix(part)), [access.registers(), 1, 0, 0])
            }
            DsOp::Write(access) => {
                (format!("write_b{}{}", access.bytes * 8, part_suffix(access.part)), [0, 1, access.registers(), 0])
            }
            DsOp::Read2(p) => (format!("read{}", pair(p, "")), [p.bytes / 2, 1, 0, 0]),
            DsOp::Write2(p) => (format!("write{}", pair(p, "")), [0, 1, p.bytes / 4, p.bytes / 4]),
            DsOp::Exchange2(p) => (format!("wrxchg{}", pair(p, "_rtn")), [p.bytes / 2, 1, p.bytes / 4, p.bytes / 4]),
            DsOp::Atomic { op, wide, returns } => {
                let ((_, name, kind), size) = (atomic_names(op), 1 + u8::from(wide));
                let counts = [size * u8::from(returns), 1, size, size * u8::from(op.has_second_data())];
                (format!("{name}{}_{kind}{}", when(returns, "_rtn"), size * 32), counts)
            }
            DsOp::AtomicSrc2 { op, wide } => {
                let (_, name, kind) = if op == Atomic::Swap { ("", "write", 'b') } else { atomic_names(op) };
                (format!("{name}_src2_{kind}{}", 32 << u8::from(wide)), [0, 1, 0, 0])
            }
            DsOp::ConditionalExchange(dwords) => (format!("condxchg32_rtn_b{}", dwords * 32), [dwords, 1, dwords, 0]),
            DsOp::ReadAddTid => ("read_addtid_b32".into(), [1, 0, 0, 0]),
            DsOp::WriteAddTid => ("write_addtid_b32".into(), [0, 0, 1, 0]),
            DsOp::Append => ("append".into(), [1, 0, 0, 0]),
            DsOp::Consume => ("consume".into(), [1, 0, 0, 0]),
            DsOp::OrderedCount => ("ordered_count".into(), [1, 1, 0, 0]),
            DsOp::Shuffle(Shuffle::Swizzle) => ("swizzle_b32".into(), [1, 1, 0, 0]),
            DsOp::Shuffle(Shuffle::Permute) => ("permute_b32".into(), [1, 1, 1, 0]),
            DsOp::Shuffle(Shuffle::BackwardPermute) => ("bpermute_b32".into(), [1, 1, 1, 0]),
            DsOp::Gws(Gws::ReleaseAll) => ("gws_sema_release_all".into(), [0; 4]),
            DsOp::Gws(Gws::Init) => ("gws_init".into(), [0, 1, 0, 0]),
            DsOp::Gws(Gws::Signal) => ("gws_sema_v".into(), [0; 4]),
            DsOp::Gws(Gws::BulkRelease) => ("gws_sema_br".into(), [0, 1, 0, 0]),
            DsOp::Gws(Gws::Wait) => ("gws_sema_p".into(), [0; 4]),
            DsOp::Gws(Gws::Barrier) => ("gws_barrier".into(), [0, 1, 0, 0]),
            DsOp::Nop => ("nop".into(), [0; 4]),
        };
        self.text(format_args!("ds_{name}"))?;
        Ok(counts)
    }
}

/// The pattern in `ds_swizzle_b32`'s offset.
fn swizzle(offset: u16) -> impl Display {
    let (and, or, xor) = (offset & 31, offset >> 5 & 31, offset >> 10 & 31);
    let group = 32 - and;
    fmt::from_fn(move |out| match offset {
        0x8000..=0x80ff => write!(out, "swizzle(QUAD_PERM,{})", list((0..4).map(|n| offset >> (2 * n) & 3))),
        0x8100.. => offset.fmt(out),
        _ if (and, or) == (31, 0) && xor.is_power_of_two() => write!(out, "swizzle(SWAP,{xor})"),
        _ if (and, or) == (31, 0) && xor > 0 && (xor + 1).is_power_of_two() => {
            write!(out, "swizzle(REVERSE,{})", xor + 1)
        }
        _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
            write!(out, "swizzle(BROADCAST,{group},{or})")
        }
        _ => {
            let (from_zero, from_one) = (or ^ xor, (and | or) ^ xor);
            let bit = |n| ['0', 'p', 'i', '1'][usize::from((from_zero >> n & 1) << 1 | from_one >> n & 1)];
            write!(out, "swizzle(BITMASK_PERM,\"{}\")", (0..5_u16).rev().map(bit).collect::<String>())
        }
    })
}
