//! Events, labels, interrupts and flips.

use super::Walk;
use super::opcodes::Packet;
use super::transfer::gds;
use crate::prepare::prepared::Action;
use crate::submit::{Flip, Interrupt, Signal};
use decode::draw::Drawer;
use decode::register_file::Internal;
use decode::{geometry, statistics};
use memory::GuestAddress;
use operations::{Cause, Queue};
use pm4::Generation;
use pm4::packet::*;
use pm4::registers::{CP_STRMOUT_CNTL, Family, Register};

/// The id that a console's graphics queue interrupts with.
const GRAPHICS_INTERRUPT: u32 = 0x40;
const QUEUES_IN_A_PIPE: u32 = 8;

/// The PS5's flip first writes a tag here, with the buffer's index in bits 3 to 7.
const FLIP_TAG: Register = Register::new(0xc342);
const FLIP_TAG_TOP: u32 = 0xc7;
/// The bit of a context id that marks a flip's interrupt.
const FLIP_CONTEXT: u32 = 1 << 27;

impl Walk<'_> {
    pub(super) fn event(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        /// ZPASS_DONE and PIXEL_PIPE_STAT_DUMP.
        const SAMPLE_COUNTS: [u32; 2] = [0x15, 0x39];
        const START_STATISTICS: u32 = 0x19;
        const STOP_STATISTICS: u32 = 0x1a;
        const PIPELINE_STATISTICS: u32 = 0x1e;
        const STREAMOUT_FLUSH: u32 = 0x1f;
        const STREAMOUT_STATISTICS: [u32; 4] = [0x20, 1, 2, 3];
        let body = packet.body();
        let event = EVENT_WRITE::EVENT.get(body);
        match event {
            STREAMOUT_FLUSH => self.cx.registers.set(CP_STRMOUT_CNTL, 1),
            START_STATISTICS => statistics::set_running(self.cx.registers, true),
            STOP_STATISTICS => statistics::set_running(self.cx.registers, false),
            _ => {}
        }
        if body.len() < 3 {
            return Ok(());
        }
        let address = EVENT_WRITE::ADDRESS.address(body);
        match STREAMOUT_STATISTICS.iter().position(|&statistics| statistics == event) {
            Some(stream) => geometry::sample_statistics(&mut self.cx.decoder(), stream as u32, address),
            None if SAMPLE_COUNTS.contains(&event) => Drawer::sample_counts(&mut self.cx.decoder(), address),
            None if event == PIPELINE_STATISTICS => statistics::sample(&mut self.cx.decoder(), address),
            None => Ok(()),
        }
    }

    /// EVENT_WRITE_EOP and RELEASE_MEM.
    pub(super) fn release(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        let body = packet.body();
        let fields = if packet.kind == Kind::RELEASE_MEM {
            use RELEASE_MEM::*;
            [ADDRESS, DATA_SEL, DATA, INT_SEL]
        } else {
            use EVENT_WRITE_EOP::*;
            [ADDRESS, DATA_SEL, DATA, INT_SEL]
        };
        let [address, data_sel, value, int_sel] = fields.map(|field| field.wide(body));
        let address = GuestAddress::new(address & !3);
        let is_ps5 = self.cx.guest.generation == Generation::Ps5;
        match data_sel {
            _ if int_sel == 4 || (is_ps5 && address.get() == 0) => {}
            0 => {}
            1 => self.cx.store(address, &[value as u32]),
            2 => self.cx.store(address, &[value as u32, (value >> 32) as u32]),
            3 | 4 => self.timestamp(address.span(8)),
            5 => self.copy_gds(packet, address, value as u32)?,
            _ => return Err(packet.invalid("unknown data selector")),
        }
        // Linux drivers ask for 3, "after the write is confirmed", with every label. Only a PS4's rings interrupt on it.
        let from_ring = self.work.ring.is_some() && self.cx.guest.family() == Family::Gcn;
        if matches!(int_sel, 1 | 2 | 4) || (int_sel == 3 && from_ring) {
            let context_id = if packet.kind == Kind::RELEASE_MEM { RELEASE_MEM::CONTEXT_ID.get(body) } else { 0 };
            let tag = self.cx.registers.get(FLIP_TAG);
            if is_ps5 && context_id & FLIP_CONTEXT != 0 && tag >> 24 == FLIP_TAG_TOP {
                let argument = self.cx.registers.internal(Internal::FlipArgument);
                let flip = Flip { port: 0, buffer: tag >> 3 & 0x1f, mode: tag & 7, argument, label: Some(address) };
                self.cx.act(Action::Raise(Signal::Flip(flip)));
                self.cursor.flips = self.cursor.flips.saturating_add(1);
            }
            self.interrupt(context_id, value);
        }
        Ok(())
    }

    pub(super) fn end_of_shader(&mut self, packet: Packet<'_>) -> Result<(), Cause> {
        use EVENT_WRITE_EOS::*;
        let (address, data) = (ADDRESS.address(packet.body()), DATA.get(packet.body()));
        match COMMAND.get(packet.body()) {
            1 => self.copy_gds(packet, address, data)?,
            2 => self.cx.store(address, &[data]),
            _ => return Err(packet.invalid("unknown command")),
        }
        Ok(())
    }

    /// `range` is an offset and, in its high half, a count, both in dwords.
    fn copy_gds(&mut self, packet: Packet<'_>, to: GuestAddress, range: u32) -> Result<(), Cause> {
        let (offset, bytes) = (4 * u64::from(range & 0xffff), 4 * u64::from(range >> 16));
        self.cx.decoder().copy(to, gds(packet, offset, bytes)?, bytes)
    }

    pub(super) fn interrupt(&mut self, context_id: u32, value: u64) {
        let id = match self.queue {
            Queue::Graphics(_) => GRAPHICS_INTERRUPT,
            Queue::Compute(index) => index / QUEUES_IN_A_PIPE,
        };
        self.cx.act(Action::Raise(Signal::Interrupt(Interrupt { id, context_id, value })));
    }

    /// Makes the next flip that came with the submission, or its last one again.
    pub(super) fn flip(&mut self) {
        let flips = &self.work.flips;
        let flip = flips.get(self.cursor.flips as usize).or(flips.last()).copied().unwrap_or_default();
        if let Some(label) = flip.label {
            self.cx.store(label, &[1, 0]);
        }
        self.cx.act(Action::Raise(Signal::Flip(flip)));
        self.cursor.flips = self.cursor.flips.saturating_add(1);
    }
}
