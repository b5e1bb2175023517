//! SMRD, SMEM, DS, MUBUF, MTBUF and FLAT.

use super::{DecodeError, Decoder, Result, Word, aligned, known};
use crate::isa::table::memory as table;
use crate::isa::{
    Buffer, CachePolicy, Ds, Flat, Kind, MemoryOp, Operand, Part, Segment, Sgpr, Smem, SmemOp, SmemSpace, Type,
    TypedFormat,
};

impl Decoder<'_> {
    pub(super) fn smrd(&mut self, word: Word) -> Result<Kind> {
        let mut smem = self.scalar_memory(word.bits(26, 22), word.bits(21, 15), word.bits(14, 9))?;
        if let SmemOp::Load(_) = smem.op {
            match (word.bit(8), word.bits(7, 0)) {
                (true, dwords) => smem.offset = dwords as i32 * 4,
                (false, 255) => smem.offset = (self.literal()? << 2) as i32,
                (false, code @ 0..=127) => smem.soffset = Some(Sgpr(code as u8)),
                (false, value) => return Err(DecodeError::Field { field: "SMRD offset", value }),
            }
        }
        Ok(Kind::Smem(smem))
    }

    pub(super) fn smem(&mut self, first: Word) -> Result<Kind> {
        let smem = self.scalar_memory(first.bits(25, 18), first.bits(12, 6), first.bits(5, 0))?;
        let second = self.word()?;
        Ok(Kind::Smem(Smem {
            soffset: Some(Sgpr(second.byte(31, 25))).filter(|&sgpr| sgpr != Sgpr::NULL),
            offset: match smem.space {
                SmemSpace::Buffer => second.bits(19, 0) as i32,
                _ => second.signed(20, 0),
            },
            cache: CachePolicy { glc: first.bit(16), slc: false, dlc: first.bit(14) },
            ..smem
        }))
    }

    /// What SMRD and SMEM share.
    fn scalar_memory(&self, number: u32, data: u32, base: u32) -> Result<Smem> {
        let (op, space) = known(table::smem(self.isa, number), "SMEM", number)?;
        Ok(Smem {
            op,
            space,
            data: aligned(data, op.registers()),
            base: aligned(base * 2, space.registers()),
            soffset: None,
            offset: 0,
            cache: CachePolicy::default(),
        })
    }

    pub(super) fn ds(&mut self, first: Word) -> Result<Kind> {
        let number = first.bits(25, 18);
        let op = known(table::ds(self.isa, number), "DS", number)?;
        let second = self.word()?;
        Ok(Kind::Ds(Ds {
            op,
            dst: second.vgpr(24),
            address: second.vgpr(0),
            data0: second.vgpr(8),
            data1: second.vgpr(16),
            offset: first.0 as u16,
            gds: first.bit(17),
        }))
    }

    pub(super) fn buffer(&mut self, first: Word, typed: bool) -> Result<Kind> {
        let second = self.word()?;
        let gcn = self.isa.is_gcn();
        let (op, format) = if !typed {
            let number = first.bits(if gcn { 24 } else { 25 }, 18);
            (known(table::mubuf(self.isa, number), "MUBUF", number)?, None)
        } else if gcn {
            let format = TypedFormat::Split { data: first.byte(22, 19), number: first.byte(25, 23) };
            (table::formatted(first.bits(18, 16), Part::Whole), Some(format))
        } else {
            let part = if second.bit(21) { Part::Low } else { Part::Whole };
            (table::formatted(first.bits(18, 16), part), Some(TypedFormat::Unified(first.byte(25, 19))))
        };
        let loads = matches!(op, MemoryOp::Load(_) | MemoryOp::LoadFormat(_));
        let soffset = match (op, second.bits(31, 24)) {
            (MemoryOp::Invalidate(_), _) => Operand::NONE,
            (_, value @ 255) => return Err(DecodeError::Field { field: "soffset", value }),
            (_, code) => self.source(code, Type::U32)?,
        };
        Ok(Kind::Buffer(Buffer {
            op,
            format,
            data: second.vgpr(8),
            address: second.vgpr(0),
            resource: Sgpr(second.byte(20, 16) * 4),
            soffset,
            offset: first.bits(11, 0) as u16,
            offen: first.bit(12),
            idxen: first.bit(13),
            addr64: gcn && first.bit(15),
            lds: loads && !typed && first.bit(16),
            tfe: second.bit(23),
            cache: CachePolicy { glc: first.bit(14), slc: second.bit(22), dlc: !gcn && first.bit(15) },
        }))
    }

    pub(super) fn flat(&mut self, first: Word, segment: Segment) -> Result<Kind> {
        /// As a scratch instruction's SADDR, this says that neither register takes part.
        const NO_ADDRESS: u32 = 0x7f;
        let number = first.bits(24, 18);
        let op = known(table::flat(self.isa, segment, number), "FLAT", number)?;
        let second = self.word()?;
        let rdna = !self.isa.is_gcn();
        let saddr = second.bits(22, 16);
        let base = match segment {
            _ if saddr == NO_ADDRESS || saddr == u32::from(Sgpr::NULL.0) => None,
            Segment::Flat => None,
            Segment::Scratch => Some(aligned(saddr, 1)),
            Segment::Global => Some(aligned(saddr, 2)),
        };
        let has_address = match segment {
            Segment::Scratch => base.is_none() && saddr != NO_ADDRESS,
            _ => !matches!(op, MemoryOp::LoadAddTid | MemoryOp::StoreAddTid),
        };
        Ok(Kind::Flat(Flat {
            op,
            segment,
            dst: second.vgpr(24),
            data: second.vgpr(8),
            address: has_address.then_some(second.vgpr(0)),
            base,
            offset: match segment {
                _ if !rdna => 0,
                Segment::Flat => first.bits(10, 0) as i16,
                _ => first.signed(11, 0) as i16,
            },
            lds: rdna && first.bit(13) && matches!(op, MemoryOp::Load(_)),
            cache: CachePolicy { glc: first.bit(16), slc: first.bit(17), dlc: rdna && first.bit(12) },
        }))
    }
}
