//! The stencil test.
//!
//! The hardware has an operand apart from the reference, bitwise operations, and steps of any size. A host has one
//! reference and one write mask. Most uses fit those, and the rest are made in passes.

use crate::draw::pass::Pass;
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::draw::{Comparison, StencilFace, StencilOp};
use pm4::registers::*;

const KEEP: u8 = 0;
const ZERO: u8 = 1;
const ONES: u8 = 2;
const REPLACE_TEST: u8 = 3;
const REPLACE_OPERAND: u8 = 4;
const ADD_CLAMP: u8 = 5;
const SUBTRACT_CLAMP: u8 = 6;
const INVERT: u8 = 7;
const ADD_WRAP: u8 = 8;
const SUBTRACT_WRAP: u8 = 9;
const AND: u8 = 10;
const OR: u8 = 11;
const XOR: u8 = 12;
const NAND: u8 = 13;
const NOR: u8 = 14;
const XNOR: u8 = 15;

/// The outcomes, in the order of DB_STENCIL_CONTROL's fields.
const FAILS: usize = 0;
const PASSES: usize = 1;
const FAILS_DEPTH: usize = 2;

const EQUAL: Comparison = Comparison(2);

/// One face's state, as the hardware has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Face {
    test: Comparison,
    reference: u8,
    compare_mask: u8,
    write_mask: u8,
    operand: u8,
    /// For each outcome. One that cannot happen keeps.
    operations: [u8; 3],
}

/// Front and back.
fn faces(registers: &RegisterFile, writes: bool) -> [Face; 2] {
    use DB_DEPTH_CONTROL::*;
    use DB_STENCIL_CONTROL::*;
    let depth_may_fail = registers.is_set(Z_ENABLE) && registers.field(ZFUNC) as u8 != Comparison::ALWAYS.0;
    let face = |test: Field, masks: Register, operations: [Field; 3]| {
        let test = Comparison(registers.field(test) as u8);
        let [reference, compare_mask, write_mask, operand] = registers.get(masks).to_le_bytes();
        let (may_fail, may_pass) = (test != Comparison::ALWAYS, test != Comparison::NEVER);
        let happens =
            [may_fail, may_pass, may_pass && depth_may_fail].map(|happens| happens && writes && write_mask != 0);
        let operations = [0, 1, 2].map(|n| if happens[n] { registers.field(operations[n]) as u8 } else { KEEP });
        Face { test, reference, compare_mask, write_mask, operand, operations }
    };
    let front = face(STENCILFUNC, DB_STENCILREFMASK, [STENCILFAIL, STENCILZPASS, STENCILZFAIL]);
    match registers.is_set(BACKFACE_ENABLE) {
        true => [front, face(STENCILFUNC_BF, DB_STENCILREFMASK_BF, [STENCILFAIL_BF, STENCILZPASS_BF, STENCILZFAIL_BF])],
        false => [front; 2],
    }
}

/// Whether the draw stores DB_STENCIL_CLEAR. The bit only changes what a write stores.
pub(super) fn clears(registers: &RegisterFile) -> bool {
    registers.is_set(DB_RENDER_CONTROL::STENCIL_CLEAR_ENABLE)
        && registers.is_set(DB_DEPTH_CONTROL::STENCIL_ENABLE)
        && faces(registers, true).iter().any(|face| face.operations != [KEEP; 3])
}

/// The host's state for front and back faces.
pub(super) fn decode(registers: &RegisterFile, writes: bool) -> Result<[StencilFace; 2], Cause> {
    if writes && clears(registers) {
        let (replace, reference) = (StencilOp::Replace, registers.field(DB_STENCIL_CLEAR::CLEAR) as u8);
        let face =
            StencilFace { pass: replace, depth_fail: replace, reference, write_mask: 0xff, ..Default::default() };
        return Ok([StencilFace { test: Comparison::ALWAYS, ..face }; 2]);
    }
    let for_host = |face: Face| {
        face.for_host().ok_or_else(|| Cause::unsupported(format!("the stencil test {face:?}, in this draw,")))
    };
    let [front, back] = faces(registers, writes);
    let host_front = for_host(front)?;
    Ok([host_front, if back == front { host_front } else { for_host(back)? }])
}

