//! Reading code, and what is said of code that cannot run.

use shader_translate::{Code, Config, Error, Isa, Options, Program, translate_program};

use crate::{code, config};

fn read(words: &[u32]) -> Result<Vec<u32>, Error> {
    Code::read(Isa::Gfx10_3, |offset, wanted| {
        let rest = words.get(offset as usize..).unwrap_or_default();
        wanted.iter_mut().zip(rest).map(|(to, from)| *to = *from).count()
    })
}

fn refusal(text: &str) -> String {
    Program::new(code(text), config()).unwrap_err().to_string()
}

#[test]
fn a_program_is_read_up_to_its_last_reachable_instruction() {
    let words =
        code(&format!("s_cbranch_scc0 far\n s_endpgm\n {} far: s_nop 0", ".long 0xffffffff\n".repeat(1000))).words;
    assert_eq!(read(&[&words[..], &[u32::MAX; 9]].concat()), Ok(words));
}

#[test]
fn code_that_runs_off_the_end_of_memory_is_an_error() {
    assert!(read(&[0xbf80_0000; 300]).unwrap_err().to_string().contains("offset 0x4b0"));
}

#[test]
fn an_invalid_instruction_is_named_with_its_place_its_words_and_its_neighbours() {
    let message = refusal("v_mov_b32 v1, 7\n .long 0xffffffff");
    assert!(["offset 0x4", "ffffffff", "v_mov_b32"].iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn recursion_is_refused_by_name() {
    assert!(refusal("again: s_call_b64 s[10:11], again").contains("nested calls"));
}

#[test]
fn more_lds_than_the_hardware_has_is_refused() {
    let error = Program::new(code(""), Config { lds_bytes: 1 << 20, ..config() }).unwrap_err();
    assert_eq!(error, Error::Limit { what: "bytes of LDS", limit: 64 << 10 });
}

#[test]
fn real_code_with_bits_flipped_translates_or_is_refused() {
    let original = code(
        "v_cmp_gt_u32 vcc, 9, v0\n s_and_saveexec_b64 s[10:11], vcc\n s_cbranch_execz end
         again: buffer_load_dwordx2 v[1:2], v0, s[0:3], 0 offen\n v_fma_f32 v1, v1, v2, s8\n ds_write_b32 v0, v1
         s_load_dwordx4 s[12:15], s[0:1], 16\n v_readlane_b32 s16, v1, 3\n s_sub_u32 s8, s8, s16\n s_cbranch_scc0 again
         end: s_or_b64 exec, exec, s[10:11]\n global_atomic_add v1, v[1:2], v0, off glc
         buffer_store_dword v1, v0, s[12:15], 0 offen",
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let translated = (0..2000).filter(|_| {
        let mut code = original.clone();
        for _ in 0..3 {
            code.words[rng.usize(..original.words.len())] ^= 1 << rng.u32(..32);
        }
        let specialisation: Vec<u32> = (0..8).map(|_| rng.u32(..)).collect();
        translate_program(&code, &config(), &Options { specialisation: &specialisation, ..Options::default() }).is_ok()
    });
    assert!(translated.count() > 500);
}
