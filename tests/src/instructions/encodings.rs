//! Machine code for every opcode number of every encoding, with random fields.
//!
//! The layouts here come from AMD's manuals and not from the decoder, which they test.

use std::collections::BTreeMap;

use fastrand::Rng;
use shader_translate::isa::{DecodeError, Instruction, Isa, decode};

/// A field's lowest bit and width, counting from the first dword's lowest bit.
type Bits = (u32, u32);

struct Layout {
    fixed: u64,
    dwords: usize,
    /// The opcode's pieces, lowest first.
    opcode: &'static [Bits],
    /// Fields that name a register or constant.
    operands: &'static [Bits],
    /// The other fields.
    others: &'static [Bits],
}

const fn layout(
    fixed: u64,
    dwords: usize,
    opcode: &'static [Bits],
    operands: &'static [Bits],
    others: &'static [Bits],
) -> Layout {
    Layout { fixed, dwords, opcode, operands, others }
}

/// Selectors vary in their low bits only, since llvm-mc crashes on the reserved one.
const SDWA: &[Bits] =
    &[(40, 1), (43, 1), (45, 1), (46, 2), (48, 2), (51, 1), (52, 2), (55, 1), (56, 1), (59, 1), (60, 2), (63, 1)];
const DPP16: &[Bits] = &[(40, 4), (44, 3), (48, 1), (50, 2), (52, 2), (54, 2), (56, 8)];
const THREE_SOURCES: &[Bits] = &[(0, 8), (32, 9), (41, 9), (50, 9)];
const BUFFER: &[Bits] = &[(32, 8), (40, 8), (56, 8)];
const FLAT: &[Bits] = &[(32, 8), (40, 8), (56, 8)];

#[rustfmt::skip]
const COMMON: &[Layout] = &[
    layout(0x8000_0000, 1, &[(23, 7)], &[(0, 8), (8, 8), (16, 7)], &[]),
    layout(0xb000_0000, 1, &[(23, 5)], &[(16, 7)], &[(0, 5), (6, 10)]),
    layout(0xbe80_0000, 1, &[(8, 8)], &[(0, 8), (16, 7)], &[]),
    layout(0xbf00_0000, 1, &[(16, 7)], &[(0, 8), (8, 8)], &[]),
    layout(0xbf80_0000, 1, &[(16, 7)], &[], &[(0, 4), (4, 3), (8, 2), (7, 9)]),
    layout(0x0000_0000, 1, &[(25, 6)], &[(0, 9), (9, 8), (17, 8)], &[]),
    layout(0x7e00_0000, 1, &[(9, 8)], &[(0, 9), (17, 8)], &[]),
    layout(0x7c00_0000, 1, &[(17, 8)], &[(0, 9), (9, 8)], &[]),
    layout(0xc800_0000, 1, &[(16, 2)], &[(18, 8)], &[(0, 2), (8, 8)]),
    layout(0xd800_0000, 2, &[(18, 8)], &[(32, 8), (40, 8), (48, 8), (56, 8)], &[(0, 5), (5, 5), (10, 6), (17, 1)]),
    layout(0xd802_0000, 2, &[(18, 6)], &[(32, 8)], &[(0, 16)]),
    layout(0xf800_0000, 2, &[(4, 6)], &[(32, 8), (40, 8), (48, 8), (56, 8)], &[(0, 4), (10, 3)]),
];

#[rustfmt::skip]
const GCN: &[Layout] = &[
    layout(0xc000_0000, 1, &[(22, 5)], &[(0, 8), (15, 7)], &[(8, 1), (9, 5)]),
    layout(0xd000_0000, 2, &[(17, 9)], THREE_SOURCES, &[(8, 3), (11, 1), (59, 2), (61, 3)]),
    layout(0xdc00_0000, 2, &[(18, 7)], FLAT, &[(16, 2)]),
    layout(0xe000_0000, 2, &[(18, 7)], BUFFER, &[(0, 12), (12, 3), (15, 1), (16, 1), (48, 4), (54, 2)]),
    layout(0xe800_0000, 2, &[(16, 3)], BUFFER, &[(0, 12), (12, 3), (15, 1), (19, 4), (23, 3), (48, 4), (54, 1)]),
    layout(0xf000_0100, 2, &[(18, 7)], &[(32, 8), (40, 8)], &[(9, 1), (10, 2), (12, 3), (16, 2), (25, 1), (48, 4), (53, 4)]),
];

