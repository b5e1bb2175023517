//! The guest's timestamps, taken on the GPU. Like any other result, they reach the guest's CPU when it reads them.

use operations::draw::Timestamp;

use crate::Error;
use crate::acquire::Result;
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::vk::{Buffer, Descriptor, Location, Timestamps};

/// The immediates of `timestamps.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Job {
    earliest: u64,
    mask: u64,
    whole: u32,
    fraction: u32,
    is_first: u32,
    first: u32,
    dwords: u32,
    padding: u32,
}

/// What timestamps need on the device, from the first one on.
#[derive(Default)]
pub(crate) struct DeviceClock(Option<Started>);

struct Started {
    query: Timestamps,
    /// `Clock` in the kernel.
    state: Buffer,
    has_ticked: bool,
}

impl DeviceClock {
    pub(crate) fn store(&mut self, recorder: &mut Recorder, Timestamp { to, earliest, khz }: Timestamp) -> Result<()> {
        let device = recorder.cx.device().clone();
        let started = match &mut self.0 {
            Some(started) => started,
            None => self.0.insert(Started {
                query: Timestamps::new(&device)?
                    .ok_or_else(|| Error::Unsupported("a timestamp on this host".into()))?,
                state: Buffer::new(&device, 24, Location::Device)?,
                has_ticked: false,
            }),
        };
        let kernel = recorder.cx.kernel(include_str!("timestamps.wgsl"), "convert")?;
        let (to, state, mut uses) = (recorder.cx.residency.home(to), started.state.whole(), Uses::new());
        recorder.make_resident(uses.guest(to, Access::Overwrite).buffer(state, Access::Write))?;

        // Work may go ahead of an open pass, but a timestamp must come after it.
        let cx = &mut recorder.cx;
        cx.end_pass();
        cx.begin(Uses::new().buffer(state, Access::Write))?;
        started.query.store(cx.commands(), state);
        cx.begin(&uses)?;
        let ratio = f64::from(device.limits().timestamp_period) * f64::from(khz) / 1e6;
        let (guest, lead) = cx.slice(to).bindable();
        let job = Job {
            earliest,
            mask: device.clock_mask(),
            whole: ratio as u32,
            fraction: (ratio.fract() * 2f64.powi(32)) as u32,
            is_first: (!std::mem::replace(&mut started.has_ticked, true)).into(),
            first: lead / 4,
            dwords: (to.len() / 4) as u32,
            padding: 0,
        };
        let descriptors = [(0, Descriptor::storage(state)), (1, Descriptor::storage(guest))];
        kernel.bind(cx.commands(), &descriptors, bytemuck::bytes_of(&job));
        cx.commands().dispatch([1; 3]);
        Ok(())
    }
}
