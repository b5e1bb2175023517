//! Occlusion counts.

use cp::packet::{EVENT_WRITE, Kind};
use cp::registers::*;

use super::scene::{SPARE, Scene, at, cover, primitive};

const VALID: u64 = 1 << 63;

pub fn sample(scene: &mut Scene, address: u64) {
    const ZPASS_DONE: u64 = 0x15;
    scene.stream.packet(Kind::EVENT_WRITE, &[(EVENT_WRITE::EVENT, ZPASS_DONE), (EVENT_WRITE::ADDRESS, address)], &[]);
}

/// The sum over the render backends of what passed between the two samples of a query.
pub fn result(scene: &Scene, address: u64) -> u64 {
    let pair =
        |backend: u32| bytemuck::cast::<_, [u64; 2]>(scene.rig.read::<4>(address + 16 * u64::from(backend)).unwrap());
    let pairs = (0..scene.rig.guest().render_backends).map(pair);
    pairs.inspect(|[start, end]| assert_eq!(start & end & VALID, VALID)).map(|[start, end]| end - start).sum()
}

#[test]
fn only_draws_that_count_add_to_a_query_across_submissions() {
    let counting = DB_COUNT_CONTROL::ZPASS_ENABLE.of(1);
    let mut scene = Scene::new();
    sample(&mut scene, SPARE);
    scene.set(DB_COUNT_CONTROL, counting).draw(primitive::RECTANGLES, &cover(0.5, 1.0));
    scene.set(DB_COUNT_CONTROL, 0).draw(primitive::RECTANGLES, &cover(0.5, 1.0)).run().unwrap();
    scene
        .set(DB_COUNT_CONTROL, counting)
        .draw(primitive::RECTANGLES, &[at(0.0, 0.0, 1.0), at(3.0, 0.0, 1.0), at(0.0, 2.0, 1.0)]);
    sample(&mut scene, SPARE + 8);
    scene.run().unwrap();
    assert_eq!(result(&scene, SPARE), 64 + 6);
}

#[test]
fn each_of_many_queries_in_one_pass_has_its_own_count() {
    const QUERIES: u64 = 40;
    let mut scene = Scene::new();
    scene.set(DB_COUNT_CONTROL, DB_COUNT_CONTROL::ZPASS_ENABLE.of(1));
    for query in 0..QUERIES {
        sample(&mut scene, SPARE + 256 * query);
        scene.draw(primitive::RECTANGLES, &[at(0.0, 0.0, 1.0), at((query % 8) as f32, 0.0, 1.0), at(0.0, 3.0, 1.0)]);
        sample(&mut scene, SPARE + 256 * query + 8);
    }
    scene.run().unwrap();
    for query in 0..QUERIES {
        assert_eq!(result(&scene, SPARE + 256 * query), query % 8 * 3, "query {query}");
    }
}

#[test]
fn a_draw_without_targets_counts_within_each_scissor() {
    let mut scene = Scene::new();
    scene.set(CB_TARGET_MASK, 0).set(DB_COUNT_CONTROL, DB_COUNT_CONTROL::ZPASS_ENABLE.of(1));
    sample(&mut scene, SPARE);
    for side in [2, 7] {
        scene.set(PA_SC_GENERIC_SCISSOR_BR, side << 16 | side).draw(primitive::RECTANGLES, &cover(0.5, 1.0));
    }
    sample(&mut scene, SPARE + 8);
    scene.run().unwrap();
    assert_eq!(result(&scene, SPARE), 4 + 49);
}

#[test]
fn pipeline_statistics_count_what_is_drawn_while_they_run() {
    use cp::draw::Statistic::*;
    let event = |scene: &mut Scene, event, address| {
        scene.stream.packet(Kind::EVENT_WRITE, &[(EVENT_WRITE::EVENT, event), (EVENT_WRITE::ADDRESS, address)], &[]);
    };
    let (start, stop, sample) = (0x19, 0x1a, 0x1e);
    let (indices, arguments) = (SPARE + 0x200, SPARE + 0x300);
    let mut scene = Scene::new();
    scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0));
    event(&mut scene, sample, SPARE);
    scene.set(VGT_NUM_INSTANCES, 2).draw(primitive::RECTANGLES, &cover(0.5, 1.0));
    event(&mut scene, stop, 0);
    scene.draw(primitive::RECTANGLES, &cover(0.5, 1.0));
    event(&mut scene, start, 0);

    // Two strips, of one triangle and of two.
    scene.rig.write(indices, &[0x1_0000, 0xffff_0002, 0x1_0000, 0x3_0002]).unwrap();
    scene.rig.write(arguments, &[8, 1, 0, 0, 0]).unwrap();
    scene.set(GE_MULTI_PRIM_IB_RESET_EN, 1).set(VGT_MULTI_PRIM_IB_RESET_INDX, 0xffff);
    scene.vertices(primitive::STRIP, &[at(0.0, 0.0, 1.0), at(4.0, 0.0, 1.0), at(0.0, 4.0, 1.0), at(4.0, 4.0, 1.0)]);
    scene.draw_indexed_indirect(indices, 8, arguments, &[]);
    event(&mut scene, sample, SPARE + 0x100);
    scene.run().unwrap();

    let [before, after] =
        [SPARE, SPARE + 0x100].map(|at| bytemuck::cast::<_, [u64; 11]>(scene.rig.read::<22>(at).unwrap()));
    let counted = |statistic| after[statistic as usize] - before[statistic as usize];
    assert_eq!([InputVertices, InputPrimitives, ClipperInputs].map(counted), [6 + 7, 2 + 3, 2 + 3]);
    assert_eq!([Patches, DomainThreads, GeometryThreads, EmittedPrimitives, ComputeThreads].map(counted), [0; 5]);
    assert!(counted(Pixels) >= 2 * 64 + 16, "{}", counted(Pixels));
}
