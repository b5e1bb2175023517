//! Blend equations.
//!
//! The hardware applies its factors to MIN and MAX too, and hosts do not. So the pixel program applies the source's
//! factor, and a pass before the draw's own applies the target's.

use crate::draw::pass::Pass;
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{BlendOp, BlendOperand, Equation, Factor};
use pm4::registers::*;
use shader_translate::stage::{Bound, Scale, SourceTerm};
use std::ops::RangeInclusive;

const ZERO: Factor = Factor { operand: BlendOperand::Zero, inverted: false };
const ONE: Factor = Factor { operand: BlendOperand::Zero, inverted: true };

/// The source's factor, the target's and the function: of colour, and of alpha.
const FIELDS: [[Field; 3]; 2] = {
    use CB_BLEND_CONTROL::*;
    [[COLOR_SRCBLEND, COLOR_DESTBLEND, COLOR_COMB_FCN], [ALPHA_SRCBLEND, ALPHA_DESTBLEND, ALPHA_COMB_FCN]]
};

/// A target that blends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Blend {
    /// The hardware's equations, for colour and for alpha.
    equations: [Equation; 2],
}

fn selects(equation: &Equation) -> bool {
    matches!(equation.op, BlendOp::Min | BlendOp::Max)
}

fn scales_target(equation: &Equation) -> bool {
    selects(equation) && ![ZERO, ONE].contains(&equation.destination)
}

fn reads(equation: &Equation, alpha: BlendOperand) -> bool {
    [equation.source, equation.destination]
        .iter()
        .any(|factor| [alpha, BlendOperand::SourceAlphaSaturated].contains(&factor.operand))
}

/// CB_BLEND_CONTROL, with the fields for alpha filled in where colour's stand for them.
fn separated(control: u32) -> u32 {
    use CB_BLEND_CONTROL::*;
    match SEPARATE_ALPHA_BLEND.is_set(control) {
        true => control,
        false => control & 0xe000_ffff | (control & 0x1fff) << 16 | SEPARATE_ALPHA_BLEND.mask(),
    }
}

impl Blend {
    /// If the target `is_opaque`, its alpha counts as 1.
    pub fn decode(registers: &RegisterFile, slot: usize, is_opaque: bool) -> Result<Self, Cause> {
        let control = registers.get(CB_BLEND_CONTROL.at(slot));
        let equation = |fields: [Field; 3]| {
            use BlendOp::*;
            let [source, destination, function] = fields.map(|field| field.get(separated(control)));
            let alpha = |inverted| Factor { operand: BlendOperand::SourceAlpha, inverted };
            let [source, destination] = match source {
                // These two set both factors.
                11 | 12 => [alpha(source == 12), alpha(source == 11)],
                _ => [factor(source)?, factor(destination)?],
            };
            Some(Equation {
                source,
                destination,
                op: *[Add, Subtract, Min, Max, ReverseSubtract].get(function as usize)?,
            })
        };
        let [Some(colour), Some(alpha)] = FIELDS.map(equation) else {
            return Err(Cause::register(CB_BLEND_CONTROL.at(slot), control, "no such blend factor or function"));
        };
        let equations = [colour, with_factors(alpha, alpha_only)];
        Ok(Self {
            equations: if is_opaque {
                equations.map(|equation| with_factors(equation, over_opaque))
            } else {
                equations
            },
        })
    }

    /// The equations that a host applies to what [`source_terms`](Self::source_terms) makes.
    pub fn for_host(self) -> Result<[Equation; 2], Cause> {
        if self.equations.iter().any(scales_target) {
            return Err(Cause::unsupported("a MIN or MAX blend that scales its target, in this draw,"));
        }
        Ok(self.equations.map(|equation| match equation.destination {
            _ if !selects(&equation) => equation,
            ZERO => Equation { source: ONE, destination: ZERO, op: BlendOp::Add },
            _ => Equation { source: ONE, ..equation },
        }))
    }

    /// What the pixel program must make of its colour and its alpha, if anything.
    #[inline]
    pub fn source_terms(self) -> Result<Option<[SourceTerm; 2]>, Cause> {
        if !self.equations.iter().any(selects) {
            return Ok(None);
        }
        let unsupported = || Cause::unsupported(format!("the blend {:?}", self.equations));
        let mut terms = [SourceTerm::default(); 2];
        for (term, equation) in terms.iter_mut().zip(self.equations).filter(|(_, equation)| selects(equation)) {
            let scale = match equation.source.operand {
                BlendOperand::Zero => Scale::Zero,
                BlendOperand::Source => Scale::Source,
                BlendOperand::SourceAlpha => Scale::SourceAlpha,
                BlendOperand::Constant => Scale::Constant,
                BlendOperand::ConstantAlpha => Scale::ConstantAlpha,
                _ => return Err(unsupported()),
            };
            term.factor = (equation.source != ONE).then_some((scale, equation.source.inverted));
            let bound = if equation.op == BlendOp::Min { Bound::AtMostZero } else { Bound::AtLeastZero };
            term.bound = (equation.destination == ZERO).then_some(bound);
        }
        let [colour, _] = &self.equations;
        if terms[1] != SourceTerm::default() && !selects(colour) && reads(colour, BlendOperand::SourceAlpha) {
            return Err(unsupported());
        }
        Ok((terms != [SourceTerm::default(); 2]).then_some(terms))
    }
}

