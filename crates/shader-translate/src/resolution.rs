//! Drawing at a multiple of the guest's resolution.

use serde::{Deserialize, Serialize};

/// How many of the host's pixels stand for one of the guest's, along each side. Programs never see the difference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resolution {
    /// The factor, less one.
    pub(crate) extra: u8,
}

impl Resolution {
    /// The guest's own.
    pub const GUEST: Self = Self { extra: 0 };
    /// The largest factor.
    pub const MOST: u32 = 4;

    /// `None` unless `factor` is from 1 to [`MOST`](Self::MOST).
    pub fn times(factor: u32) -> Option<Self> {
        (1..=Self::MOST).contains(&factor).then(|| Self { extra: factor as u8 - 1 })
    }

    /// The host's pixels along a side of the guest's.
    #[inline]
    pub fn factor(self) -> u32 {
        u32::from(self.extra) + 1
    }

    /// Whether it is more than the guest's.
    #[inline]
    pub fn is_scaled(self) -> bool {
        self != Self::GUEST
    }

    /// Which of those pixels stands for all of them, where only one can. With an odd factor it is at the centre.
    pub fn middle(self) -> u32 {
        self.factor() / 2
    }
}
