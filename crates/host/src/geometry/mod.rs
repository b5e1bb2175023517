//! Draws whose vertex work runs as compute.

use cp::{Arenas, Cause, Operation};

use crate::Result;
use crate::draw::Draws;
use crate::recorder::Recorder;

#[derive(Default)]
pub(crate) struct Geometry;

impl Geometry {
    /// Records one or more from the front of `operations`, and says how many.
    pub(crate) fn run(
        &mut self,
        _recorder: &mut Recorder,
        _draws: &mut Draws,
        _operations: &[Operation],
        _arenas: &Arenas,
    ) -> Result<usize> {
        Err(Cause::unsupported("vertex work as compute"))
    }
}
