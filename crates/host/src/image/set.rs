//! The descriptor set of an operation's images, and its layout.

use std::sync::Arc;

use ash::vk::{DescriptorType, PipelineBindPoint};
use hashlink::LinkedHashMap;
use rustc_hash::FxBuildHasher;
use shader_translate::Stage;
use shader_translate::ir::image::{HostImage, IMAGE_SET, Resource, Texel, binding};
use smallvec::SmallVec;

use crate::Result;
use crate::vk::image::{HeapHandle, ImageSet, ImageSetLayout, SetEntry};
use crate::vk::{Commands, Device, PipelineLayout, SetLayout};

/// The sets too large to push that are kept.
const KEPT_SETS: usize = 1024;

/// The images and samplers of one operation, gathered from all its stages.
#[derive(Clone, Default)]
pub(crate) struct ImageBindings {
    pub(super) entries: SmallVec<[(u32, SetEntry); 8]>,
    /// The set that holds them, if they are too many to push.
    set: Option<Arc<ImageSet>>,
    /// The bindless heap, if any stage uses it.
    pub heap: Option<HeapHandle>,
}

impl ImageBindings {
    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.heap = None;
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Keeps the first entries, for a stage to add its own again.
    pub(crate) fn truncate(&mut self, len: usize) {
        self.entries.truncate(len);
    }

    /// Takes the entries of `other`, and says whether they differ.
    #[inline]
    pub(crate) fn replace(&mut self, other: &Self) -> bool {
        let differs = self.entries != other.entries || self.heap != other.heap;
        if differs {
            self.heap = other.heap;
            self.entries.clear();
            self.entries.extend_from_slice(&other.entries);
        }
        differs
    }
}

/// The layout of the set for a pipeline's shaders, each given by its stage and resources, if they have any.
pub(crate) fn set_layout<'a>(
    device: &Arc<Device>,
    shaders: impl IntoIterator<Item = (&'a Stage, &'a [Resource])>,
) -> Result<Option<SetLayout>> {
    let kind = |resource: &Resource| match resource {
        Resource::Sampler(_) => DescriptorType::SAMPLER,
        Resource::Image(HostImage { texel: Texel::Raw { .. }, .. }) => DescriptorType::STORAGE_IMAGE,
        Resource::Image(_) | Resource::Heap => DescriptorType::SAMPLED_IMAGE,
    };
    let of_shader = |(stage, resources): (&'a Stage, &'a [Resource])| {
        resources
            .iter()
            .filter(|&&resource| resource != Resource::Heap)
            .enumerate()
            .map(move |(index, resource)| (binding(index, stage), kind(resource)))
    };
    let bindings: Vec<_> = shaders.into_iter().flat_map(of_shader).collect();
    (!bindings.is_empty()).then(|| Ok(ImageSetLayout::new(device, &bindings)?.layout)).transpose()
}

/// The sets that are too large to push.
#[derive(Default)]
pub(super) struct Sets(LinkedHashMap<Vec<(u32, SetEntry)>, Arc<ImageSet>, FxBuildHasher>);

impl Sets {
    /// Drops the sets, since a view or sampler that they may hold has been dropped.
    pub fn forget(&mut self) {
        self.0.clear();
    }

    /// Gives `bindings` a set if they need one.
    #[inline]
    pub fn prepare(&mut self, device: &Arc<Device>, bindings: &mut ImageBindings) -> Result<()> {
        if ImageSetLayout::is_pushed(device, bindings.entries.len()) {
            return Ok(());
        }
        bindings.set = self.0.to_back(&bindings.entries[..]).cloned();
        if bindings.set.is_none() {
            if self.0.len() == KEPT_SETS {
                self.0.pop_front();
            }
            let set = Arc::new(ImageSet::new(device, &bindings.entries)?);
            self.0.insert(bindings.entries.to_vec(), set.clone());
            bindings.set = Some(set);
        }
        Ok(())
    }
}

impl ImageBindings {
    /// Binds the set, for a pipeline whose `layout` was made with [`set_layout`].
    #[inline]
    pub(crate) fn bind(&self, commands: Commands<'_>, point: PipelineBindPoint, layout: &PipelineLayout) {
        if let Some(heap) = self.heap {
            commands.bind_heap(point, layout, heap);
        }
        if let Some(set) = &self.set {
            commands.bind_image_set(point, layout, IMAGE_SET, set);
        } else if !self.entries.is_empty() {
            let descriptors: SmallVec<[_; 8]> =
                self.entries.iter().map(|&(binding, entry)| (binding, entry.descriptor())).collect();
            commands.push_descriptors(point, layout, IMAGE_SET, &descriptors);
        }
    }
}
