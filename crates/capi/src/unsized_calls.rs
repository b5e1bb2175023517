//! The header's inline functions as symbols, for callers that pass no size: their structs are the first release's.

use crate::config::{DoorbellConfig, default_config, doorbell_create_sized};
use crate::growing::Growing;
use crate::handles::DoorbellGpu;
use crate::states::doorbell_restore_sized;
use crate::statistics::{DoorbellStatistics, doorbell_statistics_sized};
use crate::status::DoorbellStatus;
use std::ffi::c_char;
use std::mem::MaybeUninit;

/// Every C ABI returns so large a struct through memory, whatever its fields are.
#[repr(C)]
struct FirstConfig([MaybeUninit<u64>; DoorbellConfig::FIRST_BYTES / 8]);

#[unsafe(no_mangle)]
extern "C" fn doorbell_default_config(generation: u32) -> FirstConfig {
    // SAFETY: it takes the leading bytes, and allows for padding among them.
    unsafe { std::mem::transmute_copy(&default_config(generation)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn doorbell_create(config: *const DoorbellConfig, gpu: *mut *mut DoorbellGpu) -> DoorbellStatus {
    // SAFETY: the contract is the same.
    unsafe { doorbell_create_sized(config, DoorbellConfig::FIRST_BYTES, gpu) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn doorbell_restore(
    config: *const DoorbellConfig,
    path: *const c_char,
    gpu: *mut *mut DoorbellGpu,
) -> DoorbellStatus {
    // SAFETY: the contract is the same.
    unsafe { doorbell_restore_sized(config, DoorbellConfig::FIRST_BYTES, path, gpu) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn doorbell_statistics(
    gpu: *const DoorbellGpu,
    statistics: *mut DoorbellStatistics,
) -> DoorbellStatus {
    // SAFETY: the contract is the same.
    unsafe { doorbell_statistics_sized(gpu, statistics, DoorbellStatistics::FIRST_BYTES) }
}
