//! The quick way through plain register writes and padding, which are most of a stream.

use decode::register_file::RegisterFile;
use pm4::packet::{Header, Kind};
use pm4::registers::Bank;

/// A header's type, opcode and predicate.
const SORT: u32 = 0xc000_ff01;
const SH: u32 = sort(Kind::SET_SH_REG);
const SH_INDEX: u32 = sort(Kind::SET_SH_REG_INDEX);
const CONTEXT: u32 = sort(Kind::SET_CONTEXT_REG);
const UCONFIG: u32 = sort(Kind::SET_UCONFIG_REG);
const UCONFIG_INDEX: u32 = sort(Kind::SET_UCONFIG_REG_INDEX);

const fn sort(kind: Kind) -> u32 {
    Header::new(kind.opcode(), 1).0
}

/// Runs such packets from the start of `words`, and says how many dwords they were.
/// It stops before any that is predicated, cut short or at fault.
#[inline(never)]
pub(super) fn set_registers(registers: &mut RegisterFile, words: &[u32]) -> usize {
    let mut rest = words;
    while let [header, body @ ..] = rest {
        let after = match header & SORT {
            SH => set(registers, Bank::Sh, Header(*header), body),
            CONTEXT => set(registers, Bank::Context, Header(*header), body),
            _ => rarer(registers, Header(*header), body),
        };
        let Some(after) = after else { break };
        rest = after;
    }
    words.len() - rest.len()
}

#[inline]
fn rarer<'a>(registers: &mut RegisterFile, header: Header, body: &'a [u32]) -> Option<&'a [u32]> {
    match header.0 & SORT {
        SH_INDEX => set(registers, Bank::Sh, header, body),
        UCONFIG | UCONFIG_INDEX => set(registers, Bank::Uconfig, header, body),
        _ if header.is_padding() => {
            // Drivers pad each buffer to hundreds of dwords.
            let blocks = body.as_chunks::<16>().0.iter().take_while(|&block| *block == [header.0; 16]);
            let rest = &body[16 * blocks.count()..];
            Some(&rest[rest.iter().take_while(|&&word| word == header.0).count()..])
        }
        _ => None,
    }
}

/// Runs one packet, and gives what follows it.
#[inline(always)]
fn set<'a>(registers: &mut RegisterFile, bank: Bank, header: Header, body: &'a [u32]) -> Option<&'a [u32]> {
    let ([offset, values @ ..], after) = body.split_at_checked(header.body())? else { return None };
    registers.set_run(bank, *offset as u16, values).then_some(after)
}
