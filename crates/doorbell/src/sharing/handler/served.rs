//! The GPUs whose faults the handler serves.

use crate::sharing::faults::Faults;
use crate::sharing::protection::Access;
use parking_lot::RwLock;
use std::sync::{Arc, Weak};

/// No entry moves, so that a handler can go through them without keeping the lock. On Windows, faults can nest.
static SERVED: RwLock<Vec<Weak<Faults>>> = RwLock::new(Vec::new());

pub(crate) fn add(faults: &Arc<Faults>) {
    let mut served = SERVED.write();
    if served.iter().any(|other| other.as_ptr() == Arc::as_ptr(faults)) {
        return;
    }
    match served.iter_mut().find(|other| other.strong_count() == 0) {
        Some(ended) => *ended = Arc::downgrade(faults),
        None => served.push(Arc::downgrade(faults)),
    }
}

/// Whether one of them trapped the access, which may now be tried again.
pub(super) fn handle(address: usize, access: Access) -> bool {
    let entries = (0..).map_while(|index| SERVED.read().get(index).map(Weak::upgrade));
    entries.flatten().any(|faults| faults.handle(address, access))
}
