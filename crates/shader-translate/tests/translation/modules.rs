//! The SPIR-V is valid on every kind of host, and has the right shape.

use shader_translate::{Capabilities, Config, FloatControls, Options, Program, Quirks, Translation, WaveSize};

use crate::{code, config, program, specialisation, spirv_tool, translate};

const STORE: &str = "\nbuffer_store_dwordx2 v[1:2], v0, s[4:7], 0 offen";

/// Between them, these reach every kind of IR operation that a compute shader has.
const PROGRAMS: [&str; 9] = [
    "s_denorm_mode 15\n v_fma_f32 v1, v0, v0, v0\n v_max_f32 v1, v1, v0\n v_cvt_f64_f32 v[1:2], v1",
    "v_cvt_f32_u32 v1, v0\n v_sin_f32 v2, v1\n v_ldexp_f32 v2, v2, v0\n v_fma_f32 v2, -v2, v1, |v1| clamp
     v_min_f32 v2, v2, v1\n v_cvt_pkrtz_f16_f32 v1, v1, v2\n v_fma_f16 v1, v1, v1, -v2\n v_cvt_i32_f32 v2, v2",
    "v_cvt_f64_i32 v[2:3], v0\n v_fma_f64 v[2:3], v[2:3], v[2:3], 1.0\n v_rsq_f64 v[2:3], v[2:3]
     v_ldexp_f64 v[2:3], v[2:3], v0\n v_max_f64 v[1:2], v[2:3], 2.0",
    "v_mul_hi_i32 v1, v0, s0\n v_ffbh_u32 v2, v1\n v_bfrev_b32 v2, v2\n v_ashrrev_i64 v[1:2], v0, v[1:2]",
    "v_readfirstlane_b32 s10, v0\n ds_bpermute_b32 v1, v0, v0\n v_mov_b32_dpp v2, v1 row_mirror
     v_add_nc_u32_dpp v2, v2, v1 quad_perm:[3,2,0,0]\n v_cmp_lt_u32 vcc, s10, v2\n v_mbcnt_hi_u32_b32 v2, vcc_hi, v2",
    "ds_write_b8 v0, v0\n s_barrier\n ds_read_u16 v1, v0\n ds_add_rtn_u32 v2, v0, v1\n ds_add_f32 v0, v2
     scratch_store_short v0, v2, off\n scratch_load_dword v2, v1, off",
    "buffer_load_dwordx2 v[2:3], v0, s[0:3], 0 offen\n global_load_dwordx3 v[4:6], v[2:3], off
     global_atomic_cmpswap_x2 v[1:2], v[4:5], v[3:6], off glc\n global_store_byte v[5:6], v0, off\n ds_max_u64 v0, v[1:2]",
    "v_mul_u32_u24 v8, 17, v0\n buffer_load_dwordx3 v[1:3], v8, s[0:3], 0 offen
     buffer_load_ushort v4, v8, s[0:3], 0 offen offset:12\n v_add3_u32 v2, v2, v3, v4",
    "again: buffer_load_dword v1, v0, s[0:3], 0 offen glc\n v_cmp_eq_u32 vcc, 0, v1\n s_cbranch_vccnz again
     s_cmp_eq_u32 s8, 9\n s_cbranch_scc0 fine\n s_sethalt 1\n fine:",
];

fn validate(translation: &Translation) {
    spirv_tool("spirv-val", &["--target-env", "vulkan1.2"], translation);
}

fn subgroups(min_subgroup_size: u32, max_subgroup_size: u32) -> Capabilities {
    Capabilities { min_subgroup_size, max_subgroup_size, ..Capabilities::default() }
}

fn is_in_step(text: &str) -> bool {
    translate(&program(&format!("{text}{STORE}")), Capabilities::default()).subgroup_size.is_some()
}

