//! `doorbell trim`.

use crate::backend::{Host, Prepare};
use crate::numbers::Numbers;
use crate::{Status, rewrite};
use anyhow::{Context, Result, ensure};
use doorbell::capture::{Reader, Record, Writer};
use doorbell::inspect::{Observer, PacketRan, Preparation};
use doorbell::replay::Replay;
use doorbell::{PAGE, Span, SpanSet, SubmissionId};
use parking_lot::Mutex;
use std::fs::File;
use std::io::Seek;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

/// Write a new capture with some of the frames, and only the memory that they need
#[derive(clap::Args)]
#[command(
    after_help = "Whatever follows the last frame belongs to it.\n\nExample:\n  doorbell trim game.pm4cap --frames 300-301 --out bug.pm4cap"
)]
pub struct Command {
    /// The capture
    capture: PathBuf,
    /// The frames to keep: N, FIRST-LAST or FIRST-, counted from 0
    #[arg(long, alias = "frame", value_name = "RANGE")]
    frames: Numbers,
    /// The new capture
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    host: Host,
}

/// The pages that preparations read and packets write.
#[derive(Default)]
struct Touched(Mutex<SpanSet>);

impl Touched {
    fn add(&self, spans: impl IntoIterator<Item = Span>) {
        self.0.lock().extend(spans.into_iter().map(|span| span.aligned(PAGE)));
    }
}

impl Observer for Touched {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        self.add(packet.writes.iter().map(|written| written.span));
        ControlFlow::Continue(())
    }

    fn prepared(&self, _: SubmissionId, preparation: &Preparation) {
        self.add(preparation.reads.iter().copied());
    }
}

/// The records of `file`, from its start.
fn reread(mut file: &File) -> Result<Reader<&File>> {
    file.rewind()?;
    Ok(Reader::new(file)?)
}

impl Command {
    /// Writes the state at the first frame, with all its memory, and then the frames.
    fn cut(&self) -> Result<File> {
        let mut reader = Reader::open(&self.capture)?;
        let count =
            reader.try_fold(0, |count, record| record.map(|record| count + u64::from(record == Record::Frame)))?.max(1);
        ensure!(self.frames.first < count, "it has no frame {}: its frames are 0 to {}", self.frames.first, count - 1);

        let mut replay = Replay::open(&self.capture, self.host.config(Prepare::Guest)?)?;
        while (replay.frames().len() as u64) < self.frames.first && replay.step()?.is_some() {}
        replay.gpu().settle()?;
        let state = tempfile::tempfile()?;
        replay.gpu().save_state(&state)?;

        let mut writer = Writer::new(tempfile::tempfile()?, replay.info())?;
        if self.frames.first > 0 {
            reread(&state)?.try_for_each(|record| Ok::<_, anyhow::Error>(writer.append(&record?)?))?;
            writer.append(&Record::Settle)?;
        }
        let mut frame = 0;
        for record in Reader::open(&self.capture)? {
            let record = record?;
            // The work that met unmapped memory may be left out.
            if self.frames.contains(frame) && !matches!(record, Record::Unmapped(_)) {
                writer.append(&record)?;
            }
            frame = (frame + u64::from(record == Record::Frame)).min(count - 1);
            if frame > self.frames.last {
                // A queue may be waiting for a write in a frame that is left out.
                writer.append(&Record::Settle)?;
                break;
            }
        }
        Ok(writer.finish()?)
    }

    /// The pages that the frames in `cut` use.
    fn needed(&self, cut: &File) -> Result<SpanSet> {
        let (mut config, touched) = (self.host.config(Prepare::Serial)?, Arc::new(Touched::default()));
        config.observer = Some(touched.clone());
        let mut replay = Replay::new(reread(cut)?, config)?;
        let memory = replay.gpu().memory();
        memory.log_reads();
        loop {
            match replay.step() {
                Ok(Some(Record::Check(check))) => touched.add([Span::new(check.address, check.expected.len() as u64)]),
                Ok(Some(Record::Alias { address, size, original })) => {
                    touched.add([Span::new(address, size), Span::new(original, size)])
                }
                Ok(Some(_)) => {}
                // A frame that faults is worth keeping.
                Ok(None) | Err(doorbell::replay::Error::Fault { .. }) => break,
                Err(error) => return Err(error.into()),
            }
        }
        touched.add(memory.logged_reads().iter());
        Ok(std::mem::take(&mut *touched.0.lock()))
    }

    fn trim(&self) -> Result<Status> {
        let file = rewrite::create(&self.capture, &self.out)?;
        let cut = self.cut()?;
        let needed = self.needed(&cut)?;
        let reader = reread(&cut)?;
        let mut writer = Writer::new(file, reader.info())?;
        for record in reader {
            match record? {
                Record::Map { address, size } | Record::Unmap { address, size }
                    if !needed.overlaps(Span::new(address, size)) => {}
                Record::Write { address, bytes } => {
                    let span = Span::new(address, bytes.len() as u64);
                    needed.within(span).try_for_each(|part| {
                        writer.append_write(part.start.get(), &bytes[part.offsets_from(span.start)])
                    })?;
                }
                record => writer.append(&record)?,
            }
        }
        writer.finish()?.commit()?;
        println!(
            "{}: {} bytes, from {}",
            self.out.display(),
            self.out.metadata()?.len(),
            self.capture.metadata()?.len()
        );
        Ok(Status::Passed)
    }

    pub fn run(self) -> Result<Status> {
        self.trim().with_context(|| self.capture.display().to_string())
    }
}
