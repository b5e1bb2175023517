//! A GPU with some memory, descriptors for it, and compute programs that use them.

use std::sync::Arc;

use cp::image::{Content, Texels, Texture};
use cp::memory::{Memory, Span};
use cp::packet::Stream;
use cp::registers::*;
use cp::{Backend, Generation, Guest, Rig, Setup};
use host::{HostBackend, HostDevice, HostOptions};

const PROGRAMS: u64 = 0x1_0000;
const TABLES: u64 = 0x8_0000;
pub const RESULTS: u64 = 0xf_0000;
/// Two places with 16 MiB of room each.
pub const FIRST: u64 = 0x100_0000;
pub const SECOND: u64 = 0x200_0000;
pub const END: u64 = 0x300_0000;

/// Data and number formats, by their gfx7 codes, and the gfx10 code of both.
#[derive(Clone, Copy, Debug)]
pub struct Code(pub u32, pub u32, pub u32);

pub const R8_UINT: Code = Code(1, 4, 5);
pub const R16_UINT: Code = Code(2, 4, 11);
pub const R32_UINT: Code = Code(4, 4, 20);
pub const R32_FLOAT: Code = Code(4, 7, 22);
pub const RG32_UINT: Code = Code(11, 4, 62);
pub const RGBA8_UNORM: Code = Code(10, 0, 56);
pub const RGBA8_UINT: Code = Code(10, 4, 60);
pub const RGBA32_UINT: Code = Code(14, 4, 75);

/// Values of TYPE.
pub const PLANE: u32 = 9;
pub const VOLUME: u32 = 10;
pub const LAYERS: u32 = 13;
pub const SAMPLED_LAYERS: u32 = 15;

/// The fields of a T#.
#[derive(Clone, Copy, Debug)]
pub struct Picture {
    pub address: u64,
    pub format: Code,
    pub kind: u32,
    pub size: [u32; 3],
    /// SW_MODE or TILING_INDEX.
    pub tiling: u32,
    /// The number of levels, or with samples their logarithm plus one.
    pub levels: u32,
    pub first_level: u32,
    pub metadata: u64,
}

impl Picture {
    /// One level and layer, in RDNA's 64KB_R_X.
    pub fn new(address: u64, format: Code, width: u32, height: u32) -> Self {
        Self {
            address,
            format,
            kind: PLANE,
            size: [width, height, 1],
            tiling: 27,
            levels: 1,
            first_level: 0,
            metadata: 0,
        }
    }

    pub fn words(self, generation: Generation) -> [u32; 8] {
        let ([width, height, depth], last_level) = (self.size.map(|size| size - 1), self.levels - 1);
        let base = (self.address >> 8) as u32;
        let shape = 0xfac | self.first_level << 12 | last_level << 16 | self.tiling << 20 | self.kind << 28;
        if generation.family() == Family::Gcn {
            let (format, pow2_pad) = (self.format.0 << 20 | self.format.1 << 26, u32::from(last_level > 0) << 25);
            let alternate = u32::from(generation == Generation::Neo) << 24;
            return [
                base,
                format,
                width | height << 14,
                shape | pow2_pad,
                depth | width << 13,
                depth << 13,
                alternate,
                0,
            ];
        }
        let compression = if self.metadata == 0 { 0 } else { 0x68 << 16 | ((self.metadata >> 8) as u32) << 24 };
        let size = [self.format.2 << 20 | width << 30, width >> 2 | height << 14];
        [base, size[0], size[1], shape, depth, last_level << 4, compression, (self.metadata >> 16) as u32]
    }
}

/// A GPU and a stream for it.
pub struct Kit {
    pub rig: Rig,
    pub stream: Stream,
    pub host: Option<HostBackend>,
    pub device: Option<HostDevice>,
    programs: Vec<String>,
    tables: u64,
}

impl Kit {
    pub fn new() -> Self {
        Self::on_host(Generation::Gfx10_3, |_| ())
    }

    pub fn on_host(generation: Generation, configure: impl FnOnce(&mut HostOptions)) -> Self {
        let (memory, mut options) = (Arc::new(Memory::new()), HostOptions::default());
        options.cache_folder = None;
        configure(&mut options);
        let device = HostDevice::open(None).unwrap();
        let host = HostBackend::new(device.clone(), memory.clone(), &options).unwrap();
        Self { host: Some(host.clone()), device: Some(device), ..Self::with(generation, memory, Box::new(host)) }
    }

    pub fn on_cpu(generation: Generation) -> Self {
        let memory = Arc::new(Memory::new());
        Self::with(generation, memory.clone(), Box::new(cpu::CpuBackend::new(memory)))
    }

    fn with(generation: Generation, memory: Arc<Memory>, backend: Box<dyn Backend>) -> Self {
        memory.map(Span::from_raw(PROGRAMS, END)).unwrap();
        let rig = Rig::with(Setup::new(Guest::new(generation), memory, backend)).unwrap();
        Self { stream: rig.stream(), rig, host: None, device: None, programs: Vec::new(), tables: TABLES }
    }

