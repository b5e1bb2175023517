//! A second opinion on a submission's barriers, which fails on any device.
//!
//! It shares nothing with hazard tracking: it takes each operation's uses in the guest's order,
//! and counts the barriers that the command buffers really hold before it.

use std::collections::BTreeMap;

use super::Uses;
use crate::Result;
use memory::SpanSet;
use operations::Cause;

struct Recorded {
    uses: Uses,
    buffer: usize,
    /// How many barriers its command buffer held when it was recorded.
    barriers: u32,
}

#[derive(Default)]
pub(super) struct Checker(Vec<Recorded>);

impl Checker {
    pub(super) fn note(&mut self, uses: &Uses, buffer: usize, barriers: u32) {
        self.0.push(Recorded { uses: uses.clone(), buffer, barriers });
    }

    /// Checks that a barrier runs between each two operations that conflict, and forgets them.
    /// `barriers` has the final count of each command buffer.
    pub(super) fn finish(&mut self, barriers: impl Iterator<Item = u32>) -> Result<()> {
        let before: Vec<u32> = barriers.scan(0, |sum, count| Some(std::mem::replace(sum, *sum + count))).collect();
        let mut stretches = BTreeMap::<u32, (SpanSet, SpanSet)>::new();
        for operation in self.0.drain(..) {
            let stretch = before[operation.buffer] + operation.barriers;
            for (reads, writes) in stretches.range(stretch..).map(|(_, sets)| sets) {
                for used in operation.uses.iter() {
                    let (this, earlier) = match (used.access.writes(), writes.overlaps(used.span)) {
                        (true, true) => ("write", "write"),
                        (false, true) => ("read", "write"),
                        (true, false) if reads.overlaps(used.span) => ("write", "read"),
                        _ => continue,
                    };
                    let span = used.span;
                    return Err(Cause::Device(format!(
                        "no barrier orders a {this} of {span} after an earlier {earlier}"
                    )));
                }
            }
            let (reads, writes) = stretches.entry(stretch).or_default();
            for used in operation.uses.iter() {
                if used.access.writes() { &mut *writes } else { &mut *reads }.insert(used.span);
            }
        }
        Ok(())
    }
}
