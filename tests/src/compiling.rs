//! What is compiled, how often, and how much of it is kept.

mod journal;

use cp::memory::Span;
use cp::registers::*;
use cp::{Generation, PrepareMode, Settings};
use host::{HostDevice, HostOptions};

use crate::draws::scene::{PIXEL_PROGRAM, Scene, cover, primitive, rows};
use crate::ordering::machine::{DATA, Machine, Program};

/// Increments the first dword of a buffer that starts `offset` bytes past an aligned address.
fn increment_at(machine: &Machine, offset: u64) {
    let (from, to) = (Span::new(DATA + offset, 64), Span::new(DATA + 0x1000 + offset, 64));
    machine.write(from.start.get(), &[offset as u32]).unwrap();
    let mut stream = machine.stream();
    Program::Increment.bind(&mut stream, from, to).dispatch([1; 3]);
    machine.run(&stream).unwrap();
    assert_eq!(machine.value(to), offset as u32 + 1);
}

#[test]
fn a_program_whose_buffers_move_by_a_dword_is_compiled_twice_at_most() {
    let machine = Machine::new();
    (0..8).for_each(|step| increment_at(&machine, 4 * step));
    let counts = machine.backend.compile_statistics();
    assert_eq!((counts.translations, counts.pipelines), (2, 2));
}

#[test]
fn the_general_variant_is_ready_before_a_buffer_loses_its_alignment() {
    let machine = Machine::with(|options| options.compile_in_background = Some(true));
    increment_at(&machine, 0);
    machine.backend.finish_compiling();
    let before = machine.backend.compile_statistics();
    increment_at(&machine, 4);
    let after = machine.backend.compile_statistics();
    assert_eq!((after.translations, after.pipelines), (before.translations, before.pipelines));
}

/// Draws `value` with a pixel program of its own.
fn draw_constant(scene: &mut Scene, value: f32) {
    let shade = format!("v_mov_b32 v0, {}\n exp mrt0 v0, v0, off, off done vm\n s_endpgm", value.to_bits());
    scene.program(PIXEL_PROGRAM, &shade).draw(primitive::RECTANGLES, &cover(0.5, 0.0));
}

#[test]
fn new_blending_compiles_no_shader_again_and_an_optimised_pipeline_draws_the_same() {
    use CB_BLEND_CONTROL::*;
    let mut options = HostOptions::default();
    options.compile_in_background = Some(true);
    let mut scene = Scene::with_options(Generation::Gfx10_3, options);
    draw_constant(&mut scene, 2.0);
    assert_eq!(scene.picture(), rows("22222222"));
    scene.backend.finish_compiling();
    let before = scene.backend.compile_statistics();

    let adding = ENABLE.mask() | COLOR_SRCBLEND.of(1) | COLOR_DESTBLEND.of(1);
    for sum in ["44444444", "66666666"] {
        scene.set(CB_BLEND_CONTROL, adding).draw(primitive::RECTANGLES, &cover(0.5, 0.0));
        assert_eq!(scene.picture(), rows(sum));
        scene.backend.finish_compiling();
    }
    let after = scene.backend.compile_statistics();
    assert!(after.pipelines > before.pipelines);
    assert_eq!((after.translations, after.libraries), (before.translations, before.libraries));
    if !HostDevice::open(None).unwrap().report().lacks("graphicsPipelineLibraryFastLinking") {
        assert!(before.libraries > 0 && after.optimised > before.optimised, "{before:?} {after:?}");
    }
}

#[test]
fn endless_new_programs_stay_within_the_budget_and_one_that_was_dropped_comes_back() {
    const PROGRAMS: u32 = 48;
    let mut scene = Scene::new();
    draw_constant(&mut scene, 1.0);
    scene.run().unwrap();
    let mut options = HostOptions::default();
    options.program_budget = 8 * scene.backend.compile_statistics().bytes;
    let budget = options.program_budget;

    let mut scene = Scene::with_options(Generation::Gfx10_3, options);
    for value in (1..=PROGRAMS).chain([1]) {
        draw_constant(&mut scene, value as f32);
        assert_eq!(scene.pixels()[0][0][0], value as f32);
        scene.backend.finish_compiling();
        assert!(scene.backend.compile_statistics().bytes <= budget);
    }
    assert!(scene.backend.compile_statistics().pipelines > PROGRAMS.into());
}

