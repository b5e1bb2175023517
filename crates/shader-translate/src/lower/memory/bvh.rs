//! `image_bvh_intersect_ray` and its 64-bit form: one ray against one node.
//!
//! A node pointer is the node's offset over 8, with its type in the low three bits. A node that
//! lies outside the descriptor, or whose type is the driver's own (6 and 7), is a miss.

use std::array::from_fn;

use super::format::{float_of, real};
use super::{Lowerer, access, resource_words};
use crate::error::Result;
use crate::ir::access::{AccessOp, Action, Transfer};
use crate::ir::{Builder, Float, FloatOp, Value, Width};
use crate::isa::{Image, ImageOp};

const BOX16: u32 = 4;
const BOX32: u32 = 5;
const NO_NODE: u32 = u32::MAX;
/// The corners of the four triangles that share a node's five vertices.
const TRIANGLES: [[usize; 3]; 4] = [[0, 1, 2], [1, 3, 2], [2, 3, 4], [2, 4, 0]];

type Vector = [Value; 3];

struct Ray {
    extent: Value,
    origin: Vector,
    direction: Vector,
    inverse: Vector,
}

struct Node {
    address: Value,
    kind: Value,
    /// The descriptor's words.
    words: [Value; 4],
}

pub(crate) fn intersect_ray(cx: &mut Lowerer, image: &Image) -> Result<()> {
    let wide = image.op == ImageOp::IntersectRay { wide: true };
    let words = resource_words(cx, image.resource);
    let low = cx.vgpr(image.addresses.get(0));
    let high = if wide { cx.vgpr(image.addresses.get(1)) } else { cx.u32(0) };
    let ray = read_ray(cx, image, 1 + u8::from(wide));
    let exec = cx.exec();

    let b: &mut Builder = cx;
    let (pointer, kind) = (b.pack(low, high), b.and_imm(low, 7));
    let (base, last) = (b.and_imm(words[1], 0xff), b.and_imm(words[3], 0x3ff));
    let (base, last, number) = (b.pack(words[0], base), b.pack(words[2], last), b.shr_imm(pointer, 3));
    let (base, offset, inside) = (b.shl_imm(base, 8), b.shl_imm(number, 6), b.ule(number, last));
    let node = Node { address: b.add(base, offset), kind, words };

    let active = b.and(exec, inside);
    let (is_triangle, pair) = (b.ult_imm(kind, BOX16), b.and_imm(kind, !1));
    let is_box = b.eq_imm(pair, BOX16);
    let (missed, none) = (triangle_miss(b), b.u32(NO_NODE));
    let results = missed.map(|word| b.select(is_triangle, word, none));
    let (triangles, boxes) = (b.and(active, is_triangle), b.and(active, is_box));
    let either = b.or(triangles, boxes);
    let head = node.load(b, 0, either);
    let results = in_lanes(b, triangles, results, |b| node.triangle(b, &ray, head));
    let results = in_lanes(b, boxes, results, |b| node.boxes(b, &ray, head, boxes));
    (0..).zip(results).for_each(|(n, word)| cx.set_vgpr(image.data.offset(n), word));
    Ok(())
}

fn read_ray(cx: &mut Lowerer, image: &Image, first: u8) -> Ray {
    let mut dword = |n: usize| cx.vgpr(image.addresses.get(first + n as u8));
    let (extent, origin) = (dword(0), from_fn(|axis| dword(1 + axis)));
    let rest: [Value; 6] = from_fn(|n| dword(4 + if image.a16 { n / 2 } else { n }));
    let rest: [Value; 6] = from_fn(|n| if image.a16 { half(cx, rest[n], n) } else { rest[n] });
    Ray { extent, origin, direction: from_fn(|axis| rest[axis]), inverse: from_fn(|axis| rest[3 + axis]) }
}

/// `others`, but what `compute` gives in the lanes of `mask`. It is skipped if there are none.
fn in_lanes(
    b: &mut Builder,
    mask: Value,
    others: [Value; 4],
    compute: impl FnOnce(&mut Builder) -> [Value; 4],
) -> [Value; 4] {
    let any = b.any(mask);
    let merged = |b: &mut Builder| {
        let results = compute(b);
        from_fn(|n| b.select(mask, results[n], others[n]))
    };
    b.if_else(any, merged, |_| others)
}

/// The half that is item `n` of a packed list, from its dword.
fn half(b: &mut Builder, dword: Value, n: usize) -> Value {
    let bits = b.shr_imm(dword, n as u32 % 2 * 16);
    b.convert(Float::F16, Float::F32, bits)
}

