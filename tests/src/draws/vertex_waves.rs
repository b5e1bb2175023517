//! Vertex programs whose lanes work together.

use cp::Generation;
use cp::registers::*;

use super::scene::{EXPORT, FETCH, SPARE, Scene, VERTEX_PROGRAM, at, primitive};

#[test]
fn the_vertices_of_one_wave_exchange_through_a_buffer() {
    const VERTICES: u32 = 48;
    let exchange = "v_or_b32 v12, 0x100, v0\n buffer_store_dword v12, v0, s[4:7], 0 idxen\n v_sub_i32 v13, vcc, 47, v0
        s_waitcnt vmcnt(0)\n buffer_load_dword v12, v13, s[4:7], 0 idxen\n buffer_store_dword v12, v0, s[4:7], 0 idxen";
    let mut scene = Scene::of(Generation::Gfx7);
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}\n{exchange}{EXPORT}"));
    scene.stream.set(SPI_SHADER_USER_DATA_VS.at(4), &[SPARE as u32, 4 << 16, VERTICES, 0x2_7fac]);
    scene.draw(primitive::TRIANGLES, &[at(0.0, 0.0, 1.0); VERTICES as usize]).run().unwrap();
    let expected: [u32; VERTICES as usize] = std::array::from_fn(|vertex| 0x100 | (VERTICES - 1 - vertex as u32));
    assert_eq!(scene.rig.read(SPARE), Ok(expected));
}
