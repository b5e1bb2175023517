//! The constant engine: its RAM, and the counters that keep it in step with the draw engine.

use super::opcodes::Packet;
use super::{Flow, Walk};
use decode::register_file::CONSTANT_RAM_DWORDS;
use operations::Cause;
use pm4::packet::*;
use std::ops::Range;

fn in_ram(packet: Packet<'_>, offset: Field, dwords: usize) -> Result<Range<usize>, Cause> {
    let start = offset.get(packet.body()) as usize / 4;
    let fits = start + dwords <= CONSTANT_RAM_DWORDS;
    if fits { Ok(start..start + dwords) } else { Err(packet.invalid("it runs past the end of the constant RAM")) }
}

impl Walk<'_> {
    /// The RAM is carried like the registers, so a dump is a store whose value later packets can read at once.
    pub(super) fn constant_ram(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        let body = packet.body();
        match packet.kind {
            Kind::WRITE_CONST_RAM => {
                let dwords = in_ram(packet, WRITE_CONST_RAM::OFFSET, packet.data().len())?;
                self.cx.registers.write_constant_ram(dwords.start, packet.data());
            }
            Kind::LOAD_CONST_RAM => {
                use LOAD_CONST_RAM::*;
                let dwords = in_ram(packet, OFFSET, DWORDS.get(body) as usize)?;
                let words = self.load_words(ADDRESS.address(body), DWORDS.get(body))?;
                self.cx.registers.write_constant_ram(dwords.start, &words);
            }
            _ => {
                use DUMP_CONST_RAM::*;
                let words =
                    self.cx.registers.constant_ram()[in_ram(packet, OFFSET, DWORDS.get(body) as usize)?].to_vec();
                self.cursor.dwords += words.len() as u64;
                self.cx.store(ADDRESS.address(body), &words);
            }
        }
        Ok(())
    }

    pub(super) fn count(&mut self, packet: Packet<'_>) -> Result<Flow, Cause> {
        let cursor = &mut self.cursor;
        let other_runs = if cursor.constant_turn { cursor.draw.depth() } else { cursor.constant.depth() } > 0;
        match (packet.kind, cursor.constant_turn) {
            (Kind::INCREMENT_CE_COUNTER | Kind::DUMP_CONST_RAM, _) => cursor.lead = cursor.lead.wrapping_add(1),
            (Kind::INCREMENT_DE_COUNTER, _) => cursor.lead = cursor.lead.wrapping_sub(1),
            (Kind::SET_CE_DE_COUNTERS, _) => cursor.lead = 0,
            (Kind::WAIT_ON_CE_COUNTER, false) if cursor.lead <= 0 && other_runs => return Ok(Flow::Retry),
            (Kind::WAIT_ON_DE_COUNTER_DIFF, true) => {
                let most = i64::from(WAIT_ON_DE_COUNTER_DIFF::DIFFERENCE.get(packet.body()));
                // While the draw engine has packets, this one runs only because that one is waiting for it.
                // Once it has none, no draw is left to protect.
                if i64::from(cursor.lead) >= most && other_runs {
                    return Err(packet.invalid("the two engines wait for each other"));
                }
            }
            _ => {}
        }
        Ok(if cursor.constant_turn && cursor.lead > 0 && other_runs { Flow::Yield } else { Flow::Next })
    }
}
