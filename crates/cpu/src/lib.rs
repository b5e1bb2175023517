//! Doorbell's CPU backend: packets and compute through the interpreter, on all cores.
//!
//! It needs no driver. Every operation has finished, in the guest's own memory, when
//! [`Backend::run`] returns. Draws and samplers need a Vulkan device, and are faults here.

mod compute;
mod image;
mod transfer;

use std::sync::Arc;

use memory::Memory;
use operations::draw::Query;
use operations::{Arenas, Backend, Batch, Cause, Failed, Fence, Operation};

/// Runs copies, fills and dispatches on the CPU.
pub struct CpuBackend {
    memory: Arc<Memory>,
    compute: compute::Compute,
}

impl CpuBackend {
    /// A backend that works in `memory`. Its threads start with the first dispatch that is worth them.
    pub fn new(memory: Arc<Memory>) -> Self {
        Self { memory, compute: compute::Compute::default() }
    }

    fn perform(&mut self, operation: &Operation, arenas: &Arenas) -> Result<(), Cause> {
        let memory = &*self.memory;
        match *operation {
            Operation::Copy { to, from } => Ok(transfer::copy(memory, to, from)?),
            Operation::Fill { to, value } => Ok(transfer::fill(memory, to, value)?),
            Operation::Dispatch(ref dispatch) => self.compute.dispatch(memory, dispatch, arenas),
            // Nothing is drawn here, so no sample has ever passed.
            Operation::Query(Query::Samples { address, backends }) => (0..u64::from(backends))
                .try_for_each(|backend| Ok(memory.write(address + 16 * backend, &(1u64 << 63).to_le_bytes())?)),
            Operation::Query(Query::Statistics { address, known }) => {
                Ok(memory.write(address, known.map(u64::to_le_bytes).as_flattened())?)
            }
            _ => Err(Cause::unsupported("drawing on the CPU backend")),
        }
    }
}

impl Backend for CpuBackend {
    fn run(&mut self, batch: &Batch<'_>) -> Result<(), Failed> {
        let mut operations = batch.operations.iter().enumerate();
        operations.try_for_each(|(index, operation)| {
            self.perform(operation, batch.arenas).map_err(|cause| Failed { index, cause })
        })
    }

    fn flush(&mut self) -> Result<Option<Box<dyn Fence>>, Cause> {
        Ok(None)
    }
}
