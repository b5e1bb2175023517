//! The payload of each kind of record.

use crate::{Buffer, Check, Commands, Flip, Queue, QueueKind, Record, Ring, Submit};

pub(crate) const INFO: u32 = 1;
const MAP: u32 = 2;
const UNMAP: u32 = 3;
pub(crate) const WRITE: u32 = 4;
const SUBMIT: u32 = 5;
const WAIT: u32 = 6;
const CHECK: u32 = 7;
const FRAME: u32 = 8;
const ALIAS: u32 = 9;
const STATE: u32 = 10;
const SUBMIT_PAIRS: u32 = 11;
const RING: u32 = 12;
const DOORBELL: u32 = 13;
const AWAIT: u32 = 14;
const SETTLE: u32 = 15;
const SUBMIT_DONE: u32 = 16;
const FLIP: u32 = 17;

/// A reader that does not know a kind with this bit skips it.
const OPTIONAL: u32 = 1 << 31;

/// The forms of a buffer in SUBMIT_PAIRS.
const ABSENT: u32 = 0;
const GUEST: u32 = 1;
const INLINE: u32 = 2;

type Decoded<T> = Result<T, String>;

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn bytes(&mut self, count: usize) -> Decoded<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| "it is too short for its fields".into())
    }

    fn u32(&mut self) -> Decoded<u32> {
        Ok(u32::from_le_bytes(self.bytes(4)?.try_into().expect("four bytes")))
    }

    fn u64(&mut self) -> Decoded<u64> {
        Ok(u64::from(self.u32()?) | u64::from(self.u32()?) << 32)
    }

    fn words(&mut self, count: u32) -> Decoded<Vec<u32>> {
        (0..count).map(|_| self.u32()).collect()
    }

    fn rest(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.0).to_vec()
    }

    fn guest_commands(&mut self) -> Decoded<Commands> {
        Ok(Commands::Guest { address: self.u64()?, dwords: self.u32()? })
    }

    fn commands(&mut self) -> Decoded<Option<Commands>> {
        match self.u32()? {
            ABSENT => Ok(None),
            GUEST => self.guest_commands().map(Some),
            INLINE => self.u32().and_then(|count| self.words(count)).map(|words| Some(Commands::Inline(words))),
            form => Err(format!("{form} is no form of buffer")),
        }
    }

    fn submit(&mut self, buffer: impl Fn(&mut Self) -> Decoded<Buffer>) -> Decoded<Record> {
        let kind = match self.u32()? {
            0 => QueueKind::Graphics,
            1 => QueueKind::Compute,
            kind => return Err(format!("{kind} is no kind of queue")),
        };
        let (index, waits, count) = (self.u32()?, self.u32()?, self.u32()?);
        let after = self.words(waits)?;
        let buffers = (0..count).map(|_| buffer(self)).collect::<Decoded<_>>()?;
        Ok(Record::Submit(Submit { queue: Queue { kind, index }, after, buffers }))
    }

    fn check(&mut self) -> Decoded<Record> {
        let (address, length) = (self.u64()?, self.u32()?);
        let rule = serde_json::from_slice(self.bytes(length as usize)?)
            .map_err(|cause| format!("its rule is bad: {cause}"))?;
        let check = Check { address, rule, expected: self.rest() };
        check.flaw().map_or(Ok(Record::Check(check)), Err)
    }
}

/// The record, or `None` if it may be skipped.
pub(crate) fn decode(kind: u32, payload: &[u8]) -> Decoded<Option<Record>> {
    let mut f = Fields(payload);
    let record = match kind {
        INFO => return Err("it is a second INFO".into()),
        MAP => Record::Map { address: f.u64()?, size: f.u64()? },
        UNMAP => Record::Unmap { address: f.u64()?, size: f.u64()? },
        WRITE => Record::Write { address: f.u64()?, bytes: f.rest() },
        SUBMIT => f.submit(|f| Ok(Buffer { commands: f.guest_commands()?, constants: None }))?,
        WAIT => Record::Wait(f.u32()?),
        CHECK => f.check()?,
        FRAME => Record::Frame,
        ALIAS => Record::Alias { address: f.u64()?, size: f.u64()?, original: f.u64()? },
        STATE => Record::State(f.rest()),
        SUBMIT_PAIRS => f.submit(|f| {
            Ok(Buffer { commands: f.commands()?.ok_or("a pair lacks its first buffer")?, constants: f.commands()? })
        })?,
        RING => Record::Ring(Ring { queue: f.u32()?, address: f.u64()?, dwords: f.u32()?, read_pointer: f.u64()? }),
        DOORBELL => Record::Doorbell { queue: f.u32()?, write_offset: f.u32()? },
        AWAIT => Record::Await { address: f.u64()?, bytes: f.rest() },
        SETTLE => Record::Settle,
        SUBMIT_DONE => Record::SubmitDone,
        FLIP => {
            Record::Flip(Flip { port: f.u32()?, buffer: f.u32()?, mode: f.u32()?, argument: f.u64()?, label: f.u64()? })
        }
        _ if kind & OPTIONAL != 0 => return Ok(None),
        _ => return Err("this version of Doorbell does not know that kind".into()),
    };
    if f.0.is_empty() { Ok(Some(record)) } else { Err(format!("it has {} bytes after its fields", f.0.len())) }
}

