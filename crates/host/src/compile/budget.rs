//! A cache of compiled things that keeps within a number of bytes, by dropping those used longest ago.

use std::hash::Hash;

use hashlink::LruCache;
use rustc_hash::FxBuildHasher;

/// One insertion passes over no more entries than this that are in use, so that it takes constant time.
const MOST_SPARED: usize = 64;

pub(crate) struct Budgeted<K, V> {
    entries: LruCache<K, (V, u64), FxBuildHasher>,
    bytes: u64,
    budget: u64,
}

impl<K: Eq + Hash, V> Budgeted<K, V> {
    pub(crate) fn new(budget: u64) -> Self {
        Self { entries: LruCache::with_hasher(usize::MAX, FxBuildHasher), bytes: 0, budget }
    }

    #[inline]
    pub(crate) fn get(&mut self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|(value, _)| value)
    }

    /// Adds or replaces an entry, which stays whatever its size. Old ones that are `in_use` count as new.
    pub(crate) fn insert(&mut self, key: K, value: V, bytes: u64, in_use: impl Fn(&V) -> bool) {
        self.remove(&key);
        self.bytes += bytes;
        let mut spared = 0;
        while self.bytes > self.budget
            && spared < MOST_SPARED.min(self.entries.len())
            && let Some((old_key, old)) = self.entries.remove_lru()
        {
            if in_use(&old.0) {
                self.entries.insert(old_key, old);
                spared += 1;
            } else {
                self.bytes -= old.1;
            }
        }
        self.entries.insert(key, (value, bytes));
    }

    pub(crate) fn remove(&mut self, key: &K) {
        self.bytes -= self.entries.remove(key).map_or(0, |(_, bytes)| bytes);
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entries_used_longest_ago_go_first_unless_they_are_in_use() {
        let mut cache = Budgeted::new(40);
        let in_use = |value: &char| *value == 'b';
        "abcd".chars().for_each(|key| cache.insert(key, key, 10, in_use));
        cache.get(&'a');
        cache.insert('e', 'e', 20, in_use);
        let kept: String = "abcde".chars().filter(|key| cache.get(key).is_some()).collect();
        assert_eq!((kept.as_str(), cache.bytes()), ("abe", 40));
    }
}
