//! Descriptors that a program chooses while it runs.
//!
//! A preparation leaves such a slot open, and the backend fills it when the operation's turn comes. A table of T#s or
//! S#s is read once and then watched, and each distinct descriptor in it is a [member](members) of one descriptor-indexed
//! heap. Before an operation that uses a table is recorded, every member of that table is current, so a shader never
//! finds a texture missing. What changed since the last use is all that this costs.
//!
//! Where that cannot be done, a [trial](crate::trial) finds the few descriptors that the operation really uses.

mod members;
mod scan;
mod slots;
mod table;

use std::sync::atomic::Ordering;

use memory::{Span, SpanSet};
use operations::image::{Bound, Cases, Deferred, ProgramRun};
use rustc_hash::FxHashMap;
use shader_translate::descriptor_map::{Entry, Key, keyed_map};
use shader_translate::ir::image::{Class, DescriptorKind};
use shader_translate::trace::{Lookup, SlotKind};

pub(crate) use self::slots::Maps;

use self::members::{Members, Usage};
use self::scan::Scan;
use self::table::Table;
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::image::Images;
use crate::residency::GuestReader;
use crate::vk::image::HeapHandle;
use crate::vk::{Capability, Slice};

/// The tables that are kept may have so many entries in all, and be so many.
const KEPT_ENTRIES: usize = 1 << 22;
const KEPT_TABLES: usize = 1 << 12;

/// A table of the guest's, and how far it has been read.
struct Watched {
    table: Table,
    scan: Scan,
}

#[derive(Default)]
pub(crate) struct Bindless {
    members: Members,
    tables: FxHashMap<u32, Watched>,
    /// By [`Deferred::identity`].
    numbers: FxHashMap<u128, u32>,
    /// The descriptors that trials have found for the current operation.
    found: Vec<Table>,
    next_number: u32,
    /// How many barriers the guest had made by the last operation that used a table, and the first to come after them.
    barriers: Option<(u32, u64)>,
    /// The last draw that had the targets of the open pass.
    same_targets: Option<u64>,
}

impl Bindless {
    /// The heap, once a slot has been filled from it.
    pub fn heap(&self) -> Option<HeapHandle> {
        self.members.heap()
    }

    /// Notes that the guest or the GPU has written `spans`, which tables may have been read from.
    pub fn overwritten(&mut self, spans: &SpanSet) {
        self.tables.values_mut().for_each(|watched| watched.scan.overwritten(spans));
    }

    /// The guest's barriers are counted anew from here on.
    pub fn start_batch(&mut self) {
        self.barriers = None;
    }

    /// Notes whether the draw `operation` has the targets of the open pass.
    #[inline]
    pub fn note_targets(&mut self, operation: u64, are_same: bool) {
        self.same_targets = are_same.then_some(operation);
    }

    /// Whether `operation` is such a draw, with no barrier of the guest's before it. The hardware's caches would then
    /// keep it from seeing what the pass has drawn, so those targets need not be ordered for the sake of a table.
    pub fn continues_pass(&self, operation: u64) -> bool {
        self.same_targets == Some(operation) && self.barriers.is_some_and(|(_, first)| first != operation)
    }

    /// Whether any table has a texture in `span`.
    pub fn has_texture_in(&self, span: Span) -> bool {
        self.members.any_within(span)
    }

    /// Whether the slot's descriptors can be in the heap.
    fn serves(cx: &Encoder, run: ProgramRun<'_>, slot: u16) -> bool {
        cx.device().has(Capability::Bindless) && !run.program.trace().slots()[usize::from(slot)].written
    }

    /// Passes on to the tables which of their members have to be made current again.
    fn take_outdated(&mut self, images: &mut Images) {
        for span in images.take_outdated().iter() {
            for (member, table) in self.members.users_within(span) {
                if let Some(watched) = self.tables.get_mut(&table) {
                    watched.table.outdate(member);
                }
            }
        }
    }

    /// Adds the cases of a slot that a table fills, and gives its indexed map. `None` if only a trial can fill it.
    pub fn fill_from_table(
        &mut self,
        (cx, images): (&mut Encoder, &mut Images),
        run: ProgramRun<'_>,
        deferred: &Deferred,
        cases: &mut Cases,
    ) -> Result<Option<Slice>> {
        if self.barriers.is_none_or(|(barriers, _)| barriers != deferred.barriers) {
            self.barriers = Some((deferred.barriers, cx.operation));
        }
        if !Self::serves(cx, run, deferred.slot) || run.table(deferred.slot).is_none() {
            return Ok(None);
        }
        let number = match self.numbers.get(&deferred.identity) {
            Some(&number) => number,
            None => self.add_table(cx.operation, deferred.identity),
        };
        let watched = self.tables.get_mut(&number).expect("the table has just been found");
        watched.table.used.store(cx.operation, Ordering::Relaxed);
        watched.scan.read((cx, images), run, deferred, &mut watched.table, &mut self.members)?;
        self.take_outdated(images);
        let continues_pass = self.continues_pass(cx.operation);
        let table = &mut self.tables.get_mut(&number).expect("the table is still there").table;
        if !table.make_current((cx, images), &mut self.members, continues_pass)? {
            // Other tables may hold the heap's places, which are free once the work that reads them has finished.
            let others: Vec<u32> =
                self.tables.keys().copied().filter(|&other| self.is_idle(other, cx.operation)).collect();
            others.into_iter().for_each(|other| self.remove_table(other));
            return Ok(None);
        }
        table.cases().iter().for_each(|&kind| cases.add(deferred.slot, Lookup::Indexed, Bound::Kind(kind)));
        table.indexed_map(cx).map(Some)
    }

