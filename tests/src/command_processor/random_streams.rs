//! Random streams that rewrite their own and each other's descriptors, code, registers, predicates and packets.
//!
//! Each guest thread has an area of memory and two queues of its own, whose submissions it orders by
//! dependencies and labels. So there is one right result, whatever the threads do.

use super::*;
use cp::packet::Stream;
use cp::registers::COMPUTE_USER_DATA;
use cp::{Buffer, Compare, Observer, PacketRan, Queue, SubmissionId, Submit};
use fastrand::Rng;
use parking_lot::Mutex;
use std::ops::ControlFlow;

const THREADS: u32 = 3;
const SUBMISSIONS: u32 = 14;
const SEEDS: u64 = 12;

/// The parts of an area, by offset. All but the last two may be written by the GPU.
const DATA: u64 = 0;
const TABLES: u64 = 0x200;
const POINTERS: u64 = 0x280;
const FLAGS: u64 = 0x2a0;
const LABEL: u64 = 0x2c0;
const CALLED: u64 = 0x300;
const CODE: u64 = 0x400;
const SPARE_TABLES: u64 = 0x600;
const SPARE_CODE: u64 = 0x700;
const AREA: usize = 0xa00;

/// Two programs that compute, and one that copies.
type Programs = [Vec<u32>; 3];

struct Guest<'a> {
    rig: &'a Rig,
    programs: &'a Programs,
    base: u64,
    random: Rng,
    /// Whether it lets the queues run dry before each submission.
    is_patient: bool,
}

impl Guest<'_> {
    fn pick(&mut self, area: u64, count: u64, stride: u64) -> u64 {
        self.base + area + stride * self.random.u64(..count)
    }

    fn data(&mut self) -> u64 {
        self.pick(DATA, 96, 4)
    }

    /// An input and an output that do not overlap.
    fn table(&mut self) -> Vec<u32> {
        let mut halves = [DATA, DATA + 0x100].map(|half| buffer(self.pick(half, 48, 4), self.random.u32(8..=64)));
        self.random.shuffle(&mut halves);
        halves.concat()
    }

    fn write(&self, offset: u64, words: &[u32]) {
        self.rig.write(self.base + offset, words).unwrap();
    }

    fn fill_area(&mut self) {
        let data: Vec<u32> = (0..128).map(|_| self.random.u32(..)).collect();
        self.write(DATA, &data);
        for n in 0..4 {
            for tables in [TABLES, SPARE_TABLES] {
                let table = self.table();
                self.write(tables + 32 * n, &table);
            }
            self.write(POINTERS + 8 * n, &[(self.base + TABLES + 32 * n) as u32, 0]);
        }
        for (n, program) in (0..).zip(self.programs) {
            self.write(SPARE_CODE + 0x100 * n, program);
            self.write(CODE + 0x100 * (n % 2), program);
        }
        let target = self.data();
        self.write(CALLED, self.rig.stream().write(target, &[1]).words());
    }

    /// Has a dispatch copy `bytes`, so that no preparation can tell the result.
    fn copy_by_dispatch(&mut self, stream: &mut Stream, to: u64, from: u64, bytes: u32) {
        let table = self.base + LABEL + 0x20;
        stream.write(table, [buffer(from, bytes), buffer(to, bytes)].as_flattened());
        stream.compute_program(self.base + SPARE_CODE + 0x200, [4, 1, 1], &[table as u32, 0, 0]);
        stream.dispatch([bytes.div_ceil(16), 1, 1]);
        self.bind(stream);
    }

    fn bind(&mut self, stream: &mut Stream) {
        let user_data = [self.pick(TABLES, 4, 32) as u32, 0, self.random.u32(..)];
        stream.compute_program(self.pick(CODE, 2, 0x100), [4, 1, 1], &user_data);
    }

    /// Overwrites something that preparations read, in one of the ways that a stream can.
    fn overwrite(&mut self, stream: &mut Stream) {
        let (to, from, bytes) = match self.random.u8(..5) {
            0 => (self.pick(TABLES, 4, 32), self.pick(SPARE_TABLES, 4, 32), 32),
            1 => (self.pick(CODE, 2, 0x100), self.pick(SPARE_CODE, 3, 0x100), 64),
            2 => (self.base + CALLED + 16, self.data(), 4),
            3 => (self.base + POINTERS, self.pick(POINTERS + 8, 3, 8), 8),
            _ => (self.pick(FLAGS, 4, 8), if self.random.bool() { self.data() } else { self.base + POINTERS + 4 }, 4),
        };
        if self.random.bool() {
            stream.copy(to, from, bytes);
        } else {
            self.copy_by_dispatch(stream, to, from, bytes);
        }
    }

    fn packet(&mut self, stream: &mut Stream) {
        let (data, value, groups) = (self.data(), self.random.u32(..), [self.random.u32(1..5), 1, 1]);
        let flag = self.pick(FLAGS, 4, 8);
        match self.random.u8(..14) {
            0 => stream.write(data, &[value]),
            1 => stream.copy(data + 1, self.data() + 2, self.random.u32(..40)),
            2 => stream.write(self.pick(TABLES, 4, 32), &self.table()),
            3 => stream.label(flag, value % 2),
            4 => stream.load(COMPUTE_USER_DATA, 2, self.pick(POINTERS, 4, 8)),
            5 => stream.load(COMPUTE_USER_DATA.at(2), 1, data),
            6 => stream.only_if(flag, self.rig.stream().fill(data, value, 12).set(COMPUTE_USER_DATA.at(2), &[value])),
            7 => stream.predicate(Some(flag)).dispatch(groups).predicated().predicate(None),
            8 => stream.call(self.base + CALLED, 5),
            9 | 10 => {
                self.overwrite(stream);
                stream
            }
            _ => stream.dispatch(groups),
        };
    }

    fn run(mut self, queues: [Queue; 2]) {
        self.fill_area();
        let (label, gate) = (self.base + LABEL, self.base + LABEL + 4);
        let mut last: Option<SubmissionId> = None;
        let mut held = false;
        for n in 0..SUBMISSIONS {
            let mut stream = self.rig.stream();
            let by_label = self.random.bool();
            if by_label {
                stream.wait(label, Compare::GreaterOrEqual, n);
            }
            if !held && self.random.u8(..5) == 0 {
                stream.wait(gate, Compare::Greater, n);
                held = true;
            }
            if n < 2 {
                self.bind(&mut stream);
            }
            (0..self.random.u8(1..6)).for_each(|_| self.packet(&mut stream));
            let queue = queues[if n < 2 { n as usize } else { self.random.usize(..2) }];
            let commands = [Buffer::Host(stream.label(label, n + 1).words()).into()];
            if self.is_patient {
                self.rig.settle().unwrap();
            }
            let after = last.filter(|_| !by_label);
            last = self.rig.submit(&Submit { after: after.as_slice(), ..Submit::new(queue, &commands) }).ok();
            if held && self.random.bool() {
                self.write(LABEL + 4, &[n + 1]);
                held = false;
            }
        }
        self.write(LABEL + 4, &[SUBMISSIONS]);
        self.rig.wait(last.unwrap(), None).unwrap();
    }
}

