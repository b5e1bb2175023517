//! A small target, and programs that draw vertices from a buffer into it.

use std::sync::Arc;

use cp::memory::{Memory, Span};
use cp::packet::{self, INDEX_BASE, INDEX_BUFFER_SIZE, Kind, SET_BASE, Stream};
use cp::registers::*;
use cp::{Generation, Guest, Rig, Setup};
use host::{HostBackend, HostDevice, HostOptions};

/// The side of the part of the target that tests look at.
pub const SIZE: usize = 8;
/// A linear target's rows are at least this many texels apart.
const PITCH: usize = 64;

pub const VERTEX_PROGRAM: u64 = 0x1_0000;
pub const PIXEL_PROGRAM: u64 = 0x1_1000;
pub const VERTICES: u64 = 0x1_2000;
/// Room for indices, arguments and results.
pub const SPARE: u64 = 0x1_4000;
pub const TARGET: u64 = 0x2_0000;
pub const DEPTH: u64 = 0x4_0000;
pub const STENCIL: u64 = 0x6_0000;

/// Values of VGT_PRIMITIVE_TYPE.
pub mod primitive {
    pub const POINTS: u32 = 1;
    pub const TRIANGLES: u32 = 4;
    pub const STRIP: u32 = 6;
    pub const RECTANGLES: u32 = 17;
    pub const LINE_LOOP: u32 = 18;
    pub const QUADS: u32 = 19;
    pub const QUAD_STRIP: u32 = 20;
    pub const POLYGON: u32 = 21;
}

/// Loads a position into v4 to v7 and a colour into v8 to v11, through the V# in s0 to s3.
pub const FETCH: &str = "
    buffer_load_dwordx4 v[4:7], v0, s[0:3], 0 idxen
    buffer_load_dwordx4 v[8:11], v0, s[0:3], 0 idxen offset:16
    s_waitcnt vmcnt(0)";

pub const EXPORT: &str = "
    exp pos0 v4, v5, v6, v7 done
    exp param0 v8, v9, v10, v11
    s_endpgm";

/// Exports the first attribute's x and y.
const SHADE: &str = "
    s_mov_b32 m0, s0
    v_interp_p1_f32 v2, v0, attr0.x
    v_interp_p2_f32 v2, v1, attr0.x
    v_interp_p1_f32 v3, v0, attr0.y
    v_interp_p2_f32 v3, v1, attr0.y
    exp mrt0 v2, v3, off, off done vm
    s_endpgm";

/// A place in pixels, a depth, and the two values that the target takes.
#[derive(Clone, Copy)]
pub struct Vertex(pub [f32; 2], pub f32, pub [f32; 2]);

/// A vertex in the middle of the depth range, with one value.
pub fn at(x: f32, y: f32, value: f32) -> Vertex {
    Vertex([x, y], 0.5, [value, 0.0])
}

/// The three corners of a rectangle that covers the target.
pub fn cover(depth: f32, value: f32) -> [Vertex; 3] {
    [[0.0, 0.0], [8.0, 0.0], [0.0, 8.0]].map(|place| Vertex(place, depth, [value, 0.0]))
}

/// A GPU, and a stream that has set it up to draw flat triangles into a target of two floats.
pub struct Scene {
    pub rig: Rig,
    pub stream: Stream,
    pub backend: HostBackend,
    vertices: u64,
}

impl Scene {
    pub fn new() -> Self {
        Self::of(Generation::Gfx10_3)
    }

    pub fn of(generation: Generation) -> Self {
        Self::with_options(generation, HostOptions::default())
    }

    pub fn with_options(generation: Generation, options: HostOptions) -> Self {
        Self::on(HostDevice::open(None).unwrap(), generation, options)
    }

