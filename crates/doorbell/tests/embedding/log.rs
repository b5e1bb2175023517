use crate::kit::*;
use doorbell::{BackendChoice, LogLevel, Queue};
use std::sync::mpsc;

#[test]
fn the_log_has_the_messages_of_the_levels_that_were_asked_for() {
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
