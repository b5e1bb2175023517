use crate::kit::*;
use doorbell::{BackendChoice, Buffer, Compare, Event, Flip, Gpu, Queue, Span, Submit};
use std::sync::mpsc;

const LABELS: u64 = DATA + 0x800;

fn flip(buffer: u32) -> Flip {
    Flip { buffer, label: Some((LABELS + 8 * u64::from(buffer)).into()), ..Flip::default() }
}

/// A GPU whose display has two buffers. It tells which it shows, with the first dword of the data at that time.
fn display() -> (Gpu, mpsc::Receiver<(u32, u32)>) {
    let (sender, shown) = mpsc::channel();
    let gpu = Gpu::with_events(config(BackendChoice::Cpu), move |gpu, event| {
        if let Event::Flip(new) = event {
            sender.send((new.buffer, gpu.read_value(DATA).unwrap())).unwrap();
            gpu.write(flip(1 - new.buffer).label.unwrap(), &[0; 8]).unwrap();
        }
    })
    .unwrap();
    load_code(&gpu);
    gpu.map(Span::new(DATA, 0x1000)).unwrap();
    (gpu, shown)
}

#[test]
fn a_flip_from_the_cpu_overtakes_work_that_waits_for_the_buffer_that_it_frees() {
    let (gpu, shown) = display();
    gpu.wait(gpu.flip(flip(0)).unwrap()).unwrap();
    let draw = submit(&gpu, Queue::GRAPHICS, increment(stream().wait(LABELS, Compare::Equal, 0), DATA, 1));
    gpu.flip(flip(1)).unwrap();
    gpu.wait(draw).unwrap();
    assert_eq!(shown.try_iter().collect::<Vec<_>>(), [(0, 0), (1, 0)]);
}

#[test]
fn it_overtakes_that_works_own_flip_too() {
    let (gpu, shown) = display();
    gpu.wait(gpu.flip(flip(0)).unwrap()).unwrap();
    let packets = stream().wait(LABELS, Compare::Equal, 0).clone();
    let commands = [Buffer::Host(packets.words()).into()];
    let draw = gpu.submit(&Submit { flip: Some(flip(0)), ..Submit::new(Queue::GRAPHICS, &commands) }).unwrap();
    gpu.flip(flip(1)).unwrap();
    gpu.wait(draw).unwrap();
    assert_eq!(shown.try_iter().collect::<Vec<_>>(), [(0, 0), (1, 0), (0, 0)]);
}

#[test]
fn a_flip_from_the_cpu_comes_after_earlier_work_that_can_run_and_before_later_work() {
    let (gpu, shown) = display();
    gpu.pause().unwrap();
    let mut compute = stream();
    (0..8).for_each(|_| _ = increment(&mut compute, DATA, 1).wait(DATA + 8, Compare::Equal, 0));
    submit(&gpu, Queue::Compute(0), compute.label(DATA + 4, 1));
    submit(&gpu, Queue::GRAPHICS, increment(stream().wait(DATA + 4, Compare::Equal, 1), DATA, 1));
    gpu.flip(flip(0)).unwrap();
    submit(&gpu, Queue::GRAPHICS, increment(stream().wait(LABELS, Compare::Equal, 0), DATA, 1));
    gpu.resume();
    assert_eq!(gpu.settle().unwrap().len(), 1);
    assert_eq!(shown.try_iter().collect::<Vec<_>>(), [(0, 9)]);
}