#[test]
fn every_kind_of_operation_is_valid_on_every_subgroup_size() {
    for text in PROGRAMS {
        let program = program(&format!("{text}{STORE}"));
        for (size, quirks) in [
            (4, Quirks::LAVAPIPE),
            (8, Quirks::LAVAPIPE),
            (16, Quirks::empty()),
            (32, Quirks::NVIDIA),
            (64, Quirks::empty()),
        ] {
            let controls = if quirks.is_empty() { FloatControls::all() } else { FloatControls::PRESERVES_SPECIALS };
            let host =
                Capabilities { quirks, single: controls, half: controls, fuses_fma: size > 8, ..subgroups(size, size) };
            validate(&translate(&program, host));
        }
    }
}

#[test]
fn a_translation_comes_back_from_its_stored_form_and_from_nothing_shorter() {
    for text in PROGRAMS {
        let translation = translate(&program(&format!("{text}{STORE}")), Capabilities::default());
        let bytes = translation.to_bytes();
        assert_eq!(Translation::from_bytes(&bytes[..bytes.len() - 4]), None);
        assert_eq!(Translation::from_bytes(&bytes), Some(translation));
    }
}

#[test]
fn lds_that_the_host_cannot_hold_moves_to_device_memory() {
    let code = code(&format!("ds_write_b32 v0, v0\n s_barrier\n ds_read_b32 v1, v0 offset:60000{STORE}"));
    let program = Program::new(code, Config { lds_bytes: 64 << 10, ..config() }).unwrap();
    let translation = translate(&program, Capabilities::default());
    validate(&translation);
    assert_eq!(translation.workspace.bytes_per_group, 64 << 10);
}

#[test]
fn a_workgroup_that_the_host_cannot_hold_runs_several_lanes_in_each_invocation() {
    let translation = translate(&program(STORE), Capabilities { workgroup_invocations: 64, ..Default::default() });
    assert!(spirv_tool("spirv-dis", &[], &translation).contains("LocalSize 64 1 1"));
}

#[test]
fn lanes_run_alone_only_where_they_cannot_tell() {
    let skip = |body| format!("v_cmpx_gt_u32 9, v0\n s_cbranch_execz end\n {body}\n end: s_mov_b64 exec, -1");
    assert!(!is_in_step(&skip("v_mov_b32 v1, 5")));
    assert!(!is_in_step(&skip("s_mov_b32 s10, 5\n v_mov_b32 v1, s10")));
    assert!(is_in_step(&(skip("s_mov_b32 s10, 5") + "\n v_mov_b32 v1, s10")));
    assert!(is_in_step(&skip("s_mov_b64 exec, -1\n v_mov_b32 v1, 5")));
    assert!(is_in_step(&skip("s_barrier")));
    assert!(!is_in_step("ds_write_b32 v0, v0\n s_barrier\n ds_read_b32 v1, v0 offset:4"));
    assert!(is_in_step("ds_write_b32 v0, v0\n ds_read_b32 v1, v0 offset:4"));
}

#[test]
fn lanes_that_keep_to_their_own_elements_run_alone() {
    let runs_in_step = |address: &str, other: &str| {
        let text = format!(
            "v_lshl_add_u32 v0, s8, 7, v0\n {address}\n buffer_load_dword v1, v2, s[0:3], 0 offen\n {other}
            v_add_nc_u32 v1, 1, v1\n buffer_store_dword v1, v2, s[0:3], 0 offen"
        );
        translate(&program(&text), Capabilities::default()).subgroup_size.is_some()
    };
    assert!(!runs_in_step("v_lshlrev_b32 v2, 2, v0", ""));
    assert!(!runs_in_step("v_mul_lo_u32 v2, s4, v0", ""));
    assert!(!runs_in_step("v_lshlrev_b32 v2, 3, v0", "v_add_nc_u32 v2, 4, v2"));
    assert!(runs_in_step("v_lshlrev_b32 v2, 2, v0", "v_add_nc_u32 v2, 4, v2"));
    assert!(runs_in_step("v_lshlrev_b32 v2, 2, v0", "v_add_nc_u32 v2, s4, v2"));
    assert!(runs_in_step("v_and_b32 v2, 0x7c, v0", ""));
    assert!(runs_in_step("buffer_load_dword v2, v0, s[4:7], 0 offen", ""));
}

