//! The messages with which a legacy geometry shader emits vertices and cuts strips.

use super::layout::{Buffer, log_dwords};
use super::records::{self, scaled};
use super::{Abi, Emits, Role};
use crate::error::{Error, Result};
use crate::ir::{Alu, Value};
use crate::lower::Lowerer;

const GS: u16 = 2;
const GS_DONE: u16 = 3;
const GS_ALLOC_REQ: u16 = 9;

const CUT: u16 = 1 << 4;
const EMIT: u16 = 1 << 5;

/// Lowers s_sendmsg.
pub(crate) fn message(cx: &mut Lowerer, abi: &Abi, message: u16) -> Result<()> {
    match (message & 0xf, abi.role) {
        (GS | GS_DONE, Role::Geometry { emits, .. }) => {
            let stream = usize::from(message >> 8 & 3);
            if emits.corners[stream] != 0 {
                if message & EMIT != 0 {
                    emit(cx, emits, stream);
                }
                if message & CUT != 0 {
                    cut(cx, emits, stream);
                }
            }
            Ok(())
        }
        // Every thread has room for its exports already.
        (GS_ALLOC_REQ | GS_DONE, Role::Primitive { .. }) => Ok(()),
        _ => Err(Error::unsupported(format!("message {message:#x} from this stage"))),
    }
}

pub(super) fn clear_logs(cx: &mut Lowerer, emits: Emits) {
    let (log, all, zero) = (log(cx, emits), cx.bool(true), cx.u32(0));
    for stream in (0..4).filter(|&stream| emits.corners[stream] != 0) {
        records::store(cx, Buffer::LOGS[stream], log, all, &[zero; 4]);
    }
}

/// Where the thread's log starts.
fn log(cx: &mut Lowerer, emits: Emits) -> Value {
    let thread = records::global_thread(cx);
    cx.mul_imm(thread, 4 * log_dwords(emits.max_vertices.into()))
}

fn emit(cx: &mut Lowerer, emits: Emits, stream: usize) {
    let (buffer, log, exec) = (Buffer::LOGS[stream], log(cx, emits), cx.exec());
    let [vertices, in_strip, primitives, unused] = records::load(cx, buffer, log, exec);
    let has_room = cx.ult_imm(vertices, emits.max_vertices.into());
    let emitted = cx.and(exec, has_room);

    let earlier = cx.u32(u32::from(emits.corners[stream]) - 1);
    let is_whole = cx.ule(earlier, in_strip);
    let completes = cx.and(emitted, is_whole);
    let [first, place] = [vertices, in_strip].map(|count| cx.alu(Alu::Sub, &[count, earlier]));
    let (entry, entries) = (scaled(cx, place, 1 << 16, first), cx.add_imm(log, 4 * log_dwords(0)));
    let entry_at = scaled(cx, primitives, 4, entries);
    records::store(cx, buffer, entry_at, completes, &[entry]);

    let completed = cx.flag(is_whole);
    let counts = [cx.add_imm(vertices, 1), cx.add_imm(in_strip, 1), cx.add(primitives, completed), unused];
    records::store(cx, buffer, log, emitted, &counts);
}

fn cut(cx: &mut Lowerer, emits: Emits, stream: usize) {
    let (log, exec, zero) = (log(cx, emits), cx.exec(), cx.u32(0));
    let in_strip = cx.add_imm(log, 4);
    records::store(cx, Buffer::LOGS[stream], in_strip, exec, &[zero]);
}
