//! A program's machine code.

use serde::{Deserialize, Serialize};

use crate::cfg::Listing;
use crate::error::{Error, Result};
use crate::isa::{DecodeError, Isa};

/// How many dwords are read first. Each further read doubles what there is.
const FIRST_READ: usize = 256;
/// The longest program, in dwords.
const MAX_DWORDS: usize = 1 << 20;

/// The words of a program, from its entry to the last instruction that can be reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Code {
    /// The program. It may be empty, when the stage's prologue does all the work.
    pub words: Vec<u32>,
    /// The code elsewhere that it calls or jumps to. [`link`](crate::link::link) finds this and the next.
    pub subroutines: Vec<Subroutine>,
    /// Where its indirect jumps lead.
    pub links: Vec<Link>,
}

/// Code outside a program: a fetch shader, a function, an epilogue, or the second half of a stage.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Subroutine {
    /// Its words.
    pub words: Vec<u32>,
    /// Its address, if the program can tell. Without one, the same program serves wherever these words lie.
    pub address: Option<u64>,
}

/// Where one indirect jump or call leads.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Link {
    pub(crate) site: CodeOffset,
    /// Whether it always leads to its one target. Otherwise the program compares its address with each.
    pub(crate) is_certain: bool,
    pub(crate) targets: Vec<CodeOffset>,
}

/// A place in a program's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct CodeOffset {
    /// 0 for the program itself, and otherwise one more than the subroutine's index.
    pub part: u16,
    pub dwords: u32,
}

impl CodeOffset {
    pub fn bytes(self) -> u64 {
        4 * u64::from(self.dwords)
    }
}

impl Code {
    /// Reads a program or a subroutine by following its branches.
    ///
    /// `fetch(offset, words)` fills `words` from `offset` dwords after the entry, and returns how
    /// many of them exist.
    pub fn read(isa: Isa, fetch: impl FnMut(u32, &mut [u32]) -> usize) -> Result<Vec<u32>> {
        Self::read_from(isa, &[], fetch)
    }

    /// The same, for code that jumps also enter so many dwords past its start.
    pub fn read_from(isa: Isa, entries: &[u32], mut fetch: impl FnMut(u32, &mut [u32]) -> usize) -> Result<Vec<u32>> {
        let mut words = Vec::new();
        loop {
            let (start, wanted) = (words.len(), words.len().max(FIRST_READ));
            words.resize(start + wanted, 0);
            let found = fetch(start as u32, &mut words[start..]);
            words.truncate(start + found);
            let may_go_on = found == wanted && words.len() < MAX_DWORDS;
            match Listing::survey(isa, &words, entries) {
                Ok(listing) => {
                    words.truncate(listing.extent());
                    return Ok(words);
                }
                Err(Error::Instruction { cause, .. }) if may_go_on && *cause == DecodeError::Truncated.into() => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The words of [`CodeOffset::part`].
    pub(crate) fn part(&self, part: u16) -> &[u32] {
        usize::from(part).checked_sub(1).map_or(&self.words, |subroutine| &self.subroutines[subroutine].words)
    }

    pub(crate) fn link(&self, site: CodeOffset) -> Option<&Link> {
        self.links.iter().find(|link| link.site == site)
    }

    /// A hash of the words that is the same in every run and version.
    pub fn hash(&self) -> u64 {
        let hash = |words: &[u32], seed| xxhash_rust::xxh3::xxh3_64_with_seed(bytemuck::cast_slice(words), seed);
        let own = hash(&self.words, 0);
        if self.subroutines.is_empty() {
            return hash(&[], own);
        }
        self.subroutines.iter().fold(own, |seed, subroutine| hash(&subroutine.words, seed))
    }
}
