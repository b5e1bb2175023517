//! Draws whose vertex work runs as compute, and streamout.

use crate::Cause;
use crate::memory::GuestAddress;
use crate::prepare::Context;

/// An operation of the geometry stages.
#[derive(Clone, Copy, Debug)]
pub enum Work {}

/// The state of such draws.
#[derive(Debug, Default)]
pub struct Arenas;

impl Arenas {
    pub(crate) fn clear(&mut self) {}
}

pub(crate) fn prepare(_: &mut Context<'_>, _: &crate::draw::Handover<'_>) -> Result<(), Cause> {
    Err(Cause::unsupported("vertex work that runs as compute"))
}

pub(crate) fn buffer_update(_: &mut Context<'_>, _: [u32; 5]) -> Result<(), Cause> {
    Err(Cause::unsupported("streamout"))
}

pub(crate) fn sample_statistics(_: &mut Context<'_>, _: u32, _: GuestAddress) -> Result<(), Cause> {
    Err(Cause::unsupported("streamout"))
}
