//! Decodes every instruction that can be reached, with each call inlined.

use rustc_hash::FxHashMap;

use super::Exit;
use super::successors::Step;
use crate::code::{Code, CodeOffset};
use crate::error::{Error, Result};
use crate::isa::operation::{ControlOp, ScalarOp};
use crate::isa::{self, Flow, Instruction, Isa, Kind, Sgpr};

/// The most instructions that a program may have once its calls are inlined.
const MAX_INSTRUCTIONS: u32 = 1 << 18;

/// An instruction, and where control goes after it. Its exit names other nodes.
pub(crate) struct Node {
    pub instruction: Instruction,
    pub position: Position,
    pub step: Step,
    pub exit: Exit,
}

/// Where an instruction lies, and through which calls it was reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub at: CodeOffset,
    /// One more than the innermost call's index, or 0.
    pub(super) call: u32,
    /// VSKIP is set.
    pub skips: bool,
    /// A join or an indirect jump is followed by a node for each place that it may lead to, which asks whether that
    /// one is meant.
    pub(super) choice: Option<u16>,
}

impl Position {
    const START: Self = Self { at: CodeOffset { part: 0, dwords: 0 }, call: 0, skips: false, choice: None };

    /// Another place in the same part and call.
    #[inline]
    pub(super) fn with_offset(self, dwords: u32) -> Self {
        Self { at: CodeOffset { dwords, ..self.at }, choice: None, ..self }
    }
}

pub(super) struct Call {
    pub entry: CodeOffset,
    pub back: Position,
    /// The registers that were given the address of `back`.
    pub link: Sgpr,
    pub depth: u32,
}

pub(crate) struct Listing<'a> {
    isa: Isa,
    words: &'a [u32],
    /// All of the program. Without it, `words` are surveyed by themselves, and calls out of them are stepped over.
    pub code: Option<&'a Code>,
    pub(super) calls: Vec<Call>,
    /// [`Position::call`] of each, by where it leads and where it returns to.
    pub(super) call_numbers: FxHashMap<(CodeOffset, Position), u32>,
    pub nodes: Vec<Node>,
    /// Both sides of every fork.
    pub resumptions: Vec<Position>,
}

impl<'a> Listing<'a> {
    pub fn new(isa: Isa, code: &'a Code) -> Result<Self> {
        let listing = Self::empty(isa, &code.words, Some(code));
        if code.words.is_empty() { Ok(listing) } else { listing.explore(&[]) }
    }

    /// Lists a program or a subroutine by itself, from its start and from `entries`.
    pub fn survey(isa: Isa, words: &'a [u32], entries: &[u32]) -> Result<Self> {
        Self::empty(isa, words, None).explore(entries)
    }

    /// Whether any instruction can tell where the code lies.
    pub fn reads_program_counter(&self) -> bool {
        self.nodes.iter().any(|node| match &node.instruction.kind {
            Kind::Scalar(scalar) => {
                matches!(scalar.opcode.op, ScalarOp::Control(ControlOp::GetPc | ControlOp::Call | ControlOp::SwapPc))
            }
            _ => false,
        })
    }

    /// How many dwords reach to the end of the last instruction.
    pub fn extent(&self) -> usize {
        self.nodes
            .iter()
            .map(|node| node.position.at.dwords as usize + usize::from(node.instruction.dwords))
            .max()
            .unwrap_or(0)
    }

    /// Says that `cause` was met at `position`.
    #[cold]
    pub fn blame(&self, position: Position, cause: Error) -> Error {
        let words = self.words_at(position);
        let is_near = |node: &&Node| {
            node.position.at.part == position.at.part && node.position.at.dwords.abs_diff(position.at.dwords) <= 4
        };
        let nearby: Vec<String> =
            self.nodes.iter().filter(is_near).map(|node| node.instruction.display(self.isa, 64).to_string()).collect();
        let length = isa::decode(self.isa, words).map_or(2, |instruction| instruction.dwords.into());
        Error::Instruction {
            offset: 4 * position.at.dwords,
            words: words.iter().take(length).copied().collect(),
            nearby: nearby.join("; "),
            cause: Box::new(cause),
        }
    }

    fn empty(isa: Isa, words: &'a [u32], code: Option<&'a Code>) -> Self {
        let nodes = Vec::with_capacity(words.len());
        Self { isa, words, code, calls: Vec::new(), call_numbers: FxHashMap::default(), nodes, resumptions: Vec::new() }
    }

    fn words_at(&self, position: Position) -> &'a [u32] {
        let words = self.code.map_or(self.words, |code| code.part(position.at.part));
        words.get(position.at.dwords as usize..).unwrap_or_default()
    }

    /// A join may lead to any fork's sides, and those to further forks.
    fn explore(mut self, entries: &[u32]) -> Result<Self> {
        loop {
            let known = self.resumptions.len();
            self.follow(entries)?;
            if self.resumptions.len() == known {
                return Ok(self);
            }
            self.nodes.clear();
        }
    }

    fn follow(&mut self, entries: &[u32]) -> Result<()> {
        const UNSEEN: u32 = u32::MAX;
        // The node of each position: by its offset for the program's own code, which is nearly all.
        let (mut own, mut called) = (vec![UNSEEN; self.words.len()], FxHashMap::default());
        // Each position, with the node and the side of its exit that lead there.
        let mut next = Some((Position::START, None::<(usize, usize)>));
        let mut pending: Vec<_> = entries.iter().map(|&entry| (Position::START.with_offset(entry), None)).collect();
        while let Some((position, source)) = next.take().or_else(|| pending.pop()) {
            let known = match own.get_mut(position.at.dwords as usize) {
                Some(known) if position == Position::START.with_offset(position.at.dwords) => known,
                _ => called.entry(position).or_insert(UNSEEN),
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
            let instruction = match isa::decode(self.isa, self.words_at(position)) {
                Ok(instruction) => instruction,
                Err(error) => return Err(self.blame(position, error.into())),
            };
            let mut step = Step::Instruction;
            let exit = if instruction.flow() == Flow::Next {
                next =
                    Some((position.with_offset(position.at.dwords + u32::from(instruction.dwords)), Some((index, 0))));
                Exit::Jump(0)
            } else {
                let successors;
                (step, successors) =
                    self.successors(position, &instruction).map_err(|error| self.blame(position, error))?;
                match successors {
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
            self.nodes.push(Node { instruction, position, step, exit });
        }
        Ok(())
    }
}
