//! Index buffers and indirect arguments.

use cp::packet::Kind;
use cp::registers::*;

use super::scene::*;

/// Three vertices with no area, and then a triangle that covers the target.
fn hidden_then_covering(value: f32) -> [Vertex; 6] {
    [[0.0, 0.0], [0.0, 0.0], [0.0, 0.0], [0.0, 0.0], [16.0, 0.0], [0.0, 16.0]].map(|[x, y]| at(x, y, value))
}

#[test]
fn the_size_of_an_index_buffer_counts_from_the_draws_offset() {
    use cp::packet::DRAW_INDEX_OFFSET_2::*;
    let mut scene = Scene::new();
    scene.rig.write(SPARE, &[0, 0x3_0000, 0x5_0004]).unwrap();
    scene.vertices(primitive::TRIANGLES, &hidden_then_covering(1.0)).index_buffer(SPARE, 6);
    scene.stream.packet(Kind::DRAW_INDEX_OFFSET_2, &[(MAX_SIZE, 3), (FIRST, 3), (INDICES, 3)], &[]);
    assert_eq!(scene.picture(), rows("11111111"));
}

#[test]
fn an_indirect_draw_tells_a_register_its_first_index() {
    use cp::packet::DRAW_INDEX_INDIRECT::*;
    for enable in [1, 2] {
        let mut scene = Scene::new();
        scene.program(VERTEX_PROGRAM, &format!("v_add_nc_u32 v0, s5, v0{FETCH}{EXPORT}"));
        scene.rig.write(SPARE, &[0, 0, 0x2_0001, 0, 3, 1, 3, 0, 0]).unwrap();
        let register = SPI_SHADER_USER_DATA_VS.at(5).bank().unwrap().1.into();
        scene.vertices(primitive::TRIANGLES, &hidden_then_covering(1.0));
        scene.draw_indexed_indirect(SPARE, 6, SPARE + 16, &[(START_INDEX_REG, register), (START_INDEX_ENABLE, enable)]);
        assert_eq!(scene.picture(), rows("11111111"));
    }
}

#[test]
fn an_indirect_draw_leaves_its_number_of_instances_for_the_next() {
    use CB_BLEND_CONTROL::*;
    let mut scene = Scene::new();
    scene.rig.write(SPARE, &[0x4_0003, 5, 0, 0, 3, 3, 0, 0, 0]).unwrap();
    scene.set(CB_BLEND_CONTROL, ENABLE.mask() | COLOR_SRCBLEND.of(1) | COLOR_DESTBLEND.of(1));
    scene.vertices(primitive::TRIANGLES, &hidden_then_covering(1.0)).draw_indexed_indirect(SPARE, 3, SPARE + 16, &[]);
    scene.stream.draw(6);
    assert_eq!(scene.picture(), rows("66666666"));
}