    pub fn on(device: HostDevice, generation: Generation, mut options: HostOptions) -> Self {
        let memory = Arc::new(Memory::new());
        memory.map(Span::new(VERTEX_PROGRAM, 0x7_0000)).unwrap();
        options.cache_folder = None;
        let backend = HostBackend::new(device, memory.clone(), &options).unwrap();
        let rig = Rig::with(Setup::new(Guest::new(generation), memory, Box::new(backend.clone()))).unwrap();
        let mut scene = Self { stream: rig.stream(), rig, backend, vertices: VERTICES };
        scene.set_up_target();
        scene.set_up_rasteriser();
        scene.program(VERTEX_PROGRAM, &format!("{FETCH}{EXPORT}")).program(PIXEL_PROGRAM, SHADE);
        scene
            .stream
            .set(SPI_SHADER_PGM_LO_VS, &[(VERTEX_PROGRAM >> 8) as u32, 0, 7, SPI_SHADER_PGM_RSRC2_VS::USER_SGPR.of(8)]);
        scene.stream.set(SPI_SHADER_PGM_LO_PS, &[(PIXEL_PROGRAM >> 8) as u32, 0, 7, 0]);
        scene.stream.set(SPI_PS_INPUT_ENA, &[SPI_PS_INPUT_ENA::PERSP_CENTER_ENA.mask(); 2]);
        scene.set(SPI_PS_IN_CONTROL, 1).set(SPI_PS_INPUT_CNTL, SPI_PS_INPUT_CNTL::FLAT_SHADE.mask());
        scene
    }

    fn is_gcn(&self) -> bool {
        self.rig.guest().family() == Family::Gcn
    }

    fn set_up_target(&mut self) {
        const FLOAT_PAIR: u32 = CB_COLOR_INFO::FORMAT.of(11) | CB_COLOR_INFO::NUMBER_TYPE.of(7);
        const LINEAR_TILE_INDEX: u32 = 8;
        self.set(CB_COLOR_BASE, (TARGET >> 8) as u32).set(CB_COLOR_INFO, FLOAT_PAIR);
        if self.is_gcn() {
            self.set(CB_COLOR_PITCH, PITCH as u32 / 8 - 1).set(CB_COLOR_SLICE, (PITCH * SIZE / 64) as u32 - 1);
            self.set(CB_COLOR_ATTRIB, LINEAR_TILE_INDEX);
        } else {
            self.set(CB_COLOR_ATTRIB2, CB_COLOR_ATTRIB2::MIP0_WIDTH.of(PITCH as u32 - 1) | (SIZE as u32 - 1));
            self.set(CB_COLOR_ATTRIB3, CB_COLOR_ATTRIB3::RESOURCE_TYPE.of(1));
        }
        self.set(CB_TARGET_MASK, 0xf)
            .set(CB_SHADER_MASK, 0x3)
            .set(SPI_SHADER_COL_FORMAT, 2)
            .set(CB_COLOR_CONTROL, 0xcc_0010);
    }

    fn set_up_rasteriser(&mut self) {
        self.stream.set(PA_CL_VPORT_XSCALE, &[4.0, 4.0, 4.0, 4.0, 1.0, 0.0].map(f32::to_bits));
        self.set(PA_CL_VTE_CNTL, 0x43f).set(PA_CL_CLIP_CNTL, PA_CL_CLIP_CNTL::DX_CLIP_SPACE_DEF.mask());
        self.set(PA_SU_SC_MODE_CNTL, 0).set(PA_SU_LINE_CNTL, 8).set(VGT_NUM_INSTANCES, 1);
    }

    /// Binds 32 bits of depth and 8 of stencil, on RDNA.
    pub fn with_depth(&mut self) -> &mut Self {
        let tiled = DB_Z_INFO::SW_MODE.of(24);
        self.set(DB_DEPTH_SIZE_XY, DB_DEPTH_SIZE_XY::Y_MAX.of(SIZE as u32 - 1) | (PITCH as u32 - 1));
        self.stream.set(DB_Z_INFO, &[tiled | 3, tiled | 1]);
        self.stream.set(DB_Z_READ_BASE, &[DEPTH, STENCIL, DEPTH, STENCIL].map(|address| (address >> 8) as u32));
        self
    }

    /// Assembles a program and puts it at `address`.
    pub fn program(&mut self, address: u64, source: &str) -> &mut Self {
        let assembler = if self.is_gcn() { llvm_mc::GFX7 } else { llvm_mc::GFX10_3 };
        self.rig.write(address, &assembler.assemble(source)).unwrap();
        self
    }

