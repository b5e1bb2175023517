//! What the hardware does to a pixel's depth and colour after its program, and hosts do not.

use serde::{Deserialize, Serialize};

use crate::ir::{Builder, Float, FloatOp, Lanes, Value};

/// Changes to depth. Floats are kept as their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DepthAdjustment {
    /// The guest's program gives the depth. Otherwise it is the primitive's.
    pub exported: bool,
    /// What is added first.
    pub bias: Option<LineBias>,
    /// What it is then clamped to.
    pub range: Option<[u32; 2]>,
}

/// The depth bias of points and lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct LineBias {
    /// A depth.
    pub constant: u32,
    /// That is scaled by the power of two below the pixel's depth.
    pub is_relative: bool,
    /// Times the depth's slope.
    pub slope: u32,
    /// The bound on the sum, or 0 for none.
    pub clamp: u32,
}

/// The source's side of a MIN or MAX blend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceScale {
    /// A bit for each colour target that has it.
    pub targets: u8,
    /// For colour, and for alpha.
    pub terms: [SourceTerm; 2],
    /// The blend's constant colour, if a term reads it.
    pub constant: [u32; 4],
    /// If the targets hold fractions, the least. Operands are clamped to that and 1.
    pub least: Option<i8>,
}

/// What becomes of one component.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceTerm {
    /// What multiplies it, and whether the factor is one minus that.
    pub factor: Option<(Scale, bool)>,
    /// The blend itself, if the target's factor is zero.
    pub bound: Option<Bound>,
}

/// The blend factors that a pixel program knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Scale {
    /// Zero.
    Zero,
    /// The component itself.
    Source,
    /// The program's alpha.
    SourceAlpha,
    /// The constant colour's component.
    Constant,
    /// Its alpha.
    ConstantAlpha,
}

/// MIN or MAX with zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Bound {
    /// MIN.
    AtMostZero,
    /// MAX.
    AtLeastZero,
}

fn float(b: &mut Builder, op: FloatOp, args: &[Value]) -> Value {
    b.float(op, Float::F32, args)
}

fn difference(b: &mut Builder, from: Value, less: Value) -> Value {
    let negated = float(b, FloatOp::Neg, &[less]);
    float(b, FloatOp::Add, &[from, negated])
}

fn clamp(b: &mut Builder, value: Value, bounds: [u32; 2]) -> Value {
    let [least, greatest] = bounds.map(|bits| b.u32(bits));
    let raised = float(b, FloatOp::Max, &[value, least]);
    float(b, FloatOp::Min, &[raised, greatest])
}

impl DepthAdjustment {
    pub(super) fn apply(self, b: &mut Builder, depth: Value) -> Value {
        let depth = self.bias.map_or(depth, |bias| bias.apply(b, depth));
        self.range.map_or(depth, |range| clamp(b, depth, range))
    }
}

impl LineBias {
    fn apply(self, b: &mut Builder, depth: Value) -> Value {
        const EXPONENT: u32 = 0x7f80_0000;
        let mut bias = b.u32(self.constant);
        if self.is_relative {
            let power = b.and_imm(depth, EXPONENT);
            bias = float(b, FloatOp::Mul, &[bias, power]);
        }
        if f32::from_bits(self.slope) != 0.0 {
            let [corner, right, below] = [0x00, 0x55, 0xaa].map(|lanes| b.lanes(Lanes::QuadSwizzle(lanes), &[depth]));
            let slopes = [right, below].map(|other| {
                let step = difference(b, other, corner);
                float(b, FloatOp::Abs, &[step])
            });
            let (steepest, factor) = (float(b, FloatOp::Max, &slopes), b.u32(self.slope));
            bias = float(b, FloatOp::Fma, &[steepest, factor, bias]);
        }
        let (limit, bound) = (f32::from_bits(self.clamp), b.u32(self.clamp));
        if limit != 0.0 {
            bias = float(b, if limit > 0.0 { FloatOp::Min } else { FloatOp::Max }, &[bias, bound]);
        }
        float(b, FloatOp::Add, &[depth, bias])
    }
}

impl SourceScale {
    /// From red, green, blue and alpha.
    pub(super) fn apply(&self, b: &mut Builder, colour: [Value; 4]) -> [Value; 4] {
        let in_range = |b: &mut Builder, value| match self.least {
            Some(least) => clamp(b, value, [f32::from(least), 1.0].map(f32::to_bits)),
            None => value,
        };
        let colour = colour.map(|component| in_range(b, component));
        [0, 1, 2, 3].map(|n| {
            let (term, mut value, zero) = (self.terms[usize::from(n == 3)], colour[n], b.f32(0.0));
            if let Some((scale, inverted)) = term.factor {
                let operand = match scale {
                    Scale::Zero => zero,
                    Scale::Source => colour[n],
                    Scale::SourceAlpha => colour[3],
                    Scale::Constant => b.u32(self.constant[n]),
                    Scale::ConstantAlpha => b.u32(self.constant[3]),
                };
                let (operand, one) = (in_range(b, operand), b.f32(1.0));
                let factor = if inverted { difference(b, one, operand) } else { operand };
                value = float(b, FloatOp::Mul, &[value, factor]);
            }
            match term.bound {
                Some(Bound::AtMostZero) => float(b, FloatOp::Min, &[value, zero]),
                Some(Bound::AtLeastZero) => float(b, FloatOp::Max, &[value, zero]),
                None => value,
            }
        })
    }
}