/// The passes that stand for a test which [`decode`] refuses, if there are any.
pub(super) fn passes(registers: &RegisterFile, has_faces: bool) -> Option<Vec<Pass>> {
    let [front, back] = faces(registers, true);
    let exports = [DB_SHADER_CONTROL::STENCIL_TEST_VAL_EXPORT_ENABLE, DB_SHADER_CONTROL::STENCIL_OP_VAL_EXPORT_ENABLE];
    if front.for_host().and(back.for_host()).is_some() || exports.into_iter().any(|field| registers.is_set(field)) {
        return None;
    }
    let sides =
        if has_faces && front != back { vec![(front, Some(false)), (back, Some(true))] } else { vec![(front, None)] };
    let mut passes = Vec::new();
    for (face, is_back) in sides {
        for step in face.steps()? {
            let mut pass = step.pass(registers);
            is_back.inspect(|&is_back| pass.keep_face(registers, is_back));
            passes.push(pass);
        }
    }
    Some(passes)
}

/// One host draw's test.
#[derive(Clone, Copy, Debug)]
struct Step {
    face: Face,
    /// It writes colour and depth, and is counted.
    draws: bool,
    tests_depth: bool,
}

impl Step {
    fn pass(self, registers: &RegisterFile) -> Pass {
        use DB_DEPTH_CONTROL::*;
        let Face { test, reference, compare_mask, write_mask, operand, operations } = self.face;
        let mut pass = Pass::default();
        let mut control = registers.get(DB_DEPTH_CONTROL) & !(STENCILFUNC.mask() | BACKFACE_ENABLE.mask());
        if !self.draws {
            pass.leave_depth_and_counts(registers);
            pass.set(CB_TARGET_MASK, 0);
            control &= !Z_WRITE_ENABLE.mask();
        }
        if !self.tests_depth {
            control &= !Z_ENABLE.mask();
        }
        pass.set(DB_DEPTH_CONTROL, control | STENCILFUNC.of(test.0.into()));
        pass.set(
            DB_STENCIL_CONTROL,
            operations.iter().rev().fold(0, |all, &operation| all << 4 | u32::from(operation)),
        );
        pass.set(DB_STENCILREFMASK, u32::from_le_bytes([reference, compare_mask, write_mask, operand]));
        pass
    }
}

impl Face {
    fn passes_for(self, stored: u8) -> bool {
        let ordering = (self.reference & self.compare_mask).cmp(&(stored & self.compare_mask));
        self.test.0 >> (ordering as i8 + 1) & 1 != 0
    }

    /// What an outcome leaves in place of `stored`.
    fn result(self, outcome: usize, stored: u8) -> u8 {
        let new = match self.operations[outcome] {
            KEEP => stored,
            ZERO => 0,
            ONES => 0xff,
            REPLACE_TEST => self.reference,
            REPLACE_OPERAND => self.operand,
            ADD_CLAMP => stored.saturating_add(self.operand),
            SUBTRACT_CLAMP => stored.saturating_sub(self.operand),
            INVERT => !stored,
            ADD_WRAP => stored.wrapping_add(self.operand),
            SUBTRACT_WRAP => stored.wrapping_sub(self.operand),
            AND => stored & self.operand,
            OR => stored | self.operand,
            XOR => stored ^ self.operand,
            NAND => !(stored & self.operand),
            NOR => !(stored | self.operand),
            _ => !(stored ^ self.operand),
        };
        stored & !self.write_mask | new & self.write_mask
    }

    /// The host's operation for an outcome, with the bits that it may write and the value that it stores there.
    fn host_operation(self, outcome: usize) -> Option<(StencilOp, u8, Option<u8>)> {
        use StencilOp::*;
        let operand = self.operand;
        Some(match (self.operations[outcome], operand) {
            (KEEP, _) | (ADD_CLAMP | SUBTRACT_CLAMP | ADD_WRAP | SUBTRACT_WRAP, 0) => (Keep, 0, None),
            (ZERO, _) | (NOR, 0xff) => (Zero, 0xff, None),
            (ONES, _) | (NAND, 0) => (Replace, 0xff, Some(0xff)),
            (REPLACE_TEST, _) => (Replace, 0xff, Some(self.reference)),
            (REPLACE_OPERAND, _) => (Replace, 0xff, Some(operand)),
            (ADD_CLAMP, 1) => (IncrementClamp, 0xff, None),
            (SUBTRACT_CLAMP, 1) => (DecrementClamp, 0xff, None),
            (INVERT, _) | (NAND, 0xff) | (NOR, 0) => (Invert, 0xff, None),
            (ADD_WRAP, 1) | (SUBTRACT_WRAP, 0xff) => (IncrementWrap, 0xff, None),
            (SUBTRACT_WRAP, 1) | (ADD_WRAP, 0xff) => (DecrementWrap, 0xff, None),
            (AND, _) => (Zero, !operand, None),
            (OR, _) => (Replace, operand, Some(0xff)),
            (XOR, _) => (Invert, operand, None),
            (XNOR, _) => (Invert, !operand, None),
            _ => return None,
        })
    }

