//! From the descriptors that a trace found to decoded textures and samplers, and the spans they write.

use crate::decoder::Decoder;
use memory::GuestAddress;
use operations::image::{Bound, Content, Deferred, Resolved, Sampler};
use operations::{Cause, Writer};
use pm4::registers::{TA_BC_BASE_ADDR, TA_BC_BASE_ADDR_HI, TA_CS_BC_BASE_ADDR, TA_CS_BC_BASE_ADDR_HI};
use shader_translate::Program;
use shader_translate::trace::{ArenaRange, Descriptor, Lookup, Slot, SlotKind, Traced, Unbounded};
use smallvec::SmallVec;
use std::hash::Hash;
use xxhash_rust::xxh3::Xxh3;

/// Decodes the descriptors of `traced`, and notes what stores to its images may write.
#[inline]
pub(crate) fn resolve(cx: &mut Decoder<'_>, program: &Program, traced: &Traced) -> Result<Resolved, Cause> {
    let start = cx.arenas.images.bound.len() as u32;
    let mut has_deferred = false;
    for index in traced.descriptors.start..traced.descriptors.end {
        let descriptor = cx.arenas.trace.descriptors[index as usize];
        let slot = &program.trace().slots()[usize::from(descriptor.slot)];
        let bound = match slot.kind {
            _ if descriptor.lookup != Lookup::Listed => {
                has_deferred = true;
                Bound::Deferred(defer(cx, program, traced, &descriptor))
            }
            SlotKind::Sampler => {
                let [a, b, c, d, ..] = descriptor.words;
                Bound::Sampler(Sampler::decode([a, b, c, d], |entry| border_colour(cx, program, entry)))
            }
            SlotKind::Image => {
                let texture = cx.arenas.images.intern(descriptor.words, cx.guest);
                if slot.written {
                    note_stores(cx, texture);
                }
                Bound::Texture(texture)
            }
        };
        cx.arenas.images.bound.push(bound);
    }
    Ok(Resolved { bound: ArenaRange { start, end: cx.arenas.images.bound.len() as u32 }, has_deferred })
}

/// Leaves a slot to the backend, which reads its table when the operation's turn comes.
#[cold]
fn defer(cx: &mut Decoder<'_>, program: &Program, traced: &Traced, descriptor: &Descriptor) -> Deferred {
    let (slot, last) = (descriptor.slot, descriptor.words[0]);
    let Slot { kind, written, compares, asks_status, .. } = program.trace().slots()[usize::from(slot)];
    if written {
        cx.may_write_anything(Unbounded::Descriptor);
    }
    let border_colours = if kind == SlotKind::Sampler { border_colours(cx, program) } else { GuestAddress::new(0) };
    let table = program.trace().table(slot, traced.words.of(&cx.arenas.trace.words));
    let mut hasher = Xxh3::new();
    (table.map(|(table, inputs)| (table.identity(), inputs)), last, border_colours, kind, compares, asks_status)
        .hash(&mut hasher);
    Deferred { slot, last, border_colours, identity: hasher.digest128(), barriers: cx.arenas.images.defer(cx.guest) }
}

fn border_colours(cx: &Decoder<'_>, program: &Program) -> GuestAddress {
    if matches!(program.config().stage, shader_translate::Stage::Compute(_)) {
        cx.registers.address(TA_CS_BC_BASE_ADDR, TA_CS_BC_BASE_ADDR_HI)
    } else {
        cx.registers.address(TA_BC_BASE_ADDR, TA_BC_BASE_ADDR_HI)
    }
}

/// An entry of the table of border colours. A hole reads zero.
fn border_colour(cx: &mut Decoder<'_>, program: &Program, entry: u32) -> [u32; 4] {
    let table = border_colours(cx, program);
    let mut colour = [0; 4];
    cx.read(table + u64::from(entry) * 16, &mut colour).map_or([0; 4], |()| colour)
}

fn note_stores(cx: &mut Decoder<'_>, texture: u32) {
    let Content::Texels(texels) = &cx.arenas.images.texture(texture).content else { return };
    let data = texels.view.spans(&texels.layout).into_iter().map(|span| (span, Writer::Image));
    let metadata = texels.view.metadata_spans(&texels.layout).map(|span| (span, Writer::Metadata));
    for (span, writer) in data.chain(metadata).collect::<SmallVec<[_; 4]>>() {
        cx.may_write(span, writer);
    }
}
