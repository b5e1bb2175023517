//! Save states. One is a capture that stops where it starts: INFO, STATE, and the memory that Doorbell owns.

use super::convert;
use super::memory_records::MemoryRecords;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::gpu::{Gpu, OnEvent};
use capture::{Reader, Record, Writer};
use cp::memory::Span;
use cp::{Event, Snapshot};
use serde::{Deserialize, Serialize};
use std::io::{Read, Write};

const VERSION: u32 = 1;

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
        let _signals = self.defer_signals();
        let mut records = MemoryRecords::new(self.start_file(file, "save state", self.inner.processor.snapshot()?)?);
        self.inner.memory.describe_private(&mut records)?;
        Ok(records.finish()?.flush()?)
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

    /// Writes INFO and STATE. Nothing may be running.
    pub(super) fn start_file<W: Write>(&self, file: W, name: &str, queues: Snapshot) -> Result<Writer<W>> {
        let memory = &self.inner.memory;
        let mut words = vec![0u32; Span::ON_CHIP.len() as usize / 4];
        memory.read(Span::ON_CHIP.start, bytemuck::cast_slice_mut(&mut words))?;
        let state =
            State { version: VERSION, queues, on_chip: (0..).zip(words).filter(|&(_, word)| word != 0).collect() };
        let mut writer = Writer::new(file, &convert::info(self.guest(), name))?;
        writer.append(&Record::State(serde_json::to_vec(&state).expect("a state is plain data")))?;
        Ok(writer)
    }
}
