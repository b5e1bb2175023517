//! Access to images.

use super::{Emitter, Id};
use crate::ir::Value;
use crate::ir::image::ImageOp;
use crate::{Error, Result};

pub(super) fn emit(_e: &mut Emitter, _op: ImageOp, _args: &[Value]) -> Result<Option<Id>> {
    Err(Error::unsupported("images"))
}
