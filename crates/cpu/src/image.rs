//! Image loads, stores and atomics, made in place in tiled guest memory.

use memory::{Memory, Span};
use operations::Cause;
use operations::image::{Content, ProgramRun, Texels, Texture};
use shader_translate::interpret;
use shader_translate::ir::image::DescriptorKind;
use surface::{Addressing, Dimension, MetadataKind, NumberFormat};

/// The images of one dispatch, by place, each with the address function of every level that it shows.
pub(crate) struct Images<'a> {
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

impl<'a> Images<'a> {
    pub fn new(memory: &Memory, run: ProgramRun<'a>) -> Result<Self, Cause> {
        let levels = (0..run.bound().len()).map(|place| match run.texture(place) {
            Some((_, texels)) if may_be_cleared(memory, texels) => {
                Err(Cause::unsupported("an image that is cleared through its metadata, on the CPU backend,"))
            }
            Some((_, texels)) => Ok(texels.view.levels.range().map(|level| texels.layout.addressing(level)).collect()),
            None => Ok(Vec::new()),
        });
        Ok(Self { run, levels: levels.collect::<Result<_, _>>()? })
    }

    /// The words that choose the program's variant.
    pub fn kinds(&self) -> Vec<u32> {
        let mut kinds = Vec::new();
        self.run.kinds(&mut kinds, kind);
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
