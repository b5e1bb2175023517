//! The summary table. Its rows are printed as the replays end.

use super::Outcome;
use crate::Status;
use crate::names::printable;
use std::fmt::Display;
use std::path::PathBuf;

pub struct Table {
    width: usize,
}

pub fn verdict(status: Status) -> &'static str {
    match status {
        Status::Passed => "pass",
        Status::CheckFailed => "FAIL",
        Status::Error => "ERROR",
    }
}

impl Table {
    pub fn new(captures: &[PathBuf]) -> Self {
        Self {
            width: captures
                .iter()
                .map(|path| printable(&path.to_string_lossy()).chars().count())
                .max()
                .unwrap_or(0)
                .max("capture".len()),
        }
    }

    fn line(&self, [result, capture, checks, submissions, draws, dispatches, seconds]: [&dyn Display; 7]) -> String {
        format!(
            "{result:6}  {capture:0$}  {checks:>7}  {submissions:>11}  {draws:>7}  {dispatches:>10}  {seconds:>7}\n",
            self.width
        )
    }

    pub fn heading(&self) -> String {
        self.line([&"result", &"capture", &"checks", &"submissions", &"draws", &"dispatches", &"seconds"])
    }

    pub fn row(&self, outcome: &Outcome) -> String {
        let Outcome { capture, checks, submissions, draws, dispatches, seconds, .. } = outcome;
        let checks = format!("{}/{}", checks.iter().filter(|check| check.ok).count(), checks.len());
        let row = self.line([
            &verdict(outcome.status()),
            &printable(capture),
            &checks,
            submissions,
            draws,
            dispatches,
            &format!("{seconds:.2}"),
        ]);
        outcome.failures().fold(row, |row, failure| format!("{row}        {failure}\n"))
    }

    pub fn totals<'a>(outcomes: impl Iterator<Item = &'a Outcome> + Clone) -> String {
        let count = |status| outcomes.clone().filter(|outcome| outcome.status() == status).count();
        let adapter = outcomes
            .clone()
            .find_map(|outcome| outcome.adapter.as_ref())
            .map_or(String::new(), |adapter| format!(" on {adapter}"));
        let interpreted = match outcomes.clone().map(|outcome| outcome.interpreted).sum::<u64>() {
            0 => String::new(),
            dispatches => format!(", with {dispatches} dispatches interpreted"),
        };
        format!(
            "\n{} passed, {} failed a check, {} had an error{adapter}{interpreted}\n",
            count(Status::Passed),
            count(Status::CheckFailed),
            count(Status::Error)
        )
    }
}
