//! Lists of triangles that a primitive shader assembles: shared vertices, order and indirect arguments.

use cp::Backend;
use cp::packet::*;
use cp::registers::*;

use super::culling::{BASE_VERTEX, CULL, columns_of, culling};
use crate::draws::scene::{SPARE, Scene, Vertex, rows};

const INDICES: u64 = SPARE + 0x1000;

/// [`CULL`] for waves of 32 lanes, each of which must be a whole workgroup.
fn narrow_cull() -> String {
    let masks = [("s_mov_b64 exec", "s_mov_b32 exec_lo"), ("s[4:5]", "s4"), ("s[6:7]", "s6"), ("vcc", "vcc_lo")];
    let program = masks.iter().fold(CULL.to_owned(), |program, (wide, narrow)| program.replace(wide, narrow));
    // The assembler is set for wave64, so the instructions that name a mask are given as their words.
    program
        .replace("v_cmp_gt_u32 s4, s0, v2", ".long 0xd4c40004, 0x00020400")
        .replace("v_cmp_gt_u32 s6, s1, v2", ".long 0xd4c40006, 0x00020401")
        .replace("vcc_lo", "vcc")
}

fn set_indices(scene: &mut Scene, indices: &[u32], bytes: usize) {
    let mut raw: Vec<_> = indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(bytes)).collect();
    raw.resize(raw.len().next_multiple_of(4), 0);
    scene.rig.write(INDICES, &bytemuck::pod_collect_to_vec::<u8, u32>(&raw)).unwrap();
    scene.set(VGT_INDEX_TYPE, [2, 0, 0, 1][bytes - 1]);
}

/// Vertex `n` has the value `n + 1`, and is corner `n % 3` of a triangle that covers the target in every instance.
/// Those that begin a triangle to drop are the multiples of 21.
fn covers(mesh_shaders: bool, program: &str) -> Scene {
    let corners = [[-100.0, -10.0], [300.0, -10.0], [-100.0, 300.0]];
    let vertex =
        |n: u8| Vertex(corners[usize::from(n % 3)], 0.5, [f32::from(n) + 1.0, f32::from(n.is_multiple_of(21))]);
    culling(mesh_shaders, program, 3, &(0..255).map(vertex).collect::<Vec<_>>())
}

/// The vertices of random triangles, each of one of `spread` sets of three corners.
fn triangles(random: &mut fastrand::Rng, count: usize, spread: u32) -> Vec<[u32; 3]> {
    let mut triangle = |_| {
        let turn = random.u32(0..3);
        [0, 1, 2].map(|corner| 3 * random.u32(0..spread) + (corner + turn) % 3)
    };
    (0..count).map(&mut triangle).collect()
}

#[test]
fn every_triangle_is_drawn_once_with_its_own_vertices_however_many_it_shares() {
    use CB_BLEND_CONTROL::*;
    let mut random = fastrand::Rng::with_seed(21);
    let has_mesh_shaders = Scene::new().backend.mesh_limits().is_some();
    let paths = [(true, false), (false, false)].into_iter().chain(has_mesh_shaders.then_some((true, true)));
    for (mesh_shaders, is_narrow) in paths {
        let mut scene = covers(mesh_shaders, &if is_narrow { narrow_cull() } else { CULL.to_owned() });
        let stages = VGT_SHADER_STAGES_EN::PRIMGEN_EN.mask() | VGT_SHADER_STAGES_EN::GS_W32_EN.of(is_narrow.into());
        scene.set(VGT_SHADER_STAGES_EN, stages);
        scene.set(CB_BLEND_CONTROL, ENABLE.mask() | COLOR_SRCBLEND.of(1) | COLOR_DESTBLEND.of(1));
        for round in 0..48 {
            // Indices of four bytes lie either side of 2^24, and reach their vertices through the offset.
            let (bytes, bias) = [(2, 0), (4, (1 << 24) - 20), (2, 245)][round % 3];
            let (count, instances, last) = (random.usize(1..[4, 200][round / 3 % 2]), random.u32(1..20), round >= 24);
            let spread = [2, 9, 22, 85][round / 6 % 4];
            let triangles = triangles(&mut random, count, spread);
            let indices: Vec<_> = triangles.as_flattened().iter().map(|index| index + bias).collect();
            set_indices(scene.clear(), &indices, bytes);
            scene.set(GE_INDX_OFFSET, bias.wrapping_neg()).set(VGT_NUM_INSTANCES, instances);
            scene.set(PA_SU_SC_MODE_CNTL, PA_SU_SC_MODE_CNTL::PROVOKING_VTX_LAST.of(last.into()));
            scene.stream.draw_indexed(INDICES, indices.len() as u32);
            let drawn = triangles.iter().filter(|corners| corners[0] % 21 != 0);
            let sum = instances * drawn.map(|corners| corners[2 * usize::from(last)] + 1).sum::<u32>();
            let found = scene.pixels()[3][3][0];
            assert_eq!(found, sum as f32, "round {round}, mesh shaders {mesh_shaders}, wave32 {is_narrow}");
        }
    }
}

