//! Vertex work that runs as compute.

/// What such a program starts with and gives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Abi {}

impl Abi {
    /// How many waves a workgroup has.
    pub fn waves(&self) -> u32 {
        1
    }
}

use crate::lower::Context;
use crate::{Error, Result};

pub(crate) fn prologue(_cx: &mut Context, _abi: &Abi) -> Result<()> {
    Err(Error::unsupported("geometry"))
}

pub(crate) use prologue as epilogue;

pub(crate) fn export(cx: &mut Context, abi: &Abi, _export: &crate::isa::Export) -> Result<()> {
    prologue(cx, abi)
}

pub(crate) fn message(cx: &mut Context, abi: &Abi, _message: u16) -> Result<()> {
    prologue(cx, abi)
}
