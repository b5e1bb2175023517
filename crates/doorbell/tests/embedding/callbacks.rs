use crate::kit::*;
use doorbell::{BackendChoice, Compare, Error, Event, Gpu, OnFault, Queue, QueueError, Settings, Span};
use std::sync::mpsc;

#[test]
fn a_callback_reads_results_and_submits_but_cannot_wait() {
    for backend in backends() {
        let (sender, heard) = mpsc::channel();
        let gpu = Gpu::with_events(config(backend), move |gpu, event| {
            let Event::Interrupt(_, interrupt) = event else { return };
            let seen = gpu.read_value::<u32>(DATA).unwrap();
            let next = (interrupt.value < 3).then(|| {
                submit(gpu, Queue::GRAPHICS, increment(&mut stream(), DATA, 1).interrupt(DATA + 8, interrupt.value + 1))
            });
            sender
                .send((seen, next.map(|next| matches!(gpu.wait(next), Err(Error::Queue(QueueError::InCallback))))))
                .unwrap();
        })
        .unwrap();
        load_code(&gpu);
        gpu.map(Span::new(DATA, 0x1000)).unwrap();
        submit(&gpu, Queue::GRAPHICS, increment(&mut stream(), DATA, 1).interrupt(DATA + 8, 1));
        assert_eq!(heard.iter().take(3).collect::<Vec<_>>(), [(1, Some(true)), (2, Some(true)), (3, None)]);
    }
}

#[test]
fn a_fault_stops_its_submission_unless_the_frontend_skips_it() {
    let gpu = gpu(BackendChoice::Cpu);
    let mut packets = stream();
    packets.raw(&[0xc000_ee00, 0]).label(CODE + 0x100, 1);
    let stopped = gpu.wait(submit(&gpu, Queue::GRAPHICS, &packets)).unwrap_err();
    assert!(stopped.to_string().contains("c000ee00"), "{stopped}");
    assert_eq!(gpu.read_value::<u32>(CODE + 0x100).unwrap(), 0);

    gpu.set_settings(Settings { on_fault: OnFault::Skip, ..gpu.settings() });
    run(&gpu, &packets);
    assert_eq!(gpu.read_value::<u32>(CODE + 0x100).unwrap(), 1);
    assert_eq!((gpu.statistics().faults, gpu.statistics().skipped), (2, 1));
}

#[test]
fn dropping_a_gpu_runs_what_can_run_and_does_not_wait_for_what_cannot() {
    for backend in backends() {
        let (sender, heard) = mpsc::channel();
        let gpu = Gpu::with_events(config(backend), move |_, event| drop(sender.send(event))).unwrap();
        load_code(&gpu);
        let blocked = submit(&gpu, Queue::GRAPHICS, stream().wait(CODE + 0x100, Compare::Equal, 1));
        let free = submit(&gpu, Queue::Compute(0), increment(&mut stream(), CODE + 0x200, 64));
        let handle = gpu.handle();
        drop(gpu);
        assert_eq!(heard.try_iter().collect::<Vec<_>>(), [Event::Finished(free)]);
        assert!(matches!(handle.wait(blocked), Err(Error::Queue(QueueError::ShutDown))));
    }
}

#[test]
fn dropping_a_gpu_ends_a_callback_that_submits_at_each_interrupt() {
    let (sender, heard) = mpsc::channel();
    let gpu = Gpu::with_events(config(BackendChoice::Cpu), move |gpu, event| {
        if let Event::Interrupt(..) = event {
            let again = stream().interrupt(CODE + 0x100, 1).clone();
            let commands = [doorbell::Buffer::Host(again.words()).into()];
            sender.send(gpu.submit(&doorbell::Submit::new(Queue::GRAPHICS, &commands))).unwrap();
        }
    })
    .unwrap();
    load_code(&gpu);
    submit(&gpu, Queue::GRAPHICS, stream().interrupt(CODE + 0x100, 1));
    assert!(heard.iter().take(3).all(|submitted| submitted.is_ok()));
    drop(gpu);
    assert!(matches!(heard.try_iter().last(), Some(Err(Error::Queue(QueueError::ShutDown)))));
}
