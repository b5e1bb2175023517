//! A log callback, for frontends that do not use `tracing` themselves.

use crate::error::{Error, Result};
use parking_lot::RwLock;
use std::fmt::{self, Write};
use std::sync::OnceLock;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

/// How much a message matters, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogLevel {
    /// Something is lost, such as the device or a capture.
    Error,
    /// A fault of the guest's, or something that will be slow.
    Warning,
    /// What was chosen, such as the adapter.
    Info,
    /// For finding out what Doorbell does.
    Debug,
    /// Everything.
    Trace,
}

const LEVELS: [(LogLevel, Level); 5] = [
    (LogLevel::Error, Level::ERROR),
    (LogLevel::Warning, Level::WARN),
    (LogLevel::Info, Level::INFO),
    (LogLevel::Debug, Level::DEBUG),
    (LogLevel::Trace, Level::TRACE),
];

type Callback = Box<dyn Fn(LogLevel, &str) + Send + Sync>;

static LOG: RwLock<Option<(Level, Callback)>> = RwLock::new(None);

/// Gives `callback` each message of `least` or more that any GPU of the process logs, in place of an earlier callback.
/// It is called on any thread, and must not call Doorbell.
///
/// The messages are `tracing` events. A program that has a `tracing` subscriber gets them there, and an error here.
pub fn set_log(least: LogLevel, callback: impl Fn(LogLevel, &str) + Send + Sync + 'static) -> Result<()> {
    static IS_SUBSCRIBED: OnceLock<bool> = OnceLock::new();
    if !IS_SUBSCRIBED.get_or_init(|| tracing::subscriber::set_global_default(Forward).is_ok()) {
        return Err(Error::invalid("the process has a `tracing` subscriber, which gets Doorbell's messages already"));
    }
    *LOG.write() = Some((LEVELS[least as usize].1, Box::new(callback)));
    tracing::callsite::rebuild_interest_cache();
    Ok(())
}

/// Passes events on, and ignores spans.
struct Forward;

impl Subscriber for Forward {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && self.max_level_hint().is_some_and(|least| *metadata.level() <= least)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LOG.read().as_ref().map_or(LevelFilter::OFF, |&(least, _)| least.into()))
    }

    fn event(&self, event: &Event<'_>) {
        let mut text = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ =
                if field.name() == "message" { write!(text, " {value:?}") } else { write!(text, " {field}={value:?}") };
        });
        let level = LEVELS.into_iter().find(|(_, level)| level == event.metadata().level());
        if let (Some((_, callback)), Some((level, _))) = (&*LOG.read(), level) {
            callback(level, text.trim_start());
        }
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
