//! Pointers that a program loads, into much more memory than it uses.

use cp::memory::Span;

use crate::images::kit::*;

const HEAP: u64 = 0x10_0000_0000;
const LOAD: &str = "global_load_dword v4, v[0:1], off";
const STORE: &str = "global_store_dword v[0:1], v2, off";
/// Each pointer leads to the next.
const CHASE: &str =
    "global_load_dwordx2 v[0:1], v[0:1], off; s_waitcnt vmcnt(0); global_load_dwordx2 v[0:1], v[0:1], off
    s_waitcnt vmcnt(0); global_load_dword v4, v[0:1], off; global_store_dword v[0:1], v2, off offset:4";

fn with_heap() -> Kit {
    let kit = Kit::new();
    kit.rig.memory().map(Span::new(HEAP, 12 << 30)).unwrap();
    kit
}

fn through(kit: &mut Kit, source: &str, pointer: u64, value: u32) -> u32 {
    let source = format!("s_waitcnt vmcnt(0); {source}; s_waitcnt vmcnt(0)");
    kit.try_probe(&source, &[], [pointer as u32, (pointer >> 32) as u32, value, 0]).unwrap()[0]
}

#[test]
fn pointers_into_12_gib_cost_the_pages_that_they_reach() {
    let mut kit = with_heap();
    let places = [HEAP + 8, HEAP + (5 << 30), HEAP + (12 << 30) - 8];
    kit.rig.write(places[0], &[places[1] as u32, (places[1] >> 32) as u32]).unwrap();
    kit.rig.write(places[1], &[places[2] as u32, (places[2] >> 32) as u32]).unwrap();
    kit.rig.write(places[2], &[77]).unwrap();
    assert_eq!([places[2], HEAP + (1 << 30)].map(|place| through(&mut kit, LOAD, place, 0)), [77, 0]);
    through(&mut kit, STORE, HEAP + (7 << 30), 5);
    assert_eq!(through(&mut kit, CHASE, places[0], 6), 77);
    assert_eq!([kit.word(HEAP + (7 << 30)), kit.word(places[2] + 4)], [5, 6]);
    assert!(kit.host.as_ref().unwrap().statistics().device_bytes < 512 << 20);
}

#[test]
fn a_pointer_converts_only_the_image_that_it_reaches() {
    let mut kit = with_heap();
    let [near, far] = [FIRST, SECOND].map(|address| Picture::new(address, R32_UINT, 128, 128));
    kit.paint(near, [1; 4]).paint(far, [2; 4]);
    let conversions = |kit: &Kit| {
        let counts = kit.host.as_ref().unwrap().image_statistics();
        (counts.loads, counts.stores)
    };
    kit.run().unwrap();
    let (loads, stores) = conversions(&kit);
    through(&mut kit, STORE, HEAP, 5);
    assert_eq!((kit.load(far, 3, 3)[0], conversions(&kit)), (2, (loads, stores)));
    let texel = kit.address_of(near, 9, 9);
    assert_eq!([0; 3].map(|_| through(&mut kit, LOAD, texel, 0)), [1; 3]);
    assert_eq!(conversions(&kit), (loads, stores + 1));
    through(&mut kit, STORE, texel, 9);
    assert_eq!([kit.load(near, 9, 9)[0], kit.load(near, 8, 9)[0], kit.load(far, 9, 9)[0]], [9, 1, 2]);
}
