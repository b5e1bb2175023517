//! One replay of one capture, with the files that it leaves.

use super::outcome::{CheckOutcome, Outcome};
use super::report::{self, Failed};
use super::timeline::{Lane, Slice, Timeline};
use super::until::{Dump, Stop};
use crate::backend::{Host, Prepare};
use crate::names::FileNames;
use crate::stepping::{Work, step};
use crate::{output, pictures};
use anyhow::Result;
use doorbell::Gpu;
use doorbell::capture::{Reader, Record};
use doorbell::replay::{Checked, Replay};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

/// Paths travel as `OsString`, which serde keeps whole whatever their encoding.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub capture: OsString,
    pub host: Host,
    pub prepare: Prepare,
    /// The folders for this capture's own files.
    pub dumps: Option<OsString>,
    pub pictures: Option<OsString>,
    pub until: Option<Work>,
    pub dump: Vec<Dump>,
    pub report: bool,
    pub trace: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub outcome: Outcome,
    /// Its part of the report, and of the trace.
    pub section: String,
    pub slices: Vec<Slice>,
}

impl Results {
    pub fn lost(job: &Job, error: &anyhow::Error) -> Self {
        Self { outcome: Outcome::lost(Path::new(&job.capture), format!("{error:#}")), ..Self::default() }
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
        let (began, mut results) = (Instant::now(), Results::default());
        let error = self.replay(&mut results).err().map(|error| format!("{error:#}"));
        let ok = error.is_none() && results.outcome.checks.iter().all(|check| check.ok);
        let (capture, seconds) = (self.capture.to_string_lossy().into_owned(), began.elapsed().as_secs_f64());
        Results { outcome: Outcome { capture, ok, error, seconds, ..results.outcome }, ..results }
    }

    fn replay(&self, Results { outcome, section, slices }: &mut Results) -> Result<()> {
        let reader = Reader::open(&self.capture)?;
        let mut config = self.host.config(if self.until.is_some() { Prepare::Serial } else { self.prepare })?;
        let guest = doorbell::replay::guest(reader.info())?;
        let (stop, timeline) = (self.until.map(|work| Arc::new(Stop::new(work, guest))), Arc::new(Timeline::new()));
        config.observer = match &stop {
            Some(stop) => Some(stop.clone()),
            None => (self.report || self.trace).then(|| timeline.clone() as _),
        };
        let (sender, gpu_times) = std::sync::mpsc::channel();
        config.gpu_times = (self.report || self.trace).then_some(sender);
        let mut replay = Replay::new(reader, config)?;
        crate::warm::warm_up(&replay, Path::new(&self.capture))?;
        let mut failed = Vec::new();
        let ended = self.check_all(&mut replay, stop.as_deref(), &mut outcome.checks, &mut failed);
        outcome.note(&replay);
        gpu_times.try_iter().for_each(|time| timeline.add(Lane::Gpu, "host submission".into(), &time, None));
        *slices = timeline.take();
        if self.report {
            *section = report::section(Path::new(&self.capture), &self.host, &replay, &failed, slices)?;
        }
        if !self.trace {
            slices.clear();
        }
        ended?;
        stop.iter().try_for_each(|stop| stop.require_reached())?;
        self.dump.iter().try_for_each(|dump| dump.write(replay.gpu(), stop.as_deref()))
    }

    fn check_all(
        &self,
        replay: &mut Replay,
        stop: Option<&Stop>,
        checks: &mut Vec<CheckOutcome>,
        failed: &mut Vec<Failed>,
    ) -> Result<()> {
        let mut names = FileNames::default();
        while !stop.is_some_and(Stop::is_reached)
            && let Some(record) = if stop.is_some() { step(replay)? } else { replay.step()? }
        {
            let Record::Check(check) = record else { continue };
            let checked = replay.check(check)?;
            let (name, ok) = (checked.check.rule.name.clone(), checked.passed());
            let (file, failure) = (names.add(&name), failure(&checked).filter(|_| !ok));
            checks.push(CheckOutcome { name, ok, outliers: checked.outliers, failure: failure.clone() });
            self.write_files(replay.gpu(), &file, &checked)?;
            if let Some(summary) = failure.filter(|_| self.report && failed.len() < report::CHECKS_SHOWN) {
                failed.push(Failed { index: checks.len() - 1, checked, summary });
            }
        }
        Ok(())
    }

    fn write_files(&self, gpu: &Gpu, name: &str, checked: &Checked) -> Result<()> {
        let Checked { check, found, .. } = checked;
        let path = |folder: &OsString, suffix: &str| PathBuf::from(folder).join(format!("{name}.{suffix}"));
        if let Some(folder) = &self.dumps {
            output::write(&path(folder, "bin"), found)?;
        }
        if let (Some(folder), Some(size)) = (&self.pictures, check.picture()) {
            let factor = self.host.scale.unwrap_or(1);
            let original = gpu.scaled_original(size.into(), found)?;
            let pixels = original.unwrap_or_else(|| pictures::enlarge(size.0, found, factor));
            output::write(
                &path(folder, "png"),
                pictures::png((size.0 * factor, size.1 * factor), &check.rgba(&pixels))?,
            )?;
            if !checked.passed() {
                output::write(&path(folder, "expected.png"), pictures::png(size, &check.rgba(&check.expected))?)?;
                output::write(
                    &path(folder, "difference.png"),
                    pictures::png(size, &pictures::difference(check, found))?,
                )?;
            }
        }
        Ok(())
    }
}
