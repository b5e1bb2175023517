//! Decoding and disassembly, held against LLVM's.

use std::collections::{BTreeMap, BTreeSet};

use llvm_mc::{GFX7, GFX10_1, GFX10_3, PS5, Target};
use shader_translate::isa::{DecodeError, Isa, Kind, Operand, decode, disassemble};

use super::encodings::{mnemonic, opcodes, samples};

/// How many instructions are tried for each opcode number.
const EACH: usize = 32;

fn text(isa: Isa, lanes: u32, words: &[u32]) -> String {
    decode(isa, words).map_or_else(|error| error.to_string(), |instruction| instruction.display(isa, lanes).to_string())
}

/// Fails with one example for each mnemonic that is printed wrongly.
fn assert_none(wrong: &BTreeMap<String, String>) {
    assert!(wrong.is_empty(), "{}", wrong.values().cloned().collect::<Vec<_>>().join("\n"));
}

/// LLVM has a name for the word that is defined to be invalid, marks operands that an opcode cannot have,
/// and lets a result go to a read-only source.
fn is_sound(text: &str) -> bool {
    text != "v_illegal"
        && !text.contains("/*")
        && !(text.starts_with("v_") && text.split(' ').nth(1).is_some_and(|first| first.starts_with("src_")))
}

/// Compares the two disassemblers, and gives every mnemonic that LLVM printed.
fn compare_with_disassembler(isa: Isa, target: Target) -> BTreeSet<String> {
    let samples = samples(isa, EACH);
    let (mut wrong, mut known) = (BTreeMap::new(), BTreeSet::new());
    let listed = samples.iter().zip(target.disassemble_each(&samples));
    let (samples, lines): (Vec<_>, Vec<_>) = listed.filter_map(|(words, listed)| Some((words, listed?.text))).unzip();
    for (words, listed) in samples.into_iter().zip(target.assemble_each(&lines)) {
        // LLVM prints something for many words that are no instruction. Only what it assembles again counts.
        let Some(listed) = listed.filter(|listed| listed.words == *words && is_sound(&listed.text)) else {
            continue;
        };
        let ours = text(isa, target.lanes, words);
        if ours != listed.text {
            wrong.insert(mnemonic(&listed.text).into(), format!("{words:08x?}: {ours}, but LLVM has {}", listed.text));
        }
        known.insert(mnemonic(&listed.text).to_owned());
    }
    assert_none(&wrong);
    known
}

fn our_mnemonics(isa: Isa) -> BTreeSet<String> {
    opcodes(isa).into_keys().collect()
}

