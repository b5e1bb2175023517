//! The registers that each stage's waves start with.

use super::layout::{Buffer, EDGE_FLAGS, GROUP_LANES, NULL_PRIMITIVE, word};
use super::records::{self, StreamoutSgprs, divide, ring_offset, scaled, set_sgprs, set_vgprs};
use super::{Abi, Instancing, Lanes, List, Role, VertexSgprs, emit, exports, list};
use crate::error::Result;
use crate::ir::{Alu, Input, Value};
use crate::lower::Lowerer;

/// RDNA's merged stages have eight scalar registers of their own before their user data.
const MERGED_USER_DATA: u8 = 8;

pub(crate) fn prologue(cx: &mut Lowerer, abi: &Abi) -> Result<()> {
    let instancing = match abi.role {
        Role::Geometry { instancing, .. } | Role::Primitive { instancing, .. } => instancing,
        _ => Instancing::ONCE,
    };
    let mut wave = Wave::new(cx, abi, instancing);
    let is_gcn = wave.cx.isa().is_gcn();
    match abi.role {
        Role::Local => wave.local(),
        Role::Hull { control_points, off_chip, group_info } if is_gcn => {
            wave.hull(control_points, off_chip, group_info)
        }
        Role::Hull { control_points, .. } => wave.merged_hull(control_points),
        Role::Export { off_chip } => wave.export(off_chip),
        Role::Geometry { item, emits, .. } => {
            emit::clear_logs(wave.cx, emits);
            if is_gcn { wave.geometry(item) } else { wave.merged_geometry(item) }
        }
        Role::Primitive { item, amplification, .. } => wave.primitive(item, amplification),
        Role::Vertex { sgprs, streamed_corners, .. } => wave.vertex(sgprs, streamed_corners),
    }
    Ok(())
}

struct Wave<'a, 'b> {
    cx: &'a mut Lowerer<'b>,
    abi: &'a Abi,
    instancing: Instancing,
    /// Set if no kernel has written the group's records.
    list: Option<list::Assembled>,
    /// The workgroup's number.
    run: Value,
    group: Value,
    thread: Value,
    vertices: Value,
    primitives: Value,
    hull_group: Value,
    stream: Value,
    zero: Value,
}

/// The primitive of a lane of a geometry or primitive shader.
struct Primitive {
    /// As a primitive shader exports it.
    packed: Value,
    slots: [Value; 6],
    id: Value,
    invocation: Value,
    /// How many threads of the workgroup have one.
    threads: Value,
}

impl<'a, 'b> Wave<'a, 'b> {
    fn new(cx: &'a mut Lowerer<'b>, abi: &'a Abi, instancing: Instancing) -> Self {
        let (run, all, zero) = (cx.input(Input::GroupId(0)), cx.bool(true), cx.u32(0));
        let (group, _) = divide(cx, run, instancing.workgroups());
        let list = match abi.lanes {
            Lanes::Listed(list) => Some(list::assemble(cx, list)),
            _ => None,
        };
        let [vertices, primitives, hull_group, stream] = match &list {
            Some(list) => list.header,
            None => records::record(cx, Buffer::Headers, group, all),
        };
        let thread = records::thread(cx);
        Self { cx, abi, instancing, list, run, group, thread, vertices, primitives, hull_group, stream, zero }
    }

    fn local(&mut self) {
        records::share_lds(self.cx, self.group);
        let vgprs = self.local_vgprs();
        self.launch(&[], &vgprs, self.vertices);
    }

    fn hull(&mut self, control_points: u8, off_chip: bool, group_info: bool) {
        records::share_lds(self.cx, self.group);
        let (vgprs, threads) = self.hull_vgprs(control_points);
        let [patches, factors] = self.hull_offsets();
        let (wave, waves) = (records::wave(self.cx), self.cx.u32(self.abi.waves()));
        let info = scaled(self.cx, wave, 1 << 6, waves);
        let sgprs: Vec<_> =
            [off_chip.then_some(patches), group_info.then_some(info), Some(factors)].into_iter().flatten().collect();
        self.launch(&sgprs, &vgprs, threads);
    }

    fn merged_hull(&mut self, control_points: u8) {
        let (hull, threads) = self.hull_vgprs(control_points);
        let local = self.local_vgprs();
        let [patches, factors] = self.hull_offsets();
        self.launch_merged([patches, factors], threads, &[hull.as_slice(), &local].concat());
    }

    fn export(&mut self, off_chip: bool) {
        let vgprs = self.vertex_vgprs();
        let (patches, is_off_chip) = (self.patch_offset(), self.cx.u32(1));
        let sgprs = [patches, is_off_chip, ring_offset(self.cx, word::RING_SLOT, self.group)];
        self.launch(&sgprs[if off_chip { 0 } else { 2 }..], &vgprs, self.vertices);
    }

