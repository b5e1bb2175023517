//! Results that are worked out once, by whichever thread wants them first.

use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use operations::Cause;
use parking_lot::Mutex;

use super::budget::Budgeted;

/// What an entry with no result, or with a fault, counts as.
const ENTRY_BYTES: u64 = 1 << 10;

/// A result, or the fault of every operation that needs it.
pub(crate) type Made<V> = Result<Arc<V>, Cause>;

type Slot<V> = Arc<OnceLock<Made<V>>>;

pub(super) struct Memo<K, V>(Mutex<Budgeted<K, Slot<V>>>);

/// Forgetting such a result would free nothing, and it might be made a second time.
fn is_in_use<V>(slot: &Slot<V>) -> bool {
    Arc::strong_count(slot) > 1 || matches!(slot.get(), Some(Ok(value)) if Arc::strong_count(value) > 1)
}

impl<K: Clone + Eq + Hash, V> Memo<K, V> {
    pub(super) fn new(budget: u64) -> Self {
        Self(Mutex::new(Budgeted::new(budget)))
    }

    /// Whether this is the first time that `key` has come up.
    pub(super) fn is_new(&self, key: &K) -> bool {
        self.slot(key).1
    }

    /// The result for `key`, if it is ready.
    pub(super) fn find(&self, key: &K) -> Option<Made<V>> {
        self.0.lock().get(key)?.get().cloned()
    }

    /// The result for `key`. `make` also gives its size. If another thread is making it, this waits for that one.
    pub(super) fn get(&self, key: &K, make: impl FnOnce() -> Result<(V, u64), Cause>) -> Made<V> {
        let (slot, mut size) = (self.slot(key).0, None);
        let made = slot.get_or_init(|| {
            let (value, bytes) = make()?;
            size = Some(bytes);
            Ok(Arc::new(value))
        });
        if let Some(bytes) = size {
            self.0.lock().insert(key.clone(), slot.clone(), bytes, is_in_use);
        } else if let Err(Cause::Device(_)) = made {
            // The device may have room again next time.
            self.0.lock().remove(key);
        }
        made.clone()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.0.lock().bytes()
    }

    fn slot(&self, key: &K) -> (Slot<V>, bool) {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.get(key) {
            return (slot.clone(), false);
        }
        let slot = Slot::default();
        slots.insert(key.clone(), slot.clone(), ENTRY_BYTES, is_in_use);
        (slot, true)
    }
}
