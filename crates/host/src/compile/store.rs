//! The disk cache of translations, and of the driver's pipelines.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use shader_translate::{Capabilities, SOURCE_HASH, Translation};

use super::disk::Disk;
use super::variant::{Digest, Variant};
use crate::Error;
use crate::vk::{Device, PipelineCache};

/// The most that the cache takes on disk.
const DISK_BYTES: u64 = 1 << 30;
/// The driver's cache is one file that every start reads, so past this size it starts again.
const PIPELINE_BYTES: usize = 256 << 20;

pub(super) struct Store {
    pub pipelines: Arc<PipelineCache>,
    disk: Option<Disk>,
    /// The size of the driver's cache when it was last read or written.
    saved_bytes: AtomicUsize,
    has_grown: AtomicBool,
}

/// The name of the file for the pipelines of this adapter and driver.
fn pipelines_file(device: &Device) -> String {
    let adapter = &device.properties().core;
    let driver = u128::from_be_bytes(adapter.pipeline_cache_uuid);
    format!("pipelines-{:04x}-{:04x}-{driver:032x}", adapter.vendor_id, adapter.device_id)
}

fn load_pipelines(device: &Arc<Device>, disk: Option<&Disk>) -> Result<PipelineCache, Error> {
    let saved = disk.and_then(|disk| disk.load(&pipelines_file(device)));
    PipelineCache::new(device, &saved.filter(|saved| saved.len() <= PIPELINE_BYTES).unwrap_or_default())
}

impl Store {
    pub(super) fn open(device: &Arc<Device>, folder: Option<&Path>) -> Result<Self, Error> {
        // Old files are deleted, so they are kept apart from whatever else the folder holds.
        let disk = folder.map(|folder| Disk::new(folder.join("compiled")));
        let pipelines = Arc::new(load_pipelines(device, disk.as_ref())?);
        Ok(Self { saved_bytes: AtomicUsize::new(pipelines.len()?), pipelines, disk, has_grown: AtomicBool::new(false) })
    }

    /// The translation of `variant` from an earlier run, or else from `translate`.
    pub(super) fn translation<E>(
        &self,
        variant: &Variant,
        capabilities: Capabilities,
        translate: impl FnOnce() -> Result<Translation, E>,
    ) -> Result<Translation, E> {
        let Some(disk) = &self.disk else { return translate() };
        // The name changes with everything that can change the SPIR-V, the translator included.
        let name = format!("shader-{:032x}", Digest::of(&(SOURCE_HASH, variant.digest(), capabilities)).0);
        if let Some(saved) = disk.load(&name).and_then(|bytes| Translation::from_bytes(&bytes)) {
            return Ok(saved);
        }
        let translation = translate()?;
        disk.store(&name, &translation.to_bytes());
        self.has_grown.store(true, Ordering::Relaxed);
        Ok(translation)
    }

    /// Writes the driver's cache if it has grown, together with what other processes have saved.
    pub(super) fn save(&self) {
        let Some(disk) = &self.disk else { return };
        let write = || -> Result<(), Error> {
            let (device, bytes) = (self.pipelines.device(), self.pipelines.len()?);
            if self.saved_bytes.swap(bytes, Ordering::Relaxed) != bytes {
                let mut all = load_pipelines(device, Some(disk))?;
                all.merge(&self.pipelines)?;
                disk.store(&pipelines_file(device), &all.save()?);
            }
            Ok(())
        };
        if let Err(error) = write() {
            tracing::warn!(%error, "the driver's pipelines could not be saved");
        }
        if self.has_grown.swap(false, Ordering::Relaxed) {
            disk.trim(DISK_BYTES);
        }
    }
}
