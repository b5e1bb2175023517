//! Runs a compute program, written in assembly, on either backend.

use std::sync::LazyLock;

use doorbell::packet::{DISPATCH_DIRECT, Kind, Stream};
use doorbell::registers::{COMPUTE_DISPATCH_INITIATOR as INITIATOR, COMPUTE_PGM_RSRC2 as RSRC2};
use doorbell::{BackendChoice, Buffer, Cache, Config, Generation, Gpu, HostDevice, Queue, Span, Submit};
use shader_translate::isa::Isa;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    Cpu,
    Gpu,
}

pub const BACKENDS: [Backend; 2] = [Backend::Cpu, Backend::Gpu];

impl Backend {
    /// Whether it keeps denormal doubles, which Vulkan lets a driver flush. A `Gpu` interprets such work on one that does.
    pub fn keeps_denormal_doubles(self) -> bool {
        static FLUSHES: LazyLock<bool> =
            LazyLock::new(|| HostDevice::open(None).unwrap().report().has_quirk("FLUSHES_DOUBLES"));
        self == Self::Cpu || !*FLUSHES
    }
}

/// A program that finds its input's V# in s\[0:3\], its output's in s\[4:7\], its group's number in s8 and its
/// thread's in v0. It has 1 KiB of LDS or more.
pub struct Kernel {
    pub generation: Generation,
    pub code: Vec<u32>,
    pub lanes: u32,
    pub threads: u32,
    pub groups: u32,
    /// Whether the interpreter may step in for a software adapter, as it does for users.
    pub is_assisted: bool,
}

impl Kernel {
    pub const CODE: u64 = 0x100_0000;
    pub const INPUT: u64 = 0x200_0000;
    pub const OUTPUT: u64 = 0x300_0000;
    const END: u64 = 0x400_0000;

    /// One wave64 that runs `text` and ends.
    pub fn new(isa: Isa, text: &str) -> Self {
        Self::with_lanes(isa, 64, text)
    }

    /// One wave of any size.
    pub fn with_lanes(isa: Isa, lanes: u32, text: &str) -> Self {
        let (generation, target) = match isa {
            Isa::Gfx7 => (Generation::Gfx7, llvm_mc::GFX7),
            Isa::Neo => (Generation::Neo, llvm_mc::GFX7),
            Isa::Gfx10_1 => (Generation::Gfx10_1, llvm_mc::GFX10_1),
            Isa::Gfx10_3 => (Generation::Gfx10_3, llvm_mc::GFX10_3),
            Isa::Ps5 => (Generation::Ps5, llvm_mc::PS5),
        };
        let code = llvm_mc::Target { lanes, ..target }.assemble(&format!("{text}\ns_endpgm"));
        Self { generation, code, lanes, threads: lanes, groups: 1, is_assisted: false }
    }

    /// The output, which has this many dwords and starts as zeros.
    pub fn run(&self, backend: Backend, input: &[u32], dwords: usize) -> Vec<u32> {
        self.try_run(backend, input, dwords).unwrap_or_else(|error| panic!("{backend:?}: {error}"))
    }

    /// The same, or the fault.
    pub fn try_run(&self, backend: Backend, input: &[u32], dwords: usize) -> doorbell::Result<Vec<u32>> {
        let mut config = Config::new(self.generation);
        config.backend = if backend == Backend::Cpu { BackendChoice::Cpu } else { BackendChoice::Adapter(None) };
        (config.cache, config.interpret_heavy_programs) = (Cache::Off, self.is_assisted);
        let gpu = Gpu::new(config)?;
        gpu.map(Span::new(Self::CODE, Self::END - Self::CODE))?;
        gpu.write(Self::CODE, bytemuck::cast_slice(&self.code))?;
        gpu.write(Self::INPUT, bytemuck::cast_slice(input))?;
        let stream = self.stream(input.len(), dwords);
        gpu.wait(gpu.submit(&Submit::new(Queue::GRAPHICS, &[Buffer::Host(stream.words()).into()]))?)?;
        let mut output = vec![0; dwords];
        gpu.read(Self::OUTPUT, bytemuck::cast_slice_mut(&mut output))?;
        Ok(output)
    }

    fn stream(&self, input_dwords: usize, output_dwords: usize) -> Stream {
        // A buffer of 32-bit floats with no stride, checked against its size in bytes.
        let format = if self.generation.isa().is_gcn() { 0x0002_7fac } else { 0x3101_6fac };
        let buffers = [(Self::INPUT, input_dwords), (Self::OUTPUT, output_dwords)];
        let user_data = buffers.map(|(address, dwords)| [address as u32, 0, dwords as u32 * 4, format]).concat();
        let resources = RSRC2::USER_SGPR.of(8) | RSRC2::TGID_X_EN.mask() | RSRC2::LDS_SIZE.of(2);
        let initiator = INITIATOR::COMPUTE_SHADER_EN.mask()
            | INITIATOR::FORCE_START_AT_000.mask()
            | INITIATOR::CS_W32_EN.of((self.lanes == 32).into());
        let grid = [(DISPATCH_DIRECT::DIM_X, self.groups), (DISPATCH_DIRECT::DIM_Y, 1), (DISPATCH_DIRECT::DIM_Z, 1)];
        let fields = grid.into_iter().chain([(DISPATCH_DIRECT::INITIATOR, initiator)]);
        let mut stream = Stream::new(self.generation);
        stream.compute_program(Self::CODE, [self.threads, 1, 1], &user_data).set(RSRC2, &[resources]);
        stream.packet(Kind::DISPATCH_DIRECT, &Vec::from_iter(fields.map(|(field, value)| (field, value.into()))), &[]);
        stream
    }
}
