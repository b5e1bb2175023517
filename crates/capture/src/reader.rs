//! Reading a capture as a stream.

use crate::codec::{self, MAGIC, RECORD_LIMIT};
use crate::record::{Info, Record};
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

/// A file may unpack to this many bytes, plus [`EXPANSION_RATIO`] times its own size.
const EXPANSION_FREE: u64 = 8 << 30;
const EXPANSION_RATIO: u64 = 1000;

/// What a record counts for beyond its payload, so that a flood of empty ones is limited too.
const RECORD_WEIGHT: u64 = 256;

/// Why a capture could not be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused.
    #[error("cannot read the file: {0}")]
    Io(io::Error),
    /// It has no bytes.
    #[error("the file is empty")]
    Empty,
    /// It is something else.
    #[error("not a capture: a .pm4cap file is a zstd stream that starts with PM4CAP01")]
    Foreign,
    /// It is from a later release.
    #[error("the capture's format is version {0}, and this release reads version 01")]
    Version(String),
    /// It ends inside a record or a zstd frame.
    #[error("the capture is cut short after {whole} whole records")]
    CutShort {
        /// How many records came before the cut, INFO included.
        whole: u64,
    },
    /// The zstd stream does not decode.
    #[error("the capture is corrupt at record {record}: {cause}")]
    Corrupt {
        /// The record's number. INFO is 0.
        record: u64,
        /// What zstd said.
        cause: io::Error,
    },
    /// A record makes no sense, or passes a limit.
    #[error("record {record} (kind {kind:#x}) is refused: {cause}")]
    Record {
        /// Its number. INFO is 0.
        record: u64,
        /// Its kind.
        kind: u32,
        /// What is wrong with it.
        cause: String,
    },
}

/// Counts the bytes that are read through it.
struct Counted<R> {
    inner: R,
    bytes: u64,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&count| self.bytes += count as u64)
    }
}

/// The records of a capture, one at a time. It holds no more than one in memory, and ends after an error.
pub struct Reader<R> {
    stream: BufReader<zstd::Decoder<'static, BufReader<Counted<R>>>>,
    info: Info,
    payload: Vec<u8>,
    records: u64,
    unpacked: u64,
    failed: bool,
}

impl Reader<File> {
    /// Opens the capture at `path`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::new(File::open(path).map_err(Error::Io)?)
    }
}

impl<R: Read> Reader<R> {
    /// Reads up to the end of the INFO record.
    pub fn new(file: R) -> Result<Self, Error> {
        let mut file = BufReader::with_capacity(1 << 17, Counted { inner: file, bytes: 0 });
        if file.fill_buf().map_err(Error::Io)?.is_empty() {
            return Err(Error::Empty);
        }
        let stream = BufReader::with_capacity(1 << 17, zstd::Decoder::with_buffer(file).map_err(Error::Io)?);
        let mut reader =
            Self { stream, info: Info::default(), payload: Vec::new(), records: 0, unpacked: 0, failed: false };
        reader.read_magic()?;
        let kind = reader.read_payload()?.ok_or(Error::CutShort { whole: 0 })?;
        let info = match kind {
            codec::INFO => serde_json::from_slice(&reader.payload).map_err(|cause| format!("its JSON is bad: {cause}")),
            _ => Err("the first record must be INFO".into()),
        };
        reader.info = info.map_err(|cause| reader.refusal(kind, cause))?;
        reader.records = 1;
        Ok(reader)
    }

    /// The guest GPU.
    pub fn info(&self) -> &Info {
        &self.info
    }

    /// How many records have been read, INFO and skipped ones included.
    pub fn records_read(&self) -> u64 {
        self.records
    }

    /// How many bytes of the file have been read.
    pub fn bytes_read(&self) -> u64 {
        self.stream.get_ref().get_ref().get_ref().bytes
    }

    fn read_magic(&mut self) -> Result<(), Error> {
        let mut magic = Vec::new();
        match (&mut self.stream).take(MAGIC.len() as u64).read_to_end(&mut magic) {
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof && self.bytes_read() >= 4 => {
                Err(self.failure(cause))
            }
            Err(cause) if cause.raw_os_error().is_some() => Err(Error::Io(cause)),
            Ok(_) if magic == MAGIC => Ok(()),
            Ok(8) if magic[..6] == MAGIC[..6] => Err(Error::Version(magic[6..].escape_ascii().to_string())),
            _ => Err(Error::Foreign),
        }
    }

    /// Reads the next record into `payload`, and gives its kind.
    fn read_payload(&mut self) -> Result<Option<u32>, Error> {
        if self.stream.fill_buf().map(<[u8]>::is_empty).map_err(|cause| self.failure(cause))? {
            return Ok(None);
        }
        let mut header = [[0; 4]; 2];
        self.stream.read_exact(header.as_flattened_mut()).map_err(|cause| self.failure(cause))?;
        let [kind, size] = header.map(u32::from_le_bytes);
        if size > RECORD_LIMIT {
            return Err(self.refusal(kind, format!("its {size} bytes pass the limit of {} MiB", RECORD_LIMIT >> 20)));
        }
        self.unpacked += u64::from(size) + RECORD_WEIGHT;
        if self.unpacked > EXPANSION_FREE + EXPANSION_RATIO * self.bytes_read() {
            let limit = format!("{} GiB plus {EXPANSION_RATIO} times its size", EXPANSION_FREE >> 30);
            return Err(self.refusal(kind, format!("the file unpacks to more than the limit of {limit}")));
        }
        self.payload.clear();
        match (&mut self.stream).take(size.into()).read_to_end(&mut self.payload) {
            Ok(read) if read == size as usize => Ok(Some(kind)),
            Ok(_) => Err(Error::CutShort { whole: self.records }),
            Err(cause) => Err(self.failure(cause)),
        }
    }

    fn read_record(&mut self) -> Result<Option<Record>, Error> {
        while let Some(kind) = self.read_payload()? {
            let record = codec::decode(kind, &self.payload).map_err(|cause| self.refusal(kind, cause))?;
            self.records += 1;
            if record.is_some() {
                return Ok(record);
            }
        }
        Ok(None)
    }

    fn refusal(&self, kind: u32, cause: String) -> Error {
        Error::Record { record: self.records, kind, cause }
    }

    fn failure(&self, cause: io::Error) -> Error {
        match cause.kind() {
            ErrorKind::UnexpectedEof => Error::CutShort { whole: self.records },
            ErrorKind::Other => Error::Corrupt { record: self.records, cause },
            _ => Error::Io(cause),
        }
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        self.read_record().inspect_err(|_| self.failed = true).transpose()
    }
}
