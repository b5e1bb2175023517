//! Works out which stages a draw has, and what each is given.

mod last;
mod programs;

use shader_translate::WaveSize;
use shader_translate::geometry::layout::{GROUP_LANES, word};
use shader_translate::geometry::{Emits, Exports, Instancing, Lanes, Role, host_reads_indices};
use shader_translate::stage::state_word;
use smallvec::SmallVec;

use crate::decoder::Decoder;
use crate::draw::handover::Handover;
use crate::draw::interface::state_words;
use crate::draw::programs::KnownPrograms;
use crate::draw::stage::StageRegisters;
use crate::geometry::rings::{self, RingAddresses, StageRings};
use crate::geometry::shape::{self, GroupLimits, MAX_THREADS};
use operations::geometry::{
    LegacyGeometry, Output, Ring, STREAMOUT_STATE, Source, Stage, StagedDraw, Stream, Tessellation,
};
use operations::{Cause, Writer};
use pm4::registers::*;

use VGT_SHADER_STAGES_EN::*;
pub(super) use last::replay;
use programs::Request;

const LOCAL: StageRegisters =
    StageRegisters { address: SPI_SHADER_PGM_LO_LS, resources: SPI_SHADER_PGM_RSRC1_LS, wave32: HS_W32_EN };
const HULL: StageRegisters =
    StageRegisters { address: SPI_SHADER_PGM_LO_HS, resources: SPI_SHADER_PGM_RSRC1_HS, wave32: HS_W32_EN };
const MERGED_HULL: StageRegisters = StageRegisters { address: SPI_SHADER_PGM_LO_LS, ..HULL };
const EXPORT: StageRegisters =
    StageRegisters { address: SPI_SHADER_PGM_LO_ES, resources: SPI_SHADER_PGM_RSRC1_ES, wave32: GS_W32_EN };
const GEOMETRY: StageRegisters = StageRegisters { address: SPI_SHADER_PGM_LO_GS, ..StageRegisters::MERGED_GEOMETRY };

/// One draw, while its stages are prepared.
pub(super) struct Stages<'a, 'b> {
    cx: &'a mut Decoder<'b>,
    known: &'a mut KnownPrograms,
    draw: &'a Handover<'a>,
    source: Source,
    is_gcn: bool,
    /// The user data of the next stage. Each stage fills in its registers and leaves the rest.
    words: [u32; word::END],
    rings: RingAddresses,
    /// What the next stage's vertices are.
    lanes: Lanes,
    /// On GCN, the LDS of the hull group, which the domain shader may read.
    shared_lds_bytes: u32,
    /// Whether a descriptor depends on indirect arguments that have not been read.
    needs_arguments: bool,
}

impl<'a, 'b> Stages<'a, 'b> {
    pub fn new(
        cx: &'a mut Decoder<'b>,
        known: &'a mut KnownPrograms,
        draw: &'a Handover<'a>,
        source: Source,
    ) -> Result<Self, Cause> {
        let is_gcn = cx.guest.family() == Family::Gcn;
        if !is_gcn && cx.registers.is_set(GS_FAST_LAUNCH) {
            shape::check_fast_launch(cx.registers, &source)?;
        }
        let mut state = [0; state_word::END];
        state_words(cx.registers, draw.outputs, &mut state);
        let mut words = [0; word::END];
        words[..state_word::END].copy_from_slice(&state);
        let step_rates = [0, 1].map(|n| if is_gcn { cx.registers.get(VGT_INSTANCE_STEP_RATE.at(n)).max(1) } else { 1 });
        let lanes =
            Lanes::Vertices { step_rates, primitive_id: cx.registers.is_set(VGT_PRIMITIVEID_EN::PRIMITIVEID_EN) };
        Ok(Self {
            cx,
            known,
            draw,
            source,
            is_gcn,
            words,
            rings: RingAddresses::default(),
            lanes,
            shared_lds_bytes: 0,
            needs_arguments: false,
        })
    }

