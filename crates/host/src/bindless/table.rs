//! The members that one table holds, and the map in which shaders look them up.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use memory::SpanSet;
use rustc_hash::{FxHashMap, FxHashSet};
use shader_translate::descriptor_map::{Entry, entry_offset};
use shader_translate::ir::image::{Class, DescriptorKind};

use super::members::Members;
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::image::Images;
use crate::recording::{Access, Uses};
use crate::vk::{Buffer, Slice};

pub(super) struct Table {
    number: u32,
    /// The operation that last used it.
    pub used: Arc<AtomicU64>,
    /// The member of each entry.
    entries: Vec<u32>,
    /// For each of those members that has been made current, what the map says of it.
    held: FxHashMap<u32, Option<Entry>>,
    /// Those that are new, or whose images may be stale.
    outdated: FxHashSet<u32>,
    /// Whether its members are known to fit the device, or not to.
    fits: Option<bool>,
    /// The sum of their images' sizes, with shared bytes counted for each.
    bytes: u64,
    /// The kinds that it has ever held. They only grow, so that a changed entry seldom needs another shader.
    cases: Vec<DescriptorKind>,
    /// The entries that the map on the device has yet to be told of.
    changed: Vec<u32>,
    map: Option<Buffer>,
    map_entries: usize,
}

impl Table {
    pub fn new(number: u32, operation: u64) -> Self {
        Self {
            number,
            used: Arc::new(AtomicU64::new(operation)),
            entries: Vec::new(),
            held: FxHashMap::default(),
            outdated: FxHashSet::default(),
            fits: None,
            bytes: 0,
            cases: vec![DescriptorKind::without_texels(Class::Null)],
            changed: Vec::new(),
            map: None,
            map_entries: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn cases(&self) -> &[DescriptorKind] {
        &self.cases
    }

    /// Gives an entry, which may be the one after the last, to `member`.
    pub fn set(&mut self, index: usize, member: u32, members: &mut Members) {
        if self.entries.get(index) == Some(&member) {
            return;
        }
        if members.hold(member, self.number) {
            self.held.insert(member, None);
            self.outdated.insert(member);
            self.bytes += members.span(member).len();
            self.fits = None;
        }
        if index == self.entries.len() {
            self.entries.push(member);
        } else {
            let old = std::mem::replace(&mut self.entries[index], member);
            self.let_go(old, members);
        }
        self.changed.push(index as u32);
    }

    /// Keeps only the first `len` entries.
    pub fn truncate(&mut self, len: usize, members: &mut Members) {
        for member in self.entries.split_off(len.min(self.entries.len())) {
            self.let_go(member, members);
        }
    }

    fn let_go(&mut self, member: u32, members: &mut Members) {
        let bytes = members.span(member).len();
        if members.release(member, self.number) {
            self.held.remove(&member);
            self.outdated.remove(&member);
            self.bytes -= bytes;
            self.fits = None;
        }
    }

    pub fn release(mut self, members: &mut Members) {
        self.truncate(0, members);
    }

    pub fn outdate(&mut self, member: u32) {
        self.outdated.insert(member);
    }

    /// Whether all its textures can be on the device at once, beside an operation's targets and buffers.
    fn fits_in(&self, budget: u64, cx: &Encoder, members: &Members) -> bool {
        let room = budget - budget / 4;
        self.bytes <= room || {
            let spans: SpanSet = self.held.keys().map(|&member| members.span(member)).collect();
            spans.iter().flat_map(|span| cx.memory().mapped(span)).map(|span| span.len()).sum::<u64>() <= room
        }
    }

    /// Makes every member current, and says whether there was room for them. `continues_pass` is true for a draw that
    /// has the targets of the one before, with no barrier of the guest's between them.
    pub fn make_current(
        &mut self,
        (cx, images): (&mut Encoder, &mut Images),
        members: &mut Members,
        continues_pass: bool,
    ) -> Result<bool> {
        let is_being_drawn_to =
            |images: &Images, span| continues_pass && images.attached_spans().any(|it| it.overlaps(span));
        if self.fits.is_none() {
            self.fits = Some(self.fits_in(images.budget(cx), cx, members));
        }
        if self.fits == Some(false) {
            return Ok(false);
        }
        // In the order of their numbers, the same guest gets the same cases, and so the same shaders, in every run.
        let mut outdated: Vec<u32> = self.outdated.iter().copied().collect();
        outdated.sort_unstable();
        let mut has_moved = false;
        let result = outdated.into_iter().try_for_each(|member| -> Result<()> {
            // Without a barrier, the guest cannot expect a draw to see what the draw before it wrote.
            if is_being_drawn_to(images, members.span(member)) && self.held[&member].is_some() {
                return Ok(());
            }
            if self.fits == Some(false) || !members.make_current((cx, images), member, &self.used)? {
                self.fits = Some(false);
                return Ok(());
            }
            let entry = members.entry(member, self.case(members.kind(member))?);
            has_moved |= self.held.insert(member, Some(entry)).flatten().is_some_and(|old| old != entry);
            self.outdated.remove(&member);
            Ok(())
        });
        if has_moved {
            self.changed = (0..self.entries.len() as u32).collect();
        }
        result.map(|()| self.fits == Some(true))
    }

    fn case(&mut self, kind: DescriptorKind) -> Result<u16> {
        let case = self.cases.iter().position(|&case| case == kind).unwrap_or(self.cases.len());
        if case == Entry::CASES {
            return Err(operations::Cause::limit("the kinds of descriptor in one table", Entry::CASES as u64).into());
        } else if case == self.cases.len() {
            self.cases.push(kind);
        }
        Ok(case as u16)
    }

    /// What a lookup of each entry yields, once all are current.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        self.entries.iter().map(|member| self.held[member].unwrap_or_default())
    }

    /// Its indexed map on the device, whose last entry serves every higher index. The operation must declare the read.
    pub fn indexed_map(&mut self, cx: &mut Encoder) -> Result<Slice> {
        /// Changed entries this near to each other are copied together.
        const NEAR: u32 = 256;
        let (count, size) = (self.entries.len(), entry_offset(self.entries.len() as u32).next_multiple_of(16));
        if self.map.is_none() || self.map_entries != count {
            let map = cx.device_buffer(size.into())?;
            let header = cx.stage(bytemuck::bytes_of(&[count as u32 - 1, 0]))?;
            cx.order_early(Uses::new().buffer(map.whole().part(0, 8), Access::Overwrite))?
                .copy(header, map.whole().part(0, 8));
            (self.map, self.map_entries, self.changed) = (Some(map), count, (0..count as u32).collect());
        }
        let map = self.map.as_ref().expect("the map has just been made").whole();
        self.changed.retain(|&index| (index as usize) < count);
        self.changed.sort_unstable();
        for run in self.changed.chunk_by(|&a, &b| b - a <= NEAR) {
            let members = &self.entries[run[0] as usize..=run[run.len() - 1] as usize];
            let entries: Vec<Entry> = members.iter().map(|member| self.held[member].unwrap_or_default()).collect();
            let staged = cx.stage(bytemuck::cast_slice(&entries))?;
            let part = map.part(entry_offset(run[0]).into(), staged.len());
            cx.order_early(Uses::new().buffer(part, Access::Overwrite))?.copy(staged, part);
        }
        self.changed.clear();
        Ok(map)
    }
}
