//! The GPU that the guest believes it has.

use crate::registers::{Family, Register, defaults};
use serde::{Deserialize, Serialize};
use shader_translate::Isa;

/// A guest GPU, with the dialect of packets that its drivers speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Generation {
    /// GCN 2: the PS4, and PC parts such as Bonaire.
    Gfx7,
    /// The PS4 Pro: gfx7 with more encodings, DCC and 16 pipes.
    Neo,
    /// RDNA 1.
    Gfx10_1,
    /// RDNA 2.
    Gfx10_3,
    /// gfx10.1 with the BVH instructions, the console's packets and its register defaults.
    Ps5,
}

impl Generation {
    /// The register map and packet layouts that it uses.
    #[inline]
    pub const fn family(self) -> Family {
        match self {
            Self::Gfx7 | Self::Neo => Family::Gcn,
            Self::Gfx10_1 | Self::Gfx10_3 | Self::Ps5 => Family::Rdna,
        }
    }

    /// Its instruction set.
    #[inline]
    pub const fn isa(self) -> Isa {
        match self {
            Self::Gfx7 => Isa::Gfx7,
            Self::Neo => Isa::Neo,
            Self::Gfx10_1 => Isa::Gfx10_1,
            Self::Gfx10_3 => Isa::Gfx10_3,
            Self::Ps5 => Isa::Ps5,
        }
    }

    /// The registers that are not zero when a queue starts, and after the end of a frame.
    pub fn initial_registers(self) -> Vec<(Register, u32)> {
        match self {
            Self::Gfx7 | Self::Neo => defaults::ps4().collect(),
            Self::Gfx10_1 | Self::Gfx10_3 => defaults::clear_state().collect(),
            Self::Ps5 => defaults::ps5().collect(),
        }
    }
}

/// Everything about the guest's GPU that changes what a stream does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guest {
    /// Its instruction set, registers and packets.
    pub generation: Generation,
    /// The GB_ADDR_CONFIG register, which surface layouts depend on.
    pub gb_addr_config: u32,
    /// An occlusion query writes one pair of counters for each.
    pub render_backends: u32,
    /// The rate of timestamps.
    pub clock_khz: u32,
    /// GCN only: the MC_ARB_RAMCFG register.
    pub mc_arb_ramcfg: u32,
    /// GCN only: GB_TILE_MODE0 to 31 and GB_MACROTILE_MODE0 to 15. `None` stands for the console's own.
    pub tile_tables: Option<TileTables>,
}

/// The tiling registers of a GCN part, which its kernel driver sets.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TileTables {
    /// GB_TILE_MODE0 to 31.
    pub tile_modes: [u32; 32],
    /// GB_MACROTILE_MODE0 to 15.
    pub macro_tile_modes: [u32; 16],
}

impl Guest {
    /// The usual part of a generation: the console, Navi 10 or Navi 21.
    pub fn new(generation: Generation) -> Self {
        let (gb_addr_config, render_backends, clock_khz) = match generation {
            Generation::Gfx7 => (0x1201_1003, 8, 800_000),
            Generation::Neo => (0x1201_1004, 16, 911_000),
            Generation::Gfx10_1 | Generation::Ps5 => (0x0010_0044, 16, 100_000),
            Generation::Gfx10_3 => (0x444, 16, 100_000),
        };
        Self { generation, gb_addr_config, render_backends, clock_khz, mc_arb_ramcfg: 2, tile_tables: None }
    }

    /// Refuses a GPU that cannot exist, with the reason.
    pub fn check(&self) -> Result<(), &'static str> {
        if (1..=64).contains(&self.render_backends) { Ok(()) } else { Err("a GPU has 1 to 64 render backends") }
    }

    /// The register map and packet layouts that it uses.
    #[inline]
    pub const fn family(&self) -> Family {
        self.generation.family()
    }
}