    /// `None` if it cannot do without the indirect arguments. `list` is for [`StagedDraw::list`].
    pub fn build(mut self, list: Option<u32>) -> Result<Option<StagedDraw>, Cause> {
        let tessellation = self.cx.registers.is_set(HS_EN).then(|| self.tessellation()).transpose()?;
        let amplifies = self.cx.registers.is_set(GS_EN);
        let is_primitive_shader = !self.is_gcn && self.cx.registers.is_set(PRIMGEN_EN);
        let corners = u32::from(match &tessellation {
            Some(tessellation) => tessellation.mode.corners,
            None if amplifies => self.source.corners,
            None => self.draw.shape.corners(),
        });
        let streams = self.streams(amplifies, is_primitive_shader);
        let is_streamed = streams.iter().any(|stream| stream.streamout.is_some());

        let instancing = shape::instancing(self.cx.registers, is_primitive_shader);
        let mut amplification = self.cx.registers.field(GE_NGG_SUBGRP_CNTL::PRIM_AMP_FACTOR);
        if self.cx.registers.is_set(GS_FAST_LAUNCH) {
            amplification = amplification.max(self.cx.registers.field(VGT_GS_MAX_VERT_OUT::MAX_VERT_OUT));
        }
        let amplification = amplification.clamp(1, MAX_THREADS);
        let amplification = (amplifies && is_primitive_shader).then_some(amplification);
        let threads_each = instancing.lanes() * amplification.unwrap_or(1);
        if threads_each > MAX_THREADS {
            return Err(Cause::limit("threads for one primitive of a geometry shader", MAX_THREADS.into()));
        }
        let on_chip = is_primitive_shader || (amplifies && !self.is_gcn);
        let limits = if on_chip { GroupLimits::on_chip(self.cx.registers) } else { GroupLimits::NONE };
        let room = if is_primitive_shader { MAX_THREADS } else { GROUP_LANES };
        let mut grouping = limits.grouping(corners, instancing, room / threads_each);
        if is_streamed && !amplifies {
            grouping.strip_primitives = None;
        }
        // A vertex that is told its primitive has only one, and only lone primitives have edge flags.
        let hides_edges = self.draw.outputs.hides_edges();
        if is_streamed || amplifies || hides_edges || matches!(self.lanes, Lanes::Vertices { primitive_id: true, .. }) {
            grouping.mesh = None;
        }
        let geometry =
            (amplifies && !is_primitive_shader).then(|| self.legacy_geometry(instancing, &streams)).transpose()?;

        let reads = geometry.is_some().then_some(Ring::GsVs);
        let is_drawn = streams.iter().any(|stream| stream.rasterised);
        let may_be_function =
            is_drawn && !is_streamed && !self.draw.outputs.need_primitives() && amplification.is_none();
        let function = if may_be_function { self.vertex_function(reads)? } else { None };
        let exports = if is_drawn { Exports::used_by(self.draw.outputs) } else { Exports::default() };
        let last = match function {
            Some(_) => None,
            None if is_primitive_shader => {
                let most =
                    grouping.strip_primitives.filter(|_| tessellation.is_some()).unwrap_or(grouping.lone_primitives);
                Some(self.primitive_shader(instancing, amplification, most * threads_each, exports)?)
            }
            None => Some(self.vertex_stage(&streams, reads, exports)?),
        };
        let vertex = match function {
            None if is_drawn => {
                let stage = self.host_vertex_stage();
                Some(Stage { shader: replay(self.cx, stage, &self.words)?, rings: SmallVec::new(), bases: [None; 3] })
            }
            function => function,
        };
        if is_streamed {
            self.cx.may_write(STREAMOUT_STATE, Writer::Streamout);
        }
        let indexed = host_reads_indices(&self.host_vertex_stage());
        let output = vertex.map(|vertex| Output {
            shape: self.draw.host_shape(),
            indexed,
            hides_edges,
            vertex,
            raster: self.draw.raster,
        });
        Ok((!self.needs_arguments).then(|| StagedDraw {
            source: self.source,
            tessellation,
            grouping,
            geometry,
            last,
            streams,
            output,
            ring_starts: self.rings.starts(),
            list,
        }))
    }

    fn tessellation(&mut self) -> Result<Tessellation, Cause> {
        use SPI_SHADER_PGM_RSRC2_HS::{LDS_SIZE, OC_LDS_EN, TG_SIZE_EN};
        let registers = if self.is_gcn { HULL } else { MERGED_HULL };
        let mode = shape::tessellator_mode(self.cx.registers)?;
        let groups = shape::hull_groups(self.cx, mode.domain, registers.wave(self.cx).lanes())?;
        self.words[word::RING_SLOT] = groups.off_chip_bytes;
        self.words[word::PATCH_SLOT] = groups.off_chip_bytes;
        self.words[word::FACTOR_SLOT] = groups.factor_bytes;
        self.shared_lds_bytes = groups.shared_lds_bytes;

        let lds_bytes =
            if self.is_gcn { groups.shared_lds_bytes } else { shape::lds_bytes(self.cx.registers, LDS_SIZE) };
        let request = |registers, role, lanes, writes| Request {
            registers,
            role,
            lanes,
            threads: groups.threads,
            lds_bytes,
            rings: StageRings { writes, reads: None },
        };
        let local = self.is_gcn.then(|| self.compute(request(LOCAL, Role::Local, self.lanes, None))).transpose()?;
        let role = Role::Hull {
            control_points: shape::control_points(self.cx.registers, VGT_LS_HS_CONFIG::HS_NUM_OUTPUT_CP)? as u8,
            off_chip: self.cx.registers.is_set(OC_LDS_EN),
            group_info: self.cx.registers.is_set(TG_SIZE_EN),
        };
        self.take_user_data_address(SPI_SHADER_USER_DATA_ADDR_LO_HS);
        let hull = self.compute(request(registers, role, self.lanes, Some(Ring::OffChip)))?;
        self.lanes = Lanes::Points;
        Ok(Tessellation { local, hull, groups, mode })
    }

