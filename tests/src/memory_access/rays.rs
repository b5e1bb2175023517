//! One ray against one node.

use super::kernel::*;

const NONE: u32 = u32::MAX;
const SORTED: u32 = 1 << 31;
const BARYCENTRIC: u32 = 1 << 24;
const MISS: [u32; 4] = [0x7f80_0000, 0x3f80_0000, 0, 0];

fn bits(numbers: &[f32]) -> Vec<u32> {
    numbers.iter().map(|number| number.to_bits()).collect()
}

fn halves(numbers: &[f32]) -> Vec<u32> {
    let half = |number: f32| u32::from(half::f16::from_f32(number).to_bits());
    numbers.chunks(2).map(|pair| half(pair[0]) | half(pair[1]) << 16).collect()
}

/// Sends a ray of length 10 from (0.25, 0.5, 0) along z at `pointer`. `node` is the second of four.
fn cast(flags: [u32; 2], pointer: u32, node: &[u32], a16: bool) -> [u32; 4] {
    let tree = [(DATA >> 8) as u32, flags[0], 3, 8 << 28 | flags[1]];
    let directions = [0.0, 0.0, 1.0, f32::INFINITY, f32::INFINITY, 1.0];
    let pointer = if a16 { vec![pointer] } else { vec![pointer, 0] };
    let operands = [pointer, bits(&[10.0, 0.25, 0.5, 0.0]), if a16 { halves(&directions) } else { bits(&directions) }];
    let moves = (10..).zip(operands.concat()).map(|(n, word)| format!("v_mov_b32 v{n}, {word:#x}\n"));
    let instruction = match a16 {
        true => "image_bvh_intersect_ray v[1:4], v[10:17], s[0:3] a16",
        false => "image_bvh64_intersect_ray v[1:4], v[10:21], s[0:3]",
    };
    Kernel::new(&tree, moves.collect::<String>() + instruction).with(64, node).results()[0]
}

#[test]
fn boxes_that_the_ray_enters_come_back_nearest_first_if_asked() {
    let slab = |x: f32, z: f32| [x, 0.0, z, 1.0, 1.0, z + 1.0];
    let bounds = [slab(0.0, 6.0), slab(f32::NAN, 1.0), slab(0.25, 2.0), slab(0.0, 11.0)].concat();
    for (kind, bounds, a16) in [(5, bits(&bounds), false), (4, halves(&bounds), true)] {
        let node = [vec![100, 101, 102, 103], bounds].concat();
        assert_eq!(cast([SORTED, 0], 8 | kind, &node, a16), [102, 100, NONE, NONE]);
        assert_eq!(cast([0, 0], 8 | kind, &node, a16), [100, NONE, 102, NONE]);
    }
}

#[test]
fn a_triangle_gives_its_distance_with_barycentrics_or_with_its_id() {
    let mut node = bits(&[0.0, 0.0, 4.0, 1.0, 0.0, 4.0, 0.0, 1.0, 4.0, 1.0, 1.0, 4.0, 0.0, 0.0, 0.0]);
    node.push(0x0909);
    let [distance, total, i, j] = cast([0, BARYCENTRIC], 8, &node, false).map(f32::from_bits);
    assert_eq!([distance / total, i / total, j / total], [4.0, 0.25, 0.5]);
    assert_eq!(cast([0, 0], 8, &node, true)[2..], [0x0909, 1]);
    assert_eq!(cast([0, BARYCENTRIC], 9, &node, false), MISS, "the node's second triangle lies beside the ray");
}

#[test]
fn a_node_outside_the_descriptor_or_of_the_drivers_own_type_is_a_miss() {
    assert_eq!(cast([0, BARYCENTRIC], 4 << 3, &[], false), MISS);
    assert_eq!(cast([0, 0], 4 << 3 | 5, &[], false), [NONE; 4]);
    assert_eq!(cast([0, 0], 8 | 6, &[], false), [NONE; 4]);
}