fn difference(b: &mut Builder, x: Value, y: Value) -> Value {
    let negated = b.float(FloatOp::Neg, Float::F32, &[y]);
    real(b, FloatOp::Add, x, negated)
}

fn reduce(b: &mut Builder, op: FloatOp, [x, y, z]: Vector) -> Value {
    let first = real(b, op, x, y);
    real(b, op, first, z)
}

/// An infinite distance, over one.
fn triangle_miss(b: &mut Builder) -> [Value; 4] {
    [f32::INFINITY, 1.0, 0.0, 0.0].map(|number| b.f32(number))
}

impl Node {
    /// The node's dwords from `first` on.
    fn load<const N: usize>(&self, b: &mut Builder, first: u32, mask: Value) -> [Value; N] {
        let op = AccessOp::Pointer(Transfer::new(Action::Load(Width::Dwords(4))));
        let mut quad = mask;
        from_fn(|n| {
            if n.is_multiple_of(4) {
                let address = b.add_imm(self.address, 4 * (first + n as u32));
                quad = access(b, op, mask, &[address], &[]);
            }
            b.extract(quad, n as u8 % 4)
        })
    }

    /// The children whose boxes the ray enters, nearest first if the descriptor says so.
    fn boxes(&self, b: &mut Builder, ray: &Ray, head: [Value; 16], mask: Value) -> [Value; 4] {
        let single = b.eq_imm(self.kind, BOX32);
        let rest = b.and(mask, single);
        let tail = self.load::<12>(b, 16, rest);
        let bounds: [Value; 24] = from_fn(|n| {
            let narrow = half(b, head[4 + n / 2], n);
            b.select(single, if n < 12 { head[4 + n] } else { tail[n - 12] }, narrow)
        });
        let (grow, unit, one) = (b.field(self.words[1], 23, 8), b.f32(f32::EPSILON / 2.0), b.f32(1.0));
        let grow = float_of(b, false, grow);
        let grow = real(b, FloatOp::Mul, grow, unit);
        let grow = real(b, FloatOp::Add, grow, one);
        let (none, never) = (b.u32(NO_NODE), b.f32(f32::INFINITY));
        let mut children: [[Value; 2]; 4] = from_fn(|n| {
            let (hit, distance) = enter_box(b, ray, &bounds[6 * n..], grow);
            [b.select(hit, head[n], none), b.select(hit, distance, never)]
        });
        let sorted = b.shr_imm(self.words[1], 31);
        let sorted = b.nonzero(sorted);
        for (i, j) in [(0, 1), (2, 3), (0, 2), (1, 3), (1, 2)] {
            let (x, y) = (children[i], children[j]);
            let nearer = real(b, FloatOp::Lt, y[1], x[1]);
            let swap = b.and(sorted, nearer);
            [children[i], children[j]] = [(y, x), (x, y)].map(|(p, q)| from_fn(|n| b.select(swap, p[n], q[n])));
        }
        children.map(|[child, _]| child)
    }

    /// The distance's numerator and denominator. Then two barycentric numerators, or the
    /// triangle's id and whether it was hit.
    fn triangle(&self, b: &mut Builder, ray: &Ray, dwords: [Value; 16]) -> [Value; 4] {
        let corners = from_fn(|corner| {
            from_fn(|axis| pick(b, self.kind, &TRIANGLES.map(|corners| dwords[3 * corners[corner] + axis])))
        });
        let (hit, distance, total, weights) = cross_triangle(b, ray, corners);
        // The id has a byte for each triangle, which names the corners whose weights are I and J.
        let shift = b.shl_imm(self.kind, 3);
        let order = b.shr(dwords[15], shift);
        let [i, j] = [0, 2].map(|at| {
            let corner = b.field(order, at, 2);
            pick(b, corner, &weights)
        });
        let (found, missed) = ([distance, total, i, j], triangle_miss(b));
        let [distance, total, i, j] = from_fn(|n| b.select(hit, found[n], missed[n]));
        let (barycentric, status) = (b.field(self.words[3], 24, 1), b.flag(hit));
        let barycentric = b.nonzero(barycentric);
        [distance, total, b.select(barycentric, i, dwords[15]), b.select(barycentric, j, status)]
    }
}

fn pick(b: &mut Builder, index: Value, values: &[Value]) -> Value {
    super::format::pick(b, super::Bits::of(b, index), values)
}