#[test]
fn the_last_triangle_of_a_list_is_drawn_last() {
    let mut random = fastrand::Rng::with_seed(4);
    for mesh_shaders in [true, false] {
        let mut scene = covers(mesh_shaders, CULL);
        for round in 0..24 {
            let count = random.usize(1..400);
            let triangles = triangles(&mut random, count, [6, 85][round % 2]);
            set_indices(scene.clear(), triangles.as_flattened(), 2);
            scene.stream.draw_indexed(INDICES, 3 * count as u32);
            let last = triangles.iter().rfind(|corners| corners[0] % 21 != 0).map_or(0, |corners| corners[0] + 1);
            assert_eq!(scene.pixels()[3][3][0], last as f32, "round {round}, mesh shaders {mesh_shaders}");
        }
    }
}

#[test]
fn a_multi_draw_takes_the_arguments_and_the_count_that_the_gpu_wrote() {
    use DRAW_INDEX_INDIRECT_MULTI::*;
    // The vertex is the sum of its index, the base vertex, the first instance and three times the draw's place.
    let bases = "s_mul_i32 s14, s14, 3\n s_add_u32 s13, s13, s14\n s_add_u32 s12, s12, s13\n";
    let word = |n: u64| u64::from(BASE_VERTEX.index() - 0x2c00) + n;
    for mesh_shaders in [true, false] {
        let mut scene = columns_of(mesh_shaders, &format!("{bases}{CULL}"));
        set_indices(&mut scene, &[0, 1, 2, 3, 4, 5], 2);
        // The second draws nothing, the fourth reads zeros past the indices, and the fifth is past the count.
        let draws = [[3, 1, 0, 0, 0], [3, 0, 0, 0, 0], [3, 2, 3, 0, 0], [9, 1, 3, 3, 6], [3, 1, 0, 0, 0]];
        let (written, read) = (SPARE, SPARE + 0x200);
        scene.rig.write(written, &[&[4], draws.as_flattened()].concat()).unwrap();
        scene.index_buffer(INDICES, 6).stream.copy(read, written, 104);
        scene.stream.packet(Kind::SET_BASE, &[(SET_BASE::BASE_INDEX, 1), (SET_BASE::ADDRESS, read + 4)], &[]);
        let registers = [(BASE_VERTEX_REG, word(0)), (BASE_INSTANCE_REG, word(1)), (DRAW_INDEX_REG, word(2))];
        let counts =
            [(DRAW_INDEX_ENABLE, 1), (COUNT_INDIRECT_ENABLE, 1), (COUNT_ADDRESS, read), (COUNT, 5), (STRIDE, 20)];
        scene.stream.packet(Kind::DRAW_INDEX_INDIRECT_MULTI, &[registers.as_slice(), &counts].concat(), &[]);
        scene.run().unwrap();
        let waits = scene.backend.mesh_limits().is_none();
        assert_eq!(scene.backend.statistics().fetches, u64::from(waits), "only compute needs the arguments read");
        assert_eq!(scene.picture(), rows("1..4.4.8"), "mesh shaders {mesh_shaders}");
    }
}

