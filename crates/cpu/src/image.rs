//! Image loads, stores and atomics, made in place in tiled guest memory.

use memory::{GuestAddress, Memory, Span};
use operations::Cause;
use operations::image::{Bound, Cases, Content, ProgramRun, Texels, Texture};
use shader_translate::interpret;
use shader_translate::ir::image::{Class, DescriptorKind};
use shader_translate::trace::{Lookup, TraceMemory};
use surface::{Addressing, Dimension, MetadataKind, NumberFormat};

/// The images of one dispatch, by place, each with the address function of every level that it shows.
pub(crate) struct Images<'a> {
    memory: &'a Memory,
    run: ProgramRun<'a>,
    levels: Vec<Vec<Addressing>>,
}

/// Every image that can be is reached as raw bits. What is left needs a sampler's hardware, and is refused.
fn kind(texture: &Texture) -> DescriptorKind {
    match &texture.content {
        Content::Texels(texels) if texels.view.format.number != NumberFormat::Srgb => texels.raw_kind(),
        _ => None,
    }
    .unwrap_or_else(|| texture.kind())
}

/// Whether metadata may say that some of the texels are cleared, whatever their bytes are.
fn may_be_cleared(memory: &Memory, texels: &Texels) -> bool {
    let view = &texels.view;
    let Some(metadata) = view.metadata else { return false };
    let expanded = if metadata.kind == MetadataKind::Htile { 0xf } else { 0xff };
    let layers = view.levels.range().flat_map(|level| view.layers.range().map(move |layer| (level, layer)));
    let mut spans = layers.flat_map(|(level, layer)| metadata.spans(&texels.layout, level, layer..layer + 1));
    spans.any(|span| memory.read_value::<u32>(span.start).is_ok_and(|word| word & expanded != expanded))
}

/// The descriptors of `run`, with the entries of its large tables listed too.
pub(crate) fn list_tables(memory: &Memory, run: ProgramRun<'_>) -> Cases {
    /// An index past so many entries is a fault, since each distinct one is code in the program.
    const MOST_ENTRIES: u32 = 1024;
    let (mut cases, mut reader) = (Cases::default(), Reader(memory));
    for (place, bound) in run.bound().iter().enumerate() {
        let Bound::Deferred(deferred) = bound else {
            cases.add_listed(run, place);
            continue;
        };
        // A slot with no case is a fault if it is used.
        let Some((table, inputs)) = run.table(deferred.slot) else { continue };
        let mut entries = table.reader(inputs);
        for index in 0..=deferred.last.min(MOST_ENTRIES) {
            let entry = entries.entry(index, &mut reader);
            if index == MOST_ENTRIES || !entry.is_mapped && deferred.last >= MOST_ENTRIES {
                cases.add(deferred.slot, Lookup::Listed, Bound::Kind(DescriptorKind::without_texels(Class::PastTable)));
                break;
            }
            cases.add_words(run, (deferred.slot, Lookup::Listed), entry.words, |border| {
                deferred.border_colour(border, &mut reader)
            });
        }
    }
    cases
}

struct Reader<'a>(&'a Memory);

impl TraceMemory for Reader<'_> {
    fn read(&mut self, address: u64, words: &mut [u32]) -> bool {
        self.0.read(GuestAddress::new(address), bytemuck::cast_slice_mut(words)).is_ok()
    }
}

impl<'a> Images<'a> {
    pub fn new(memory: &'a Memory, run: ProgramRun<'a>) -> Result<Self, Cause> {
        let levels = (0..run.bound().len()).map(|place| match run.texture(place) {
            Some((_, texels)) if may_be_cleared(memory, texels) => {
                Err(Cause::unsupported("an image that is cleared through its metadata, on the CPU backend,"))
            }
            Some((_, texels)) => Ok(texels.view.levels.range().map(|level| texels.layout.addressing(level)).collect()),
            None => Ok(Vec::new()),
        });
        Ok(Self { memory, run, levels: levels.collect::<Result<_, _>>()? })
    }

    /// The words that choose the program's variant.
    pub fn kinds(&self) -> Vec<u32> {
        let mut kinds = Vec::new();
        self.run.kinds(&mut kinds, |texture| kind(texture).with_holes(texture.holes(self.memory)));
        kinds.iter_mut().for_each(|kind| kind.in_memory = 1);
        DescriptorKind::words(&kinds).to_vec()
    }

    /// What the program's stores may have written.
    pub fn written(&self) -> impl Iterator<Item = Span> {
        let written = (0..self.levels.len()).filter(|&place| self.run.is_written(place));
        written.filter_map(|place| self.run.texture(place)).flat_map(|(_, texels)| texels.view.spans(&texels.layout))
    }
}

impl interpret::Images for Images<'_> {
    fn size(&self, descriptor: u16) -> [u32; 3] {
        self.run.texture(descriptor.into()).map_or([0; 3], |(_, texels)| {
            let size = texels.view.extent();
            [size.width, size.height, size.depth]
        })
    }

    fn locate(&self, descriptor: u16, level: u8, [x, y, z]: [u32; 3], sample: u32) -> Option<u64> {
        let view = &self.run.texture(descriptor.into())?.1.view;
        let addressing = self.levels[usize::from(descriptor)].get(usize::from(level))?;
        let size = view.image.surface.level_extent(view.levels.first + u32::from(level));
        let slice = match view.image.surface.dimension {
            Dimension::Volume => (z < size.depth).then_some(z),
            Dimension::Layers => (z < view.layers.count).then(|| view.layers.first + z),
        };
        let slice = slice.filter(|_| x < size.width && y < size.height && sample < view.samples())?;
        Some((view.image.address + addressing.offset([x, y, slice], sample)).get())
    }
}
