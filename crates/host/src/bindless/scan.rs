//! Reading a table of the guest's, and reading again what has been overwritten.
//!
//! A table ends where its index or its buffer does. One that is reached through a pointer, with an index that could be
//! anything, has no such end. It is read to the end of the mapping that it starts in, and on into the next ones for as
//! long as they look like a table. An index past what was read is a fault.

use memory::{Span, SpanSet};
use operations::image::{Content, Deferred, ProgramRun};
use rustc_hash::FxHashSet;
use shader_translate::ir::image::Class;
use shader_translate::trace::{SlotKind, TableEntry, TableReader, TraceMemory};
use smallvec::SmallVec;

use super::members::{Members, Usage};
use super::table::Table;
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::image::{Images, SpanIndex};
use crate::residency::GuestReader;

/// The most entries that are read of one table. Direct3D 12 allows a heap a million.
const MOST_ENTRIES: u32 = 1 << 20;
/// So many entries are read together.
const CHUNK: u32 = 64;

pub(super) struct Scan {
    pub identity: u128,
    /// What each chunk was read from. The last holds the table's end.
    sources: Vec<SmallVec<[Span; 2]>>,
    index: SpanIndex,
    stale: FxHashSet<u32>,
}

/// What reads the chunks of one table.
struct Reader<'a> {
    run: ProgramRun<'a>,
    deferred: &'a Deferred,
    usage: Usage,
    /// If the table has no end of its own: the mapping that it starts in.
    home: Option<Span>,
}

impl Scan {
    pub fn new(identity: u128) -> Self {
        let (sources, index) = Default::default();
        Self { identity, sources, index, stale: [0].into_iter().collect() }
    }

    pub fn overwritten(&mut self, spans: &SpanSet) {
        self.stale.extend(spans.iter().flat_map(|span| self.index.near(span)));
    }

    /// Brings `table` up to date.
    pub fn read(
        &mut self,
        (cx, images): (&mut Encoder, &mut Images),
        run: ProgramRun<'_>,
        deferred: &Deferred,
        table: &mut Table,
        members: &mut Members,
    ) -> Result<()> {
        if self.stale.is_empty() {
            return Ok(());
        }
        let (recipe, inputs) = run.table(deferred.slot).expect("the slot is a table's");
        let (mut entries, mut probe) = (recipe.reader(inputs), GuestReader::new(cx));
        let (count, has_end) = extent(&mut entries, deferred.last);
        entries.entry(0, &mut probe);
        let start = cx.memory().region(probe.last_read().start);
        let home = (!has_end).then(|| start.map_or(Span::EMPTY, |region| region.span()));
        let reader = Reader { run, deferred, usage: Usage::of(run, deferred.slot), home };

        let mut stale: Vec<u32> = self.stale.iter().copied().collect();
        stale.sort_unstable_by(|a, b| b.cmp(a));
        while let Some(chunk) = stale.pop() {
            let mut memory = GuestReader::new(cx);
            let mut end = None;
            for index in chunk * CHUNK..(chunk + 1) * CHUNK {
                let entry = entries.entry(index, &mut memory);
                let is_unknown = (index == count && !has_end) || reader.is_past_end(&entry, &mut memory, images);
                memory.check()?;
                let member = if is_unknown {
                    members.plain(Class::PastTable)
                } else {
                    reader.member(&entry, &mut memory, members)
                };
                table.set(index as usize, member, members);
                if is_unknown || index == count {
                    end = Some(index);
                    break;
                }
            }
            let sources = memory.take_sources();
            memory.check()?;
            sources.iter().for_each(|&span| cx.residency.watch(span));
            self.set_sources(chunk, sources);
            self.stale.remove(&chunk);
            if let Some(last) = end {
                table.truncate(last as usize + 1, members);
                (chunk + 1..self.sources.len() as u32).for_each(|later| self.set_sources(later, SmallVec::new()));
                self.sources.truncate(chunk as usize + 1);
                self.stale.clear();
                break;
            } else if chunk as usize + 1 == self.sources.len() {
                self.stale.insert(chunk + 1);
                stale = vec![chunk + 1];
            }
        }
        Ok(())
    }

    fn set_sources(&mut self, chunk: u32, sources: SmallVec<[Span; 2]>) {
        self.sources.resize_with(self.sources.len().max(chunk as usize + 1), SmallVec::new);
        self.sources[chunk as usize].iter().for_each(|&span| self.index.remove(span, chunk));
        sources.iter().for_each(|&span| self.index.insert(span, chunk));
        self.sources[chunk as usize] = sources;
    }
}

/// How many entries come before the one that serves every higher index, and whether that is known to be right.
fn extent(entries: &mut TableReader<'_>, last: u32) -> (u32, bool) {
    /// It notes whether it is read at all, which an entry outside the table's buffer is not.
    struct Probe(bool);

    impl TraceMemory for Probe {
        fn read(&mut self, _: u64, words: &mut [u32]) -> bool {
            words.fill(0);
            self.0 = true;
            true
        }
    }

    let mut is_within = |index| {
        let mut probe = Probe(false);
        entries.entry(index, &mut probe);
        probe.0
    };
    let most = last.min(MOST_ENTRIES);
    if is_within(most) || !is_within(0) {
        return (most, last < MOST_ENTRIES);
    }
    let (mut within, mut outside) = (0, most);
    while outside - within > 1 {
        let middle = within.midpoint(outside);
        if is_within(middle) { within = middle } else { outside = middle }
    }
    (outside, true)
}

impl Reader<'_> {
    /// Whether a table with no end of its own stops at `entry`, which `memory` has just read.
    fn is_past_end(&self, entry: &TableEntry, memory: &mut GuestReader, images: &mut Images) -> bool {
        let Some(home) = self.home else { return false };
        let is_home = home.covers(memory.last_read());
        // Reading a render target back in every frame, for entries that nobody means, would be ruinous.
        if memory.on_device().is_some_and(|span| !is_home || images.may_be_newer(span)) {
            memory.do_without();
            return true;
        }
        !entry.is_mapped || !is_home && self.is_garbage(entry)
    }

    fn is_garbage(&self, entry: &TableEntry) -> bool {
        const UNUSED_SAMPLER_BITS: u32 = 0x3fff_f000;
        match (self.usage.kind, entry.image) {
            (SlotKind::Sampler, None) => entry.words[3] & UNUSED_SAMPLER_BITS != 0,
            (_, image) => {
                matches!(self.run.decode_texture(image.unwrap_or(entry.words)).content, Content::Impossible(_))
            }
        }
    }

    fn member(&self, entry: &TableEntry, memory: &mut GuestReader, members: &mut Members) -> u32 {
        // Any four words are an S#, and a host has room for few. Beside a T# that names nothing, none is needed.
        if entry.image.is_some_and(|image| self.run.decode_texture(image).texels().is_none()) {
            return members.plain(Class::Null);
        }
        members.find(self.run, self.usage, entry.words, |border| self.deferred.border_colour(border, memory))
    }
}
