//! What drivers and emulators hide in NOPs: the PS4's flips, debug markers, and the frontend's private packets.
//!
//! Most NOPs hold data that the GPU writes, or that nobody does. So a body counts as read only once its first dword has
//! been seen to be a tag.

use super::{Flow, Walk};
use crate::markers::Marker;
use crate::prepare::prepared::{Action, Gate};
use crate::private::{PipeStage, Tag};
use decode::Reads;
use memory::{GuestAddress, Span};
use operations::{Cause, Condition, Place};
use pm4::Compare;
use pm4::packet::{Header, Kind, NOP};
use pm4::registers::Family;

/// The PS4's flip markers, with whether each also stores its value, and whether it interrupts.
const FLIP_MARKERS: [(u32, bool, bool); 4] =
    [(0x6875_0777, false, false), (0x6875_0778, true, false), (0x6875_0780, false, true), (0x6875_0781, true, true)];

/// What an emulated driver leaves of a flip marker, once it has written the label and the interrupt as packets.
const PATCHED_FLIP: u32 = 0x6875_0776;

/// A wait that passes at once. It ends the part, so that what follows is checked against what a callback writes.
const PASSING: Gate =
    Gate::Memory(Condition { span: Span::GDS.start.span(4), mask: 0, compare: Compare::Always, reference: 0 });

impl Walk<'_> {
    /// Acts on a NOP's tag, if it has one. `fetched` is the dword after its header, if that is at hand.
    pub(super) fn tagged_nop(&mut self, header: Header, fetched: Option<u32>) -> Result<Flow, Cause> {
        if self.cx.shows_markers()
            && let Some(marker) = self.debug_marker(header)
        {
            self.cx.act(Action::Mark(marker));
        }
        let is_gcn = self.cx.guest.family() == Family::Gcn;
        if header.is_padding() || !(is_gcn || self.private_tags.is_any()) {
            return Ok(Flow::Next);
        }
        let first = fetched.or_else(|| self.glance_at_body(0));
        if is_gcn && first == Some(PATCHED_FLIP) && self.read_body(1)? == [PATCHED_FLIP] {
            self.flip();
        }
        let by_code = Tag::HeaderCode((header.0 >> 2 & 0x3f) as u8);
        let tags = first.map(Tag::FirstDword).into_iter().chain([by_code]);
        let Some((tag, stage)) = self.private_tags.find(tags) else { return Ok(Flow::Next) };
        let words = [vec![header.0], self.read_body(header.body())?].concat().into();
        self.cx.act(Action::Private { tag, stage, words });
        Ok(if stage == PipeStage::Top { Flow::Wait(PASSING) } else { Flow::Next })
    }

    /// `body` is as much as has been read: nothing, but for a NOP of a flip marker's length.
    pub(super) fn marker(&mut self, body: &[u32]) {
        let marker = FLIP_MARKERS.into_iter().find(|&(marker, ..)| marker == NOP::MARKER.get(body));
        let Some((_, stores, interrupts)) = marker.filter(|_| self.cx.guest.family() == Family::Gcn) else { return };
        let value = if stores { NOP::DATA.get(body) } else { 0 };
        if stores {
            self.cx.store(NOP::ADDRESS.address(body), &[value]);
        }
        self.flip();
        if interrupts {
            self.interrupt(0, value.into());
        }
    }

    /// The debug marker that the current packet is, if any. It changes no result, so its body does not count as read.
    pub(super) fn debug_marker(&self, header: Header) -> Option<Marker> {
        if header.opcode() != Some(Kind::NOP.opcode()) || header.is_padding() {
            return None;
        }
        let text = || (1..header.body().min(Marker::DWORDS)).map_while(|index| self.glance_at_body(index)).collect();
        Marker::decode(self.glance_at_body(0)?, text)
    }

    /// A dword of the body, without noting it, unless this submission computes it.
    fn glance_at_body(&self, index: usize) -> Option<u32> {
        match self.body_place(index) {
            Place::Guest(address) => {
                let (reads, mut word) = (&self.cx.reads, [0]);
                (!reads.own.has_unknown(address.span(4)) && reads.peek(address, &mut word) == 1).then_some(word[0])
            }
            Place::Host(index) => self.work.host.get(index as usize).copied(),
        }
    }

    /// Where a dword of the current packet's body is.
    fn body_place(&self, index: usize) -> Place {
        let header = match self.cx.place() {
            Place::Guest(header) => header,
            Place::Host(header) => return Place::Host(header.saturating_add(1 + index as u32)),
        };
        let address: GuestAddress = header + 4 * (1 + index as u64);
        let ring = self.work.ring.map(|rung| rung.ring.base.span(4 * u64::from(rung.ring.dwords)));
        match ring.filter(|ring| ring.contains(header) && address >= ring.end) {
            Some(ring) => Place::Guest(ring.start + (address - ring.end)),
            None => Place::Guest(address),
        }
    }

    fn read_body(&mut self, dwords: usize) -> Result<Vec<u32>, Cause> {
        let mut words = vec![0; dwords];
        for (index, word) in words.iter_mut().enumerate() {
            match self.body_place(index) {
                Place::Guest(address) => self.cx.decoder().read(address, std::slice::from_mut(word))?,
                Place::Host(index) => *word = self.work.host.get(index as usize).copied().unwrap_or(0),
            }
        }
        Ok(words)
    }
}
