//! Replaying a capture only to look at its packets.
//!
//! Most streams do not depend on what their draws and dispatches compute. So the first pass runs none of them, which
//! needs no device and is quick. If a packet turns out to read their results, a second pass runs everything.

use crate::backend::{Host, Prepare};
use anyhow::{Context, Result};
use doorbell::capture::Record;
use doorbell::inspect::{Observer, Operation, PacketRan, Preparation};
use doorbell::packet::{Header, Kind};
use doorbell::replay::Replay;
use doorbell::{BackendChoice, Config, Gpu, Span, SpanSet, SubmissionId};
use parking_lot::Mutex;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

/// What a survey is for.
pub trait Surveyor: Observer + 'static {
    /// A second pass is about to show everything again.
    fn restart(&self);

    /// Called on the guest's thread after each record. To break is to end the survey.
    fn record(&self, _record: &Record, _gpu: &Gpu) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

#[derive(Default)]
struct Dependence {
    /// What the work that was left out may have written.
    unknown: SpanSet,
    /// What preparations have read. One on the guest's thread comes before the packets that it depends on are seen.
    read: SpanSet,
    found: bool,
}

impl Dependence {
    fn leave_out(&mut self, span: Span) {
        self.found |= self.read.overlaps(span);
        self.unknown.insert(span);
    }
}

/// Shows the surveyor a pass with no draws or dispatches, for as long as that makes no difference.
struct Dry<S> {
    surveyor: Arc<S>,
    dependence: Mutex<Dependence>,
}

impl<S: Surveyor> Observer for Dry<S> {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        let mut dependence = self.dependence.lock();
        let is_unknown = |operation: &Operation| match *operation {
            Operation::Fill { .. } => false,
            Operation::Copy { to, from } => dependence.unknown.overlaps(from.span(to.len())),
            _ => true,
        };
        let reads_as_it_runs = matches!(Header(packet.words[0]).kind(), Ok(Kind::COND_WRITE | Kind::ATOMIC_MEM));
        if reads_as_it_runs || packet.operations.iter().any(is_unknown) {
            packet.writes.iter().for_each(|written| dependence.leave_out(written.span));
        }
        if dependence.found { ControlFlow::Break(()) } else { self.surveyor.packet(packet) }
    }

    fn prepared(&self, submission: SubmissionId, preparation: &Preparation) {
        let mut dependence = self.dependence.lock();
        dependence.found |= matches!(preparation.writes.unbounded, Some(doorbell::Unbounded::Store { .. }));
        for &span in &preparation.reads {
            dependence.found |= dependence.unknown.overlaps(span);
            dependence.read.insert(span);
        }
        self.surveyor.prepared(submission, preparation);
    }
}

fn pass(
    capture: &Path,
    config: Config,
    surveyor: &impl Surveyor,
    mut is_void: impl FnMut() -> bool,
) -> Result<(), doorbell::replay::Error> {
    let mut replay = Replay::open(capture, config)?;
    while let Some(record) = replay.step()? {
        if is_void() || surveyor.record(&record, replay.gpu()).is_break() {
            break;
        }
    }
    Ok(())
}

/// Shows `surveyor` every packet and preparation of a capture.
pub fn survey<S: Surveyor>(capture: &Path, host: &Host, prepare: Prepare, surveyor: &Arc<S>) -> Result<()> {
    let mut config = host.config(prepare)?;
    let dry = Arc::new(Dry { surveyor: surveyor.clone(), dependence: Mutex::default() });
    let mut quick = config.clone();
    quick.backend = BackendChoice::Cpu;
    quick.observer = Some(dry.clone());
    quick.filter = Some(Arc::new(|_, operation| matches!(operation, Operation::Copy { .. } | Operation::Fill { .. })));
    let is_void = || dry.dependence.lock().found;
    let mut ended = pass(capture, quick, &**surveyor, is_void);
    // A wait that is never released may be for a result.
    if is_void() || matches!(ended, Err(doorbell::replay::Error::Fault { .. })) {
        surveyor.restart();
        config.observer = Some(surveyor.clone());
        ended = pass(capture, config, &**surveyor, || false);
    }
    ended.with_context(|| capture.display().to_string())
}
