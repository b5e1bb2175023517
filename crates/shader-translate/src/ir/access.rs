//! Access through a descriptor or pointer.

use super::Effect;

/// Access through a descriptor or pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessOp {}

impl AccessOp {
    /// How freely it may be removed or shared.
    pub fn effect(self) -> Effect {
        match self {}
    }

    /// Whether uniform operands give a uniform result.
    pub fn keeps_uniform(self) -> bool {
        match self {}
    }
}
