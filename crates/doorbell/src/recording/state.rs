//! Save states. One is a capture that stops where it starts: INFO, STATE, and the memory that Doorbell owns.

use super::convert;
use crate::gpu::OnEvent;
use crate::{Config, Error, Event, Gpu, PAGE, Result, Span};
use capture::{Reader, Record, Writer};
use cp::Snapshot;
use cp::memory::Sharing;
use serde::{Deserialize, Serialize};
use std::io::{Read, Write};

const VERSION: u32 = 1;

/// Memory is saved this many bytes at a time.
const CHUNK_BYTES: u64 = 4 << 20;

/// The payload of a STATE record.
#[derive(Serialize, Deserialize)]
struct State {
    version: u32,
    queues: Snapshot,
    /// The dwords of GDS, the constant engine's RAM and the counters that are not zero, by index.
    on_chip: Vec<(u32, u32)>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// Save states.
impl Gpu {
    /// Writes the queues, with their registers and unfinished work, and the memory that [`map`](Self::map) made.
    ///
    /// The queues stay paused, and the frontend's own memory is up to date, so that the frontend can save that to
    /// match. It then calls [`resume`](Self::resume), also after an error. Its guest threads must be stopped.
    pub fn save_state(&self, file: impl Write) -> Result<()> {
        self.start_file(file, "save state", |sharing| sharing == Sharing::Private)?.finish()?.flush()?;
        Ok(())
    }

    /// Makes a GPU from a save state, which overrides `config`'s guest. It begins paused: the frontend maps its own
    /// memory as it was, and calls [`resume`](Self::resume).
    pub fn restore(
        mut config: Config,
        file: impl Read,
        on_event: impl Fn(&Gpu, Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        let mut reader = Reader::new(file)?;
        config.guest = convert::guest(reader.info())?;
        let Some(Record::State(state)) = reader.next().transpose()? else {
            return Err(Error::invalid("the file is a capture, not a save state"));
        };
        let gpu = Self::from_state(config, Box::new(on_event), &state)?;
        for record in reader {
            if !gpu.load(&record?)? {
                return Err(Error::invalid("the file goes on after its state: it is a capture, not a save state"));
            }
        }
        Ok(gpu)
    }

    pub(crate) fn from_state(config: Config, on_event: OnEvent, state: &[u8]) -> Result<Self> {
        let damaged = |cause| Error::invalid(format!("the STATE record is damaged: {cause}"));
        let Versioned { version } = serde_json::from_slice(state).map_err(damaged)?;
        if version != VERSION {
            return Err(Error::invalid(format!(
                "the STATE record is version {version}, and this release reads version {VERSION}"
            )));
        }
        let State { queues, on_chip, .. } = serde_json::from_slice(state).map_err(damaged)?;
        let gpu = Self::open(config, on_event, Some(queues))?;
        for (index, word) in on_chip {
            gpu.inner.memory.write(Span::ON_CHIP.start + 4 * u64::from(index), &word.to_le_bytes())?;
        }
        Ok(gpu)
    }

    /// Applies a record that only changes memory, and says whether it was one.
    pub(crate) fn load(&self, record: &Record) -> Result<bool> {
        let whole = |address: u64, size: u64| {
            let span = Span::new(address, size);
            if span.len() == size {
                Ok(span)
            } else {
                Err(Error::invalid(format!("{size:#x} bytes at {address:#x} pass the end of the address space")))
            }
        };
        match *record {
            Record::Map { address, size } => self.map(whole(address, size)?)?,
            Record::Unmap { address, size } => self.unmap(whole(address, size)?),
            Record::Alias { address, size, original } => self.map_alias(whole(address, size)?, original)?,
            Record::Write { address, ref bytes } => self.write(address, bytes)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Pauses, and writes the state, the mappings that are `wanted`, and the bytes that Doorbell owns.
    pub(super) fn start_file<W: Write>(
        &self,
        file: W,
        name: &str,
        wanted: impl Fn(Sharing) -> bool,
    ) -> Result<Writer<W>> {
        let memory = &self.inner.memory;
        let queues = self.inner.processor.snapshot()?;
        let mut words = vec![0u32; Span::ON_CHIP.len() as usize / 4];
        memory.read(Span::ON_CHIP.start, bytemuck::cast_slice_mut(&mut words))?;
        let state =
            State { version: VERSION, queues, on_chip: (0..).zip(words).filter(|&(_, word)| word != 0).collect() };
        let mut writer = Writer::new(file, &convert::info(self.guest(), name))?;
        writer.append(&Record::State(serde_json::to_vec(&state).expect("a state is plain data")))?;

        let mappings: Vec<_> =
            memory.regions(Span::GUEST).iter().map(|region| (region.span(), region.sharing())).collect();
        for &(span, sharing) in &mappings {
            memory.fetch(span)?;
            if wanted(sharing) {
                let is_known =
                    |record: &Record| !matches!(*record, Record::Alias { original, .. } if original > span.start.get());
                self.mapping_records(span)
                    .iter()
                    .filter(|record| is_known(record))
                    .try_for_each(|record| writer.append(record))?;
            }
        }
        for (span, _) in mappings.into_iter().filter(|&(_, sharing)| sharing == Sharing::Private) {
            self.write_nonzero_pages(&mut writer, span)?;
        }
        Ok(writer)
    }

    fn write_nonzero_pages(&self, writer: &mut Writer<impl Write>, span: Span) -> Result<()> {
        let mut bytes = Vec::new();
        for offset in (0..span.len()).step_by(CHUNK_BYTES as usize) {
            bytes.resize(CHUNK_BYTES.min(span.len() - offset) as usize, 0);
            self.inner.memory.read(span.start + offset, &mut bytes)?;
            let is_zero = |page: &[u8; PAGE as usize]| *page == [0; PAGE as usize];
            let mut address = span.start.get() + offset;
            for run in bytes.as_chunks().0.chunk_by(|a, b| is_zero(a) == is_zero(b)) {
                if !is_zero(&run[0]) {
                    writer.append_write(address, run.as_flattened())?;
                }
                address += run.len() as u64 * PAGE;
            }
        }
        Ok(())
    }

    /// The records that map `span` as it is mapped now, without its bytes.
    pub(crate) fn mapping_records(&self, span: Span) -> Vec<Record> {
        let memory = &self.inner.memory;
        let aliases = memory.aliases(span).into_iter().filter_map(|original| {
            let part =
                memory.aliases(original).into_iter().find(|&part| span.covers(part) && part.len() == original.len())?;
            Some(Record::Alias { address: part.start.get(), size: part.len(), original: original.start.get() })
        });
        [Record::Map { address: span.start.get(), size: span.len() }].into_iter().chain(aliases).collect()
    }
}