    /// The same test in one host draw, if that can be.
    fn for_host(self) -> Option<StencilFace> {
        self.with_merged_reference().or_else(|| self.as_inversion())
    }

    /// The bits that are stored are merged into the reference, and a bitwise operation narrows the write mask.
    fn with_merged_reference(self) -> Option<StencilFace> {
        let (mut written, mut stored, mut operations) = (None, None, [StencilOp::Keep; 3]);
        for (outcome, host) in operations.iter_mut().enumerate() {
            let (operation, mask, value) = self.host_operation(outcome)?;
            let mask = mask & self.write_mask;
            if mask == 0 {
                continue;
            }
            if *written.get_or_insert(mask) != mask
                || value.is_some_and(|value| *stored.get_or_insert(value & mask) != value & mask)
            {
                return None;
            }
            *host = operation;
        }
        let (write_mask, [fail, pass, depth_fail]) = (written.unwrap_or(0), operations);
        let reference = stored.map_or(self.reference, |stored| self.reference & !write_mask | stored);
        let Self { test, compare_mask, .. } = self;
        let is_compared_alike = !self.compares() || (reference ^ self.reference) & compare_mask == 0;
        is_compared_alike.then_some(StencilFace { test, fail, depth_fail, pass, reference, compare_mask, write_mask })
    }

    /// Where only one value passes, whatever becomes of it is that value with some bits inverted.
    fn as_inversion(self) -> Option<StencilFace> {
        if self.test != EQUAL || self.compare_mask != 0xff || self.operations[FAILS] != KEEP {
            return None;
        }
        let flips = [PASSES, FAILS_DEPTH].map(|outcome| self.result(outcome, self.reference) ^ self.reference);
        let write_mask = flips[0] | flips[1];
        let [pass, depth_fail] = flips.map(|flips| if flips == 0 { StencilOp::Keep } else { StencilOp::Invert });
        let face = StencilFace { test: EQUAL, reference: self.reference, compare_mask: 0xff, ..Default::default() };
        flips.iter().all(|flips| [0, write_mask].contains(flips)).then_some(StencilFace {
            pass,
            depth_fail,
            write_mask,
            ..face
        })
    }

    fn compares(self) -> bool {
        self.test != Comparison::ALWAYS && self.test != Comparison::NEVER
    }

    fn only(self, outcome: usize, operation: u8, operand: u8) -> Self {
        let mut operations = [KEEP; 3];
        operations[outcome] = operation;
        Self { operations, operand, ..self }
    }

    fn steps(self) -> Option<Vec<Step>> {
        match self.for_host() {
            Some(_) => Some(vec![Step { face: self, draws: true, tests_depth: true }]),
            None => self.steps_by_operation().or_else(|| self.steps_by_value()),
        }
    }

    /// If no write changes the test's outcome, each operation can be a series of the host's.
    fn steps_by_operation(self) -> Option<Vec<Step>> {
        if self.compares() && self.compare_mask & self.write_mask != 0 {
            return None;
        }
        let mut steps = Vec::new();
        for (outcome, operation) in self.operations.into_iter().enumerate() {
            let series = match operation {
                KEEP => vec![],
                ADD_CLAMP | SUBTRACT_CLAMP | ADD_WRAP | SUBTRACT_WRAP if self.operand > 1 => {
                    // Between two steps, a carry would be lost in the bits that are not written.
                    let wraps = matches!(operation, ADD_WRAP | SUBTRACT_WRAP);
                    if self.write_mask != 0xff && !(wraps && self.write_mask & (self.write_mask + 1) == 0) {
                        return None;
                    }
                    vec![(operation, 1); self.operand.into()]
                }
                NAND => vec![(AND, self.operand), (INVERT, 0)],
                NOR => vec![(OR, self.operand), (INVERT, 0)],
                _ => vec![(operation, self.operand)],
            };
            for (operation, operand) in series {
                steps.push(Step { face: self.only(outcome, operation, operand), draws: false, tests_depth: true });
            }
        }
        steps.push(Step { face: self.only(PASSES, KEEP, 0), draws: true, tests_depth: true });
        Some(steps)
    }

