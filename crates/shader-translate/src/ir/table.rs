//! The table in which a builder finds the values that it has already made.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{Op, Value};

const EMPTY: Entry = Entry { hash: u32::MAX, value: Value(u32::MAX) };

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

/// How far a search has come. When it ends, that is where its value is or belongs.
#[derive(Clone, Copy)]
pub(super) struct Search {
    index: usize,
    hash: u32,
}

impl Table {
    pub fn new(capacity: usize) -> Self {
        Self { entries: vec![EMPTY; (2 * capacity).max(64).next_power_of_two()], used: 0 }
    }

    /// Starts a search. The order of `args` does not count towards where a value is.
    #[inline(always)]
    pub fn search(&self, op: Op, args: &[Value]) -> Search {
        let mut hasher = FxHasher::default();
        match op {
            Op::Alu(op) => std::mem::discriminant(&op).hash(&mut hasher),
            _ => op.hash(&mut hasher),
        }
        hasher.write_u64(args.iter().fold(0, |sum, arg| sum.wrapping_add(u64::from(arg.0 | 1 << 20).pow(2))));
        let hash = hasher.finish() as u32;
        Search { index: (hash as usize).wrapping_sub(1), hash }
    }

    /// The next value that may be the one sought.
    #[inline(always)]
    pub fn next(&self, search: &mut Search) -> Option<Value> {
        loop {
            search.index = search.index.wrapping_add(1) & (self.entries.len() - 1);
            match self.entries[search.index] {
                Entry { value, .. } if value == EMPTY.value => return None,
                Entry { hash, value } if hash == search.hash => return Some(value),
                _ => {}
            }
        }
    }

    /// Puts a value where a search ended.
    #[inline(always)]
    pub fn set(&mut self, search: Search, value: Value) {
        self.entries[search.index] = Entry { hash: search.hash, value };
        self.used += 1;
        if 2 * self.used > self.entries.len() {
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
