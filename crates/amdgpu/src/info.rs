//! The ioctls that only ask.

use crate::caller::{Argument, Caller};
use crate::chip::{Chip, HEAP_BYTES};
use crate::device::Device;
use crate::refusal::{Answer, Refusal};
use crate::uapi::{Info, Version};
use bytemuck::bytes_of;

const ACCEL_WORKING: u32 = 0x00;
const HW_IP_INFO: u32 = 0x02;
const HW_IP_COUNT: u32 = 0x03;
const TIMESTAMP: u32 = 0x05;
const FW_VERSION: u32 = 0x0e;
const NUM_BYTES_MOVED: u32 = 0x0f;
const VRAM_USAGE: u32 = 0x10;
const GTT_USAGE: u32 = 0x11;
const GDS_CONFIG: u32 = 0x13;
const VRAM_GTT: u32 = 0x14;
const READ_MMR_REG: u32 = 0x15;
const DEV_INFO: u32 = 0x16;
const VIS_VRAM_USAGE: u32 = 0x17;
const NUM_EVICTIONS: u32 = 0x18;
const MEMORY: u32 = 0x19;
const SENSOR: u32 = 0x1d;
const NUM_VRAM_CPU_PAGE_FAULTS: u32 = 0x1e;
const VRAM_LOST_COUNTER: u32 = 0x1f;
const VIDEO_CAPS: u32 = 0x21;
const MAX_IBS: u32 = 0x22;

const CAP_PRIME: u64 = 0x5;
const CAP_SYNCOBJ: u64 = 0x13;
const CAP_SYNCOBJ_TIMELINE: u64 = 0x14;

/// The part of video memory that the CPU can map: the usual PCI window.
const VISIBLE_BYTES: u64 = 256 << 20;

pub(crate) fn version(caller: &Caller, argument: &mut Argument) -> Answer {
    let mut version: Version = argument.get();
    // Linux 6.6 has this version, and Mesa 26 takes none before it.
    version.numbers = [3, 54, 0, 0];
    for (text, value) in version.texts.iter_mut().zip(["amdgpu", "20150101", "Doorbell"]) {
        caller.write(text.address, &value.as_bytes()[..value.len().min(text.length as usize)])?;
        text.length = value.len() as u64;
    }
    argument.set(version)
}

pub(crate) fn capability(argument: &mut Argument) -> Answer {
    let value = match argument.get() {
        CAP_PRIME => 3,
        CAP_SYNCOBJ | CAP_SYNCOBJ_TIMELINE => 1,
        _ => return Err(Refusal::ABSENT),
    };
    argument.set([argument.get::<u64>(), value])
}

impl Device {
    pub(crate) fn info(&self, caller: &Caller, info: Info) -> Answer {
        let answer = |bytes: &[u8]| caller.write(info.answer, &bytes[..bytes.len().min(info.size as usize)]);
        let [subject, count, ..] = info.details;
        let usage = || self.state.lock().buffers.usage;
        match info.query {
            ACCEL_WORKING => answer(bytes_of(&1u32)),
            HW_IP_INFO => answer(bytes_of(&self.chip.engine_info(subject))),
            HW_IP_COUNT => answer(bytes_of(&Chip::rings(subject).min(1))),
            TIMESTAMP => answer(bytes_of(&self.gpu.timestamp())),
            FW_VERSION => answer(bytes_of(&[500, self.chip.firmware_feature()])),
            NUM_BYTES_MOVED | NUM_EVICTIONS | NUM_VRAM_CPU_PAGE_FAULTS | VIS_VRAM_USAGE | VRAM_LOST_COUNTER => {
                answer(bytes_of(&0u64))
            }
            VRAM_USAGE => answer(bytes_of(&usage().vram)),
            GTT_USAGE => answer(bytes_of(&usage().gtt)),
            GDS_CONFIG => answer(bytes_of(&[0x1_0000u32, 0x1_0000, 0x1_0000, 64, 64, 16, 16, 0])),
            VRAM_GTT => answer(bytes_of(&[HEAP_BYTES, VISIBLE_BYTES, HEAP_BYTES])),
            DEV_INFO => answer(bytes_of(&self.chip.device_info())),
            MEMORY => {
                let heap = |size: u64, used| [size, size, used, size / 4 * 3];
                answer(bytes_of(&[
                    heap(HEAP_BYTES, usage().vram),
                    heap(VISIBLE_BYTES, 0),
                    heap(HEAP_BYTES, usage().gtt),
                ]))
            }
            READ_MMR_REG => {
                let values: Option<Vec<u32>> =
                    (0..count).map(|index| self.chip.register(subject.wrapping_add(index))).collect();
                answer(bytemuck::cast_slice(
                    &values.ok_or_else(|| Refusal::invalid(format!("register {subject:#x} cannot be read")))?,
                ))
            }
            MAX_IBS => answer(bytes_of(&[192u32, 125, 0, 0, 0, 0, 0, 0, 0, 0])),
            SENSOR | VIDEO_CAPS => Err(Refusal::ABSENT),
            query => Err(Refusal::invalid(format!("query {query:#x} is unknown"))),
        }
    }
}