    /// Steps for each stored value. A value comes after those that it can become, so that no pixel is met twice.
    fn steps_by_value(self) -> Option<Vec<Step>> {
        let outcomes = |value| if self.passes_for(value) { &[FAILS_DEPTH, PASSES][..] } else { &[FAILS] };
        let (mut steps, mut done) = (Vec::new(), [false; 256]);
        while done.contains(&false) {
            let is_next = |&value: &u8| {
                let mut results = outcomes(value).iter().map(|&outcome| self.result(outcome, value));
                !done[usize::from(value)] && results.all(|result| result == value || done[usize::from(result)])
            };
            let value = (0..=u8::MAX).find(is_next)?;
            done[usize::from(value)] = true;
            let equal = Self { test: EQUAL, reference: value, compare_mask: 0xff, write_mask: 0xff, ..self };
            for &outcome in outcomes(value) {
                let flips = self.result(outcome, value) ^ value;
                let face = equal.only(if outcome == FAILS { PASSES } else { outcome }, XOR, flips);
                if outcome == PASSES || flips != 0 {
                    steps.push(Step { face, draws: outcome == PASSES, tests_depth: outcome != FAILS });
                }
            }
        }
        Some(steps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What Vulkan says a host's test leaves, and whether the sample is drawn.
    fn on_host(host: StencilFace, stored: u8, passes_depth: bool) -> (u8, bool) {
        use StencilOp::*;
        let StencilFace { test, reference, compare_mask, write_mask, .. } = host;
        let passes =
            Face { test, reference, compare_mask, write_mask, operand: 0, operations: [KEEP; 3] }.passes_for(stored);
        let new = match [host.fail, host.depth_fail, host.pass][usize::from(passes) << usize::from(passes_depth)] {
            Keep => stored,
            Zero => 0,
            Replace => reference,
            IncrementClamp => stored.saturating_add(1),
            DecrementClamp => stored.saturating_sub(1),
            Invert => !stored,
            IncrementWrap => stored.wrapping_add(1),
            DecrementWrap => stored.wrapping_sub(1),
        };
        (stored & !write_mask | new & write_mask, passes && passes_depth)
    }

    #[test]
    fn the_steps_of_any_test_leave_what_the_hardware_does_and_draw_each_sample_once() {
        let (mut random, mut made) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..300 {
            let mask = |random: &mut fastrand::Rng| [0xff, 0xff, 0x0f, 0xf0, random.u8(..)][random.usize(..5)];
            let (test, compare_mask, write_mask) = (Comparison(random.u8(..8)), mask(&mut random), mask(&mut random));
            let operations = [(); 3].map(|()| if random.bool() { KEEP } else { random.u8(..16) });
            let face =
                Face { test, reference: random.u8(..), compare_mask, write_mask, operand: random.u8(..), operations };
            let Some(steps) = face.steps() else { continue };
            let steps: Vec<_> = steps.iter().map(|step| (step.face.for_host().unwrap(), step)).collect();
            made += 1;
            for (stored, passes_depth) in
                (0..=u8::MAX).step_by(7).chain([face.reference]).zip([true, false].into_iter().cycle())
            {
                let (mut value, mut drawn) = (stored, 0);
                for (host, step) in &steps {
                    let (new, passed) = on_host(*host, value, passes_depth || !step.tests_depth);
                    (value, drawn) = (new, drawn + u32::from(passed && step.draws));
                }
                let outcome =
                    [FAILS, FAILS_DEPTH, PASSES][usize::from(face.passes_for(stored)) << usize::from(passes_depth)];
                assert_eq!(
                    (value, drawn),
                    (face.result(outcome, stored), (outcome == PASSES).into()),
                    "{face:?} on {stored}"
                );
            }
        }
        assert!(made > 220, "{made}");
    }
}