/// A payload's leading fields.
#[derive(Default)]
pub(crate) struct Head(pub Vec<u8>);

impl Head {
    fn u32(mut self, value: u32) -> Self {
        self.0.extend(value.to_le_bytes());
        self
    }

    fn u64(self, value: u64) -> Self {
        self.u32(value as u32).u32((value >> 32) as u32)
    }

    fn words(self, words: &[u32]) -> Self {
        words.iter().copied().fold(self, Self::u32)
    }

    fn commands(self, commands: &Commands) -> Self {
        match commands {
            Commands::Guest { address, dwords } => self.u64(*address).u32(*dwords),
            Commands::Inline(words) => self.u32(words.len() as u32).words(words),
        }
    }

    fn tagged(self, commands: Option<&Commands>) -> Self {
        match commands {
            None => self.u32(ABSENT),
            Some(commands @ Commands::Guest { .. }) => self.u32(GUEST).commands(commands),
            Some(commands @ Commands::Inline(_)) => self.u32(INLINE).commands(commands),
        }
    }

    fn submit(self, Submit { queue, after, buffers }: &Submit) -> (u32, Self) {
        let head = self.words(&[queue.kind as u32, queue.index, after.len() as u32, buffers.len() as u32]).words(after);
        if buffers.iter().all(|buffer| matches!(buffer, Buffer { commands: Commands::Guest { .. }, constants: None })) {
            (SUBMIT, buffers.iter().fold(head, |head, buffer| head.commands(&buffer.commands)))
        } else {
            let pair =
                |head: Self, buffer: &Buffer| head.tagged(Some(&buffer.commands)).tagged(buffer.constants.as_ref());
            (SUBMIT_PAIRS, buffers.iter().fold(head, pair))
        }
    }
}

/// The record's kind, and its payload in two parts.
pub(crate) fn encode(record: &Record) -> (u32, Head, &[u8]) {
    let head = Head::default();
    match record {
        Record::Map { address, size } => (MAP, head.u64(*address).u64(*size), &[]),
        Record::Unmap { address, size } => (UNMAP, head.u64(*address).u64(*size), &[]),
        Record::Write { address, bytes } => (WRITE, head.u64(*address), bytes),
        Record::Submit(submit) => {
            let (kind, head) = head.submit(submit);
            (kind, head, &[])
        }
        Record::Wait(submission) => (WAIT, head.u32(*submission), &[]),
        Record::Check(check) => {
            let rule = serde_json::to_vec(&check.rule).expect("a rule is plain data");
            let mut head = head.u64(check.address).u32(rule.len() as u32);
            head.0.extend(rule);
            (CHECK, head, &check.expected)
        }
        Record::Frame => (FRAME, head, &[]),
        Record::Alias { address, size, original } => (ALIAS, head.u64(*address).u64(*size).u64(*original), &[]),
        Record::State(state) => (STATE, head, state),
        Record::Ring(ring) => {
            (RING, head.u32(ring.queue).u64(ring.address).u32(ring.dwords).u64(ring.read_pointer), &[])
        }
        Record::Doorbell { queue, write_offset } => (DOORBELL, head.u32(*queue).u32(*write_offset), &[]),
        Record::Flip(flip) => {
            (FLIP, head.words(&[flip.port, flip.buffer, flip.mode]).u64(flip.argument).u64(flip.label), &[])
        }
        Record::Await { address, bytes } => (AWAIT, head.u64(*address), bytes),
        Record::Settle => (SETTLE, head, &[]),
        Record::SubmitDone => (SUBMIT_DONE, head, &[]),
    }
}
