//! Finds the code that a program's indirect jumps and calls lead to.
//!
//! A jump that has no [`Link`] is a fault when it runs. So a program is lowered as far as it is known, its jumps'
//! addresses are worked out for one run, the code there is added, and that repeats until nothing new is found. The
//! result serves every run for which [`Program::is_linked_for`] says so.

mod address;

use std::sync::Arc;

pub(crate) use address::JumpAddress;
use smallvec::SmallVec;

use crate::cfg::Listing;
use crate::code::{Code, CodeOffset, Link, Subroutine};
use crate::error::Error;
use crate::program::Program;
use crate::trace::TraceMemory;

/// The two words of user data from this one on stand for [`Run::second_half`].
pub(crate) const SECOND_HALF: u8 = 62;
/// How far past the start of its own code a jump may land, and still be in that code.
pub(crate) const PART_BYTES: u64 = 256 << 10;
/// The most subroutines of one program.
const MAX_SUBROUTINES: u32 = 1024;
/// How often linking may find further code.
const MAX_ROUNDS: u32 = 64;

/// An indirect jump or call that the code alone does not settle.
#[derive(Clone, Debug)]
pub(crate) struct Jump {
    pub site: CodeOffset,
    pub is_call: bool,
    /// Where the calls return to that it may be the end of.
    pub returns_to: Vec<CodeOffset>,
    pub address: JumpAddress,
}

/// What the addresses of a program's jumps are worked out from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Run<'a> {
    /// The program's own address.
    pub address: u64,
    /// Its user data.
    pub user_data: &'a [u32],
    /// For RDNA's merged stages: the address in the second stage's PGM_LO and PGM_HI, which waves get in s6 and s7.
    pub second_half: u64,
}

impl Run<'_> {
    fn user_data_word(&self, word: u8) -> u32 {
        match word.checked_sub(SECOND_HALF) {
            Some(half) => (self.second_half >> (32 * half)) as u32,
            None => self.user_data.get(usize::from(word)).copied().unwrap_or(0),
        }
    }
}

/// Guest memory, as code is read from it.
pub trait CodeMemory: TraceMemory {
    /// Why code cannot be read.
    type Error: From<Error>;

    /// The words at `address`, as [`Code::read_from`] gives them for these further entries.
    fn code(&mut self, address: u64, entries: &[u32]) -> Result<Vec<u32>, Self::Error>;

    /// Whether `words` lie at `address`.
    fn holds(&mut self, address: u64, words: &[u32]) -> bool;
}

/// Whether an address may hold code. Zeros would decode, and run on to the end of their mapping.
fn is_code(address: u64, memory: &mut impl TraceMemory) -> bool {
    let mut word = [0];
    memory.read(address, &mut word) && word != [0]
}

/// The program that starts with `words`, with all that it jumps to in one run. `lower` makes a program of some code.
pub fn link<M: CodeMemory>(
    words: Vec<u32>,
    run: &Run,
    memory: &mut M,
    mut lower: impl FnMut(Code) -> Result<Arc<Program>, M::Error>,
) -> Result<Arc<Program>, M::Error> {
    let mut program = lower(Code { words, ..Code::default() })?;
    let mut parts = vec![Part { address: run.address, entries: Vec::new(), reads_program_counter: true }];
    for _ in 0..MAX_ROUNDS {
        if program.jumps.is_empty() {
            return Ok(program);
        }
        let mut linker = Linker { program: &program, code: program.code().clone(), parts: &mut parts, memory };
        for jump in &program.jumps {
            linker.follow(jump, run)?;
        }
        if linker.code == *program.code() {
            return Ok(program);
        }
        program = lower(linker.code)?;
    }
    Err(Error::Limit { what: "jumps that lead to further jumps", limit: MAX_ROUNDS }.into())
}

/// What linking knows of the program's own code, or of a subroutine.
struct Part {
    address: u64,
    /// The places past its start that jumps lead to, in dwords.
    entries: Vec<u32>,
    reads_program_counter: bool,
}

struct Linker<'a, M> {
    program: &'a Program,
    code: Code,
    parts: &'a mut Vec<Part>,
    memory: &'a mut M,
}

