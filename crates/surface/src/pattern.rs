//! Address bits as exclusive-ors of coordinate bits, which is all that any swizzle is.

use std::ops::BitXor;

use smallvec::SmallVec;

/// A coordinate of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Axis {
    X,
    Y,
    Z,
    Sample,
}

/// One address bit: for each [`Axis`], the coordinate bits whose parity it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bit(pub [u16; 4]);

/// Address bits, least significant first.
pub(crate) type Pattern = SmallVec<[Bit; 16]>;

impl Bit {
    /// Bit `index` of one coordinate.
    pub fn of(axis: Axis, index: u32) -> Self {
        let mut masks = [0; 4];
        masks[axis as usize] = 1u16.unbounded_shl(index);
        Self(masks)
    }

    /// Reads `x3y3z0` as x3 ^ y3 ^ z0. The sample's letter is `s`.
    fn parse(term: &str) -> Self {
        term.as_bytes().chunks_exact(2).fold(Self::default(), |bit, pair| {
            let axis = match pair[0] {
                b'x' => Axis::X,
                b'y' => Axis::Y,
                b'z' => Axis::Z,
                _ => Axis::Sample,
            };
            bit ^ Self::of(axis, char::from(pair[1]).to_digit(16).expect("a bit's number is one digit"))
        })
    }
}

impl BitXor for Bit {
    type Output = Self;

    fn bitxor(self, other: Self) -> Self {
        Self(std::array::from_fn(|axis| self.0[axis] ^ other.0[axis]))
    }
}

/// The bits of a pattern written as terms with spaces between them.
pub(crate) fn parse(text: &str) -> impl Iterator<Item = Bit> + '_ {
    text.split_ascii_whitespace().map(Bit::parse)
}

/// `count` successive bits of one coordinate, from `first`.
pub(crate) fn run(axis: Axis, first: u32, count: u32) -> impl Iterator<Item = Bit> {
    (first..first + count).map(move |index| Bit::of(axis, index))
}

/// The bits that address bytes within an element, to which no coordinate contributes.
pub(crate) fn within_element(log2_bytes: u32) -> Pattern {
    Pattern::from_elem(Bit::default(), log2_bytes as usize)
}
