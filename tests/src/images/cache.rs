//! Images agree with the guest bytes that they stand for, however those are reached.

use cp::Generation;
use cp::memory::Span;

use super::kit::*;

fn words() -> Picture {
    Picture::new(FIRST, R32_UINT, 256, 128)
}

#[test]
fn a_cpu_write_to_part_of_an_image_keeps_what_the_gpu_wrote_to_the_rest() {
    let mut kit = Kit::new();
    kit.paint(words(), [7; 4]).run().unwrap();
    kit.rig.write(kit.address_of(words(), 5, 6), &[9]).unwrap();
    assert_eq!([kit.load(words(), 5, 6)[0], kit.load(words(), 6, 6)[0]], [9, 7]);
    assert_eq!(kit.word(kit.address_of(words(), 255, 127)), 7);
}

#[test]
fn an_image_is_read_and_written_as_a_buffer() {
    let mut kit = Kit::new();
    let [read, written] = [kit.address_of(words(), 200, 3), kit.address_of(words(), 9, 99)];
    kit.paint(words(), [7; 4]).stream.copy(SECOND, read, 4).fill(written, 8, 4);
    assert_eq!([kit.load(words(), 9, 99)[0], kit.load(words(), 10, 99)[0], kit.word(SECOND)], [8, 7, 7]);
}

#[test]
fn a_view_in_another_format_or_size_sees_the_same_bytes() {
    let mut kit = Kit::new();
    kit.paint(words(), [0x0403_0201; 4]);
    assert_eq!(kit.load(Picture { format: RGBA8_UINT, ..words() }, 1, 1), [1, 2, 3, 4]);
    let pairs = Picture::new(FIRST, RG32_UINT, 20, 20);
    assert_eq!(kit.load(pairs, 3, 3)[..2], [0x0403_0201; 2]);
    kit.paint(pairs, [5, 6, 0, 0]);
    assert_eq!([0, 1, 255].map(|x| kit.load(words(), x, 0)[0]), [5, 6, 0x0403_0201]);
}

#[test]
fn a_smaller_view_of_the_same_texels_is_copied_and_follows_later_writes_to_either() {
    let mut kit = Kit::new();
    let smaller = Picture::new(FIRST, R32_UINT, 250, 100);
    for value in [7, 8] {
        assert_eq!(kit.paint(words(), [value; 4]).load(smaller, 249, 99)[0], value);
    }
    let counts = kit.host.as_ref().unwrap().image_statistics();
    assert_eq!((counts.copies, counts.stores), (2, 0));
    kit.paint(smaller, [9; 4]);
    assert_eq!([249, 250].map(|x| kit.load(words(), x, 0)[0]), [9, 8]);
    assert_eq!([249, 250].map(|x| kit.word(kit.address_of(words(), x, 0))), [9, 8]);
}

#[test]
fn random_accesses_through_overlapping_images_match_the_cpu_backend() {
    let mut random = fastrand::Rng::with_seed(1);
    let shapes = [
        (0, R32_UINT, 256, 128),
        (0, R32_UINT, 250, 100),
        (0, RG32_UINT, 70, 70),
        (1, R32_UINT, 40, 200),
        (1, R8_UINT, 9, 9),
    ];
    let pictures =
        shapes.map(|(block, format, width, height)| Picture::new(FIRST + block * 0x1_0000, format, width, height));
    let mut kits = [
        Kit::on_host(Generation::Gfx10_3, |options| options.image_budget = 0x5_0000),
        Kit::on_cpu(Generation::Gfx10_3),
    ];
    for step in 0..150 {
        let picture = random.choice(pictures).unwrap();
        let (action, value) = (random.u32(..6), random.u32(..256));
        let [x, y, _] = picture.size.map(|size| random.u32(..size));
        let seen = kits.each_mut().map(|kit| {
            let address = kit.address_of(picture, x, y) & !3;
            match action {
                0 => _ = kit.paint(picture, [value; 4]),
                1 => _ = kit.stream.fill(address, value, 0x400),
                2 => kit.run().map(|()| kit.rig.write(address, &[value]).unwrap()).unwrap(),
                3 => return kit.word(address),
                _ => return kit.load(picture, x, y)[0],
            }
            0
        });
        assert_eq!(seen[0], seen[1], "step {step}");
    }
    let [device, cpu] = kits.map(|mut kit| kit.bytes(FIRST, 0x4_0000));
    assert!(device == cpu);
}

