//! Draws, render passes and queries.

use cp::{Arenas, Cause, Operation};

use crate::Result;
use crate::recorder::Recorder;

#[derive(Default)]
pub(crate) struct Draws;

impl Draws {
    /// Indices into the arenas mean something else from here on.
    pub(crate) fn start_batch(&mut self) {}

    /// Records a draw, a query or work on targets.
    pub(crate) fn run(&mut self, _recorder: &mut Recorder, _operation: &Operation, _arenas: &Arenas) -> Result<()> {
        Err(Cause::unsupported("drawing"))
    }
}
