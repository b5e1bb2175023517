//! The faults of particular drivers, and the workarounds that they get.
//!
//! This table is the only place that asks which driver it has. Everything else asks for a feature, a limit or a quirk.

use ash::vk::DriverId;

use super::features::Properties;
use crate::Error;

bitflags::bitflags! {
    /// Workarounds outside shaders.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct HostQuirks: u32 {
        /// Each command buffer ends with a command that does nothing.
        const SKIPS_LAST_BARRIER = 1 << 0;
        /// A device that is given up is destroyed only with the last.
        const HANGS_DESTROYING_DEVICES = 1 << 1;
    }
}

/// The variable that adds and removes quirks, as in `+ONE,-ANOTHER`.
const OVERRIDES: &str = "DOORBELL_QUIRKS";

/// A release of Mesa.
type Release = (u32, u32);

/// A known fault of a driver.
#[derive(Debug, PartialEq, Eq)]
pub struct Quirk {
    /// Its name, for `DOORBELL_QUIRKS`.
    pub name: &'static str,
    /// What the driver does, and where that was seen.
    pub evidence: &'static str,
    /// A test that fails on that driver without the workaround, unless the fault only costs time or is a race.
    pub test: Option<&'static str>,
    driver: DriverId,
    /// The first release that is known to be free of it.
    gone_in: Option<Release>,
}

const LAVAPIPE: DriverId = DriverId::MESA_LLVMPIPE;
const NVIDIA: DriverId = DriverId::NVIDIA_PROPRIETARY;
/// The lavapipe that the tests run on. Those between it and 22.3 were not tried, and keep the workarounds.
const CURRENT: Option<Release> = Some((26, 0));

static TABLE: &[Quirk] = &[
    Quirk {
        name: "SKIPS_LAST_BARRIER",
        driver: LAVAPIPE,
        gone_in: CURRENT,
        evidence: "22.3 skips a barrier that is the last command of its command buffer",
        test: None,
    },
    Quirk {
        name: "HANGS_DESTROYING_DEVICES",
        driver: NVIDIA,
        gone_in: None,
        evidence: "580 can deadlock in vkDestroyDevice while other threads use other devices: 3 of 5 test runs hung",
        test: None,
    },
];

/// The quirks of one adapter.
#[derive(Clone, Debug, Default)]
pub(crate) struct Quirks {
    pub rows: Vec<&'static Quirk>,
    pub host: HostQuirks,
}

impl Quirks {
    pub(super) fn of(properties: &Properties) -> Result<Self, Error> {
        let info = properties.v12.driver_info_as_c_str().unwrap_or_default().to_string_lossy();
        Self::choose(properties.v12.driver_id, &info, &std::env::var(OVERRIDES).unwrap_or_default())
    }

    fn choose(driver: DriverId, driver_info: &str, overrides: &str) -> Result<Self, Error> {
        let release = mesa_release(driver_info);
        let is_gone = |row: &Quirk| row.gone_in.zip(release).is_some_and(|(gone, release)| release >= gone);
        let mut rows: Vec<_> = TABLE.iter().filter(|row| row.driver == driver && !is_gone(row)).collect();
        for word in overrides.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            let name = word.trim_start_matches(['+', '-']);
            let row = TABLE.iter().find(|row| row.name == name).ok_or_else(|| Error::UnknownQuirk(name.into()))?;
            rows.retain(|row| row.name != name);
            if !word.starts_with('-') {
                rows.push(row);
            }
        }
        Ok(Self { host: rows.iter().filter_map(|row| HostQuirks::from_name(row.name)).collect(), rows })
    }
}

/// The release in text such as "Mesa 22.3.6 (LLVM 15.0.6)". Lavapipe's `driverVersion` was always 1 until 24.
fn mesa_release(driver_info: &str) -> Option<Release> {
    let mut numbers = driver_info.strip_prefix("Mesa ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(driver: DriverId, info: &str, overrides: &str) -> HostQuirks {
        Quirks::choose(driver, info, overrides).unwrap().host
    }

    #[test]
    fn a_quirk_reaches_only_its_driver_and_only_until_it_is_gone() {
        assert!(host(LAVAPIPE, "Mesa 22.3.6 (LLVM 15.0.6)", "").contains(HostQuirks::SKIPS_LAST_BARRIER));
        assert!(host(LAVAPIPE, "an unknown build", "").contains(HostQuirks::SKIPS_LAST_BARRIER));
        assert!(!host(LAVAPIPE, "Mesa 26.1.0-devel", "").contains(HostQuirks::SKIPS_LAST_BARRIER));
        assert_eq!(host(NVIDIA, "580.65.06", ""), HostQuirks::HANGS_DESTROYING_DEVICES);
        assert!(Quirks::choose(DriverId::MESA_RADV, "Mesa 22.3.6", "").unwrap().rows.is_empty());
    }

    #[test]
    fn overrides_add_and_remove_quirks_and_an_unknown_name_is_refused() {
        let swapped = host(NVIDIA, "", "+SKIPS_LAST_BARRIER, -HANGS_DESTROYING_DEVICES");
        assert_eq!(swapped, HostQuirks::SKIPS_LAST_BARRIER);
        assert_eq!(Quirks::choose(NVIDIA, "", "-NONE").unwrap_err(), Error::UnknownQuirk("NONE".into()));
    }

    #[test]
    fn every_row_names_a_workaround_and_every_workaround_has_a_row() {
        let mut known: Vec<_> = HostQuirks::all().iter_names().map(|(name, _)| name).collect();
        let mut listed: Vec<_> = TABLE.iter().map(|row| row.name).collect();
        known.sort_unstable();
        listed.sort_unstable();
        listed.dedup();
        assert_eq!(listed, known);
    }
}
