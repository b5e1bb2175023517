//! Lets neighbouring loads from one buffer share a bounds check.
//!
//! If the furthest of them fits, all are made from one address with constant offsets, as a native
//! shader would make them. Otherwise each is checked by itself.

use rspirv::spirv::Op as Spv;
use smallvec::SmallVec;

use super::buffers::{Checks, Offset};
use super::emitter::Emitter;
use super::module::Id;
use crate::ir::{Effect, Function, Memory, Op, Space, Value};
use crate::quirks::Quirks;

/// How many instructions ahead a load is looked for.
const REACH: usize = 96;
/// The most bytes that are loaded together, since all of them are live at once.
const MAX_BYTES: u32 = 128;
/// The fewest host loads that are worth a branch.
const MIN_LOADS: usize = 3;

/// Loads, with what each reaches.
pub(super) type Batch = SmallVec<[(Value, Memory); 8]>;

fn offset_of(function: &Function, load: Value) -> Offset {
    Offset::of(function, function.args(load)[0])
}

/// Whether a load is misaligned where the part of its offset that a batch shares is aligned.
fn is_skewed(function: &Function, load: Value, memory: Memory) -> bool {
    let offset = offset_of(function, load);
    let constant = function.constant(offset.root).unwrap_or(0) + u64::from(offset.plus);
    memory.unaligned && !constant.is_multiple_of(memory.width.unit().into())
}

impl Emitter<'_> {
    /// The loads that can be made together with the first of `values`, if they are enough.
    pub(super) fn batch(&self, values: &[Value]) -> Option<Batch> {
        let function = self.function;
        let Op::Load(first @ Memory { space: Space::Binding(_), coherent: false, .. }) = function.op(values[0]) else {
            return None;
        };
        if self.has(Quirks::SERIAL_ACCESSES) || self.slots > 1 {
            return None;
        }
        let root = |load| Some(offset_of(function, load).root).filter(|&root| function.constant(root).is_none());
        let key = |load| (root(load), function.args(load)[1]);
        let (mut batch, mut bytes, mut loads) = (Batch::new(), 0, 0);
        for &value in values.iter().take(REACH).take_while(|&&value| function.op(value).effect() != Effect::Writes) {
            if let Op::Load(memory) = function.op(value)
                && (memory.space, memory.coherent, key(value)) == (first.space, false, key(values[0]))
                && bytes + memory.width.bytes() <= MAX_BYTES
                && !self.is_defined(value)
                && !is_skewed(function, value, memory)
            {
                batch.push((value, memory));
                bytes += memory.width.bytes();
                loads += self.load_pieces(memory, function.args(value)[0]).len();
            }
        }
        // The furthest of some constant offsets stands for all, unless it is too far to say.
        let is_near = |&(load, _): &(Value, Memory)| function.constant(offset_of(function, load).root) < Some(1 << 31);
        (loads >= MIN_LOADS && batch[0].0 == values[0] && batch.iter().all(is_near)).then_some(batch)
    }

    /// The results of a batch's loads.
    pub(super) fn load_batch(&mut self, batch: &Batch) -> SmallVec<[Id; 8]> {
        let function = self.function;
        let (first, space) = (batch[0].0, batch[0].1.space);
        let end = |&(load, memory): &(Value, Memory)| {
            let offset = offset_of(function, load);
            function.constant(offset.root).unwrap_or(0) as u32 + offset.plus + memory.width.bytes()
        };
        let (root, furthest) = (offset_of(function, first).root, batch.iter().map(end).max().unwrap_or(1));
        let root = if function.constant(root).is_some() { self.u32(0) } else { self.bits(root) };
        let (fits, mask) = (self.fits(space, root, furthest), self.condition(function.args(first)[1]));
        let mut all_load = self.both(mask, Some(fits)).unwrap_or(fits);
        if batch.iter().any(|(_, memory)| memory.unaligned) {
            let excess = self.with_constant(Spv::BitwiseAnd, root, 3);
            let (bool, is_aligned) = (self.types.bool, self.with_constant(Spv::IEqual, excess, 0));
            all_load = self.op(Spv::LogicalAnd, bool, &[all_load, is_aligned]);
        }

        let types: SmallVec<[Id; 8]> = batch.iter().map(|&(load, _)| self.type_of(function.ty(load))).collect();
        let load_all = |checks| {
            move |e: &mut Self| batch.iter().map(|&(load, memory)| e.load_checked(load, memory, checks)).collect()
        };
        self.either(all_load, &types, load_all(Checks::Made), load_all(Checks::Needed(mask)))
    }
}
