//! Decodes every instruction that can be reached, with each call inlined.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Exit;
use crate::isa::{self, BranchCondition, Flow, Instruction, Isa, Kind, Operand, Scalar, Sgpr};
use crate::{Callee, Code, Error, Result};

/// The most instructions that a program may have once its calls are inlined.
const MAX_INSTRUCTIONS: u32 = 1 << 18;
/// The most places at which the sides of forks may go on.
const MAX_RESUMPTIONS: u32 = 254;
/// How deeply calls may nest.
const MAX_CALL_DEPTH: u32 = 16;

/// An instruction, and where control goes after it. Its exit names other nodes.
pub(crate) struct Node {
    pub instruction: Instruction,
    pub place: Place,
    pub exit: Exit,
}

/// Where an instruction lies, and through which calls it was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    /// In dwords, from the start of the program or of the subroutine.
    pub offset: u32,
    pub in_subroutine: bool,
    /// One more than the innermost call's index, or 0.
    call: u32,
    /// VSKIP is set.
    pub skips: bool,
    /// A join is followed by a node for each of [`Listing::resumptions`], which asks whether that one is meant.
    pub choice: Option<u8>,
}

impl Place {
    const START: Self = Self { offset: 0, in_subroutine: false, call: 0, skips: false, choice: None };
}

struct Call {
    back: Place,
    depth: u32,
}

/// What a call out of the program leads to.
#[derive(Clone, Copy)]
enum Outside<'a> {
    /// The instruction after it.
    SteppedOver,
    /// The program's end.
    Nothing,
    Subroutine(&'a [u32]),
}

pub(crate) struct Listing<'a> {
    isa: Isa,
    words: &'a [u32],
    outside: Outside<'a>,
    calls: Vec<Call>,
    /// [`Place::call`] of each, by where it returns to.
    call_numbers: FxHashMap<Place, u32>,
    pub nodes: Vec<Node>,
    /// The calls and jumps that leave the program.
    pub calls_out: FxHashSet<Place>,
    /// Both sides of every fork.
    pub resumptions: Vec<Place>,
}

impl<'a> Listing<'a> {
    pub fn new(isa: Isa, code: &'a Code) -> Result<Self> {
        let listing = Self::empty(isa, &code.words, Outside::Subroutine(&code.subroutine));
        if code.words.is_empty() { Ok(listing) } else { listing.explore() }
    }

    /// Lists a program or a subroutine by itself.
    pub fn survey(isa: Isa, words: &'a [u32]) -> Result<Self> {
        Self::empty(isa, words, Outside::SteppedOver).explore()
    }

    /// Lists what a program runs before it calls out.
    pub fn up_to_calls(isa: Isa, words: &'a [u32]) -> Result<Self> {
        Self::empty(isa, words, Outside::Nothing).explore()
    }

    /// How many dwords reach to the end of the last instruction.
    pub fn extent(&self) -> usize {
        self.nodes
            .iter()
            .map(|node| node.place.offset as usize + usize::from(node.instruction.dwords))
            .max()
            .unwrap_or(0)
    }

    /// Says that `cause` was met at `place`.
    #[cold]
    pub fn blame(&self, place: Place, cause: Error) -> Error {
        let words = self.words_at(place);
        let is_near = |node: &&Node| {
            node.place.in_subroutine == place.in_subroutine && node.place.offset.abs_diff(place.offset) <= 4
        };
        let nearby: Vec<String> =
            self.nodes.iter().filter(is_near).map(|node| node.instruction.display(self.isa, 64).to_string()).collect();
        let length = isa::decode(self.isa, words).map_or(2, |instruction| instruction.dwords.into());
        Error::Instruction {
            offset: 4 * place.offset,
            words: words.iter().take(length).copied().collect(),
            nearby: nearby.join("; "),
            cause: Box::new(cause),
        }
    }

    fn empty(isa: Isa, words: &'a [u32], outside: Outside<'a>) -> Self {
        let nodes = Vec::with_capacity(words.len());
        Self {
            isa,
            words,
            outside,
            calls: Vec::new(),
            call_numbers: FxHashMap::default(),
            nodes,
            calls_out: FxHashSet::default(),
            resumptions: Vec::new(),
        }
    }