    /// The ring interleaves the dwords of a wave's vertices.
    fn geometry(&mut self, item: u16) {
        let Primitive { slots, id, invocation, threads, .. } = self.lane_primitive();
        let [a, b, c, d, e, f] = slots.map(|slot| scaled(self.cx, self.group, u32::from(item) * GROUP_LANES, slot));
        let ring = ring_offset(self.cx, word::RING_SLOT, self.run);
        self.launch(&[ring, self.zero], &[a, b, id, c, d, e, f, invocation], threads);
    }

    fn merged_geometry(&mut self, item: u16) {
        let primitive = self.lane_primitive();
        let vgprs = self.merged_vgprs(&primitive, Some(item));
        let sgprs = [ring_offset(self.cx, word::RING_SLOT, self.run), self.patch_offset()];
        self.launch_merged(sgprs, primitive.threads, &vgprs);
    }

    fn primitive(&mut self, item: Option<u16>, amplification: Option<u16>) {
        let (all, null) = (self.cx.bool(true), self.cx.u32(NULL_PRIMITIVE));
        exports::primitive(self.cx, self.abi, null, all);
        let mut primitive = self.lane_primitive();
        if amplification.is_none() {
            let flags = self.cx.u32(EDGE_FLAGS);
            primitive.packed = self.cx.xor(primitive.packed, flags);
            // With no geometry shader, the flags are also in bits 8 to 10 of the invocation's register.
            for edge in 0..3 {
                let flag = self.cx.field(primitive.packed, 9 + 10 * edge, 1);
                primitive.invocation = scaled(self.cx, flag, 1 << (8 + edge), primitive.invocation);
            }
        }
        let vgprs = self.merged_vgprs(&primitive, item);
        // With a geometry shader, both of the subgroup's counts are its room for output.
        let room = amplification.map(|each| self.cx.mul_imm(primitive.threads, each.into()));
        let counts = scaled(self.cx, room.unwrap_or(primitive.threads), 1 << 10, room.unwrap_or(self.vertices));
        let order = self.cx.and_imm(self.run, 0xfff);
        let sgprs = [scaled(self.cx, counts, 1 << 12, order), self.patch_offset()];
        self.launch_merged(sgprs, primitive.threads, &vgprs);
    }

    fn vertex(&mut self, sgprs: VertexSgprs, streamed_corners: [u8; 4]) {
        let vgprs = self.vertex_vgprs();
        let streamout = self.streamout(streamed_corners);
        let sgprs = records::vertex_sgprs(self.cx, sgprs, streamout, self.hull_group);
        self.launch(&sgprs, &vgprs, self.vertices);
    }

    /// The configuration has the stream in bits 25:24, and in 22:16 how many of the wave's vertices are written.
    fn streamout(&mut self, streamed_corners: [u8; 4]) -> StreamoutSgprs {
        let stream = self.cx.shl_imm(self.stream, 24);
        if streamed_corners == [0; 4] {
            return StreamoutSgprs { config: stream, write_index: self.zero, offsets: [self.zero; 4] };
        }
        let (all, room_at, four) = (self.cx.bool(true), self.cx.u32(16), self.cx.u32(4));
        let offsets = records::load(self.cx, Buffer::Reservation, self.zero, all);
        let [room] = records::load(self.cx, Buffer::Reservation, room_at, all);
        let sum_at = scaled(self.cx, self.group, 4, four);
        let [primitives_before] = records::load(self.cx, Buffer::Sums, sum_at, all);

        let (table, shift) = (self.cx.u32(u32::from_le_bytes(streamed_corners)), self.cx.shl_imm(self.stream, 3));
        let shifted = self.cx.shr(table, shift);
        let corners = self.cx.and_imm(shifted, 0xff);
        let group_start = self.cx.mul(primitives_before, corners);
        let room = self.less(room, group_start);
        let fitting = self.cx.alu(Alu::UMin, &[room, self.vertices]);
        let written = self.in_wave(fitting);
        let (lanes, wave) = (self.cx.wave().lanes(), records::wave(self.cx));
        let write_index = scaled(self.cx, wave, lanes, group_start);
        StreamoutSgprs { config: scaled(self.cx, written, 1 << 16, stream), write_index, offsets }
    }

    /// Starts a stage that is not merged: its own scalars follow its user data, and EXEC holds its threads.
    fn launch(&mut self, sgprs: &[Value], vgprs: &[Value], threads: Value) {
        let mut all = self.user_data();
        all.extend(sgprs);
        all.push(self.cx.input(Input::ScratchOffset));
        set_sgprs(self.cx, 0, &all);
        set_vgprs(self.cx, 0, vgprs);
        let exec = self.cx.ult(self.thread, threads);
        self.cx.set_exec(exec);
    }

    /// Starts a merged stage, which works out EXEC from the counts in s3.
    fn launch_merged(&mut self, [s2, s4]: [Value; 2], second_threads: Value, vgprs: &[Value]) {
        let (first, second) = (self.in_wave(self.vertices), self.in_wave(second_threads));
        let (wave, waves) = (records::wave(self.cx), self.cx.u32(self.abi.waves() << 28));
        let place = scaled(self.cx, wave, 1 << 24, waves);
        let counts = scaled(self.cx, second, 1 << 8, first);
        let info = self.cx.or(place, counts);
        let [low, high] = [0, 1].map(|half| self.cx.input(Input::UserData((word::USER_DATA_ADDRESS + half) as u8)));
        let scratch = self.cx.input(Input::ScratchOffset);
        set_sgprs(self.cx, 0, &[low, high, s2, info, s4, scratch]);
        let user_data = self.user_data();
        set_sgprs(self.cx, MERGED_USER_DATA, &user_data);
        set_vgprs(self.cx, 0, vgprs);
    }

