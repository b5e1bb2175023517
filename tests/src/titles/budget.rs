//! Working sets that are larger than the budget.

use cp::Generation;
use cp::memory::Span;

use crate::images::kit::*;

const HEAP: u64 = 0x1_0000_0000;
const BUDGET: u64 = 32 << 20;

#[test]
fn targets_and_buffers_past_the_budget_keep_what_was_written_to_them() {
    let mut kit = Kit::on_host(Generation::Gfx10_3, |options| options.memory_budget = BUDGET);
    kit.rig.memory().map(Span::new(HEAP, 256 << 20)).unwrap();
    let picture = |number: u32| Picture::new(HEAP + (8 << 20) * u64::from(number), RGBA32_UINT, 512, 256);
    let buffer = |number: u32| picture(number).address + (4 << 20);
    for number in 0..24 {
        kit.paint(picture(number), [number; 4]);
        kit.stream.fill(buffer(number), 100 + number, 1 << 20);
    }
    for number in 0..24 {
        assert_eq!([kit.load(picture(number), 511, 255)[3], kit.word(buffer(number) + 4096)], [number, 100 + number]);
    }
    assert!(kit.host.as_ref().unwrap().statistics().evictions > 0);
}
