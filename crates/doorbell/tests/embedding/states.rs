use crate::kit::*;
use doorbell::capture::{Reader, Record};
use doorbell::packet::{self, Kind as Packet, Stream};
use doorbell::registers::{COMPUTE_USER_DATA, Register};
use doorbell::{BackendChoice, Buffer, Commands, Compare, Event, Flip, Generation, Gpu, Guest, Queue, Ring, Span};
use doorbell::{SubmissionId, Submit};

const LABEL: u64 = DATA + 0x1000;

/// A state with a queue blocked in mid-stream, whose next dispatch needs the registers that were set before.
fn saved(backend: BackendChoice) -> Vec<u8> {
    let gpu = gpu(backend);
    gpu.map(Span::new(DATA, 0x2000)).unwrap();
    submit(
        &gpu,
        Queue::GRAPHICS,
        increment(&mut stream(), DATA, 64).wait(LABEL, Compare::Equal, 1).dispatch([1, 1, 1]),
    );
    submit(&gpu, Queue::GRAPHICS, stream().set(COMPUTE_USER_DATA, &[DATA as u32 + 4]).dispatch([1, 1, 1]));
    gpu.settle().unwrap();
    let mut file = Vec::new();
    gpu.save_state(&mut file).unwrap();
    file
}

fn finish(file: &[u8], backend: BackendChoice) -> [u32; 2] {
    let gpu = Gpu::restore(config(backend), file, |_, _| ()).unwrap();
    gpu.resume();
    assert_eq!(gpu.settle().unwrap()[0].submission, SubmissionId(0));
    gpu.write(LABEL, &1u32.to_le_bytes()).unwrap();
    gpu.wait(SubmissionId(1)).unwrap();
    gpu.read_value(DATA).unwrap()
}

#[test]
fn a_state_saved_with_a_queue_blocked_goes_on_where_it_stopped_on_either_backend() {
    for (from, to) in backends().into_iter().zip(backends().into_iter().rev()) {
        assert_eq!(finish(&saved(from), to), [2, 3]);
    }
}

/// The file is what `saved` wrote in the first release. It is never to be made again.
#[test]
fn a_state_of_version_1_from_another_process_opens() {
    assert_eq!(finish(include_bytes!("version_1.state"), BackendChoice::Cpu), [2, 3]);
}

#[test]
fn a_state_that_is_cut_short_is_refused() {
    let file = saved(BackendChoice::Cpu);
    let refusal = Gpu::restore(config(BackendChoice::Cpu), &file[..file.len() - 2], |_, _| ()).err().unwrap();
    assert!(refusal.to_string().contains("cut short"), "{refusal}");
}

/// The places in the memory of [`console_state`].
mod console {
    use super::DATA;
    pub const GO: u64 = DATA;
    pub const SEMAPHORE: u64 = DATA + 8;
    pub const LOCK: u64 = DATA + 16;
    pub const ZERO: u64 = DATA + 24;
    pub const FLIP_LABEL: u64 = DATA + 32;
    pub const READ_POINTER: u64 = DATA + 40;
    pub const RESULTS: u64 = DATA + 0x100;
    pub const INNER: u64 = DATA + 0x400;
    pub const RING: u64 = DATA + 0x800;
    pub const ALIAS: u64 = 0x40_0000;
}

const FLIP: Flip = Flip { port: 1, buffer: 2, mode: 3, argument: 1 << 40, label: None };

fn ps4() -> Stream {
    Stream::new(Generation::Gfx7)
}

/// A ring's packets. The second is cut in two by the first doorbell.
fn ring_packets() -> Stream {
    use packet::MEM_SEMAPHORE_GFX7::*;
    let mut ring = ps4();
    ring.packet(Packet::MEM_SEMAPHORE_GFX7, &[(ADDRESS, console::SEMAPHORE), (SELECT, 7)], &[]);
    ring.write(console::RESULTS + 32, &[18]);
    ring
}

