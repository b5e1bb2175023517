//! Which kind and which fields each record has. `docs/capture-format.md` has the same as a table.

use crate::check::Check;
use crate::layout;
use crate::record::{Buffer, Commands, Flip, Override, Queue, QueueKind, Record, Ring, Submit};
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(crate) const MAGIC: &[u8; 8] = b"PM4CAP01";

/// The largest payload of one record, in bytes. A 4K picture of four floats a texel is half of it.
pub const RECORD_LIMIT: u32 = 256 << 20;

/// A reader that does not know a kind with this bit skips it.
const OPTIONAL: u32 = 1 << 31;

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
const PAUSE: u32 = 18;
const RESUME: u32 = 19;
const ABANDON: u32 = 20;
const SKIP_FAULTS: u32 = 21;
const OVERRIDE: u32 = 22;
const TIMESTAMP: u32 = OPTIONAL | 1;
const UNMAPPED: u32 = OPTIONAL | 2;

/// The forms of a buffer in SUBMIT_PAIRS.
const ABSENT: u32 = 0;
const GUEST: u32 = 1;
const INLINE: u32 = 2;

/// The actions of OVERRIDE.
const RUN: u32 = 0;
const SKIP: u32 = 1;
const REPLACE: u32 = 2;

type Decoded<T> = Result<T, String>;

const TOO_SHORT: &str = "it is too short for its fields";

/// Takes a layout off the front of `payload`.
fn take<T: FromBytes>(payload: &mut &[u8]) -> Decoded<T> {
    let (fields, rest) = T::read_from_prefix(payload).map_err(|_| TOO_SHORT)?;
    *payload = rest;
    Ok(fields)
}

fn take_word(payload: &mut &[u8]) -> Decoded<u32> {
    take(payload).map(U32::get)
}

fn take_words(payload: &mut &[u8], count: u32) -> Decoded<Vec<u32>> {
    (0..count).map(|_| take_word(payload)).collect()
}

fn take_rest(payload: &mut &[u8]) -> Vec<u8> {
    std::mem::take(payload).to_vec()
}

fn take_guest_buffer(payload: &mut &[u8]) -> Decoded<Commands> {
    let layout::GuestBuffer { address, dwords } = take(payload)?;
    Ok(Commands::Guest { address: address.get(), dwords: dwords.get() })
}

fn take_buffer(payload: &mut &[u8]) -> Decoded<Option<Commands>> {
    match take_word(payload)? {
        ABSENT => Ok(None),
        GUEST => take_guest_buffer(payload).map(Some),
        INLINE => {
            let count = take_word(payload)?;
            Ok(Some(Commands::Inline(take_words(payload, count)?)))
        }
        form => Err(format!("{form} is no form of buffer")),
    }
}

fn take_submit(payload: &mut &[u8], buffer: impl Fn(&mut &[u8]) -> Decoded<Buffer>) -> Decoded<Record> {
    let head: layout::Submit = take(payload)?;
    let kind = match head.queue_kind.get() {
        0 => QueueKind::Graphics,
        1 => QueueKind::Compute,
        kind => return Err(format!("{kind} is no kind of queue")),
    };
    let after = take_words(payload, head.after.get())?;
    let buffers = (0..head.buffers.get()).map(|_| buffer(payload)).collect::<Decoded<_>>()?;
    Ok(Record::Submit(Submit { queue: Queue { kind, index: head.queue_index.get() }, after, buffers }))
}

fn take_check(payload: &mut &[u8]) -> Decoded<Record> {
    let layout::Check { address, rule_bytes } = take(payload)?;
    let rule = payload.split_off(..rule_bytes.get() as usize).ok_or(TOO_SHORT)?;
    let rule = serde_json::from_slice(rule).map_err(|cause| format!("its rule is bad: {cause}"))?;
    let check = Check { address: address.get(), rule, expected: take_rest(payload) };
    check.flaw().map_or(Ok(Record::Check(check)), Err)
}

