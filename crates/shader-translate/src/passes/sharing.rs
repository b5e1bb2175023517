//! Finds where lanes or workgroups may pass data through memory with no barrier between.

use crate::ir::{Atomic, Effect, Function, Memory, Op, Space};

bitflags::bitflags! {
    /// What a wave may have done since its last barrier.
    #[derive(Clone, Copy, Default, PartialEq)]
    struct Since: u8 {
        const LDS_READ = 1;
        const LDS_WRITTEN = 2;
        const LDS_UPDATED = 4;
        const STORED = 8;
        const STORED_AND_FENCED = 16;
    }
}

/// Whether a loop may wait for what another wave stores.
pub(super) fn may_wait(function: &Function) -> bool {
    let in_loop = function.blocks_in_loops();
    function.block_ids().filter(|id| in_loop[id.index()]).flat_map(|id| function.body(id)).any(|&value| match function
        .op(value)
    {
        Op::Load(memory) => memory.coherent && is_device(memory.space),
        Op::Atomic(space, op) => is_device(space) && matches!(op, Atomic::Swap | Atomic::CompareSwap),
        _ => false,
    })
}

/// Whether a lane may rely on the others of its wave being in step with it.
///
/// Compilers leave barriers out of a workgroup of one wave, so there any two accesses that conflict
/// count. Elsewhere only reading back counts, since every exchange within a wave has to do that.
pub(super) fn relies_on_step(function: &Function, is_one_wave: bool) -> bool {
    finds(function, |op| conflicts(op, is_one_wave))
}

/// Whether a barrier may follow a store to device memory.
pub(super) fn barriers_order_stores(function: &Function) -> bool {
    finds(function, |op| if matches!(op, Op::Barrier) { Since::STORED } else { Since::empty() })
}

/// Whether any operation may follow, with no barrier between, something that `conflicts` names for it.
fn finds(function: &Function, conflicts: impl Fn(Op) -> Since) -> bool {
    let mut entering = vec![Since::empty(); function.blocks().len()];
    loop {
        let mut settled = true;
        for (id, block) in function.block_ids().zip(function.blocks()) {
            let mut since = entering[id.index()];
            for &value in function.body(id) {
                let op = function.op(value);
                if op.effect() == Effect::Pure {
                    continue;
                }
                if since.intersects(conflicts(op)) {
                    return true;
                }
                since = after(op, since);
            }
            for target in block.terminator.successors() {
                settled &= target > id || entering[target.index()].contains(since);
                entering[target.index()] |= since;
            }
        }
        if settled {
            return false;
        }
    }
}

fn is_device(space: Space) -> bool {
    !matches!(space, Space::Lds | Space::Scratch)
}

/// A stage's own buffers hold what one thread reads or writes, but for LDS that lives in one, which is coherent.
fn is_private(op: Op) -> bool {
    matches!(op, Op::Load(memory) | Op::Store(memory) if matches!(memory.space, Space::System(_)) && !memory.coherent)
}

fn conflicts(op: Op, is_one_wave: bool) -> Since {
    let if_one_wave = |since| if is_one_wave { since } else { Since::empty() };
    match op {
        _ if is_private(op) => Since::empty(),
        Op::Load(Memory { space: Space::Lds, .. }) => Since::LDS_WRITTEN | Since::LDS_UPDATED,
        Op::Store(Memory { space: Space::Lds, .. }) => if_one_wave(Since::LDS_READ | Since::LDS_UPDATED),
        Op::Atomic(Space::Lds, _) => Since::LDS_WRITTEN | if_one_wave(Since::LDS_READ),
        Op::Load(Memory { space: Space::Scratch, .. }) => Since::empty(),
        Op::Load(Memory { coherent: true, .. }) => Since::STORED,
        Op::Load(_) | Op::Atomic(..) | Op::Image(_) => Since::STORED_AND_FENCED,
        _ => Since::empty(),
    }
}

fn after(op: Op, since: Since) -> Since {
    match op {
        _ if is_private(op) => since,
        Op::Barrier => Since::empty(),
        Op::Fence if since.contains(Since::STORED) => since | Since::STORED_AND_FENCED,
        Op::Load(Memory { space: Space::Lds, .. }) => since | Since::LDS_READ,
        Op::Store(Memory { space: Space::Lds, .. }) => since | Since::LDS_WRITTEN,
        Op::Atomic(Space::Lds, _) => since | Since::LDS_UPDATED,
        Op::Store(Memory { space, .. }) | Op::Atomic(space, _) if is_device(space) => since | Since::STORED,
        Op::Image(image) if image.effect() == Effect::Writes => since | Since::STORED,
        _ => since,
    }
}
