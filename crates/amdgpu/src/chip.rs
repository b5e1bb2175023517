//! The parts that the device can be, and what it tells a driver about them.

use crate::uapi::{DeviceInfo, ENGINE_COMPUTE, ENGINE_GRAPHICS, EngineInfo};
use bytemuck::Zeroable;
use doorbell::{Generation, Guest, TileTables};
use std::ops::Range;

/// The size of video memory, and of the system memory that the GPU can use.
pub(crate) const HEAP_BYTES: u64 = 8 << 30;
pub(crate) const LOW_ADDRESSES: Range<u64> = 0x20_0000..0x40_0000_0000;
pub(crate) const HIGH_ADDRESSES: Range<u64> = 0xffff_8000_0000_0000..0xffff_ffff_ffe0_0000;

/// Which AMD part the guest's driver sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Chip {
    /// A GCN part with the PS4's shape: 18 compute units and 8 pipes.
    Gfx7,
    /// Navi 10.
    Gfx10_1,
    /// Navi 21.
    Gfx10_3,
}

const FAMILY_CI: u32 = 120;
const FAMILY_NV: u32 = 143;
const COMPUTE_RINGS: u32 = 4;

/// GB_TILE_MODE0-31 and GB_MACROTILE_MODE0-15 as Linux sets them on an 8-pipe GCN 2 part.
const TILE_TABLES: TileTables = TileTables {
    tile_modes: [
        0x00800310, 0x00800b10, 0x00801310, 0x00801b10, 0x00802b10, 0x00802b08, 0x00802b14, 0x00802954, 0x00000304,
        0x02000308, 0x02000310, 0x06000314, 0x06000154, 0x02400308, 0x02400310, 0x02400330, 0x06400314, 0x06400154,
        0x0040030c, 0x0100030c, 0x0100031c, 0x01000334, 0x01000324, 0x01000164, 0x0040031c, 0x01000320, 0x01000338,
        0x02c00308, 0x02c00310, 0x06c00314, 0x06c00154, 0,
    ],
    macro_tile_modes: [0xe8, 0xe8, 0xe8, 0xe8, 0xd4, 0xc0, 0xc0, 0, 0xec, 0xe8, 0xd4, 0xd0, 0x80, 0x40, 0x40, 0],
};

impl Chip {
    pub(crate) fn guest(self) -> Guest {
        match self {
            Self::Gfx7 => Guest {
                gb_addr_config: 0x1201_1003,
                clock_khz: 27_000,
                mc_arb_ramcfg: 0x60a2,
                tile_tables: Some(TILE_TABLES),
                ..Guest::new(Generation::Gfx7)
            },
            Self::Gfx10_1 => Guest::new(Generation::Gfx10_1),
            Self::Gfx10_3 => Guest::new(Generation::Gfx10_3),
        }
    }

    /// The feature level of the command processor's firmware, from which drivers choose packets.
    pub(crate) fn firmware_feature(self) -> u32 {
        match self {
            Self::Gfx7 => 29,
            Self::Gfx10_1 => 34,
            Self::Gfx10_3 => 43,
        }
    }

    /// How many rings an engine has.
    pub(crate) fn rings(engine: u32) -> u32 {
        match engine {
            ENGINE_GRAPHICS => 1,
            ENGINE_COMPUTE => COMPUTE_RINGS,
            _ => 0,
        }
    }

    pub(crate) fn engine_info(self, engine: u32) -> EngineInfo {
        let version = match self {
            Self::Gfx7 => [7, 2],
            Self::Gfx10_1 => [10, 1],
            Self::Gfx10_3 => [10, 3],
        };
        let rings = (1 << Self::rings(engine)) - 1;
        EngineInfo { version, start_alignment: 32, size_alignment: 32, rings, ..EngineInfo::zeroed() }
    }

    pub(crate) fn device_info(self) -> DeviceInfo {
        let (family, device_id, external_revision, engines, arrays_per_engine, units_per_array, wave_size) = match self
        {
            Self::Gfx7 => (FAMILY_CI, 0x6658, 0x15, 2, 1, 9, 64),
            Self::Gfx10_1 => (FAMILY_NV, 0x731f, 0x03, 2, 2, 10, 32),
            Self::Gfx10_3 => (FAMILY_NV, 0x73bf, 0x29, 4, 2, 10, 32),
        };
        let guest = self.guest();
        let mask =
            |engine, array| if engine < engines && array < arrays_per_engine { (1 << units_per_array) - 1 } else { 0 };
        let high = if self == Self::Gfx7 { 0..0 } else { HIGH_ADDRESSES };
        DeviceInfo {
            device_id,
            external_revision,
            family,
            engines,
            arrays_per_engine,
            units_per_array,
            wave_size,
            counter_khz: guest.clock_khz,
            engine_khz: 1_000_000,
            memory_khz: 1_000_000,
            compute_units: engines * arrays_per_engine * units_per_array,
            unit_masks: [0, 1, 2, 3].map(|engine| [0, 1, 2, 3].map(|array| mask(engine, array))),
            backend_mask: (1 << guest.render_backends) - 1,
            backends: guest.render_backends,
            cache_blocks: guest.render_backends,
            contexts: 8,
            low_start: LOW_ADDRESSES.start,
            low_end: LOW_ADDRESSES.end,
            high_start: high.start,
            high_end: high.end,
            address_alignment: 4096,
            fragment_bytes: 2 << 20,
            page_bytes: 4096,
            vram_type: 5,
            vram_bits: 256,
            double_offchip_buffers: 1,
            gs_table_depth: 32,
            gs_buffer_depth: 1792,
            gs_waves: 32,
            ..DeviceInfo::zeroed()
        }
    }

    /// One of the registers that the kernel lets a driver read, by its dword offset.
    pub(crate) fn register(self, offset: u32) -> Option<u32> {
        const MC_ARB_RAMCFG: u32 = 0x9d8;
        const GRBM_STATUS: u32 = 0x2004;
        const CC_RB_BACKEND_DISABLE: u32 = 0x263d;
        const GB_ADDR_CONFIG: u32 = 0x263e;
        const PA_SC_RASTER_CONFIG: u32 = 0xa0d4;
        const PA_SC_RASTER_CONFIG_1: u32 = 0xa0d5;
        match offset {
            MC_ARB_RAMCFG => Some(self.guest().mc_arb_ramcfg),
            GB_ADDR_CONFIG => Some(self.guest().gb_addr_config),
            GRBM_STATUS | CC_RB_BACKEND_DISABLE | PA_SC_RASTER_CONFIG | PA_SC_RASTER_CONFIG_1 => Some(0),
            0x2644..0x2664 => Some(TILE_TABLES.tile_modes[offset as usize - 0x2644]),
            0x2664..0x2674 => Some(TILE_TABLES.macro_tile_modes[offset as usize - 0x2664]),
            _ => None,
        }
    }
}
