//! Finds the hazards between the lanes of one wave.
//!
//! A wave makes each access for all its lanes before it makes the next. So a program may let one lane read or write
//! what another has just read or written, with no barrier between, and compilers leave barriers out where they know
//! that. Lanes may run out of step only if no two of them meet in memory like this.
//!
//! Barriers cut a program into regions. Within one, accesses to the same memory are a hazard unless each lane keeps
//! to its own elements: what it loads, it also stores, and [`addresses`](super::addresses) finds no two lanes in one
//! place. Memory that is only stored to needs just the second.

use std::collections::BTreeMap;

use smallvec::{SmallVec, smallvec};

use super::addresses::{self, Round, SampleWave, in_lane};
use crate::ir::image::{ImageOp, Texel};
use crate::ir::{Atomic, Effect, Function, Op, Space, Value};
use crate::trace::Overlaps;

/// The most accesses that are compared with each other. More count as a hazard.
const MAX_COMPARED: usize = 256;
/// How many bits each coordinate of a texel takes in the number that stands for its address.
const COORDINATE_BITS: usize = 21;

/// Where the lanes of a wave may meet.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Hazards {
    pub in_lds: bool,
    /// In buffers, in images or through pointers.
    pub in_device_memory: bool,
}

/// What the search needs to know beside the program.
#[derive(Clone, Copy)]
pub(super) struct Surroundings {
    pub workgroup: [u32; 3],
    pub overlaps: Overlaps,
    /// Whether stores are taken to be apart where their addresses cannot be worked out. Those of vertex work go to
    /// rings, by numbers that the hardware gives each lane.
    pub stores_to_rings: bool,
}

/// Memory in which addresses can be compared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Storage {
    Lds,
    System(u8),
    Binding(u16),
    /// All the bindings that overlap another, where those start at the same address.
    SameBase,
    Global,
    Images,
}

struct Access {
    value: Value,
    mask: Value,
    /// An address, or a texel's coordinates.
    address: SmallVec<[Value; 3]>,
    bytes: u32,
    /// The descriptor of an image, and otherwise 0.
    image: u16,
    reads: bool,
    writes: bool,
}

/// The bytes that one lane reaches with one access.
struct Footprint {
    start: u64,
    end: u64,
    lane: usize,
    /// The access and its round.
    made_by: (Value, Round),
    writes: bool,
}

/// The hazards of a vertex or pixel program, in a full wave.
pub(crate) fn in_one_wave(function: &Function) -> Hazards {
    let workgroup = [function.wave().lanes(), 1, 1];
    find(function, Surroundings { workgroup, overlaps: Overlaps::NONE, stores_to_rings: true })
}

pub(super) fn find(function: &Function, surroundings: Surroundings) -> Hazards {
    let mut hazards = Hazards::default();
    if surroundings.workgroup == [1; 3] {
        return hazards;
    }
    let search = Search { function, surroundings, in_loop: function.blocks_in_loops() };
    for region in regions(function) {
        let mut by_storage: BTreeMap<Storage, Vec<Access>> = BTreeMap::new();
        for (storage, access) in region.into_iter().filter_map(|value| search.access(value)) {
            by_storage.entry(storage).or_default().push(access);
        }
        for (&storage, accesses) in &by_storage {
            let found = if storage == Storage::Lds { &mut hazards.in_lds } else { &mut hazards.in_device_memory };
            if !*found && accesses.iter().any(|access| access.writes) {
                *found =
                    by_storage.keys().any(|&other| search.may_alias(storage, other)) || search.lanes_meet(accesses);
            }
        }
    }
    hazards
}

/// The operations on memory, in groups between which there is a barrier on every path.
fn regions(function: &Function) -> Vec<Vec<Value>> {
    // Each block starts a stretch of code, and so does each barrier. Edges join stretches into regions.
    let mut joined_to: Vec<usize> = (0..function.blocks().len()).collect();
    let mut operations = Vec::new();
    for (id, block) in function.block_ids().zip(function.blocks()) {
        let mut stretch = id.index();
        for &value in function.body(id) {
            match function.op(value) {
                Op::Barrier => {
                    stretch = joined_to.len();
                    joined_to.push(stretch);
                }
                op if op.effect() != Effect::Pure => operations.push((stretch, value)),
                _ => {}
            }
        }
        for target in block.terminator.successors() {
            let (from, to) = (region_of(&mut joined_to, stretch), region_of(&mut joined_to, target.index()));
            joined_to[to] = from;
        }
    }
    let mut regions: BTreeMap<usize, Vec<Value>> = BTreeMap::new();
    for (stretch, value) in operations {
        regions.entry(region_of(&mut joined_to, stretch)).or_default().push(value);
    }
    regions.into_values().collect()
}

