//! A program's machine code.

use crate::Result;
use crate::isa::Isa;

/// The words of a program, from its entry to the last instruction that can be reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Code {
    /// The program. It may be empty, when the stage's prologue does all the work.
    pub words: Vec<u32>,
    /// The code that it calls through a pointer in its user data (a fetch shader), if any.
    pub subroutine: Vec<u32>,
}

impl Code {
    /// Reads a program or a subroutine by following its branches.
    ///
    /// `fetch(offset, words)` fills `words` from `offset` dwords after the entry, and returns how
    /// many of them exist.
    pub fn read(_isa: Isa, _fetch: impl FnMut(u32, &mut [u32]) -> usize) -> Result<Vec<u32>> {
        Err(crate::Error::unsupported("reading code"))
    }

    /// The first of the two scalar registers through which `words` call a subroutine, if they do.
    pub fn subroutine_pointer(_isa: Isa, _words: &[u32]) -> Option<crate::isa::Sgpr> {
        None
    }

    /// A hash of the words that is the same in every run and version.
    pub fn hash(&self) -> u64 {
        let hash = |words: &[u32], seed| xxhash_rust::xxh3::xxh3_64_with_seed(bytemuck::cast_slice(words), seed);
        hash(&self.subroutine, hash(&self.words, 0))
    }
}
