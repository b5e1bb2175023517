//! Writing files, with errors that name them.

use anyhow::{Context, Result};
use doorbell::capture::PendingFile;
use std::io::Write;
use std::path::Path;

fn in_folder(path: &Path, write: impl FnOnce() -> std::io::Result<()>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    folder.and_then(|()| write()).with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    in_folder(path, || std::fs::write(path, bytes))
}

/// Replaces a file in one step, so that a reader finds the old one or the new one, whole.
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if path.metadata().is_ok_and(|file| !file.is_file()) {
        return write(path, bytes);
    }
    in_folder(path, || {
        let mut file = PendingFile::create(path)?;
        file.write_all(bytes.as_ref())?;
        file.commit()
    })
}
