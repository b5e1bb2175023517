//! The GPU's clock.

use std::sync::Arc;
use std::time::Duration;

use ash::vk;

use super::{Commands, Device, Owned, Result, Slice};

impl Device {
    /// The bits that its clock has: none if it has no clock.
    pub(crate) fn clock_mask(&self) -> u64 {
        u64::MAX.checked_shr(64 - self.clock_bits).unwrap_or(0)
    }

    /// The time from one reading of its clock to another, which is zero if that seems the earlier.
    pub(crate) fn time_between(&self, first: u64, second: u64) -> Duration {
        let ticks = second.wrapping_sub(first) & self.clock_mask();
        if ticks > self.clock_mask() / 2 {
            return Duration::ZERO;
        }
        Duration::from_nanos((ticks as f64 * f64::from(self.limits().timestamp_period)) as u64)
    }
}

/// The GPU's clock at the start and the end of one submission.
pub(crate) struct Timestamps(Owned<vk::QueryPool>);

impl Timestamps {
    /// Gives `None` on a device that has no clock.
    pub(crate) fn new(device: &Arc<Device>) -> Result<Option<Self>> {
        if device.clock_mask() == 0 {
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

    /// Has the GPU store its clock in 8 bytes, once all the work before has finished. No pass may be open.
    pub(crate) fn store(&self, commands: Commands<'_>, to: Slice) {
        assert!(to.offset.is_multiple_of(8) && to.len() >= 8);
        let (api, pool, flags) =
            (commands.api(), self.0.raw(), vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT);
        // SAFETY: the pool has the query, and the slice has room. A queue runs the commands on one query in order.
        unsafe {
            api.cmd_reset_query_pool(commands.raw, pool, 0, 1);
            api.cmd_write_timestamp(commands.raw, vk::PipelineStageFlags::BOTTOM_OF_PIPE, pool, 0);
            api.cmd_copy_query_pool_results(commands.raw, pool, 0, 1, to.buffer, to.offset, 8, flags);
        }
    }

    /// The two readings, once their submission has finished.
    pub(crate) fn read(&self) -> Result<[u64; 2]> {
        let (mut ticks, flags) = ([0u64; 2], vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT);
        // SAFETY: `ticks` has room for both results.
        unsafe { self.0.device().raw.get_query_pool_results(self.0.raw(), 0, &mut ticks, flags) }?;
        Ok(ticks)
    }
}
