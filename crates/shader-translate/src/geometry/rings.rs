//! Which of a program's buffers are rings.
//!
//! No register says where most rings are. But the hardware tells each wave where its part of a ring
//! starts, so a buffer that is reached at an offset made from that number is the ring.

use super::layout::{Buffer, word};
use crate::config::Stage;
use crate::ir::{Alu, Function, Input, Lanes, Memory, Op, Space, Type, Value};
use crate::stage::VertexStage;
use crate::trace::Trace;

/// An offset that the hardware gives a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RingOffset {
    /// Into the ring that carries the stage's outputs to the next.
    Output,
    /// Into the factor ring.
    Factors,
    /// Into the off-chip ring, for the stage that reads it.
    Patches,
    /// Into one of the four streamout buffers.
    Streamout(u8),
    /// Any of those, in an access that has no binding. The binding's number then means nothing.
    Untraced,
}

/// The bindings that `function` reaches at each such offset.
pub(crate) fn ring_bindings(stage: &Stage, function: &Function, trace: &Trace) -> Vec<(u16, RingOffset)> {
    if !matches!(stage, Stage::Geometry(_) | Stage::Vertex(VertexStage { feed: Some(_), .. })) {
        return Vec::new();
    }
    let mut offsets = vec![None; function.value_count()];
    let mut found = Vec::new();
    // What comes round a loop came into it as well, so one pass in order is enough.
    for value in function.values() {
        let carried = carriers(function, value).iter().find_map(|arg| offsets[arg.index()]);
        match (trace.binding_of(value), carried) {
            (Some(binding), Some(offset)) if !found.contains(&(binding, offset)) => found.push((binding, offset)),
            (Some(_), _) => {}
            (None, Some(_)) if matches!(function.op(value), Op::Access(_)) => found.push((0, RingOffset::Untraced)),
            (None, _) => offsets[value.index()] = origin(function, value).or(carried),
        }
    }
    found
}

/// The operands that may hand an offset on to a value.
fn carriers(function: &Function, value: Value) -> &[Value] {
    match function.op(value) {
        _ if function.ty(value) == Type::Bool => &[],
        // A register's old value stays only in lanes that are off.
        Op::Alu(Alu::Select) => &function.args(value)[1..2],
        Op::Alu(_) | Op::Phi | Op::Access(_) | Op::Lanes(Lanes::Read | Lanes::ReadFirst) => function.args(value),
        _ => &[],
    }
}

fn origin(function: &Function, value: Value) -> Option<RingOffset> {
    match function.op(value) {
        Op::Input(Input::UserData(index)) => match usize::from(index) {
            word::RING_SLOT => Some(RingOffset::Output),
            word::FACTOR_SLOT => Some(RingOffset::Factors),
            word::PATCH_SLOT => Some(RingOffset::Patches),
            _ => None,
        },
        Op::Extract(buffer) => match function.op(function.args(value)[0]) {
            Op::Load(Memory { space: Space::System(system), .. }) if system == Buffer::Reservation as u8 => {
                Some(RingOffset::Streamout(buffer))
            }
            _ => None,
        },
        _ => None,
    }
}
