//! Primitive shaders that assemble a list of triangles for themselves, and give the host its indices.
//!
//! They work out the records that kernels would have written, so that a draw is one dispatch and one host draw.

use super::layout::{Buffer, NULL_PRIMITIVE, word};
use super::records::{self, divide, scaled};
use crate::ir::{Builder, Input, Value};
use crate::lower::Context;

/// One group of a list.
#[derive(Clone, Copy)]
pub(super) struct Group {
    index_bytes: u8,
    first: Value,
    triangles: Value,
}

fn parameter(b: &mut Builder, word: usize) -> Value {
    b.input(Input::UserData(word as u8))
}

impl Group {
    pub fn new(b: &mut Builder, number: Value, index_bytes: u8, triangles: u8) -> Self {
        let (first, all, most) =
            (b.mul_imm(number, triangles.into()), parameter(b, word::TRIANGLES), b.u32(triangles.into()));
        let left = b.sub(all, first);
        Self { index_bytes, first, triangles: b.umin(left, most) }
    }

    pub fn header(self, b: &mut Builder) -> [Value; 4] {
        [b.mul_imm(self.triangles, 3), self.triangles, b.u32(0), b.u32(0)]
    }

    /// The instance of one of its triangles, and the triangle's number there.
    fn locate(self, b: &mut Builder, triangle: Value) -> (Value, Value) {
        let (number, each) = (b.add(self.first, triangle), parameter(b, word::INSTANCE_TRIANGLES));
        let instance = b.udiv(number, each);
        let earlier = b.mul(instance, each);
        (instance, b.sub(number, earlier))
    }

    pub fn primitive(self, b: &mut Builder, triangle: Value) -> [Value; 4] {
        let corners = b.u32(1 << 10 | 2 << 20);
        [scaled(b, triangle, 3 | 3 << 10 | 3 << 20, corners), b.u32(0), self.locate(b, triangle).1, b.u32(0)]
    }

    pub fn vertex(self, b: &mut Builder, slot: Value, mask: Value) -> [Value; 4] {
        let (triangle, corner) = divide(b, slot, 3);
        let (instance, number) = self.locate(b, triangle);
        let (mut index, zero) = (scaled(b, number, 3, corner), b.u32(0));
        if self.index_bytes != 0 {
            let start = parameter(b, word::INDEX_START);
            let byte = scaled(b, index, self.index_bytes.into(), start);
            let (dword, within) = (b.and_imm(byte, !3), b.and_imm(byte, 3));
            let ([bits], shift) = (records::load(b, Buffer::Vertices, dword, mask), b.shl_imm(within, 3));
            let shifted = b.shr(bits, shift);
            index = b.and_imm(shifted, u32::MAX >> (32 - 8 * self.index_bytes));
        }
        let offset = parameter(b, word::INDEX_OFFSET);
        [b.add(index, offset), zero, zero, instance]
    }
}

/// Stores the indices of the primitive that a thread exports, in the lanes of `mask`.
pub(super) fn export(cx: &mut Context, primitive: Value, mask: Value) {
    let (threads, run, thread) = (records::threads(cx), cx.input(Input::GroupId(0)), records::global_thread(cx));
    let (is_drawn, last, zero) = (cx.ult_imm(primitive, NULL_PRIMITIVE), cx.u32(threads - 1), cx.u32(0));
    let indices = [0, 10, 20].map(|shift| {
        let slot = cx.field(primitive, shift, 9);
        let slot = cx.umin(slot, last);
        let index = scaled(cx, run, threads, slot);
        cx.select(is_drawn, index, zero)
    });
    let offset = cx.mul_imm(thread, 12);
    records::store(cx, Buffer::Indices, offset, mask, &indices);
}
