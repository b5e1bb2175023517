//! Packets that set registers, from their bodies or from memory.

use super::Walk;
use super::opcodes::Packet;
use decode::register_file::{Internal, RegisterFile};
use memory::GuestAddress;
use operations::Cause;
use pm4::packet::*;
use pm4::registers::{Bank, Register};
use smallvec::SmallVec;

type Words = SmallVec<[u32; 16]>;

const OUTSIDE: &str = "it names a register outside its bank";

impl Packet<'_> {
    fn bank(self) -> Bank {
        self.kind.bank().expect("a packet that sets registers has a bank")
    }
}

impl Walk<'_> {
    pub(super) fn set(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        self.set_run(packet, SET_SH_REG::OFFSET.get(packet.body()), packet.data())
    }

    fn set_run(&mut self, packet: Packet<'_>, offset: u32, values: &[u32]) -> Result<(), Cause> {
        self.set_unshadowed(packet, offset, values)?;
        self.shadow(packet.bank(), offset, values);
        Ok(())
    }

    fn set_unshadowed(&mut self, packet: Packet<'_>, offset: u32, values: &[u32]) -> Result<(), Cause> {
        let fits = self.cx.registers.set_run(packet.bank(), offset as u16, values);
        if fits { Ok(()) } else { Err(packet.invalid(OUTSIDE)) }
    }

    pub(super) fn modify(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        use CONTEXT_REG_RMW::*;
        let body = packet.body();
        let old = self.cx.registers.get(packet.bank().register(OFFSET.get(body) as u16));
        self.set_run(packet, OFFSET.get(body), &[old & !MASK.get(body) | DATA.get(body) & MASK.get(body)])
    }

    pub(super) fn modify_any(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        use REG_RMW::*;
        let body = packet.body();
        let mask = |mask: Field, from_register: Field| match from_register.is_set(body) {
            true => self.register_value(Self::named(packet, mask.wide(body))?),
            false => Ok(mask.get(body)),
        };
        let register = Self::named(packet, REGISTER.wide(body))?;
        let value = self.cx.registers.get(register) & mask(AND, AND_FROM_REGISTER)? | mask(OR, OR_FROM_REGISTER)?;
        self.cx.registers.set(register, value);
        Ok(())
    }

    pub(super) fn clear_state(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        let registers = &mut *self.cx.registers;
        match CLEAR_STATE::COMMAND.get(packet.body()) {
            0 => registers.clear_context(),
            1 => registers.push_context(),
            2 => registers.pop_context(),
            3 => {
                registers.push_context();
                registers.clear_context();
            }
            _ => return Err(packet.invalid("unknown command")),
        }
        Ok(())
    }

    pub(super) fn set_base(&mut self, header: Header, body: &[u32]) {
        let base = match SET_BASE::BASE_INDEX.get(body) {
            1 if header.is_compute() => Internal::DispatchIndirectBase,
            1 => Internal::DrawIndirectBase,
            4 => Internal::RegisterLoadBase,
            // The others divide GDS and the constant RAM among rings, and a guest here has all of both.
            _ => return,
        };
        self.cx.registers.set_internal(base, SET_BASE::ADDRESS.wide(body) & !3);
    }

    /// Where an indirect dispatch's grid is. Consoles may set one base for draws and dispatches.
    pub(super) fn dispatch_arguments(&self, offset: u32) -> GuestAddress {
        let base = match self.cx.registers.internal(Internal::DispatchIndirectBase) {
            0 => self.cx.registers.internal(Internal::DrawIndirectBase),
            base => base,
        };
        GuestAddress::new(base) + u64::from(offset & !3)
    }

    pub(super) fn load_words(&mut self, address: GuestAddress, count: u32) -> Result<Words, Cause> {
        let mut words = Words::from_elem(0, count as usize);
        self.cursor.dwords += u64::from(count);
        self.cx.decoder().load(address, &mut words)?;
        Ok(words)
    }

    /// LOAD_*_REG: memory is an image of the whole bank. A failed load sets what came before it, as a retry does.
    pub(super) fn load_image(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        let image = LOAD_SH_REG::ADDRESS.address(packet.body());
        self.set_shadow(packet.bank(), image);
        for &[offset, count] in packet.body()[2..].as_chunks().0 {
            let (offset, count) = (offset & 0xffff, count & 0x3fff);
            if !self.loads(packet.bank(), offset) {
                continue;
            }
            let values = self.load_words(image + 4 * u64::from(offset), count)?;
            self.set_unshadowed(packet, offset, &values)?;
            if self.cursor.dwords > crate::limits::SUBMISSION_DWORDS {
                break;
            }
        }
        Ok(())
    }

    /// LOAD_*_REG_INDEX.
    pub(super) fn load(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        use LOAD_SH_REG_INDEX::*;
        let body = packet.body();
        let address = match FROM_BASE.is_set(body) {
            true => GuestAddress::new(self.cx.registers.internal(Internal::RegisterLoadBase)) + u64::from(body[1]),
            false => ADDRESS.address(body),
        };
        if !LIST.is_set(body) {
            let values = self.load_words(address, COUNT.get(body))?;
            return self.set_run(packet, OFFSET.get(body), &values);
        }
        // The good entries all count, so that stepping over the fault loses only the bad one.
        let mut result = Ok(());
        for &[entry, value] in self.load_words(address, 2 * COUNT.get(body))?.as_chunks().0 {
            let (unused, offset) = (entry >> 31 != 0, u16::try_from(entry & 0x0fff_ffff));
            if !unused && !offset.is_ok_and(|offset| self.set_run(packet, offset.into(), &[value]).is_ok()) {
                result = result.and(Err(Cause::packet("unknown entry in a register list", &[entry, value])));
            }
        }
        result
    }

    /// The register whose dword index a packet gives in place of an address.
    pub(super) fn named(packet: Packet<'_>, index: u64) -> Result<Register, Cause> {
        u16::try_from(index & 0x3ffff).map(Register::new).map_err(|_| packet.invalid("it names no register"))
    }

    /// The value of a register that a packet reads.
    pub(super) fn register_value(&self, register: Register) -> Result<u32, Cause> {
        match RegisterFile::is_kept(register) {
            true => Ok(self.cx.registers.get(register)),
            false => Err(Cause::unsupported(format!("reading {register}"))),
        }
    }
}
