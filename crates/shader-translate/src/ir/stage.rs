//! An input or output of a graphics stage.

use super::Effect;

/// An input or output of a graphics stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StageOp {}

impl StageOp {
    /// How freely it may be removed or shared.
    pub fn effect(self) -> Effect {
        match self {}
    }
}
