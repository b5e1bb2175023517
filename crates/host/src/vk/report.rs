//! What an adapter lacks and which quirks it has, without opening it.

use super::Result;
use super::adapter::{self, AdapterInfo, Examined};
use super::capabilities::{Capabilities, Lack};
use super::quirks::Quirk;

/// How well an adapter suits Doorbell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AdapterReport {
    /// Its Vulkan version.
    pub version: [u32; 3],
    /// The least and the greatest size of its subgroups.
    pub subgroup_sizes: [u32; 2],
    /// The bytes of workgroup memory that a shader may have. More LDS than that is kept in device memory.
    pub workgroup_memory_bytes: u32,
    /// The optional capabilities that it lacks.
    pub lacks: Vec<Lack>,
    /// The faults of its driver that Doorbell works around.
    pub quirks: Vec<&'static Quirk>,
}

impl AdapterReport {
    /// Whether it lacks the capability that Vulkan calls `feature`.
    pub fn lacks(&self, feature: &str) -> bool {
        self.lacks.iter().any(|lack| lack.feature == feature)
    }

    /// Whether the quirk of this name applies.
    pub fn has_quirk(&self, name: &str) -> bool {
        self.quirks.iter().any(|quirk| quirk.name == name)
    }

    pub(super) fn of(Examined { properties, quirks, .. }: &Examined, capabilities: Capabilities) -> Self {
        use ash::vk::{api_version_major, api_version_minor, api_version_patch};
        let version = properties.core.api_version;
        Self {
            version: [api_version_major(version), api_version_minor(version), api_version_patch(version)],
            subgroup_sizes: [properties.v13.min_subgroup_size, properties.v13.max_subgroup_size],
            workgroup_memory_bytes: properties.core.limits.max_compute_shared_memory_size,
            lacks: capabilities.lacks(),
            quirks: quirks.rows.clone(),
        }
    }
}

/// The host's Vulkan adapters, best first, each with its report or the reason why it cannot be used.
pub fn adapter_reports() -> Vec<(AdapterInfo, Result<AdapterReport>)> {
    let report = |adapter| {
        (AdapterInfo::of(adapter), Examined::of(adapter).map(|found| AdapterReport::of(&found, found.capabilities)))
    };
    adapter::ranked(&adapter::instance()).iter().map(report).collect()
}
