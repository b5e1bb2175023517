//! From vertices to primitives.

use cp::packet::{DRAW_INDEX_2, DRAW_INDIRECT, DRAW_INDIRECT_MULTI, INDEX_BASE, INDEX_BUFFER_SIZE, Kind, SET_BASE};
use cp::registers::*;

use super::scene::{EXPORT, FETCH, SPARE, Scene, VERTEX_PROGRAM, Vertex, at, cover, primitive, rows};

const PROVOKING_LAST: u32 = PA_SU_SC_MODE_CNTL::PROVOKING_VTX_LAST.mask();

/// Two columns, each four pixels wide, as the corners of a strip. The values count from 1.
fn columns() -> [Vertex; 6] {
    std::array::from_fn(|n| at((n / 2 * 4) as f32, (n % 2 * 8) as f32, n as f32 + 1.0))
}

#[test]
fn a_rectangle_gets_its_fourth_corner_whichever_is_missing() {
    let corners = [[1.0, 2.0], [7.0, 2.0], [7.0, 6.0], [1.0, 6.0]].map(|place| Vertex(place, 0.5, place));
    let mut scene = Scene::new();
    for order in [[0, 1, 3], [0, 1, 2], [3, 1, 2], [2, 3, 0]] {
        scene.draw(primitive::RECTANGLES, &cover(0.5, 0.0)).smooth();
        let pixels = scene.draw(primitive::RECTANGLES, &order.map(|n| corners[n])).pixels();
        for (x, y) in (0..8).flat_map(|x| (0..8).map(move |y| (x, y))) {
            let expected =
                if (1..7).contains(&x) && (2..6).contains(&y) { [x as f32 + 0.5, y as f32 + 0.5] } else { [0.0; 2] };
            let is_near = (0..2).all(|n| (pixels[y][x][n] - expected[n]).abs() < 1e-3);
            assert!(is_near, "corners {order:?}: pixel {x}, {y} is {:?}", pixels[y][x]);
        }
    }
}

#[test]
fn rectangles_are_never_culled() {
    let both_faces = PA_SU_SC_MODE_CNTL::CULL_FRONT.mask() | PA_SU_SC_MODE_CNTL::CULL_BACK.mask();
    let picture =
        Scene::new().set(PA_SU_SC_MODE_CNTL, both_faces).draw(primitive::RECTANGLES, &cover(0.5, 3.0)).picture();
    assert_eq!(picture, rows("33333333"));
}

#[test]
fn both_halves_of_a_quad_take_its_provoking_vertex() {
    let quads = [0, 1, 3, 2, 2, 3, 5, 4].map(|n| columns()[n]);
    let mut scene = Scene::new();
    assert_eq!(scene.draw(primitive::QUADS, &quads).picture(), rows("11113333"));
    assert_eq!(scene.draw(primitive::QUAD_STRIP, &columns()).picture(), rows("11113333"));
    scene.set(PA_SU_SC_MODE_CNTL, PROVOKING_LAST);
    assert_eq!(scene.draw(primitive::QUADS, &quads).picture(), rows("33335555"));
    assert_eq!(scene.draw(primitive::QUAD_STRIP, &columns()).picture(), rows("44446666"));
}

#[test]
fn a_polygon_takes_its_first_vertex_under_either_convention() {
    let polygon = [2, 4, 5, 3, 1, 0].map(|n| columns()[n]);
    for mode in [0, PROVOKING_LAST] {
        assert_eq!(
            Scene::new().set(PA_SU_SC_MODE_CNTL, mode).draw(primitive::POLYGON, &polygon).picture(),
            rows("33333333")
        );
    }
}

#[test]
fn a_line_loop_returns_to_its_start() {
    let corners = [at(1.5, 1.5, 1.0), at(6.5, 1.5, 2.0), at(6.5, 6.5, 3.0), at(1.5, 6.5, 4.0)];
    assert_eq!(Scene::new().draw(primitive::LINE_LOOP, &corners).picture()[4], ".4....2.");
}

