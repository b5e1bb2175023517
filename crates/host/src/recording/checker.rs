//! A second opinion on a submission's barriers, which fails on any device.
//!
//! It shares nothing with hazard tracking: it takes each operation's uses in the guest's order,
//! and counts the barriers that the command buffers really hold before it.

use std::collections::BTreeMap;

use super::{Access, Uses};
use crate::Result;
use memory::SpanSet;
use operations::Cause;

/// Two uses of a byte conflict if one is a write, or if they are of different kinds.
const KINDS: [&str; 3] = ["write", "read", "sum"];
const WRITE: usize = 0;

fn kind(access: Access) -> usize {
    match access {
        Access::Write | Access::Overwrite => WRITE,
        Access::Read => 1,
        Access::Add => 2,
    }
}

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
        let mut stretches = BTreeMap::<u32, [SpanSet; 3]>::new();
        for operation in self.0.drain(..) {
            let stretch = before[operation.buffer] + operation.barriers;
            for sets in stretches.range(stretch..).map(|(_, sets)| sets) {
                for used in operation.uses.iter() {
                    let (this, span) = (kind(used.access), used.span);
                    let conflicts = |&other: &usize| (other != this || this == WRITE) && sets[other].overlaps(span);
                    if let Some(earlier) = (0..KINDS.len()).find(conflicts) {
                        let (this, earlier) = (KINDS[this], KINDS[earlier]);
                        return Err(Cause::Device(format!(
                            "no barrier orders a {this} of {span} after an earlier {earlier}"
                        )));
                    }
                }
            }
            let sets = stretches.entry(stretch).or_default();
            for used in operation.uses.iter() {
                sets[kind(used.access)].insert(used.span);
            }
        }
        Ok(())
    }
}
