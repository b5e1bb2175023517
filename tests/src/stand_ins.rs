//! Draws on a device that has been told to do without a feature, against the same draws with it.

use cp::Generation;
use cp::registers::*;
use doorbell::replay::Replay;
use doorbell::{BackendChoice, Cache, Config};
use host::{HostDevice, HostOptions};

use crate::draws::scene::{
    EXPORT, FETCH, PIXEL_PROGRAM, Scene, TARGET, VERTEX_PROGRAM, Vertex, cover, primitive, rows,
};

fn without(feature: &str) -> Scene {
    let device = HostDevice::open(None).unwrap().without(feature);
    Scene::on(device, Generation::Gfx10_3, HostOptions::default())
}

#[test]
fn a_triangle_is_culled_only_if_all_its_cull_distances_are_negative() {
    // The second of a vertex's values is its distance.
    let export = EXPORT.replace("v7 done", "v7\n exp pos1 v9, off, off, off done");
    let triangle = |distances: [f32; 3]| {
        let corners = [[0.0, 0.0], [16.0, 0.0], [0.0, 16.0]];
        [0, 1, 2].map(|corner| Vertex(corners[corner], 0.5, [1.0, distances[corner]]))
    };
    let mut scene = without("shaderCullDistance");
    scene.program(VERTEX_PROGRAM, &format!("{FETCH}{export}"));
    scene.set(PA_CL_VS_OUT_CNTL, PA_CL_VS_OUT_CNTL::VS_OUT_CCDIST0_VEC_ENA.mask() | 1 << 8);
    for (distances, row) in [([-1.0; 3], "........"), ([-1.0, 0.0, -9.0], "11111111"), ([2.0; 3], "11111111")] {
        scene.clear().draw(primitive::TRIANGLES, &triangle(distances));
        assert_eq!(scene.picture(), rows(row), "{distances:?}");
    }
}

#[test]
fn depth_from_a_pixel_program_is_clamped_while_its_primitive_is_clipped() {
    const ALWAYS: u32 = 7;
    let shade = "v_mov_b32 v0, 1.0\n exp mrtz v0, off, off, off\n exp mrt0 v0, v0, off, off done vm\n s_endpgm";
    let mut scene = without("depthClipEnable");
    scene.with_depth().program(PIXEL_PROGRAM, shade).set(SPI_SHADER_Z_FORMAT, 1);
    scene.set(DB_SHADER_CONTROL, DB_SHADER_CONTROL::Z_EXPORT_ENABLE.mask());
    let tested = DB_DEPTH_CONTROL::Z_ENABLE.mask() | DB_DEPTH_CONTROL::Z_WRITE_ENABLE.mask();
    scene.set(DB_DEPTH_CONTROL, tested | DB_DEPTH_CONTROL::ZFUNC.of(ALWAYS));
    scene.set(PA_CL_VPORT_ZSCALE, 0.5f32.to_bits()).set(PA_SC_VPORT_ZMIN, 0).set(PA_SC_VPORT_ZMAX, 0.5f32.to_bits());
    // Depth runs from -0.5 at the left to 1.5 at the right.
    let ramp = [([0.0, 0.0], -0.5), ([16.0, 0.0], 3.5), ([0.0, 16.0], -0.5)];
    scene.draw(primitive::TRIANGLES, &ramp.map(|(place, depth)| Vertex(place, depth, [1.0; 2])));
    assert_eq!(scene.picture(), rows("..1111.."));
    let depths: [u32; 1024] = scene.rig.read(crate::draws::scene::DEPTH).unwrap();
    assert_eq!(depths.into_iter().filter(|&bits| bits != 0).collect::<Vec<_>>(), [0.5f32.to_bits(); 32]);
}

#[test]
fn every_logic_operation_sees_what_earlier_primitives_of_its_draw_left() {
    const BYTES: u32 = CB_COLOR_INFO::FORMAT.of(10);
    const OLD: u32 = 0x0ff0_55cc;
    let mut scene = without("logicOp");
    let twice = [cover(0.5, 0.0); 2];
    let colors = [0xaa, 0x33, 0x3c, 0xff].map(|byte: u8| (f32::from(byte) / 255.0).to_bits());
    let moves: String = (0..).zip(colors).map(|(register, bits)| format!("v_mov_b32 v{register}, {bits}\n")).collect();
    scene.program(PIXEL_PROGRAM, &format!("{moves} exp mrt0 v0, v1, v2, v3 done vm\n s_endpgm"));
    scene.set(SPI_SHADER_COL_FORMAT, 9).set(CB_SHADER_MASK, 0xf).set(CB_COLOR_INFO, BYTES);
    let can_read_targets =
        !HostDevice::open(None).unwrap().without("logicOp").report().lacks("dynamicRenderingLocalRead");
    for table in (0..16).filter(|&table| table != 0xc) {
        let operate = |old: u32| {
            let bit = |at: u32| table >> (2 * (0xff3c_33aa_u32 >> at & 1) + (old >> at & 1)) & 1;
            (0..32).fold(0, |all, at| all | bit(at) << at)
        };
        scene.rig.write(TARGET, &[OLD]).unwrap();
        scene.set(CB_COLOR_CONTROL, CB_COLOR_CONTROL::ROP3.of(0x11 * table) | 0x10);
        let ran = scene.draw(primitive::RECTANGLES, twice.as_flattened()).run();
        if !can_read_targets {
            return assert!(ran.unwrap_err().to_string().contains("dynamicRenderingLocalRead"));
        }
        ran.unwrap();
        assert_eq!(scene.rig.read::<1>(TARGET).unwrap(), [operate(operate(OLD))], "{table:#x}");
    }
}

#[test]
fn what_has_no_stand_in_is_a_fault_that_names_the_feature() {
    let mut scene = without("provokingVertexLast");
    scene.set(PA_SU_SC_MODE_CNTL, PA_SU_SC_MODE_CNTL::PROVOKING_VTX_LAST.mask());
    let fault = scene.draw(primitive::TRIANGLES, &cover(0.5, 1.0)).run().unwrap_err().to_string();
    assert!(fault.contains("provokingVertexLast"), "{fault}");
}

#[test]
fn a_drivers_stores_to_samples_go_through_a_layer_for_each() {
    let capture = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/captures/gfx10.3/draw_multisample.pm4cap");
    let device = HostDevice::open(None).unwrap().without("shaderStorageImageMultisample");
    let mut config = Config::new(Generation::Gfx10_3);
    (config.backend, config.cache) = (BackendChoice::Device(device), Cache::Off);
    let (mut replay, mut checks) = (Replay::open(capture, config).unwrap(), 0);
    while let Some(checked) = replay.next_check().unwrap() {
        assert!(checked.passed(), "{}", checked.check.rule.name);
        checks += 1;
    }
    assert!(checks > 0);
}
