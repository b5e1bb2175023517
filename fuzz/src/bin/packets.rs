//! The packet walk. A stream lies in the memory that it works on, and may change only what its spans cover.
#![no_main]

use doorbell::{Buffer, OnFault, Queue, Rig, Span, Submit, written_spans};
use doorbell_fuzz::{GENERATIONS, dwords};

const BYTES: usize = 0x4000;

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (choice, words) = (usize::from(input.0), dwords(&input.1[..input.1.len().min(BYTES / 2)]));
    let rig = Rig::new(GENERATIONS[choice % 5], Span::new(0, BYTES as u64)).unwrap();
    let on_fault = if choice & 0x40 == 0 { OnFault::Stop } else { OnFault::Skip };
    rig.set_settings(doorbell::Settings { on_fault, ..rig.settings() });
    rig.write(BYTES as u64 / 2, &words).unwrap();

    let commands = [Buffer::guest(BYTES as u64 / 2, words.len() as u32).into()];
    let submit = Submit::new(if choice & 0x80 == 0 { Queue::GRAPHICS } else { Queue::Compute(0) }, &commands);
    let spans = written_spans(rig.guest(), rig.memory(), &submit);
    let before: [u32; BYTES / 4] = rig.read(0).unwrap();
    let Ok(submission) = rig.submit(&submit) else { return };
    let _ = rig.wait_unless_blocked(submission);

    let after: [u32; BYTES / 4] = rig.read(0).unwrap();
    let [before, after] = [&before, &after].map(|words| bytemuck::cast_slice::<u32, u8>(words));
    // The spans are those of a stream that stops at its first fault.
    for address in (0..BYTES).filter(|&address| on_fault == OnFault::Stop && before[address] != after[address]) {
        assert!(!spans.disjoint_from(Span::new(address as u64, 1)), "{address:#x} is in none of {spans:?}");
    }
});
