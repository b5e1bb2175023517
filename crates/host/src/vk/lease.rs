//! Keeps a device that nobody uses for as long as another is in use.
//!
//! NVIDIA's driver can deadlock if one thread destroys a device while others work on theirs. So such a device that is
//! given up waits here, serves the next request for its adapter, and is destroyed with the last.

use std::ops::Deref;

use parking_lot::Mutex;

use super::Result;
use super::adapter::{self, Opened};
use super::quirks::HostQuirks;

/// An instance, and part of an adapter's name.
type Request = (wgpu::Instance, String);

struct Devices {
    lent: usize,
    idle: Vec<(Request, Opened)>,
}

/// It is held while a device is opened or destroyed.
static DEVICES: Mutex<Devices> = Mutex::new(Devices { lent: 0, idle: Vec::new() });

/// A device that no other lease has.
pub(super) struct Lease {
    /// `None` for the frontend's own device, which is never kept.
    request: Option<Request>,
    opened: Option<Opened>,
}

impl Lease {
    pub fn new(instance: &wgpu::Instance, name: Option<&str>) -> Result<Self> {
        let (request, mut devices) = ((instance.clone(), name.unwrap_or_default().to_owned()), DEVICES.lock());
        let opened = match devices
            .idle
            .iter()
            .position(|(earlier, opened)| *earlier == request && opened.shared_queue.require_alive().is_ok())
        {
            Some(index) => devices.idle.swap_remove(index).1,
            None => adapter::open_best(instance, name)?,
        };
        devices.lent += 1;
        Ok(Self { request: Some(request), opened: Some(opened) })
    }

    pub fn of_adopted(opened: Opened) -> Self {
        DEVICES.lock().lent += 1;
        Self { request: None, opened: Some(opened) }
    }
}

impl Deref for Lease {
    type Target = Opened;

    fn deref(&self) -> &Opened {
        self.opened.as_ref().expect("only dropping takes the device")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut devices = DEVICES.lock();
        devices.lent -= 1;
        let must_wait = |(_, opened): &(Request, Opened)| {
            opened.examined.quirks.host.contains(HostQuirks::HANGS_DESTROYING_DEVICES)
        };
        devices.idle.extend(self.request.take().zip(self.opened.take()).filter(must_wait));
        if devices.lent == 0 {
            devices.idle.clear();
        }
    }
}