    fn words_at(&self, place: Place) -> &'a [u32] {
        let words = match self.outside {
            Outside::Subroutine(words) if place.in_subroutine => words,
            _ => self.words,
        };
        words.get(place.offset as usize..).unwrap_or_default()
    }

    /// A join may lead to any fork's sides, and those to further forks.
    fn explore(mut self) -> Result<Self> {
        loop {
            let known = self.resumptions.len();
            self.follow()?;
            if self.resumptions.len() == known {
                return Ok(self);
            }
            self.nodes.clear();
        }
    }

    fn follow(&mut self) -> Result<()> {
        const UNSEEN: u32 = u32::MAX;
        // The node of each place: by its offset for the program's own code, which is nearly all.
        let (mut own, mut called) = (vec![UNSEEN; self.words.len()], FxHashMap::default());
        // Each place, with the node and the side of its exit that lead there.
        let mut next = Some((Place::START, None::<(usize, usize)>));
        let mut pending = Vec::new();
        while let Some((place, source)) = next.take().or_else(|| pending.pop()) {
            let known = match own.get_mut(place.offset as usize) {
                Some(known) if place == Place { offset: place.offset, ..Place::START } => known,
                _ => called.entry(place).or_insert(UNSEEN),
            };
            *known = (*known).min(self.nodes.len() as u32);
            let index = *known as usize;
            if let Some((node, side)) = source {
                self.nodes[node].exit.targets()[side] = index;
            }
            if index != self.nodes.len() {
                continue;
            }
            if index >= MAX_INSTRUCTIONS as usize {
                return Err(Error::Limit { what: "instructions", limit: MAX_INSTRUCTIONS });
            }
            let instruction = match isa::decode(self.isa, self.words_at(place)) {
                Ok(instruction) => instruction,
                Err(error) => return Err(self.blame(place, error.into())),
            };
            let exit = if instruction.flow() == Flow::Next {
                next =
                    Some((Place { offset: place.offset + u32::from(instruction.dwords), ..place }, Some((index, 0))));
                Exit::Jump(0)
            } else {
                match self.successors(place, &instruction).map_err(|error| self.blame(place, error))? {
                    [Some(taken), Some(onward)] if taken != onward => {
                        pending.extend([(taken, Some((index, 0))), (onward, Some((index, 1)))]);
                        Exit::Branch([0; 2])
                    }
                    [Some(only), _] => {
                        pending.push((only, Some((index, 0))));
                        Exit::Jump(0)
                    }
                    _ => Exit::End,
                }
            };
            self.nodes.push(Node { instruction, place, exit });
        }
        Ok(())
    }

    #[inline(never)]
    fn successors(&mut self, place: Place, instruction: &Instruction) -> Result<[Option<Place>; 2]> {
        let next = Place { offset: place.offset + u32::from(instruction.dwords), ..place };
        let relative = |from: Place, dwords: i32| match from.offset.checked_add_signed(dwords) {
            Some(offset) => Ok(Place { offset, ..next }),
            None => Err(Error::unsupported("a branch to before the program's start")),
        };
        let only = match instruction.flow() {
            Flow::Next => Some(next),
            Flow::End | Flow::Fault(_) => None,
            Flow::Jump(offset) => Some(relative(next, offset.into())?),
            Flow::Branch(BranchCondition::Skip, _) => {
                return Ok([true, false].map(|skips| Some(Place { skips, ..next })));
            }
            Flow::Branch(BranchCondition::Join, _) => {
                let asking = |choice| Some(Place { choice: Some(choice), ..place });
                let Some(choice) = place.choice else { return Ok([asking(0), Some(next)]) };
                return Ok(self
                    .resumptions
                    .get(usize::from(choice))
                    .map_or([None; 2], |&side| [Some(side), asking(choice + 1)]));
            }
            Flow::Branch(BranchCondition::Fork, offset) => return self.fork([relative(next, offset.into())?, next]),
            Flow::Branch(BranchCondition::ForkToAddress, _) => {
                let Kind::Scalar(Scalar { src: [_, Operand::Sgpr(pointer), ..], .. }) = instruction.kind else {
                    return Err(Error::unsupported("a jump to a constant address"));
                };
                let (from, dwords) = self.displacement(place, pointer).ok_or_else(Callee::unknown)?;
                return self.fork([relative(from, dwords)?, next]);
            }
            Flow::Branch(_, offset) => return Ok([Some(relative(next, offset.into())?), Some(next)]),
            Flow::Call(_, offset) => Some(self.call(relative(next, offset.into())?, next)?),
            Flow::Indirect { target: Operand::Sgpr(pointer), link } => {
                match (self.displacement(place, pointer), link) {
                    (Some((from, dwords)), None) => Some(relative(from, dwords)?),
                    (Some((from, dwords)), Some(_)) => Some(self.call(relative(from, dwords)?, next)?),
                    (None, _) if place.call != 0 => {
                        Some(Place { skips: place.skips, ..self.calls[place.call as usize - 1].back })
                    }
                    (None, _) => self.leave(place, link.map(|_| next))?,
                }
            }
            Flow::Indirect { .. } => return Err(Error::unsupported("a jump to a constant address")),
        };
        Ok([only, None])
    }

    fn fork(&mut self, sides: [Place; 2]) -> Result<[Option<Place>; 2]> {
        for side in sides {
            if !self.resumptions.contains(&side) {
                self.resumptions.push(side);
            }
        }
        if self.resumptions.len() > MAX_RESUMPTIONS as usize {
            return Err(Error::Limit { what: "sides of forks", limit: MAX_RESUMPTIONS });
        }
        Ok(sides.map(Some))
    }

    /// Follows a call through a pointer that the program was given. Without a way `back`, it is the
    /// jump from a prologue to its shader, or the return of a subroutine that is surveyed by itself.
    fn leave(&mut self, from: Place, back: Option<Place>) -> Result<Option<Place>> {
        if from.in_subroutine {
            return Err(Error::unsupported("a jump out of a subroutine"));
        }
        self.calls_out.insert(from);
        let start = Place { offset: 0, in_subroutine: true, call: 0, ..from };
        match (self.outside, back) {
            (Outside::SteppedOver, _) => Ok(back),
            (Outside::Nothing, _) => Ok(None),
            (Outside::Subroutine([]), _) => Err(Callee::unknown()),
            (_, Some(back)) => self.call(start, back).map(Some),
            (_, None) => Ok(Some(start)),
        }
    }

    fn call(&mut self, target: Place, back: Place) -> Result<Place> {
        let depth = back.call.checked_sub(1).map_or(1, |outer| self.calls[outer as usize].depth + 1);
        if depth > MAX_CALL_DEPTH {
            return Err(Error::Limit { what: "nested calls", limit: MAX_CALL_DEPTH });
        }
        let call = *self.call_numbers.entry(back).or_insert_with(|| {
            self.calls.push(Call { back, depth });
            self.calls.len() as u32
        });
        Ok(Place { call, ..target })
    }

    /// Where `pointer` points, if the instructions just before `place` made it by adding a constant
    /// to the program counter. That is how compilers branch and call further than an offset reaches.
    fn displacement(&self, place: Place, pointer: Sgpr) -> Option<(Place, i32)> {
        const REACH: usize = 8;
        let (mut end, mut bytes) = (place.offset, 0i32);
        for node in self.nodes.iter().rev().take(REACH) {
            let after = Place { offset: end, ..place };
            end = end.checked_sub(node.instruction.dwords.into()).filter(|&start| start == node.place.offset)?;
            let Kind::Scalar(scalar) = &node.instruction.kind else { continue };
            if scalar.dst != pointer {
                continue;
            }
            let constant = || scalar.src[1].constant(isa::Type::U32).map(|bits| bits as i32);
            match scalar.opcode.name {
                "s_getpc_b64" => return Some((after, bytes >> 2)),
                "s_add_u32" | "s_addc_u32" => bytes = bytes.wrapping_add(constant()?),
                "s_sub_u32" => bytes = bytes.wrapping_sub(constant()?),
                // Bit 0 carries SCC across the addition, and is cleared again.
                "s_bitset0_b32" => {}
                _ => return None,
            }
        }
        None
    }
}
