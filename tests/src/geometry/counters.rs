//! The counters that drivers compile into vertex programs, which must not cost each draw a barrier.

use cp::memory::Span;
use cp::registers::*;

use crate::draws::scene::{EXPORT, FETCH, SPARE, Scene, VERTEX_PROGRAM, cover, primitive};

const DRAWS: u32 = 20;
const SWITCH: Register = SPI_SHADER_USER_DATA_VS.at(8);

/// Each vertex runs `update` on the dword at [`SPARE`], with a one in v1, if bit 1 of s8 is set.
fn counting(update: &str) -> Scene {
    let mut scene = Scene::new();
    let count = format!("s_and_b32 s9, s8, 2\n s_cbranch_scc0 skip\n v_mov_b32 v1, 1\n {update}\n skip:");
    scene.program(VERTEX_PROGRAM, &format!("{count}{FETCH}{EXPORT}"));
    scene.set(SPI_SHADER_PGM_RSRC2_VS, SPI_SHADER_PGM_RSRC2_VS::USER_SGPR.of(9));
    let counter = super::buffer(&scene, SPARE, 0, 8);
    scene.stream.set(SPI_SHADER_USER_DATA_VS.at(4), &counter);
    scene.vertices(primitive::TRIANGLES, &cover(0.5, 1.0)).stream.draw(3);
    scene.rig.slice_after(1 << 20);
    scene
}

/// Runs some draws, and gives how many passes they took and the counter.
fn draw(scene: &mut Scene, switch: u32) -> (u64, u32) {
    scene.run().unwrap();
    let before = scene.backend.statistics().passes;
    scene.set(SWITCH, switch);
    for _ in 0..DRAWS {
        scene.stream.draw(3);
    }
    scene.run().unwrap();
    (scene.backend.statistics().passes - before, scene.rig.read::<1>(SPARE).unwrap()[0])
}

#[test]
fn a_store_that_user_data_switches_off_is_no_write() {
    for (switch, is_on) in [(1, false), (2, true)] {
        let mut scene = counting("buffer_store_dword v1, off, s[4:7], 0");
        scene.set(SWITCH, switch).stream.draw(3);
        assert_eq!(scene.rig.spans(&scene.stream).covers(Span::new(SPARE, 4)), is_on);
        assert_eq!(draw(&mut scene, switch), if is_on { (DRAWS.into(), 1) } else { (1, 0) });
    }
}

#[test]
fn additions_whose_results_are_not_used_need_no_order() {
    assert_eq!(draw(&mut counting("buffer_atomic_add v1, off, s[4:7], 0"), 2), (1, 3 * DRAWS));
    let used = "buffer_atomic_add v1, off, s[4:7], 0 glc\n s_waitcnt vmcnt(0)\n v_lshrrev_b32 v1, 31, v1\n v_add_nc_u32 v0, v0, v1";
    assert_eq!(draw(&mut counting(used), 2), (DRAWS.into(), 3 * DRAWS));
}

#[test]
fn a_copy_between_additions_sees_those_before_it() {
    let mut scene = counting("buffer_atomic_add v1, off, s[4:7], 0");
    scene.set(SWITCH, 2).stream.draw(3).draw(3).copy(SPARE + 16, SPARE, 4).draw(3);
    scene.run().unwrap();
    assert_eq!(scene.rig.read::<5>(SPARE).unwrap(), [9, 0, 0, 0, 6]);
}
