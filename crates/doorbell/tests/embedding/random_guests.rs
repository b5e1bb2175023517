//! Random correct guests, run live under a capture and then replayed.
//!
//! Each thread owns some blocks in every kind of memory, side by side with the other threads', and keeps a model of
//! them. It touches a block only when it knows that the GPU is done with it or held by a wait.

use crate::kit::*;
use doorbell::packet::Stream;
use doorbell::replay::Replay;
use doorbell::{BackendChoice, Buffer, Compare, Gpu, PrepareMode, Queue, Ring, Span, SubmissionId, Submit};
use fastrand::Rng;

const THREADS: u64 = 3;
const ROUNDS: usize = 12;
const MODES: [PrepareMode; 3] = [PrepareMode::Guest, PrepareMode::Processor, PrepareMode::Serial];
const SHARED_QUEUES: [Queue; 3] = [Queue::GRAPHICS, Queue::Compute(0), Queue::Compute(1)];

/// Each kind of memory has the blocks in its first page, the labels in its second, and then each thread's packets.
const BYTES: u64 = 0x1000 * (2 + THREADS);
const LABELS: u64 = 0x1000;
const PACKETS: u64 = 0x2000;
const BLOCKS: usize = 2;
const DWORDS: usize = 16;
const RING_DWORDS: u32 = 512;

/// The labels of one thread in one kind of memory.
#[derive(Clone, Copy)]
enum Label {
    Asked,
    Answered,
    Done,
    Noise,
    Time,
    ReadPointer,
}

/// A kind of memory, and a block of it.
type Block = (usize, usize);

struct Thread<'a> {
    gpu: &'a Gpu,
    /// Two views of each kind.
    memory: &'a [[Ram; 2]],
    number: u64,
    random: Rng,
    model: [[[u32; DWORDS]; BLOCKS]; 4],
    /// The last value that any of its labels was given.
    count: u32,
    /// The kind of memory that its ring is in, and how far that is written.
    ring: (usize, u32),
}

impl<'a> Thread<'a> {
    fn view(&mut self, kind: usize) -> &'a Ram {
        &self.memory[kind][self.random.usize(..2)]
    }

    fn block(&mut self) -> Block {
        (self.random.usize(..4), self.random.usize(..BLOCKS))
    }

    fn place(&mut self, (kind, block): Block) -> (&'a Ram, u64) {
        let ram = self.view(kind);
        (ram, ram.address + 4 * DWORDS as u64 * (THREADS * block as u64 + self.number))
    }

    fn label(&mut self, kind: usize, label: Label) -> (&'a Ram, u64) {
        let ram = self.view(kind);
        (ram, ram.address + LABELS + 64 * self.number + 8 * label as u64)
    }

    fn cpu_work(&mut self) {
        for _ in 0..self.random.usize(1..4) {
            let (block, dword, value) = (self.block(), self.random.usize(..DWORDS), self.random.u32(..));
            let (ram, address) = self.place(block);
            let (address, held) = (address + 4 * dword as u64, &mut self.model[block.0][block.1][dword]);
            assert_eq!(ram.load(self.gpu, address), *held, "{address:#x}");
            *held ^= value;
            ram.store(self.gpu, address, *held);
        }
    }

    fn gpu_work(&mut self, packets: &mut Stream) {
        for _ in 0..self.random.usize(1..4) {
            let (to, from, value) = (self.block(), self.block(), self.random.u32(..));
            let (target, source, copied) = (self.place(to).1, self.place(from).1, self.model[from.0][from.1]);
            let (time, held) = (self.label(to.0, Label::Time).1, &mut self.model[to.0][to.1]);
            match self.random.u8(..8) {
                0 => {
                    packets.fill(target + 8, value, 8);
                    held[2..4].fill(value);
                }
                1 => {
                    packets.write(target, &[value]);
                    held[0] = value;
                }
                2 => _ = packets.timestamp(time),
                3..6 if to != from => {
                    packets.copy(target, source, 4 * DWORDS as u32);
                    *held = copied;
                }
                _ => {
                    increment(packets, target, DWORDS as u32);
                    *held = held.map(|dword| dword.wrapping_add(1));
                }
            }
        }
    }

    fn store_packets(&mut self, kind: usize, words: &[u32], address_of: impl Fn(u64) -> u64) {
        let ram = self.view(kind);
        (0..).zip(words).for_each(|(index, &word)| ram.store(self.gpu, ram.address + address_of(index), word));
    }

    /// Submits from the host's memory, from the guest's or through its ring.
    fn submit(&mut self, packets: &Stream, after: &[SubmissionId]) -> SubmissionId {
        let (words, own) = (packets.words(), PACKETS + 0x1000 * self.number);
        let buffer = match self.random.u8(..4) {
            0 if after.is_empty() => {
                let (kind, start) = self.ring;
                self.store_packets(kind, words, |index| {
                    own + 4 * ((u64::from(start) + index) % u64::from(RING_DWORDS))
                });
                self.ring.1 = (start + words.len() as u32) % RING_DWORDS;
                return self.gpu.ring_doorbell(8 + self.number as u32, self.ring.1).unwrap().unwrap();
            }
            1 if after.is_empty() => {
                let kind = self.random.usize(..4);
                self.store_packets(kind, words, |index| own + 0x800 + 4 * index);
                Buffer::guest(self.view(kind).address + own + 0x800, words.len() as u32)
            }
            _ => Buffer::Host(words),
        };
        let queue = self.random.choice(SHARED_QUEUES).unwrap();
        self.gpu.submit(&Submit { after, ..Submit::new(queue, &[buffer.into()]) }).unwrap()
    }

    /// A job that stops in mid-stream, for the CPU to work on its results. The rest is made up before that happens.
    fn conversation(&mut self) -> SubmissionId {
        let (mut packets, [asked, answered]) = (stream(), [(); 2].map(|()| self.random.usize(..4)));
        self.count += 1;
        self.gpu_work(&mut packets);
        packets.label(self.label(asked, Label::Asked).1, self.count);
        packets.wait(self.label(answered, Label::Answered).1, Compare::Equal, self.count);
        let (to, from) = (self.block(), self.block());
        increment(&mut packets, self.place(from).1, DWORDS as u32);
        if to != from {
            packets.copy(self.place(to).1, self.place(from).1, 4 * DWORDS as u32);
        }
        let id = self.submit(&packets, &[]);

        let (ram, label) = self.label(asked, Label::Asked);
        until(|| ram.load(self.gpu, label) == self.count);
        (0..3).for_each(|_| self.cpu_work());
        let (ram, label) = self.label(answered, Label::Answered);
        ram.store(self.gpu, label, self.count);
        self.model[from.0][from.1] = self.model[from.0][from.1].map(|dword| dword.wrapping_add(1));
        self.model[to.0][to.1] = self.model[from.0][from.1];
        id
    }

    fn round(&mut self) {
        let mut packets = stream();
        let earlier = self.random.bool().then(|| self.conversation());
        let after = match earlier {
            Some(earlier) if self.random.bool() => self.gpu.wait(earlier).map(|()| None).unwrap(),
            earlier => earlier,
        };
        self.gpu_work(&mut packets);
        self.count += 1;
        let kind = self.random.usize(..4);
        packets.label(self.label(kind, Label::Done).1, self.count);
        let id = self.submit(&packets, after.as_slice());
        for _ in 0..self.random.usize(..4) {
            let (ram, noise) = self.label(kind, Label::Noise);
            ram.store(self.gpu, noise, self.random.u32(..));
        }
        let (ram, done) = self.label(kind, Label::Done);
        if self.random.bool() {
            self.gpu.wait(id).unwrap()
        } else {
            until(|| ram.load(self.gpu, done) == self.count)
        }
        (0..self.random.usize(..3)).for_each(|_| self.cpu_work());

        let scratch = Span::new(0x80_0000 + 0x1000 * self.number, 0x1000);
        match self.random.u8(..10) {
            0 => _ = self.gpu.end_frame().unwrap(),
            1 => _ = self.gpu.read_value::<u32>(done).unwrap(),
            2 => self.gpu.map(scratch).unwrap(),
            3 => self.gpu.unmap(scratch),
            4 => {
                self.gpu.pause().unwrap();
                self.cpu_work();
                self.gpu.resume();
            }
            _ => {}
        }
    }

    fn check_model(&mut self) {
        for block in (0..4).flat_map(|kind| (0..BLOCKS).map(move |block| (kind, block))) {
            let address = self.place(block).1;
            assert_eq!(self.gpu.read_value::<[u32; DWORDS]>(address).unwrap(), self.model[block.0][block.1]);
        }
    }
}

