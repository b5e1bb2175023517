//! A primitive shader whose lanes work together to drop some triangles.

use cp::Generation;
use cp::packet::*;
use cp::registers::*;
use host::HostOptions;

use crate::draws::scene::{EXPORT, FETCH, SPARE, Scene, VERTEX_PROGRAM, VERTICES, Vertex, primitive, rows};

/// Drops each triangle whose first vertex has a second value, which it reads through LDS. It adds s12 to vertex ids,
/// and moves each instance two pixels further right.
pub(super) const CULL: &str = "
    s_bfe_u32 s0, s2, 0x9000c
    s_bfe_u32 s1, s2, 0x90016
    s_lshl_b32 s1, s1, 12
    s_or_b32 m0, s1, s0
    s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)
    s_mov_b64 exec, -1
    v_mbcnt_lo_u32_b32 v2, -1, 0
    v_mbcnt_hi_u32_b32 v2, -1, v2
    s_and_b32 s0, s3, 0xff
    s_bfe_u32 s1, s3, 0x80008
    v_cmp_gt_u32 s[4:5], s0, v2
    v_cmp_gt_u32 s[6:7], s1, v2

    s_mov_b64 exec, s[4:5]
    v_add_nc_u32 v5, s12, v5
    buffer_load_dwordx4 v[12:15], v5, s[8:11], 0 idxen
    buffer_load_dwordx4 v[16:19], v5, s[8:11], 0 idxen offset:16
    s_waitcnt vmcnt(0)
    v_cvt_f32_u32 v3, v8
    v_fmac_f32 v12, 0.5, v3
    v_lshlrev_b32 v2, 2, v2
    ds_write_b32 v2, v17
    s_barrier

    s_mov_b64 exec, s[6:7]
    v_and_b32 v3, 0xffff, v0
    v_lshlrev_b32 v4, 2, v3
    ds_read_b32 v4, v4
    v_lshrrev_b32 v0, 16, v0
    v_lshl_or_b32 v3, v0, 10, v3
    v_and_b32 v1, 0xffff, v1
    v_lshl_or_b32 v3, v1, 20, v3
    s_waitcnt lgkmcnt(0)
    v_cmp_eq_u32 vcc, 0, v4
    v_bfrev_b32 v0, 1
    v_cndmask_b32 v3, v0, v3, vcc
    exp prim v3, off, off, off done

    s_mov_b64 exec, s[4:5]
    exp pos0 v12, v13, v14, v15 done
    exp param0 v16, v17, v18, v19
    s_endpgm";

pub(super) const BASE_VERTEX: Register = SPI_SHADER_USER_DATA_GS.at(4);

/// A scene that runs `program` as a mesh shader or as compute, with `lds` granules of LDS.
pub(super) fn culling(mesh_shaders: bool, program: &str, lds: u32, vertices: &[Vertex]) -> Scene {
    let mut options = HostOptions::default();
    options.mesh_shaders = mesh_shaders;
    let mut scene = Scene::with_options(Generation::Gfx10_3, options);
    scene.program(VERTEX_PROGRAM, program).vertices(primitive::TRIANGLES, vertices);
    let resources = SPI_SHADER_PGM_RSRC2_GS::USER_SGPR.of(7)
        | SPI_SHADER_PGM_RSRC2_GS::LDS_SIZE.of(lds)
        | SPI_SHADER_PGM_RSRC2_GS::ES_VGPR_COMP_CNT.of(3);
    let group = VGT_GS_ONCHIP_CNTL::ES_VERTS_PER_SUBGRP.of(64) | VGT_GS_ONCHIP_CNTL::GS_PRIMS_PER_SUBGRP.of(64);
    scene.set(VGT_SHADER_STAGES_EN, VGT_SHADER_STAGES_EN::PRIMGEN_EN.mask()).set(VGT_GS_ONCHIP_CNTL, group);
    scene.set(VGT_ESGS_RING_ITEMSIZE, 1).set(SPI_SHADER_PGM_LO_ES, (VERTEX_PROGRAM >> 8) as u32);
    scene.stream.set(SPI_SHADER_PGM_RSRC1_GS, &[7, resources]);
    let vertices = super::buffer(&scene, VERTICES, 32, vertices.len() as u32);
    scene.stream.set(SPI_SHADER_USER_DATA_GS, &vertices);
    scene
}

/// Column `n` of the target is triangle `n`, with the value `n + 1`. Column 5 is one to drop.
pub(super) fn columns_of(mesh_shaders: bool, program: &str) -> Scene {
    let triangle = |n: u8| {
        let x = f32::from(n);
        [[x, -100.0], [x + 1.0, -100.0], [x + 0.5, 400.0]].map(|place| Vertex(place, 0.5, [x + 1.0, f32::from(n == 5)]))
    };
    culling(mesh_shaders, program, 3, &(0..8).flat_map(triangle).collect::<Vec<_>>())
}

