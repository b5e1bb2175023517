//! Primitive shaders that assemble a list of triangles for themselves.
//!
//! They work out the records that kernels would have written. So a draw is one mesh draw, or else one dispatch that
//! gives the host its indices and one host draw.

use super::abi::List;
use super::layout::{Buffer, NULL_PRIMITIVE, command, word};
use super::records::{self, divide, scaled};
use super::sharing::{self, Vertex};
use crate::ir::stage::{self, StageOp};
use crate::ir::{Builder, Input, Memory, Op, Space, Type, Value, Width};
use crate::lower::Lowerer;

/// What assembly gives one thread of a group.
pub(super) struct Assembled {
    pub header: [Value; 4],
    pub vertex: [Value; 4],
    pub primitive: [Value; 4],
    /// What an indirect draw puts in user data: its base vertex, its first instance and its place among the draws.
    pub bases: [Value; 3],
}

/// The draw that a workgroup has a part of.
#[derive(Clone, Copy)]
struct Draw {
    index_bytes: u8,
    /// The workgroup's number within it.
    group: Value,
    instance_triangles: Value,
    triangles: Value,
    first_index: Value,
    bases: [Value; 3],
}

/// A triangle of a draw.
#[derive(Clone, Copy)]
struct Triangle {
    instance: Value,
    /// Its number within the instance.
    number: Value,
}

/// Some of a draw's triangles, which follow each other from one instance into the next.
#[derive(Clone, Copy)]
struct Run {
    first: Value,
    count: Value,
}

fn parameter(b: &mut Builder, word: usize) -> Value {
    b.input(Input::UserData(word as u8))
}

impl Draw {
    fn of(b: &mut Builder, list: List, is_mesh: bool) -> Self {
        let (index_bytes, group, zero) = (list.index_bytes, b.input(Input::GroupId(0)), b.u32(0));
        if list.indirect.is_none() {
            let [instance_triangles, triangles] =
                [word::INSTANCE_TRIANGLES, word::TRIANGLES].map(|at| parameter(b, at));
            return Self { index_bytes, group, instance_triangles, triangles, first_index: zero, bases: [zero; 3] };
        }
        let all = b.bool(true);
        let number = if is_mesh {
            b.emit(Op::Stage(StageOp::Input(stage::Input::DrawIndex)), Type::B32, &[])
        } else {
            let offset = b.mul_imm(group, 4);
            records::load::<1>(b, Buffer::Primitives, offset, all)[0]
        };
        let start = b.mul_imm(number, command::BYTES);
        let mut load = |dword: u32| {
            let offset = b.add_imm(start, 4 * dword);
            records::load::<1>(b, Buffer::Headers, offset, all)[0]
        };
        let [first_group, instance_triangles, triangles, first_index] =
            [command::FIRST_GROUP, command::INSTANCE_TRIANGLES, command::TRIANGLES, command::FIRST_INDEX]
                .map(&mut load);
        let bases = [0, 1, 2].map(|base| load(command::BASES + base));
        Self { index_bytes, group: b.add(first_group, group), instance_triangles, triangles, first_index, bases }
    }

    /// Run number `number`, of those that have `most` triangles each.
    fn run(self, b: &mut Builder, number: Value, most: u32) -> Run {
        let (first, most) = (b.mul_imm(number, most), b.u32(most));
        let left = b.sub(self.triangles, first);
        Run { first, count: b.umin(left, most) }
    }

    fn triangle(self, b: &mut Builder, run: Run, place: Value) -> Triangle {
        let among_all = b.add(run.first, place);
        let instance = b.udiv(among_all, self.instance_triangles);
        let earlier = b.mul(instance, self.instance_triangles);
        Triangle { instance, number: b.sub(among_all, earlier) }
    }

    /// An index past the end of the buffer is 0.
    fn vertex(self, b: &mut Builder, triangle: Triangle, corner: Value, mask: Value) -> Vertex {
        let (position, instance) = (scaled(b, triangle.number, 3, corner), triangle.instance);
        let width = match self.index_bytes {
            0 => return Vertex { index: position, instance },
            1 => Width::Byte,
            2 => Width::Short,
            _ => Width::Dwords(1),
        };
        let position = b.add(position, self.first_index);
        let offset = b.mul_imm(position, width.bytes());
        Vertex { index: b.load(Memory::new(Space::System(Buffer::Vertices as u8), width), offset, mask), instance }
    }
}

/// One thread's part in a group, whose triangles are `run`.
struct Thread {
    run: Run,
    /// How many vertices the group has.
    vertices: Value,
    vertex: Vertex,
    /// The threads that have the vertices of its triangle, as a primitive shader exports them.
    corners: Value,
}

