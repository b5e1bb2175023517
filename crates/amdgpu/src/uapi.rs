//! The layouts of the kernel's ioctl arguments, as `drm.h`, `amdgpu_drm.h` and `sync_file.h` fix them.
//! `Presented` is the shim's own.

use bytemuck::{Pod, Zeroable};

macro_rules! arguments {
    ($($name:ident { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        pub(crate) struct $name { $(pub $field: $type),* }
    )*};
}

arguments! {
    Version { numbers: [u32; 4], texts: [Text; 3] }
    Text { length: u64, address: u64 }
    Prime { handle: u32, flags: u32, fd: i32 }

    SyncobjCreate { handle: u32, flags: u32 }
    SyncobjHandle { handle: u32, flags: u32, fd: i32 }
    SyncobjArray { handles: u64, count: u32, _pad: u32 }
    SyncobjWait { handles: u64, deadline: i64, count: u32, flags: u32, first_signalled: u32, _pad: u32 }
    TimelineArray { handles: u64, points: u64, count: u32, flags: u32 }
    TimelineWait { handles: u64, points: u64, deadline: i64, count: u32, flags: u32, first_signalled: u32, _pad: u32 }
    SyncobjTransfer { source: u32, target: u32, source_point: u64, target_point: u64, flags: u32, _pad: u32 }
    SyncMerge { name: [u8; 32], other: i32, merged: i32 }

    GemCreate { size: u64, alignment: u64, domains: u64, flags: u64 }
    GemMetadata { handle: u32, operation: u32, data: [u64; 35] }
    GemWaitIdle { handle: u32, flags: u32, deadline: u64 }
    GemOp { handle: u32, operation: u32, value: u64 }
    GemVa { handle: u32, _pad: u32, operation: u32, flags: u32, address: u64, offset: u64, size: u64 }
    BoList { operation: u32, list: u32, count: u32, entry_bytes: u32, entries: u64 }

    Context { operation: u32, flags: u32, context: u32 }
    Cs { context: u32, list: u32, count: u32, flags: u32, chunks: u64 }
    Chunk { id: u32, dwords: u32, data: u64 }
    ChunkIb { _pad: u32, flags: u32, address: u64, bytes: u32, engine: u32, instance: u32, ring: u32 }
    ChunkDependency { engine: u32, instance: u32, ring: u32, context: u32, sequence: u64 }
    ChunkPoint { handle: u32, flags: u32, point: u64 }
    WaitCs { sequence: u64, deadline: u64, engine: u32, instance: u32, ring: u32, context: u32 }
    FenceName { context: u32, engine: u32, instance: u32, ring: u32, sequence: u64 }
    WaitFences { fences: u64, count: u32, all: u32, deadline: u64 }
    FenceToHandle { fence: FenceName, what: u32, _pad: u32 }

    Presented { offset: u64, width: u32, height: u32, pitch_bytes: u32, _pad: u32 }

    Info { answer: u64, size: u32, query: u32, details: [u32; 4] }
    EngineInfo { version: [u32; 2], capabilities: u64, start_alignment: u32, size_alignment: u32, rings: u32, discovery_version: u32 }
    DeviceInfo {
        device_id: u32, chip_revision: u32, external_revision: u32, pci_revision: u32, family: u32,
        engines: u32, arrays_per_engine: u32, counter_khz: u32, engine_khz: u64, memory_khz: u64,
        compute_units: u32, always_on: u32, unit_masks: [[u32; 4]; 4],
        backend_mask: u32, backends: u32, contexts: u32, _pad: u32, flags: u64,
        low_start: u64, low_end: u64, address_alignment: u32, fragment_bytes: u32, page_bytes: u32,
        constant_ram_bytes: u32, vram_type: u32, vram_bits: u32, harvested: u32, double_offchip_buffers: u32,
        ngg_buffers: [u64; 6], wave_size: u32, vgprs: u32, units_per_array: u32, cache_blocks: u32,
        gs_table_depth: u32, gs_buffer_depth: u32, gs_waves: u32, _pad1: u32, always_on_masks: [[u32; 4]; 4],
        high_start: u64, high_end: u64, tile_steering: u32, _pad2: u32, disabled_cache_blocks: u64,
        least_engine_khz: u64, least_memory_khz: u64, gfx11_caches: [u32; 6], infinity_cache_bytes: u64, later: [u32; 6],
    }
}

pub(crate) const ENGINE_GRAPHICS: u32 = 0;
pub(crate) const ENGINE_COMPUTE: u32 = 1;
