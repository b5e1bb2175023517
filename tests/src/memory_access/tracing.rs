//! What a trace reads and yields, with no backend.

use shader_translate::trace::{
    ByteRange, IdRange, Lookup, SlotOrigin, TraceArenas, TraceInput, TraceMemory, Traced, Unbounded,
};
use shader_translate::{Code, ComputeStage, Config, Isa, Program, Stage, WaveSize};

use super::kernel::{CHECK_INDEX, descriptor, raw};

const TABLE: u64 = 0x1000;

/// Some dwords at [`TABLE`], and the offsets and lengths of the reads that found them.
struct Table {
    words: Vec<u32>,
    reads: Vec<(usize, usize)>,
}

impl TraceMemory for Table {
    fn read(&mut self, address: u64, words: &mut [u32]) -> bool {
        let first = (address.wrapping_sub(TABLE) / 4) as usize;
        let Some(found) = self.words.get(first..first + words.len()) else { return false };
        words.copy_from_slice(found);
        self.reads.push((first, words.len()));
        true
    }
}

/// Eight threads, with the table's address in s[0:1], more user data in s2, and the workgroup's id in s3.
fn program(text: &str) -> Program {
    let code = Code { words: llvm_mc::GFX10_3.assemble(&format!("{text}\ns_endpgm")), ..Code::default() };
    let stage = Stage::Compute(ComputeStage::new([8, 1, 1], 3));
    Program::new(code, Config::new(Isa::Gfx10_3, WaveSize::Wave64, stage)).unwrap()
}

/// Traces workgroups 2 and 3, with 5 in s2.
fn trace(program: &Program, words: Vec<u32>, unknown_user_data: u64) -> (Traced, TraceArenas, Vec<(usize, usize)>) {
    let (mut table, mut arenas) = (Table { words, reads: Vec::new() }, TraceArenas::default());
    let input = TraceInput::new(&[TABLE as u32, 0, 5], 1 << 48);
    let input = TraceInput { groups: [IdRange::counted(2, 2); 3], unknown_user_data, ..input };
    let traced = program.trace().run(&input, &mut table, &mut arenas);
    (traced, arenas, table.reads)
}

#[test]
fn neighbouring_descriptors_are_read_at_once_and_the_constants_after_them_are_only_named() {
    let program = program(
        "s_load_dwordx4 s[12:15], s[0:1], 0\n s_load_dwordx8 s[4:11], s[0:1], 16
         buffer_load_dword v1, off, s[12:15], s9\n buffer_store_dword v1, off, s[4:7], 0",
    );
    let (_, arenas, reads) = trace(&program, [raw(0x8000, 64), raw(0x9000, 64), [0; 4]].concat(), 0);
    assert_eq!(reads, [(0, 8)]);
    let mut read: Vec<_> = arenas.bindings.iter().filter_map(|binding| binding.read_addresses()).collect();
    read.sort_by_key(|range| range.start);
    assert_eq!(read, [TABLE + 32..TABLE + 48, 0x8000..0x8040]);
}

#[test]
fn an_indexed_fetch_reads_only_its_records_unless_its_base_is_unknown() {
    let program = program(
        "s_load_dwordx4 s[4:7], s[0:1], 0\n v_lshl_add_u32 v0, s3, 3, v0\n v_add_nc_u32 v0, s2, v0
         buffer_load_dwordx2 v[1:2], v0, s[4:7], 0 idxen offset:4\n ds_write_b64 v0, v[1:2]",
    );
    assert_eq!(program.trace().needed_user_data(), 0b11);
    let read = |records, unknown| {
        trace(&program, descriptor(0x8000, 20, records, CHECK_INDEX).to_vec(), unknown).1.bindings[0].read
    };
    assert_eq!(read(100, 0), ByteRange { start: 21 * 20 + 4, end: 36 * 20 + 12 });
    assert_eq!(read(30, 0), ByteRange { start: 21 * 20 + 4, end: 29 * 20 + 12 });
    assert!(read(21, 0).is_empty());
    assert_eq!(read(100, 0b100), ByteRange { start: 4, end: 99 * 20 + 12 });
}

#[test]
fn a_buffer_chosen_while_the_program_runs_is_unbounded_only_as_it_is_used() {
    let program = program(
        "s_lshl_b32 s3, s3, 4\n s_load_dwordx4 s[4:7], s[0:1], s3\n buffer_load_dword v1, off, s[4:7], 0
         ds_write_b32 v0, v1",
    );
    let (traced, ..) = trace(&program, Vec::new(), 0);
    assert_eq!((traced.unbounded_reads, traced.unbounded_writes), (Some(Unbounded::Descriptor), None));
}

/// The lookup and first word of each descriptor of a table of T#s that `index` chooses from, leaving it in s3.
fn entries(index: &str, dwords: u32) -> Vec<(Lookup, u32)> {
    let program = program(&format!(
        "{index}\n s_lshl_b32 s3, s3, 5\n s_load_dwordx8 s[4:11], s[0:1], s3 offset:4
         image_store v0, v0, s[4:11] dmask:1 dim:1D"
    ));
    assert!(matches!(program.trace().slots(), [slot] if slot.origin == SlotOrigin::Table && slot.written));
    trace(&program, (0..dwords).collect(), 0)
        .1
        .descriptors
        .iter()
        .map(|descriptor| (descriptor.lookup, descriptor.words[0]))
        .collect()
}

#[test]
fn a_small_table_of_images_is_listed_and_a_large_one_left_to_the_backend() {
    const LOADED: &str = "global_load_dword v1, v0, s[0:1]\n v_readfirstlane_b32 s3, v1";
    let listed = |words: &[u32]| words.iter().map(|&word| (Lookup::Listed, word)).collect::<Vec<_>>();
    assert_eq!(entries("", 100), listed(&[0, 0, 17, 25]));
    assert_eq!(entries(&format!("{LOADED}\n s_and_b32 s3, s3, 1"), 100), listed(&[1, 9]));
    assert_eq!(entries(&format!("{LOADED}\n s_and_b32 s3, s3, 1023"), 10_000), [(Lookup::Indexed, 1023)]);
}
