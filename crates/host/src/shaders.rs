//! Guest programs as host shaders, and the arguments of one run.

use std::hash::BuildHasher;
use std::sync::Arc;

use ash::vk::PipelineBindPoint;
use cp::memory::Span;
use cp::{Arenas, Arguments};
use rustc_hash::{FxBuildHasher, FxHashMap};
use shader_translate::Program;
use shader_translate::abi::{self, DeviceBuffer};
use shader_translate::trace::Binding;
use smallvec::SmallVec;

use crate::Result;
use crate::compile::{Compiler, Wanted};
use crate::context::Context;
use crate::image::{ImageBindings, ProgramRun};
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::vk::PipelineLayout;

pub(crate) use crate::compile::Shader;

/// The command processor's own way to the [`Compiler`]'s shaders, with no lock and no allocation.
pub(crate) struct Shaders {
    compiler: Arc<Compiler>,
    by_hash: FxHashMap<u64, Arc<Shader>>,
}

impl Shaders {
    const MOST: usize = 1 << 15;

    pub(crate) fn new(compiler: Arc<Compiler>) -> Self {
        Self { compiler, by_hash: FxHashMap::default() }
    }

    pub(crate) fn compiler(&self) -> &Arc<Compiler> {
        &self.compiler
    }

    /// The variant of `program` that `arguments` need. `images` are the words of its images.
    #[inline]
    pub(crate) fn get(
        &mut self,
        program: &Arc<Program>,
        arguments: &Arguments,
        arenas: &Arenas,
        images: &[u32],
    ) -> Result<Arc<Shader>> {
        let wanted = Wanted::new(program, arguments, arenas, images);
        let hash = FxBuildHasher.hash_one(wanted);
        if let Some(shader) = self.by_hash.get(&hash).filter(|shader| shader.variant.wanted() == wanted) {
            return Ok(shader.clone());
        }
        let shader = self.compiler.shader(&wanted.to_owned())?;
        if self.by_hash.len() >= Self::MOST {
            self.by_hash.clear();
        }
        self.by_hash.insert(hash, shader.clone());
        Ok(shader)
    }
}

/// A shader with the guest memory of one run.
pub(crate) struct Bound<'a> {
    pub shader: Arc<Shader>,
    pub user_data: &'a [u32],
    traced_words: &'a [u32],
    bindings: &'a [Binding],
    reached: SmallVec<[Reached; 8]>,
    /// The buffers that the stage declares. The caller declares their uses.
    pub system_buffers: &'a [DeviceBuffer],
    /// Memory of the host's own that stands in for some bindings, by their number. The caller declares its uses.
    pub replaced: &'a [(u16, DeviceBuffer)],
    pub base_group: [u32; 3],
    /// The device address of the dispatch's workspace.
    pub workspace: u64,
}

/// The bytes of a binding that a shader reaches as one slice.
#[derive(Clone, Copy, Default)]
struct Reached {
    /// At the address that was declared, which for an alias is not the binding's.
    span: Span,
    /// Where they start in the binding.
    offset: u64,
}

fn span_of(addresses: Option<std::ops::Range<u64>>) -> Span {
    addresses.map_or(Span::EMPTY, |range| cp::memory::GuestAddress::from_raw(range.start).span(range.end - range.start))
}

impl Recorder {
    /// Finds the shader for one run of `program`, adds what it reaches to `uses`, and adds its
    /// images to `images`. The operation then begins, and calls [`Context::bind_arguments`].
    #[inline]
    pub(crate) fn bind<'a>(
        &mut self,
        program: &Arc<Program>,
        arguments: &Arguments,
        arenas: &'a Arenas,
        uses: &mut Uses,
        images: &mut ImageBindings,
    ) -> Result<Bound<'a>> {
        let run = ProgramRun { program, arenas, arguments };
        let shader = self.shaders.get(program, arguments, arenas, self.images.specialisation(&self.cx, run))?;
        self.images.bind_resources(&mut self.cx, run, &shader.translation.images, uses, images)?;
        let traced = &arguments.traced;
        let bindings = traced.bindings.of(&arenas.trace.bindings);
        let reached = bindings.iter().map(|binding| self.cx.declare(binding, uses)).collect();
        if traced.unbounded_writes.is_some() {
            uses.paged(Span::GUEST, Access::Write);
        } else if traced.unbounded_reads.is_some() {
            uses.paged(Span::GUEST, Access::Read);
        } else if shader.uses_page_table {
            // The table must be there even if the trace finds that nothing goes through it.
            uses.paged(Span::new(0, 1), Access::Read);
        }
        Ok(Bound {
            shader,
            user_data: arguments.user_data.of(&arenas.user_data),
            traced_words: traced.words.of(&arenas.trace.words),
            bindings,
            reached,
            system_buffers: &[],
            replaced: &[],
            base_group: [0; 3],
            workspace: 0,
        })
    }
}