#[test]
fn indices_of_every_size_restart_at_any_value() {
    for (index_type, bytes, restart) in [(2, 1, 0xff), (0, 2, 0xffff), (1, 4, u32::MAX), (0, 2, 7)] {
        let mut scene = Scene::new();
        let indices = [2, 3, 4, 5, restart, 0, 1, restart, 0, 0, 0, 0];
        let packed: Vec<u8> = indices.iter().flat_map(|index| index.to_le_bytes()[..bytes].to_vec()).collect();
        scene.rig.write(SPARE, &bytemuck::pod_collect_to_vec(&packed)).unwrap();
        scene
            .set(VGT_INDEX_TYPE, index_type)
            .set(VGT_MULTI_PRIM_IB_RESET_INDX, restart)
            .set(GE_MULTI_PRIM_IB_RESET_EN, 1);
        scene.vertices(primitive::STRIP, &columns().map(|Vertex(place, ..)| at(place[0], place[1], 1.0)));
        scene.stream.draw_indexed(SPARE, 8);
        assert_eq!(scene.picture(), rows("....1111"), "{bytes} bytes, restarting at {restart:#x}");
    }
}

#[test]
fn indices_past_the_end_of_their_buffer_are_zero() {
    let mut scene = Scene::new();
    scene.rig.write(SPARE, &[1, 2, 3]).unwrap();
    let vertices = [at(0.0, 0.0, 1.0), at(16.0, 0.0, 2.0), at(0.0, 16.0, 3.0), at(16.0, 16.0, 4.0)];
    scene.set(VGT_INDEX_TYPE, 1).vertices(primitive::TRIANGLES, &vertices);
    let fields = [(DRAW_INDEX_2::MAX_SIZE, 2), (DRAW_INDEX_2::ADDRESS, SPARE), (DRAW_INDEX_2::INDICES, 3)];
    scene.stream.packet(Kind::DRAW_INDEX_2, &fields, &[]);
    assert_eq!(scene.picture(), rows("22222222"));
}

#[test]
fn an_indirect_draw_finds_its_indices_anywhere_and_may_not_show_those_past_them() {
    let mut scene = Scene::new();
    let (arguments, indices) = (SPARE, SPARE + 0x124);
    scene.rig.write(arguments, &[4, 1, 1, 0, 0]).unwrap();
    scene.rig.write(indices, &[9, 2, 3, 4, 5, 0, 1]).unwrap();
    scene
        .set(VGT_INDEX_TYPE, 1)
        .vertices(primitive::STRIP, &columns().map(|Vertex(place, ..)| at(place[0], place[1], 1.0)));
    draw_indirect(&mut scene, arguments, indices, 5);
    assert_eq!(scene.picture(), rows("....1111"));

    // A list that has one index of its last triangle loses nothing, and a strip always loses a triangle.
    scene.rig.write(arguments, &[600]).unwrap();
    draw_indirect(scene.set(VGT_PRIMITIVE_TYPE, primitive::TRIANGLES), arguments, indices, 5);
    scene.run().unwrap();
    draw_indirect(scene.set(VGT_PRIMITIVE_TYPE, primitive::STRIP), arguments, indices, 5);
    assert!(scene.run().unwrap_err().to_string().contains("past its buffer"));
}

#[test]
fn an_indirect_draw_restarts_its_strips() {
    let mut scene = Scene::new();
    scene.rig.write(SPARE, &[7, 1, 0, 0, 0]).unwrap();
    scene.rig.write(SPARE + 0x100, &[0, 1, u32::MAX, 2, 3, 4, 5]).unwrap();
    scene.set(VGT_INDEX_TYPE, 1).set(VGT_MULTI_PRIM_IB_RESET_INDX, u32::MAX).set(GE_MULTI_PRIM_IB_RESET_EN, 1);
    scene.vertices(primitive::STRIP, &columns().map(|Vertex(place, ..)| at(place[0], place[1], 1.0)));
    draw_indirect(&mut scene, SPARE, SPARE + 0x100, 7);
    assert_eq!(scene.picture(), rows("....1111"));
}

#[test]
fn an_indirect_draw_past_the_limit_on_vertices_is_a_fault() {
    let mut scene = Scene::new();
    scene.rig.write(SPARE, &[3, u32::MAX, 0, 0, 0]).unwrap();
    scene.vertices(primitive::STRIP, &columns());
    draw_indirect(&mut scene, SPARE, SPARE + 0x100, 3);
    assert!(scene.run().unwrap_err().to_string().contains("an indirect draw of this size"));
}

