//! What a draw's preparation finds, and what it refuses.

use cp::memory::Span;
use cp::registers::*;

use super::scene::{DEPTH, EXPORT, FETCH, SPARE, STENCIL, Scene, TARGET, VERTEX_PROGRAM, at, cover, primitive, rows};

#[test]
fn a_draw_writes_only_the_targets_that_it_has_on() {
    use DB_DEPTH_CONTROL::*;
    let [color, depth, stencil] = [TARGET, DEPTH, STENCIL].map(|address| Span::new(address, 4));
    let written = |target_mask, control| {
        let mut scene = Scene::new();
        scene
            .with_depth()
            .set(CB_TARGET_MASK, target_mask)
            .set(DB_DEPTH_CONTROL, control)
            .set(DB_STENCIL_CONTROL, 0x30);
        scene.draw(primitive::TRIANGLES, &cover(0.5, 1.0));
        let spans = scene.rig.spans(&scene.stream);
        [color, depth, stencil].map(|span| !spans.disjoint_from(span))
    };
    assert_eq!(written(0xf, Z_ENABLE.mask()), [true, false, false]);
    assert_eq!(written(0, Z_ENABLE.mask() | Z_WRITE_ENABLE.mask()), [false, true, false]);
    assert_eq!(written(0, STENCIL_ENABLE.mask()), [false, false, true]);
}

#[test]
fn garbage_in_targets_that_a_draw_leaves_alone_is_harmless() {
    let mut scene = Scene::new();
    scene.stream.set(CB_COLOR_BASE.at(1), &[u32::MAX; 14]).set(DB_Z_INFO, &[u32::MAX; 6]);
    assert_eq!(scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0)).picture(), rows("11111111"));
}

#[test]
fn impossible_state_is_a_fault_that_names_its_register() {
    let blend = CB_BLEND_CONTROL::ENABLE.mask() | CB_BLEND_CONTROL::COLOR_SRCBLEND.of(31);
    for (register, value) in [(VGT_PRIMITIVE_TYPE, 63), (CB_BLEND_CONTROL, blend), (SPI_SHADER_COL_FORMAT, 15)] {
        let mut scene = Scene::new();
        scene.vertices(primitive::TRIANGLES, &cover(0.5, 1.0)).set(register, value).stream.draw(3);
        let message = scene.run().unwrap_err().to_string();
        assert!(message.contains(&register.to_string()), "{message}");
    }
}

#[test]
fn a_draw_past_the_limit_on_vertices_is_refused() {
    let mut scene = Scene::new();
    scene.vertices(primitive::TRIANGLES, &cover(0.5, 1.0)).set(VGT_NUM_INSTANCES, u32::MAX).stream.draw(3);
    assert!(scene.run().unwrap_err().to_string().contains("exceeds the limit"));
}

#[test]
fn draws_that_share_their_buffers_each_get_their_own_user_data_and_indices() {
    let mut scene = Scene::new();
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}\nv_mov_b32 v8, s4{EXPORT}"));
    let strip: [_; 10] = std::array::from_fn(|n| at((n / 2 * 2) as f32, (n % 2 * 8) as f32, 0.0));
    scene.rig.write(SPARE, &std::array::from_fn::<_, 10, _>(|n| n as u32)).unwrap();
    scene.set(VGT_INDEX_TYPE, 1).vertices(primitive::STRIP, &strip);
    for column in 0..4u8 {
        scene.set(SPI_SHADER_USER_DATA_VS.at(4), f32::from(column + 1).to_bits());
        scene.stream.draw_indexed(SPARE + 8 * u64::from(column), 4);
    }
    assert_eq!(scene.picture(), rows("11223344"));
}
