//! Building packets, for a frontend that stands in for the guest's driver.

use crate::config::GENERATIONS;
use crate::handles::free;
use crate::status::{DoorbellStatus, Given, Outcome, choose, given, guard, invalid};
use doorbell::Compare;
use doorbell::packet::{Header, Stream};
use doorbell::registers::{Bank, Register};

/// A wait passes at once.
pub const DOORBELL_COMPARE_ALWAYS: u32 = 0;
/// It passes when the value is below the reference.
pub const DOORBELL_COMPARE_LESS: u32 = 1;
/// At most the reference.
pub const DOORBELL_COMPARE_LESS_OR_EQUAL: u32 = 2;
/// Equal to it.
pub const DOORBELL_COMPARE_EQUAL: u32 = 3;
/// Not equal to it.
pub const DOORBELL_COMPARE_NOT_EQUAL: u32 = 4;
/// At least the reference.
pub const DOORBELL_COMPARE_GREATER_OR_EQUAL: u32 = 5;
/// Above it.
pub const DOORBELL_COMPARE_GREATER: u32 = 6;

/// The largest values of the packets' fields. A DMA's is GCN's, which every generation has.
const DMA_BYTES: usize = (1 << 21) - 1;
const BUFFER_DWORDS: usize = (1 << 20) - 1;
const COUNT: usize = (1 << 14) - 1;
const USER_DATA: usize = 16;

/// Packets in the host's memory, as a driver for one generation would write them. One thread at a time may use it.
/// A call that fails appends nothing.
pub struct DoorbellStream(Stream);

fn build(stream: Given<DoorbellStream>, append: impl FnOnce(&mut Stream) -> Outcome<&mut Stream>) -> DoorbellStatus {
    guard(|| append(&mut stream.slice_mut(1)?[0].0).map(drop))
}

fn at_most<T: Copy + TryInto<usize>>(name: &str, value: T, most: usize) -> Outcome<T> {
    let fits = value.try_into().is_ok_and(|value| value <= most);
    if fits { Ok(value) } else { Err(invalid(format!("`{name}` passes the packet's limit of {most}"))) }
}

/// The first of `count` registers of one bank.
fn registers(first: u32, count: usize) -> Outcome<(Register, Bank)> {
    let first = Register::new(at_most("first", first, u16::MAX.into())? as u16);
    let (bank, offset) = first.bank().ok_or_else(|| invalid(format!("no packet sets {first}")))?;
    at_most("count", count, COUNT.min(bank.range().len() - usize::from(offset)))?;
    Ok((first, bank))
}

/// Makes an empty stream for DOORBELL_PS5 or the like.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_create(generation: u32, stream: *mut *mut DoorbellStream) -> DoorbellStatus {
    let make = || Ok(Box::new(DoorbellStream(Stream::new(choose("generation", generation, &GENERATIONS)?))));
    guard(|| given!(stream).fill(|| make().map(Box::into_raw)))
}

/// Frees a stream, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_destroy(stream: *mut DoorbellStream) -> DoorbellStatus {
    guard(|| free(given!(stream)))
}

/// Gives the packets so far. They last until the stream is changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_words(
    stream: *const DoorbellStream,
    words: *mut *const u32,
    dwords: *mut u32,
) -> DoorbellStatus {
    guard(|| {
        let built = given!(stream).get()?.0.words();
        given!(dwords).fill(|| built.len().try_into().map_err(|_| invalid("the stream is too long")))?;
        given!(words).fill(|| Ok(built.as_ptr()))
    })
}

/// Empties the stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_clear(stream: *mut DoorbellStream) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.clear()))
}

/// Appends dwords as they are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_raw(
    stream: *mut DoorbellStream,
    words: *const u32,
    dwords: usize,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.raw(given!(words).slice(dwords)?)))
}

/// A NOP with a body of one dword or more, and with `code` in bits 2 to 7 of its header.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_nop(
    stream: *mut DoorbellStream,
    code: u32,
    words: *const u32,
    dwords: usize,
) -> DoorbellStatus {
    build(given!(stream), |stream| {
        let body = given!(words).slice(at_most("dwords", dwords, Header::MAX_BODY - 1)?)?;
        if body.is_empty() {
            return Err(invalid("`dwords` is 0"));
        }
        Ok(stream.nop(at_most("code", code, 63)? as u8, body))
    })
}

/// Sets `count` registers, from the one with the dword address `first` on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_set(
    stream: *mut DoorbellStream,
    first: u32,
    values: *const u32,
    count: usize,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.set(registers(first, count)?.0, given!(values).slice(count)?)))
}

/// Loads `count` context, SH or uconfig registers, from `first` on, from memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_load(
    stream: *mut DoorbellStream,
    first: u32,
    count: u32,
    address: u64,
) -> DoorbellStatus {
    build(given!(stream), |stream| match registers(first, count as usize)? {
        (_, Bank::Config) => Err(invalid("config registers cannot be loaded so")),
        (first, _) => Ok(stream.load(first, count, address)),
    })
}

