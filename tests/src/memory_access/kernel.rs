//! One dispatch of a few assembled instructions over a page or four of data.

use std::sync::Arc;

use cp::memory::{Memory, Span};
use cp::packet::Stream;
use cp::registers::COMPUTE_DISPATCH_INITIATOR::ORDERED_APPEND_ENBL;
use cp::registers::{COMPUTE_PGM_RSRC2, COMPUTE_TMPRING_SIZE};
use cp::{Backend, Error, Generation, Guest, Rig, Setup, WrittenSpans};
use cpu::CpuBackend;
use host::{HostBackend, HostDevice, HostOptions};

const CODE: u64 = 0x10_0000;
const DISPATCH_DIRECT: u32 = 0xc003_1502;
const S_ENDPGM: u32 = 0xbf81_0000;
/// The mapped data. Its second half starts at a multiple of 4 GiB, so that addresses carry.
pub const DATA: u64 = 0x2_ffff_e000;
pub const DATA_BYTES: usize = 0x4000;
/// Where [`Kernel::results`] are stored, through the V# in s[4:7].
const RESULTS: u64 = DATA + 0x3000;

/// DST_SEL XYZW.
pub const IDENTITY: u32 = 0xfac;
/// RDNA's OOB_SELECT, in place.
pub const CHECK_BOTH: u32 = 0;
pub const CHECK_INDEX: u32 = 1 << 28;
pub const CHECK_EMPTY: u32 = 2 << 28;
pub const CHECK_BYTES: u32 = 3 << 28;

