//! Mappings and writes as records.

use capture::{Record, Writer};
use cp::memory::{GuestAddress, Span, Step};
use std::io::{self, Write};

/// Neighbouring writes are joined up to this many bytes.
const JOINED_BYTES: usize = 4 << 20;

/// Turns what is told of memory into records.
pub(super) struct MemoryRecords<W: Write> {
    /// The first failure takes the writer's place.
    writer: io::Result<Writer<W>>,
    /// A write that the next may continue.
    address: u64,
    bytes: Vec<u8>,
}

impl<W: Write> MemoryRecords<W> {
    pub fn new(writer: Writer<W>) -> Self {
        Self { writer: Ok(writer), address: 0, bytes: Vec::new() }
    }

    pub fn with_writer(&mut self, write: impl FnOnce(&mut Writer<W>) -> io::Result<()>) {
        if let Ok(writer) = &mut self.writer
            && let Err(error) = writer.append_write(self.address, &self.bytes).and_then(|()| write(writer))
        {
            self.writer = Err(error);
        }
        self.bytes.clear();
    }

    pub fn append(&mut self, record: &Record) {
        self.with_writer(|writer| writer.append(record));
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.with_writer(|_| Ok(()));
        self.writer?.finish()
    }
}

impl<W: Write> Step for MemoryRecords<W> {
    fn is_idle(&self) -> bool {
        false
    }

    fn map(&mut self, span: Span) {
        self.append(&Record::Map { address: span.start.get(), size: span.len() });
    }

    fn alias(&mut self, span: Span, original: GuestAddress) {
        self.append(&Record::Alias { address: span.start.get(), size: span.len(), original: original.get() });
    }

    fn unmap(&mut self, span: Span) {
        self.append(&Record::Unmap { address: span.start.get(), size: span.len() });
    }

    fn write(&mut self, address: GuestAddress, bytes: &[u8]) {
        if address.get() != self.address + self.bytes.len() as u64 || self.bytes.len() + bytes.len() > JOINED_BYTES {
            self.with_writer(|_| Ok(()));
            self.address = address.get();
        }
        self.bytes.extend_from_slice(bytes);
    }
}