/// WRITE_DATA to memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_write(
    stream: *mut DoorbellStream,
    address: u64,
    words: *const u32,
    dwords: usize,
) -> DoorbellStatus {
    build(given!(stream), |stream| {
        Ok(stream.write(address, given!(words).slice(at_most("dwords", dwords, Header::MAX_BODY - 3)?)?))
    })
}

/// DMA_DATA from memory to memory, of less than 2 MiB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_copy(
    stream: *mut DoorbellStream,
    to: u64,
    from: u64,
    bytes: u32,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.copy(to, from, at_most("bytes", bytes, DMA_BYTES)?)))
}

/// DMA_DATA that repeats a dword, over less than 2 MiB.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_fill(
    stream: *mut DoorbellStream,
    to: u64,
    value: u32,
    bytes: u32,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.fill(to, value, at_most("bytes", bytes, DMA_BYTES)?)))
}

/// Stores a dword once all earlier work has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_label(
    stream: *mut DoorbellStream,
    address: u64,
    value: u32,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.label(address, value)))
}

/// Stores the 64-bit clock once all earlier work has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_timestamp(stream: *mut DoorbellStream, address: u64) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.timestamp(address)))
}

/// Stores a qword and then interrupts, once all earlier work has finished.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_interrupt(
    stream: *mut DoorbellStream,
    address: u64,
    value: u64,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.interrupt(address, value)))
}

/// Holds the queue until the dword at `address` passes a DOORBELL_COMPARE_ test against `reference`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_wait(
    stream: *mut DoorbellStream,
    address: u64,
    compare: u32,
    reference: u32,
) -> DoorbellStatus {
    build(given!(stream), |stream| {
        use Compare::*;
        let tests = [Always, Less, LessOrEqual, Equal, NotEqual, GreaterOrEqual, Greater];
        Ok(stream.wait(address, choose("compare", compare, &tests)?, reference))
    })
}

/// Runs the buffer at `address`, and comes back.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_call(
    stream: *mut DoorbellStream,
    address: u64,
    dwords: u32,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.call(address, at_most("dwords", dwords, BUFFER_DWORDS)?)))
}

/// Goes on in the buffer at `address`, in place of the rest of this one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_chain(
    stream: *mut DoorbellStream,
    address: u64,
    dwords: u32,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.chain(address, at_most("dwords", dwords, BUFFER_DWORDS)?)))
}

/// Appends the packets of `then`, to run only if the dword at `address` is not zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_only_if(
    stream: *mut DoorbellStream,
    address: u64,
    then: *const DoorbellStream,
) -> DoorbellStatus {
    // It may be the same stream.
    let then = given!(then).get().map(|then| then.0.clone());
    build(given!(stream), |stream| {
        let then = then?;
        at_most("then", then.words().len(), COUNT)?;
        Ok(stream.only_if(address, &then))
    })
}

/// From here on, predicated packets run only if the qword at `address` is not zero. Address 0 lets them all run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_predicate(stream: *mut DoorbellStream, address: u64) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.predicate((address != 0).then_some(address))))
}

/// Marks the last packet as predicated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_predicated(stream: *mut DoorbellStream) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.predicated()))
}

/// Binds the wave64 compute program at `address`, a multiple of 256, with the three sizes of its group and its user
/// data. It has every VGPR and no LDS, and finds the ids of its group after the user data.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_compute_program(
    stream: *mut DoorbellStream,
    address: u64,
    group_size: *const u32,
    user_data: *const u32,
    dwords: usize,
) -> DoorbellStatus {
    build(given!(stream), |stream| {
        if !address.is_multiple_of(256) {
            return Err(invalid("`address` is no multiple of 256"));
        }
        let user_data = given!(user_data).slice(at_most("dwords", dwords, USER_DATA)?)?;
        Ok(stream.compute_program(address, *given!(group_size.cast()).get()?, user_data))
    })
}

/// Runs the compute program on so many groups.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_dispatch(
    stream: *mut DoorbellStream,
    x: u32,
    y: u32,
    z: u32,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.dispatch([x, y, z])))
}

/// Runs it on as many groups as the three dwords at `address` say.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_dispatch_indirect(
    stream: *mut DoorbellStream,
    address: u64,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.dispatch_indirect(address)))
}

/// Draws so many vertices, counted from zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_draw(stream: *mut DoorbellStream, vertices: u32) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.draw(vertices)))
}

/// Draws so many of the indices at `address`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn doorbell_stream_draw_indexed(
    stream: *mut DoorbellStream,
    address: u64,
    indices: u32,
) -> DoorbellStatus {
    build(given!(stream), |stream| Ok(stream.draw_indexed(address, indices)))
}
