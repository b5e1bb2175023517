// How the tessellator cuts a line from 0 to 1, and how it joins two such lines. Numbers are 16.16 fixed point.

const ONE = 0x10000u;
const HALF = 0x8000u;

// A tessellation factor, clamped and rounded, with this bit if its number of segments is odd.
const ODD = 0x80000000u;

// Half the factor, raised so that an odd cut's middle segment counts whole in each half.
fn halved(factor: u32) -> u32 {
    let half = ((factor & ~ODD) + 1) / 2;
    return half + select(0, HALF, factor >= ODD || half == HALF);
}

fn segments(factor: u32) -> u32 {
    return 2 * ((halved(factor) + ONE - 1) >> 16) - (factor >> 31);
}

// No quotient is near enough to a half for a host's division to round it the other way.
fn reciprocal(whole: u32) -> u32 {
    return u32(f32(ONE) / f32(max(whole, 1)) + 0.5);
}

// Where a point lies. A fractional factor blends the cuts of the two whole factors around it: in the
// coarser, one point of each half coincides with its neighbour. The halves mirror each other.
fn place(factor: u32, point: u32) -> u32 {
    let odd = factor >> 31;
    let count = segments(factor);
    let near = min(point, count - point);
    if 2 * near == count {
        return HALF;
    }
    let half = halved(factor);
    let fraction = half % ONE;
    let whole = half >> 16;
    // Segments split in the order of a ruler's marks: each gap of one size before any of the next.
    let rank = whole - odd;
    let split = select(2 * (rank - (1u << (firstLeadingBit(rank) & 31))) + 1, 0, rank == 0);
    let coarse = (near - u32(fraction != 0 && near > split)) * reciprocal(2 * whole - odd);
    let fine = near * reciprocal(count);
    let blend = (coarse * (ONE - fraction) + fine * fraction + HALF) >> 16;
    return select(blend, ONE - blend, near != point);
}

// Of the 32 marks along half a ruler, the first `count` in the order in which segments split.
fn marks(count: u32) -> u32 {
    var levels = array(0xaaaaaaaau, 0x44444444u, 0x10101010u, 0x01000100u, 0x00010000u);
    var taken = u32(count > 0);
    for (var level = 0u; level < 5; level++) {
        let earlier = 16u >> level;
        taken |= extractBits(levels[level], 0, min((max(count, earlier) - earlier) << (level + 1), 32));
    }
    return taken;
}

// Each triangle between two rows of points takes a step along the outer row or the inner. The
// functions below say how many of the first `triangles` step along the outer.

// An edge with `outer` segments against the first ring of an inside with `inside`. Both step at their
// own marks, the inner row first, so that a growing factor moves no other triangle.
fn transition_steps(outer: u32, inside: u32, triangles: u32) -> u32 {
    let outer_marks = marks(outer / 2);
    let inner_marks = marks(inside / 2) & ~1u;
    let all = outer + inside - 2;
    let from_end = min(triangles, all - triangles);
    var mark = 0u;
    for (var stride = 16u; stride > 0; stride /= 2) {
        let below = (1u << (mark + stride)) - 1;
        mark += select(0, stride, countOneBits(outer_marks & below) + countOneBits(inner_marks & below) <= from_end);
    }
    let below = (1u << mark) - 1;
    let passed = countOneBits(outer_marks & below);
    let more = from_end > passed + countOneBits(inner_marks & (2 * below + 1));
    let steps = min(passed + u32(more), outer / 2);
    return select(steps, outer - steps, from_end != triangles);
}

// A ring's side against the next ring's, of `inner` segments. Diagonals lean toward the nearer corner.
fn ring_steps(inner: u32, triangles: u32) -> u32 {
    return (triangles + 1 + u32(triangles > (inner + 1) / 2 * 2 + 1)) / 2;
}

// The row of quads that an odd factor leaves in the middle. One of them may lean the other way.
fn middle_steps(reversed_quad: u32, triangles: u32) -> u32 {
    return (triangles + u32(triangles / 2 != reversed_quad)) / 2;
}
