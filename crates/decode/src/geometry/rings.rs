//! Takes the rings out of a draw's bindings.
//!
//! The guest's rings hold only as many groups as its GPU runs at once. A backend runs far more in
//! one dispatch, so it keeps the rings in its own memory, and the guest's are never written.

use shader_translate::Program;
use shader_translate::geometry::RingOffset;
use shader_translate::geometry::layout::GROUP_LANES;
use shader_translate::trace::Binding;
use smallvec::SmallVec;

use crate::geometry::streamout;
use crate::register_file::RegisterFile;
use operations::Cause;
use operations::geometry::{Ring, RingBinding};
use pm4::registers::VGT_GSVS_RING_OFFSET_1;

/// The rings that one stage works with.
#[derive(Clone, Copy, Default)]
pub(super) struct StageRings {
    pub writes: Option<Ring>,
    /// A ring that it reads at offsets from its vector registers, and so is known only by its address.
    pub reads: Option<Ring>,
}

/// Where the guest's rings start, as far as the stages so far have shown.
#[derive(Default)]
pub(super) struct RingAddresses([Option<u64>; 4]);

impl RingAddresses {
    /// Empties the bindings of `program` that are rings and lists them, and bounds those that are streamout buffers.
    pub fn take(
        &mut self,
        registers: &RegisterFile,
        (program, bindings): (&Program, &mut [Binding]),
        rings: StageRings,
    ) -> Result<SmallVec<[RingBinding; 4]>, Cause> {
        // Left in guest memory, it would be written past its end.
        let untraced = || Cause::unsupported("a ring or streamout buffer that has no traceable descriptor");
        let mut found = SmallVec::<[(u16, Ring); 4]>::new();
        for &(number, offset) in program.ring_bindings() {
            let binding = bindings.get_mut(usize::from(number)).ok_or_else(untraced)?;
            let ring = match offset {
                RingOffset::Untraced => return Err(untraced()),
                RingOffset::Output => rings.writes,
                RingOffset::Factors => Some(Ring::Factors),
                RingOffset::Patches => Some(Ring::OffChip),
                RingOffset::Streamout(buffer) => {
                    streamout::bound(registers, buffer, binding);
                    None
                }
            };
            found.extend(ring.filter(|_| binding.size != 0).map(|ring| (number, ring)));
        }
        found.extend(
            rings
                .reads
                .into_iter()
                .flat_map(|ring| self.readers(registers, bindings, ring).map(move |number| (number, ring))),
        );
        if found.iter().any(|&(number, _)| bindings[usize::from(number)].paged) {
            return Err(untraced());
        }
        let take = |(binding, ring): (u16, Ring)| {
            let address = std::mem::take(&mut bindings[usize::from(binding)]).address;
            let start = &mut self.0[ring as usize];
            *start = Some(start.map_or(address, |start| start.min(address)));
            RingBinding { binding, ring, address }
        };
        Ok(found.into_iter().map(take).collect())
    }

    /// The bindings that start where a ring that an earlier stage wrote does.
    pub fn readers(&self, registers: &RegisterFile, bindings: &[Binding], ring: Ring) -> impl Iterator<Item = u16> {
        // The first stream that is written need not be the ring's first.
        let lead = |stream| if ring == Ring::GsVs { stream_start(registers, stream) * 4 * GROUP_LANES } else { 0 };
        let starts = [0, 1, 2, 3].map(|stream| self.0[ring as usize]?.checked_sub(lead(stream).into()));
        let is_ring = move |binding: &Binding| binding.size != 0 && starts.contains(&Some(binding.address));
        (0..).zip(bindings).filter(move |(_, binding)| is_ring(binding)).map(|(number, _)| number)
    }

    pub fn starts(&self) -> [u64; 4] {
        self.0.map(Option::unwrap_or_default)
    }
}

/// Where a stream starts in each thread's item of the GS's output ring, in dwords.
pub(super) fn stream_start(registers: &RegisterFile, stream: u8) -> u32 {
    stream
        .checked_sub(1)
        .map_or(0, |later| VGT_GSVS_RING_OFFSET_1::OFFSET.get(registers.get(VGT_GSVS_RING_OFFSET_1.at(later.into()))))
}

/// The bindings that a program reaches at the offset of a ring.
pub(super) fn at_ring_offsets(program: &Program) -> impl Iterator<Item = u16> {
    let rings = program.ring_bindings().iter().filter(|(_, offset)| !matches!(offset, RingOffset::Streamout(_)));
    rings.map(|&(binding, _)| binding)
}

/// A bit for each of the first 64 bindings.
pub(super) fn mask(bindings: impl Iterator<Item = u16>) -> u64 {
    bindings.fold(0, |mask, binding| mask | 1u64.checked_shl(binding.into()).unwrap_or_default())
}
