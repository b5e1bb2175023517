//! Writing a capture as a stream.

use crate::codec::{self, MAGIC, RECORD_LIMIT};
use crate::record::{Info, Record};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Long writes are split into records of this many bytes, so that a reader needs little memory.
const WRITE_CHUNK: usize = 16 << 20;

/// Appends records to a capture.
pub struct Writer<W: Write> {
    stream: zstd::Encoder<'static, W>,
}

impl<W: Write> Writer<W> {
    /// Starts a capture in `file`.
    pub fn new(file: W, info: &Info) -> io::Result<Self> {
        Self::start(zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?, info)
    }

    /// The same, packed as tightly as every reader can unpack. It takes many times as long.
    pub fn tight(file: W, info: &Info) -> io::Result<Self> {
        const LEVEL: i32 = 19;
        const WINDOW_BITS: u32 = 27;
        let mut stream = zstd::Encoder::new(file, LEVEL)?;
        stream.long_distance_matching(true)?;
        stream.window_log(WINDOW_BITS)?;
        Self::start(stream, info)
    }

    fn start(mut stream: zstd::Encoder<'static, W>, info: &Info) -> io::Result<Self> {
        stream.include_checksum(true)?;
        stream.write_all(MAGIC)?;
        let mut writer = Self { stream };
        writer.append_payload(codec::INFO, &serde_json::to_vec(info)?, &[])?;
        Ok(writer)
    }

    /// Appends one record.
    pub fn append(&mut self, record: &Record) -> io::Result<()> {
        if let Record::Write { address, bytes } = record {
            return self.append_write(*address, bytes);
        }
        let (kind, head, tail) = codec::encode(record);
        self.append_payload(kind, &head, tail)
    }

    /// Appends a [`Record::Write`] of any length, without copying its bytes.
    pub fn append_write(&mut self, address: u64, bytes: &[u8]) -> io::Result<()> {
        bytes.chunks(WRITE_CHUNK).enumerate().try_for_each(|(index, chunk)| {
            self.append_payload(codec::WRITE, &address.wrapping_add((index * WRITE_CHUNK) as u64).to_le_bytes(), chunk)
        })
    }

    fn append_payload(&mut self, kind: u32, head: &[u8], tail: &[u8]) -> io::Result<()> {
        let size = head.len() + tail.len();
        if size > RECORD_LIMIT as usize {
            let limit = RECORD_LIMIT >> 20;
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                format!("a record of {size} bytes passes the limit of {limit} MiB"),
            ));
        }
        [&kind.to_le_bytes(), &(size as u32).to_le_bytes(), head, tail]
            .iter()
            .try_for_each(|part| self.stream.write_all(part))
    }

    /// Puts the records so far in the file, where they outlive a crash.
    pub fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }

    /// Ends the capture. Without this, a reader finds it cut short.
    pub fn finish(self) -> io::Result<W> {
        self.stream.finish()
    }
}

/// A file that appears at its path whole, or not at all.
pub struct PendingFile {
    file: NamedTempFile,
    path: PathBuf,
}

impl PendingFile {
    /// Starts a file beside `path`. Whatever is at `path` stays until [`commit`](Self::commit).
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let file = builder.suffix(".part").tempfile_in(path.parent().unwrap_or(&path))?;
        Ok(Self { file, path })
    }

    /// How many bytes it has.
    pub fn bytes(&self) -> io::Result<u64> {
        Ok(self.file.as_file().metadata()?.len())
    }

    /// Moves the file to its path, once it is on the disk.
    pub fn commit(self) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist(&self.path)?;
        Ok(())
    }
}

impl Write for PendingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
