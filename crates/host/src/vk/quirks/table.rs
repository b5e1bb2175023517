//! Which driver has which quirk. What a shader does about each is said at [`shader_translate::Quirks`].

use std::ffi::CStr;

use ash::vk::DriverId;

/// A release of Mesa.
pub(super) type Release = (u32, u32);

/// Something that a driver is known to do, and that no Vulkan property tells.
#[derive(Debug, PartialEq, Eq)]
pub struct Quirk {
    /// Its name, for `DOORBELL_QUIRKS`.
    pub name: &'static str,
    /// What the driver does, and how that is known.
    pub evidence: &'static str,
    drivers: &'static [DriverId],
    /// The first release that may have it.
    since: Option<Release>,
    /// The first release that is known to be free of it.
    gone_in: Option<Release>,
    /// An extension that marks the chips that have it.
    only_with: Option<&'static CStr>,
    /// The first and the last PCI device id of those chips.
    devices: (u32, u32),
}

impl Quirk {
    pub(super) fn applies(
        &self,
        (driver, device): (DriverId, u32),
        release: Option<Release>,
        supports: impl Fn(&CStr) -> bool,
    ) -> bool {
        let is_gone = self.gone_in.zip(release).is_some_and(|(gone, release)| release >= gone);
        let is_to_come = self.since.zip(release).is_some_and(|(since, release)| release < since);
        let is_chip = (self.devices.0..=self.devices.1).contains(&device);
        self.drivers.contains(&driver) && is_chip && !is_gone && !is_to_come && self.only_with.is_none_or(supports)
    }
}

pub(super) const LAVAPIPE: DriverId = DriverId::MESA_LLVMPIPE;
pub(super) const NVIDIA: DriverId = DriverId::NVIDIA_PROPRIETARY;
const AMD: &[DriverId] = &[DriverId::MESA_RADV, DriverId::AMD_PROPRIETARY, DriverId::AMD_OPEN_SOURCE];

const fn on(drivers: &'static [DriverId], name: &'static str, evidence: &'static str) -> Quirk {
    Quirk { name, evidence, drivers, since: None, gone_in: None, only_with: None, devices: (0, u32::MAX) }
}

const fn lavapipe(name: &'static str, evidence: &'static str) -> Quirk {
    on(&[LAVAPIPE], name, evidence)
}

/// Seen on 22.3 and not on 26. The releases between were not tried, and keep the workaround.
const fn old_lavapipe(name: &'static str, evidence: &'static str) -> Quirk {
    Quirk { gone_in: Some((26, 0)), ..lavapipe(name, evidence) }
}

const fn nvidia(name: &'static str, evidence: &'static str) -> Quirk {
    on(&[NVIDIA], name, evidence)
}

/// A name may have several rows. `tools/check-quirks` shows that a test fails without each of lavapipe's,
/// but for races and those that only serve speed.
pub(super) static TABLE: &[Quirk] = &[
    old_lavapipe("SKIPS_LAST_BARRIER", "a race: 22.3's source skips a barrier that ends a command buffer"),
    old_lavapipe("FENCES_WAIT", "22.3 takes a memory barrier wider than a subgroup for a control barrier"),
    old_lavapipe("HELPERS_LOAD_ZERO", "22.3 loads zeros for the helpers of a quad"),
    old_lavapipe("FOLDS_ZEROS", "22.3 takes x + 0 for x and x * 0 for 0, whatever x is"),
    lavapipe("MISROUNDS_DOUBLES", "without AVX-512, 22.3 and 26 round a double's ties toward zero"),
    old_lavapipe("CONFUSES_ZEROS", "22.3 does not tell the two zeros apart in minima and maxima"),
    old_lavapipe("SLOW_VOTES", "speed only: on 22.3 a vote is a loop over the subgroup, and slower than shuffles"),
    Quirk {
        gone_in: Some((23, 0)),
        ..lavapipe("FLUSHES_ONLY_IN_DRAWS", "speed only: 22.3 flushes denormal singles in draws, and not in compute")
    },
    Quirk {
        since: Some((26, 0)),
        ..lavapipe("FLUSHES_IN_ARITHMETIC", "speed only: 26 flushes denormal singles in every stage")
    },
    Quirk { since: Some((23, 0)), ..lavapipe("FLUSHES_DOUBLES", "26 flushes denormal doubles, which 22.3 keeps") },
    lavapipe("ENDS_WORKGROUPS_EARLY", "22.3 and 26 end a workgroup when its first subgroup ends"),
    lavapipe("CUTS_LOOPS", "22.3 ends every loop after 65,535 rounds in all; on 26 it is a precaution"),
    old_lavapipe("COHERENT_VECTORS", "22.3 takes the barriers of Vulkan's memory model for control barriers"),
    lavapipe("SUBGROUP_BARRIERS_WAIT", "26 makes a subgroup's barrier wait for the workgroup, and then loses atomics"),
    lavapipe("IGNORES_ALIGNMENT", "speed only: the processor loads and stores at any address"),
    lavapipe("SERIAL_ACCESSES", "speed only: compile time grows with the square of the number of accesses"),
    Quirk {
        devices: (0x2300, 0x237f),
        ..nvidia("SLOW_MESH_SHADERS", "speed only: an H200 culls three times as fast in compute")
    },
    nvidia("HANGS_DESTROYING_DEVICES", "a race: 580 can deadlock in vkDestroyDevice while other devices are in use"),
    nvidia("FLUSHES_IN_ARITHMETIC", "speed only: an H100 flushes denormal singles in all but minima and rounding"),
    nvidia("COMPARES_NANS_BY_SIGN", "an H100 compares a NaN with a constant by its sign"),
    nvidia("MISSES_LOW_NANS", "an H100's inverse root takes a double NaN with no high fraction for infinity"),
    nvidia("DROPS_HALF_ROUNDING", "an H100 drops a conversion to a half that is widened again"),
    nvidia("CANONICAL_NANS", "CUDA's manual: arithmetic on singles gives the one NaN 0x7fffffff"),
    on(&[DriverId::MOLTENVK], "CANONICAL_NANS", "a precaution, not tried: Metal promises nothing of a NaN's bits"),
    nvidia("FUSES_FMA", "speed only: Fma is rounded once, as the tests show on an H200"),
    Quirk {
        only_with: Some(ash::khr::fragment_shading_rate::NAME),
        ..on(AMD, "FUSES_FMA", "speed only, not tried: from RDNA 2 on there is no unfused multiply-add")
    },
    on(
        &[DriverId::INTEL_OPEN_SOURCE_MESA, DriverId::INTEL_PROPRIETARY_WINDOWS, DriverId::MOLTENVK],
        "FUSES_FMA",
        "speed only, not tried: the hardware's multiply-add is fused",
    ),
];
