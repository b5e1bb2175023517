//! Writing a new capture from an old one, which is never touched.

use anyhow::{Context, Result, ensure};
use doorbell::capture::PendingFile;
use std::path::Path;

/// Starts the file at `output`. It appears there when it is committed.
pub fn create(input: &Path, output: &Path) -> Result<PendingFile> {
    let is_input = input.canonicalize().is_ok_and(|input| output.canonicalize().is_ok_and(|output| input == output));
    ensure!(!is_input, "{} is the capture itself: give --out another name", output.display());
    PendingFile::create(output).with_context(|| format!("cannot write {}", output.display()))
}