/// The compiler is held up by a cached file that is really a pipe.
#[cfg(unix)]
#[test]
fn a_result_can_be_read_back_while_a_program_is_being_compiled() {
    let cache = tempfile::tempdir().unwrap();
    let with_cache = || {
        Machine::with(|options| {
            (options.cache_folder, options.compile_in_background) = (Some(cache.path().into()), Some(false))
        })
    };
    increment_at(&with_cache(), 0);
    let files = std::fs::read_dir(cache.path().join("compiled")).unwrap().map(|entry| entry.unwrap().path());
    let [shader] = &Vec::from_iter(files.filter(|path| path.to_string_lossy().contains("shader-")))[..] else {
        panic!()
    };
    std::fs::remove_file(shader).unwrap();
    assert!(std::process::Command::new("mkfifo").arg(shader).status().unwrap().success());

    let (machine, filled) = (&with_cache(), Span::new(DATA + 0x8_0000, 0x1_0000));
    machine.set_settings(Settings { prepare: PrepareMode::Serial, ..machine.settings() });
    machine.run(machine.stream().fill(filled.start.get(), 7, filled.len() as u32)).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| increment_at(machine, 0));
        // This returns once the compiler has opened the other end.
        let pipe = std::fs::File::options().write(true).open(shader).unwrap();
        let (sender, result) = std::sync::mpsc::channel();
        scope.spawn(move || sender.send((machine.value(filled), machine.backend.statistics().fetches > 0)));
        let read = result.recv_timeout(std::time::Duration::from_secs(60));
        drop(pipe);
        assert_eq!(read, Ok((7, true)));
    });
}

#[test]
fn only_a_scenes_uncounted_draw_is_skipped_and_only_until_its_pipeline_is_ready() {
    let mut options = HostOptions::default();
    options.skip_uncompiled_draws = true;
    let mut scene = Scene::with_options(Generation::Gfx10_3, options);
    scene.with_depth().set(
        DB_DEPTH_CONTROL,
        DB_DEPTH_CONTROL::Z_ENABLE.mask() | DB_DEPTH_CONTROL::Z_WRITE_ENABLE.mask() | DB_DEPTH_CONTROL::ZFUNC.of(7),
    );
    // Each value has a program of its own.
    let skips = |scene: &mut Scene, value: u32| {
        let before = scene.backend.statistics().skipped_draws;
        let long = "v_sin_f32 v3, v3\n".repeat(300);
        scene.program(PIXEL_PROGRAM, &format!("v_mov_b32 v2, {value}.0\n v_interp_mov_f32 v3, p0, attr0.x\n {long} exp mrt0 v2, v3, off, off done vm\n s_endpgm"));
        scene.draw(primitive::RECTANGLES, &cover(0.5, 0.0)).run().unwrap();
        scene.backend.statistics().skipped_draws - before
    };
    assert_eq!((0..4).map(|_| skips(&mut scene, 1)).sum::<u64>(), 0);
    // Looking ahead may now and then be done in time.
    let skipped = (10..40).find(|&value| skips(&mut scene, value) == 1).unwrap();
    scene.backend.finish_compiling();
    assert_eq!(skips(&mut scene, skipped), 0);

    scene.set(DB_COUNT_CONTROL, DB_COUNT_CONTROL::ZPASS_ENABLE.of(1));
    assert_eq!(skips(&mut scene, 3), 0);
    scene.set(DB_COUNT_CONTROL, 0);
    assert_eq!(scene.picture(), rows("33333333"));
    assert_eq!(skips(&mut scene, 4), 0);
}