#[test]
fn lanes_that_meet_in_a_buffer_are_kept_in_step_under_the_vulkan_memory_model() {
    let text = "v_lshlrev_b32 v2, 2, v0\n buffer_store_dword v0, v2, s[0:3], 0 offen glc\n v_xor_b32 v2, 0xfc, v2
        buffer_load_dword v1, v2, s[0:3], 0 offen glc";
    let translation = translate(&program(&format!("{text}{STORE}")), Capabilities::default());
    validate(&translation);
    let module = spirv_tool("spirv-dis", &[], &translation);
    let mut rest = module.as_str();
    for part in ["PhysicalStorageBuffer64 Vulkan", "MakePointerAvailable", "OpControlBarrier", "MakePointerVisible"] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part} in its place:\n{module}")).1;
    }
}

#[test]
fn a_wave32_asks_for_its_own_size_and_otherwise_keeps_its_spare_invocations_to_the_end() {
    let text = format!("v_readlane_b32 s10, v0, 5\n v_mov_b32 v1, s10\n s_barrier{STORE}");
    let program = Program::new(code(&text), Config { wave: WaveSize::Wave32, ..config() }).unwrap();
    assert_eq!(translate(&program, subgroups(32, 64)).subgroup_size, Some(32));
    let doubled = translate(&program, subgroups(64, 64));
    validate(&doubled);
    let module = spirv_tool("spirv-dis", &[], &doubled);
    assert!(module.contains("LocalSize 256 1 1") && module.matches("OpReturn").count() == 1, "{module}");
}

#[test]
fn a_host_without_halves_or_doubles_is_asked_for_neither() {
    let host = Capabilities { float16: false, float64: false, fuses_fma: false, ..Capabilities::default() };
    let text = "v_fma_f16 v1, v0, v0, v0\n v_fma_f32 v1, v1, v0, v0\n s_round_mode 5\n v_add_f32 v1, v1, v0
        v_cvt_f32_i32 v1, v1\n v_cvt_f16_f32 v2, v1";
    let translation = translate(&program(&format!("{text}{STORE}")), host);
    validate(&translation);
    let module = spirv_tool("spirv-dis", &[], &translation);
    assert!(
        !module.contains("Float16") && !module.contains("Float64") && module.contains("SignedZeroInfNanPreserve 32")
    );
    let doubles = program(&format!("{}{STORE}", PROGRAMS[2]));
    let options = Options { capabilities: host, specialisation: &specialisation(&doubles), ..Options::default() };
    assert!(doubles.translate(&options).unwrap_err().to_string().contains("shaderFloat64"));
}

#[test]
fn scalars_that_are_spilled_to_lanes_leave_lanes_independent() {
    assert!(!is_in_step(
        "v_writelane_b32 v9, s8, 3\n v_writelane_b32 v9, s0, 4\n v_readlane_b32 s10, v9, 3\n v_mov_b32 v1, s10"
    ));
}

#[test]
fn branches_nested_past_the_limit_make_a_valid_module() {
    let count = 120;
    let open: String = (0..count).map(|n| format!("s_cmp_eq_u32 s8, {n}\n s_cbranch_scc1 end{n}\n")).collect();
    let close: String = (0..count).rev().map(|n| format!("end{n}: v_mad_u32_u24 v1, v1, 3, v0\n")).collect();
    validate(&translate(&program(&format!("{open}{close}{STORE}")), Capabilities::default()));
}

#[cfg(feature = "msl")]
#[test]
fn a_module_becomes_a_metal_kernel() {
    let source = translate(&program(&format!("{}{STORE}", PROGRAMS[3])), Capabilities::default()).msl().unwrap();
    assert!(source.contains("kernel void main0"), "{source}");
}
