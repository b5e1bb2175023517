//! The state of a running wave, and the steps that change it.

use std::sync::atomic::AtomicU32;

use super::Launch;
use super::memory::{Pages, Shared};
use crate::abi::FaultKind;

/// How many lanes are worked on at once. A wave64 is two such rows.
pub(super) const ROW: usize = 32;

/// A dword in each of [`ROW`] lanes.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Row(pub [u32; ROW]);

/// How much state a wave needs.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    /// The rows of one dword: 1 or 2.
    pub halves: usize,
    pub rows: usize,
    pub scalars: usize,
    /// The dwords of each lane's scratch memory.
    pub scratch: usize,
}

/// One wave's values.
#[derive(Default)]
pub(super) struct Frame {
    pub halves: usize,
    /// Dwords that differ between lanes. Each takes `halves` rows.
    pub rows: Vec<Row>,
    /// Uniform values, zero-extended; and Bools, a bit for each lane.
    pub scalars: Vec<u64>,
    pub scratch: Vec<AtomicU32>,
    /// The wave's number in its workgroup.
    pub wave: usize,
}

/// What the waves of a workgroup share.
pub(super) struct Surroundings<'a> {
    pub launch: &'a Launch<'a>,
    pub group: [u32; 3],
    pub lds: &'a [AtomicU32],
    pub memory: &'a Shared<'a>,
    pub pages: &'a mut Pages,
    pub fault: Option<FaultKind>,
}

impl Frame {
    /// The bits of a Bool that stand for lanes.
    #[inline(always)]
    pub fn mask(&self, scalar: usize) -> u64 {
        self.scalars[scalar] & u64::MAX >> (64 - ROW * self.halves)
    }

    /// One lane of the dword that starts at `row`. The lane wraps round the wave.
    #[inline(always)]
    pub fn lane(&self, row: usize, lane: usize) -> u32 {
        self.rows[row + ((lane / ROW) & (self.halves - 1))].0[lane % ROW]
    }

    /// Sets every lane of the dword that starts at `row`, from the lane's number.
    #[inline(always)]
    pub fn fill(&mut self, row: usize, lane: impl Fn(&Self, usize) -> u32) {
        for half in 0..self.halves {
            self.rows[row + half] = row_of(|n| lane(self, half * ROW + n));
        }
    }
}

#[inline(always)]
pub(super) fn row_of(lane: impl Fn(usize) -> u32) -> Row {
    let mut row = Row([0; ROW]);
    let mut n = 0;
    while n < ROW {
        row.0[n] = lane(n);
        n += 1;
    }
    row
}

/// Replaces the contents of some memory with this many zero dwords.
pub(super) fn zero(memory: &mut Vec<AtomicU32>, dwords: usize) {
    memory.clear();
    memory.resize_with(dwords, AtomicU32::default);
}

pub(super) type Step = Box<dyn Fn(&mut Frame, &mut Surroundings) + Send + Sync>;

/// A step that works on scalars, or on one lane at a time.
pub(super) fn step(f: impl Fn(&mut Frame, &mut Surroundings) + Send + Sync + 'static) -> Step {
    Box::new(f)
}

/// A step that works on rows, compiled for the widest vectors that this processor has.
/// Mark `f` `#[inline(always)]`, or it keeps the baseline's instructions.
pub(super) fn vector_step(f: impl Fn(&mut Frame, &mut Surroundings) + Send + Sync + 'static) -> Step {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2")]
        fn wide(f: impl Fn(&mut Frame, &mut Surroundings) + Send + Sync + 'static) -> Step {
            // A closure has the features of the function that makes it.
            Box::new(move |frame, around| f(frame, around))
        }
        use std::arch::is_x86_feature_detected as has;
        if has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") {
            // SAFETY: the processor has just said that it has these features.
            return unsafe { wide(f) };
        }
    }
    step(f)
}
