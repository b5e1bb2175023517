//! The faults of particular drivers, and the workarounds that they get.
//!
//! The [table](TABLE) is the only place that asks which driver it has. Everything else asks for a feature, a limit or a quirk.

mod table;

use std::ffi::CStr;

use ash::vk::DriverId;

use super::features::Properties;
use crate::Error;
pub use table::Quirk;
use table::{Release, TABLE};

bitflags::bitflags! {
    /// The quirks that are not the translator's.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct HostQuirks: u32 {
        /// Each command buffer ends with a command that does nothing.
        const SKIPS_LAST_BARRIER = 1 << 0;
        /// A device that is given up is destroyed only with the last.
        const HANGS_DESTROYING_DEVICES = 1 << 1;
        /// A `Gpu` gives dispatches that compute with doubles to the interpreter.
        const FLUSHES_DOUBLES = 1 << 3;
        /// Only speed. A fused multiply-add needs no emulation.
        const FUSES_FMA = 1 << 2;
        /// Only speed. Primitive shaders run as compute, although there are mesh shaders.
        const SLOW_MESH_SHADERS = 1 << 4;
    }
}

/// The variable that adds and removes quirks, as in `+ONE,-ANOTHER`.
const OVERRIDES: &str = "DOORBELL_QUIRKS";

/// The quirks of one adapter.
#[derive(Clone, Debug, Default)]
pub(crate) struct Quirks {
    pub rows: Vec<&'static Quirk>,
    pub host: HostQuirks,
    pub shaders: shader_translate::Quirks,
}

impl Quirks {
    pub(super) fn of(properties: &Properties, supports: impl Fn(&CStr) -> bool) -> Result<Self, Error> {
        let info = properties.v12.driver_info_as_c_str().unwrap_or_default().to_string_lossy();
        Self::choose(
            (properties.v12.driver_id, properties.core.device_id),
            &info,
            supports,
            &std::env::var(OVERRIDES).unwrap_or_default(),
        )
    }

    fn choose(
        adapter: (DriverId, u32),
        driver_info: &str,
        supports: impl Fn(&CStr) -> bool,
        overrides: &str,
    ) -> Result<Self, Error> {
        let release = mesa_release(driver_info);
        let mut rows: Vec<_> = TABLE.iter().filter(|row| row.applies(adapter, release, &supports)).collect();
        for word in overrides.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let name = word.trim_start_matches(['+', '-']);
            let row = TABLE.iter().find(|row| row.name == name).ok_or_else(|| Error::UnknownQuirk(name.into()))?;
            rows.retain(|row| row.name != name);
            if !word.starts_with('-') {
                rows.push(row);
            }
        }
        let host = rows.iter().filter_map(|row| HostQuirks::from_name(row.name)).collect();
        let shaders = rows.iter().filter_map(|row| shader_translate::Quirks::from_name(row.name)).collect();
        Ok(Self { rows, host, shaders })
    }
}

/// The release in text such as "Mesa 22.3.6 (LLVM 15.0.6)". Lavapipe 22.3 gives 1 as its `driverVersion`.
fn mesa_release(driver_info: &str) -> Option<Release> {
    let mut numbers = driver_info.strip_prefix("Mesa ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use super::table::{LAVAPIPE, NVIDIA};
    use super::*;

    fn host(driver: DriverId, info: &str, overrides: &str) -> HostQuirks {
        Quirks::choose((driver, 0), info, |_| false, overrides).unwrap().host
    }

    #[test]
    fn a_quirk_reaches_only_its_driver_and_only_until_it_is_gone() {
        assert!(host(LAVAPIPE, "Mesa 22.3.6 (LLVM 15.0.6)", "").contains(HostQuirks::SKIPS_LAST_BARRIER));
        assert!(host(LAVAPIPE, "an unknown build", "").contains(HostQuirks::SKIPS_LAST_BARRIER));
        assert!(!host(LAVAPIPE, "Mesa 26.1.0-devel", "").contains(HostQuirks::SKIPS_LAST_BARRIER));
        assert_eq!(host(NVIDIA, "580.65.06", ""), HostQuirks::HANGS_DESTROYING_DEVICES | HostQuirks::FUSES_FMA);
        assert!(
            Quirks::choose((NVIDIA, 0x2335), "", |_| false, "").unwrap().host.contains(HostQuirks::SLOW_MESH_SHADERS)
        );
        assert!(Quirks::choose((DriverId::MESA_RADV, 0), "Mesa 22.3.6", |_| false, "").unwrap().rows.is_empty());
        assert_eq!(Quirks::choose((DriverId::MESA_RADV, 0), "", |_| true, "").unwrap().host, HostQuirks::FUSES_FMA);
    }

    #[test]
    fn overrides_add_and_remove_quirks_and_an_unknown_name_is_refused() {
        let swapped = host(NVIDIA, "", "+SKIPS_LAST_BARRIER, -HANGS_DESTROYING_DEVICES,-FUSES_FMA");
        assert_eq!(swapped, HostQuirks::SKIPS_LAST_BARRIER);
        assert_eq!(
            Quirks::choose((NVIDIA, 0), "", |_| false, "-NONE").unwrap_err(),
            Error::UnknownQuirk("NONE".into())
        );
    }

    #[test]
    fn every_row_names_a_workaround_and_every_workaround_has_a_row() {
        let mut known: Vec<_> = HostQuirks::all().iter_names().map(|(name, _)| name).collect();
        known.extend(shader_translate::Quirks::all().iter_names().map(|(name, _)| name));
        let mut listed: Vec<_> = TABLE.iter().map(|row| row.name).collect();
        known.sort_unstable();
        listed.sort_unstable();
        listed.dedup();
        assert_eq!(listed, known);
    }
}
