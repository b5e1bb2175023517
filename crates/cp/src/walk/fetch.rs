//! Getting packets from wherever a buffer is.

use super::cursor::{Frame, Origin, Work};
use crate::prepare::preparation::Preparation;
use memory::GuestAddress;
use operations::{Cause, Place};
use pm4::packet::{Header, Kind};

/// How many dwords are fetched at once.
const AHEAD: usize = 1024;
/// The NOP that ends a PS4's flipping buffer.
const FLIP_NOP: Header = Header(0xc03e_1000);
const FLIP_DWORDS: usize = 6;

/// How many dwords of a packet must be read. A NOP's body is often data that the GPU writes, or never written.
#[inline]
pub(super) fn needed(header: Header) -> usize {
    match header {
        FLIP_NOP => FLIP_DWORDS,
        _ if header.opcode() == Some(Kind::NOP.opcode()) => 1,
        _ => header.dwords(),
    }
}

/// Dwords that begin with a whole packet.
pub(super) struct Fetched<'a> {
    pub words: &'a [u32],
    /// Their address, if they were fetched ahead: what is used of them must be noted as read.
    pub ahead: Option<GuestAddress>,
}

/// The packets that have been fetched.
#[derive(Default)]
pub(super) struct Fetcher {
    ahead: Vec<u32>,
    single: Vec<u32>,
}

impl Fetcher {
    /// The next packets of `frame`, or `None` if only the first part of one has been put in a ring.
    pub fn fetch<'a>(
        &'a mut self,
        cx: &mut Preparation<'_>,
        work: &'a Work,
        frame: &Frame,
    ) -> Result<Option<Fetched<'a>>, Cause> {
        let left = frame.left as usize;
        let address = match cx.place() {
            Place::Guest(address) => address,
            Place::Host(index) => {
                let words = work.host.get(index as usize..).and_then(|words| words.get(..left)).unwrap_or(&[]);
                let dwords = words.first().map_or(1, |&header| Header(header).dwords());
                let words = if dwords <= words.len() { words } else { return Err(overrun(words)) };
                return Ok(Some(Fetched { words: &words[..left.min(dwords.max(AHEAD))], ahead: None }));
            }
        };
        let rung = work.ring.filter(|_| frame.origin == Origin::Ring);
        let before_wrap =
            rung.map_or(left, |rung| left.min(rung.ring.dwords.wrapping_sub(rung.offset(frame.position)) as usize));
        for fresh in [false, true] {
            if fresh {
                self.ahead.clear();
                cx.reads.fetch_ahead(address, before_wrap.min(AHEAD), &mut self.ahead);
            }
            if cx.reads.ahead.contains(address) {
                let start = ((address - cx.reads.ahead.start) / 4) as usize;
                let end = ((cx.reads.ahead.len() / 4) as usize).min(start + before_wrap);
                let header = Header(self.ahead[start]);
                if start + needed(header) <= end && header.dwords() <= left {
                    return Ok(Some(Fetched { words: &self.ahead[start..end], ahead: Some(address) }));
                }
            }
        }

        // The packet is long, or it meets a mapping's end, a ring's end or one of the submission's own writes.
        let mut header = [0];
        cx.decoder().read(address, &mut header)?;
        if Header(header[0]).dwords() > left {
            return if rung.is_some() { Ok(None) } else { Err(overrun(&header)) };
        }
        self.single.resize(needed(Header(header[0])), 0);
        let split = before_wrap.min(self.single.len());
        let (first, wrapped) = self.single.split_at_mut(split);
        cx.decoder().read(address, first)?;
        if let Some(rung) = rung {
            cx.decoder().read(rung.ring.base, wrapped)?;
        }
        // The guest may be writing it now. It stays as long as it was found to be.
        self.single[0] = header[0];
        Ok(Some(Fetched { words: &self.single, ahead: None }))
    }
}

fn overrun(words: &[u32]) -> Cause {
    Cause::packet("the packet runs past the end of its buffer", words)
}
