//! The comparisons that packets make.

use serde::{Deserialize, Serialize};

/// How a packet compares a value with its reference. Both are unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Compare {
    /// Always true.
    Always,
    /// The value is below the reference.
    Less,
    /// The value is at most the reference.
    LessOrEqual,
    /// They are equal.
    Equal,
    /// They differ.
    NotEqual,
    /// The value is at least the reference.
    GreaterOrEqual,
    /// The value is above the reference.
    Greater,
}

impl Compare {
    /// The comparison with this FUNCTION code.
    pub fn decode(function: u32) -> Option<Self> {
        use Compare::*;
        [Always, Less, LessOrEqual, Equal, NotEqual, GreaterOrEqual, Greater].get(function as usize).copied()
    }

    /// Whether `value` passes.
    pub fn holds(self, value: u64, reference: u64) -> bool {
        match self {
            Self::Always => true,
            Self::Less => value < reference,
            Self::LessOrEqual => value <= reference,
            Self::Equal => value == reference,
            Self::NotEqual => value != reference,
            Self::GreaterOrEqual => value >= reference,
            Self::Greater => value > reference,
        }
    }
}
