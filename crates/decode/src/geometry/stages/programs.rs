//! Finding, tracing and binding the program of one stage.

use std::sync::Arc;

use shader_translate::geometry::Abi;
use shader_translate::trace::{TraceInput, Traced};
use shader_translate::{Config, Program};

use super::Stages;
use crate::arena::push;
use crate::decoder::Decoder;
use crate::draw::stage::StageRegisters;
use crate::geometry::rings::{self, StageRings};
use operations::Cause;
use operations::draw::Shader;
use operations::geometry::{Ring, Stage};
use pm4::registers::Register;
use shader_translate::geometry::layout::word;
use shader_translate::geometry::{Lanes, Role};

/// A program to run as compute.
pub(super) struct Request {
    pub registers: StageRegisters,
    pub role: Role,
    pub lanes: Lanes,
    pub threads: u32,
    pub lds_bytes: u32,
    pub rings: StageRings,
}

impl Stages<'_, '_> {
    pub(super) fn take_user_data_address(&mut self, low: Register) {
        self.words[word::USER_DATA_ADDRESS..][..2].copy_from_slice(self.cx.registers.values(low, 2));
    }

    pub(super) fn compute(
        &mut self,
        Request { registers, role, lanes, threads, lds_bytes, rings }: Request,
    ) -> Result<Stage, Cause> {
        let waves = (threads / registers.wave(self.cx).lanes()) as u8;
        let abi = Abi { role, lanes, user_sgprs: registers.user_sgprs(self.cx), waves, mesh: None };
        let config = Config { lds_bytes, ..registers.config(self.cx, shader_translate::Stage::Geometry(abi)) };
        let program = registers.program(self.cx, &config)?;
        let traced = self.trace(registers, &program, rings.reads);
        self.bind(program, traced, rings, self.bases(registers))
    }

    /// The words of a stage's user data that wait for indirect arguments.
    pub(super) fn bases(&self, registers: StageRegisters) -> [Option<u8>; 3] {
        let words =
            self.source.indirect.and(self.draw.packet.indirect_words(registers.user_data())).unwrap_or_default();
        [words.base_vertex, words.base_instance, words.draw_index]
    }

    /// Descriptors of rings may claim 4 GiB, which must not send them through the page table.
    pub(super) fn trace(&mut self, registers: StageRegisters, program: &Program, reads: Option<Ring>) -> Traced {
        self.words[..32].copy_from_slice(self.cx.registers.values(registers.user_data(), 32));
        let mut input = Decoder::trace_input(&self.words);
        input.program_address = self.cx.registers.address(registers.address, registers.address.at(1)).get();
        input.unpaged = rings::mask(rings::at_ring_offsets(program));
        let (unread, needed) = (
            rings::mask(self.bases(registers).into_iter().flatten().map(u16::from)),
            program.trace().needed_user_data(),
        );
        input.unknown_user_data = unread & !needed;
        self.needs_arguments |= unread & needed != 0;
        let traced = self.cx.run_trace(program, &input);

        let bindings = traced.bindings.of(&self.cx.arenas.trace.bindings);
        let readers = reads.into_iter().flat_map(|ring| self.rings.readers(self.cx.registers, bindings, ring));
        match rings::mask(readers.filter(|&reader| bindings[usize::from(reader)].paged)) {
            0 => traced,
            paged => self.cx.run_trace(program, &TraceInput { unpaged: input.unpaged | paged, ..input }),
        }
    }

    pub(super) fn bind(
        &mut self,
        program: Arc<Program>,
        traced: Traced,
        rings: StageRings,
        bases: [Option<u8>; 3],
    ) -> Result<Stage, Cause> {
        let bindings = &mut self.cx.arenas.trace.bindings[traced.bindings.start as usize..traced.bindings.end as usize];
        let rings = self.rings.take(self.cx.registers, (&program, bindings), rings)?;
        let arguments = self.cx.bind(&program, &Decoder::trace_input(&self.words), traced)?;
        let shader = Shader { program: push(&mut self.cx.arenas.draws.programs, program), arguments };
        Ok(Stage { shader, rings, bases })
    }
}