fn draw_indirect(scene: &mut Scene, arguments: u64, indices: u64, capacity: u32) {
    scene.stream.packet(Kind::SET_BASE, &[(SET_BASE::BASE_INDEX, 1), (SET_BASE::ADDRESS, arguments)], &[]);
    scene.stream.packet(Kind::INDEX_BASE, &[(INDEX_BASE::ADDRESS, indices)], &[]);
    scene.stream.packet(Kind::INDEX_BUFFER_SIZE, &[(INDEX_BUFFER_SIZE::INDICES, capacity.into())], &[]);
    scene.stream.packet(Kind::DRAW_INDEX_INDIRECT, &[], &[]);
}

#[test]
fn a_vertex_program_that_counts_its_lanes_counts_each_vertex_once() {
    let count = "s_bcnt1_i32_b64 s10, exec\n s_mov_b64 s[12:13], exec\n s_and_b64 exec, exec, 1\n v_mov_b32 v1, s10
                 buffer_atomic_add v1, off, s[4:7], 0\n s_mov_b64 exec, s[12:13]";
    let mut scene = Scene::new();
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}\n{count}{EXPORT}"));
    scene.stream.set(SPI_SHADER_USER_DATA_VS.at(4), &[SPARE as u32, 0, 4, 0x3101_6fac]);
    scene.draw(primitive::POINTS, &[at(1.5, 1.5, 1.0); 3]).run().unwrap();
    assert_eq!(scene.rig.read(SPARE), Ok([3]));
}

#[test]
fn a_staged_draw_takes_arguments_that_a_queued_copy_writes_without_a_conflict() {
    let base_vertex = SPI_SHADER_USER_DATA_VS.at(4).index() - 0x2c00;
    // The second program's descriptor depends on the base vertex, so its draw cannot be prepared ahead.
    for (rebase, unbounded) in [("v_add_nc_u32 v0, s4, v0", 0), ("s_lshl_b32 s5, s4, 5\n s_add_u32 s0, s0, s5", 1)] {
        let mut scene = Scene::new();
        let quad = |x: f32, value| [[x, 0.0], [x + 4.0, 0.0], [x + 4.0, 8.0], [x, 8.0]].map(|[x, y]| at(x, y, value));
        scene.program(VERTEX_PROGRAM, &format!("{rebase}{FETCH}{EXPORT}"));
        scene.vertices(primitive::QUADS, [quad(0.0, 1.0), quad(4.0, 2.0)].as_flattened());
        // The copy of bytes that are out of step is one that no preparation can foretell.
        scene.rig.write(SPARE + 0x100, &[4 << 8, 1 << 8, 4 << 8, 0, 0]).unwrap();
        scene.stream.copy(SPARE, SPARE + 0x101, 16);
        scene.stream.packet(Kind::SET_BASE, &[(SET_BASE::BASE_INDEX, 1), (SET_BASE::ADDRESS, SPARE)], &[]);
        scene.stream.packet(Kind::DRAW_INDIRECT, &[(DRAW_INDIRECT::BASE_VERTEX_REG, base_vertex.into())], &[]);
        assert_eq!(scene.picture(), rows("....2222"));
        assert_eq!(scene.rig.statistics().unbounded, unbounded);
    }
}

#[test]
fn a_count_in_memory_limits_only_its_own_draw() {
    // Triangles are drawn directly, and quads are staged.
    let corners = [[0.0, 0.0], [16.0, 0.0], [0.0, 16.0], [0.0, 16.0]].map(|[x, y]| at(x, y, 2.0));
    for (shape, vertices) in [(primitive::TRIANGLES, 3), (primitive::QUADS, 4)] {
        let mut scene = Scene::new();
        scene.vertices(primitive::TRIANGLES, &corners);
        scene.rig.write(SPARE, &[vertices, 1, 0, 0]).unwrap();
        scene.stream.packet(Kind::SET_BASE, &[(SET_BASE::BASE_INDEX, 1), (SET_BASE::ADDRESS, SPARE)], &[]);
        let none = [
            (DRAW_INDIRECT_MULTI::COUNT_INDIRECT_ENABLE, 1),
            (DRAW_INDIRECT_MULTI::COUNT, 1),
            (DRAW_INDIRECT_MULTI::COUNT_ADDRESS, SPARE + 8),
            (DRAW_INDIRECT_MULTI::STRIDE, 16),
        ];
        scene.stream.packet(Kind::DRAW_INDIRECT_MULTI, &none, &[]);
        scene.set(VGT_PRIMITIVE_TYPE, shape).stream.packet(Kind::DRAW_INDIRECT, &[], &[]);
        assert_eq!(scene.picture()[0], "22222222");
    }
}
