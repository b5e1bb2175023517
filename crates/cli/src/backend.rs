//! The options that say what runs a capture.

use anyhow::{Result, ensure};
use doorbell::{BackendChoice, Cache, Config, Generation, PrepareMode};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Backend {
    /// The best adapter, or the CPU if there is none
    #[default]
    Auto,
    /// A Vulkan adapter
    Gpu,
    /// Packets and compute only, with no driver
    Cpu,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
pub enum Prepare {
    /// On the submitting thread
    #[default]
    Guest,
    /// On the command processor's thread
    Cp,
    /// There, with no looking ahead: the oracle
    Serial,
}

#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
pub struct Host {
    /// What runs the work
    #[arg(long, value_enum, default_value_t)]
    pub backend: Backend,
    /// The adapter whose name contains TEXT
    #[arg(long, value_name = "TEXT")]
    pub adapter: Option<String>,
    /// Neither read nor write the on-disk shader and pipeline cache
    #[arg(long)]
    pub no_cache: bool,
    /// Give the host's commands Vulkan debug labels, for RenderDoc and the like
    #[arg(long)]
    pub labels: bool,
    /// Leave a scene's draws out while their pipelines are compiled, as a player may ask
    #[arg(long)]
    pub skip_uncompiled: bool,
    /// Draw render targets N times as wide and as high, up to 4
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4))]
    pub scale: Option<u32>,
}

impl Host {
    /// A replay takes its guest from the capture.
    pub fn config(&self, prepare: Prepare) -> Result<Config> {
        ensure!(
            self.backend != Backend::Cpu || self.adapter.is_none(),
            "--backend cpu uses no adapter: leave out --adapter"
        );
        let mut config = Config::new(Generation::Gfx10_3);
        config.backend = match (self.backend, &self.adapter) {
            (Backend::Cpu, _) => BackendChoice::Cpu,
            (Backend::Auto, None) => BackendChoice::Auto,
            (_, name) => BackendChoice::Adapter(name.clone()),
        };
        config.settings.prepare = match prepare {
            Prepare::Guest => PrepareMode::Guest,
            Prepare::Cp => PrepareMode::Processor,
            Prepare::Serial => PrepareMode::Serial,
        };
        config.debug_labels = self.labels;
        config.skip_uncompiled_draws = self.skip_uncompiled;
        config.resolution_scale = self.scale.unwrap_or(1);
        if self.no_cache {
            config.cache = Cache::Off;
        }
        Ok(config)
    }
}
