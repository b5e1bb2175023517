//! Finds where waves or workgroups pass data to each other through device memory.

use crate::ir::{Atomic, Effect, Function, Op, Space};

/// Whether a loop may wait for what another wave stores.
pub(super) fn may_wait(function: &Function) -> bool {
    let in_loop = function.blocks_in_loops();
    let mut repeated = function.block_ids().filter(|id| in_loop[id.index()]).flat_map(|id| function.body(id));
    repeated.any(|&value| match function.op(value) {
        Op::Load(memory) => memory.coherent && is_device(memory.space),
        Op::Atomic(space, op) => is_device(space) && matches!(op, Atomic::Swap | Atomic::CompareSwap),
        _ => false,
    })
}

/// How a program uses device memory.
#[derive(Default)]
pub(super) struct Sharing {
    /// Whether a barrier may stand between two accesses to the same bytes, of which one writes.
    pub barriers_order_stores: bool,
    /// Whether it writes, and has a fence or a load past the caches: other waves may then be meant to see that.
    pub publishes: bool,
}

impl Sharing {
    pub fn of(function: &Function) -> Self {
        let in_loop = function.blocks_in_loops();
        let (mut has_written, mut has_barrier, mut barrier_in_loop, mut synchronises) = (false, false, false, false);
        let (mut sharing, mut loaded) = (Self::default(), Vec::new());
        for value in function.values() {
            let is_repeated = || in_loop[function.block_of(value).index()];
            let (written, is_loaded) = match function.op(value) {
                Op::Barrier => {
                    sharing.barriers_order_stores |= has_written;
                    has_barrier = true;
                    barrier_in_loop |= is_repeated();
                    continue;
                }
                Op::Fence => {
                    synchronises = true;
                    continue;
                }
                Op::Load(memory) if is_device(memory.space) => {
                    synchronises |= memory.coherent;
                    if !loaded.contains(&memory.space) {
                        loaded.push(memory.space);
                    }
                    continue;
                }
                // A stage's own buffers hold what one thread writes, but for LDS that lives in one, which is coherent.
                Op::Store(memory) if matches!(memory.space, Space::System(_)) && !memory.coherent => continue,
                Op::Store(memory) => (is_device(memory.space), loaded.contains(&memory.space)),
                Op::Atomic(space, _) => (is_device(space), loaded.contains(&space)),
                Op::Image(image) => (image.effect() == Effect::Writes, true),
                _ => continue,
            };
            if written {
                has_written = true;
                sharing.barriers_order_stores |= has_barrier && is_loaded || barrier_in_loop && is_repeated();
            }
        }
        sharing.publishes = has_written && synchronises;
        sharing
    }
}

fn is_device(space: Space) -> bool {
    !matches!(space, Space::Lds | Space::Scratch)
}
