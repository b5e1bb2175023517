//! Packets that save, restore and change registers, and the rarer ones that read memory for a value.

use super::*;
use cp::packet::*;
use cp::registers::{CB_BLEND_RED, VGT_INDEX_TYPE};

const CONTEXT: u64 = 1 << 1;

fn control(stream: &mut Stream, load: u64, shadow: u64) {
    use CONTEXT_CONTROL::*;
    stream.packet(Kind::CONTEXT_CONTROL, &[(LOAD, load), (UPDATE_LOAD, 1), (SHADOW, shadow), (UPDATE_SHADOW, 1)], &[]);
}

/// Loads CB_BLEND_RED from an image of the context at `DATA`.
fn load_red(stream: &mut Stream) {
    stream.raw(&[Header::new(Kind::LOAD_CONTEXT_REG.opcode(), 4).0, DATA as u32, 0, 0x105, 1]);
}

#[test]
fn shadowed_registers_go_to_their_image_and_come_back_from_it() {
    on_rdna(|gpu| {
        let (red, mut stream) = (DATA + 4 * 0x105, gpu.stream());
        gpu.write(red, &[3]).unwrap();
        control(&mut stream, 0, CONTEXT);
        load_red(&mut stream);
        gpu.run(&stream).unwrap();
        assert_eq!(gpu.register(CB_BLEND_RED), 0, "loads are off");

        let mut stream = gpu.stream();
        stream.set(CB_BLEND_RED, &[7, 8]);
        control(&mut stream, CONTEXT, 0);
        stream.set(CB_BLEND_RED, &[9]);
        load_red(&mut stream);
        gpu.run(&stream).unwrap();
        assert_eq!((gpu.dwords(red), gpu.register(CB_BLEND_RED)), ([7, 8], 7));
    });
}

#[test]
fn a_pushed_context_comes_back_and_masks_change_any_register() {
    on_rdna(|gpu| {
        let mut stream = gpu.stream();
        stream.set(CB_BLEND_RED, &[0x35]).packet(Kind::CONTEXT_PUSH, &[], &[]);
        stream.set(CB_BLEND_RED, &[1]).packet(Kind::CONTEXT_POP, &[], &[]);
        let fields = [(REG_RMW::REGISTER, CB_BLEND_RED.index().into()), (REG_RMW::AND, 0xf), (REG_RMW::OR, 0x80)];
        gpu.run(stream.packet(Kind::REG_RMW, &fields, &[])).unwrap();
        assert_eq!(gpu.register(CB_BLEND_RED), 0x85);
    });
}

#[test]
fn packets_that_change_nothing_a_title_sees_cost_it_no_label() {
    in_each_mode(Generation::Gfx7, |gpu| {
        let mut stream = gpu.stream();
        stream.packet(Kind::SET_QUEUE_REG, &[(SET_QUEUE_REG::OFFSET, 0xb)], &[1]);
        stream.packet(Kind::GET_LOD_STATS, &[(GET_LOD_STATS::BYTES, 0x840), (GET_LOD_STATS::ADDRESS, DATA)], &[]);
        gpu.run(stream.label(LABEL, 1)).unwrap();
        assert_eq!(gpu.dwords(LABEL), [1]);
    });
}

#[test]
fn an_index_buffer_can_be_described_in_memory() {
    on_rdna(|gpu| {
        use INDEX_ATTRIBUTES_INDIRECT::*;
        gpu.write(DATA + 32, &[RESULT as u32, 0, 6, 1]).unwrap();
        gpu.run(gpu.stream().packet(Kind::INDEX_ATTRIBUTES_INDIRECT, &[(ADDRESS, DATA), (ENTRY, 2)], &[])).unwrap();
        assert_eq!(gpu.register(VGT_INDEX_TYPE), 1);
    });
}

#[test]
fn an_occlusion_query_is_summed_over_the_backends_that_wrote_it() {
    on_rdna(|gpu| {
        use OCCLUSION_QUERY::*;
        const WRITTEN: u32 = 1 << 31;
        gpu.write(DATA, &[1, WRITTEN, 5, WRITTEN, 0, WRITTEN, 9, 0, 10, WRITTEN, 30, WRITTEN]).unwrap();
        gpu.write(RESULT, &[100]).unwrap();
        gpu.run(gpu.stream().packet(Kind::OCCLUSION_QUERY, &[(QUERY, DATA), (SUM, RESULT)], &[])).unwrap();
        assert_eq!(gpu.dwords(RESULT), [124, 0]);
    });
}

#[test]
fn a_dma_may_stay_at_one_dword_of_either_end() {
    on_rdna(|gpu| {
        use DMA_DATA::*;
        gpu.write(DATA, &[1, 2, 3, 4, 5]).unwrap();
        let mut stream = gpu.stream();
        for (to, addressing) in [(RESULT, 4), (RESULT + 24, 8)] {
            stream.packet(
                Kind::DMA_DATA,
                &[(SOURCE, DATA), (DESTINATION, to), (BYTES, 20), (ADDRESSING, addressing)],
                &[],
            );
        }
        gpu.run(&stream).unwrap();
        assert_eq!(gpu.dwords(RESULT), [1, 1, 1, 1, 1, 0, 5, 0]);
    });
}

#[test]
fn atomics_compare_floats_as_numbers() {
    on_rdna(|gpu| {
        use ATOMIC_MEM::*;
        let (least, greatest) = (2, 3);
        gpu.write(DATA, &[(-1f32).to_bits(); 2]).unwrap();
        let mut stream = gpu.stream();
        for (address, operation) in [(DATA, least), (DATA + 4, greatest)] {
            let fields = [(OPERATION, operation), (ADDRESS, address), (SOURCE, (-2f32).to_bits().into())];
            stream.packet(Kind::ATOMIC_MEM, &fields, &[]);
        }
        gpu.run(&stream).unwrap();
        assert_eq!(gpu.dwords(DATA), [-2f32, -1.0].map(f32::to_bits));
    });
}

#[test]
fn a_change_to_an_unknown_register_is_counted() {
    on_rdna(|gpu| {
        let mut stream = gpu.stream();
        gpu.run(stream.set(Register::new(0xa3f0), &[1]).set(CB_BLEND_RED, &[1])).unwrap();
        assert_eq!(gpu.statistics().unknown_registers, 1);
    });
}
