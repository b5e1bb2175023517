//! Jumps and calls through tables, pointers and lanes.

use shader_translate::Isa;

use super::STORE_V1;
use crate::instructions::kernel::{BACKENDS, Kernel};

/// Where the functions of a test lie in its input, after its tables.
const fn function(number: u32) -> u32 {
    Kernel::INPUT as u32 + 0x100 * (number + 1)
}

/// A table, and then each function at its place.
fn input(table: &[u32], functions: &[&str]) -> Vec<u32> {
    let mut words = table.to_vec();
    for text in functions {
        words.resize(words.len().next_multiple_of(0x40).max(0x40), 0);
        words.extend(llvm_mc::GFX10_3.assemble(text));
    }
    words
}

fn pointers(numbers: impl IntoIterator<Item = u32>) -> Vec<u32> {
    numbers.into_iter().flat_map(|number| [function(number), 0]).collect()
}

fn expect(kernel: &Kernel, input: &[u32], expected: &[u32]) {
    for backend in BACKENDS {
        assert_eq!(kernel.run(backend, input, expected.len()), expected, "{backend:?}");
    }
}

const STORE_FOR_GROUP: &str = "s_lshl_b32 s20, s8, 2\n buffer_store_dword v1, off, s[4:7], s20";

#[test]
fn a_switch_jumps_through_a_table_of_offsets_whether_or_not_its_selector_is_clamped() {
    let guard = "s_mov_b32 s10, s8\n s_cmp_gt_u32 s8, 2\n s_cbranch_scc1 third";
    for (isa, selector) in
        [(Isa::Gfx10_3, "s_min_u32 s10, s8, 2"), (Isa::Gfx7, "s_min_u32 s10, s8, 2"), (Isa::Ps5, guard)]
    {
        let text = format!(
            "v_mov_b32 v1, 0\n {selector}\n s_lshl_b32 s10, s10, 2\n s_branch on
            second: v_or_b32 v1, 2, v1\n s_branch end
            on: s_getpc_b64 s[12:13]
            here: s_add_u32 s14, s12, entries - here\n s_addc_u32 s15, s13, 0\n s_load_dword s14, s[14:15], s10
            s_ashr_i32 s15, s14, 31\n s_add_u32 s12, s12, s14\n s_addc_u32 s13, s13, s15\n s_setpc_b64 s[12:13]
            entries: .long first - here, second - here, third - here
            first: v_mov_b32 v1, 1\n s_branch second
            third: v_mov_b32 v1, 4
            end: {STORE_FOR_GROUP}"
        );
        expect(&Kernel { groups: 4, ..Kernel::new(isa, &text) }, &[0], &[3, 2, 4, 4]);
    }
}

#[test]
fn a_program_calls_several_functions_of_which_one_calls_another_and_spills_its_way_back() {
    let functions = [
        "v_add_nc_u32 v1, 100, v1\n s_setpc_b64 s[30:31]",
        "v_writelane_b32 v9, s30, 0\n v_writelane_b32 v9, s31, 1\n s_swappc_b64 s[30:31], s[16:17]\n v_lshlrev_b32 v1, 1, v1
        v_readlane_b32 s20, v9, 0\n v_readlane_b32 s21, v9, 1\n s_setpc_b64 s[20:21]",
    ];
    let text = format!(
        "s_load_dwordx4 s[16:19], s[0:1], 0\n v_mov_b32 v1, v0\n s_swappc_b64 s[30:31], s[18:19]
        s_swappc_b64 s[30:31], s[16:17]{STORE_V1}"
    );
    let expected = Vec::from_iter((0..64).map(|lane| 2 * (lane + 100) + 100));
    expect(&Kernel::new(Isa::Gfx10_3, &text), &input(&pointers(0..2), &functions), &expected);
}

#[test]
fn each_lane_calls_the_function_that_it_has_loaded() {
    let functions = [7, 8, 9].map(|result| format!("v_mov_b32 v1, {result}\n s_setpc_b64 s[30:31]"));
    let text = format!(
        "v_lshrrev_b32 v2, 4, v0\n v_lshlrev_b32 v2, 3, v2\n global_load_dwordx2 v[2:3], v2, s[0:1]\n s_mov_b64 s[14:15], exec
        next: v_readfirstlane_b32 s16, v2\n v_readfirstlane_b32 s17, v3\n v_cmp_eq_u32 vcc, s16, v2
        s_and_saveexec_b64 s[20:21], vcc\n s_swappc_b64 s[30:31], s[16:17]\n s_xor_b64 exec, exec, s[20:21]
        s_cbranch_execnz next\n s_mov_b64 exec, s[14:15]{STORE_V1}"
    );
    let input = input(&pointers([2, 0, 1, 0]), &functions.each_ref().map(String::as_str));
    expect(&Kernel::new(Isa::Gfx10_3, &text), &input, &[[9; 16], [7; 16], [8; 16], [7; 16]].concat());
}

#[test]
fn programs_jump_from_one_to_the_next_and_back_as_the_stages_of_a_ray_do() {
    // s10 steps through a table that says which comes next.
    let onward = "s_add_u32 s10, s10, 1\n s_lshl_b32 s11, s10, 3\n s_buffer_load_dwordx2 s[12:13], s[0:3], s11
        s_setpc_b64 s[12:13]";
    let functions = [
        format!("v_add_nc_u32 v1, 1, v1\n{onward}"),
        format!("v_lshlrev_b32 v1, 4, v1\n{onward}"),
        format!("{STORE_FOR_GROUP}\n s_endpgm"),
    ];
    let kernel = Kernel::new(Isa::Gfx10_3, &format!("v_mov_b32 v1, 0\n s_mov_b32 s10, -1\n{onward}"));
    expect(&kernel, &input(&pointers([0, 1, 0, 0, 1, 0, 2]), &functions.each_ref().map(String::as_str)), &[0x121]);
}

#[test]
fn a_jump_to_no_code_is_a_fault_only_if_it_is_made() {
    let text =
        format!("v_mov_b32 v1, 5\n s_cmp_eq_u32 s8, 1\n s_cbranch_scc0 1\n s_setpc_b64 s[2:3]\n{STORE_FOR_GROUP}");
    expect(&Kernel::new(Isa::Gfx10_3, &text), &[0], &[5]);
    for backend in BACKENDS {
        let error = Kernel { groups: 2, ..Kernel::new(Isa::Gfx10_3, &text) }.try_run(backend, &[0], 2).unwrap_err();
        assert!(error.to_string().contains("jumped to code that was not found"), "{error}");
    }
}
