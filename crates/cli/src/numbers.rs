//! Numbers and ranges of them, as people type them.

use std::str::FromStr;

/// Decimal, or hexadecimal after `0x`.
pub fn number(text: &str) -> Option<u64> {
    let text = text.trim().replace('_', "");
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// `N`, `FIRST-LAST` or `FIRST-`, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Numbers {
    pub first: u64,
    pub last: u64,
}

impl Numbers {
    pub const ALL: Self = Self { first: 0, last: u64::MAX };

    pub fn contains(self, number: u64) -> bool {
        (self.first..=self.last).contains(&number)
    }
}

impl FromStr for Numbers {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let last = if last.is_empty() { Some(u64::MAX) } else { number(last) };
        let ends = number(first).zip(last).filter(|(first, last)| first <= last);
        ends.map(|(first, last)| Self { first, last })
            .ok_or("expected N, FIRST-LAST or FIRST-, counted from 0, such as 3-5")
    }
}
