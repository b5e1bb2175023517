//! Streams in the shape of a driver's: each dispatch sets its own user data, and finds its buffers in a table.

use cp::memory::{Memory, Span};
use cp::packet::Stream;
use cp::registers::COMPUTE_USER_DATA;
use cp::{Generation, Guest};
use std::sync::Arc;

pub const GENERATION: Generation = Generation::Gfx10_3;
/// Buffers of packets, programs and descriptor tables have a mapping each, of this size.
pub const AREA: u64 = 16 << 20;
pub const PACKETS: u64 = AREA;
pub const TABLES: u64 = 2 * AREA;
const CODE: u64 = 3 * AREA;
const DATA: u64 = 4 * AREA;

const PROGRAMS: u64 = 16;
const TABLE_COUNT: u64 = 4096;
pub const TABLE_BYTES: u64 = 32;
const BUFFER_BYTES: u64 = 256;

pub fn guest() -> Guest {
    Guest::new(GENERATION)
}

/// A program that scrambles its input with `n`, from 0 to 64, and the third word of its user data.
fn program(n: u32) -> Vec<u32> {
    // s_load_dwordx8 s[8:15], s[0:1], 0; v_lshlrev_b32 v0, 2, v0; buffer_load_dword v1, v0, s[8:11], 0 offen
    let load = [0xf40c_0200, 0xfa00_0000, 0x3400_0082, 0xe030_1000, 0x8002_0100];
    // v_mul_lo_u32 v1, v1, s2; v_xor_b32 v1, n, v1
    let scramble = [0xd569_0001, 0x0000_0501, 0x3a02_0280 + n];
    // buffer_store_dword v1, v0, s[12:15], 0 offen; s_endpgm
    let store = [0xe070_1000, 0x8003_0100, 0xbf81_0000];
    [&load[..], &scramble.repeat(50), &store].concat()
}

/// Memory with the programs, and tables that each name an input and an output of their own.
pub fn memory() -> Arc<Memory> {
    let memory = Arc::new(Memory::new());
    let write = |address: u64, words: &[u32]| memory.write(address.into(), bytemuck::cast_slice(words)).unwrap();
    [PACKETS, TABLES, CODE, DATA].into_iter().for_each(|start| memory.map(Span::new(start, AREA)).unwrap());
    (0..PROGRAMS).for_each(|n| write(CODE + 0x1000 * n, &program(n as u32)));
    for n in 0..2 * TABLE_COUNT {
        write(TABLES + 16 * n, &[(DATA + BUFFER_BYTES * n) as u32, 0, BUFFER_BYTES as u32, 0x3101_6fac]);
    }
    memory
}

/// Dispatches of one program, which use the tables from `first_table` on.
pub fn dispatches(program: u64, first_table: u64, count: u64) -> Stream {
    let mut stream = Stream::new(GENERATION);
    stream.compute_program(CODE + 0x1000 * (program % PROGRAMS), [64, 1, 1], &[0; 3]);
    for n in first_table..first_table + count {
        let table = TABLES + TABLE_BYTES * (n % TABLE_COUNT);
        stream.set(COMPUTE_USER_DATA, &[table as u32, 0, n as u32]).dispatch([1, 1, 1]);
    }
    stream
}