    pub fn set(&mut self, register: Register, value: u32) -> &mut Self {
        self.stream.set(register, &[value]);
        self
    }

    pub fn clear(&mut self) -> &mut Self {
        self.rig.write(TARGET, &[0; 2 * PITCH * SIZE]).unwrap();
        self
    }

    pub fn smooth(&mut self) -> &mut Self {
        self.set(SPI_PS_INPUT_CNTL, 0)
    }

    /// Binds vertices whose positions are given just as the program exports them.
    pub fn raw_vertices(&mut self, primitive: u32, vertices: &[[f32; 8]]) -> &mut Self {
        let words: Vec<_> = vertices.iter().flatten().map(|value| value.to_bits()).collect();
        self.rig.write(self.vertices, &words).unwrap();
        let format = if self.is_gcn() { 0x2_7fac } else { 0x1101_6fac };
        self.stream.set(SPI_SHADER_USER_DATA_VS, &[self.vertices as u32, 32 << 16, vertices.len() as u32, format]);
        self.vertices += size_of_val(vertices) as u64;
        self.set(VGT_PRIMITIVE_TYPE, primitive)
    }

    pub fn vertices(&mut self, primitive: u32, vertices: &[Vertex]) -> &mut Self {
        let in_clip_space =
            |&Vertex([x, y], z, [a, b]): &Vertex| [x / 4.0 - 1.0, y / 4.0 - 1.0, z, 1.0, a, b, 0.0, 0.0];
        self.raw_vertices(primitive, &vertices.iter().map(in_clip_space).collect::<Vec<_>>())
    }

    pub fn draw(&mut self, primitive: u32, vertices: &[Vertex]) -> &mut Self {
        self.vertices(primitive, vertices).stream.draw(vertices.len() as u32);
        self
    }

    /// Binds a buffer of `capacity` indices.
    pub fn index_buffer(&mut self, indices: u64, capacity: u64) -> &mut Self {
        self.stream.packet(Kind::INDEX_BASE, &[(INDEX_BASE::ADDRESS, indices)], &[]);
        self.stream.packet(Kind::INDEX_BUFFER_SIZE, &[(INDEX_BUFFER_SIZE::INDICES, capacity)], &[]);
        self
    }

    /// Draws from such a buffer, with the arguments at `arguments`.
    pub fn draw_indexed_indirect(
        &mut self,
        indices: u64,
        capacity: u64,
        arguments: u64,
        fields: &[(packet::Field, u64)],
    ) -> &mut Self {
        self.index_buffer(indices, capacity);
        self.stream.packet(Kind::SET_BASE, &[(SET_BASE::BASE_INDEX, 1), (SET_BASE::ADDRESS, arguments)], &[]);
        self.stream.packet(Kind::DRAW_INDEX_INDIRECT, fields, &[]);
        self
    }

    /// Runs the stream so far, and starts another.
    pub fn run(&mut self) -> Result<(), cp::Error> {
        self.rig.run(&std::mem::replace(&mut self.stream, self.rig.stream()))
    }

    /// Runs the stream, and gives the two values of each pixel.
    pub fn pixels(&mut self) -> [[[f32; 2]; SIZE]; SIZE] {
        self.run().unwrap();
        std::array::from_fn(|row| {
            bytemuck::cast(self.rig.read::<{ 2 * SIZE }>(TARGET + (8 * PITCH * row) as u64).unwrap())
        })
    }

    /// Runs the stream, and gives a digit for each pixel's first value, with a dot for zero.
    pub fn picture(&mut self) -> [String; SIZE] {
        let digit = |[value, _]: [f32; 2]| char::from_digit(value as u32, 10).filter(|_| value != 0.0).unwrap_or('.');
        self.pixels().map(|row| row.map(digit).iter().collect())
    }
}

/// A picture whose rows are all alike.
pub fn rows(row: &str) -> [String; SIZE] {
    std::array::from_fn(|_| row.to_owned())
}
