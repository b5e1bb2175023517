//! Which captures a command line names.

use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::str::FromStr;

const EXTENSION: &str = "pm4cap";

/// One of several equal parts of a corpus.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// From 0.
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split_once('/').and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        match numbers {
            Some((index @ 1.., count)) if index <= count => Ok(Self { index: index - 1, count }),
            _ => Err("expected I/N with I from 1 to N, such as 2/4"),
        }
    }
}

/// The captures to replay.
#[derive(Debug, clap::Args)]
pub struct Selection {
    /// Captures, or folders to search for .pm4cap files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Only captures whose path contains TEXT (repeatable)
    #[arg(long, value_name = "TEXT")]
    filter: Vec<String>,
    /// Leave out captures whose path contains TEXT (repeatable)
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,
    /// Only the Ith of N equal parts of the captures, from 1/N to N/N
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

fn captures_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name() {
        let entry = entry.with_context(|| format!("cannot search {}", folder.display()))?;
        // macOS leaves a `._NAME` file of attributes beside each file that it copies to another file system.
        let is_attributes = entry.file_name().as_encoded_bytes().starts_with(b"._");
        let is_capture = entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case(EXTENSION));
        if is_capture && !is_attributes && !entry.file_type().is_dir() {
            found.push(entry.into_path());
        }
    }
    ensure!(!found.is_empty(), "{} has no captures: expected .{EXTENSION} files in it or below it", folder.display());
    Ok(found)
}

impl Selection {
    /// In the order given, with each folder's sorted by name. A path that is no folder is taken as it is.
    pub fn captures(&self) -> Result<Vec<PathBuf>> {
        let mut captures = Vec::new();
        for path in &self.paths {
            if path.is_dir() { captures.extend(captures_in(path)?) } else { captures.push(path.clone()) }
        }
        let before = captures.len();
        captures.retain(|path| {
            let named = |text: &String| path.to_string_lossy().contains(text);
            (self.filter.is_empty() || self.filter.iter().any(named)) && !self.skip.iter().any(named)
        });
        if captures.is_empty() {
            bail!("--filter and --skip leave none of the {before} captures");
        }
        let Shard { index, count } = self.shard.unwrap_or(Shard { index: 0, count: 1 });
        Ok(captures.into_iter().skip(index).step_by(count).collect())
    }
}
