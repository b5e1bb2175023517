//! Save states. An input is the JSON of a STATE record, which is restored, run and saved again.
#![no_main]

use doorbell::Gpu;
use doorbell::capture::{Info, Record, Writer};

libfuzzer_sys::fuzz_target!(|state: &[u8]| {
    let mut writer = Writer::new(Vec::new(), &Info::new(["ps5", "gfx7"][state.len() % 2])).unwrap();
    for record in [Record::State(state.into()), Record::Map { address: 0, size: 1 << 24 }] {
        writer.append(&record).unwrap();
    }
    let restore = |file: &[u8]| Gpu::restore(doorbell_fuzz::on_cpu(), file, |_, _| ());
    let Ok(gpu) = restore(&writer.finish().unwrap()) else { return };
    gpu.resume();
    gpu.settle().unwrap();
    gpu.end_frame().unwrap();
    let mut saved = Vec::new();
    gpu.save_state(&mut saved).unwrap();
    restore(&saved).unwrap();
});
