//! From an operation's descriptors to the variant of its program, and then to its host descriptors.

use super::clear::ClearValues;
use super::format::Class;
use super::sampler::SamplerKey;
use super::textures::View;
use super::{ImageBindings, Images, PlaneId, kind};
use crate::acquire::Result;
use crate::encoder::Encoder;
use crate::recording::{Access, Uses};
use crate::vk::image::{SetEntry, ViewHandle};
use crate::vk::{Capability, Device};
use memory::Memory;
use operations::Cause;
use operations::image::{Border, Bound, ProgramRun, Reduction, Sampler, Texels, Texture};
use shader_translate::Resolution;
use shader_translate::ir::image::{DescriptorKind, HEAP, HostImage, Resource, Texel, ViewKind, binding};

/// The host's objects for the guest's descriptors.
#[derive(Default)]
pub(super) struct Descriptors {
    pub textures: super::textures::Textures,
    pub sets: super::set::Sets,
    pub holes: super::holes::HoleMaps,
    samplers: super::sampler::Samplers,
    /// Room for the kinds of one run.
    kinds: Vec<DescriptorKind>,
}

/// As [`Images::specialisation`], on any thread.
pub(crate) fn specialisation(device: &Device, memory: &Memory, run: ProgramRun) -> Vec<u32> {
    let mut kinds = Vec::new();
    run.kinds(&mut kinds, |texture| kind::kind_on_host(device, memory, texture));
    DescriptorKind::words(&kinds).to_vec()
}

impl Images {
    /// The words that choose the variant of a program for its descriptors.
    #[inline]
    pub(crate) fn specialisation(&mut self, cx: &Encoder, run: ProgramRun) -> &[u32] {
        self.descriptors.kinds.clear();
        if !run.bound().is_empty() {
            let mut kinds = std::mem::take(&mut self.descriptors.kinds);
            let meets_heap = run.meets_heap();
            run.kinds(&mut kinds, |texture| {
                let mut kind = self.descriptors.textures.get(cx, texture).kind;
                if !kind.has_texels()
                    && let Some(texels) = texture.texels()
                {
                    cx.unmapped.note(cx.memory(), "an image", texels.view.image.span(0..texels.layout.size()));
                }
                if let Some(texels) = texture.texels().filter(|_| meets_heap && kind.has_texels()) {
                    kind::meet_any_sampler(cx.device(), texels, &mut kind);
                }
                texture.texels().map_or(kind, |texels| kind.with_resolution(self.resolution_to_read(&texels.view)))
            });
            self.descriptors.kinds = kinds;
        }
        DescriptorKind::words(&self.descriptors.kinds)
    }

    /// Makes the images among a shader's `resources` current, and adds them to `uses` and `bindings`. The shader is the
    /// variant that [`specialisation`](Self::specialisation) has just chosen.
    pub(crate) fn bind_resources(
        &mut self,
        cx: &mut Encoder,
        run: ProgramRun,
        resources: &[Resource],
        uses: &mut Uses,
        bindings: &mut ImageBindings,
    ) -> Result<()> {
        if std::mem::replace(&mut self.written.stored_to_by, cx.operation) != cx.operation {
            self.written.stored_to.clear();
            if self.descriptors.samplers.trim() {
                self.descriptors.sets.forget();
            }
        }
        let mismatch = || Cause::Shader("a shader's binding is not of its descriptor's kind".into());
        let texture = |place: u16| run.texture(place.into()).ok_or_else(mismatch);
        let mut last_sampler = None;
        for (index, resource) in resources.iter().enumerate() {
            let entry = match *resource {
                Resource::Image(image) if image.texel == Texel::Holes => {
                    SetEntry::Sampled(self.holes(cx, texture(image.descriptor)?.1, image.kind, uses)?)
                }
                Resource::Image(image) => {
                    let raw = matches!(image.texel, Texel::Raw { .. });
                    let (texture, writes) =
                        (texture(image.descriptor)?, raw && run.is_written(image.descriptor.into()));
                    let (plane, view) = self.ready(cx, texture, image, writes, uses)?;
                    if writes {
                        self.written.stored_to.push((plane, texture.1.view));
                    }
                    if raw { SetEntry::Storage(view) } else { SetEntry::Sampled(view) }
                }
                Resource::Heap => continue,
                Resource::Sampler(host) => {
                    let Bound::Sampler(sampler) = run.bound()[usize::from(host.descriptor)] else {
                        return Err(mismatch().into());
                    };
                    let mut key = SamplerKey { sampler, texel: host.texel, swizzle: Default::default() };
                    if host.image != HEAP {
                        let (texture, texels) = texture(host.image)?;
                        key.sampler = adapt(sampler, texture, texels);
                        if cx.device().is_told_border_swizzles() {
                            key.swizzle = kind::swizzle(texels, Class::of(texels.view.format));
                        }
                    }
                    if host.texel == Texel::Holes {
                        (key.sampler.border, key.sampler.reduction) = (Border::TransparentBlack, Reduction::Blend);
                        key.swizzle = Default::default();
                    }
                    match last_sampler {
                        Some((last, entry)) if last == key => entry,
                        _ => last_sampler.insert((key, self.descriptors.samplers.entry(cx.device(), key)?)).1,
                    }
                }
            };
            bindings.entries.push((binding(index, &run.program.config().stage), entry));
        }
        Ok(self.descriptors.sets.prepare(cx.device(), bindings)?)
    }

