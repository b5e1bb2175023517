//! Pipeline statistics.
//!
//! What goes into the pipeline is counted here, from packets. What comes out of it is counted by the backend. A guest
//! only subtracts one sample from another, so a queue that has never taken one counts nothing and pays nothing.

use crate::decoder::Decoder;
use crate::dispatch::Pipeline;
use crate::draw::assembly::Assembly;
use crate::draw::indices::IndexState;
use crate::draw::packet::DrawPacket;
use crate::geometry::shape;
use crate::register_file::{Internal, RegisterFile};
use memory::GuestAddress;
use operations::draw::{Count, Indices, Primitive, Query, Statistic};
use operations::{Cause, Groups, Operation, Writer};
use pm4::registers::*;

/// No vertex is taken to be reused, which is the most that the hardware may report.
const COUNTERS: [(Statistic, Internal); 6] = [
    (Statistic::InputVertices, Internal::InputVertices),
    (Statistic::VertexThreads, Internal::InputVertices),
    (Statistic::InputPrimitives, Internal::InputPrimitives),
    (Statistic::Patches, Internal::Patches),
    (Statistic::GeometryThreads, Internal::GeometryThreads),
    (Statistic::ComputeThreads, Internal::ComputeThreads),
];

fn set_switch(registers: &mut RegisterFile, switch: Internal, on: bool) {
    let were_counted = registers.counts_statistics();
    registers.set_internal(switch, on.into());
    if registers.counts_statistics() != were_counted {
        registers.mark_all_dirty();
    }
}

/// The events PIPELINESTAT_START and PIPELINESTAT_STOP.
pub fn set_running(registers: &mut RegisterFile, running: bool) {
    set_switch(registers, Internal::StatisticsStopped, !running);
}

/// Runs `reset`, and keeps the counters: a query may span the end of a frame.
pub fn keep_across(registers: &mut RegisterFile, reset: fn(&mut RegisterFile)) {
    let switches = [Internal::StatisticsSampled, Internal::StatisticsStopped];
    let states = COUNTERS.map(|(_, counter)| counter).into_iter().chain(switches);
    let kept: Vec<_> = states.map(|state| (state, registers.internal(state))).collect();
    reset(registers);
    for (state, value) in kept {
        registers.set_internal(state, value);
    }
}

/// The event SAMPLE_PIPELINESTAT.
pub fn sample(cx: &mut Decoder<'_>, address: GuestAddress) -> Result<(), Cause> {
    let mut known = [0; 11];
    let span = cx.mapped(GuestAddress::new(address.get() & !7), size_of_val(&known) as u64)?;
    for (statistic, counter) in COUNTERS {
        known[statistic as usize] = cx.registers.internal(counter);
    }
    set_switch(cx.registers, Internal::StatisticsSampled, true);
    cx.may_write(span, Writer::Packet);
    cx.push(Operation::Query(Query::Statistics { address: span.start, known }));
    Ok(())
}

fn add(registers: &mut RegisterFile, counter: Internal, amount: u64) {
    registers.set_internal(counter, registers.internal(counter).wrapping_add(amount));
}

/// Counts the threads of a dispatch that has been prepared.
#[cold]
pub fn count_dispatch(cx: &mut Decoder<'_>, groups: Groups, initiator: u32) -> Result<(), Cause> {
    if !cx.registers.is_set(COMPUTE_PIPELINESTAT_ENABLE::PIPELINESTAT_ENABLE) {
        return Ok(());
    }
    let ends = match groups {
        Groups::Direct(ends) => ends,
        Groups::Indirect(address) => cx.read_array(address)?,
    };
    let threads = Pipeline::threads(cx, ends, initiator)?;
    add(cx.registers, Internal::ComputeThreads, threads);
    Ok(())
}

/// Counts what goes into a draw that has been prepared.
#[cold]
pub fn count_draw(cx: &mut Decoder<'_>, packet: &DrawPacket) -> Result<(), Cause> {
    let family = cx.guest.family();
    let Some(assembly) = Assembly::decode(cx.registers, family)? else { return Ok(()) };
    let [tessellates, amplifies] =
        [VGT_SHADER_STAGES_EN::HS_EN, VGT_SHADER_STAGES_EN::GS_EN].map(|stage| cx.registers.is_set(stage));
    if assembly.has_passes || (tessellates && amplifies) || (!assembly.rasterises && (tessellates || amplifies)) {
        return Err(Cause::unsupported("counting pipeline statistics of primitives that no one host draw shows"));
    }
    let index_state = IndexState::decode(cx.registers, family)?;
    let (corners, step) = shape::corners_and_step(cx.registers, assembly.primitive)?;
    let primitives_in = |vertices| {
        let triangles = assembly.primitive.count(vertices, corners, step);
        match assembly.primitive {
            Primitive::Quads | Primitive::QuadStrip => triangles / 2,
            Primitive::Polygon => triangles.min(1),
            _ => triangles,
        }
    };
    let (mut all_vertices, mut all_primitives) = (0, 0);
    packet.unroll(cx, |cx, direct| {
        let Some(count @ Count::Direct { vertices, instances }) = direct.amount(cx.registers) else { return Ok(()) };
        for strip in strips(cx, index_state.vertices(direct, count).indices, vertices)? {
            all_vertices += u64::from(strip) * u64::from(instances);
            all_primitives += u64::from(primitives_in(strip)) * u64::from(instances);
        }
        Ok(())
    })?;
    let instancing = shape::instancing(cx.registers, false);
    let geometry_runs = if amplifies { instancing.lanes() * instancing.workgroups() } else { 0 };
    add(cx.registers, Internal::InputVertices, all_vertices);
    add(cx.registers, Internal::InputPrimitives, all_primitives);
    add(cx.registers, Internal::Patches, if tessellates { all_primitives } else { 0 });
    add(cx.registers, Internal::GeometryThreads, all_primitives * u64::from(geometry_runs));
    Ok(())
}

/// The lengths of the runs of vertices between restarts.
fn strips(cx: &mut Decoder<'_>, indices: Option<Indices>, vertices: u32) -> Result<Vec<u32>, Cause> {
    const MOST_INDICES: u32 = 1 << 23;
    let Some(Indices { span, bytes, restart: Some(restart) }) = indices else { return Ok(vec![vertices]) };
    if vertices > MOST_INDICES {
        return Err(Cause::limit("restarting indices of a draw whose statistics are counted", MOST_INDICES.into()));
    }
    let dwords = span.aligned(4);
    let mut words = vec![0; dwords.len() as usize / 4];
    cx.load(dwords.start, &mut words)?;
    let stored = words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
    let value = |index: &[u8]| index.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
    let mut values: Vec<u32> = stored[span.offsets_from(dwords.start)].chunks(bytes.into()).map(value).collect();
    values.resize(vertices as usize, 0);
    Ok(values.split(|&index| index == restart).map(|strip| strip.len() as u32).collect())
}
