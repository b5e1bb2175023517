//! Timing a host submission on the GPU.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::{Commands, Device, Owned, Result};

/// The GPU's clock at the start and the end of one submission.
pub(crate) struct Timestamps(Owned<vk::QueryPool>);

impl Timestamps {
    /// Gives `None` on a device that has no clock.
    pub(crate) fn new(device: &Arc<Device>) -> Result<Option<Self>> {
        if device.limits().timestamp_compute_and_graphics == vk::FALSE {
            return Ok(None);
        }
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(2);
        // SAFETY: the description is complete.
        Ok(Some(Self(Owned::new(device, unsafe { device.raw.create_query_pool(&info, None) }?))))
    }

    pub(crate) fn start(&self, commands: Commands<'_>) {
        let (api, stage) = (commands.api(), vk::PipelineStageFlags::TOP_OF_PIPE);
        // SAFETY: the pool has both queries, and no render pass is open.
        unsafe {
            api.cmd_reset_query_pool(commands.raw, self.0.raw(), 0, 2);
            api.cmd_write_timestamp(commands.raw, stage, self.0.raw(), 0);
        }
    }

    pub(crate) fn stop(&self, commands: Commands<'_>) {
        let stage = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
        // SAFETY: `start` has reset the query.
        unsafe { commands.api().cmd_write_timestamp(commands.raw, stage, self.0.raw(), 1) }
    }

    /// The two times on the GPU's clock, once their submission has finished.
    pub(crate) fn read(&self) -> Result<[Duration; 2]> {
        let device = self.0.device();
        let mut ticks = [0u64; 2];
        let flags = vk::QueryResultFlags::TYPE_64;
        // SAFETY: `ticks` has room for both results.
        unsafe { device.raw.get_query_pool_results(self.0.raw(), 0, &mut ticks, flags) }?;
        let period = f64::from(device.limits().timestamp_period);
        Ok(ticks.map(|count| Duration::from_nanos((count as f64 * period) as u64)))
    }
}
