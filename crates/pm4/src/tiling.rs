//! The tiling configuration of each guest.

use crate::guest::{Generation, Guest};
use surface::Tiler;
use surface::gfx7::TileTables;

impl Guest {
    /// What turns this guest's register fields into layouts.
    pub fn tiler(&self) -> Tiler {
        match self.generation {
            Generation::Gfx7 | Generation::Neo => Tiler::Gfx7(self.gfx7_tables(false)),
            Generation::Gfx10_1 => Tiler::NAVI10,
            Generation::Gfx10_3 => Tiler::NAVI21,
            Generation::Ps5 => Tiler::PS5,
        }
    }

    /// The tables for a surface, which on a PS4 Pro may ask for the `alternate` ones.
    pub fn gfx7_tables(&self, alternate: bool) -> TileTables {
        let tables = match &self.tile_tables {
            Some(given) => TileTables::new(given.tile_modes, given.macro_tile_modes, self.gb_addr_config),
            None => TileTables::ps4(),
        };
        if alternate && self.generation == Generation::Neo { tables.neo() } else { tables }
    }
}