#[test]
fn images_past_the_budget_are_evicted_and_lose_nothing() {
    const COUNT: u32 = 24;
    let picture = |n: u32| Picture::new(FIRST + u64::from(n) * 0x2_0000, R32_UINT, 256, 128);
    let mut kit = Kit::on_host(Generation::Gfx10_3, |options| options.image_budget = 0x8_0000);
    (0..COUNT).for_each(|n| _ = kit.paint(picture(n), [n + 1; 4]));
    kit.run().unwrap();
    assert!(kit.host.as_ref().unwrap().image_statistics().bytes <= 0x8_0000);
    for n in 0..COUNT {
        assert_eq!(kit.load(picture(n), 255, 127)[0], n + 1);
    }
}

#[test]
fn a_steady_frame_converts_no_image_and_makes_none() {
    let mut kit = Kit::new();
    let counts = [1, 2, 3].map(|frame| {
        kit.paint(words(), [frame; 4]);
        assert_eq!(kit.load(Picture { format: RGBA8_UINT, ..words() }, 1, 1)[0], frame);
        kit.host.as_ref().unwrap().image_statistics()
    });
    assert_eq!(counts[1..], [counts[0]; 2]);
}

#[test]
fn holes_in_an_image_read_zero_and_drop_writes() {
    let mut kit = Kit::new();
    // The right half of the image is its second block.
    kit.rig.memory().unmap(Span::new(FIRST + 0x1_0000, 0x1_0000));
    assert_eq!(kit.load(words(), 200, 5)[0], 0);
    kit.paint(words(), [7; 4]);
    assert_eq!([kit.load(words(), 100, 5)[0], kit.load(words(), 200, 5)[0]], [7, 0]);
    assert_eq!(kit.load(Picture { address: END, ..words() }, 1, 1), [0; 4]);
}

#[test]
fn memory_that_is_mapped_anew_holds_nothing_of_the_image_that_was_there() {
    let mut kit = Kit::new();
    kit.paint(words(), [7; 4]).run().unwrap();
    kit.rig.memory().map(Span::new(FIRST, 0x1_0000)).unwrap();
    assert_eq!([kit.load(words(), 1, 1)[0], kit.load(words(), 200, 1)[0]], [0, 7]);
    kit.paint(words(), [8; 4]).run().unwrap();
    kit.rig.memory().map(Span::new(FIRST, 0x2_0000)).unwrap();
    assert_eq!(kit.load(words(), 200, 1)[0], 0);
}

#[test]
fn a_null_descriptor_reads_zero_and_an_impossible_one_faults_only_when_used() {
    let mut kit = Kit::new();
    assert_eq!(kit.try_probe(LOAD, &[0; 8], [0; 4]).unwrap(), [0; 4]);
    let impossible = Picture { tiling: 13, ..words() }.words(kit.generation());
    let guarded = format!("v_cmpx_ne_u32 0, v3; {LOAD}");
    kit.try_probe(&guarded, &impossible, [0; 4]).unwrap();
    let fault = kit.try_probe(&guarded, &impossible, [0, 0, 0, 1]).unwrap_err();
    assert!(fault.to_string().contains("image descriptor"), "{fault}");
}

#[test]
fn garbage_descriptors_that_no_lane_uses_are_harmless() {
    let (mut kit, mut random) = (Kit::new(), fastrand::Rng::with_seed(1));
    for _ in 0..40 {
        let mut garbage: [u32; 8] = std::array::from_fn(|_| random.u32(..));
        // Plausible enough to get past decoding, and at times over mapped memory.
        garbage[0] %= (END >> 7) as u32;
        garbage[1] &= 0xc7ff_ff00;
        garbage[3] = garbage[3] & !(0x1f << 20) | 1 << 31 | random.choice([0, 9, 24, 27]).unwrap() << 20;
        garbage[2] &= random.choice([0x3f_c03f, 0x3f_c03f, 0x3_ffff]).unwrap();
        garbage[4] &= 0x3_0003;
        kit.try_probe(&format!("v_cmpx_ne_u32 0, v3; {LOAD}"), &garbage, [0; 4])
            .unwrap_or_else(|fault| panic!("{garbage:x?}: {fault}"));
    }
}

