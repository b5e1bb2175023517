//! Triangles that are drawn as lines or points.

use cp::registers::PA_SU_SC_MODE_CNTL::*;
use cp::registers::*;

use super::scene::{EXPORT, FETCH, SPARE, Scene, VERTEX_PROGRAM, Vertex, at, primitive};

const POINTS: u32 = 0;
const LINES: u32 = 1;
const SOLID: u32 = 2;

fn filling(front: u32, back: u32) -> u32 {
    POLY_MODE.of(1) | POLYMODE_FRONT_PTYPE.of(front) | POLYMODE_BACK_PTYPE.of(back)
}

/// The corners of a square, clockwise.
fn square() -> [Vertex; 4] {
    [[1.5, 1.5], [6.5, 1.5], [6.5, 6.5], [1.5, 6.5]].map(|[x, y]| at(x, y, 1.0))
}

#[test]
fn the_edges_inside_quads_and_polygons_are_not_drawn() {
    let [a, b, c, d] = square();
    let shapes = [
        (primitive::QUADS, vec![a, b, c, d]),
        (primitive::QUAD_STRIP, vec![a, b, d, c]),
        (primitive::POLYGON, vec![a, b, at(6.5, 4.5, 1.0), c, d]),
    ];
    let mut scene = Scene::new();
    for (shape, vertices) in shapes {
        for provoking in [0, PROVOKING_VTX_LAST.mask()] {
            scene.clear().set(PA_SU_SC_MODE_CNTL, filling(LINES, LINES) | provoking);
            let picture = scene.draw(shape, &vertices).picture();
            assert_eq!(picture[2..6], [".1....1."; 4], "{shape} {provoking:#x}");
            assert_eq!([&picture[1][2..6], &picture[6][2..6]], ["1111"; 2], "{shape} {provoking:#x}");
        }
    }
}

#[test]
fn a_vertex_may_hide_the_edge_that_it_begins_or_its_own_point() {
    let mut scene = Scene::new();
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}\n v_cvt_u32_f32 v1, v9\n exp pos1 off, v1, off, off{EXPORT}"));
    let control = PA_CL_VS_OUT_CNTL::VS_OUT_MISC_VEC_ENA.mask() | PA_CL_VS_OUT_CNTL::USE_VTX_EDGE_FLAG.mask();
    scene.set(PA_CL_VS_OUT_CNTL, control).set(PA_SU_POINT_SIZE, 0x8_0008);
    let triangle: [_; 3] = std::array::from_fn(|n| Vertex(square()[n].0, 0.5, [1.0, f32::from(n != 1)]));
    let lines = scene.set(PA_SU_SC_MODE_CNTL, filling(LINES, LINES)).draw(primitive::TRIANGLES, &triangle).picture();
    assert_eq!([&lines[1][2..6], &lines[3]], ["1111", "...1...."]);
    scene.clear().set(PA_SU_SC_MODE_CNTL, filling(POINTS, POINTS));
    let points = scene.draw(primitive::TRIANGLES, &triangle).picture();
    assert_eq!([&points[1], &points[6]], [".1......", "......1."]);
}

#[test]
fn each_face_has_its_own_polygon_mode() {
    let [a, b, c, d] = square();
    let mut scene = Scene::new();
    for (mode, row) in [(filling(LINES, SOLID), ".1.111.."), (filling(SOLID, LINES), ".111..1.")] {
        scene.clear().set(PA_SU_SC_MODE_CNTL, mode);
        assert_eq!(scene.draw(primitive::TRIANGLES, &[a, b, c, a, d, c]).picture()[3], row);
    }
}

#[test]
fn a_vertex_program_never_stores_once_for_each_face() {
    let mut scene = Scene::new();
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}\n buffer_atomic_add v0, off, s[4:7], 0{EXPORT}"));
    scene.stream.set(SPI_SHADER_USER_DATA_VS.at(4), &[SPARE as u32, 0, 4, 0x3101_6fac]);
    scene.set(PA_SU_SC_MODE_CNTL, filling(LINES, SOLID)).draw(primitive::TRIANGLES, &square()[..3]);
    assert!(scene.run().unwrap_err().to_string().contains("several passes"));
    assert_eq!(scene.rig.read(SPARE), Ok([0]));
}