    /// The view that `image` stands for, current and added to `uses`.
    #[inline]
    fn ready(
        &mut self,
        cx: &mut Encoder,
        (texture, texels): (&Texture, &Texels),
        image: HostImage,
        writes: bool,
        uses: &mut Uses,
    ) -> Result<(PlaneId, ViewHandle)> {
        let resolution = self.descriptors.kinds[usize::from(image.descriptor)].resolution();
        let (usage, access) =
            ((image.kind, image.texel, writes, resolution), if writes { Access::Write } else { Access::Read });
        if let Some(view) = self.descriptors.textures.get(cx, texture).views.iter().find(|view| view.usage == usage)
            && view.stamps.version() == view.version
        {
            view.stamps.note_use(cx.operation);
            uses.resource(view.resource, access);
            return Ok((view.plane, view.handle));
        }

        let regraded = kind::with_curve(texels, image.texel);
        let (plane, handle) =
            self.current_view(cx, (regraded.as_ref().unwrap_or(texels), resolution), image, writes)?;
        let (resource, stamps) = (self.plane(plane).resource, self.image(plane).stamps.clone());
        uses.resource(resource, access);
        let views = &mut self.descriptors.textures.get(cx, texture).views;
        views.retain(|view| view.usage != usage);
        views.push(View { usage, version: stamps.version(), stamps, resource, plane, handle });
        Ok((plane, handle))
    }

    /// Makes what `texels` shows current, and gives the view of it that `image` stands for.
    pub(super) fn current_view(
        &mut self,
        cx: &mut Encoder,
        (texels, resolution): (&Texels, Resolution),
        image: HostImage,
        writes: bool,
    ) -> Result<(PlaneId, ViewHandle)> {
        let format = texels.view.format;
        let unsupported = || Cause::unsupported(format!("this use of an image in {format:?}"));
        let (usual, also) = match image.texel {
            Texel::Raw { .. }
                if image.kind == ViewKind::Samples && !cx.device().has(Capability::MultisampledStorage) =>
            {
                (Class::SamplePlanes, None)
            }
            Texel::Raw { .. } => (Class::Colour, None),
            Texel::Depth => (kind::depth_class(texels).ok_or_else(unsupported)?, None),
            _ => {
                // Where a depth target lies, a view of another size is depth too, and can be copied from it.
                let depth = kind::depth_class(texels);
                let beside_depth = self.planes_at(&texels.view).any(|(_, plane)| Some(plane.class) == depth);
                match depth.filter(|_| beside_depth) {
                    Some(depth) => (depth, Some(Class::of(format))),
                    None => (Class::of(format), None),
                }
            }
        };
        let (mut view, clear) = (texels.view, ClearValues::of_texture(texels.alpha_on_msb, writes));
        // Only an image with samples can take a clear from metadata, so one takes it first.
        if usual == Class::SamplePlanes && view.metadata.take().is_some() {
            let sampled = self.find(cx, (&texels.view, resolution), Class::Colour, None)?;
            self.refresh(cx, sampled, &texels.view, &clear)?;
        }
        let plane = self.find(cx, (&view, resolution), usual, also)?;
        self.drop_writes_to_holes(cx, plane)?;
        self.refresh(cx, plane, &view, &clear)?;
        let cached = self.image(plane);
        let description =
            kind::view(texels, image, cached, cached.planes[plane.plane].class).ok_or_else(unsupported)?;
        Ok((plane, cached.view(description)?))
    }
}

/// Moves into a sampler what the hardware takes from the T#: the least level, and the order of the border colour.
fn adapt(mut sampler: Sampler, texture: &Texture, texels: &Texels) -> Sampler {
    if texture.has_min_lod() {
        sampler.lod_range[0] = sampler.lod_range[0].max(texels.least_lod());
    }
    let colour = match sampler.border {
        Border::OpaqueBlack if texels.view.format.number.is_integer() => [0, 0, 0, 1],
        Border::OpaqueBlack => [0, 0, 0, 1f32.to_bits()],
        Border::Custom(colour) => colour,
        _ => return sampler,
    };
    let (mut in_channels, format) = ([0; 4], texels.view.format);
    for (channel, source) in Class::of(format).channels(format.data).into_iter().zip(texels.border_order) {
        in_channels[usize::from(channel)] = colour[usize::from(source)];
    }
    if in_channels != colour {
        sampler.border = Border::Custom(in_channels);
    }
    sampler
}
