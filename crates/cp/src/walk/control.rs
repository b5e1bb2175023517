//! Packets that decide what runs next, and when.

use super::cursor::Frame;
use super::opcodes::Packet;
use super::{Flow, Walk};
use crate::prepare::prepared::Gate;
use decode::register_file::Internal;
use memory::GuestAddress;
use operations::{Cause, Condition, Place};
use pm4::Compare;
use pm4::packet::*;

/// The bit with which the hardware marks a query's counter as written.
const WRITTEN: u64 = 1 << 63;

fn comparison(packet: Packet<'_>, function: Field) -> Result<Compare, Cause> {
    Compare::decode(function.get(packet.body())).ok_or_else(|| packet.invalid("unknown comparison"))
}

/// How far a query's counter moved, if it was written at both ends.
fn counted(begin: u64, end: u64) -> Option<u64> {
    (begin & end & WRITTEN != 0).then(|| end.wrapping_sub(begin))
}

/// Whether every dword with its top bit set passes, as in a wait for a query's result.
fn asks_for_top_bit(condition: Condition) -> bool {
    const TOP: u64 = 1 << 31;
    let more_bits_also_pass = matches!(condition.compare, Compare::GreaterOrEqual | Compare::Greater);
    condition.holds(TOP) && (more_bits_also_pass || condition.mask == TOP)
}

