use crate::kit::*;
use doorbell::{BackendChoice, Buffer, Clock, Flip, Gpu, Queue, Settings, Span, Submit};
use std::time::{Duration, Instant};

const WORK: u64 = DATA + 0x1000;
const WORK_DWORDS: u32 = 1 << 18;

fn gpu_with_work(backend: BackendChoice) -> Gpu {
    let gpu = gpu(backend);
    gpu.map(Span::new(DATA, 0x1000 + 4 * u64::from(WORK_DWORDS))).unwrap();
    gpu
}

#[test]
fn the_last_frame_has_what_ran_between_two_flips() {
    for backend in backends() {
        let gpu = gpu_with_work(backend);
        assert_eq!(gpu.last_frame().number, 0);
        for (number, dispatches) in [(1, 3), (2, 5)] {
            let mut stream = stream();
            (0..dispatches).for_each(|_| _ = increment(&mut stream, WORK, WORK_DWORDS));
            let commands = [Buffer::Host(stream.words()).into()];
            let flipping = Submit { flip: Some(Flip::default()), ..Submit::new(Queue::GRAPHICS, &commands) };
            gpu.wait(gpu.submit(&flipping).unwrap()).unwrap();

            let (frame, has_device) = (gpu.last_frame(), gpu.device().is_some());
            assert_eq!((frame.number, frame.submissions, frame.dispatches, frame.draws), (number, 1, dispatches, 0));
            assert_eq!(frame.pipelines, u64::from(has_device && number == 1));
            assert_eq!((frame.barriers >= dispatches - 1, frame.gpu > Duration::ZERO), (has_device, has_device));
            assert!(frame.busy > Duration::ZERO && frame.gpu <= frame.wall);
        }
    }
}

#[test]
fn timestamps_rise_on_the_guests_clock_and_leave_their_neighbours_alone() {
    for backend in backends() {
        let gpu = gpu_with_work(backend);
        gpu.write(DATA, &[0xee; 32]).unwrap();
        let (before, began) = (gpu.timestamp(), Instant::now());
        run(&gpu, increment(stream().timestamp(DATA + 4), WORK, WORK_DWORDS).timestamp(DATA + 12).timestamp(DATA + 20));
        let most = u64::from(gpu.guest().clock_khz) * 2 * (began.elapsed().as_millis() as u64 + 1);
        let times: [u64; 3] = gpu.read_value(DATA + 4).unwrap();
        assert!(
            before <= times[0] && times[0] < times[1] && times[1] < times[2] && times[2] - times[0] < most,
            "{times:?}"
        );
        assert_eq!([DATA, DATA + 28].map(|address| gpu.read_value::<u32>(address).unwrap()), [0xeeee_eeee; 2]);
        gpu.wait(submit(&gpu, Queue::GRAPHICS, stream().timestamp(DATA - 8))).unwrap_err();
    }
}

#[test]
fn a_deterministic_clock_gives_the_same_timestamps_on_both_backends() {
    let times = backends().map(|backend| {
        let gpu = gpu_with_work(backend);
        gpu.set_settings(Settings { clock: Clock::Deterministic, ..gpu.settings() });
        run(&gpu, increment(stream().timestamp(DATA), WORK, 64).timestamp(DATA + 8));
        gpu.read_value::<[u64; 2]>(DATA).unwrap()
    });
    assert!(times[0] == times[1] && times[0][0] < times[0][1]);
}