fn take_override(payload: &mut &[u8]) -> Decoded<Record> {
    let layout::Override { hash, action } = take(payload)?;
    let action = match action.get() {
        RUN => None,
        SKIP => Some(Override::Skip),
        REPLACE => Some(Override::Replace(take_words(payload, (payload.len() / 4) as u32)?)),
        action => return Err(format!("{action} is no action")),
    };
    Ok(Record::Override { hash: hash.get(), action })
}

/// The record, or `None` if it may be skipped.
pub(crate) fn decode(kind: u32, mut payload: &[u8]) -> Decoded<Option<Record>> {
    let p = &mut payload;
    let record = match kind {
        INFO => return Err("it is a second INFO".into()),
        MAP => {
            take(p).map(|layout::Range { address, size }| Record::Map { address: address.get(), size: size.get() })?
        }
        UNMAP => {
            let layout::Range { address, size } = take(p)?;
            Record::Unmap { address: address.get(), size: size.get() }
        }
        WRITE => Record::Write { address: take::<U64>(p)?.get(), bytes: take_rest(p) },
        SUBMIT => take_submit(p, |p| Ok(Buffer { commands: take_guest_buffer(p)?, constants: None }))?,
        SUBMIT_PAIRS => take_submit(p, |p| {
            Ok(Buffer { commands: take_buffer(p)?.ok_or("a pair lacks its first buffer")?, constants: take_buffer(p)? })
        })?,
        WAIT => Record::Wait(take_word(p)?),
        CHECK => take_check(p)?,
        FRAME => Record::Frame,
        ALIAS => {
            let layout::Alias { address, size, original } = take(p)?;
            Record::Alias { address: address.get(), size: size.get(), original: original.get() }
        }
        STATE => Record::State(take_rest(p)),
        RING => {
            let ring: layout::Ring = take(p)?;
            let (address, read_pointer) = (ring.address.get(), ring.read_pointer.get());
            Record::Ring(Ring { queue: ring.queue.get(), address, dwords: ring.dwords.get(), read_pointer })
        }
        DOORBELL => {
            let layout::Doorbell { queue, write_offset } = take(p)?;
            Record::Doorbell { queue: queue.get(), write_offset: write_offset.get() }
        }
        AWAIT => Record::Await { address: take::<U64>(p)?.get(), bytes: take_rest(p) },
        SETTLE => Record::Settle,
        SUBMIT_DONE => Record::SubmitDone,
        FLIP => {
            let flip: layout::Flip = take(p)?;
            let [port, buffer, mode] = [flip.port, flip.buffer, flip.mode].map(U32::get);
            Record::Flip(Flip { port, buffer, mode, argument: flip.argument.get(), label: flip.label.get() })
        }
        PAUSE => Record::Pause,
        RESUME => Record::Resume,
        ABANDON => Record::Abandon(take_word(p)?),
        SKIP_FAULTS => Record::SkipFaults(take_word(p)? != 0),
        OVERRIDE => take_override(p)?,
        TIMESTAMP => {
            let layout::Timestamp { submission, value } = take(p)?;
            Record::Timestamp { submission: submission.get(), value: value.get() }
        }
        UNMAPPED => Record::Unmapped(String::from_utf8(take_rest(p)).map_err(|_| "its text is not UTF-8")?),
        _ if kind & OPTIONAL != 0 => return Ok(None),
        _ => return Err("this version of Doorbell does not know that kind".into()),
    };
    if p.is_empty() { Ok(Some(record)) } else { Err(format!("it has {} bytes after its fields", p.len())) }
}

