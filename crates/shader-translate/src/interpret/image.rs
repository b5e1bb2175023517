//! Steps that find an image's texels, which ordinary loads and stores then reach.

use super::frame::{ROW, Step, step};
use crate::ir::image::{HostImage, Texel};

/// The images of a dispatch, each named by its descriptor's place among the trace's.
pub trait Images: Sync {
    /// The width, the height, and the depth or layers of a descriptor's first level.
    fn size(&self, descriptor: u16) -> [u32; 3];

    /// The guest address of one sample of the element at x, y and z, if the image has it. `level`
    /// counts from the descriptor's first.
    fn locate(&self, descriptor: u16, level: u8, position: [u32; 3], sample: u32) -> Option<u64>;
}

/// `from` are the rows of x, y, z and the sample.
pub(super) fn locate(image: HostImage, from: [usize; 4], to: [usize; 4]) -> Step {
    let level = if let Texel::Raw { level, .. } = image.texel { level } else { 0 };
    step(move |frame, around| {
        for lane in 0..ROW * frame.halves {
            let [x, y, z, sample] = from.map(|row| frame.lane(row, lane));
            let found =
                around.memory.images().and_then(|images| images.locate(image.descriptor, level, [x, y, z], sample));
            let words = found.map_or([0; 3], |address| [address as u32, (address >> 32) as u32, 1]);
            for (row, word) in to.into_iter().zip(words) {
                frame.rows[row + lane / ROW].0[lane % ROW] = word;
            }
        }
    })
}

pub(super) fn size(image: HostImage, to: [usize; 4]) -> Step {
    step(move |frame, around| {
        let [width, height, depth] = around.memory.images().map_or([0; 3], |images| images.size(image.descriptor));
        for (row, word) in to.into_iter().zip([width, height, depth, 1]) {
            frame.fill(row, |_, _| word);
        }
    })
}
