//! The buffers in which a shader looks up a descriptor that it chooses while it runs.
//!
//! A backend fills one for each slot whose [`Lookup`](crate::trace::Lookup) is not `Listed`, and gives it as the slot's
//! [`map`](crate::trace::Slot::map). A lookup yields an [`Entry`]: which of the variant's cases serves the descriptor, and
//! where it is in the heap.
//!
//! An *indexed* map serves a table that the backend has read: a count, and then an entry for each index. Every index
//! from the count on takes the last entry.
//!
//! A *keyed* map serves what only the running program knows. It is a perfect hash table of the keys that have been seen
//! so far, with room in which the shader reports the keys that it lacks.

use bytemuck::{Pod, Zeroable};

/// The words of an untraced descriptor, or the index into a table followed by zeros.
pub type Key = [u32; 8];

/// What a lookup yields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Entry([u32; 2]);

impl Entry {
    /// How many bits a place in the heap has.
    pub const PLACE_BITS: u32 = 20;
    /// How many cases a slot may have.
    pub const CASES: usize = 1 << (32 - Self::PLACE_BITS);

    /// `places` are those of an image's view as layers and as cubes, or of a sampler for floats and for integers.
    /// `least_lod` is in 256ths of a level, from the view's first.
    pub fn new(case: u16, places: [u32; 2], least_lod: u16) -> Self {
        Self([places[0] | u32::from(case) << Self::PLACE_BITS, places[1] | u32::from(least_lod) << Self::PLACE_BITS])
    }
}

/// Where the entry for `index` starts in an indexed map, in bytes. The count is the map's first dword.
pub const fn entry_offset(index: u32) -> u32 {
    8 + 8 * index
}

/// The layout of a keyed map, in bytes. It starts with the hash's seed, the rows less one, and where the rows start.
pub mod keyed {
    /// A row is an entry, a dword that is 1 if the row is in use, a spare dword, and the key.
    pub const ROW: u32 = 48;
    /// Where in a row it says that it is in use.
    pub const USED: u32 = 8;
    /// Where in a row the key starts.
    pub const KEY: u32 = 16;
    /// How many rows there are for keys that the shader did not find.
    pub const MISS_ROWS: u32 = 256;
    /// Those rows.
    pub const MISSES: std::ops::Range<u32> = 16..16 + ROW * MISS_ROWS;
    /// Where each bucket's displacement is, a dword for each.
    pub const DISPLACEMENTS: u32 = MISSES.end;
}

pub(crate) const MULTIPLIER: u32 = 0x9e37_79b1;
pub(crate) const SHIFT: u32 = 15;

/// One step of the hash. `lower::image::choose` has the shader's.
fn mix(hash: u32, word: u32) -> u32 {
    let product = (hash ^ word).wrapping_mul(MULTIPLIER);
    product ^ product >> SHIFT
}

/// The row of each key and the displacement of each bucket, unless two keys cannot be parted with this seed.
fn place(keys: &[(Key, Entry)], seed: u32, rows: usize) -> Option<(Vec<usize>, Vec<u32>)> {
    const TRIES: u32 = 1 << 12;
    let hashes: Vec<u32> = keys.iter().map(|(key, _)| key.iter().fold(seed, |hash, &word| mix(hash, word))).collect();
    let bucket = |key: usize| hashes[key] as usize % rows;
    let mut order: Vec<usize> = (0..keys.len()).collect();
    order.sort_unstable_by_key(|&key| bucket(key));
    let (mut row_of, mut displacements, mut taken) = (vec![0; keys.len()], vec![0; rows], vec![false; rows]);
    for members in order.chunk_by(|&a, &b| bucket(a) == bucket(b)) {
        let row = |key: usize, displacement| mix(hashes[key], displacement) as usize % rows;
        let fits = |&displacement: &u32| {
            members.iter().enumerate().all(|(count, &key)| {
                let own = row(key, displacement);
                !taken[own] && members[..count].iter().all(|&other| row(other, displacement) != own)
            })
        };
        let displacement = (0..TRIES).find(fits)?;
        displacements[bucket(members[0])] = displacement;
        for &key in members {
            row_of[key] = row(key, displacement);
            taken[row_of[key]] = true;
        }
    }
    Some((row_of, displacements))
}

/// The words of a keyed map. No key may be there twice.
pub fn keyed_map(keys: &[(Key, Entry)]) -> Vec<u32> {
    let rows = (2 * keys.len()).next_power_of_two().max(4);
    let (seed, (row_of, displacements)) =
        (0..).find_map(|seed| Some((seed, place(keys, seed, rows)?))).expect("some seed parts distinct keys");
    let mut words = vec![0; keyed::DISPLACEMENTS as usize / 4];
    words.extend(displacements);
    let (first_row, row_words) = (words.len(), keyed::ROW as usize / 4);
    words[..3].copy_from_slice(&[seed, rows as u32 - 1, 4 * first_row as u32]);
    words.resize(first_row + rows * row_words, 0);
    for ((key, entry), row) in keys.iter().zip(row_of) {
        let row = &mut words[first_row + row * row_words..][..row_words];
        row[..2].copy_from_slice(&entry.0);
        row[keyed::USED as usize / 4] = 1;
        row[keyed::KEY as usize / 4..].copy_from_slice(key);
    }
    words
}

/// The keys that a shader has reported, from the bytes of its map's [`MISSES`](keyed::MISSES).
pub fn missed_keys(bytes: &[u8]) -> impl Iterator<Item = Key> + '_ {
    let used = bytes.chunks_exact(keyed::ROW as usize).filter(|row| row[keyed::USED as usize] != 0);
    used.map(|row| bytemuck::pod_read_unaligned(&row[keyed::KEY as usize..]))
}