fn area(thread: u32) -> u64 {
    MAPPED.start.get() + 0x1000 * u64::from(thread)
}

/// Runs a seed's streams, and gives every area.
fn run(rig: &Rig, programs: &Programs, seed: u64, threads: u32) -> Vec<[u8; AREA]> {
    std::thread::scope(|scope| {
        for thread in 0..threads {
            let guest = Guest {
                rig,
                programs,
                base: area(thread),
                random: Rng::with_seed(seed * 16 + u64::from(thread)),
                is_patient: threads == 1,
            };
            scope.spawn(move || guest.run([Queue::Graphics(thread), Queue::Compute(thread)]));
        }
    });
    assert_eq!(rig.statistics().faults, 0);
    (0..threads).map(|thread| rig.memory().read_value(area(thread).into()).unwrap()).collect()
}

fn programs() -> Programs {
    ["v_add_nc_u32 v1, s2, v1", "v_xor_b32 v1, s2, v1", "s_nop 0"].map(map_program)
}

#[test]
fn random_streams_on_several_queues_and_threads_leave_the_same_memory_in_every_mode() {
    let programs = programs();
    let mut conflicts = 0;
    for seed in 0..SEEDS {
        let [guest, processor, serial] = MODES.map(|mode| {
            let rig = rig(mode);
            let areas = run(&rig, &programs, seed, THREADS);
            conflicts += rig.statistics().conflicts;
            areas
        });
        assert!(guest == serial && processor == serial, "seed {seed}");
    }
    assert!(conflicts > SEEDS, "the streams must depend on each other");
}

#[test]
fn random_streams_leave_the_same_memory_in_slices_of_one_operation() {
    let programs = programs();
    for (seed, threads) in (0..4 * SEEDS).zip([1, THREADS].into_iter().cycle()) {
        let sliced = rig(MODES[0]);
        sliced.slice_after(1);
        assert!(run(&sliced, &programs, seed, threads) == run(&rig(MODES[2]), &programs, seed, threads), "seed {seed}");
    }
}

#[test]
fn with_overlap_detection_off_random_streams_leave_other_memory() {
    let programs = programs();
    let differs = |seed| {
        let blind = rig(MODES[0]);
        blind.switch_overlap_detection_off();
        run(&blind, &programs, seed, THREADS) != run(&rig(MODES[2]), &programs, seed, THREADS)
    };
    assert!((0..SEEDS).any(differs));
}

/// Compares memory before and after each packet.
struct Audit {
    memory: Arc<Memory>,
    before: Mutex<Option<[u8; AREA]>>,
    /// Each byte that changed, and whether a span of its packet held it.
    changes: Mutex<Vec<(u64, bool)>>,
}

impl Observer for Audit {
    fn packet(&self, packet: &PacketRan<'_>) -> ControlFlow<()> {
        let now: [u8; AREA] = self.memory.read_value(area(0).into()).unwrap();
        let before = self.before.lock().replace(now).unwrap_or(now);
        let by_cpu = LABEL + 4..LABEL + 8;
        let changed = (0..AREA as u64).filter(|at| before[*at as usize] != now[*at as usize] && !by_cpu.contains(at));
        let is_held = |at| packet.writes.iter().any(|written| written.span.covers(Span::new(area(0) + at, 1)));
        self.changes.lock().extend(changed.map(|at| (at, is_held(at))));
        ControlFlow::Continue(())
    }
}

#[test]
fn every_byte_that_the_cpu_backend_writes_lies_in_a_span_of_its_packet() {
    let programs = programs();
    for seed in 0..SEEDS {
        let setup = setup(MODES[seed as usize % MODES.len()]);
        let audit =
            Arc::new(Audit { memory: setup.memory.clone(), before: Mutex::default(), changes: Mutex::default() });
        run(&Rig::with(Setup { observer: Some(audit.clone()), ..setup }).unwrap(), &programs, seed, 1);
        let changes = audit.changes.lock();
        assert!(changes.len() > 100);
        assert_eq!(changes.iter().find(|(_, is_held)| !is_held), None, "seed {seed}");
    }
}
