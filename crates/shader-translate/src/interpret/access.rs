//! Steps that load, store and apply atomics. Lanes take their turns in order.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::{Mutex, PoisonError};

use super::arithmetic::Slots;
use super::frame::{Frame, ROW, Row, Step, step, vector_step};
use super::memory::{Cells, Contiguous, Private};
use crate::eval;
use crate::ir::{Atomic, Space, Type, Width};

/// Evaluates `$body` with `$cells` as the [`Cells`] of a space.
macro_rules! in_space {
    ($space:expr, $frame:ident, $around:ident, $cells:ident => $body:expr) => {{
        let binding = if let Space::Binding(binding) = $space { Some(binding) } else { None };
        let contiguous = match $space {
            Space::Lds => Some(Contiguous { words: $around.lds, size: 4 * $around.lds.len() as u64 }),
            _ => binding.and_then(|binding| $around.memory.contiguous(binding)),
        };
        if let Some(mut $cells) = contiguous {
            $body
        } else if $space == Space::Scratch {
            let mut $cells = Private { words: &$frame.scratch, per_lane: $frame.scratch.len() / (ROW * $frame.halves) };
            $body
        } else {
            let mut $cells = $around.memory.paged($around.pages, binding);
            $body
        }
    }};
}

/// Calls `$function` with a width's bytes and dwords as constants.
macro_rules! with_width {
    ($width:expr, $function:ident($($arg:expr),*)) => {
        match $width {
            Width::Byte | Width::Probe => $function::<1, 1>($($arg),*),
            Width::Short => $function::<2, 1>($($arg),*),
            Width::Dwords(1) => $function::<4, 1>($($arg),*),
            Width::Dwords(2) => $function::<8, 2>($($arg),*),
            Width::Dwords(3) => $function::<12, 3>($($arg),*),
            Width::Dwords(_) => $function::<16, 4>($($arg),*),
        }
    };
}

/// Which lanes make an access, and where.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub space: Space,
    pub address: Slots,
    pub mask: usize,
    /// See [`Memory::unaligned`](crate::ir::Memory::unaligned).
    pub unaligned: bool,
    /// Whether its width is [`Width::Probe`].
    pub probes: bool,
}

impl Target {
    #[inline(always)]
    fn read<const BYTES: u32, const N: usize>(&self, cells: &mut impl Cells, lane: usize, address: u64) -> [u32; N] {
        if BYTES == 1 && self.probes {
            return [cells.cells(lane, address & !3, 4).is_some().into(); N];
        }
        if self.unaligned && locate::<BYTES>(address).0 != address {
            return read_bytes(cells, lane, address, BYTES.min(4));
        }
        read::<BYTES, N>(cells, lane, address)
    }

    #[inline(always)]
    fn write<const BYTES: u32, const N: usize>(
        &self,
        cells: &mut impl Cells,
        lane: usize,
        address: u64,
        words: [u32; N],
    ) {
        if self.unaligned && locate::<BYTES>(address).0 != address {
            return write_bytes(cells, lane, address, BYTES.min(4), &words);
        }
        write::<BYTES, N>(cells, lane, address, words);
    }

    /// Calls `f` with the place in its row, the number and the address of each active lane of one half.
    #[inline(always)]
    fn each_lane(&self, frame: &Frame, half: usize, mut f: impl FnMut(usize, usize, u64)) {
        const NONE: &Row = &Row([0; ROW]);
        let low = &frame.rows[self.address[0] + half];
        let high = if self.space == Space::Global { &frame.rows[self.address[1] + half] } else { NONE };
        let mut mask = (frame.scalars[self.mask] >> (ROW * half)) as u32;
        while mask != 0 {
            let n = mask.trailing_zeros() as usize % ROW;
            f(n, half * ROW + n, low.0[n] as u64 | (high.0[n] as u64) << 32);
            mask &= mask - 1;
        }
    }
}

/// The address rounded down, and how far up its dword the bits lie, and those bits.
#[inline(always)]
fn locate<const BYTES: u32>(address: u64) -> (u64, u32, u32) {
    let unit = if BYTES < 4 { BYTES } else { 4 };
    let address = address & !(unit as u64 - 1);
    (address, address as u32 % 4 * 8, u32::MAX >> (32 - 8 * unit))
}

#[inline(always)]
fn read<const BYTES: u32, const N: usize>(cells: &mut impl Cells, lane: usize, address: u64) -> [u32; N] {
    let (address, shift, bits) = locate::<BYTES>(address);
    let mut words = [0; N];
    if let Some(found) = cells.cells(lane, address, BYTES) {
        for n in 0..N {
            words[n] = found[n].load(Acquire) >> shift & bits;
        }
    } else if N > 1 {
        words = read_singly(cells, lane, address);
    }
    words
}

#[cold]
fn read_singly<const N: usize>(cells: &mut impl Cells, lane: usize, address: u64) -> [u32; N] {
    std::array::from_fn(|n| {
        cells.cells(lane, address.wrapping_add(4 * n as u64), 4).map_or(0, |found| found[0].load(Acquire))
    })
}

#[inline(always)]
fn write<const BYTES: u32, const N: usize>(cells: &mut impl Cells, lane: usize, address: u64, words: [u32; N]) {
    let (address, shift, bits) = locate::<BYTES>(address);
    match cells.cells(lane, address, BYTES) {
        Some(found) if BYTES < 4 => {
            found[0].update(AcqRel, Acquire, |old| old & !(bits << shift) | (words[0] & bits) << shift);
        }
        Some(found) => {
            for n in 0..N {
                found[n].store(words[n], Release);
            }
        }
        None if N > 1 => write_singly(cells, lane, address, &words),
        None => {}
    }
}

