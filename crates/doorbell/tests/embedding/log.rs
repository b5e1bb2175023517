use crate::kit::*;
use doorbell::{BackendChoice, LogLevel, Queue};
use std::sync::mpsc;

/// The process has one log.
static TURN: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

#[test]
fn the_log_has_the_messages_of_the_levels_that_were_asked_for() {
    let _turn = TURN.lock();
    for (least, expected) in [(LogLevel::Warning, &[LogLevel::Warning][..]), (LogLevel::Error, &[])] {
        let (sender, heard) = mpsc::channel();
        doorbell::set_log(least, move |level, text| drop(sender.send((level, text.to_owned())))).unwrap();
        let gpu = gpu(BackendChoice::Cpu);
        gpu.wait(submit(&gpu, Queue::GRAPHICS, stream().label(0x106_1060, 1))).unwrap_err();
        // Other tests log too.
        let (own, others): (Vec<_>, Vec<_>) = heard.try_iter().partition(|(_, text)| text.contains("0x1061060"));
        assert_eq!(own.iter().map(|&(level, _)| level).collect::<Vec<_>>(), expected);
        assert!(others.iter().all(|&(level, _)| level <= least));
    }
}

#[test]
fn a_descriptor_whose_memory_is_all_unmapped_is_logged_once() {
    let _turn = TURN.lock();
    let (sender, heard) = mpsc::channel();
    doorbell::set_log(LogLevel::Warning, move |_, text| drop(sender.send(text.to_owned()))).unwrap();
    let gpu = gpu(BackendChoice::Adapter(None));
    gpu.map(doorbell::Span::new(0x207_0000, 0x4000)).unwrap();
    for address in [0x207_3f80, 0x207_8000, 0x207_8000] {
        run(&gpu, increment(&mut stream(), address, 64));
    }
    let own: Vec<_> = heard.try_iter().filter(|text| text.contains("0x207")).collect();
    assert!(own.len() == 1 && own[0].contains("a buffer at 0x2078000") && own[0].contains("all unmapped"), "{own:?}");
}
