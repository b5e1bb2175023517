//! Page faults in trapped memory.

use super::protection::Access;
use super::traps::{Cause, Traps};
use crate::signals::Deferred;
use cp::memory::{GuestAddress, Memory, MemoryError, Span};
use crossbeam_channel::{Sender, bounded, unbounded};
use std::sync::{Arc, OnceLock};

pub(crate) struct Faults {
    memory: Arc<Memory>,
    pub traps: Arc<Traps>,
    /// Fetching calls into the host's driver, which needs more stack than a signal handler has.
    fetcher: OnceLock<Sender<(Span, Sender<()>)>>,
}

impl Faults {
    pub fn new(memory: Arc<Memory>, traps: Traps) -> Self {
        Self { memory, traps: Arc::new(traps), fetcher: OnceLock::new() }
    }

    /// Starts the thread that fetches for faults, unless it runs already. It ends with `self`.
    pub fn start_fetcher(&self, on_loss: impl Fn(MemoryError) + Send + 'static) -> std::io::Result<()> {
        if self.fetcher.get().is_some() {
            return Ok(());
        }
        let (sender, requests) = unbounded::<(Span, Sender<()>)>();
        let memory = self.memory.clone();
        let fetch = move || {
            for (pages, answer) in requests {
                if let Err(error) = memory.fetch(pages) {
                    // The guest's code cannot be told, so it goes on with what the pages last held.
                    memory.forfeit(pages);
                    on_loss(error);
                }
                let _ = answer.send(());
            }
        };
        let _inherited = Deferred::new();
        std::thread::Builder::new().name("doorbell-fetch".into()).spawn(fetch)?;
        self.fetcher.get_or_init(|| sender);
        Ok(())
    }

    pub fn has_traps(&self) -> bool {
        self.fetcher.get().is_some()
    }

    /// Whether the access at this host address was trapped by Doorbell alone, and may now be tried again.
    pub fn handle(&self, host: usize, access: Access) -> bool {
        let host = GuestAddress::from_raw(host as u64);
        let address = match self.traps.cause(host, access) {
            Cause::Trap(address) => address,
            Cause::Stale => return true,
            Cause::Foreign => return false,
        };
        let pages = self.traps.whole_pages(address.span(1));
        while !self.memory.open(pages, access == Access::Write) {
            let (answer, fetched) = bounded(1);
            let asked = self.fetcher.get().is_some_and(|fetcher| fetcher.send((pages, answer)).is_ok());
            if !asked || fetched.recv().is_err() {
                self.memory.forfeit(pages);
            }
        }
        self.traps.end_fault(host, access)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sharing::storage::{Kind, Shared};
    use cp::memory::Fetch;
    use std::ptr::NonNull;

    struct LostDevice;

    impl Fetch for LostDevice {
        fn fetch(&self, _: Span) -> Result<(), String> {
            Err("it is lost".into())
        }
    }

    #[test]
    #[cfg_attr(miri, ignore = "it asks the system about its pages")]
    fn a_read_of_results_on_a_lost_device_goes_on_and_is_reported() {
        let mut pages = memmap2::MmapMut::map_anon(region::page::size()).unwrap();
        let (bytes, memory) = (NonNull::from(&mut pages[..]), Arc::new(Memory::new()));
        let (device, (sender, heard)) = (Arc::new(LostDevice) as Arc<dyn Fetch>, unbounded());
        memory.attach(Arc::downgrade(&device));
        let faults = Faults::new(memory.clone(), Traps::new(Arc::new(|_, _| ())));
        faults.start_fetcher(move |error| sender.send(error).unwrap()).unwrap();
        // SAFETY: the pages outlive their use.
        let storage = unsafe { Shared::new(bytes, 0.into(), Kind::Trapped(faults.traps.clone(), bytes.addr().get())) };
        memory.map_storage(0.into(), Arc::new(storage)).unwrap();
        memory.take_changes();
        memory.claim(Span::new(0, 4)).unwrap();

        assert!(faults.handle(bytes.addr().get(), Access::Read));
        assert_eq!(heard.try_recv(), Ok(MemoryError::Device("it is lost".into())));
        assert_eq!(memory.read_value(0.into()), Ok(0u32));
    }
}