/// Draws without indices, with these arguments.
fn draw_indirect(scene: &mut Scene, arguments: [u32; 4]) {
    scene.rig.write(SPARE, &arguments).unwrap();
    scene.stream.packet(Kind::SET_BASE, &[(SET_BASE::BASE_INDEX, 1), (SET_BASE::ADDRESS, SPARE)], &[]);
    let base_vertex = u64::from(BASE_VERTEX.index() - 0x2c00);
    scene.stream.packet(Kind::DRAW_INDIRECT, &[(DRAW_INDIRECT::BASE_VERTEX_REG, base_vertex)], &[]);
}

#[test]
fn a_draw_with_more_groups_than_every_host_takes_in_a_row_draws_its_last() {
    const BEFORE: u32 = 3 << 16;
    let mut scene = columns_of(true, CULL);
    scene.set(
        VGT_GS_ONCHIP_CNTL,
        VGT_GS_ONCHIP_CNTL::ES_VERTS_PER_SUBGRP.of(3) | VGT_GS_ONCHIP_CNTL::GS_PRIMS_PER_SUBGRP.of(1),
    );
    // Only the last four triangles have vertices within the buffer.
    draw_indirect(&mut scene, [BEFORE + 9, 1, (BEFORE - 3).wrapping_neg(), 0]);
    assert_eq!(scene.picture(), rows("1234...."));
}

#[test]
fn an_endless_indirect_draw_is_a_fault_and_later_work_runs() {
    for mesh_shaders in [true, false] {
        let mut scene = columns_of(mesh_shaders, CULL);
        draw_indirect(&mut scene, [3000, u32::MAX, 0, 0]);
        scene.run().unwrap_err();
        draw_indirect(&mut scene, [3, 1, 3, 0]);
        assert_eq!(scene.picture(), rows(".2......"), "mesh shaders {mesh_shaders}");
    }
}

#[test]
fn the_distances_of_a_primitive_shader_clip_and_cull() {
    use PA_CL_VS_OUT_CNTL::*;
    // The first distance is negative in the top half of the target, and the second in the first two columns.
    let distances = "exp pos0 v12, v13, v14, v15\n v_add_f32 v3, 0xc0200000, v16\n exp pos1 v13, v3, off, off done";
    for mesh_shaders in [true, false] {
        let mut scene = columns_of(mesh_shaders, &CULL.replace("exp pos0 v12, v13, v14, v15 done", distances));
        scene.set(PA_CL_VS_OUT_CNTL, VS_OUT_CCDIST0_VEC_ENA.mask() | 1 | 1 << 9).stream.draw(24);
        let picture = scene.picture();
        assert_eq!([&picture[3], &picture[4]], ["........", "..345.78"], "mesh shaders {mesh_shaders}");
    }
}

#[test]
fn a_primitive_shader_samples_with_the_border_colours_of_graphics() {
    // A 2D image of one float, and a sampler that clamps to the first colour of the table.
    let descriptors = [SPARE as u32 >> 8, 22 << 20, 1 << 31, 9 << 28 | 0xfac, 0, 0, 0, 0, 6 | 6 << 3, 0, 0, 3 << 30];
    let moves: String = (20..).zip(descriptors).map(|(at, word)| format!("s_mov_b32 s{at}, {word:#x}\n")).collect();
    let sample = "v_mov_b32 v20, 4.0\n v_mov_b32 v21, 4.0
        image_sample_lz v16, v[20:21], s[20:27], s[28:31] dmask:1 dim:SQ_RSRC_IMG_2D\n s_waitcnt vmcnt(0)";
    for mesh_shaders in [true, false] {
        let mut scene = columns_of(mesh_shaders, &CULL.replace("exp pos0", &format!("{moves}{sample}\n exp pos0")));
        for (table, at, value) in [(TA_BC_BASE_ADDR, SPARE + 0x100, 7f32), (TA_CS_BC_BASE_ADDR, SPARE + 0x200, 9.0)] {
            scene.rig.write(at, &[value.to_bits(); 4]).unwrap();
            scene.set(table, (at >> 8) as u32);
        }
        scene.stream.draw(6);
        assert_eq!(scene.picture(), rows("77......"), "mesh shaders {mesh_shaders}");
    }
}