#[test]
fn a_table_too_large_to_push_is_indexed_at_run_time() {
    const INDEXED: &str = "v_readfirstlane_b32 s2, v3; s_and_b32 s2, s2, 63; s_lshl_b32 s2, s2, 5
        s_load_dwordx8 s[8:15], s[0:1], s2; s_waitcnt lgkmcnt(0)";
    let mut kit = Kit::new();
    let pictures = (0..40).map(|n| Picture { tiling: 0, ..Picture::new(FIRST + 256 * n, R32_UINT, 1, 1) });
    let mut table: Vec<_> = pictures.flat_map(|picture| picture.words(Generation::Gfx10_3)).collect();
    table.resize(64 * 8, 0);
    (0..40).for_each(|n| kit.rig.write(FIRST + 256 * u64::from(n), &[100 + n]).unwrap());
    for (entry, expected) in [(0, 100), (17, 117), (39, 139), (50, 0)] {
        assert_eq!(kit.try_probe(&format!("{INDEXED}; {LOAD}"), &table, [0, 0, 0, entry]).unwrap()[0], expected);
    }
}

#[test]
fn a_descriptor_is_followed_through_vector_registers_and_the_loop_that_reads_it_back() {
    let lines = |line: fn(u32) -> String| (0..8).map(line).collect::<Vec<_>>().join("\n");
    let (copy, read) = (
        lines(|n| format!("v_mov_b32 v{}, s{}", 8 + n, 8 + n)),
        lines(|n| format!("v_readfirstlane_b32 s{}, v{}", 8 + n, 8 + n)),
    );
    let source = format!(
        "v_cmpx_ne_u32 0, v3\n{copy}\ns_mov_b64 s[32:33], exec
        again:\n{read}
        v_cmp_eq_u32 vcc, s8, v8; s_and_saveexec_b64 s[30:31], vcc; {LOAD}
        s_xor_b64 exec, exec, s[30:31]; s_cbranch_execnz again; s_mov_b64 exec, s[32:33]"
    );
    let mut kit = Kit::new();
    kit.rig.write(FIRST, &[77]).unwrap();
    let picture = Picture { tiling: 0, ..Picture::new(FIRST, R32_UINT, 1, 1) }.words(kit.generation());
    let source = format!("v_mbcnt_lo_u32_b32 v3, -1, 0; v_sub_nc_u32 v3, 5, v3\n{source}");
    assert_eq!(kit.try_probe(&source, &picture, [0; 4]).unwrap()[0], 77);
}

#[test]
fn a_descriptor_is_followed_through_the_lanes_that_it_waits_in_while_a_loop_spills_others() {
    let lines = |line: fn(u32) -> String| (0..8).map(line).collect::<Vec<_>>().join("\n");
    let spill = lines(|n| format!("v_writelane_b32 v20, s{}, {n}; s_mov_b32 s{}, 0", 8 + n, 8 + n));
    let reload = lines(|n| format!("v_readlane_b32 s{}, v20, {n}", 8 + n));
    let round = "v_writelane_b32 v20, s8, 40; s_add_u32 s8, s8, 1; s_cmp_lt_u32 s8, 3; s_cbranch_scc1 again";
    let mut kit = Kit::new();
    kit.rig.write(FIRST, &[77]).unwrap();
    let picture = Picture { tiling: 0, ..Picture::new(FIRST, R32_UINT, 1, 1) }.words(kit.generation());
    assert_eq!(kit.try_probe(&format!("{spill}\nagain:\n{round}\n{reload}\n{LOAD}"), &picture, [0; 4]).unwrap()[0], 77);
}

#[test]
fn large_dispatches_do_not_share_a_host_submission() {
    let submissions = |groups| {
        let mut kit = Kit::new();
        let long = format!(
            "v_cmpx_eq_u32 99, v0; {} buffer_store_dword v0, off, s[4:7], 0",
            "v_mul_lo_u32 v0, v0, v0;".repeat(200)
        );
        for _ in 0..3 {
            kit.dispatch(&long, &[], groups);
        }
        kit.run().unwrap();
        kit.host.unwrap().statistics().submissions
    };
    assert!(submissions([1024, 512, 1]) >= submissions([1; 3]) + 2);
}
