//! Files that keep compiled work between runs.
//!
//! A file is written under another name and then renamed, so that no process sees half of one, and
//! it starts with a hash of its name and contents, so that a damaged one is ignored. The cache is
//! only ever a short cut: a failure to read or write it is logged, and changes no result.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

pub(super) struct Disk {
    folder: PathBuf,
}

fn seal(name: &str, contents: &[u8]) -> [u8; 16] {
    xxh3_128_with_seed(contents, xxh3_64(name.as_bytes())).to_le_bytes()
}

impl Disk {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Exactly what was stored under `name`, if it is still whole.
    pub(super) fn load(&self, name: &str) -> Option<Vec<u8>> {
        let file = fs::read(self.folder.join(name)).ok()?;
        let whole = file.split_first_chunk().filter(|&(hash, contents)| *hash == seal(name, contents));
        if whole.is_none() {
            tracing::warn!(name, "a damaged cache file is ignored");
        }
        whole.map(|(_, contents)| contents.to_vec())
    }

    pub(super) fn store(&self, name: &str, contents: &[u8]) {
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&seal(name, contents))?;
            file.write_all(contents)?;
            file.persist(self.folder.join(name))?;
            Ok(())
        };
        if let Err(error) = write() {
            tracing::warn!(%error, folder = %self.folder.display(), "the cache could not be written");
        }
    }

    /// The age, size and path of each file, oldest first.
    fn files(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries
            .filter_map(|entry| {
                let data = entry.metadata().ok()?;
                Some((data.modified().ok()?, data.len(), entry.path()))
            })
            .collect();
        files.sort_unstable();
        files
    }

    /// The names of its files, oldest first.
    pub(super) fn names(&self) -> Vec<String> {
        self.files().iter().filter_map(|(.., path)| Some(path.file_name()?.to_str()?.to_owned())).collect()
    }

    /// Deletes the oldest files until the rest take `bytes` or less.
    pub(super) fn trim(&self, bytes: u64) {
        let mut total = 0;
        for (_, len, path) in self.files().into_iter().rev() {
            total += len;
            if total > bytes {
                // Another process may have deleted it first.
                let _ = fs::remove_file(path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_cut_short_changed_or_renamed_is_not_trusted() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(folder.path().join("made on demand"));
        disk.store("a", b"contents");
        assert_eq!(disk.load("a").as_deref(), Some(&b"contents"[..]));
        let good = fs::read(disk.folder.join("a")).unwrap();
        fs::write(disk.folder.join("b"), &good).unwrap();
        assert_eq!(disk.load("b"), None);
        for at in 0..good.len() {
            let mut changed = good.clone();
            changed[at] ^= 1;
            for bad in [&good[..at], &changed] {
                fs::write(disk.folder.join("a"), bad).unwrap();
                assert_eq!(disk.load("a"), None);
            }
        }
    }

    #[test]
    fn two_writers_always_leave_one_whole_file() {
        let folder = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for byte in [1, 2] {
                let disk = Disk::new(folder.path().into());
                scope.spawn(move || {
                    for _ in 0..50 {
                        disk.store("shared", &[byte; 1 << 16]);
                        let found = disk.load("shared").expect("a whole file");
                        assert!(found == [1; 1 << 16] || found == [2; 1 << 16]);
                    }
                });
            }
        });
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn trimming_keeps_the_folder_within_its_size() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::new(folder.path().into());
        ["a", "b", "c"].iter().for_each(|name| disk.store(name, &[0; 84]));
        disk.trim(250);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
