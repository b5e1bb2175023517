use crate::kit::*;
use doorbell::registers::COMPUTE_USER_DATA;
use doorbell::{BackendChoice, Compare, Gpu, Queue, Span, SubmissionId};

const LABEL: u64 = DATA + 0x1000;

/// A state with a queue blocked in mid-stream, whose next dispatch needs the registers that were set before.
fn saved(backend: BackendChoice) -> Vec<u8> {
    let gpu = gpu(backend);
    gpu.map(Span::new(DATA, 0x2000)).unwrap();
    submit(
        &gpu,
        Queue::GRAPHICS,
        increment(&mut stream(), DATA, 64).wait(LABEL, Compare::Equal, 1).dispatch([1, 1, 1]),
    );
    submit(&gpu, Queue::GRAPHICS, stream().set(COMPUTE_USER_DATA, &[DATA as u32 + 4]).dispatch([1, 1, 1]));
    gpu.settle().unwrap();
    let mut file = Vec::new();
    gpu.save_state(&mut file).unwrap();
    file
}

fn finish(file: &[u8], backend: BackendChoice) -> [u32; 2] {
    let gpu = Gpu::restore(config(backend), file, |_, _| ()).unwrap();
    gpu.resume();
    assert_eq!(gpu.settle().unwrap()[0].submission, SubmissionId(0));
    gpu.write(LABEL, &1u32.to_le_bytes()).unwrap();
    gpu.wait(SubmissionId(1)).unwrap();
    gpu.read_value(DATA).unwrap()
}

#[test]
fn a_state_saved_with_a_queue_blocked_goes_on_where_it_stopped_on_either_backend() {
    for (from, to) in backends().into_iter().zip(backends().into_iter().rev()) {
        assert_eq!(finish(&saved(from), to), [2, 3]);
    }
}

/// The file is what `saved` wrote in the first release. It is never to be made again.
#[test]
fn a_state_of_version_1_from_another_process_opens() {
    assert_eq!(finish(include_bytes!("version_1.state"), BackendChoice::Cpu), [2, 3]);
}

#[test]
fn a_state_that_is_cut_short_is_refused() {
    let file = saved(BackendChoice::Cpu);
    let refusal = Gpu::restore(config(BackendChoice::Cpu), &file[..file.len() - 2], |_, _| ()).err().unwrap();
    assert!(refusal.to_string().contains("cut short"), "{refusal}");
}