/// Whether the ray enters the box whose least and greatest corners start `bounds`, and how far along.
fn enter_box(b: &mut Builder, ray: &Ray, bounds: &[Value], grow: Value) -> (Value, Value) {
    let (zero, most, least) = (b.f32(0.0), b.f32(f32::MAX), b.f32(f32::MIN));
    let slabs: [[Value; 2]; 3] = from_fn(|axis| {
        // An infinite inverse would give NaN for a ray that lies in a face.
        let inverse = real(b, FloatOp::Min, ray.inverse[axis], most);
        let inverse = real(b, FloatOp::Max, inverse, least);
        let [low, high] = [bounds[axis], bounds[3 + axis]].map(|bound| {
            let offset = difference(b, bound, ray.origin[axis]);
            real(b, FloatOp::Mul, offset, inverse)
        });
        let backwards = real(b, FloatOp::Lt, inverse, zero);
        [b.select(backwards, high, low), b.select(backwards, low, high)]
    });
    let (near, far) =
        (reduce(b, FloatOp::Max, slabs.map(|slab| slab[0])), reduce(b, FloatOp::Min, slabs.map(|slab| slab[1])));
    let (near, far) = (real(b, FloatOp::Max, near, zero), real(b, FloatOp::Min, far, ray.extent));
    let far = real(b, FloatOp::Mul, far, grow);
    let (overlaps, is_number) = (real(b, FloatOp::Le, near, far), real(b, FloatOp::Eq, bounds[0], bounds[0]));
    (b.and(overlaps, is_number), near)
}

/// Whether the ray hits, the distance's numerator and denominator, and each corner's weight.
///
/// The triangle is sheared so that the ray runs along its longest axis. Triangles that share an
/// edge then compute the same products for it, so no ray passes between them.
fn cross_triangle(b: &mut Builder, ray: &Ray, corners: [Vector; 3]) -> (Value, Value, Value, Vector) {
    let zero = b.f32(0.0);
    let [x, y, z] = ray.direction.map(|part| b.float(FloatOp::Abs, Float::F32, &[part]));
    let (y_over_x, larger) = (real(b, FloatOp::Lt, x, y), real(b, FloatOp::Max, x, y));
    let z_longest = real(b, FloatOp::Lt, larger, z);
    let rotate = |b: &mut Builder, v: Vector| -> Vector {
        from_fn(|n| {
            let other = b.select(y_over_x, v[(n + 2) % 3], v[(n + 1) % 3]);
            b.select(z_longest, v[n], other)
        })
    };
    let (direction, one) = (rotate(b, ray.direction), b.f32(1.0));
    let scale = real(b, FloatOp::Div, one, direction[2]);
    let shear = [0, 1].map(|axis| real(b, FloatOp::Mul, direction[axis], scale));
    let backwards = real(b, FloatOp::Lt, direction[2], zero);
    let points = corners.map(|corner| {
        let relative = from_fn(|axis| difference(b, corner[axis], ray.origin[axis]));
        let point = rotate(b, relative);
        let [x, y] = [0, 1].map(|axis| {
            let drift = real(b, FloatOp::Mul, shear[axis], point[2]);
            difference(b, point[axis], drift)
        });
        // Swapping keeps the winding, and with it the denominator's sign, which tells the face.
        [b.select(backwards, y, x), b.select(backwards, x, y), real(b, FloatOp::Mul, scale, point[2])]
    });
    let weights: Vector = from_fn(|n| {
        let (p, q) = (points[(n + 2) % 3], points[(n + 1) % 3]);
        let (first, second) = (real(b, FloatOp::Mul, p[0], q[1]), real(b, FloatOp::Mul, p[1], q[0]));
        difference(b, first, second)
    });
    let parts = from_fn(|n| real(b, FloatOp::Mul, weights[n], points[n][2]));
    let (distance, total) = (reduce(b, FloatOp::Add, parts), reduce(b, FloatOp::Add, weights));
    let (least, most) = (reduce(b, FloatOp::Min, weights), reduce(b, FloatOp::Max, weights));
    let front = [(FloatOp::Le, zero, least), (FloatOp::Lt, zero, total), (FloatOp::Le, zero, distance)];
    let back = [(FloatOp::Le, most, zero), (FloatOp::Lt, total, zero), (FloatOp::Le, distance, zero)];
    let [front, back] = [front, back].map(|tests| {
        let [inside, faces, ahead] = tests.map(|(op, x, y)| real(b, op, x, y));
        let both = b.and(inside, faces);
        b.and(both, ahead)
    });
    (b.or(front, back), distance, total, weights)
}
