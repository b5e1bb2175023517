//! The registers that say which program a hardware stage runs.

use crate::decoder::Decoder;
use memory::GuestAddress;
use operations::Cause;
use pm4::registers::*;
use shader_translate::{Config, Program, Stage, WaveSize};
use std::sync::Arc;

/// The registers of one hardware stage.
#[derive(Clone, Copy)]
pub(crate) struct StageRegisters {
    /// PGM_LO, which PGM_HI follows.
    pub address: Register,
    /// PGM_RSRC1, which PGM_RSRC2 and the user data follow.
    pub resources: Register,
    /// What makes its waves 32 wide on RDNA.
    pub wave32: Field,
}

impl StageRegisters {
    pub const PIXEL: Self = Self {
        address: SPI_SHADER_PGM_LO_PS,
        resources: SPI_SHADER_PGM_RSRC1_PS,
        wave32: SPI_PS_IN_CONTROL::PS_W32_EN,
    };
    pub const VERTEX: Self = Self {
        address: SPI_SHADER_PGM_LO_VS,
        resources: SPI_SHADER_PGM_RSRC1_VS,
        wave32: VGT_SHADER_STAGES_EN::VS_W32_EN,
    };
    /// RDNA's merged ES and GS, which is also the primitive shader.
    pub const MERGED_GEOMETRY: Self = Self {
        address: SPI_SHADER_PGM_LO_ES,
        resources: SPI_SHADER_PGM_RSRC1_GS,
        wave32: VGT_SHADER_STAGES_EN::GS_W32_EN,
    };

    pub const fn user_data(self) -> Register {
        self.resources.at(2)
    }

    /// Every stage keeps the fields that it shares with the others where the pixel stage has them.
    pub fn user_sgprs(self, cx: &Decoder<'_>) -> u8 {
        use SPI_SHADER_PGM_RSRC2_PS::*;
        let resources = cx.registers.get(self.resources.at(1));
        match cx.guest.family() {
            Family::Gcn => USER_SGPR.get(resources).min(16) as u8,
            Family::Rdna => (USER_SGPR.get(resources) | USER_SGPR_MSB.get(resources) << 5).min(32) as u8,
        }
    }

    pub fn wave(self, cx: &Decoder<'_>) -> WaveSize {
        if cx.guest.family() == Family::Rdna && cx.registers.is_set(self.wave32) {
            WaveSize::Wave32
        } else {
            WaveSize::Wave64
        }
    }

    /// The bit of PGM_RSRC1 that saturates halves, whose place differs from stage to stage.
    fn saturates_halves(self) -> Field {
        if self.resources == SPI_SHADER_PGM_RSRC1_PS {
            SPI_SHADER_PGM_RSRC1_PS::FP16_OVFL
        } else if self.resources == SPI_SHADER_PGM_RSRC1_HS {
            SPI_SHADER_PGM_RSRC1_HS::FP16_OVFL
        } else if self.resources == SPI_SHADER_PGM_RSRC1_GS {
            SPI_SHADER_PGM_RSRC1_GS::FP16_OVFL
        } else {
            SPI_SHADER_PGM_RSRC1_VS::FP16_OVFL
        }
    }

    /// The stage's configuration. Only that of pixels has its LDS.
    pub fn config(self, cx: &Decoder<'_>, stage: Stage) -> Config {
        use SPI_SHADER_PGM_RSRC2_PS::*;
        const SCRATCH_GRANULE: u32 = 1024;
        const LDS_GRANULE: u32 = 512;
        let [first, second] = [0, 1].map(|n| cx.registers.get(self.resources.at(n)));
        let (is_rdna, wave) = (cx.guest.family() == Family::Rdna, self.wave(cx));
        let shares = is_rdna && wave == WaveSize::Wave64 && SHARED_VGPR_CNT.is_set(second);
        let own_vgprs = (SPI_SHADER_PGM_RSRC1_PS::VGPRS.get(first) + 1) * 4;
        let wave_scratch = cx.registers.field(SPI_TMPRING_SIZE::WAVESIZE) * SCRATCH_GRANULE;
        let saturates_halves = is_rdna && cx.registers.is_set(self.saturates_halves());
        Config {
            mode: Config::mode_from_rsrc1(first) | if saturates_halves { Config::FP16_OVFL } else { 0 },
            lds_bytes: if matches!(stage, Stage::Pixel(_)) { EXTRA_LDS_SIZE.get(second) * LDS_GRANULE } else { 0 },
            has_trap_handler: TRAP_PRESENT.is_set(second),
            first_shared_vgpr: u8::try_from(own_vgprs).ok().filter(|_| shares),
            scratch_bytes: if SCRATCH_EN.is_set(second) { wave_scratch / wave.lanes() } else { 0 },
            ..Config::new(cx.guest.generation.isa(), wave, stage)
        }
    }

    /// The program that the stage points to.
    pub fn program(self, cx: &mut Decoder<'_>, config: &Config) -> Result<Arc<Program>, Cause> {
        cx.program(self.program_address(cx), config, &self.words(cx))
    }

    #[inline]
    pub fn program_address(self, cx: &Decoder<'_>) -> GuestAddress {
        cx.registers.address(self.address, self.address.at(1))
    }

    #[inline]
    pub fn words(self, cx: &Decoder<'_>) -> [u32; 32] {
        cx.registers.values(self.user_data(), 32).try_into().expect("the length is right")
    }
}
