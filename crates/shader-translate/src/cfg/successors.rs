//! Where control goes after a branch, a call, a return, a fork or an indirect jump.

use super::listing::{Call, Listing, Position};
use crate::code::CodeOffset;
use crate::error::{Error, Result};
use crate::isa::{self, BranchCondition, Flow, Instruction, Kind, Operand, Scalar, Sgpr};
use crate::link::PART_BYTES;

/// The most places at which the sides of forks may go on.
const MAX_RESUMPTIONS: u32 = 254;
/// How deeply calls may nest.
const MAX_CALL_DEPTH: u32 = 16;

/// What a node does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// It runs its instruction.
    Instruction,
    /// Its instruction jumps to an address that the code alone does not settle. It may be the end of a call.
    Jump { returns_to: Option<CodeOffset> },
    /// It asks whether that jump leads here.
    JumpsTo(CodeOffset),
    /// That jump has no other place left to try than this one, if any.
    MustJumpTo(Option<CodeOffset>),
    /// It asks whether a join goes on here. A join that has no place left to try is a fault.
    Resumes(Option<CodeOffset>),
}

/// Where control goes when a node's condition holds or there is none, and where otherwise.
type Successors = [Option<Position>; 2];

impl Listing<'_> {
    #[inline(never)]
    pub(super) fn successors(&mut self, position: Position, instruction: &Instruction) -> Result<(Step, Successors)> {
        let next = position.with_offset(position.at.dwords + u32::from(instruction.dwords));
        let relative = |dwords: i16| match next.at.dwords.checked_add_signed(dwords.into()) {
            Some(offset) => Ok(next.with_offset(offset)),
            None => Err(Error::unsupported("a branch to before the program's start")),
        };
        let successors = match instruction.flow() {
            Flow::Next => [Some(next), None],
            Flow::End | Flow::Fault(_) => [None; 2],
            Flow::Jump(offset) => [Some(relative(offset)?), None],
            Flow::Branch(BranchCondition::Skip, _) => [true, false].map(|skips| Some(Position { skips, ..next })),
            Flow::Branch(BranchCondition::Join, _) => return Ok(self.join(position, next)),
            Flow::Branch(BranchCondition::Fork, offset) => self.fork([relative(offset)?, next])?,
            Flow::Branch(BranchCondition::ForkToAddress, _) => {
                let target = match instruction.kind {
                    Kind::Scalar(Scalar { src: [_, Operand::Sgpr(pointer), ..], .. }) => {
                        self.far_target(position, pointer)
                    }
                    _ => None,
                };
                self.fork([target.ok_or_else(|| Error::unsupported("a fork to a computed address"))?, next])?
            }
            Flow::Branch(_, offset) => [Some(relative(offset)?), Some(next)],
            Flow::Call(link, offset) => [Some(self.call(relative(offset)?.at, next, link)?), None],
            Flow::Indirect { target, link } => {
                let far_target = match (target, position.choice) {
                    (Operand::Sgpr(pointer), None) => self.far_target(position, pointer),
                    _ => None,
                };
                match far_target {
                    Some(target) => [Some(self.enter(target.at, next, link)?), None],
                    None => return self.indirect(position, next, target, link),
                }
            }
        };
        Ok((Step::Instruction, successors))
    }

    fn join(&self, position: Position, next: Position) -> (Step, Successors) {
        let asking = |choice| Some(Position { choice: Some(choice), ..position });
        let Some(choice) = position.choice else { return (Step::Instruction, [asking(0), Some(next)]) };
        match self.resumptions.get(usize::from(choice)) {
            Some(&side) => (Step::Resumes(Some(side.at)), [Some(side), asking(choice + 1)]),
            None => (Step::Resumes(None), [None; 2]),
        }
    }

    fn fork(&mut self, sides: [Position; 2]) -> Result<Successors> {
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

    /// A jump through `pointer`, which tries each target that it is linked to, and then a return.
    fn indirect(
        &mut self,
        position: Position,
        next: Position,
        pointer: Operand,
        link: Option<Sgpr>,
    ) -> Result<(Step, Successors)> {
        let back = match self.innermost_call(position) {
            Some(call) if link.is_none() || pointer == Operand::Sgpr(call.link) => {
                Some(Position { skips: position.skips, ..call.back })
            }
            _ => None,
        };
        let returns_to = back.map(|back| back.at);
        let Some(code) = self.code else {
            return Ok((Step::Jump { returns_to }, [back.or(link.map(|_| next)), None]));
        };
        let linked = code.link(position.at);
        let asking = |choice| Some(Position { choice: Some(choice), ..position });
        let Some(choice) = position.choice else {
            let first = match linked {
                Some(linked) if linked.is_certain => Some(self.enter(linked.targets[0], next, link)?),
                _ => asking(0),
            };
            return Ok((Step::Jump { returns_to }, [first, None]));
        };
        // A function's table may hold the function itself. Recursion is a fault only if it happens.
        let targets = (0..).zip(linked.map_or(&[][..], |linked| &linked.targets)).skip(choice.into());
        let mut targets = targets.filter(|&(_, &target)| link.is_none() || !self.is_running(target, position));
        Ok(match targets.next() {
            Some((index, &target)) => {
                (Step::JumpsTo(target), [Some(self.enter(target, next, link)?), asking(index + 1)])
            }
            None => (Step::MustJumpTo(returns_to), [back, None]),
        })
    }

    fn innermost_call(&self, position: Position) -> Option<&Call> {
        self.calls.get((position.call as usize).checked_sub(1)?)
    }

    /// Whether `position` is reached through a call to `entry`.
    fn is_running(&self, entry: CodeOffset, position: Position) -> bool {
        std::iter::successors(self.innermost_call(position), |call| self.innermost_call(call.back))
            .any(|call| call.entry == entry)
    }

    /// Jumps to `target`, or with a `link`, calls it.
    fn enter(&mut self, target: CodeOffset, next: Position, link: Option<Sgpr>) -> Result<Position> {
        match link {
            Some(link) => self.call(target, next, link),
            None => Ok(Position { at: target, ..next }),
        }
    }

    fn call(&mut self, entry: CodeOffset, back: Position, link: Sgpr) -> Result<Position> {
        let depth = self.innermost_call(back).map_or(1, |outer| outer.depth + 1);
        if depth > MAX_CALL_DEPTH {
            return Err(Error::Limit { what: "nested calls", limit: MAX_CALL_DEPTH });
        }
        let call = *self.call_numbers.entry((entry, back)).or_insert_with(|| {
            self.calls.push(Call { entry, back, link, depth });
            self.calls.len() as u32
        });
        Ok(Position { at: entry, call, ..back })
    }

    /// Where `pointer` points within the same code, if the instructions just before `position` made it by adding a
    /// constant to the program counter. That is how compilers branch and call further than an offset reaches.
    fn far_target(&self, position: Position, pointer: Sgpr) -> Option<Position> {
        const REACH: usize = 8;
        let (mut end, mut bytes) = (position.at.dwords, 0i32);
        for node in self.nodes.iter().rev().take(REACH) {
            let after = end;
            end = end.checked_sub(node.instruction.dwords.into())?;
            if node.position.at != position.with_offset(end).at {
                return None;
            }
            let Kind::Scalar(scalar) = &node.instruction.kind else { continue };
            if scalar.dst != pointer {
                continue;
            }
            let constant = || scalar.src[1].constant(isa::Type::U32).map(|bits| bits as i32);
            let adds_to_itself = scalar.src[0] == Operand::Sgpr(pointer);
            match scalar.opcode.name {
                // A call that far is to other code, which may lie in another mapping.
                "s_getpc_b64" if i64::from(bytes) >= 4 * PART_BYTES as i64 => return None,
                "s_getpc_b64" => return Some(position.with_offset(after.checked_add_signed(bytes >> 2)?)),
                "s_add_u32" | "s_addc_u32" if adds_to_itself => bytes = bytes.wrapping_add(constant()?),
                "s_sub_u32" if adds_to_itself => bytes = bytes.wrapping_sub(constant()?),
                // Bit 0 carries SCC across the addition, and is cleared again.
                "s_bitset0_b32" => {}
                _ => return None,
            }
        }
        None
    }
}
