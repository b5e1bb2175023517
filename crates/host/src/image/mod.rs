//! Host images, as a cache of tiled guest bytes.

use std::sync::Arc;

use ash::vk::PipelineBindPoint;
use cp::memory::Span;
use cp::{Arenas, Arguments, Cause};
use shader_translate::Program;

use crate::Result;
use crate::context::Context;
use crate::recording::Uses;
use crate::vk::{Commands, Device, PipelineLayout, SetLayout};

/// Set 1 of one operation, gathered from all its stages.
#[derive(Default)]
pub(crate) struct ImageBindings;

#[derive(Default)]
pub(crate) struct Images;

impl Images {
    /// Puts the newer bytes that images hold of `span` back into buffers.
    pub(crate) fn before_read(&mut self, _cx: &mut Context, _span: Span) -> Result<()> {
        Ok(())
    }

    /// As [`before_read`](Self::before_read), and then outdates the images.
    pub(crate) fn before_write(&mut self, _cx: &mut Context, _span: Span) -> Result<()> {
        Ok(())
    }

    /// Drops the images in a span that has been remapped.
    pub(crate) fn forget(&mut self, _span: Span) {}

    /// Adds one stage's images to `uses` and `bindings`, and gives its specialisation words.
    pub(crate) fn bind<'b>(
        &mut self,
        _cx: &mut Context,
        _program: &Arc<Program>,
        arguments: &Arguments,
        arenas: &Arenas,
        _uses: &mut Uses,
        _bindings: &'b mut ImageBindings,
    ) -> Result<&'b [u32]> {
        let none = arguments.traced.descriptors.of(&arenas.trace.descriptors).is_empty();
        if none { Ok(&[]) } else { Err(Cause::unsupported("an image")) }
    }

    /// The layout of set 1, if there is one.
    pub(crate) fn set_layout(
        &mut self,
        _device: &Arc<Device>,
        _bindings: &ImageBindings,
    ) -> Result<Option<Arc<SetLayout>>> {
        Ok(None)
    }

    /// Binds set 1.
    pub(crate) fn bind_set(
        &mut self,
        _commands: Commands<'_>,
        _point: PipelineBindPoint,
        _layout: &PipelineLayout,
        _bindings: &ImageBindings,
    ) -> Result<()> {
        Ok(())
    }
}
