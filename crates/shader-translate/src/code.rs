//! A program's machine code.

use crate::cfg::Listing;
use crate::isa::{DecodeError, Isa};
use crate::{Error, Result};

/// How many dwords are read first. Each further read doubles what there is.
const FIRST_READ: usize = 256;
/// The longest program, in dwords.
const MAX_DWORDS: usize = 1 << 20;

/// The words of a program, from its entry to the last instruction that can be reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Code {
    /// The program. It may be empty, when the stage's prologue does all the work.
    pub words: Vec<u32>,
    /// The code that it calls or jumps to at its [`Callee`](crate::Callee), if any.
    pub subroutine: Vec<u32>,
}

impl Code {
    /// Reads a program or a subroutine by following its branches.
    ///
    /// `fetch(offset, words)` fills `words` from `offset` dwords after the entry, and returns how
    /// many of them exist.
    pub fn read(isa: Isa, mut fetch: impl FnMut(u32, &mut [u32]) -> usize) -> Result<Vec<u32>> {
        let mut words = Vec::new();
        loop {
            let (start, wanted) = (words.len(), words.len().max(FIRST_READ));
            words.resize(start + wanted, 0);
            let found = fetch(start as u32, &mut words[start..]);
            words.truncate(start + found);
            let may_go_on = found == wanted && words.len() < MAX_DWORDS;
            match Listing::survey(isa, &words) {
                Ok(listing) => {
                    words.truncate(listing.extent());
                    return Ok(words);
                }
                Err(Error::Instruction { cause, .. }) if may_go_on && *cause == DecodeError::Truncated.into() => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether `words` call or jump to a subroutine.
    pub fn calls_out(isa: Isa, words: &[u32]) -> bool {
        Listing::survey(isa, words).is_ok_and(|listing| !listing.calls_out.is_empty())
    }

    /// A hash of the words that is the same in every run and version.
    pub fn hash(&self) -> u64 {
        let hash = |words: &[u32], seed| xxhash_rust::xxh3::xxh3_64_with_seed(bytemuck::cast_slice(words), seed);
        hash(&self.subroutine, hash(&self.words, 0))
    }
}
