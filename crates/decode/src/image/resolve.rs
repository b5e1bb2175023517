//! From the descriptors that a trace found to decoded textures and samplers, and the spans they write.

use crate::context::Context;
use memory::GuestAddress;
use operations::image::{Bound, Content, Resolved, Sampler};
use operations::{Cause, Writer};
use pm4::registers::{TA_BC_BASE_ADDR, TA_BC_BASE_ADDR_HI, TA_CS_BC_BASE_ADDR, TA_CS_BC_BASE_ADDR_HI};
use shader_translate::Program;
use shader_translate::trace::{ArenaRange, SlotKind, Traced};
use smallvec::SmallVec;

/// Decodes the descriptors of `traced`, and notes what stores to its images may write.
#[inline]
pub(crate) fn resolve(cx: &mut Context<'_>, program: &Program, traced: &Traced) -> Result<Resolved, Cause> {
    let start = cx.arenas.images.bound.len() as u32;
    for index in traced.descriptors.start..traced.descriptors.end {
        let descriptor = cx.arenas.trace.descriptors[index as usize];
        let slot = &program.trace().slots()[usize::from(descriptor.slot)];
        let bound = match slot.kind {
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
    Ok(Resolved(ArenaRange { start, end: cx.arenas.images.bound.len() as u32 }))
}

/// An entry of the table of border colours. A hole reads zero.
fn border_colour(cx: &mut Context<'_>, program: &Program, entry: u32) -> [u32; 4] {
    let table: GuestAddress = if program.is_compute() {
        cx.registers.address(TA_CS_BC_BASE_ADDR, TA_CS_BC_BASE_ADDR_HI)
    } else {
        cx.registers.address(TA_BC_BASE_ADDR, TA_BC_BASE_ADDR_HI)
    };
    let mut colour = [0; 4];
    cx.read(table + u64::from(entry) * 16, &mut colour).map_or([0; 4], |()| colour)
}

fn note_stores(cx: &mut Context<'_>, texture: u32) {
    let Content::Texels(texels) = &cx.arenas.images.texture(texture).content else { return };
    let data = texels.view.spans(&texels.layout).into_iter().map(|span| (span, Writer::Image));
    let metadata = texels.view.metadata_spans(&texels.layout).map(|span| (span, Writer::Metadata));
    for (span, writer) in data.chain(metadata).collect::<SmallVec<[_; 4]>>() {
        cx.may_write(span, writer);
    }
}
