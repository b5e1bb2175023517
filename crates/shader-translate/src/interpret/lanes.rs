//! Steps that exchange values between lanes, and that give a wave its inputs.

use super::frame::{Frame, ROW, Step, step};
use crate::ir::{Input, Lanes, WaveSize};

/// Whether each operand of an exchange is taken from rows, and not from a scalar.
pub(super) fn takes_rows(op: Lanes) -> [bool; 2] {
    match op {
        Lanes::Ballot | Lanes::Bit | Lanes::Any | Lanes::QuadAny => [false; 2],
        Lanes::Read | Lanes::ReadFirst => [true, false],
        Lanes::Shuffle | Lanes::QuadSwizzle(_) | Lanes::CountBelow { .. } => [true; 2],
    }
}

/// `to` is a row that no operand shares, or a scalar if the result is `uniform` or a Bool.
pub(super) fn exchange(op: Lanes, uniform: bool, to: usize, [a, b]: [usize; 2]) -> Step {
    match op {
        Lanes::Ballot | Lanes::Bit => step(move |frame, _| frame.scalars[to] = frame.mask(a)),
        Lanes::Any => step(move |frame, _| frame.scalars[to] = u64::from(frame.mask(a) != 0).wrapping_neg()),
        Lanes::QuadAny => step(move |frame, _| {
            let mask = frame.mask(a);
            frame.scalars[to] = ((mask | mask >> 1 | mask >> 2 | mask >> 3) & 0x1111_1111_1111_1111) * 15;
        }),
        Lanes::Read => step(move |frame, _| frame.scalars[to] = frame.lane(a, frame.scalars[b] as usize).into()),
        Lanes::ReadFirst => {
            step(move |frame, _| frame.scalars[to] = frame.lane(a, frame.mask(b).trailing_zeros() as usize).into())
        }
        Lanes::Shuffle | Lanes::QuadSwizzle(_) if uniform => {
            step(move |frame, _| frame.scalars[to] = frame.lane(a, 0).into())
        }
        Lanes::Shuffle => {
            step(move |frame, _| frame.fill(to, |frame, lane| frame.lane(a, frame.lane(b, lane) as usize)))
        }
        Lanes::QuadSwizzle(pattern) => step(move |frame, _| {
            frame.fill(to, |frame, lane| frame.lane(a, lane & !3 | usize::from(pattern) >> (lane % 4 * 2) & 3));
        }),
        Lanes::CountBelow { high } => step(move |frame, _| {
            let below = |lane: usize| (((1u64 << lane) - 1) >> (32 * u32::from(high))) as u32;
            frame.fill(to, |frame, lane| (frame.lane(a, lane) & below(lane)).count_ones());
        }),
    }
}

/// Whether an input is the same for every wave of a dispatch.
pub(super) fn lasts_a_dispatch(input: Input) -> bool {
    !matches!(input, Input::WaveId | Input::GroupId(_) | Input::LocalId(_) | Input::Launched)
}

/// `None` for an input that specialisation replaces.
pub(super) fn input(input: Input, to: usize, wave: WaveSize, threads: [u32; 3]) -> Option<Step> {
    let word = |words: &[u32], index: usize| u64::from(words.get(index).copied().unwrap_or(0));
    let (lanes, total) = (wave.lanes() as usize, threads.iter().product::<u32>() as usize);
    Some(match input {
        Input::UserData(index) => {
            step(move |frame, around| frame.scalars[to] = word(around.launch.user_data, index.into()))
        }
        Input::TracedWord(index) => {
            step(move |frame, around| frame.scalars[to] = word(around.launch.traced_words, index.into()))
        }
        Input::ProgramAddress | Input::ScratchOffset => return None,
        Input::LaneId => step(move |frame, _| frame.fill(to, |_, lane| lane as u32)),
        Input::WaveId => step(move |frame, _| frame.scalars[to] = frame.wave as u64),
        Input::GroupId(axis) => step(move |frame, around| frame.scalars[to] = around.group[usize::from(axis)].into()),
        Input::LocalId(axis) => {
            let (before, size) = (threads[..axis.into()].iter().product::<u32>(), threads[usize::from(axis)]);
            let ids: Vec<u32> =
                (0..total.next_multiple_of(lanes) as u32).map(|thread| thread / before % size).collect();
            step(move |Frame { rows, wave, .. }, _| {
                for (row, ids) in rows[to..].iter_mut().zip(ids[*wave * lanes..][..lanes].as_chunks::<ROW>().0) {
                    row.0 = *ids;
                }
            })
        }
        Input::Launched => {
            step(move |frame, _| frame.scalars[to] = u64::MAX >> (64 - (total - frame.wave * lanes).min(64)))
        }
    })
}
