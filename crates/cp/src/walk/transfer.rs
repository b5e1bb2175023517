//! Packets that move data between memory, GDS, registers and their own bodies.

use super::Walk;
use super::opcodes::Packet;
use crate::prepare::prepared::Action;
use decode::register_file::Internal;
use memory::{GuestAddress, Span};
use operations::{Cause, Condition, Writer};
use pm4::Compare;
use pm4::packet::*;
use pm4::registers::{Family, Register};

/// The PS5's flip writes the two halves of its argument here.
const FLIP_ARGUMENT: Register = Register::new(0xc343);
/// The byte address of a register that discards what it is given. The PS4 prefetches by copying to it.
const NOWHERE: u64 = 0x3022c;
/// The bits of DMA_DATA's ADDRESSING.
const FROM_REGISTERS: u32 = 1;
const TO_REGISTERS: u32 = 2;
const FROM_ONE_ADDRESS: u32 = 4;
const TO_ONE_ADDRESS: u32 = 8;

/// One end of a transfer.
#[derive(Clone, Copy)]
enum End {
    Memory(GuestAddress),
    Register(Register),
}

/// `bytes` bytes of GDS, as memory.
pub(super) fn gds(packet: Packet<'_>, offset: u64, bytes: u64) -> Result<GuestAddress, Cause> {
    let address = Span::GDS.start + (offset & u64::from(u32::MAX));
    if Span::GDS.covers(address.span(bytes)) { Ok(address) } else { Err(packet.invalid("it runs past the end of GDS")) }
}