impl Context {
    /// Adds a binding's uses, and gives the span that it needs as one slice.
    #[inline]
    fn declare(&self, binding: &Binding, uses: &mut Uses) -> Reached {
        let (read, written) = (span_of(binding.read_addresses()), span_of(binding.written_addresses()));
        if binding.paged {
            for (span, access) in [(read, Access::Read), (written, Access::Write)] {
                self.residency.homes(span).iter().for_each(|&(_, home)| _ = uses.paged(home, access));
            }
            return Reached::default();
        }
        let all = self.residency.trim(match (read.is_empty(), written.is_empty()) {
            (_, true) => read,
            (true, _) => written,
            _ => read.hull(written),
        });
        let span = self.residency.home(all);
        let written = written
            .intersection(all)
            .map_or(Span::EMPTY, |part| (span.start + (part.start - all.start)).span(part.len()));
        if written != span {
            uses.guest(span, Access::Read);
        }
        uses.guest(written, Access::Write);
        Reached { span, offset: all.start.get().wrapping_sub(binding.address) }
    }

    /// Writes and binds the arguments of a dispatch's shader, or of a draw's vertex shader and
    /// then its pixel shader, after the operation has begun.
    #[inline]
    pub(crate) fn bind_arguments(
        &mut self,
        point: PipelineBindPoint,
        layout: &PipelineLayout,
        stages: &[&Bound<'_>],
    ) -> Result<()> {
        let may_fault = stages.iter().any(|stage| stage.shader.may_fault);
        let fault_word = if may_fault { self.recording.fault_word(self.operation)?.address() } else { 0 };
        let (residency, zeros) = (&self.residency, self.zeros.whole().address());
        self.arguments[1].clear();
        for (stage, block) in stages.iter().zip(&mut self.arguments) {
            let buffers = stage.bindings.iter().zip(&stage.reached).map(|(binding, &Reached { span, offset })| {
                if span.is_empty() {
                    return DeviceBuffer { address: 0, size: if binding.paged { binding.size } else { 0 } };
                }
                let address = residency.slice(span).address().wrapping_sub(offset);
                // Trimming must leave an aligned size aligned. The extra bytes are on the same page.
                let end = offset + (span.end.get().next_multiple_of(16) - span.start.get());
                DeviceBuffer { address, size: end.min(binding.size.into()) as u32 }
            });
            let mut buffers: SmallVec<[DeviceBuffer; 8]> = buffers.collect();
            stage.replaced.iter().for_each(|&(binding, buffer)| buffers[usize::from(binding)] = buffer);
            let arguments = abi::Arguments {
                user_data: stage.user_data,
                traced_words: stage.traced_words,
                bindings: &buffers,
                system_buffers: stage.system_buffers,
                page_table: residency.page_table().map_or(0, |root| root.address()),
                zeros,
                fault_word,
                workspace: stage.workspace,
                base_group: stage.base_group,
                program_address: 0,
            };
            block.clear();
            block.resize(stage.shader.translation.arguments.dwords(), 0);
            stage.shader.translation.arguments.write(&arguments, block);
        }
        self.recording.bind_argument_blocks(point, layout, &self.arguments)
    }

    /// The same for the next draw, whose shaders differ from the last one's only in their user data.
    #[inline]
    pub(crate) fn bind_user_data(&mut self, layout: &PipelineLayout, stages: &[&Bound<'_>]) -> Result<()> {
        // Each draw has a fault word of its own.
        if stages.iter().any(|stage| stage.shader.may_fault) {
            return self.bind_arguments(PipelineBindPoint::GRAPHICS, layout, stages);
        }
        for (stage, block) in stages.iter().zip(&mut self.arguments) {
            for &(place, word) in &stage.shader.user_data {
                block[place] = stage.user_data.get(word).copied().unwrap_or(0);
            }
        }
        self.recording.bind_argument_blocks(PipelineBindPoint::GRAPHICS, layout, &self.arguments)
    }
}