fn run_live(seed: u64, backend: BackendChoice, path: &std::path::Path) {
    let (mut random, mut memory) = (Rng::with_seed(seed), Vec::new());
    let gpu = gpu(backend);
    gpu.set_settings(doorbell::Settings { prepare: random.choice(MODES).unwrap(), ..gpu.settings() });
    for (kind, index) in Ram::KINDS.into_iter().zip(1..) {
        let ram = Ram::new(kind, index << 24, BYTES);
        ram.map(&gpu);
        let alias = ram.map_alias(&gpu, ram.address + 0x10_0000);
        memory.push([ram, alias]);
    }
    let thread = |number| {
        let (ring, random, model) = ((random.usize(..4), 0), random.fork(), Default::default());
        let mut thread = Thread { gpu: &gpu, memory: &memory, number, random, model, count: 0, ring };
        let base = (memory[ring.0][0].address + PACKETS + 0x1000 * number).into();
        let read_pointer = thread.label(ring.0, Label::ReadPointer).1.into();
        gpu.map_ring(8 + number as u32, Some(Ring { base, dwords: RING_DWORDS, read_pointer })).unwrap();
        thread
    };
    let mut threads: Vec<_> = (0..THREADS).map(thread).collect();
    let start = random.usize(..ROUNDS / 2);
    std::thread::scope(|scope| {
        for thread in &mut threads {
            scope.spawn(move || {
                for round in 0..ROUNDS {
                    if (thread.number, round) == (0, start) {
                        thread.gpu.start_capture(path, "random").unwrap();
                    }
                    thread.round();
                }
            });
        }
    });
    gpu.wait_idle(None).unwrap();
    threads.iter_mut().for_each(Thread::check_model);
    gpu.finish_capture().unwrap();
}

/// `DOORBELL_ROUNDS=1000` tries more seeds.
#[test]
fn a_capture_of_a_correct_guest_changes_no_result_and_replays() {
    let seeds = std::env::var("DOORBELL_ROUNDS").map_or(12, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let file = tempfile::NamedTempFile::new().unwrap();
        run_live(seed, backends()[seed as usize % 2].clone(), file.path());
        let mut config = config(backends()[seed as usize / 2 % 2].clone());
        config.settings.prepare = MODES[seed as usize % 3];
        let (mut replay, mut checks) = (Replay::open(file.path(), config).unwrap(), 0);
        while let Some(checked) = replay.next_check().unwrap() {
            assert!(checked.passed(), "{} at {:#x}", checked.check.rule.name, checked.check.address);
            checks += 1;
        }
        assert!(checks >= 4 * BLOCKS * THREADS as usize);
    }
}
