//! A dispatch, as backends get it.

use crate::backend::Arguments;
use crate::fault::Cause;
use memory::GuestAddress;
use shader_translate::Program;
use std::sync::Arc;

/// How many workgroups one dispatch may have.
pub const MOST_GROUPS: u64 = 1 << 26;

/// One run of a compute program over a grid.
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// The program. Its configuration has the size of a workgroup, and of the last on each axis.
    pub program: Arc<Program>,
    /// What it is given.
    pub arguments: Arguments,
    /// The id of the first workgroup. It is zero for an indirect dispatch.
    pub first_group: [u32; 3],
    /// How many workgroups there are.
    pub groups: Groups,
}

/// The size of a dispatch's grid, in workgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Groups {
    /// So many on each axis. None is zero, and they have passed [`Groups::check`].
    Direct([u32; 3]),
    /// What the three dwords at this address say when it runs.
    Indirect(GuestAddress),
}

impl Groups {
    /// Refuses a grid past [`MOST_GROUPS`].
    pub fn check(groups: [u32; 3]) -> Result<(), Cause> {
        let total = groups.iter().fold(1u64, |total, &count| total.saturating_mul(count.into()));
        if total > MOST_GROUPS { Err(Cause::limit("the number of workgroups", MOST_GROUPS)) } else { Ok(()) }
    }
}
