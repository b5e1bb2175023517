//! Checks and their tolerances.

use serde::{Deserialize, Serialize};

/// How a check's bytes are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Element {
    /// As bytes.
    #[default]
    U8,
    /// As unsigned dwords.
    U32,
    /// As floats, with a relative tolerance. Any NaN equals any NaN.
    F32,
}

impl Element {
    /// Its size in bytes.
    pub fn bytes(self) -> usize {
        if self == Self::U8 { 1 } else { 4 }
    }

    fn value(self, bytes: &[u8]) -> f64 {
        match (self, bytes) {
            (Self::U32, &[a, b, c, d]) => u32::from_le_bytes([a, b, c, d]).into(),
            (Self::F32, &[a, b, c, d]) => f32::from_le_bytes([a, b, c, d]).into(),
            _ => bytes[0].into(),
        }
    }
}

/// A check's name and tolerance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    /// Unique in the capture.
    pub name: String,
    /// How the bytes are compared.
    #[serde(default)]
    pub element: Element,
    /// An integer is right within ±`error`; a float within ±`error` × max(1, |expected|).
    #[serde(default)]
    pub error: f64,
    /// How many elements may be wrong.
    #[serde(default)]
    pub outliers: u64,
    /// With `height`: the bytes are a tightly packed RGBA8 picture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub width: Option<u32>,
    /// See `width`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub height: Option<u32>,
    /// Whether the picture is a display's: blue, green, red, and a byte that is not shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bgrx: bool,
}

/// Bytes that the guest's CPU must find.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    /// Where they are.
    pub address: u64,
    /// How they are compared.
    pub rule: Rule,
    /// What they must be.
    pub expected: Vec<u8>,
}

/// An element that is out of tolerance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mismatch {
    /// Its offset in bytes.
    pub offset: usize,
    /// What it must be.
    pub expected: f64,
    /// What it is.
    pub found: f64,
}

impl Check {
    /// A check that `address` holds exactly `expected`.
    pub fn exact(name: impl Into<String>, address: u64, expected: Vec<u8>) -> Self {
        Self { address, rule: Rule { name: name.into(), ..Rule::default() }, expected }
    }

    /// Its width and height, if it is a picture.
    pub fn picture(&self) -> Option<(u32, u32)> {
        self.rule.width.zip(self.rule.height)
    }

    /// `bytes`, which are those that it expects or finds, as RGBA8.
    pub fn rgba(&self, bytes: &[u8]) -> Vec<u8> {
        let shown = |&[first, green, third, alpha]: &[u8; 4]| {
            if self.rule.bgrx { [third, green, first, u8::MAX] } else { [first, green, third, alpha] }
        };
        bytes.as_chunks().0.iter().flat_map(shown).collect()
    }

    /// The elements of `found` that are out of tolerance, in order. `found` is as long as `expected`.
    pub fn mismatches<'a>(&'a self, found: &'a [u8]) -> impl Iterator<Item = Mismatch> + 'a {
        const BLOCK: usize = 1024;
        assert_eq!(found.len(), self.expected.len(), "a check compares as many bytes as it expects");
        let element = self.rule.element;
        let blocks = self.expected.chunks(BLOCK).zip(found.chunks(BLOCK)).enumerate();
        blocks.filter(|(_, (expected, found))| expected != found).flat_map(move |(block, (expected, found))| {
            let pairs = expected.chunks_exact(element.bytes()).zip(found.chunks_exact(element.bytes()));
            pairs.enumerate().filter_map(move |(index, (expected, found))| {
                let (expected, found) = (element.value(expected), element.value(found));
                let offset = block * BLOCK + index * element.bytes();
                (!self.is_right(expected, found)).then_some(Mismatch { offset, expected, found })
            })
        })
    }

    fn is_right(&self, expected: f64, found: f64) -> bool {
        if !expected.is_finite() {
            return expected == found || (expected.is_nan() && found.is_nan());
        }
        let scale = if self.rule.element == Element::F32 { expected.abs().max(1.0) } else { 1.0 };
        (expected - found).abs() <= self.rule.error * scale
    }

    /// Why the rule does not fit the bytes, if it does not.
    pub(crate) fn flaw(&self) -> Option<String> {
        let Rule { name, element, error, .. } = &self.rule;
        let bytes = self.expected.len();
        if !bytes.is_multiple_of(element.bytes()) {
            return Some(format!("check {name:?} has {bytes} bytes, which is not a whole number of its elements"));
        }
        if *error < 0.0 {
            return Some(format!("check {name:?} has a negative error"));
        }
        let (width, height) = self.picture()?;
        (bytes == 0 || u128::from(width) * u128::from(height) * 4 != bytes as u128)
            .then(|| format!("check {name:?} has {bytes} bytes, which is not a {width}×{height} RGBA8 picture"))
    }
}