#[cold]
fn write_singly(cells: &mut impl Cells, lane: usize, address: u64, words: &[u32]) {
    for (n, &word) in (0..).zip(words) {
        if let Some(found) = cells.cells(lane, address.wrapping_add(4 * n), 4) {
            found[0].store(word, Release);
        }
    }
}

/// Each part of a misaligned access is made a byte at a time, unless it ends outside its space.
#[cold]
fn read_bytes<const N: usize>(cells: &mut impl Cells, lane: usize, address: u64, unit: u32) -> [u32; N] {
    let mut words = [0; N];
    for (n, word) in (0..).zip(&mut words) {
        for byte in (0..unit).rev() {
            let address = address.wrapping_add(4 * n + u64::from(byte));
            if cells.is_past_end(address) {
                break;
            }
            *word |= read::<1, 1>(cells, lane, address)[0] << (8 * byte);
        }
    }
    words
}

#[cold]
fn write_bytes(cells: &mut impl Cells, lane: usize, address: u64, unit: u32, words: &[u32]) {
    for (n, word) in (0..).zip(words) {
        for byte in (0..unit).rev() {
            let address = address.wrapping_add(4 * n + u64::from(byte));
            if cells.is_past_end(address) {
                break;
            }
            write::<1, 1>(cells, lane, address, [word >> (8 * byte)]);
        }
    }
}

/// A load whose address, mask and results are scalars.
pub(super) fn load_scalar(target: Target, width: Width, to: [usize; 4]) -> Step {
    fn sized<const BYTES: u32, const N: usize>(target: Target, to: [usize; 4]) -> Step {
        step(move |frame, around| {
            let (address, active) = (frame.scalars[target.address[0]], frame.mask(target.mask) != 0);
            let words: [u32; N] = if active {
                in_space!(target.space, frame, around, cells => target.read::<BYTES, N>(&mut cells, 0, address))
            } else {
                [0; N]
            };
            for n in 0..N {
                frame.scalars[to[n]] = words[n].into();
            }
        })
    }
    with_width!(width, sized(target, to))
}

pub(super) fn load(target: Target, width: Width, to: [usize; 4]) -> Step {
    fn sized<const BYTES: u32, const N: usize>(target: Target, to: [usize; 4]) -> Step {
        vector_step(
            #[inline(always)]
            move |frame, around| {
                for half in 0..frame.halves {
                    let mut rows = [Row([0; ROW]); N];
                    in_space!(target.space, frame, around, cells => target.each_lane(frame, half, #[inline(always)] |n, lane, address| {
                        let words = target.read::<BYTES, N>(&mut cells, lane, address);
                        for dword in 0..N {
                            rows[dword].0[n] = words[dword];
                        }
                    }));
                    for dword in 0..N {
                        frame.rows[to[dword] + half] = rows[dword];
                    }
                }
            },
        )
    }
    with_width!(width, sized(target, to))
}

pub(super) fn store(target: Target, width: Width, from: [usize; 4]) -> Step {
    fn sized<const BYTES: u32, const N: usize>(target: Target, from: [usize; 4]) -> Step {
        step(move |frame, around| {
            for half in 0..frame.halves {
                let rows: [&Row; N] = std::array::from_fn(|dword| &frame.rows[from[dword] + half]);
                in_space!(target.space, frame, around, cells => target.each_lane(frame, half, |n, lane, address| {
                    let mut words = [0; N];
                    for dword in 0..N {
                        words[dword] = rows[dword].0[n];
                    }
                    target.write::<BYTES, N>(&mut cells, lane, address, words);
                }));
            }
        })
    }
    with_width!(width, sized(target, from))
}

/// `operands` are the data and the comparand.
pub(super) fn atomic(target: Target, op: Atomic, ty: Type, to: Slots, operands: [Slots; 2]) -> Step {
    let wide = ty == Type::B64;
    step(move |frame, around| {
        let lock = &around.memory.wide_atomics;
        for half in 0..frame.halves {
            let mut old = [Row::default(); 2];
            in_space!(target.space, frame, around, cells => target.each_lane(frame, half, |n, lane, address| {
                let dword = |row: usize| u64::from(frame.lane(row, lane));
                let [data, comparand] = operands.map(|[low, high]| dword(low) | if wide { dword(high) << 32 } else { 0 });
                let new = |old| combine(op, ty, old, data, comparand);
                let found = if wide {
                    update_wide(&mut cells, lock, lane, address & !3, new)
                } else {
                    let found = cells.cells(lane, address & !3, 4);
                    found.map_or(0, |found| found[0].update(AcqRel, Acquire, |old| new(old.into()) as u32)).into()
                };
                [old[0].0[n], old[1].0[n]] = [found as u32, (found >> 32) as u32];
            }));
            frame.rows[to[0] + half] = old[0];
            if wide {
                frame.rows[to[1] + half] = old[1];
            }
        }
    })
}

fn update_wide(cells: &mut impl Cells, lock: &Mutex<()>, lane: usize, address: u64, new: impl Fn(u64) -> u64) -> u64 {
    let Some([low, high]) = cells.cells(lane, address, 8) else { return 0 };
    let _held = lock.lock().unwrap_or_else(PoisonError::into_inner);
    let old = u64::from(low.load(Acquire)) | u64::from(high.load(Acquire)) << 32;
    let new = new(old);
    if new != old {
        low.store(new as u32, Release);
        high.store((new >> 32) as u32, Release);
    }
    old
}

fn combine(op: Atomic, ty: Type, old: u64, data: u64, comparand: u64) -> u64 {
    match op.arithmetic() {
        Some(op) => eval::alu(op, ty, [old, data, 0]),
        None if op == Atomic::CompareSwap && old != comparand => old,
        None => data,
    }
}
