//! `doorbell trim`.

use crate::backend::{Host, Prepare};
use crate::numbers::Numbers;
use crate::{Status, rewrite};
use anyhow::{Result, ensure};
use doorbell::capture::{PendingFile, Reader, Record, Writer};
use doorbell::inspect::{Observer, PacketRan, Preparation};
use doorbell::replay::Replay;
use doorbell::{PAGE, Span, SpanSet, SubmissionId};
use parking_lot::Mutex;
use std::fs::File;
use std::io::{self, Seek, Write};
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

/// A file whose failures name it, so that a full disk is not taken for a fault of the input's.
struct Named<W> {
    file: W,
    name: String,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write {0}: {1}")]
struct CannotWrite(String, io::Error);

impl<W: Write> Write for Named<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|cause| io::Error::other(CannotWrite(self.name.clone(), cause)))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn is_write_failure(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref().or_else(|| match error.downcast_ref() {
        Some(doorbell::Error::Io(cause)) => Some(cause),
        _ => None,
    });
    cause.and_then(io::Error::get_ref).is_some_and(|cause| cause.is::<CannotWrite>())
}

fn scratch() -> io::Result<Named<File>> {
    let name = format!("a scratch file in {}", std::env::temp_dir().display());
    match tempfile::tempfile() {
        Ok(file) => Ok(Named { file, name }),
        Err(cause) => Err(io::Error::other(CannotWrite(name, cause))),
    }
}

/// The records of `file`, from its start.
fn reread(mut file: &File) -> Result<Reader<&File>> {
    file.rewind()?;
    Ok(Reader::new(file)?)
}

/// What the kept frames start from.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// The state that the earlier frames left, with all that the GPU wrote in them.
    State,
    /// The earlier frames themselves, without their checks and ends. They can take less room than their results.
    EarlierWork,
}

impl Command {
    fn frame_count(&self) -> Result<u64> {
        let ends = |count, record: Result<_, _>| record.map(|record| count + u64::from(record == Record::Frame));
        let count = Reader::open(&self.capture)?.try_fold(0, ends)?.max(1);
        ensure!(self.frames.first < count, "it has no frame {}: its frames are 0 to {}", self.frames.first, count - 1);
        Ok(count)
    }

    fn write_state(&self, writer: &mut Writer<impl Write>) -> Result<()> {
        let mut replay = Replay::open(&self.capture, self.host.config(Prepare::Guest)?)?;
        while (replay.frames().len() as u64) < self.frames.first && replay.step()?.is_some() {}
        replay.gpu().settle()?;
        let mut state = scratch()?;
        replay.gpu().save_state(&mut state)?;
        reread(&state.file)?.try_for_each(|record| Ok(writer.append(&record?)?))
    }

    /// Writes the start, with all its memory, and then the frames.
    fn cut(&self, count: u64, start: Start) -> Result<File> {
        let reader = Reader::open(&self.capture)?;
        let mut writer = Writer::new(scratch()?, reader.info())?;
        let from_state = start == Start::State && self.frames.first > 0;
        if from_state {
            self.write_state(&mut writer)?;
        }
        let mut frame = 0;
        for record in reader {
            let record = record?;
            let is_kept = match record {
                // The work that met unmapped memory may be left out.
                Record::Unmapped(_) => false,
                _ if self.frames.contains(frame) => true,
                Record::Check(_) | Record::Frame => false,
                // A state does not hold these.
                Record::Pause | Record::Resume | Record::SkipFaults(_) | Record::Override { .. } => true,
                _ => !from_state,
            };
            if is_kept {
                writer.append(&record)?;
            }
            if record == Record::Frame && frame + 1 < count {
                frame += 1;
                // A queue may be waiting for a write in a frame that is left out.
                if frame == self.frames.first || frame > self.frames.last {
                    writer.append(&Record::Settle)?;
                }
            }
            if frame > self.frames.last {
                break;
            }
        }
        Ok(writer.finish()?.file)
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

    /// Writes `cut` without the memory that it does not need, and says whether that is no larger than the input.
    fn write_smaller(&self, cut: &File) -> Result<bool> {
        let needed = self.needed(cut)?;
        for start in [Writer::new, Writer::tight] {
            let file = Named { file: rewrite::create(&self.capture, &self.out)?, name: self.out.display().to_string() };
            let reader = reread(cut)?;
            let mut writer = start(file, reader.info())?;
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
            let written = writer.finish()?;
            if written.file.bytes()? <= self.capture.metadata()?.len() {
                return commit(written).map(|()| true);
            }
        }
        Ok(false)
    }

    fn trim(&self) -> Result<Status> {
        let mut copy = Named { file: rewrite::create(&self.capture, &self.out)?, name: self.out.display().to_string() };
        let count = self.frame_count()?;
        let note = if self.write_smaller(&self.cut(count, Start::State)?)? {
            ""
        } else if self.frames.first > 0 && self.write_smaller(&self.cut(count, Start::EarlierWork)?)? {
            "; the earlier frames' work is kept as part of the first, since its results take more room"
        } else {
            ensure!(
                self.frames.first == 0 && self.frames.last >= count - 1,
                "these frames take more room than all of it"
            );
            io::copy(&mut File::open(&self.capture)?, &mut copy)?;
            commit(copy)?;
            "; nothing could be saved"
        };
        let [after, before] = [self.out.metadata()?.len(), self.capture.metadata()?.len()];
        println!("{}: {after} bytes, from {before}{note}", self.out.display());
        Ok(Status::Passed)
    }

    pub fn run(self) -> Result<Status> {
        let name_input = |error: anyhow::Error| error.context(self.capture.display().to_string());
        self.trim().map_err(|error| if is_write_failure(&error) { error } else { name_input(error) })
    }
}

fn commit(Named { file, name }: Named<PendingFile>) -> Result<()> {
    Ok(file.commit().map_err(|cause| io::Error::other(CannotWrite(name, cause)))?)
}