#[rustfmt::skip]
const RDNA: &[Layout] = &[
    layout(0xf400_0000, 2, &[(18, 8)], &[(6, 7), (57, 7)], &[(0, 5), (14, 1), (16, 1), (32, 20), (52, 1)]),
    layout(0xd400_0000, 2, &[(16, 10)], THREE_SOURCES, &[(8, 3), (11, 4), (15, 1), (59, 2), (61, 3)]),
    layout(0xcc00_0000, 2, &[(16, 7)], THREE_SOURCES, &[(8, 3), (11, 3), (14, 1), (15, 1), (59, 2), (61, 3)]),
    layout(0x1800_0000_cc00_4000, 2, &[(16, 6)], THREE_SOURCES, &[(8, 2), (11, 2), (15, 1), (61, 2)]),
    layout(0x0400_0400_0000_00f9, 2, &[(25, 6)], &[(9, 8), (17, 8), (32, 8)], SDWA),
    layout(0x0000_0200_7e00_00f9, 2, &[(9, 7)], &[(17, 8), (32, 8)], SDWA),
    layout(0x0200_8400_7c00_00f9, 2, &[(17, 8)], &[(9, 8), (32, 8)], SDWA),
    layout(0x0000_00fa, 2, &[(25, 6)], &[(9, 8), (17, 8), (32, 8)], DPP16),
    layout(0x7e00_00fa, 2, &[(9, 7)], &[(17, 8), (32, 8)], DPP16),
    layout(0x0000_00e9, 2, &[(25, 6)], &[(9, 8), (17, 8), (32, 8)], &[(40, 24)]),
    layout(0x7e00_00ea, 2, &[(9, 7)], &[(17, 8), (32, 8)], &[(40, 24)]),
    layout(0x007d_0000_dc00_0000, 2, &[(18, 7), (14, 2)], FLAT, &[(0, 11), (12, 1), (16, 2)]),
    layout(0xdc00_4000, 2, &[(18, 7)], &[(32, 8), (40, 8), (48, 7), (56, 8)], &[(0, 12), (13, 1), (16, 2)]),
    layout(0xdc00_8000, 2, &[(18, 7)], &[(32, 8), (40, 8), (48, 7), (56, 8)], &[(0, 12), (13, 1), (16, 2)]),
    layout(0xe000_0000, 2, &[(18, 8)], BUFFER, &[(0, 12), (12, 4), (16, 1), (48, 4), (54, 2)]),
    layout(0xe800_0000, 2, &[(16, 3), (53, 1)], BUFFER, &[(0, 12), (12, 4), (19, 7), (48, 4), (54, 1)]),
    layout(0xf000_0100, 2, &[(18, 7), (0, 1)], &[(32, 8), (40, 8)], &[
        (1, 2), (3, 3), (7, 1), (9, 1), (10, 2), (12, 2), (15, 3), (25, 1), (48, 4), (53, 4), (62, 1), (63, 1),
    ]),
    // Sample loads, compare-and-swap and the ray instructions must have these fields so.
    layout(0xf000_0131, 2, &[], &[(32, 8), (40, 8)], &[(3, 1)]),
    layout(0xf000_0300, 2, &[(18, 5)], &[(32, 8), (40, 8)], &[(3, 3), (13, 1)]),
    layout(0xf198_9f01, 2, &[(18, 1)], &[(32, 8), (40, 8)], &[(1, 2), (48, 4), (62, 1)]),
];

/// A register number or constant's code, mostly one that any operand width can have.
fn operand(rng: &mut Rng) -> u64 {
    match rng.u8(..8) {
        0 => 0,
        1 => rng.choice([106, 107, 112, 124, 125, 126, 128, 150, 200, 235, 242, 248, 253, 255]).expect("choices"),
        2 | 3 => rng.u64(..24) * 4,
        _ => 256 + rng.u64(..24) * 4,
    }
}

/// Up to `each` instructions for every opcode number, in use or not, with the length that the decoder gives them.
pub fn samples(isa: Isa, each: usize) -> Vec<Vec<u32>> {
    let mut rng = Rng::with_seed(4);
    let mut samples = Vec::new();
    for layout in COMMON.iter().chain(if isa.is_gcn() { GCN } else { RDNA }) {
        for number in 0..1_u64 << layout.opcode.iter().map(|&(_, width)| width).sum::<u32>() {
            let (fixed, _) = layout.opcode.iter().fold((layout.fixed, number), |(bits, rest), &(low, width)| {
                (bits | (rest & ((1 << width) - 1)) << low, rest >> width)
            });
            for n in 0..each {
                // The first few name v8 in their first fields and set nothing else, which LLVM accepts of any opcode.
                let plain = n <= layout.operands.len();
                let mut bits = fixed;
                for &(low, width) in layout.operands.iter().take(if plain { n } else { 1 + rng.usize(..5) }) {
                    bits |= (if plain { 256 + 8 } else { operand(&mut rng) } & ((1 << width) - 1)) << low;
                }
                for &(low, width) in layout.others {
                    if !plain && rng.usize(..each) < n / 2 {
                        bits |= rng.u64(..1 << width) << low;
                    }
                }
                let mut words = vec![bits as u32, (bits >> 32) as u32][..layout.dwords].to_vec();
                words.extend([0x1234; 3]);
                let decoded = decode(isa, &words);
                words.truncate(decoded.map_or(layout.dwords, |instruction| instruction.dwords.into()));
                samples.push(words);
                if !plain && matches!(decoded, Err(DecodeError::Opcode { .. })) {
                    break;
                }
            }
        }
    }
    samples
}

/// An instruction's mnemonic, without the name of its encoding.
pub fn mnemonic(text: &str) -> &str {
    let name = text.split(' ').next().unwrap_or(text);
    ["_e32", "_e64", "_sdwa", "_dpp"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

/// The first valid sample of each mnemonic, which is never one with SDWA or DPP.
pub fn opcodes(isa: Isa) -> BTreeMap<String, (Instruction, Vec<u32>)> {
    let decoded = samples(isa, 2).into_iter().rev().filter_map(|words| Some((decode(isa, &words).ok()?, words)));
    decoded.map(|sample| (mnemonic(&sample.0.display(isa, 64).to_string()).to_owned(), sample)).collect()
}
