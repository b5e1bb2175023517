//! Finding a packet's programs, and binding what their descriptors name.

use crate::decoder::Decoder;
use crate::image::resolve::resolve;
use crate::output::{UsedProgram, Value};
use crate::traces::{TraceKey, Vacancy};
use memory::{GuestAddress, Span};
use operations::{Arguments, Cause, Unbounded, Writer};
use pm4::registers::Register;
use pm4::registers::{SPI_SHADER_PGM_LO_GS, SPI_SHADER_PGM_LO_HS};
use shader_translate::geometry::{Abi, Role};
use shader_translate::link::Run;
use shader_translate::trace::{TraceInput, Traced};
use shader_translate::{Config, Program, Stage};
use std::sync::Arc;

impl Decoder<'_> {
    /// The program at `address`. If it calls a subroutine, it depends on `user_data` too.
    #[inline]
    pub(crate) fn program(
        &mut self,
        address: GuestAddress,
        config: &Config,
        user_data: &[u32],
    ) -> Result<Arc<Program>, Cause> {
        let second_half = match &config.stage {
            Stage::Geometry(Abi { role: Role::Hull { .. }, .. }) => SPI_SHADER_PGM_LO_HS,
            _ => SPI_SHADER_PGM_LO_GS,
        };
        let second_half = self.registers.address(second_half, second_half.at(1)).get();
        let run = Run { address: address.get(), user_data, second_half };
        let found = self.caches.programs.find(self.shared_programs, self.reads, config, &run);
        let program = found.map_err(|cause| match cause {
            Cause::Shader(problem) => Cause::Shader(format!("the program at {address}: {problem}")),
            other => other,
        })?;
        if self.is_observed() {
            self.caches.found.push((address, program.clone()));
        }
        Ok(program)
    }

    /// The program with no code, whose stage does all its work.
    pub(crate) fn own_program(&self, config: &Config) -> Result<Arc<Program>, Cause> {
        self.shared_programs.get((shader_translate::Code::default(), config.clone()))
    }

    /// The input of a trace that knows nothing of the ids.
    #[inline]
    pub(crate) fn trace_input(user_data: &[u32]) -> TraceInput<'_> {
        TraceInput::new(user_data, Span::GDS.start.get())
    }

    /// Finds the buffers, images and samplers of one run of `program`, and adds the spans of its stores.
    #[inline]
    pub(crate) fn trace(&mut self, program: &Program, input: &TraceInput<'_>) -> Result<Arguments, Cause> {
        let traced = self.run_trace(program, input);
        self.bind(program, input, traced)
    }

    /// The first half of [`trace`](Self::trace), for a caller that edits the bindings.
    #[inline]
    pub(crate) fn run_trace(&mut self, program: &Program, input: &TraceInput<'_>) -> Traced {
        program.trace().run(input, &mut self.reads, &mut self.arenas.trace)
    }

    /// The second half.
    #[inline]
    pub(crate) fn bind(
        &mut self,
        program: &Program,
        input: &TraceInput<'_>,
        traced: Traced,
    ) -> Result<Arguments, Cause> {
        self.output.packet.overridden |= self.caches.programs.is_skipped(program);
        let written = operations::buffer_write_spans(&traced, &self.arenas.trace)
            .map(|spans| spans.for_each(|span| self.output.add_write(span, Writer::Buffer, Value::Unknown)));
        if let Err(reason) = written {
            self.may_write_anything(reason);
        }
        let images = resolve(self, program, &traced)?;
        let arguments = Arguments { user_data: self.arenas.add_user_data(input.user_data), traced, images };
        if let Some(used) = &mut self.output.packet.programs {
            let found = self.caches.found.iter().find(|(_, found)| std::ptr::eq(&**found, program)).cloned();
            used.extend(found.map(|(address, program)| UsedProgram { address, program, arguments }));
        }
        Ok(arguments)
    }

    /// Notes that the packet's programs store where tracing cannot tell.
    pub(crate) fn may_write_anything(&mut self, reason: shader_translate::trace::Unbounded) {
        self.output.unbounded_store.get_or_insert(Unbounded::Store { packet: self.output.packet.place, reason });
        self.output.packet.writes.push((Span::EVERYTHING, Value::Unknown));
    }

    /// What an earlier run of this epoch was given, with the user data at `first`, if [`remember`](Self::remember) says it serves.
    #[inline(always)]
    pub(crate) fn recall(&mut self, key: &TraceKey, first: Register, words: usize) -> Result<Arguments, Vacancy> {
        let user_data = self.registers.values(first, words);
        let earlier = self.caches.traces.find(key, user_data, &self.arenas.user_data)?;
        Ok(Arguments { user_data: self.arenas.add_user_data(user_data), ..*earlier })
    }

    /// Says that `arguments` serve any run with the same key, and the same values of the words that it names.
    #[inline]
    pub(crate) fn remember(&mut self, place: Vacancy, key: &TraceKey, arguments: Arguments) {
        self.caches.traces.insert(place, key, arguments);
    }

    /// Whether each run of `program` must be traced by itself: an observer is shown it, or the frontend skips it.
    pub(crate) fn is_watched(&self, program: &Program) -> bool {
        self.is_observed() || self.caches.programs.is_skipped(program)
    }
}
