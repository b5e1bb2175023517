//! Steps that compute within each lane, and that move values.

use super::frame::{Frame, ROW, Row, Step, row_of, step, vector_step};
use crate::eval::{self, Apply, Meaning, Word};
use crate::ir::{Alu, Type};

/// The rows of a value's low and high dwords, or its scalar.
pub(super) type Slots = [usize; 2];

/// An operation on uniform operands.
pub(super) fn scalar(op: Alu, operand: Type, to: usize, from: [usize; 3]) -> Step {
    struct Scalars(usize, [usize; 3]);
    impl Apply for Scalars {
        type Output = Step;

        fn ternary<A: Word, B: Word, C: Word, R: Word>(self, f: impl Meaning<A, B, C, R>) -> Step {
            let Self(to, [a, b, c]) = self;
            step(move |Frame { scalars, .. }, _| {
                let bits = f(A::from_bits(scalars[a]), B::from_bits(scalars[b]), C::from_bits(scalars[c])).to_bits();
                scalars[to] = if R::TYPE == Type::Bool { bits.wrapping_neg() } else { bits };
            })
        }
    }
    eval::apply(op, operand, Scalars(to, from))
}

/// An operation on Bools, for all lanes at once.
pub(super) fn logic(op: Alu, to: usize, [a, b, c]: [usize; 3]) -> Step {
    match op {
        Alu::Select => {
            step(move |Frame { scalars, .. }, _| scalars[to] = scalars[a] & scalars[b] | !scalars[a] & scalars[c])
        }
        Alu::Eq => step(move |Frame { scalars, .. }, _| scalars[to] = !(scalars[a] ^ scalars[b])),
        _ => scalar(op, Type::B64, to, [a, b, c]),
    }
}

/// An operation on numbers in rows. A Bool result goes to a scalar.
pub(super) fn vector(op: Alu, operand: Type, to: Slots, from: [Slots; 3]) -> Step {
    struct Rows(Slots, [Slots; 3]);
    impl Apply for Rows {
        type Output = Step;

        fn ternary<A: Word, B: Word, C: Word, R: Word>(self, f: impl Meaning<A, B, C, R>) -> Step {
            vector_step(
                #[inline(always)]
                move |frame, _| each_lane(frame, self.0, self.1, f),
            )
        }
    }
    eval::apply(op, operand, Rows(to, from))
}

#[inline(always)]
fn rows_of<W: Word>(rows: &[Row], [low, high]: Slots, half: usize) -> [&Row; 2] {
    const ABSENT: &Row = &Row([0; ROW]);
    match W::TYPE {
        Type::Void => [ABSENT; 2],
        Type::B64 => [&rows[low + half], &rows[high + half]],
        _ => [&rows[low + half], ABSENT],
    }
}

#[inline(always)]
fn word<W: Word>([low, high]: [&Row; 2], lane: usize) -> W {
    W::from_bits(if W::TYPE == Type::B64 {
        low.0[lane] as u64 | (high.0[lane] as u64) << 32
    } else {
        low.0[lane] as u64
    })
}

#[inline(always)]
fn each_lane<A: Word, B: Word, C: Word, R: Word>(
    frame: &mut Frame,
    to: Slots,
    from: [Slots; 3],
    f: impl Meaning<A, B, C, R>,
) {
    let mut mask = 0;
    for half in 0..frame.halves {
        let rows = &frame.rows[..];
        let (a, b, c) =
            (rows_of::<A>(rows, from[0], half), rows_of::<B>(rows, from[1], half), rows_of::<C>(rows, from[2], half));
        let (mut low, mut high, mut bits, mut lane) = (Row([0; ROW]), Row([0; ROW]), 0, 0);
        while lane < ROW {
            let result = f(word(a, lane), word(b, lane), word(c, lane)).to_bits();
            low.0[lane] = result as u32;
            if R::TYPE == Type::B64 {
                high.0[lane] = (result >> 32) as u32;
            } else if R::TYPE == Type::Bool {
                bits |= (result as u32) << lane;
            }
            lane += 1;
        }
        if R::TYPE == Type::Bool {
            mask |= u64::from(bits) << (ROW * half);
            continue;
        }
        frame.rows[to[0] + half] = low;
        if R::TYPE == Type::B64 {
            frame.rows[to[1] + half] = high;
        }
    }
    if R::TYPE == Type::Bool {
        frame.scalars[to[0]] = mask;
    }
}

/// One dword of a select.
pub(super) fn select(to: usize, condition: usize, then: usize, otherwise: usize) -> Step {
    vector_step(
        #[inline(always)]
        move |frame, _| {
            for half in 0..frame.halves {
                let (a, b) = (&frame.rows[then + half], &frame.rows[otherwise + half]);
                frame.rows[to + half] = match (frame.scalars[condition] >> (ROW * half)) as u32 {
                    u32::MAX => *a,
                    mask => row_of(|lane| {
                        let (a, b) = (a.0[lane], b.0[lane]);
                        if mask & 1 << lane != 0 { a } else { b }
                    }),
                };
            }
        },
    )
}

/// Gives every lane the low (0) or high (1) dword of a scalar.
pub(super) fn broadcast(to: usize, from: usize, dword: usize) -> Step {
    vector_step(
        #[inline(always)]
        move |frame, _| {
            let row = Row([(frame.scalars[from] >> (32 * dword)) as u32; ROW]);
            for half in 0..frame.halves {
                frame.rows[to + half] = row;
            }
        },
    )
}

/// Copies dwords in rows, and then scalars. Each is (to, from), and they are copied in order.
pub(super) fn moves(rows: Vec<(usize, usize)>, scalars: Vec<(usize, usize)>) -> Step {
    vector_step(
        #[inline(always)]
        move |frame, _| {
            for &(to, from) in &rows {
                for half in 0..frame.halves {
                    frame.rows[to + half] = frame.rows[from + half];
                }
            }
            for &(to, from) in &scalars {
                frame.scalars[to] = frame.scalars[from];
            }
        },
    )
}