impl Walk<'_> {
    /// The end that a selector of WRITE_DATA or COPY_DATA names.
    fn end(packet: Packet<'_>, selector: u32, address: u64, dwords: usize) -> Result<End, Cause> {
        match selector {
            0 | 4 => Self::named(packet, address).map(End::Register),
            1 | 2 | 5 => Ok(End::Memory(GuestAddress::new(address & !3))),
            3 => gds(packet, address & !3, 4 * dwords as u64).map(End::Memory),
            _ => Err(packet.invalid("unknown source or destination")),
        }
    }

    fn put(&mut self, to: End, words: &[u32]) {
        match to {
            End::Memory(address) => self.cx.store(address, words),
            End::Register(first) => (0..).zip(words).for_each(|(n, &word)| self.cx.registers.set(first.at(n), word)),
        }
    }

    pub(super) fn write_data(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        use WRITE_DATA::*;
        let (body, data) = (packet.body(), packet.data());
        let kept = if ONE_ADDRESS.is_set(body) { &data[data.len().saturating_sub(1)..] } else { data };
        let to = Self::end(packet, DST_SEL.get(body), ADDRESS.wide(body), kept.len())?;
        if let (End::Register(register), &[low, high]) = (to, data)
            && register == FLIP_ARGUMENT
        {
            self.cx.registers.set_internal(Internal::FlipArgument, u64::from(low) | u64::from(high) << 32);
        }
        self.put(to, kept);
        Ok(())
    }

    pub(super) fn copy_data(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        use COPY_DATA::*;
        const IMMEDIATE: u32 = 5;
        const CLOCKS: [u32; 2] = [9, 10];
        let body = packet.body();
        let dwords = 1 + QWORD.get(body) as usize;
        let to = Self::end(packet, DST_SEL.get(body), DESTINATION.wide(body), dwords)?;
        match (SRC_SEL.get(body), to) {
            (IMMEDIATE, _) => self.put(to, &body[1..=dwords]),
            (source, End::Memory(address)) if CLOCKS.contains(&source) => {
                self.timestamp(address.span(4 * dwords as u64))
            }
            (source, _) => {
                self.transfer(to, Self::end(packet, source, SOURCE.wide(body), dwords)?, 4 * dwords as u32)?
            }
        }
        Ok(())
    }

    pub(super) fn timestamp(&mut self, span: Span) {
        self.cx.may_write(span, Writer::Packet);
        self.cx.act(Action::Timestamp(span));
    }

    fn transfer(&mut self, to: End, from: End, bytes: u32) -> Result<(), Cause> {
        let words = match (to, from) {
            (End::Memory(to), End::Memory(from)) => return self.cx.decoder().copy(to, from, bytes.into()),
            _ if bytes > 4 * Header::MAX_BODY as u32 => {
                return Err(Cause::unsupported("copying over 64 KiB of registers"));
            }
            (_, End::Memory(from)) => self.load_words(from, bytes / 4)?,
            (_, End::Register(first)) => {
                (0..bytes as usize / 4).map(|n| self.register_value(first.at(n))).collect::<Result<_, _>>()?
            }
        };
        self.put(to, &words);
        Ok(())
    }

    pub(super) fn dma(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        const GDS: u32 = 1;
        /// As a source, the packet's own dword; as a destination, nowhere.
        const NO_ADDRESS: u32 = 2;
        let fields = if packet.kind == Kind::CP_DMA {
            use CP_DMA::*;
            [SRC_SEL, DST_SEL, BYTES, ADDRESSING, SOURCE, DESTINATION]
        } else {
            use DMA_DATA::*;
            [SRC_SEL, DST_SEL, BYTES, ADDRESSING, SOURCE, DESTINATION]
        };
        let [from, to, mut bytes, addressing] = [0, 1, 2, 3].map(|n| fields[n].get(packet.body()));
        let [source, destination] = [4, 5].map(|n| fields[n].wide(packet.body()));
        if self.cx.guest.family() == Family::Gcn {
            bytes = CP_DMA::BYTES.get(&packet.body()[packet.kind.body() - Kind::CP_DMA.body()..]);
        }
        let discards = to != GDS && destination == NOWHERE && addressing & TO_REGISTERS != 0;
        if bytes == 0 || to == NO_ADDRESS || discards {
            return Ok(());
        }
        self.cursor.dma_bytes += u64::from(bytes);
        let is_plain = |selector, registers| selector != GDS && selector != NO_ADDRESS && addressing & registers == 0;
        if addressing & (FROM_ONE_ADDRESS | TO_ONE_ADDRESS) != 0
            && bytes > 4
            && is_plain(to, TO_REGISTERS)
            && is_plain(from, FROM_REGISTERS)
        {
            return self.copy_in_place(GuestAddress::new(destination), GuestAddress::new(source), bytes, addressing);
        }
        let end = |selector, address: u64, registers, one_address| match selector {
            // GDS advances its own address, so drivers ask the engine not to.
            GDS => gds(packet, address, bytes.into()).map(End::Memory),
            _ if addressing & one_address != 0 && bytes > 4 => {
                Err(Cause::unsupported("a DMA of registers, GDS or one value that stays at one address"))
            }
            _ if addressing & registers != 0 => Self::named(packet, address / 4).map(End::Register),
            _ => Ok(End::Memory(GuestAddress::new(address))),
        };
        match (end(to, destination, TO_REGISTERS, TO_ONE_ADDRESS)?, from) {
            (End::Memory(to), NO_ADDRESS) => self.cx.decoder().fill(to, source as u32, bytes.into()),
            (End::Register(_), NO_ADDRESS) => Err(Cause::unsupported("filling registers by DMA")),
            (to, _) => self.transfer(to, end(from, source, FROM_REGISTERS, FROM_ONE_ADDRESS)?, bytes),
        }
    }

    /// A DMA of memory whose source or destination, or both, stay at one dword.
    fn copy_in_place(
        &mut self,
        to: GuestAddress,
        from: GuestAddress,
        bytes: u32,
        addressing: u32,
    ) -> Result<(), Cause> {
        let (mut cx, bytes) = (self.cx.decoder(), u64::from(bytes));
        if addressing & TO_ONE_ADDRESS != 0 {
            return cx.copy(to, if addressing & FROM_ONE_ADDRESS != 0 { from } else { from + (bytes - 4) }, 4);
        }
        cx.copy(to, from, 4)?;
        let mut done = 4;
        while done < bytes {
            cx.copy(to + done, to, done.min(bytes - done))?;
            done *= 2;
        }
        Ok(())
    }

    pub(super) fn write_if(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        use COND_WRITE::*;
        let body = packet.body();
        let condition = Condition {
            span: POLL_ADDRESS.address(body).span(4),
            mask: MASK.wide(body),
            compare: Compare::decode(FUNCTION.get(body)).ok_or_else(|| packet.invalid("unknown comparison"))?,
            reference: REFERENCE.wide(body),
        };
        let to = Self::end(packet, WRITE_SPACE.get(body), WRITE_ADDRESS.wide(body), 1)?;
        let polled = match (POLL_MEMORY.is_set(body), to) {
            (true, End::Memory(address)) => {
                self.cx.may_write(address.span(4), Writer::ConditionalPacket);
                self.cx.act(Action::StoreIf { condition, address, value: DATA.get(body) });
                return Ok(());
            }
            (true, End::Register(_)) => self.cx.decoder().read_array::<1>(condition.span.start)?[0],
            (false, _) => self.register_value(Self::named(packet, POLL_ADDRESS.wide(body))?)?,
        };
        if condition.holds(polled.into()) {
            self.put(to, &[DATA.get(body)]);
        }
        Ok(())
    }
}
