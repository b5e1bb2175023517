use crate::kit::*;
use doorbell::packet::Stream;
use doorbell::{BackendChoice, Buffer, Compare, Event, Flip, Generation, Gpu, Guest, Queue, Span, Submit};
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

#[test]
fn each_marker_of_a_ps4_makes_the_next_flip_also_after_a_save_state_and_on_replay() {
    const PATCHED: u32 = 0x6875_0776;
    let mut config = config(BackendChoice::Cpu);
    config.guest = Guest::new(Generation::Gfx7);
    let mut packets = Stream::new(Generation::Gfx7);
    let padded = |marker, dwords| [vec![marker], vec![0; dwords]].concat();
    packets.nop(0, &padded(0x6875_0777, 62)).nop(0, &padded(PATCHED, 0x39)).wait(DATA, Compare::Equal, 1);
    packets.nop(0, &[PATCHED]).interrupt(DATA + 8, 0);
    let flips = [0, 1, 2, 3].map(|buffer| Flip { argument: 10 + u64::from(buffer), ..flip(buffer) });

    let (gpu, mut state) = (Gpu::new(config.clone()).unwrap(), Vec::new());
    let capture = tempfile::NamedTempFile::new().unwrap();
    gpu.map(Span::new(DATA, 0x1000)).unwrap();
    gpu.write(DATA + 0x100, packets.bytes()).unwrap();
    gpu.start_capture(capture.path(), "flips").unwrap();
    let commands = [Buffer::guest(DATA + 0x100, packets.words().len() as u32).into()];
    let id = gpu.submit_with_flips(&Submit::new(Queue::GRAPHICS, &commands), &flips).unwrap();
    gpu.settle().unwrap();
    assert_eq!(gpu.read_value::<[u64; 4]>(LABELS).unwrap(), [1, 1, 0, 0]);
    gpu.finish_capture().unwrap();
    assert_eq!(crate::captures::replay_everywhere(capture.path()), [1, 0, 1, 0, 0, 0, 0, 0]);
    gpu.save_state(&mut state).unwrap();

    let (sender, heard) = mpsc::channel();
    let gpu = Gpu::restore(config, &state[..], move |_, event| drop(sender.send(event))).unwrap();
    gpu.resume();
    gpu.write(DATA, &[1]).unwrap();
    gpu.wait(id).unwrap();
    let heard: Vec<_> = heard.try_iter().collect();
    assert!(matches!(heard[1], Event::Interrupt(..)));
    assert_eq!([&heard[0], &heard[2]], [&Event::Flip(flips[2]), &Event::Flip(flips[3])]);
}
