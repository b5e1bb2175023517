//! Guest programs as host shaders, and the arguments of one run.

use std::sync::Arc;

use crate::Result;
use crate::acquire;
use crate::bindless::Maps;
use crate::compile::Wanted;
use crate::encoder::Encoder;
use crate::image::{ImageBindings, ProgramRun};
use crate::recorder::Recorder;
use crate::recording::{Access, Uses};
use crate::residency::Residency;
use crate::vk::PipelineLayout;
use ash::vk::PipelineBindPoint;
use memory::Span;
use operations::{Arenas, Arguments};
use shader_translate::abi::{self, DeviceBuffer};
use shader_translate::ir::image::Resource;
use shader_translate::trace::{Binding, Traced};
use shader_translate::{Program, Trial};
use smallvec::SmallVec;

pub(crate) use crate::compile::{Shader, Shaders};

/// A shader with the guest memory of one run.
pub(crate) struct Bound<'a> {
    pub shader: Arc<Shader>,
    pub user_data: &'a [u32],
    traced: Traced,
    /// Only its user data differs from that of the last run to be bound.
    is_like_last: bool,
    traced_words: &'a [u32],
    bindings: &'a [Binding],
    reached: SmallVec<[Reached; 8]>,
    maps: Maps,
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

pub(crate) fn span_of(addresses: Option<std::ops::Range<u64>>) -> Span {
    addresses.map_or(Span::EMPTY, |range| memory::GuestAddress::from_raw(range.start).span(range.end - range.start))
}

/// Whether a program of a draw may write memory.
pub(crate) fn stores(shader: &operations::draw::Shader, arenas: &Arenas) -> bool {
    let traced = &shader.arguments.traced;
    traced.unbounded_writes.is_some()
        || traced.bindings.of(&arenas.trace.bindings).iter().any(|binding| binding.written_addresses().is_some())
        || arenas.draws.programs[shader.program as usize].trace().slots().iter().any(|slot| slot.written)
}

impl Recorder {
    /// Finds the shader for one run of `program`, adds what it reaches to `uses`, and adds its
    /// images to `images`. The operation then begins, and calls [`Encoder::bind_arguments`].
    #[inline]
    pub(crate) fn bind<'a>(
        &mut self,
        program: &Arc<Program>,
        arguments: &Arguments,
        arenas: &'a Arenas,
        uses: &mut Uses,
        images: &mut ImageBindings,
    ) -> acquire::Result<Bound<'a>> {
        let (run, traced) = (ProgramRun { program, arenas, arguments }, &arguments.traced);
        let bindings = traced.bindings.of(&arenas.trace.bindings);
        let is_paged = arguments.is_paged(arenas);
        let role = self.trial.as_ref().map_or(Trial::None, |trial| trial.role(&program.config().stage, is_paged));
        let wanted = (program, arguments, arenas, role);
        let (shader, maps) = if arguments.images.has_deferred {
            let mut cases = self.cases.take().unwrap_or_default();
            let maps = self.fill_open_slots(program, run, &mut cases, uses)?;
            let shader = self.bind_images(wanted, cases.run(program), uses, images)?;
            if shader.translation.images.contains(&Resource::Heap) {
                images.heap = self.bindless.heap();
                uses.all_resources();
            }
            self.cases = Some(cases);
            (shader, maps)
        } else {
            (self.bind_images(wanted, run, uses, images)?, Maps::new())
        };
        let reached = bindings.iter().map(|binding| self.cx.declare(binding, uses)).collect();
        if is_paged || shader.uses_page_table {
            self.declare_paged(program, arguments, arenas, uses)?;
        }
        Ok(Bound {
            shader,
            user_data: arguments.user_data.of(&arenas.user_data),
            traced: *traced,
            is_like_last: false,
            traced_words: traced.words.of(&arenas.trace.words),
            bindings,
            reached,
            maps,
            system_buffers: &[],
            replaced: &[],
            base_group: [0; 3],
            workspace: 0,
        })
    }

    /// Finds the variant for the descriptors of `run`, and makes its images current.
    #[inline]
    fn bind_images(
        &mut self,
        (program, arguments, arenas, role): (&Arc<Program>, &Arguments, &Arenas, Trial),
        run: ProgramRun<'_>,
        uses: &mut Uses,
        images: &mut ImageBindings,
    ) -> acquire::Result<Arc<Shader>> {
        let resolution = self.images.resolution();
        let kinds = self.images.specialisation(&self.cx, run);
        let shader = self.shaders.get(Wanted::new(program, arguments, arenas, kinds).on(role).at(resolution))?;
        self.images.bind_resources(&mut self.cx, run, &shader.translation.images, uses, images)?;
        Ok(shader)
    }
}