pub fn pointer(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

pub fn descriptor(address: u64, stride: u32, records: u32, word3: u32) -> [u32; 4] {
    [address as u32, (address >> 32) as u32 | stride << 16, records, word3]
}

pub fn raw(address: u64, bytes: u32) -> [u32; 4] {
    descriptor(address, 0, bytes, CHECK_BYTES | 22 << 12 | IDENTITY)
}

/// s[0:3] are the test's own, s[4:7] the results' V#, s8 the workgroup's id and v0 the thread's.
#[derive(Clone)]
pub struct Kernel {
    pub generation: Generation,
    pub text: String,
    pub user_data: [u32; 4],
    pub threads: u32,
    pub groups: u32,
    /// Whether its waves may use ordered counts.
    pub is_ordered: bool,
    /// What [`DATA`] starts as.
    pub data: Vec<u8>,
}

pub struct Outcome {
    pub data: Vec<u8>,
    pub spans: WrittenSpans,
}

impl Kernel {
    /// One gfx10.3 thread, over data whose dword n holds n.
    pub fn new(user_data: &[u32], text: impl Into<String>) -> Self {
        let data = (0..DATA_BYTES as u32 / 4).flat_map(u32::to_le_bytes).collect();
        let user_data = std::array::from_fn(|n| user_data.get(n).copied().unwrap_or(0));
        Self {
            generation: Generation::Gfx10_3,
            text: text.into(),
            user_data,
            threads: 1,
            groups: 1,
            is_ordered: false,
            data,
        }
    }

    pub fn threads(self, threads: u32) -> Self {
        Self { threads, ..self }
    }

    pub fn groups(self, groups: u32) -> Self {
        Self { groups, ..self }
    }

    pub fn on(self, generation: Generation) -> Self {
        Self { generation, ..self }
    }

    pub fn with(mut self, offset: usize, words: &[u32]) -> Self {
        self.data[offset..][..4 * words.len()].copy_from_slice(bytemuck::cast_slice(words));
        self
    }

    /// The same, but the V# in s[0:3] passes through a lane, so that no trace can follow it.
    pub fn untraced(&self) -> Self {
        let hide =
            "v_lshrrev_b32 v40, 12, v0\n buffer_load_dword v40, v40, s[4:7], 0 offen\n v_lshrrev_b32 v40, 31, v40
                    v_readfirstlane_b32 s40, v40\n s_or_b32 s1, s1, s40\n s_or_b32 s3, s3, s40\n";
        Self { text: format!("{hide}{}", self.text), ..self.clone() }
    }

    /// What each thread leaves in v1 onwards.
    pub fn results<const N: usize>(&self) -> Vec<[u32; N]> {
        let stores = (0..N).map(|n| format!("buffer_store_dword v{}, v41, s[4:7], 0 offen offset:{}\n", n + 1, 4 * n));
        let text = format!("v_mul_u32_u24 v41, {}, v0\n{}\n{}", 4 * N, self.text, stores.collect::<String>());
        let outcome = Self { text, ..self.clone() }.run();
        let words = outcome.words((RESULTS - DATA) as usize, N * self.threads as usize);
        words.as_chunks().0.to_vec()
    }

    /// Runs on both backends, which must agree.
    pub fn run(&self) -> Outcome {
        let code = self.assemble();
        let on_cpu = self.run_code_on_cpu(code.clone()).unwrap();
        let device = HostDevice::open(None).unwrap();
        // Lavapipe cuts a wait for another workgroup short, so a `Gpu` leaves these to the CPU backend.
        if self.is_ordered && self.groups > 1 && device.info().is_software {
            return on_cpu;
        }
        let on_host = self.run_on(code, |memory| {
            let mut options = HostOptions::default();
            options.cache_folder = None;
            Box::new(HostBackend::new(device, memory, &options).unwrap())
        });
        let on_host = on_host.unwrap();
        if let Some(at) = on_cpu.data.iter().zip(&on_host.data).position(|(a, b)| a != b) {
            let [cpu, host] = [&on_cpu, &on_host].map(|outcome| outcome.words(at & !3, 1)[0]);
            panic!("at {at:#x} the CPU leaves {cpu:#x} and the host {host:#x}:\n{}", self.text);
        }
        on_cpu
    }

    pub fn run_on_cpu(&self) -> Result<Outcome, Error> {
        self.run_code_on_cpu(self.assemble())
    }

    /// Runs `code` in place of the text.
    pub fn run_code_on_cpu(&self, code: Vec<u32>) -> Result<Outcome, Error> {
        self.run_on(code, |memory| Box::new(CpuBackend::new(memory)))
    }

    fn assemble(&self) -> Vec<u32> {
        if self.generation == Generation::Gfx7 { llvm_mc::GFX7 } else { llvm_mc::GFX10_3 }.assemble(&self.text)
    }

    fn run_on(
        &self,
        mut code: Vec<u32>,
        backend: impl FnOnce(Arc<Memory>) -> Box<dyn Backend>,
    ) -> Result<Outcome, Error> {
        let memory = Arc::new(Memory::new());
        let rig = Rig::with(Setup::new(Guest::new(self.generation), memory.clone(), backend(memory.clone())))?;
        memory.map(Span::new(CODE, 0x4000)).unwrap();
        memory.map(Span::new(DATA, DATA_BYTES as u64)).unwrap();
        memory.write(DATA.into(), &self.data).unwrap();
        code.push(S_ENDPGM);
        rig.write(CODE, &code).unwrap();

        let stream = self.stream(rig.stream());
        let spans = rig.spans(&stream);
        rig.run(&stream)?;
        let mut data = vec![0; DATA_BYTES];
        memory.read(DATA.into(), &mut data).unwrap();
        for (address, _) in (DATA..).zip(data.iter().zip(&self.data)).filter(|(_, (new, old))| new != old) {
            assert!(spans.covers(Span::new(address, 1)), "{address:#x} is written outside {spans:?}:\n{}", self.text);
        }
        Ok(Outcome { data, spans })
    }

    /// The workgroup has 1 KiB of LDS, and each lane 64 bytes of scratch, whose offset is in s9.
    fn stream(&self, mut stream: Stream) -> Stream {
        use COMPUTE_PGM_RSRC2::*;
        let user_data = [self.user_data, raw(RESULTS, 0x1000)];
        let resources = USER_SGPR.of(8) | TGID_X_EN.mask() | LDS_SIZE.of(2) | SCRATCH_EN.mask();
        stream
            .compute_program(CODE, [self.threads, 1, 1], user_data.as_flattened())
            .set(COMPUTE_PGM_RSRC2, &[resources])
            .set(COMPUTE_TMPRING_SIZE, &[COMPUTE_TMPRING_SIZE::WAVESIZE.of(4)])
            .raw(&[DISPATCH_DIRECT, self.groups, 1, 1, 1 | ORDERED_APPEND_ENBL.of(self.is_ordered.into())]);
        stream
    }
}

impl Outcome {
    pub fn words(&self, offset: usize, count: usize) -> Vec<u32> {
        bytemuck::pod_collect_to_vec(&self.data[offset..][..4 * count])
    }

    /// The spans, as offsets from [`DATA`] and lengths.
    pub fn written(&self) -> Vec<(u64, u64)> {
        assert_eq!(self.spans.unbounded, None);
        self.spans.bytes().iter().map(|span| (span.start.get() - DATA, span.len())).collect()
    }
}