fn assert_same(ours: &BTreeSet<String>, llvms: &BTreeSet<String>) {
    assert_eq!(ours.symmetric_difference(llvms).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn gfx10_1_has_llvms_opcodes_and_prints_them_as_llvm_does() {
    assert_same(&our_mnemonics(Isa::Gfx10_1), &compare_with_disassembler(Isa::Gfx10_1, GFX10_1));
}

#[test]
fn gfx10_3_has_llvms_opcodes_and_prints_them_as_llvm_does_in_wave32() {
    assert_same(&our_mnemonics(Isa::Gfx10_3), &compare_with_disassembler(Isa::Gfx10_3, GFX10_3.wave32()));
}

#[test]
fn the_ps5_has_gfx1013s_opcodes_and_what_gfx10_3_added() {
    let mut expected = compare_with_disassembler(Isa::Ps5, PS5);
    // The fused legacy forms took the numbers of the unfused ones, which this processor has.
    expected.extend(
        our_mnemonics(Isa::Gfx10_3).into_iter().filter(|name| !name.starts_with("v_fma") || !name.contains("legacy")),
    );
    assert_same(&our_mnemonics(Isa::Ps5), &expected);
}

/// LLVM can only assemble gfx7, so our text goes in, and its words must decode to its text.
#[test]
fn gfx7_disassembly_assembles_to_the_same_instructions() {
    let decoded = samples(Isa::Gfx7, EACH).into_iter().filter_map(|words| decode(Isa::Gfx7, &words).ok());
    let lines: Vec<_> = decoded.map(|instruction| instruction.display(Isa::Gfx7, 64).to_string()).collect();
    let (mut wrong, mut known) = (BTreeMap::new(), BTreeSet::new());
    for (line, listed) in lines.iter().zip(GFX7.assemble_each(&lines)) {
        let Some(listed) = listed else { continue };
        let again = text(Isa::Gfx7, 64, &listed.words);
        if again != listed.text || mnemonic(line) != mnemonic(&again) {
            wrong.insert(mnemonic(line).into(), format!("{line}: {again}, but LLVM has {}", listed.text));
        }
        known.insert(mnemonic(line).to_owned());
    }
    assert_none(&wrong);
    // The manual has this one, and LLVM does not.
    known.insert("ds_condxchg32_rtn_b128".into());
    assert_same(&our_mnemonics(Isa::Gfx7), &known);
}

#[test]
fn llvm_gives_gfx7_no_later_opcode_that_the_table_withholds() {
    let ours = our_mnemonics(Isa::Gfx7);
    let later = opcodes(Isa::Ps5).into_iter().filter(|(name, _)| !ours.contains(name));
    let lines: Vec<_> = later.map(|(_, (instruction, _))| instruction.display(Isa::Ps5, 64).to_string()).collect();
    // LLVM takes a few later names as aliases, and prints gfx7's own.
    let accepted = GFX7.assemble_each(&lines).into_iter().flatten();
    let missing: Vec<_> = accepted.filter(|listed| !ours.contains(mnemonic(&listed.text))).collect();
    assert!(lines.len() > 400 && missing.is_empty(), "{missing:?}");
}

#[test]
fn fields_that_an_opcode_does_not_use_are_ignored() {
    // This ran on a PS5, with 0x80 in SRC2.
    assert_eq!(text(Isa::Ps5, 64, &[0xd765_0002, 0x0200_00c1]), "v_mbcnt_lo_u32_b32 v2, -1, s0");
    // A literal's code in the unused SRC1 takes no dword.
    assert_eq!(decode(Isa::Ps5, &[0xd581_0000, 0x0001_ff01]).map(|instruction| instruction.dwords), Ok(2));
}

#[test]
fn only_the_ps5_takes_a_sample_opcode_with_its_top_bit_set_for_the_plain_one() {
    let [plain, adjusted] = [0xf080_0108, 0xf080_0109].map(|first| [first, 0x0040_0400]);
    assert_eq!(decode(Isa::Ps5, &adjusted), decode(Isa::Ps5, &plain));
    assert!(decode(Isa::Ps5, &plain).is_ok() && decode(Isa::Gfx10_3, &adjusted).is_err());
}

#[test]
fn the_ps4_pro_has_sdwa_packed_opcodes_and_a_tenth_opcode_bit() {
    let cases: [(&[u32], &str); 3] = [
        (&[0xd2db_0000, 0x040e_0501], "v_add3_u32 v0, v1, v2, v3"),
        (&[0xcc0f_4000, 0x1802_0501], "v_pk_add_f16 v0, v1, v2"),
        (&[0x7e00_02f9, 0x0005_0601], "v_mov_b32_sdwa v0, v1 dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:WORD_1"),
    ];
    for (words, expected) in cases {
        assert_eq!(text(Isa::Neo, 64, words), expected);
        assert_ne!(text(Isa::Gfx7, 64, words), expected);
    }
}

#[test]
fn sources_share_one_literal() {
    let words = GFX10_3.assemble("v_fma_f32 v0, 0x12345678, v1, 0x12345678");
    let instruction = decode(Isa::Gfx10_3, &words).unwrap();
    let Kind::Vector(vector) = instruction.kind else { panic!("{instruction:?}") };
    assert_eq!((instruction.dwords, vector.src[2]), (3, Operand::Literal(0x1234_5678)));
    assert_eq!(decode(Isa::Gfx10_3, &words[..2]), Err(DecodeError::Truncated));
}

#[test]
fn any_words_are_listed_without_a_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let code: Vec<u32> = (0..20_000).map(|_| rng.u32(..) | rng.u32(..) & 0xc000_0000).collect();
    for isa in Isa::ALL {
        let listing = disassemble(isa, 64, &code, u64::MAX - 7);
        let listed: usize = listing.lines().map(|line| line.rsplit(':').next().unwrap().split(' ').count() - 1).sum();
        assert_eq!(listed, code.len());
    }
}
