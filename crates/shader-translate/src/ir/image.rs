//! Access to an image.

use super::Effect;

/// Access to an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOp {}

impl ImageOp {
    /// How freely it may be removed or shared.
    pub fn effect(self) -> Effect {
        match self {}
    }
}
