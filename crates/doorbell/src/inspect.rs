//! Looking inside a running [`Gpu`](crate::Gpu), for debuggers and tools. It costs nothing unless it is configured.

pub use cp::memory::Memory;
pub use cp::{Arenas, Groups, Marker, Observer, Operation, PacketRan, Preparation, Stale, UsedProgram, image, support};
pub use shader_translate;
pub use surface::ComponentSwap;

use cp::{Backend, Batch, Cause, Failed, Fence};
use std::sync::Arc;

/// Says whether an operation runs. It is given the operation's number, counted from 0 over all queues.
pub type OperationFilter = Arc<dyn Fn(u64, &Operation) -> bool + Send + Sync>;

impl crate::Gpu {
    /// Its memory, for an [`Observer`] to read. What is done through it is not captured.
    pub fn memory(&self) -> Arc<Memory> {
        self.inner.memory.clone()
    }
}

pub(crate) struct Filtered {
    pub backend: Box<dyn Backend>,
    pub filter: OperationFilter,
}

impl Backend for Filtered {
    fn run(&mut self, batch: &Batch<'_>) -> Result<(), Failed> {
        for (index, operation) in batch.operations.iter().enumerate() {
            let first = batch.first + index as u64;
            if (self.filter)(first, operation) {
                let single = Batch { operations: std::slice::from_ref(operation), first, ..*batch };
                self.backend.run(&single).map_err(|failed| Failed { index, ..failed })?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause> {
        self.backend.flush()
    }
}
