//! Surface layouts. Every element of whatever an image descriptor names lies in the spans of its slice.
#![no_main]

use doorbell::Guest;
use doorbell::inspect::image::{Content, Texture};
use doorbell_fuzz::GENERATIONS;

libfuzzer_sys::fuzz_target!(|input: (u8, [u32; 8], [u32; 4])| {
    let (generation, words, [x, y, z, sample]) = input;
    let texture = Texture::decode(words, &Guest::new(GENERATIONS[usize::from(generation) % 5]));
    let Content::Texels(texels) = texture.content else { return };
    let (view, layout) = (&texels.view, &texels.layout);
    for level in view.levels.range() {
        let size = layout.elements(level);
        let last = [size.width - 1, size.height - 1, size.depth - 1];
        for place @ [_, row, slice] in [[x % size.width, y % size.height, z % size.depth], last] {
            let addressing = layout.addressing(level);
            let start = addressing.offset(place, sample % view.samples());
            let end = start + u64::from(view.format.element().bytes);
            let holds = |span: &std::ops::Range<u64>| span.start <= start && end <= span.end;
            assert!(end <= layout.size());
            assert!(layout.spans(level..level + 1, slice..slice + 1).iter().any(holds));
            assert!(holds(&addressing.bytes_of(row..row + 1, slice..slice + 1)));
            assert!(layout.slices_touching(level, start..end).contains(&slice));
        }
        view.metadata.iter().for_each(|metadata| metadata.spans(layout, level, 0..size.depth).for_each(drop));
    }
});