    /// Adds the cases of a slot for the `keys` that trials have found, and gives the words of its keyed map.
    pub fn fill_from_keys(
        &mut self,
        (cx, images): (&mut Encoder, &mut Images),
        run: ProgramRun<'_>,
        (deferred, keys): (&Deferred, &[Key]),
        cases: &mut Cases,
    ) -> Result<Vec<u32>> {
        /// So few descriptors are bound, which is exact in every corner.
        const MOST_BOUND: usize = 8;
        /// Each one that is bound is code in the shader.
        const MOST_WITHOUT_HEAP: usize = 256;
        let (slot, mut reader) = (deferred.slot, GuestReader::new(cx));
        let mut table = run.table(slot).map(|(table, inputs)| table.reader(inputs));
        let words = keys.iter().map(|key| table.as_mut().map_or(*key, |table| table.entry(key[0], &mut reader).words));
        let descriptors: Vec<[u32; 8]> = words.collect();
        let entries: Vec<Entry> = if keys.len() <= MOST_BOUND || !Self::serves(cx, run, slot) {
            if keys.len() > MOST_BOUND && cases.run(run.program).bound().len() + keys.len() > MOST_WITHOUT_HEAP {
                cx.device().require(Capability::Bindless)?;
                let what = "the number of descriptors of a program that stores through a table";
                return Err(operations::Cause::limit(what, MOST_WITHOUT_HEAP as u64).into());
            }
            cases.add(slot, Lookup::Keyed, Bound::Kind(DescriptorKind::without_texels(Class::Null)));
            for &words in &descriptors {
                cases.add_words(run, (slot, Lookup::Keyed), words, |entry| deferred.border_colour(entry, &mut reader));
            }
            reader.check()?;
            (1..=keys.len() as u16).map(|case| Entry::new(case, [0; 2], 0)).collect()
        } else {
            self.found.push(Table::new(self.next_number, cx.operation));
            self.next_number = self.next_number.wrapping_add(1);
            let (table, usage) = (self.found.last_mut().expect("it has just been added"), Usage::of(run, slot));
            for (index, &words) in descriptors.iter().enumerate() {
                let member = self.members.find(run, usage, words, |entry| deferred.border_colour(entry, &mut reader));
                table.set(index, member, &mut self.members);
            }
            reader.check()?;
            if !table.make_current((cx, images), &mut self.members, false)? {
                let what = if usage.kind == SlotKind::Image { "textures" } else { "samplers" };
                return Err(operations::Cause::Device(format!(
                    "one operation uses more {what} than the host has room for"
                ))
                .into());
            }
            table.cases().iter().for_each(|&kind| cases.add(slot, Lookup::Keyed, Bound::Kind(kind)));
            table.entries().collect()
        };
        Ok(keyed_map(&keys.iter().copied().zip(entries).collect::<Vec<_>>()))
    }

    /// Lets go of what [`fill_from_keys`](Self::fill_from_keys) put in the heap.
    pub fn forget_found(&mut self) {
        self.found.drain(..).for_each(|table| table.release(&mut self.members));
    }

    fn is_idle(&self, table: u32, operation: u64) -> bool {
        self.tables[&table].table.used.load(Ordering::Relaxed) != operation
    }

    fn add_table(&mut self, operation: u64, identity: u128) -> u32 {
        let mut entries: usize = self.tables.values().map(|watched| watched.table.len()).sum();
        while entries > KEPT_ENTRIES || self.tables.len() >= KEPT_TABLES {
            let oldest = self.tables.iter().min_by_key(|(_, watched)| watched.table.used.load(Ordering::Relaxed));
            let Some((&oldest, watched)) = oldest.filter(|&(&oldest, _)| self.is_idle(oldest, operation)) else {
                break;
            };
            entries -= watched.table.len();
            self.remove_table(oldest);
        }
        let number = self.next_number;
        self.next_number = number.wrapping_add(1);
        self.numbers.insert(identity, number);
        self.tables.insert(number, Watched { table: Table::new(number, operation), scan: Scan::new(identity) });
        number
    }

    fn remove_table(&mut self, number: u32) {
        if let Some(Watched { table, scan }) = self.tables.remove(&number) {
            self.numbers.remove(&scan.identity);
            table.release(&mut self.members);
        }
    }
}