fn bytes(layout: impl IntoBytes + Immutable) -> Vec<u8> {
    layout.as_bytes().to_vec()
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// SUBMIT where that can say it, and otherwise SUBMIT_PAIRS.
fn encode_submit(Submit { queue, after, buffers }: &Submit) -> (u32, Vec<u8>) {
    let [queue_kind, queue_index, waits, count] =
        [queue.kind as u32, queue.index, after.len() as u32, buffers.len() as u32].map(U32::new);
    let mut payload =
        [bytes(layout::Submit { queue_kind, queue_index, after: waits, buffers: count }), words(after)].concat();
    let is_plain =
        buffers.iter().all(|pair| matches!(pair, Buffer { commands: Commands::Guest { .. }, constants: None }));
    for buffer in buffers.iter().flat_map(|pair| [Some(&pair.commands), pair.constants.as_ref()]) {
        let (form, fields) = match buffer {
            None => (ABSENT, Vec::new()),
            Some(&Commands::Guest { address, dwords }) => {
                (GUEST, bytes(layout::GuestBuffer { address: address.into(), dwords: dwords.into() }))
            }
            Some(Commands::Inline(inline)) => (INLINE, [words(&[inline.len() as u32]), words(inline)].concat()),
        };
        if !is_plain {
            payload.extend(words(&[form]));
        }
        payload.extend(fields);
    }
    (if is_plain { SUBMIT } else { SUBMIT_PAIRS }, payload)
}

/// The record's kind, and its payload in two parts, so that long bytes are not copied.
pub(crate) fn encode(record: &Record) -> (u32, Vec<u8>, &[u8]) {
    let range = |address: u64, size: u64| bytes(layout::Range { address: address.into(), size: size.into() });
    let (kind, fields) = match *record {
        Record::Write { address, bytes: ref tail } => return (WRITE, bytes(U64::new(address)), tail),
        Record::Await { address, bytes: ref tail } => return (AWAIT, bytes(U64::new(address)), tail),
        Record::State(ref state) => return (STATE, Vec::new(), state),
        Record::Unmapped(ref text) => return (UNMAPPED, Vec::new(), text.as_bytes()),
        Record::Check(ref check) => {
            let rule = serde_json::to_vec(&check.rule).expect("a rule is plain data");
            let head = layout::Check { address: check.address.into(), rule_bytes: U32::new(rule.len() as u32) };
            return (CHECK, [bytes(head), rule].concat(), &check.expected);
        }
        Record::Map { address, size } => (MAP, range(address, size)),
        Record::Unmap { address, size } => (UNMAP, range(address, size)),
        Record::Submit(ref submit) => encode_submit(submit),
        Record::Wait(submission) => (WAIT, words(&[submission])),
        Record::Frame => (FRAME, Vec::new()),
        Record::Alias { address, size, original } => {
            (ALIAS, bytes(layout::Alias { address: address.into(), size: size.into(), original: original.into() }))
        }
        Record::Ring(ring) => {
            let (address, read_pointer) = (ring.address.into(), ring.read_pointer.into());
            (RING, bytes(layout::Ring { queue: ring.queue.into(), address, dwords: ring.dwords.into(), read_pointer }))
        }
        Record::Doorbell { queue, write_offset } => {
            (DOORBELL, bytes(layout::Doorbell { queue: queue.into(), write_offset: write_offset.into() }))
        }
        Record::Flip(flip) => {
            let [port, buffer, mode] = [flip.port, flip.buffer, flip.mode].map(U32::new);
            (FLIP, bytes(layout::Flip { port, buffer, mode, argument: flip.argument.into(), label: flip.label.into() }))
        }
        Record::Settle => (SETTLE, Vec::new()),
        Record::SubmitDone => (SUBMIT_DONE, Vec::new()),
        Record::Pause => (PAUSE, Vec::new()),
        Record::Resume => (RESUME, Vec::new()),
        Record::Abandon(submission) => (ABANDON, words(&[submission])),
        Record::SkipFaults(skips) => (SKIP_FAULTS, words(&[skips.into()])),
        Record::Override { hash, ref action } => {
            let (action, code) = match action {
                None => (RUN, &[][..]),
                Some(Override::Skip) => (SKIP, &[][..]),
                Some(Override::Replace(code)) => (REPLACE, &code[..]),
            };
            (OVERRIDE, [bytes(layout::Override { hash: hash.into(), action: action.into() }), words(code)].concat())
        }
        Record::Timestamp { submission, value } => {
            (TIMESTAMP, bytes(layout::Timestamp { submission: submission.into(), value: value.into() }))
        }
    };
    (kind, fields, &[])
}
