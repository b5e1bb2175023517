//! Results that are worked out once, by whichever thread wants them first.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use hashlink::LruCache;
use parking_lot::Mutex;
use rustc_hash::FxBuildHasher;

use crate::Result;

type Slot<V> = Arc<OnceLock<Result<Arc<V>>>>;

pub(crate) struct Memo<K, V>(Mutex<LruCache<K, Slot<V>, FxBuildHasher>>);

impl<K: Clone + Eq + Hash, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::new(LruCache::with_hasher(Self::MOST, FxBuildHasher)))
    }
}

impl<K: Clone + Eq + Hash, V> Memo<K, V> {
    /// A guest that never stops making new programs must not fill the host, so past this many
    /// results the one used longest ago is forgotten.
    pub(crate) const MOST: usize = 1 << 15;

    /// Whether this is the first time that `key` has come up.
    pub(crate) fn is_new(&self, key: &K) -> bool {
        self.slot(key).1
    }

    /// The result for `key`. If another thread is making it, this waits for that one.
    pub(crate) fn get(&self, key: &K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let result = self.slot(key).0.get_or_init(|| make().map(Arc::new)).clone();
        // The device may have room again next time.
        if let Err(operations::Cause::Device(_)) = result {
            self.0.lock().remove(key);
        }
        result
    }

    fn slot(&self, key: &K) -> (Slot<V>, bool) {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.get(key) {
            return (slot.clone(), false);
        }
        let slot = Slot::default();
        slots.insert(key.clone(), slot.clone());
        (slot, true)
    }
}
