//! Lets neighbouring loads from one buffer share a bounds check.
//!
//! If the furthest of them fits, all are made from one address with constant offsets, as a native
//! shader would make them. Otherwise each is checked by itself.

use rspirv::spirv::Op as Spv;
use smallvec::SmallVec;

use super::buffers::{Checks, Offset};
use super::{Emitter, Id};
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
            {
                batch.push((value, memory));
                bytes += memory.width.bytes();
                loads += self.load_pieces(memory, function.args(value)[0]).len();
            }
        }
        // The furthest of some constant offsets stands for all, unless it is too far to say.
        let is_near = |&(load, _): &(Value, Memory)| function.constant(offset_of(function, load).root) < Some(1 << 31);
        (loads >= MIN_LOADS && batch.iter().all(is_near)).then_some(batch)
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
        let all_load = self.both(mask, Some(fits)).unwrap_or(fits);

        let (labels, merge) = ([self.id(), self.id()], self.id());
        self.statement(Spv::SelectionMerge, &[merge, 0]);
        self.statement(Spv::BranchConditional, &[all_load, labels[0], labels[1]]);
        let [shared, each] = [(labels[0], Checks::Made), (labels[1], Checks::Needed(mask))].map(|(label, checks)| {
            self.label(label);
            let load = |e: &mut Self, &(load, memory)| e.load_checked(load, memory, checks);
            let results: SmallVec<[Id; 8]> = self.nested(|e| batch.iter().map(|member| load(e, member)).collect());
            self.statement(Spv::Branch, &[merge]);
            results
        });
        self.label(merge);
        let join = |(index, &(load, _)): (usize, &(Value, Memory))| {
            let ty = self.type_of(function.ty(load));
            self.op(Spv::Phi, ty, &[shared[index], labels[0], each[index], labels[1]])
        };
        batch.iter().enumerate().map(join).collect()
    }
}