impl<M: CodeMemory> Linker<'_, M> {
    /// Adds all that a jump may lead to. What it was linked to before stays.
    fn follow(&mut self, jump: &Jump, run: &Run) -> Result<(), M::Error> {
        let known = self.code.links.iter().position(|link| link.site == jump.site);
        let mut targets = known.map_or(Vec::new(), |index| self.code.links[index].targets.clone());
        let mut is_certain = jump.address.is_certain && jump.returns_to.is_empty();
        for address in jump.address.candidates(run, self.memory) {
            let is_there = |place: &CodeOffset| self.parts[usize::from(place.part)].address + place.bytes() == address;
            if targets.iter().chain(&jump.returns_to).any(is_there) || !is_code(address, self.memory) {
                continue;
            }
            match self.target(jump, address) {
                Ok(target) => targets.push(target),
                Err(error) if is_certain => return Err(error),
                // A guess may be data.
                Err(_) => {}
            }
        }
        if self.code.subroutines.len() > MAX_SUBROUTINES as usize {
            return Err(Error::Limit { what: "subroutines", limit: MAX_SUBROUTINES }.into());
        }
        is_certain &= targets.len() == 1 && known.is_none_or(|index| self.code.links[index].is_certain);
        if !is_certain {
            targets.iter().for_each(|target| self.fix_address(target.part));
        }
        let link = Link { site: jump.site, is_certain, targets };
        match known {
            Some(index) => self.code.links[index] = link,
            None if link.targets.is_empty() => {}
            None => self.code.links.push(link),
        }
        Ok(())
    }

    /// Makes the code at an address part of the program.
    fn target(&mut self, jump: &Jump, address: u64) -> Result<CodeOffset, M::Error> {
        if let Some(part) = self.parts.iter().position(|part| part.address == address) {
            return Ok(CodeOffset { part: part as u16, dwords: 0 });
        }
        let own = &self.parts[usize::from(jump.site.part)];
        let is_relative =
            if jump.site.part == 0 { jump.address.needs_program_address() } else { own.reads_program_counter };
        let distance = address.wrapping_sub(own.address);
        if is_relative && !jump.is_call && distance < PART_BYTES {
            return self.enter(CodeOffset { part: jump.site.part, dwords: distance as u32 / 4 });
        }
        let words = self.memory.code(address, &[])?;
        let reads_program_counter = Listing::survey(self.program.config().isa, &words, &[])?.reads_program_counter();
        self.code.subroutines.push(Subroutine { words, address: reads_program_counter.then_some(address) });
        self.parts.push(Part { address, entries: Vec::new(), reads_program_counter });
        Ok(CodeOffset { part: self.code.subroutines.len() as u16, dwords: 0 })
    }

    /// Reads on as far as is needed to run a part from a further place.
    fn enter(&mut self, place: CodeOffset) -> Result<CodeOffset, M::Error> {
        let part = &mut self.parts[usize::from(place.part)];
        if !part.entries.contains(&place.dwords) {
            let read = self.memory.code(part.address, &[place.dwords])?;
            part.entries.push(place.dwords);
            let words = match usize::from(place.part).checked_sub(1) {
                Some(subroutine) => &mut self.code.subroutines[subroutine].words,
                None => &mut self.code.words,
            };
            words.extend(read.get(words.len()..).unwrap_or_default());
        }
        Ok(place)
    }

    /// Makes a subroutine's address known to the program, which has to compare against it.
    fn fix_address(&mut self, part: u16) {
        if let Some(subroutine) = usize::from(part).checked_sub(1) {
            self.code.subroutines[subroutine].address = Some(self.parts[usize::from(part)].address);
        }
    }
}

impl Program {
    /// Whether it has jumps whose targets depend on the run.
    #[inline]
    pub fn has_jumps(&self) -> bool {
        !self.jumps.is_empty()
    }

    /// A bit for each word of user data that those depend on.
    pub fn user_data_of_jumps(&self) -> u64 {
        self.jumps.iter().fold(0, |words, jump| words | jump.address.needed_user_data())
    }

    /// Whether it holds all the code that its jumps lead to in this run, given that its own start is still in memory.
    pub fn is_linked_for(&self, run: &Run, memory: &mut impl CodeMemory) -> bool {
        let code = self.code();
        let mut addresses: SmallVec<[Option<u64>; 4]> = SmallVec::new();
        addresses.push(Some(run.address));
        addresses.extend(code.subroutines.iter().map(|subroutine| subroutine.address));
        let mut enters_own_code = false;
        for jump in &self.jumps {
            let link = code.link(jump.site);
            let targets = link.map_or(&[][..], |link| &link.targets);
            enters_own_code |= targets.iter().any(|target| target.part == 0);
            for address in jump.address.candidates(run, memory) {
                let mut is_there = |place: &CodeOffset| {
                    *addresses[usize::from(place.part)].get_or_insert(address) + place.bytes() == address
                };
                let is_known = targets.iter().any(&mut is_there) || jump.returns_to.iter().any(is_there);
                if !is_known && (link.is_some_and(|link| link.is_certain) || is_code(address, memory)) {
                    return false;
                }
            }
        }
        let mut parts = (0..).zip(addresses).skip(usize::from(!enters_own_code));
        parts.all(|(part, address)| address.is_none_or(|address| memory.holds(address, code.part(part))))
    }
}