/// A PS4 with every kind of wait, register and unfinished work.
fn console_state() -> Vec<u8> {
    use console::*;
    use packet::{ATOMIC_MEM, CLEAR_STATE, COPY_DATA, DMA_DATA, DUMP_CONST_RAM, WRITE_CONST_RAM};
    let mut config = config(BackendChoice::Cpu);
    config.guest = Guest::new(Generation::Gfx7);
    let gpu = Gpu::new(config).unwrap();
    gpu.map(Span::new(DATA, 0x1000)).unwrap();
    gpu.map_alias(Span::new(ALIAS, 0x1000), DATA).unwrap();
    let [config, context, uconfig] = [0x2280, 0xa00b, 0xc24c].map(Register::new);
    let show = |stream: &mut Stream, register: Register, result: u64| {
        use COPY_DATA::*;
        let fields = [(DST_SEL, 5), (SOURCE, register.index().into()), (DESTINATION, RESULTS + 4 * result)];
        stream.packet(Packet::COPY_DATA, &fields, &[]);
    };

    let mut inner = ps4();
    inner.wait(GO, Compare::GreaterOrEqual, 1).write(RESULTS, &[10]);
    gpu.write(INNER, inner.bytes()).unwrap();
    let mut draw = ps4();
    let to_gds = [(DMA_DATA::SRC_SEL, 2), (DMA_DATA::DST_SEL, 1), (DMA_DATA::SOURCE, 16), (DMA_DATA::BYTES, 4)];
    draw.packet(Packet::DMA_DATA, &to_gds, &[]).timestamp(RESULTS + 64);
    draw.set(config, &[11]).set(COMPUTE_USER_DATA, &[12]).set(uconfig, &[13]).set(context, &[15]);
    draw.packet(Packet::CLEAR_STATE, &[(CLEAR_STATE::COMMAND, 1)], &[]).set(context, &[14]);
    draw.predicate(Some(ZERO)).call(INNER, inner.words().len() as u32).write(RESULTS, &[99]).predicated();
    [config, COMPUTE_USER_DATA, uconfig, context].into_iter().zip(1..).for_each(|(from, to)| show(&mut draw, from, to));
    show(draw.packet(Packet::CLEAR_STATE, &[(CLEAR_STATE::COMMAND, 2)], &[]), context, 5);
    let from_gds = [(DMA_DATA::SRC_SEL, 1), (DMA_DATA::DESTINATION, RESULTS + 24), (DMA_DATA::BYTES, 4)];
    draw.packet(Packet::DMA_DATA, &from_gds, &[]).timestamp(RESULTS + 72);
    let mut constant = ps4();
    constant.packet(Packet::WRITE_CONST_RAM, &[(WRITE_CONST_RAM::OFFSET, 0xbffc)], &[17]);
    constant.packet(Packet::INCREMENT_CE_COUNTER, &[], &[]);
    let dump = [(DUMP_CONST_RAM::OFFSET, 0xbffc), (DUMP_CONST_RAM::DWORDS, 1), (DUMP_CONST_RAM::ADDRESS, RESULTS + 28)];
    constant.packet(Packet::DUMP_CONST_RAM, &dump, &[]);
    let commands = [Commands { draw: Buffer::Host(draw.words()), constant: Some(Buffer::Host(constant.words())) }];
    let flip = Some(Flip { label: Some(FLIP_LABEL.into()), ..FLIP });
    let first = gpu.submit(&Submit { flip, ..Submit::new(Queue::GRAPHICS, &commands) }).unwrap();
    gpu.end_frame().unwrap();
    let mut after_reset = ps4();
    show(after_reset.write(RESULTS + 44, &[99]), uconfig, 11);
    submit(&gpu, Queue::GRAPHICS, &after_reset);

    gpu.write(RING, ring_packets().bytes()).unwrap();
    gpu.map_ring(9, Some(Ring { base: RING.into(), dwords: 64, read_pointer: READ_POINTER.into() })).unwrap();
    gpu.ring_doorbell(9, 5).unwrap();
    let swap = [(ATOMIC_MEM::OPERATION, 8), (ATOMIC_MEM::COMMAND, 1), (ATOMIC_MEM::ADDRESS, LOCK)];
    let swap = [&swap[..], &[(ATOMIC_MEM::SOURCE, 19), (ATOMIC_MEM::COMPARE, 1)]].concat();
    submit(&gpu, Queue::Compute(1), ps4().packet(Packet::ATOMIC_MEM, &swap, &[]).copy(RESULTS + 36, LOCK, 4));
    let copy = ps4().copy(RESULTS + 40, RESULTS, 4).clone();
    gpu.submit(&Submit { after: &[first], ..Submit::new(Queue::Compute(2), &[Buffer::Host(copy.words()).into()]) })
        .unwrap();
    assert_eq!(gpu.settle().unwrap().len(), 4);
    let mut file = Vec::new();
    gpu.save_state(&mut file).unwrap();
    file
}

fn finish_console_state(file: &[u8]) {
    use console::*;
    let (sender, heard) = std::sync::mpsc::channel();
    let gpu = Gpu::restore(config(BackendChoice::Cpu), file, move |_, event| drop(sender.send(event))).unwrap();
    gpu.resume();
    assert_eq!(gpu.settle().unwrap().len(), 4);
    for label in [GO, SEMAPHORE, LOCK] {
        gpu.write(label - DATA + ALIAS, &1u32.to_le_bytes()).unwrap();
    }
    assert_eq!(gpu.ring_doorbell(9, ring_packets().words().len() as u32).unwrap(), Some(SubmissionId(6)));
    assert_eq!(gpu.settle().unwrap(), []);
    assert_eq!(gpu.read_value::<[u32; 12]>(RESULTS).unwrap(), [10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 10, 0]);
    let [before, after] = gpu.read_value::<[u64; 2]>(RESULTS + 64).unwrap();
    assert!(0 < before && before < after);
    assert_eq!([SEMAPHORE, FLIP_LABEL, READ_POINTER].map(|at| gpu.read_value::<u32>(at).unwrap()), [0, 1, 8]);
    let told: Vec<_> = heard.try_iter().filter(|event| !matches!(event, Event::Finished(_) | Event::Idle)).collect();
    assert_eq!(told, [Event::Flip(Flip { label: Some(FLIP_LABEL.into()), ..FLIP })]);
}

#[test]
fn a_state_keeps_rings_gds_constant_ram_pushed_registers_and_every_kind_of_wait() {
    finish_console_state(&console_state());
}

/// The file is what `console_state` wrote in the first release. It is never to be made again.
#[test]
fn a_consoles_state_of_version_1_opens_whole_and_saves_as_it_was() {
    let file = &include_bytes!("version_1_console.state")[..];
    finish_console_state(file);
    let mut again = Vec::new();
    Gpu::restore(config(BackendChoice::Cpu), file, |_, _| ()).unwrap().save_state(&mut again).unwrap();
    finish_console_state(&again);
    let state = |file| Reader::new(file).unwrap().next().unwrap().unwrap();
    assert!(matches!(state(file), Record::State(_)) && state(file) == state(&again));
}