impl Walk<'_> {
    fn qword(&mut self, address: GuestAddress) -> Result<u64, Cause> {
        self.cx.decoder().read_array(address).map(|[low, high]| u64::from(low) | u64::from(high) << 32)
    }

    pub(super) fn jump(body: &[u32]) -> Flow {
        use INDIRECT_BUFFER::*;
        let frame = Frame::guest(ADDRESS.address(body), DWORDS.get(body));
        if CHAIN.is_set(body) { Flow::Chain(frame) } else { Flow::Call(frame) }
    }

    pub(super) fn branch(&mut self, packet: Packet<'_>) -> Result<Flow, Cause> {
        use COND_INDIRECT_BUFFER::*;
        let body = packet.body();
        let holds = match comparison(packet, FUNCTION)? {
            Compare::Always => true,
            compare => compare.holds(self.qword(ADDRESS.address(body))? & MASK.wide(body), REFERENCE.wide(body)),
        };
        match (MODE.get(body), holds) {
            (1 | 2, true) => Ok(Flow::Call(Frame::guest(THEN.address(body), THEN_DWORDS.get(body)))),
            (2, false) => Ok(Flow::Call(Frame::guest(ELSE.address(body), ELSE_DWORDS.get(body)))),
            (1, false) => Ok(Flow::Next),
            _ => Err(packet.invalid("unknown mode")),
        }
    }

    pub(super) fn execute_if(&mut self, body: &[u32]) -> Result<Flow, Cause> {
        use COND_EXEC::*;
        let [value] = self.cx.decoder().read_array(ADDRESS.address(body))?;
        Ok(if value == 0 { Flow::Skip(DWORDS.get(body) as usize) } else { Flow::Next })
    }

    /// The samples that passed during an occlusion query, on all render backends.
    fn occlusion_count(&mut self, query: GuestAddress) -> Result<u64, Cause> {
        let mut sum = 0u64;
        for pair in (0..u64::from(self.cx.guest.render_backends)).map(|backend| query + 16 * backend) {
            sum = sum.wrapping_add(counted(self.qword(pair)?, self.qword(pair + 8)?).unwrap_or(0));
        }
        Ok(sum)
    }

    pub(super) fn sum_occlusion(&mut self, body: &[u32]) -> Result<(), Cause> {
        use OCCLUSION_QUERY::*;
        let sum = self.qword(SUM.address(body))?.wrapping_add(self.occlusion_count(QUERY.address(body))?);
        self.cx.store(SUM.address(body), &[sum as u32, (sum >> 32) as u32]);
        Ok(())
    }

    pub(super) fn set_predication(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        const CLEAR: u64 = 0;
        const OCCLUSION: u64 = 1;
        const STREAMOUT: u64 = 2;
        const QWORD: u64 = 3;
        const DWORD: u64 = 4;
        let fields = if packet.kind == Kind::SET_PREDICATION {
            use SET_PREDICATION::*;
            [OPERATION, DRAW_IF_VISIBLE, CONTINUE, ADDRESS]
        } else {
            use SET_PREDICATION_GFX7::*;
            [OPERATION, DRAW_IF_VISIBLE, CONTINUE, ADDRESS]
        };
        let [operation, draw_if_visible, continues, address] = fields.map(|field| field.wide(packet.body()));
        let address = GuestAddress::new(address & !3);
        let mut found = continues != 0 && self.cx.registers.internal(Internal::PredicateFound) != 0;
        match operation {
            CLEAR => found = false,
            OCCLUSION => found |= self.occlusion_count(address)? != 0,
            // What is found is an overflow: more primitives needed room than were written.
            STREAMOUT => {
                let first = counted(self.qword(address)?, self.qword(address + 16)?);
                found |= first != counted(self.qword(address + 8)?, self.qword(address + 24)?);
            }
            QWORD => found |= self.qword(address)? != 0,
            DWORD => found |= self.cx.decoder().read_array(address)? != [0],
            _ => return Err(packet.invalid("unknown operation")),
        }
        let visible = found != (operation == STREAMOUT);
        let skips = operation != CLEAR && visible != (draw_if_visible != 0);
        self.cx.registers.set_internal(Internal::PredicateFound, found.into());
        self.cx.registers.set_internal(Internal::Predicated, skips.into());
        Ok(())
    }

    pub(super) fn wait(&mut self, packet: Packet<'_>) -> Result<Flow, Cause> {
        use WAIT_REG_MEM::*;
        let body = packet.body();
        let (bytes, reference, mask) = match packet.kind {
            Kind::WAIT_REG_MEM => (4, REFERENCE.wide(body), MASK.wide(body)),
            _ => (8, WAIT_REG_MEM64::REFERENCE.wide(body), WAIT_REG_MEM64::MASK.wide(body)),
        };
        let compare = comparison(packet, FUNCTION)?;
        let condition = Condition { span: ADDRESS.address(body).span(bytes), mask, compare, reference };
        if !MEMORY.is_set(body) {
            if OPERATION.get(body) == 1 {
                return Err(Cause::unsupported("writing one register and waiting on another"));
            }
            // Only this queue's own packets change its registers, so a wait that does not pass now never will.
            let register = Self::named(packet, ADDRESS.wide(body))?;
            let value = self.register_value(register)?;
            let never = || Cause::register(register, value, "a packet waits for it to change, and nothing changes it");
            return if condition.holds(value.into()) { Ok(Flow::Next) } else { Err(never()) };
        }
        // A barrier is a label and a wait for it. The wait passes at once, and need not end the part.
        let passes = compare == Compare::Always
            || self.cx.reads.stored_in_part(condition.span).is_some_and(|value| condition.holds(value))
            || asks_for_top_bit(condition) && self.cx.reads.is_counted_in_part(condition.span);
        Ok(if passes { Flow::Next } else { Flow::Wait(Gate::Memory(condition)) })
    }

    pub(super) fn rewind(&mut self, packet: Packet<'_>) -> Result<Flow, Cause> {
        const VALID: u64 = 1 << 31;
        if REWIND::VALID.is_set(packet.body()) {
            return Ok(Flow::Next);
        }
        let Place::Guest(header) = self.cx.place() else {
            return Err(packet.invalid("nothing can mark a REWIND in a host slice valid"));
        };
        let address = match self.work.ring {
            Some(rung) if header + 4 == rung.ring.base + 4 * u64::from(rung.ring.dwords) => rung.ring.base,
            _ => header + 4,
        };
        let valid = Condition { span: address.span(4), mask: VALID, compare: Compare::Equal, reference: VALID };
        Ok(Flow::Rewind(Gate::Memory(valid)))
    }
}