/// If any of these targets has a MIN or MAX blend that scales it: a pass that does the scaling, and one that does the rest.
pub(super) fn passes(registers: &RegisterFile, blends: impl Iterator<Item = (usize, Blend)>) -> Option<Vec<Pass>> {
    let (mut scaling, mut rest, mut scaled_targets) = (Pass::default(), Pass::default(), 0);
    for (slot, Blend { equations }) in blends.filter(|(_, blend)| blend.equations.iter().any(scales_target)) {
        let [colour, alpha] = &equations;
        if scales_target(alpha) && !selects(colour) && reads(colour, BlendOperand::DestinationAlpha) {
            return None;
        }
        let register = CB_BLEND_CONTROL.at(slot);
        let control = separated(registers.get(register));
        let (mut first, mut second) =
            (CB_BLEND_CONTROL::ENABLE.mask() | CB_BLEND_CONTROL::SEPARATE_ALPHA_BLEND.mask(), control);
        for (equation, [source, destination, _]) in equations.iter().zip(FIELDS) {
            if !scales_target(equation) {
                first |= destination.of(1);
            } else if matches!(source.get(control), 11 | 12) {
                return None;
            } else {
                first |= control & destination.mask();
                second = second & !destination.mask() | destination.of(1);
            }
        }
        scaling.set(register, first);
        rest.set(register, second);
        scaled_targets |= 0xf << (4 * slot);
    }
    scaling.set(CB_TARGET_MASK, registers.get(CB_TARGET_MASK) & scaled_targets);
    scaling.set(DB_STENCIL_CONTROL, 0);
    scaling.leave_depth_and_counts(registers);
    (scaled_targets != 0).then(|| vec![scaling, rest])
}

/// Whether a target blends with a factor whose code is among `codes`.
fn uses_factor(registers: &RegisterFile, slot: usize, codes: RangeInclusive<u32>) -> bool {
    use CB_BLEND_CONTROL::*;
    let control = registers.get(CB_BLEND_CONTROL.at(slot));
    let factors = [COLOR_SRCBLEND, COLOR_DESTBLEND, ALPHA_SRCBLEND, ALPHA_DESTBLEND];
    let used = if SEPARATE_ALPHA_BLEND.is_set(control) { &factors[..] } else { &factors[..2] };
    ENABLE.is_set(control) && used.iter().any(|factor| codes.contains(&factor.get(control)))
}

/// Whether target 0's blend reads the second colour export.
pub(super) fn is_dual_source(registers: &RegisterFile) -> bool {
    uses_factor(registers, 0, 15..=18)
}

pub(super) fn reads_constant_color(registers: &RegisterFile, slot: usize) -> bool {
    uses_factor(registers, slot, 13..=14)
}

fn factor(code: u32) -> Option<Factor> {
    use BlendOperand::*;
    let (operand, plain) = match code {
        0 | 1 => (Zero, 0),
        2 | 3 => (Source, 2),
        4 | 5 => (SourceAlpha, 4),
        6 | 7 => (DestinationAlpha, 6),
        8 | 9 => (Destination, 8),
        10 => (SourceAlphaSaturated, 10),
        13 | 14 => (Constant, 13),
        15 | 16 => (Second, 15),
        17 | 18 => (SecondAlpha, 17),
        19 | 20 => (ConstantAlpha, 19),
        _ => return None,
    };
    Some(Factor { operand, inverted: code != plain })
}

fn with_factors(equation: Equation, change: fn(Factor) -> Factor) -> Equation {
    Equation { source: change(equation.source), destination: change(equation.destination), ..equation }
}

/// What a factor means in the alpha equation.
fn alpha_only(factor: Factor) -> Factor {
    use BlendOperand::*;
    let operand = match factor.operand {
        Source => SourceAlpha,
        Destination => DestinationAlpha,
        Constant => ConstantAlpha,
        Second => SecondAlpha,
        SourceAlphaSaturated => return Factor { operand: Zero, inverted: true },
        other => other,
    };
    Factor { operand, ..factor }
}

/// The same factor, where the target's alpha counts as 1.
fn over_opaque(factor: Factor) -> Factor {
    match factor.operand {
        BlendOperand::DestinationAlpha => Factor { operand: BlendOperand::Zero, inverted: !factor.inverted },
        BlendOperand::SourceAlphaSaturated => Factor { operand: BlendOperand::Zero, inverted: false },
        _ => factor,
    }
}

pub(super) fn alpha_to_coverage(registers: &RegisterFile) -> bool {
    registers.is_set(DB_ALPHA_TO_MASK::ALPHA_TO_MASK_ENABLE)
        && !registers.is_set(DB_SHADER_CONTROL::ALPHA_TO_MASK_DISABLE)
}