    /// The streams that something takes. Without a legacy geometry shader there is one, whose programs always run.
    fn streams(&self, amplifies: bool, is_primitive_shader: bool) -> SmallVec<[Stream; 1]> {
        use VGT_GS_OUT_PRIM_TYPE::UNIQUE_TYPE_PER_STREAM;
        use VGT_STRMOUT_CONFIG::{RAST_STREAM, RAST_STREAM_MASK, USE_RAST_STREAM_MASK};
        let registers = &*self.cx.registers;
        let has_ring = amplifies && !is_primitive_shader;
        let drawn = match registers.is_set(USE_RAST_STREAM_MASK) {
            _ if !has_ring => 0,
            true => registers.field(RAST_STREAM_MASK).trailing_zeros(),
            false => registers.field(RAST_STREAM),
        };
        let stream = |number: u8| {
            let own_type = registers.get(VGT_GS_OUT_PRIM_TYPE) >> (8 * number) & 0x3f;
            let has_own_type = has_ring && registers.is_set(UNIQUE_TYPE_PER_STREAM);
            let item = registers.field(VGT_GS_VERT_ITEMSIZE::ITEMSIZE.at(number.into()))
                * registers.field(VGT_GS_MAX_VERT_OUT::MAX_VERT_OUT);
            Stream {
                number,
                corners: if has_own_type { own_type.min(2) as u8 + 1 } else { self.draw.shape.corners() },
                ring_part: (rings::stream_start(registers, number), item),
                // A primitive shader writes streamout by itself.
                streamout: crate::geometry::streamout::decode(registers, number).filter(|_| !is_primitive_shader),
                rasterised: self.draw.rasterises && u32::from(number) == drawn,
            }
        };
        let streams = (0..if has_ring { 4 } else { 1 }).map(stream);
        streams.filter(|stream| !has_ring || stream.rasterised || stream.streamout.is_some()).collect()
    }

    fn legacy_geometry(&mut self, instancing: Instancing, streams: &[Stream]) -> Result<LegacyGeometry, Cause> {
        const MAX_VERTICES: u32 = 1024;
        let registers = if self.is_gcn { GEOMETRY } else { StageRegisters::MERGED_GEOMETRY };
        if registers.wave(self.cx) == WaveSize::Wave32 {
            return Err(Cause::register(
                VGT_SHADER_STAGES_EN,
                self.cx.registers.get(VGT_SHADER_STAGES_EN),
                "a legacy GS is wave64",
            ));
        }
        if self.is_gcn && self.cx.registers.is_set(VGT_GS_MODE::ONCHIP) {
            return Err(Cause::unsupported("GCN's on-chip geometry shaders"));
        }
        let item = self.cx.registers.field(VGT_ESGS_RING_ITEMSIZE::ITEMSIZE);
        let output_item = self.cx.registers.field(VGT_GSVS_RING_ITEMSIZE::ITEMSIZE);
        let max_vertices = self.cx.registers.field(VGT_GS_MAX_VERT_OUT::MAX_VERT_OUT).min(MAX_VERTICES);
        let input_bytes = if self.is_gcn { 4 * item * GROUP_LANES } else { 0 };
        let request = |registers, role, lanes, lds_bytes, rings| Request {
            registers,
            role,
            lanes,
            threads: GROUP_LANES,
            lds_bytes,
            rings,
        };

        self.words[word::RING_SLOT] = input_bytes;
        let role = Role::Export { off_chip: self.cx.registers.is_set(SPI_SHADER_PGM_RSRC2_ES::OC_LDS_EN) };
        let rings = StageRings { writes: Some(Ring::EsGs), reads: None };
        // A domain shader shares its hull group's LDS. Any other has its own, for the registers that it spills.
        let export_lds = match self.shared_lds_bytes {
            0 => shape::lds_bytes(self.cx.registers, SPI_SHADER_PGM_RSRC2_ES::LDS_SIZE),
            shared => shared,
        };
        let export =
            self.is_gcn.then(|| self.compute(request(EXPORT, role, self.lanes, export_lds, rings))).transpose()?;

        self.words[word::RING_SLOT] = 4 * output_item * GROUP_LANES;
        self.take_user_data_address(SPI_SHADER_USER_DATA_ADDR_LO_GS);
        let emits = Emits { max_vertices: max_vertices as u16, corners: corners_by_stream(streams.iter()) };
        let role = Role::Geometry { item: item as u16, instancing, emits };
        let lds_bytes =
            if self.is_gcn { 0 } else { shape::lds_bytes(self.cx.registers, SPI_SHADER_PGM_RSRC2_GS::LDS_SIZE) };
        let rings = StageRings { writes: Some(Ring::GsVs), reads: Some(Ring::EsGs) };
        let program = self.compute(request(registers, role, self.lanes, lds_bytes, rings))?;
        (self.lanes, self.shared_lds_bytes) = (Lanes::Emitted, 0);
        Ok(LegacyGeometry { export, program, input_bytes, output_item, max_vertices })
    }
}

fn corners_by_stream<'a>(streams: impl Iterator<Item = &'a Stream>) -> [u8; 4] {
    let mut corners = [0; 4];
    streams.for_each(|stream| corners[usize::from(stream.number)] = stream.corners);
    corners
}
