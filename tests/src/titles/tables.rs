//! Descriptors that a program chooses, builds or reloads while it runs.

use cp::Generation;

use crate::images::kit::*;

const TABLE: u64 = SECOND;
/// The table holds this many distinct pictures, over and over.
const PICTURES: u32 = 300;

/// Loads a texel of the entry that v2 names. s[8:11] is a V# of the table.
const INDEXED: &str = "v_readfirstlane_b32 s2, v2; s_lshl_b32 s2, s2, 5; s_buffer_load_dwordx8 s[24:31], s[8:11], s2
    s_waitcnt lgkmcnt(0); image_load v[4:7], v[0:1], s[24:31] dmask:0xf dim:SQ_RSRC_IMG_2D";

/// A picture whose first texel is `1000 + number`. They are of several kinds.
fn picture(kit: &Kit, number: u32) -> [u32; 8] {
    let address = FIRST + 0x1000 * u64::from(number);
    kit.rig.write(address, &[1000 + number]).unwrap();
    let format = [R32_UINT, R16_UINT, RG32_UINT][number as usize % 3];
    Picture { tiling: 0, ..Picture::new(address, format, 1 + number % 7, 2) }.words(kit.generation())
}

/// Every eleventh entry is null, and every thirteenth is stale: it names memory that is not mapped.
fn fill(kit: &Kit, entries: u32) {
    let pictures: Vec<_> = (0..PICTURES).map(|number| picture(kit, number)).collect();
    let stale = Picture::new(0x9000_0000, R32_UINT, 64, 64).words(kit.generation());
    let entry = |index: u32| match (index % 11, index % 13) {
        (10, _) => [0; 8],
        (_, 12) => stale,
        _ => pictures[(index % PICTURES) as usize],
    };
    kit.rig.write(TABLE, &(0..entries).flat_map(entry).collect::<Vec<_>>()).unwrap();
}

fn look_up(kit: &mut Kit, entries: u32, index: u32) -> u32 {
    kit.try_probe(INDEXED, &[TABLE as u32, 0, 32 * entries, 0x3101_6fac], [0, 0, index, 0]).unwrap()[0]
}

#[test]
fn a_table_of_100_000_entries_gives_each_its_own_texture() {
    let mut kit = Kit::new();
    fill(&kit, 100_000);
    let found = [0, 1, 299, 301, 99_998, 10, 100_000].map(|index| look_up(&mut kit, 100_000, index));
    assert_eq!(found, [1000, 1001, 1299, 1001, 1098, 0, 0]);
}

#[test]
fn the_cpu_backend_takes_1024_entries_and_says_so_past_them() {
    let mut kit = Kit::on_cpu(Generation::Gfx10_3);
    fill(&kit, 2000);
    assert_eq!([1, 10, 1023].map(|index| look_up(&mut kit, 2000, index)), [1001, 0, 1123]);
    let error = kit.try_probe(INDEXED, &[TABLE as u32, 0, 32 * 2000, 0x3101_6fac], [0, 0, 1024, 0]).unwrap_err();
    assert!(error.to_string().contains("past its end"), "{error}");
}

#[test]
fn a_changed_entry_or_texture_is_seen_and_compiles_nothing() {
    let mut kit = Kit::new();
    fill(&kit, 1000);
    assert_eq!(look_up(&mut kit, 1000, 3), 1003);
    let translations = kit.host.as_ref().unwrap().statistics().translations;
    kit.rig.write(TABLE + 32 * 3, &picture(&kit, 600)).unwrap();
    assert_eq!(look_up(&mut kit, 1000, 3), 1600);
    kit.rig.write(FIRST + 0x1000 * 600, &[7]).unwrap();
    assert_eq!(look_up(&mut kit, 1000, 3), 7);
    kit.stream.copy(TABLE + 32 * 3, TABLE + 32 * 6, 32);
    assert_eq!(look_up(&mut kit, 1000, 3), 1006, "the GPU has written the entry");
    kit.stream.fill(FIRST + 0x1000 * 6, 8, 4);
    assert_eq!(look_up(&mut kit, 1000, 3), 8, "the GPU has written the texture");
    assert_eq!(kit.host.as_ref().unwrap().statistics().translations, translations);
}

#[test]
fn a_descriptor_that_passes_through_vector_registers_works() {
    const PATCHED: &str = "v_add_nc_u32 v2, s8, v2; v_readfirstlane_b32 s8, v2; v_xor_b32 v3, s11, v3
        v_readfirstlane_b32 s11, v3; image_load v[4:7], v[0:1], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D";
    let mut kit = Kit::new();
    let first = picture(&kit, 0);
    for number in [21, 42, 0] {
        picture(&kit, number);
        assert_eq!(kit.try_probe(PATCHED, &first, [0, 0, 0x10 * number, 0]).unwrap()[0], 1000 + number);
    }
}

#[test]
fn a_program_that_is_tried_several_times_stores_once() {
    const COUNTED: &str = "v_mov_b32 v8, 1; buffer_atomic_add v8, off, s[4:7], 0 offset:64
        v_add_nc_u32 v2, s8, v2; v_readfirstlane_b32 s8, v2
        image_load v[4:7], v[0:1], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D";
    let mut kit = Kit::new();
    assert_eq!(kit.try_probe(COUNTED, &picture(&kit, 0), [0; 4]).unwrap()[0], 1000);
    assert!(kit.host.as_ref().unwrap().statistics().trials > 1);
    assert_eq!(kit.word(RESULTS + 64), 64);
}
