//! The table in which a builder finds the values that it has already made.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{Op, Value};

const EMPTY: Entry = Entry { hash: 0, value: Value(u32::MAX) };

#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry {
    hash: u32,
    value: Value,
}

/// An open-addressed set of values. It holds no keys, since the function has them: that makes it a
/// third of a map's cost, on the translator's busiest path.
pub(super) struct Table {
    entries: Vec<Entry>,
    used: usize,
}

/// Where a value is, or belongs.
#[derive(Clone, Copy)]
pub(super) struct Place {
    index: usize,
    hash: u32,
}

impl Table {
    pub fn new(capacity: usize) -> Self {
        Self { entries: vec![EMPTY; (2 * capacity).max(64).next_power_of_two()], used: 0 }
    }

    /// Looks for a value that `is_it`. The order of `args` does not count towards where it is.
    #[inline]
    pub fn find(&self, op: Op, args: &[Value], is_it: impl Fn(Value) -> bool) -> (Place, Option<Value>) {
        let mut hasher = FxHasher::default();
        op.hash(&mut hasher);
        hasher.write_u64(args.iter().fold(0, |sum, arg| sum.wrapping_add(u64::from(arg.0 | 1 << 20).pow(2))));
        let (hash, last) = (hasher.finish() as u32, self.entries.len() - 1);
        let mut index = hash as usize & last;
        loop {
            let entry = self.entries[index];
            if entry == EMPTY || entry.hash == hash && is_it(entry.value) {
                return (Place { index, hash }, (entry != EMPTY).then_some(entry.value));
            }
            index = (index + 1) & last;
        }
    }

    /// Puts a value in the place that the last [`Self::find`] gave.
    #[inline]
    pub fn set(&mut self, place: Place, value: Value) {
        let old = std::mem::replace(&mut self.entries[place.index], Entry { hash: place.hash, value });
        self.used += usize::from(old == EMPTY);
        if 4 * self.used > 3 * self.entries.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![EMPTY; 4 * self.entries.len()];
        let last = larger.len() - 1;
        for entry in std::mem::replace(&mut self.entries, larger).into_iter().filter(|&entry| entry != EMPTY) {
            let mut index = entry.hash as usize & last;
            while self.entries[index] != EMPTY {
                index = (index + 1) & last;
            }
            self.entries[index] = entry;
        }
    }
}
