//! `doorbell replay`.

mod job;
mod junit;
mod outcome;
mod report;
mod table;
mod timeline;
mod until;
mod workers;

pub use job::Job;
pub use outcome::{FrameTimes, Outcome};
pub use table::verdict;
pub use workers::{Worker, serve};

use crate::backend::{Host, Prepare};
use crate::corpus::Selection;
use crate::stepping::Work;
use crate::{Status, names, output};
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use job::Results;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use table::Table;

const EXAMPLES: &str = "\
Examples:
  doorbell replay fixtures/captures
  doorbell replay captures/ --shard 2/4 --jobs 2 --junit results.xml --report report/
  doorbell replay bad.pm4cap --until draw:120 --dump target:0=target.png";

/// Run captures, and compare memory with their checks
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Command {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    host: Host,
    /// Where submissions are prepared
    #[arg(long, value_enum, default_value_t)]
    prepare: Prepare,
    /// Write the bytes that each check found to FOLDER/<capture>/<check>.bin
    #[arg(long, value_name = "FOLDER")]
    dump_checks: Option<PathBuf>,
    /// Write picture checks as PNG; for a failed one, also the expected picture and the difference
    #[arg(long, value_name = "FOLDER")]
    pictures: Option<PathBuf>,
    /// Replay each capture N times
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Run N replays at once, each on a device of its own
    #[arg(long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Give up on a replay after this long
    #[arg(long, value_name = "SECONDS", default_value = "600", value_parser = seconds)]
    timeout: Duration,
    /// Write a JUnit XML report, with a test case for each capture
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write FOLDER/index.html, which shows each failed check with the work behind it, and each capture's timeline
    #[arg(long, value_name = "FOLDER", conflicts_with = "until")]
    report: Option<PathBuf>,
    /// Write a trace for Perfetto
    #[arg(long, value_name = "FILE", conflicts_with = "until")]
    trace: Option<PathBuf>,
    /// Stop after draw:N or dispatch:N, counted from 0. Later checks are not made
    #[arg(long, value_name = "WORK")]
    until: Option<Work>,
    /// At the stop or the end, write WHAT to FILE: ADDRESS+BYTES, target:N, depth, stencil or texture:N (repeatable).
    /// An image goes to a .png as a picture, and to any other file as packed rows
    #[arg(long, value_name = "WHAT=FILE")]
    dump: Vec<until::Dump>,
    /// Print one line of JSON for each replay
    #[arg(long)]
    json: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a number of seconds above 0")
}

impl Command {
    fn jobs(&self, captures: &[PathBuf]) -> Vec<Job> {
        let job = |(capture, folder): (&PathBuf, PathBuf)| {
            let own = |root: &Option<PathBuf>| root.as_ref().map(|root| root.join(&folder).into_os_string());
            Job {
                dumps: own(&self.dump_checks),
                pictures: own(&self.pictures),
                until: self.until,
                dump: self.dump.clone(),
                report: self.report.is_some(),
                trace: self.trace.is_some(),
                ..Job::plain(capture, self.host.clone(), self.prepare)
            }
        };
        captures.iter().zip(names::folders(captures)).map(job).collect()
    }

    /// Runs each job `repeat` times, and hands over the results in that order, each with its job's index.
    fn run_all(&self, jobs: &[Job], mut take: impl FnMut(usize, Results) -> Result<()>) -> Result<()> {
        let (repeat, next) = (self.repeat.get(), AtomicUsize::new(0));
        let total = jobs.len().saturating_mul(repeat);
        let (sender, finished) = crossbeam_channel::unbounded();
        std::thread::scope(|scope| {
            for sender in vec![sender; self.jobs.get().min(total)] {
                let (next, mut worker) = (&next, Worker::new(jobs.len() > 1));
                scope.spawn(move || {
                    let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
                        .take_while(|&turn| turn < total);
                    turns
                        .map(|turn| (turn, worker.run(&jobs[turn / repeat], self.timeout)))
                        .all(|done| sender.send(done).is_ok())
                });
            }
            let (mut early, mut due) = (std::collections::HashMap::new(), 0);
            for (turn, results) in finished {
                early.insert(turn, results);
                while let Some(results) = early.remove(&due) {
                    take(due / repeat, results)?;
                    due += 1;
                }
            }
            Ok(())
        })
    }

    pub fn run(self) -> Result<Status> {
        self.host.config(self.prepare)?;
        let captures = self.selection.captures()?;
        anyhow::ensure!(
            self.dump.is_empty() || captures.len() == 1,
            "--dump takes one capture, and there are {}",
            captures.len()
        );
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} replays, {elapsed}")?;
        let progress = ProgressBar::new(captures.len().saturating_mul(self.repeat.get()) as u64).with_style(style);
        if !progress.is_hidden() {
            progress.enable_steady_tick(Duration::from_secs(1));
        }
        let (table, mut outcomes) = (Table::new(&captures), vec![Vec::new(); captures.len()]);
        let (mut sections, mut events) = (vec![String::new(); captures.len()], Vec::new());
        // Whoever reads the lines may stop early, as `head` does. The reports and the status are still owed.
        let print = |text: String| match progress.suspend(|| std::io::stdout().write_all(text.as_bytes())) {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            printed => printed,
        };
        if !self.json {
            print(table.heading())?;
        }
        self.run_all(&self.jobs(&captures), |index, Results { outcome, section, slices }| {
            print(if self.json { serde_json::to_string(&outcome)? + "\n" } else { table.row(&outcome) })?;
            if let Some(error) = &outcome.error {
                progress
                    .suspend(|| eprintln!("doorbell: {}", names::printable(&format!("{}: {error}", outcome.capture))));
            }
            progress.inc(1);
            if outcomes[index].iter().all(|earlier: &Outcome| earlier.status() < outcome.status()) {
                sections[index] = section;
            }
            if self.trace.is_some() {
                events.extend(timeline::trace_events(progress.position(), &outcome.capture, &slices));
            }
            outcomes[index].push(outcome);
            Ok(())
        })?;
        progress.finish_and_clear();
        if !self.json {
            print(Table::totals(outcomes.iter().flatten()))?;
        }
        if let Some(path) = &self.junit {
            output::replace(path, junit::render(&outcomes)?)?;
        }
        if let Some(folder) = &self.report {
            let worst = outcomes.iter().filter_map(|replays| Outcome::worst(replays));
            output::replace(
                &folder.join("index.html"),
                report::page(&worst.zip(sections.iter().map(String::as_str)).collect::<Vec<_>>()),
            )?;
        }
        if let Some(path) = &self.trace {
            output::replace(path, serde_json::json!({"traceEvents": events}).to_string())?;
        }
        Ok(outcomes.iter().flatten().map(Outcome::status).max().unwrap_or(Status::Passed))
    }
}
