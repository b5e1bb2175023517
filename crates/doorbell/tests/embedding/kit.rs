use doorbell::packet::Stream;
use doorbell::{BackendChoice, Buffer, Cache, Config, Generation, Gpu, Queue, Span, SubmissionId, Submit};

pub const CODE: u64 = 0x10_0000;
pub const DATA: u64 = 0x20_0000;

/// Adds 1 to a dword for each thread, in the buffer in s0 to s3.
pub const INCREMENT: [u32; 10] = [
    0xd746_0000,
    0x0401_0c04,
    0x3400_0082,
    0xe030_1000,
    0x8000_0100,
    0xbf8c_3f70,
    0x4a02_0281,
    0xe070_1000,
    0x8000_0100,
    0xbf81_0000,
];

pub fn program_hash() -> u64 {
    doorbell::inspect::shader_translate::Code { words: INCREMENT.into(), ..Default::default() }.hash()
}

pub fn config(backend: BackendChoice) -> Config {
    let mut config = Config::new(Generation::Ps5);
    (config.backend, config.cache) = (backend, Cache::Off);
    config
}

pub fn backends() -> [BackendChoice; 2] {
    [BackendChoice::Cpu, BackendChoice::Adapter(None)]
}

pub fn load_code(gpu: &Gpu) {
    gpu.map(Span::new(CODE, 0x4000)).unwrap();
    gpu.write(CODE, bytemuck::cast_slice(&INCREMENT)).unwrap();
}

pub fn gpu(backend: BackendChoice) -> Gpu {
    let gpu = Gpu::new(config(backend)).unwrap();
    load_code(&gpu);
    gpu
}

pub fn stream() -> Stream {
    Stream::new(Generation::Ps5)
}

/// Adds 1 to each of `dwords` dwords at `address`.
pub fn increment(stream: &mut Stream, address: u64, dwords: u32) -> &mut Stream {
    stream
        .compute_program(CODE, [64, 1, 1], &[address as u32, (address >> 32) as u32, 4 * dwords, 0x3101_6fac])
        .dispatch([dwords.div_ceil(64), 1, 1])
}

pub fn submit(gpu: &Gpu, queue: Queue, stream: &Stream) -> SubmissionId {
    gpu.submit(&Submit::new(queue, &[Buffer::Host(stream.words()).into()])).unwrap()
}

pub fn run(gpu: &Gpu, stream: &Stream) {
    gpu.wait(submit(gpu, Queue::GRAPHICS, stream)).unwrap();
}

/// Waits for something that must happen.
#[track_caller]
pub fn until(happened: impl Fn() -> bool) {
    let began = std::time::Instant::now();
    while !happened() {
        assert!(began.elapsed().as_secs() < 120, "it never happened");
        std::thread::sleep(std::time::Duration::from_micros(50));
    }
}

pub use native::{Kind, Native, Ram};

mod native {
    use doorbell::{Gpu, Span};
    use memmap2::MmapRaw;
    use std::fs::File;
    use std::ptr::NonNull;
    use std::sync::atomic::{AtomicU32, Ordering};

    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Kind {
        Trapped,
        Reported,
        Compared,
    }

    impl Kind {
        pub const ALL: [Self; 3] = [Self::Trapped, Self::Reported, Self::Compared];
    }

    /// A frontend's memory, as the guest's code sees it at one address. It must outlive its GPU.
    pub struct Native {
        file: File,
        view: MmapRaw,
        backing: std::sync::Arc<MmapRaw>,
        address: u64,
        kind: Kind,
    }

    /// Memory of any kind: a frontend's, or else Doorbell's own.
    pub struct Ram {
        pub address: u64,
        bytes: u64,
        native: Option<Native>,
    }

    impl Ram {
        pub const KINDS: [Option<Kind>; 4] = [None, Some(Kind::Trapped), Some(Kind::Reported), Some(Kind::Compared)];

