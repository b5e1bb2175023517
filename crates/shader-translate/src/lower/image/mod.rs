//! What image instructions mean.

use crate::ir::image::GuestAccess;
use crate::ir::{Builder, Value};

pub(crate) fn lower(_cx: &mut super::Context, _access: &crate::isa::Image) -> crate::Result<()> {
    Err(crate::Error::unsupported("images"))
}

pub(crate) fn expand(_b: &mut Builder, _access: GuestAccess, args: &[Value], _kinds: &[u32]) -> Value {
    args[0]
}