    pub fn generation(&self) -> Generation {
        self.rig.guest().generation
    }

    /// What `picture` names, if it can exist.
    pub fn texels(&self, picture: Picture) -> Option<Box<Texels>> {
        match Texture::decode(picture.words(self.generation()), self.rig.guest()).content {
            Content::Texels(texels) => Some(texels),
            _ => None,
        }
    }

    /// Runs `source` on groups of 8×8 threads, whose x, y and z are in v0 to v2. The first 16 words
    /// of `table` are in s[8:23], and its address in s[0:1]. s[4:7] is a V# of the results.
    pub fn dispatch(&mut self, source: &str, table: &[u32], groups: [u32; 3]) -> &mut Self {
        let gcn = self.generation().family() == Family::Gcn;
        let known = self.programs.iter().position(|known| known == source);
        let address = PROGRAMS + 0x1000 * known.unwrap_or(self.programs.len()) as u64;
        if known.is_none() {
            let prologue = "v_mad_u32_u24 v0, s8, 8, v0\n v_mad_u32_u24 v1, s9, 8, v1\n v_mov_b32 v2, s10\n s_load_dwordx16 s[8:23], s[0:1], 0";
            let text = format!("{prologue}\n s_waitcnt lgkmcnt(0)\n {}\n s_endpgm", source.replace(';', "\n"));
            self.rig.write(address, &if gcn { llvm_mc::GFX7 } else { llvm_mc::GFX10_1 }.assemble(&text)).unwrap();
            self.programs.push(source.to_owned());
        }
        self.rig.write(self.tables, table).unwrap();
        let raw = if gcn { 0x2_7fac } else { 0x3101_6fac };
        let user_data = [self.tables as u32, 0, 0, 0, RESULTS as u32, 0, 0x1000, raw];
        self.tables += (4 * table.len() as u64).next_multiple_of(64);
        self.stream.compute_program(address, [8, 8, 1], &user_data).dispatch(groups);
        self
    }

    /// Stores `texel` at every place of the first level of a plane, on RDNA.
    pub fn paint(&mut self, picture: Picture, texel: [u32; 4]) -> &mut Self {
        const PAINT: &str = "v_mov_b32 v4, s16; v_mov_b32 v5, s17; v_mov_b32 v6, s18; v_mov_b32 v7, s19
            image_store v[4:7], v[0:1], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D";
        let [width, height, _] = picture.size.map(|size| size.div_ceil(8));
        self.dispatch(PAINT, &[&picture.words(self.generation())[..], &texel].concat(), [width, height, 1])
    }

    /// Runs `source` with `inputs` in v0 to v3 and `descriptors` from s8 on, and gives v4 to v7.
    pub fn try_probe(&mut self, source: &str, descriptors: &[u32], inputs: [u32; 4]) -> Result<[u32; 4], cp::Error> {
        self.rig.write(RESULTS + 16, &inputs).unwrap();
        let source = format!(
            "buffer_load_dwordx4 v[0:3], off, s[4:7], 0 offset:16; {source}; buffer_store_dwordx4 v[4:7], off, s[4:7], 0"
        );
        self.dispatch(&source, descriptors, [1; 3]).run()?;
        Ok(self.rig.read(RESULTS).unwrap())
    }

    /// What a shader loads at one place of a plane, on RDNA.
    pub fn load(&mut self, picture: Picture, x: u32, y: u32) -> [u32; 4] {
        self.try_probe(LOAD, &picture.words(self.generation()), [x, y, 0, 0]).unwrap()
    }

    /// The address of one texel of a plane.
    pub fn address_of(&self, picture: Picture, x: u32, y: u32) -> u64 {
        let texels = self.texels(picture).unwrap();
        texels.view.image.address.get() + texels.layout.addressing(0).offset([x, y, 0], 0)
    }

    /// Runs the stream so far, and starts another.
    pub fn run(&mut self) -> Result<(), cp::Error> {
        self.tables = TABLES;
        self.rig.run(&std::mem::replace(&mut self.stream, self.rig.stream()))
    }

    /// Runs the stream, and reads guest memory.
    pub fn bytes(&mut self, address: u64, count: u64) -> Vec<u8> {
        self.run().unwrap();
        let mut bytes = vec![0; count as usize];
        self.rig.memory().read(address.into(), &mut bytes).unwrap();
        bytes
    }

    pub fn word(&mut self, address: u64) -> u32 {
        bytemuck::pod_read_unaligned(&self.bytes(address, 4))
    }
}

pub const LOAD: &str = "image_load v[4:7], v[0:1], s[8:15] dmask:0xf dim:SQ_RSRC_IMG_2D";

pub fn floats(values: [f32; 4]) -> [u32; 4] {
    values.map(f32::to_bits)
}