        pub fn new(kind: Option<Kind>, address: u64, bytes: u64) -> Self {
            Self { address, bytes, native: kind.map(|kind| Native::new(kind, address, bytes)) }
        }

        pub fn map(&self, gpu: &Gpu) {
            match &self.native {
                Some(native) => native.map(gpu),
                None => gpu.map(Span::new(self.address, self.bytes)).unwrap(),
            }
        }

        /// Maps it a second time. The result must outlive the GPU.
        pub fn map_alias(&self, gpu: &Gpu, address: u64) -> Self {
            let alias = Self { address, bytes: self.bytes, native: self.native.as_ref().map(|it| it.alias(address)) };
            match &alias.native {
                Some(native) => native.map(gpu),
                None => gpu.map_alias(Span::new(address, self.bytes), self.address).unwrap(),
            }
            alias
        }

        /// It never adds a check to a capture.
        pub fn load(&self, gpu: &Gpu, address: u64) -> u32 {
            match &self.native {
                Some(native) => native.load(address),
                None => gpu.memory().read_value(address.into()).unwrap(),
            }
        }

        pub fn store(&self, gpu: &Gpu, address: u64, value: u32) {
            match &self.native {
                Some(native) => native.store(gpu, address, value),
                None => gpu.write(address, &value.to_le_bytes()).unwrap(),
            }
        }
    }

    impl Native {
        pub fn new(kind: Kind, address: u64, bytes: u64) -> Self {
            #[cfg(not(target_os = "linux"))]
            let file = tempfile::tempfile().unwrap();
            #[cfg(target_os = "linux")]
            let file = File::from(rustix::fs::memfd_create("guest", rustix::fs::MemfdFlags::CLOEXEC).unwrap());
            file.set_len(bytes).unwrap();
            Self {
                view: MmapRaw::map_raw(&file).unwrap(),
                backing: MmapRaw::map_raw(&file).unwrap().into(),
                file,
                address,
                kind,
            }
        }

        pub fn alias(&self, address: u64) -> Self {
            Self {
                file: self.file.try_clone().unwrap(),
                view: MmapRaw::map_raw(&self.file).unwrap(),
                backing: self.backing.clone(),
                address,
                kind: self.kind,
            }
        }

        pub fn map(&self, gpu: &Gpu) {
            let backing =
                NonNull::slice_from_raw_parts(NonNull::new(self.backing.as_mut_ptr()).unwrap(), self.backing.len());
            gpu.install_fault_handler();
            // SAFETY: both are mappings of one file, and each test drops its GPU first.
            unsafe {
                match self.kind {
                    Kind::Trapped => {
                        gpu.map_trapped(self.address, NonNull::new(self.view.as_mut_ptr()).unwrap(), backing)
                    }
                    Kind::Reported => gpu.map_reported(self.address, backing),
                    Kind::Compared => gpu.map_compared(self.address, backing),
                }
            }
            .unwrap();
        }

        /// How many bytes the system has given it.
        #[cfg(target_os = "linux")]
        pub fn committed(&self) -> u64 {
            512 * std::os::unix::fs::MetadataExt::blocks(&self.file.metadata().unwrap())
        }

        pub fn word(&self, address: u64) -> &AtomicU32 {
            assert!(address - self.address < self.view.len() as u64);
            // SAFETY: the address is within the view, and aligned.
            unsafe { AtomicU32::from_ptr(self.view.as_mut_ptr().add((address - self.address) as usize).cast()) }
        }

        pub fn load(&self, address: u64) -> u32 {
            self.word(address).load(Ordering::Acquire)
        }

        /// Stores as the guest would, and reports the whole page where the frontend must report.
        pub fn store(&self, gpu: &Gpu, address: u64, value: u32) {
            self.word(address).store(value, Ordering::Release);
            if self.kind == Kind::Reported {
                gpu.report_write(Span::new(address, 4).aligned(4096));
            }
        }

        pub fn poll(&self, address: u64, value: u32) {
            super::until(|| self.load(address) == value);
        }
    }
}
