//! One replay of one capture, with the files that it leaves.

use super::outcome::{CheckOutcome, FrameTimes, Outcome};
use crate::backend::{Host, Prepare};
use crate::names::FileNames;
use crate::{output, pictures};
use anyhow::Result;
use doorbell::replay::{Checked, Replay};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Paths travel as `OsString`, which serde keeps whole whatever their encoding.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub capture: OsString,
    pub host: Host,
    pub prepare: Prepare,
    /// The folders for this capture's own files.
    pub dumps: Option<OsString>,
    pub pictures: Option<OsString>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Results {
    pub outcome: Outcome,
}

impl Results {
    pub fn lost(job: &Job, error: &anyhow::Error) -> Self {
        Self { outcome: Outcome::lost(Path::new(&job.capture), format!("{error:#}")) }
    }
}

fn failure(Checked { check, found, outliers }: &Checked) -> Option<String> {
    let first = check.mismatches(found).next()?;
    let place = match check.picture() {
        Some((width, _)) => {
            format!("pixel ({}, {})", first.offset / 4 % width as usize, first.offset / 4 / width as usize)
        }
        None => format!("{:#x}", check.address + first.offset as u64),
    };
    let (elements, allowed) = (found.len() / check.rule.element.bytes(), check.rule.outliers);
    let [expected, found] = [first.expected, first.found].map(|value| crate::names::value(check.rule.element, value));
    Some(format!(
        "{outliers} of {elements} elements are wrong, {allowed} may be; the first, at {place}, is {found} for {expected}"
    ))
}

impl Job {
    /// A replay that leaves no files.
    pub fn plain(capture: &Path, host: Host, prepare: Prepare) -> Self {
        Self { capture: capture.into(), host, prepare, ..Self::default() }
    }

    pub fn run(&self) -> Results {
        let began = Instant::now();
        let mut outcome = Outcome { capture: self.capture.to_string_lossy().into_owned(), ..Outcome::default() };
        outcome.error = self.replay(&mut outcome).err().map(|error| format!("{error:#}"));
        outcome.ok = outcome.error.is_none() && outcome.checks.iter().all(|check| check.ok);
        outcome.seconds = began.elapsed().as_secs_f64();
        Results { outcome }
    }

    fn replay(&self, outcome: &mut Outcome) -> Result<()> {
        let mut replay = Replay::open(&self.capture, self.host.config(self.prepare)?)?;
        let adapter = replay.gpu().device().map(|device| device.info().name);
        outcome.backend = Some(if adapter.is_some() { "gpu" } else { "cpu" }.into());
        outcome.adapter = adapter.or(Some("CPU".into()));
        let ended = self.check_all(&mut replay, &mut outcome.checks);

        let counts = replay.gpu().statistics();
        (outcome.submissions, outcome.draws, outcome.dispatches) =
            (counts.submissions, counts.draws, counts.dispatches);
        (outcome.prepared_again, outcome.prepared_on_cp, outcome.unbounded) =
            (counts.prepared_again, counts.prepared_on_cp, counts.unbounded);
        let ms = |time: Duration| time.as_nanos() as f64 / 1e6;
        let times = replay.frames().iter().map(|frame| FrameTimes {
            wall_ms: ms(frame.wall),
            guest_ms: ms(frame.guest),
            cp_ms: ms(frame.processor),
        });
        outcome.frames = times.collect();
        ended
    }

    fn check_all(&self, replay: &mut Replay, checks: &mut Vec<CheckOutcome>) -> Result<()> {
        let mut names = FileNames::default();
        while let Some(checked) = replay.next_check()? {
            let (name, ok) = (checked.check.rule.name.clone(), checked.passed());
            let file = names.add(&name);
            checks.push(CheckOutcome {
                name,
                ok,
                outliers: checked.outliers,
                failure: failure(&checked).filter(|_| !ok),
            });
            self.write_files(&file, &checked)?;
        }
        Ok(())
    }

    fn write_files(&self, name: &str, checked: &Checked) -> Result<()> {
        let Checked { check, found, .. } = checked;
        let path = |folder: &OsString, suffix: &str| PathBuf::from(folder).join(format!("{name}.{suffix}"));
        if let Some(folder) = &self.dumps {
            output::write(&path(folder, "bin"), found)?;
        }
        if let (Some(folder), Some(size)) = (&self.pictures, check.picture()) {
            output::write(&path(folder, "png"), pictures::png(size, found)?)?;
            if !checked.passed() {
                output::write(&path(folder, "expected.png"), pictures::png(size, &check.expected)?)?;
                output::write(
                    &path(folder, "difference.png"),
                    pictures::png(size, &pictures::difference(check, found))?,
                )?;
            }
        }
        Ok(())
    }
}
