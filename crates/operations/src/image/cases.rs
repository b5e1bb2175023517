//! The descriptors of a run, once a backend has found those that its preparation left open.

use super::arenas::{Bound, Resolved};
use super::kind::ProgramRun;
use crate::backend::{Arenas, Arguments};
use shader_translate::Program;
use shader_translate::trace::{ArenaRange, Descriptor, Lookup, SlotKind};

/// For each slot in turn, the cases that a variant of the program is to have.
#[derive(Default)]
pub struct Cases {
    arenas: Arenas,
    arguments: Arguments,
}

impl Cases {
    /// Starts on another run.
    pub fn clear(&mut self) {
        self.arenas.clear();
        self.arguments = Arguments::default();
    }

    /// Adds a case to `slot`, which must be the last so far.
    pub fn add(&mut self, slot: u16, lookup: Lookup, bound: Bound) {
        self.arenas.trace.descriptors.push(Descriptor { slot, lookup, ..Descriptor::default() });
        self.arenas.images.bound.push(bound);
        let all = ArenaRange { start: 0, end: self.arenas.images.bound.len() as u32 };
        self.arguments.traced.descriptors = all;
        self.arguments.images = Resolved { bound: all, has_deferred: false };
    }

    /// Adds the descriptor at `place` of `run` as it is.
    pub fn add_listed(&mut self, run: ProgramRun<'_>, place: usize) {
        let bound = match run.bound()[place] {
            Bound::Texture(index) => self.texture(run, run.arenas.images.texture(index).words),
            other => other,
        };
        self.add(run.slot(place), Lookup::Listed, bound);
    }

    /// Adds a case for the descriptor `words`. `border` gives an entry of the table of border colours.
    pub fn add_words(
        &mut self,
        run: ProgramRun<'_>,
        (slot, lookup): (u16, Lookup),
        words: [u32; 8],
        border: impl FnOnce(u32) -> [u32; 4],
    ) {
        let bound = match run.program.trace().slots()[usize::from(slot)].kind {
            SlotKind::Image => self.texture(run, words),
            SlotKind::Sampler => {
                Bound::Sampler(super::Sampler::decode([words[0], words[1], words[2], words[3]], border))
            }
        };
        self.add(slot, lookup, bound);
    }

    fn texture(&mut self, run: ProgramRun<'_>, words: [u32; 8]) -> Bound {
        Bound::Texture(self.arenas.images.intern(words, run.arenas.images.guest()))
    }

    /// The run of `program` with these cases. Only its descriptors may be looked at.
    pub fn run<'a>(&'a self, program: &'a Program) -> ProgramRun<'a> {
        ProgramRun { program, arenas: &self.arenas, arguments: &self.arguments }
    }
}