/// Runs a test of [`columns_of`] on both paths. A host without mesh shaders takes the second twice.
fn on_both_paths(test: impl Fn(&dyn Fn() -> Scene)) {
    [true, false].into_iter().for_each(|mesh_shaders| test(&|| columns_of(mesh_shaders, CULL)));
}

#[test]
fn a_hundred_short_draws_share_one_pass_and_their_barriers() {
    on_both_paths(|columns| {
        let mut scene = columns();
        scene.stream.draw(3);
        scene.run().unwrap();
        scene.rig.slice_after(8);
        let before = scene.backend.statistics();
        for draw in 0..100 {
            scene.set(BASE_VERTEX, draw % 7 * 3).stream.draw(3);
        }
        scene.run().unwrap();
        let after = scene.backend.statistics();
        assert_eq!(after.passes - before.passes, 1);
        assert!(after.barriers - before.barriers <= 2, "{after:?}");
        assert_eq!(scene.picture(), rows("12345.7."));
    });
}

#[test]
fn short_and_long_lists_draw_alike_with_any_indices_and_instances() {
    on_both_paths(|columns| {
        for (index_type, bytes) in [(2, 1), (0, 2), (1, 4)] {
            for triangles in [2, 23, 3000] {
                // Only the first and the last triangle have any area, and the others are made of vertex 0.
                let mut indices = vec![0u32; 3 * triangles];
                indices[..3].copy_from_slice(&[12, 13, 14]);
                indices[3 * triangles - 3..].copy_from_slice(&[3, 4, 5]);
                let mut raw = vec![0; bytes];
                raw.extend(indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(bytes)));
                raw.resize(raw.len().next_multiple_of(4), 0);
                let mut scene = columns();
                scene.rig.write(SPARE, &bytemuck::pod_collect_to_vec::<u8, u32>(&raw)).unwrap();
                scene.set(VGT_INDEX_TYPE, index_type).set(GE_INDX_OFFSET, 3).set(VGT_NUM_INSTANCES, 2);
                scene.stream.draw_indexed(SPARE + bytes as u64, indices.len() as u32);
                assert_eq!(scene.picture(), rows("..3.3..."), "{triangles} triangles with indices of {bytes} bytes");
            }
        }
    });
}

#[test]
fn each_draw_of_an_indirect_packet_has_its_own_base_vertex() {
    on_both_paths(|columns| {
        use DRAW_INDIRECT_MULTI::*;
        let mut scene = columns();
        // The third is too long for a short list. Its vertices past the buffer are zero, and draw nothing.
        let draws = [[3, 1, 0, 0], [6, 1, 12, 0], [15_000, 1, 21, 0], [3, 1, 6, 0]];
        scene.rig.write(SPARE, draws.as_flattened()).unwrap();
        scene.stream.packet(Kind::SET_BASE, &[(SET_BASE::BASE_INDEX, 1), (SET_BASE::ADDRESS, SPARE)], &[]);
        let base_vertex = u64::from(BASE_VERTEX.index() - 0x2c00);
        scene.stream.packet(
            Kind::DRAW_INDIRECT_MULTI,
            &[(BASE_VERTEX_REG, base_vertex), (COUNT, 4), (STRIDE, 16)],
            &[],
        );
        assert_eq!(scene.picture(), rows("1.3.5..8"));
    });
}

#[test]
fn a_short_draw_sees_vertices_that_a_copy_moved_after_the_draw_before() {
    on_both_paths(|columns| {
        let mut scene = columns();
        scene.stream.draw(3).copy(VERTICES, VERTICES + 3 * 96, 96).draw(3);
        assert_eq!(scene.picture(), rows("1..4...."));
    });
}

#[test]
fn frames_that_begin_with_a_plain_draw_reuse_the_scratch_memory() {
    on_both_paths(|columns| {
        let mut scene = columns();
        let plain = VERTEX_PROGRAM + 0x800;
        scene.program(plain, &format!("{FETCH}{EXPORT}")).set(SPI_SHADER_PGM_LO_VS, (plain >> 8) as u32);
        let mut frame = || {
            scene.set(VGT_SHADER_STAGES_EN, 0).stream.draw(3);
            scene.set(VGT_SHADER_STAGES_EN, VGT_SHADER_STAGES_EN::PRIMGEN_EN.mask()).stream.draw(12_000);
            scene.run().unwrap();
            scene.backend.statistics().device_bytes
        };
        let bytes: Vec<_> = (0..40).map(|_| frame()).collect();
        assert_eq!(bytes[39], bytes[3]);
    });
}