pub(super) fn assemble(cx: &mut Lowerer, list: List) -> Assembled {
    let is_mesh = cx.config.stage.mesh().is_some();
    let (draw, thread, zero) = (Draw::of(cx, list, is_mesh), records::thread(cx), cx.u32(0));
    let Thread { run, vertices, vertex, corners } = match list.shared_vertices {
        None => with_own_vertices(cx, draw, list.triangles.into(), thread),
        Some(room) => with_shared_vertices(cx, draw, (list.triangles.into(), room.into()), thread),
    };
    let (offset, id) = (parameter(cx, word::INDEX_OFFSET), draw.triangle(cx, run, thread).number);
    Assembled {
        header: [vertices, run.count, zero, zero],
        vertex: [cx.add(vertex.index, offset), zero, zero, vertex.instance],
        primitive: [corners, zero, id, zero],
        bases: draw.bases,
    }
}

fn own_corners(b: &mut Builder, triangle: Value) -> Value {
    let first = b.u32(1 << 10 | 2 << 20);
    scaled(b, triangle, 3 | 3 << 10 | 3 << 20, first)
}

fn with_own_vertices(b: &mut Builder, draw: Draw, triangles: u32, thread: Value) -> Thread {
    let run = draw.run(b, draw.group, triangles);
    let (vertices, (place, corner)) = (b.mul_imm(run.count, 3), divide(b, thread, 3));
    let (triangle, has_vertex) = (draw.triangle(b, run, place), b.ult(thread, vertices));
    Thread { run, vertices, vertex: draw.vertex(b, triangle, corner, has_vertex), corners: own_corners(b, thread) }
}

/// Three workgroups look at the same batch, of three times `triangles`. If `room` holds its distinct vertices, the
/// first takes it all and the others end. Otherwise each takes a third, and shares nothing.
fn with_shared_vertices(b: &mut Builder, draw: Draw, (triangles, room): (u32, u32), lane: Value) -> Thread {
    let (number, part) = divide(b, draw.group, List::PARTS);
    let batch = draw.run(b, number, List::PARTS * triangles);
    let (triangle, has_triangle) = (draw.triangle(b, batch, lane), b.ult(lane, batch.count));
    let vertices = [0, 1, 2].map(|corner| {
        let corner = b.u32(corner);
        draw.vertex(b, triangle, corner, has_triangle)
    });
    // The others can often tell that the batch fits without counting its vertices.
    let (is_near, is_in_first_instance) = (sharing::are_near(b, vertices, room), b.ule(lane, triangle.number));
    let is_close = b.and(is_near, is_in_first_instance);
    let is_far = b.not(is_close);
    let strays = b.and(has_triangle, is_far);
    let (may_overflow, is_first) = (b.any(strays), b.eq_imm(part, 0));
    let may_have_work = b.or(is_first, may_overflow);
    b.return_unless(may_have_work);

    let distinct = sharing::number(b, vertices, lane, has_triangle);
    let fits = b.ult_imm(distinct.count, room + 1);
    let (overflows, third) = (b.not(fits), draw.run(b, draw.group, triangles));
    let has_work = b.or(is_first, overflows);
    b.return_unless(has_work);

    let (own_vertices, skipped) = (b.mul_imm(third.count, 3), b.mul_imm(part, 3 * triangles));
    for (corner, (vertex, (slot, is_new))) in (0..).zip(vertices.into_iter().zip(distinct.slots)) {
        let corner = b.u32(corner);
        let in_batch = scaled(b, lane, 3, corner);
        let in_third = b.sub(in_batch, skipped);
        let is_in_third = b.ult(in_third, own_vertices);
        let (slot, is_given) = (b.select(fits, slot, in_third), b.select(fits, is_new, is_in_third));
        sharing::give(b, slot, vertex, is_given);
    }
    let [first, second, last] = distinct.slots.map(|(slot, _)| slot);
    let pair = scaled(b, second, 1 << 10, first);
    let (shared, own) = (scaled(b, last, 1 << 20, pair), own_corners(b, lane));
    let vertices = b.select(fits, distinct.count, own_vertices);
    let has_vertex = b.ult(lane, vertices);
    Thread {
        run: Run { first: third.first, count: b.select(fits, batch.count, third.count) },
        vertices,
        vertex: sharing::take(b, lane, has_vertex),
        corners: b.select(fits, shared, own),
    }
}

/// Stores the indices of the primitive that a thread exports, in the lanes of `mask`.
pub(super) fn export(cx: &mut Lowerer, list: List, primitive: Value, mask: Value) {
    let (threads, run, thread) = (records::threads(cx), cx.input(Input::GroupId(0)), records::thread(cx));
    let (is_drawn, last, zero) = (cx.ult_imm(primitive, NULL_PRIMITIVE), cx.u32(threads - 1), cx.u32(0));
    let indices = [0, 10, 20].map(|shift| {
        let slot = cx.field(primitive, shift, 9);
        let slot = cx.umin(slot, last);
        let index = scaled(cx, run, threads, slot);
        cx.select(is_drawn, index, zero)
    });
    let (place, has_room) =
        (scaled(cx, run, list.primitives.into(), thread), cx.ult_imm(thread, list.primitives.into()));
    let (offset, mask) = (cx.mul_imm(place, 12), cx.and(mask, has_room));
    records::store(cx, Buffer::Indices, offset, mask, &indices);
}