fn region_of(joined_to: &mut [usize], mut stretch: usize) -> usize {
    while joined_to[stretch] != stretch {
        joined_to[stretch] = joined_to[joined_to[stretch]];
        stretch = joined_to[stretch];
    }
    stretch
}

struct Search<'a> {
    function: &'a Function,
    surroundings: Surroundings,
    in_loop: Vec<bool>,
}

impl Search<'_> {
    /// What an operation reaches, unless no other lane can write there.
    fn access(&self, value: Value) -> Option<(Storage, Access)> {
        let (op, args) = (self.function.op(value), self.function.args(value));
        let (reads, writes) =
            (!matches!(op, Op::Store(_) | Op::Image(ImageOp::Store(_))), op.effect() == Effect::Writes);
        let (space, bytes) = match op {
            Op::Image(ImageOp::Load(image) | ImageOp::Store(image) | ImageOp::Atomic(image, _)) => {
                let access = Access {
                    value,
                    mask: args[0],
                    address: args[1..4].into(),
                    bytes: 1,
                    image: image.descriptor,
                    reads,
                    writes,
                };
                return matches!(image.texel, Texel::Raw { .. }).then_some((Storage::Images, access));
            }
            // A stage's own buffers hold what one thread reads or writes, but for LDS that lives in one.
            Op::Load(memory) | Op::Store(memory) if matches!(memory.space, Space::System(_)) && !memory.coherent => {
                return None;
            }
            Op::Load(memory) | Op::Store(memory) => (memory.space, memory.width.bytes()),
            Op::Atomic(space, _) => (space, self.function.ty(value).ones().count_ones() / 8),
            _ => return None,
        };
        let overlaps = self.surroundings.overlaps;
        let storage = match space {
            Space::Scratch => return None,
            Space::Lds => Storage::Lds,
            Space::Global => Storage::Global,
            Space::System(buffer) => Storage::System(buffer),
            Space::Binding(binding) if overlaps.includes(binding) && !overlaps.are_shifted() => Storage::SameBase,
            Space::Binding(binding) => Storage::Binding(binding),
        };
        let address = smallvec![self.function.assuming(args[1], args[0])];
        Some((storage, Access { value, mask: args[1], address, bytes, image: 0, reads, writes }))
    }

    /// Whether two different storages may hold the same bytes, at addresses that cannot be compared.
    fn may_alias(&self, a: Storage, b: Storage) -> bool {
        let overlaps = self.surroundings.overlaps;
        match (a.min(b), a.max(b)) {
            (Storage::Binding(a), Storage::Binding(b)) => a != b && overlaps.includes(a) && overlaps.includes(b),
            (Storage::Binding(_) | Storage::SameBase, Storage::Global) => true,
            _ => false,
        }
    }

    fn is_repeated(&self, access: &Access) -> bool {
        self.in_loop[self.function.block_of(access.value).index()]
    }

    fn is_uniform(&self, access: &Access) -> bool {
        access.address.iter().all(|&part| self.function.is_uniform(part))
    }

    /// Whether two lanes may meet in these accesses to one storage, of which some write.
    fn lanes_meet(&self, accesses: &[Access]) -> bool {
        if matches!(accesses, [only] if !self.is_repeated(only)) || self.are_commuting_atomics(accesses) {
            return false;
        }
        if accesses.len() > MAX_COMPARED {
            return true;
        }
        if accesses.iter().any(|access| access.reads) {
            // Two descriptors may name the same texels, so all images count as one here.
            let all: Vec<&Access> = accesses.iter().collect();
            let updates_in_place = self.forms(&all, |access| access.reads) == self.forms(&all, |access| access.writes);
            return !updates_in_place || self.footprints_meet(&all).unwrap_or(true);
        }
        let mut stores: Vec<&Access> = accesses.iter().collect();
        stores.sort_by_key(|store| store.image);
        stores.chunk_by(|a, b| a.image == b.image).any(|stores| self.stores_meet(stores))
    }

    fn stores_meet(&self, stores: &[&Access]) -> bool {
        if self.surroundings.stores_to_rings {
            return false;
        }
        // A scalar may point at any lane's element.
        if stores.iter().any(|store| self.is_uniform(store) != self.is_uniform(stores[0])) {
            return true;
        }
        // The fields of one record are apart, wherever the record lies.
        self.footprints_meet(stores).unwrap_or_else(|| self.forms(stores, |_| true).len() > 1)
    }

    /// Whether these are atomics that no program can tell the order of: one instruction, or updates that commute
    /// and whose results are not used.
    fn are_commuting_atomics(&self, accesses: &[Access]) -> bool {
        let function = self.function;
        let atomic = |access: &Access| match function.op(access.value) {
            Op::Atomic(_, op) | Op::Image(ImageOp::Atomic(_, op)) => Some(op),
            _ => None,
        };
        let Some(first) = atomic(&accesses[0]) else { return false };
        if accesses.len() == 1 {
            return true;
        }
        if matches!(first, Atomic::Swap | Atomic::CompareSwap) || accesses.iter().any(|it| atomic(it) != Some(first)) {
            return false;
        }
        let mut is_used = vec![false; function.value_count()];
        function.for_each_use(|value, _| is_used[value.index()] = true);
        !accesses.iter().any(|access| is_used[access.value.index()])
    }

    /// The different [`form`](addresses::form)s of the chosen accesses' addresses.
    fn forms(&self, accesses: &[&Access], is_chosen: impl Fn(&Access) -> bool) -> Vec<SmallVec<[u32; 3]>> {
        let form = |access: &&Access| {
            access.address.iter().map(|&part| addresses::form(self.function, access.mask, part)).collect()
        };
        let mut forms: Vec<_> = accesses.iter().filter(|access| is_chosen(access)).map(form).collect();
        forms.sort_unstable();
        forms.dedup();
        forms
    }

    /// Whether two lanes reach one byte in a sample wave, if their addresses can be worked out.
    fn footprints_meet(&self, accesses: &[&Access]) -> Option<bool> {
        let mut wave = SampleWave::new(self.function, self.surroundings.workgroup);
        let mut all = Vec::new();
        for access in accesses {
            let first = footprints(&mut wave, access, Round::First)?;
            if self.is_repeated(access) {
                let second = footprints(&mut wave, access, Round::Second)?;
                if access.reads && creeps(&first, &second) {
                    return Some(true);
                }
                all.extend(second);
            }
            all.extend(first);
        }
        all.sort_unstable_by_key(|footprint| footprint.start);
        for (index, a) in all.iter().enumerate() {
            for b in all[index + 1..].iter().take_while(|b| b.start < a.end) {
                if a.lane != b.lane && a.made_by != b.made_by && (a.writes || b.writes) {
                    return Some(true);
                }
            }
        }
        Some(false)
    }
}

/// Those of every lane, or of two if all lanes have one address.
fn footprints(wave: &mut SampleWave, access: &Access, round: Round) -> Option<Vec<Footprint>> {
    let parts: SmallVec<[_; 3]> =
        access.address.iter().map(|&part| wave.evaluate(part, round)).collect::<Option<_>>()?;
    let footprint = |lane| {
        let start = parts.iter().rev().fold(0, |outer, part| outer << COORDINATE_BITS ^ in_lane(part, lane));
        let end = start.saturating_add(access.bytes.into());
        Footprint { start, end, lane, made_by: (access.value, round), writes: access.writes }
    };
    let lanes = parts.iter().map(|part| part.len()).max()?.max(2);
    Some((0..lanes).map(footprint).collect())
}

/// Whether a loop moves an access by less than the wave covers, so that some later round may bring two lanes together.
fn creeps(first: &[Footprint], second: &[Footprint]) -> bool {
    let step = first[0].start.abs_diff(second[0].start);
    step != 0 && step <= first[0].start.abs_diff(first[first.len() - 1].start)
}
