//! The stage that exports vertices: as compute, or as the host's vertex shader.

use shader_translate::Config;
use shader_translate::geometry::{Feed, VertexSgprs};
use shader_translate::stage::{Launch, VertexStage};

use super::programs::Request;
use super::{Stages, corners_by_stream};
use crate::arena::push;
use crate::decoder::Decoder;
use crate::draw::interface::vertex_launch;
use crate::draw::stage::StageRegisters;
use crate::geometry::rings::StageRings;
use crate::geometry::shape;
use operations::Cause;
use operations::draw::Shader;
use operations::geometry::LastStage;
use operations::geometry::{Ring, Stage, Stream};
use pm4::registers::*;
use shader_translate::WaveSize;
use shader_translate::geometry::layout::GROUP_LANES;
use shader_translate::geometry::{Exports, Instancing, Role};

/// The vertex shader that hands on stored exports. `words` are its user data.
pub(in crate::geometry) fn replay(cx: &mut Decoder<'_>, stage: VertexStage, words: &[u32]) -> Result<Shader, Cause> {
    let config = Config::new(cx.guest.generation.isa(), WaveSize::Wave64, shader_translate::Stage::Vertex(stage));
    let program = cx.own_program(&config)?;
    let arguments = cx.trace(&program, &Decoder::trace_input(words))?;
    Ok(Shader { program: push(&mut cx.arenas.draws.programs, program), arguments })
}

impl Stages<'_, '_> {
    pub(super) fn primitive_shader(
        &mut self,
        instancing: Instancing,
        amplification: Option<u32>,
        threads: u32,
        exports: Exports,
    ) -> Result<LastStage, Cause> {
        let registers = StageRegisters::MERGED_GEOMETRY;
        let role = shape::primitive_role(self.cx.registers, instancing, amplification, exports);
        let threads = threads.max(GROUP_LANES).next_multiple_of(registers.wave(self.cx).lanes());
        let lds_bytes = shape::lds_bytes(self.cx.registers, SPI_SHADER_PGM_RSRC2_GS::LDS_SIZE);
        self.take_user_data_address(SPI_SHADER_USER_DATA_ADDR_LO_GS);
        let program = self.compute(Request {
            registers,
            role,
            lanes: self.lanes,
            threads,
            lds_bytes,
            rings: StageRings::default(),
        })?;
        Ok(LastStage { program, threads, exports_primitives: true, exports })
    }

    pub(super) fn vertex_stage(
        &mut self,
        streams: &[Stream],
        reads: Option<Ring>,
        exports: Exports,
    ) -> Result<LastStage, Cause> {
        let streamed_corners = corners_by_stream(streams.iter().filter(|stream| stream.streamout.is_some()));
        let program = self.compute(Request {
            registers: StageRegisters::VERTEX,
            role: Role::Vertex { sgprs: self.vertex_sgprs(), streamed_corners, exports },
            lanes: self.lanes,
            threads: GROUP_LANES,
            lds_bytes: self.shared_lds_bytes,
            rings: StageRings { writes: None, reads },
        })?;
        Ok(LastStage { program, threads: GROUP_LANES, exports_primitives: false, exports })
    }

    fn vertex_sgprs(&self) -> VertexSgprs {
        use SPI_SHADER_PGM_RSRC2_VS::*;
        let registers = &*self.cx.registers;
        let buffers =
            [SO_BASE0_EN, SO_BASE1_EN, SO_BASE2_EN, SO_BASE3_EN].map(|field| u8::from(registers.is_set(field)));
        let buffers = buffers.iter().rev().fold(0, |mask, bit| mask << 1 | bit);
        VertexSgprs { streamout: registers.is_set(SO_EN), buffers, off_chip: registers.is_set(OC_LDS_EN) }
    }

    /// The last stage as a host vertex shader, if its lanes are independent in this draw.
    pub(super) fn vertex_function(&mut self, reads: Option<Ring>) -> Result<Option<Stage>, Cause> {
        let launch = vertex_launch(self.cx.registers, self.cx.guest.family(), self.draw.shape);
        let is_ngg = matches!(launch, Launch::Ngg { .. });
        let registers = if is_ngg { StageRegisters::MERGED_GEOMETRY } else { StageRegisters::VERTEX };
        let feed = Feed { lanes: self.lanes, sgprs: if is_ngg { VertexSgprs::default() } else { self.vertex_sgprs() } };
        let stage = VertexStage {
            user_sgprs: registers.user_sgprs(self.cx),
            launch,
            feed: Some(feed),
            ..self.host_vertex_stage()
        };
        let config = Config {
            lds_bytes: self.shared_lds_bytes,
            ..registers.config(self.cx, shader_translate::Stage::Vertex(stage))
        };
        // What cannot be lowered for one lane may still run as whole waves, and if not, fails there.
        let Ok(program) = registers.program(self.cx, &config) else { return Ok(None) };
        self.take_user_data_address(SPI_SHADER_USER_DATA_ADDR_LO_GS);
        let traced = self.trace(registers, &program, reads);
        if !self.known.runs_per_vertex(&program, traced.specialisation.of(&self.cx.arenas.trace.specialisation)) {
            return Ok(None);
        }
        self.bind(program, traced, StageRings { writes: None, reads }, self.bases(registers)).map(Some)
    }

    pub(super) fn host_vertex_stage(&self) -> VertexStage {
        VertexStage { expansion: self.draw.expansion(), outputs: *self.draw.outputs, ..VertexStage::default() }
    }
}