impl Encoder {
    /// Makes `bound`, which was the last to be bound for its stage, serve another run with the same images. It adds the
    /// uses of those bindings that differ, and fails if the run needs another shader.
    #[inline]
    pub(crate) fn follow<'a>(
        &self,
        bound: &mut Bound<'a>,
        next: &Arguments,
        arenas: &'a Arenas,
        uses: &mut Uses,
    ) -> bool {
        (bound.user_data, bound.is_like_last) = (next.user_data.of(&arenas.user_data), next.traced == bound.traced);
        if bound.is_like_last {
            return true;
        }
        let [old, new] =
            [&bound.traced, &next.traced].map(|traced| traced.specialisation.of(&arenas.trace.specialisation));
        let mut differences = old.iter().zip(new).fold(0, |all, (old, new)| all | old ^ new);
        let (bindings, mut aligned) =
            (next.traced.bindings.of(&arenas.trace.bindings), bound.shader.variant.choices.aligned_bindings);
        for ((new, old), reached) in bindings.iter().zip(bound.bindings).zip(&mut bound.reached) {
            if new != old {
                differences |= u32::from(new.paged);
                differences |=
                    u32::from(aligned & 1 != 0 && !DeviceBuffer { address: new.address, size: new.size }.is_aligned());
                *reached = self.declare(new, uses);
            }
            aligned >>= 1;
        }
        (bound.traced, bound.traced_words, bound.bindings) =
            (next.traced, next.traced.words.of(&arenas.trace.words), bindings);
        differences == 0
    }

    /// Adds the uses of a binding that is not paged, and gives the span that it needs as one slice.
    #[inline]
    fn declare(&self, binding: &Binding, uses: &mut Uses) -> Reached {
        let (read, written) = (span_of(binding.read_addresses()), span_of(binding.written_addresses()));
        if binding.paged {
            return Reached::default();
        }
        let reached = match (read.is_empty(), written.is_empty()) {
            (_, true) => read,
            (true, _) => written,
            _ => read.hull(written),
        };
        let all = self.residency.trim(reached);
        if all.is_empty() && !reached.is_empty() {
            let span = memory::GuestAddress::from_raw(binding.address).span(binding.size.into());
            self.unmapped.note(self.memory(), "a buffer", span);
        }
        let span = self.residency.home(all);
        let written = written
            .intersection(all)
            .map_or(Span::EMPTY, |part| (span.start + (part.start - all.start)).span(part.len()));
        if written != span {
            uses.guest(span, Access::Read);
        }
        uses.guest(written, if binding.only_adds { Access::Add } else { Access::Write });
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
        self.bind_arguments_with(point, layout, stages, None)
    }

    /// The same, where the first stage may be a mesh shader that draws `list`.
    #[inline]
    pub(crate) fn bind_arguments_with(
        &mut self,
        point: PipelineBindPoint,
        layout: &PipelineLayout,
        stages: &[&Bound<'_>],
        mut list: Option<&abi::ListArguments>,
    ) -> Result<()> {
        let first = if point == PipelineBindPoint::COMPUTE { 2 } else { 0 };
        let mut blocks: [&[u32]; 2] = [&[]; 2];
        for ((stage, block), rest) in stages.iter().zip(&mut self.arguments[first..]).zip(&mut blocks) {
            // Each operation has a fault word of its own.
            if stage.is_like_last && !stage.shader.may_fault {
                stage.shader.arguments.write_user_data(stage.user_data, block);
            } else {
                let fault_word = match self.trial_fault_word {
                    _ if !stage.shader.may_fault => 0,
                    Some(word) => word.address(),
                    None => self.recording.fault_word(self.operation)?.address(),
                };
                stage.write(&self.residency, [self.zeros.whole().address(), fault_word], block);
            }
            if let Some(list) = list.take() {
                stage.shader.arguments.write_list(list, block);
            }
            let (place, commands) = (&stage.shader.pushed, self.recording.commands_at(point));
            let pushed;
            (pushed, *rest) = block.split_at(block.len().min(place.len()));
            commands.push_constants(layout, place.start, bytemuck::cast_slice(pushed));
        }
        if blocks.iter().all(|rest| rest.is_empty()) {
            return Ok(());
        }
        self.recording.bind_argument_blocks(point, layout, blocks)
    }
}

impl Bound<'_> {
    fn write(&self, residency: &Residency, [zeros, fault_word]: [u64; 2], block: &mut Vec<u32>) {
        let mut buffers = SmallVec::<[DeviceBuffer; 8]>::from_elem(DeviceBuffer::default(), self.bindings.len());
        for ((buffer, binding), &Reached { span, offset }) in buffers.iter_mut().zip(self.bindings).zip(&self.reached) {
            if !span.is_empty() {
                // Trimming must leave an aligned size aligned. The extra bytes are on the same page.
                let end = offset + (span.end.get().next_multiple_of(16) - span.start.get());
                *buffer = DeviceBuffer {
                    address: residency.slice(span).address().wrapping_sub(offset),
                    size: end.min(binding.size.into()) as u32,
                };
            } else if binding.paged {
                buffer.size = binding.size;
            }
        }
        self.replaced.iter().chain(&self.maps).for_each(|&(binding, buffer)| buffers[usize::from(binding)] = buffer);
        let arguments = abi::Arguments {
            user_data: self.user_data,
            traced_words: self.traced_words,
            bindings: &buffers,
            system_buffers: self.system_buffers,
            page_table: residency.page_table().map_or(0, |root| root.address()),
            zeros,
            fault_word,
            workspace: self.workspace,
            base_group: self.base_group,
            program_address: 0,
        };
        block.resize(self.shader.translation.arguments.dwords(), 0);
        self.shader.arguments.write(&arguments, block);
    }
}
