use crate::kit::*;
use doorbell::registers::COMPUTE_USER_DATA;
use doorbell::{Buffer, Event, Gpu, PipeStage, PrepareMode, Queue, Ring, Span, Submit, Tag};
use std::sync::mpsc;

const MARKER: u32 = 0x6875_0001;
const PACKETS: u64 = DATA + 0x1000;

/// Runs `test` on GPUs that tell each private packet's body and each interrupt's value. A packet with a header code
/// has the frontend store its first dword at `DATA + 0x100`.
fn everywhere(test: impl Fn(&Gpu, &dyn Fn() -> Vec<Vec<u32>>)) {
    for (backend, prepare) in
        backends().into_iter().flat_map(|it| [PrepareMode::Guest, PrepareMode::Serial].map(|mode| (it.clone(), mode)))
    {
        let (mut config, (sender, heard)) = (config(backend), mpsc::channel());
        config.settings.prepare = prepare;
        let gpu = Gpu::with_events(config, move |gpu, event| match event {
            Event::Private(packet) if packet.tag == Tag::HeaderCode(0x17) => {
                gpu.write(DATA + 0x100, &packet.words[1].to_le_bytes()).unwrap();
            }
            Event::Private(packet) => sender.send(packet.words[1..].to_vec()).unwrap(),
            Event::Interrupt(_, interrupt) => sender.send(vec![interrupt.value as u32]).unwrap(),
            _ => {}
        })
        .unwrap();
        load_code(&gpu);
        gpu.map(Span::new(DATA, 0x2000)).unwrap();
        test(&gpu, &|| heard.try_iter().collect());
    }
}

#[test]
fn tagged_nops_arrive_whole_and_in_order_with_the_other_events() {
    everywhere(|gpu, heard| {
        gpu.listen_for(Tag::FirstDword(MARKER), Some(PipeStage::Bottom)).unwrap();
        let mut packets = stream();
        packets.nop(0, &[MARKER, 5]).interrupt(DATA, 6).nop(0, &[7, MARKER]).nop(0, &[MARKER]);
        let expected = [vec![MARKER, 5], vec![6], vec![MARKER]];
        run(gpu, &packets);
        assert_eq!(heard(), expected);

        gpu.write(PACKETS, packets.bytes()).unwrap();
        let commands = [Buffer::guest(PACKETS, packets.words().len() as u32).into()];
        gpu.wait(gpu.submit(&Submit::new(Queue::GRAPHICS, &commands)).unwrap()).unwrap();
        assert_eq!(heard(), expected);

        gpu.listen_for(Tag::FirstDword(MARKER), None).unwrap();
        run(gpu, &packets);
        assert_eq!(heard(), [[6]]);
        assert!(gpu.listen_for(Tag::HeaderCode(64), None).is_err());
    });
}

#[test]
fn a_tagged_nop_may_straddle_the_end_of_a_ring() {
    everywhere(|gpu, heard| {
        gpu.listen_for(Tag::FirstDword(MARKER), Some(PipeStage::Top)).unwrap();
        gpu.map_ring(0, Some(Ring { base: PACKETS.into(), dwords: 8, read_pointer: DATA.into() })).unwrap();
        gpu.write(PACKETS, stream().nop(0, &[0; 6]).nop(0, &[MARKER, 1, 2]).bytes()).unwrap();
        gpu.wait(gpu.ring_doorbell(0, 7).unwrap().unwrap()).unwrap();
        gpu.write(PACKETS, bytemuck::cast_slice(&[MARKER, 8, 9])).unwrap();
        gpu.wait(gpu.ring_doorbell(0, 3).unwrap().unwrap()).unwrap();
        assert_eq!(heard(), [[MARKER, 8, 9]]);
    });
}

#[test]
fn later_packets_see_what_the_frontend_writes_at_the_top_of_the_pipe() {
    everywhere(|gpu, _| {
        gpu.listen_for(Tag::HeaderCode(0x17), Some(PipeStage::Top)).unwrap();
        let mut packets = stream();
        increment(&mut packets, DATA, 1);
        for target in [DATA + 4, DATA + 8] {
            packets.nop(0x17, &[target as u32]).load(COMPUTE_USER_DATA, 1, DATA + 0x100).dispatch([1, 1, 1]);
        }
        run(gpu, &packets);
        assert_eq!(gpu.read_value::<[u32; 4]>(DATA).unwrap(), [1, 1, 1, 0]);
    });
}
