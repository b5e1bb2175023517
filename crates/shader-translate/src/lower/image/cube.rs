//! From the face coordinates that the hardware takes back to the direction that a host takes.

use crate::ir::{Alu, Builder, Float, FloatOp, Value};

/// The face of a cube that each lane samples.
pub(super) struct Face {
    on_x: Value,
    on_y: Value,
    /// -1 on the faces at the negative ends of the axes, and otherwise 1.
    sign: Value,
    /// Which cube of an array, as a float.
    pub cube: Value,
}

impl Face {
    /// The third coordinate is the face, plus eight times the cube.
    pub fn new(b: &mut Builder, coordinate: Value) -> Self {
        let rounded = b.float(FloatOp::RoundEven, Float::F32, &[coordinate]);
        let number = b.alu(Alu::ToInt { signed: true, from: Float::F32 }, &[rounded]);
        let axis = b.field(number, 1, 2);
        let negative = b.shl_imm(number, 31);
        let cube = b.sar_imm(number, 3);
        Self {
            on_x: b.eq_imm(axis, 0),
            on_y: b.eq_imm(axis, 1),
            sign: b.or_imm(negative, 1f32.to_bits()),
            cube: b.alu(Alu::FromInt { signed: true, to: Float::F32 }, &[cube]),
        }
    }

    /// The direction of a point whose coordinates run from 1 to 2 across the face.
    pub fn direction(&self, b: &mut Builder, s: Value, t: Value) -> [Value; 3] {
        // A point on an edge is kept just inside, so that the host chooses the same face.
        const INSIDE: f32 = 0.5 - 1.0 / (1 << 22) as f32;
        let (centre, low, high, half) = (b.f32(-1.5), b.f32(-INSIDE), b.f32(INSIDE), b.f32(0.5));
        let [s, t] = [s, t].map(|coordinate| {
            let centred = b.float(FloatOp::Add, Float::F32, &[coordinate, centre]);
            let above = b.float(FloatOp::Max, Float::F32, &[centred, low]);
            b.float(FloatOp::Min, Float::F32, &[above, high])
        });
        self.vector(b, s, t, half)
    }

    /// The vector that goes `s` and `t` along the face, and `out` away from the centre.
    pub fn vector(&self, b: &mut Builder, s: Value, t: Value, out: Value) -> [Value; 3] {
        let [signed_s, signed_t, out] =
            [s, t, out].map(|length| b.float(FloatOp::Mul, Float::F32, &[length, self.sign]));
        let [against_s, against_t] = [signed_s, t].map(|length| b.float(FloatOp::Neg, Float::F32, &[length]));
        let (on_x, on_y, on_z) = ([out, against_t, against_s], [s, out, signed_t], [signed_s, against_t, out]);
        std::array::from_fn(|axis| {
            let other = b.select(self.on_y, on_y[axis], on_z[axis]);
            b.select(self.on_x, on_x[axis], other)
        })
    }
}