    fn user_data(&mut self) -> Vec<Value> {
        let mut words: Vec<_> = (0..self.abi.user_sgprs).map(|index| self.cx.input(Input::UserData(index))).collect();
        if let (Lanes::Listed(List { indirect: Some(at), .. }), Some(list)) = (self.abi.lanes, &self.list) {
            for (at, base) in [at.base_vertex, at.base_instance, at.draw_index].into_iter().zip(list.bases) {
                if let Some(word) = at.and_then(|at| words.get_mut(usize::from(at))) {
                    *word = base;
                }
            }
        }
        words
    }

    /// `a - b`, or 0.
    fn less(&mut self, a: Value, b: Value) -> Value {
        let greater = self.cx.alu(Alu::UMax, &[a, b]);
        self.cx.sub(greater, b)
    }

    /// How many of the workgroup's first `threads` are in this wave.
    fn in_wave(&mut self, threads: Value) -> Value {
        let (lanes, wave) = (self.cx.wave().lanes(), records::wave(self.cx));
        let (earlier, whole) = (self.cx.mul_imm(wave, lanes), self.cx.u32(lanes));
        let left = self.less(threads, earlier);
        self.cx.alu(Alu::UMin, &[left, whole])
    }

    fn hull_offsets(&mut self) -> [Value; 2] {
        [word::RING_SLOT, word::FACTOR_SLOT].map(|slot| ring_offset(self.cx, slot, self.group))
    }

    fn patch_offset(&mut self) -> Value {
        ring_offset(self.cx, word::PATCH_SLOT, self.hull_group)
    }

    fn vertex_record(&mut self, slots: u32) -> [Value; 4] {
        let own = if matches!(self.abi.role, Role::Primitive { fast: true, .. }) { self.zero } else { self.thread };
        let (index, mask) = (scaled(self.cx, self.group, slots, own), self.cx.ult(own, self.vertices));
        match &self.list {
            Some(list) => list.vertex,
            None => records::record(self.cx, Buffer::Vertices, index, mask),
        }
    }

    fn vertex_vgprs(&mut self) -> [Value; 4] {
        if self.abi.lanes == Lanes::Points {
            records::share_lds(self.cx, self.hull_group);
        }
        let record = self.vertex_record(GROUP_LANES);
        records::vertex_vgprs(self.cx, self.abi.lanes, record)
    }

    fn local_vgprs(&mut self) -> [Value; 4] {
        let record = self.vertex_record(records::threads(self.cx));
        let [vertex, stepped, _, instance] = records::vertex_vgprs(self.cx, self.abi.lanes, record);
        [vertex, self.thread, stepped, instance]
    }

    /// The record of the primitive that each `lanes` threads share, the thread's place among them, and how many threads have one.
    fn primitive_record(&mut self, lanes: u32) -> ([Value; 4], (Value, Value), Value) {
        let (place, threads) = (divide(self.cx, self.thread, lanes), self.cx.mul_imm(self.primitives, lanes));
        let (index, mask) = (scaled(self.cx, self.group, GROUP_LANES, place.0), self.cx.ult(self.thread, threads));
        let record = match &self.list {
            Some(list) => list.primitive,
            None => records::record(self.cx, Buffer::Primitives, index, mask),
        };
        (record, place, threads)
    }

    fn hull_vgprs(&mut self, control_points: u8) -> ([Value; 2], Value) {
        let ([_, _, id, _], (patch, point), threads) = self.primitive_record(control_points.into());
        ([id, scaled(self.cx, point, 1 << 8, patch)], threads)
    }

    fn lane_primitive(&mut self) -> Primitive {
        let ([packed, adjacent, id, _], (_, in_lanes), threads) = self.primitive_record(self.instancing.lanes());
        let (_, in_workgroups) = divide(self.cx, self.run, self.instancing.workgroups());
        let slots = std::array::from_fn(|n| self.cx.field([packed, adjacent][n / 3], 10 * (n as u32 % 3), 9));
        Primitive { packed, slots, id, invocation: self.cx.add(in_lanes, in_workgroups), threads }
    }

    fn merged_vgprs(&mut self, primitive: &Primitive, item: Option<u16>) -> Vec<Value> {
        let [first, second, third] = [0, 2, 4].map(|low| {
            let pair = scaled(self.cx, primitive.slots[low + 1], 1 << 16, primitive.slots[low]);
            item.map_or(primitive.packed, |item| self.cx.mul_imm(pair, item.into()))
        });
        [[first, second, primitive.id, primitive.invocation, third].as_slice(), &self.vertex_vgprs()].concat()
    }
}
