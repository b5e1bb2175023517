// A tessellated patch, as a sequence of steps that each give one point, so that any step can be worked out alone.
//
// Triangles come in strips, one between each ring of points and the next and one across the middle. A
// strip's first two steps give a point of its outer and its inner row; each later step moves along one
// row and completes a triangle. An isoline's first step completes nothing. As points, every step is one.

const ISOLINE = 0u;
const TRIANGLE = 1u;
const QUAD = 2u;

const FRACTIONAL_ODD = 2u;
const FRACTIONAL_EVEN = 3u;

struct Mode {
    domain: u32,
    partitioning: u32,
    // The vertices of an output primitive.
    corners: u32,
    counterclockwise: u32,
    // The bits of the floats that bound each factor.
    least: u32,
    greatest: u32,
}

struct Patch {
    // The factors of the edges. An isoline's are its detail and its density.
    edges: vec4u,
    // Those of the inside, along u and v.
    inside: vec2u,
    // Where its steps start among those of its hull group, and how many it has.
    first_step: u32,
    steps: u32,
    // The same for its primitives.
    first_primitive: u32,
    primitives: u32,
}

// Factors are compared as bits, since hosts may flush denormals and lose NaNs.
fn is_positive(bits: u32) -> bool {
    return bits - 1 < 0x7f800000;
}

fn round_factor(mode: Mode, partitioning: u32, bits: u32) -> u32 {
    let bounded = min(max(select(0, bits, is_positive(bits)), mode.least), mode.greatest);
    let least = select(1.0, 2.0, partitioning == FRACTIONAL_EVEN);
    let greatest = select(64.0, 63.0, partitioning == FRACTIONAL_ODD);
    let factor = bitcast<f32>(clamp(bounded, bitcast<u32>(least), bitcast<u32>(greatest)));
    if partitioning < FRACTIONAL_ODD {
        let whole = u32(ceil(factor));
        return whole * ONE | (whole << 31);
    }
    // Adding 128 rounds to 16 fractional bits, ties to even.
    return (bitcast<u32>(factor + 128.0) & 0x7fffff) | select(0, ODD, partitioning == FRACTIONAL_ODD);
}

// The patch whose factors have these bits. Its place in its hull group is left for the caller.
fn make_patch(mode: Mode, edges: vec4u, inside: vec2u) -> Patch {
    const UNCUT = ONE | ODD;
    var made = Patch(vec4u(UNCUT), vec2u(UNCUT), 0, 0, 0, 0);
    for (var edge = 0u; edge < mode.domain + 2; edge++) {
        if !is_positive(edges[edge]) {
            return made;
        }
        let is_density = mode.domain == ISOLINE && edge == 1;
        made.edges[edge] = round_factor(mode, select(mode.partitioning, 0, is_density), edges[edge]);
    }
    if mode.domain == ISOLINE {
        made.steps = segments(made.edges.y) * (segments(made.edges.x) + 1);
        made.primitives = made.steps - (mode.corners - 1) * segments(made.edges.y);
        return made;
    }
    made.inside = vec2u(round_factor(mode, mode.partitioning, inside.x), round_factor(mode, mode.partitioning, inside.y));
    // Once anything is cut there is an inner ring, so an inside factor of 1 counts as just above 1.
    if any(made.edges != vec4u(UNCUT)) || any(made.inside != vec2u(UNCUT)) {
        let above_one = select(2 * ONE, UNCUT + 1, mode.partitioning == FRACTIONAL_ODD);
        made.inside = select(made.inside, vec2u(above_one), made.inside == vec2u(UNCUT));
    }
    let grid = measure(mode, made);
    for (var ring = 0u; ring <= grid.last_ring; ring++) {
        made.steps += ring_length(mode, grid, ring);
    }
    made.primitives = made.steps - (mode.corners - 1) * (grid.last_ring + u32(grid.hollow));
    return made;
}

// How many segments each part of a triangle or quad has. Ring 0 is the outline.
struct Grid {
    edges: vec4u,
    // Of the inside, along each side. A quad's sides start with u = 0, which runs along v.
    inside: vec4u,
    sides: vec4u,
    last_ring: u32,
    // Whether the last ring encloses anything, or has shrunk to a line or a point.
    hollow: bool,
}

fn measure(mode: Mode, cut: Patch) -> Grid {
    let sides = vec4u(1, 1, 1, u32(mode.domain == QUAD));
    let edges = vec4u(segments(cut.edges.x), segments(cut.edges.y), segments(cut.edges.z), segments(cut.edges.w));
    let inside = vec2u(segments(cut.inside.x), segments(cut.inside.y));
    let narrow = min(inside.x, inside.y);
    return Grid(edges, inside.yxyx, sides, narrow / 2, narrow % 2 == 1);
}

fn side_lengths(grid: Grid, ring: u32) -> vec4u {
    return select(grid.inside - 2 * ring, grid.edges, ring == 0) * grid.sides;
}

// How many steps belong to a ring: its points, or the strip just inside it.
fn ring_length(mode: Mode, grid: Grid, ring: u32) -> u32 {
    let around = dot(side_lengths(grid, ring), vec4u(1));
    if mode.corners == 1 {
        return select(around, around / 2 + 1, ring == grid.last_ring && !grid.hollow);
    }
    if ring < grid.last_ring {
        return 2 + around + dot(side_lengths(grid, ring + 1), vec4u(1));
    }
    return select(0, around, grid.hollow);
}

// A point of a ring, by its side and how far along that it is.
struct Spot {
    ring: u32,
    side: u32,
    along: u32,
}

fn quad_point(cut: Patch, grid: Grid, spot: Spot) -> vec2u {
    let along_u = spot.side % 2 == 1;
    let inside = select(cut.inside.yx, cut.inside, along_u);
    let factor = select(inside.x, cut.edges[spot.side], spot.ring == 0);
    let point = spot.ring + spot.along;
    let forward = spot.side == 1 || spot.side == 2;
    let along = place(factor, select(segments(factor) - point, point, forward));
    let inset = place(inside.y, spot.ring);
    let across = select(inset, ONE - inset, spot.side >= 2);
    return select(vec2u(across, along), vec2u(along, across), along_u);
}

fn triangle_point(cut: Patch, grid: Grid, spot: Spot) -> vec2u {
    const THIRD = 0x5555u;
    let length = side_lengths(grid, spot.ring)[spot.side];
    if length == 0 {
        return vec2u(THIRD);
    }
    // Rounding differs from side to side, and a corner belongs to the side that starts there.
    let turns = spot.along == length;
    let side = (spot.side + u32(turns)) % 3;
    let factor = select(cut.inside.x, cut.edges[side], spot.ring == 0);
    let point = spot.ring + select(spot.along, 0, turns);
    let across = (place(cut.inside.x, spot.ring) * 2 * THIRD + HALF) >> 16;
    let along = place(factor, select(segments(factor) - point, point, side == 1)) - (across + 1) / 2;
    return select(vec2u(along, select(ONE - along - across, across, side == 1)), vec2u(across, along), side == 0);
}

// Where a strip stands after some of its triangles, and which row the last one moved along.
struct Front {
    outer: Spot,
    inner: Spot,
    moved_outer: bool,
}

// The side that holds item `item` of a ring whose sides hold `lengths`, and the item's place there.
fn find_side(lengths: vec4u, item: u32) -> vec2u {
    var found = vec2u(0, item);
    for (; found.x < 2 + u32(lengths.w != 0) && found.y >= lengths[found.x]; found.x++) {
        found.y -= lengths[found.x];
    }
    return found;
}

fn ring_front(grid: Grid, ring: u32, triangles: u32) -> Front {
    let inner = side_lengths(grid, ring + 1);
    let found = find_side(side_lengths(grid, ring) + inner, max(triangles, 1) - 1);
    let side = found.x;
    let done = vec2u(found.y, found.y + u32(triangles > 0));
    var steps = vec2u(ring_steps(inner[side], done.x), ring_steps(inner[side], done.y));
    if ring == 0 {
        let outer = grid.edges[side];
        steps = vec2u(transition_steps(outer, grid.inside[side], done.x), transition_steps(outer, grid.inside[side], done.y));
    }
    return Front(Spot(ring, side, steps.y), Spot(ring + 1, side, done.y - steps.y), steps.x != steps.y);
}

fn middle_front(mode: Mode, grid: Grid, triangles: u32) -> Front {
    let ring = grid.last_ring;
    if mode.domain == TRIANGLE {
        return Front(Spot(ring, 0, triangles), Spot(ring, 2, 0), true);
    }
    let side = u32(grid.inside.y > grid.inside.x);
    let quads = side_lengths(grid, ring)[side];
    let reversed = select(quads, quads / 2, side == 0 && quads % 2 == 1);
    let steps = middle_steps(reversed, triangles);
    let moved_outer = steps != middle_steps(reversed, max(triangles, 1) - 1);
        // An uncut quad starts from the far side, so that its first triangle has the origin.
    let start = select(side, 2, ring == 0);
    return Front(Spot(ring, start, steps), Spot(ring, (start + 2) % 4, quads - (triangles - steps)), moved_outer);
}

const MOVED_ROW = 0u;
const OUTER_ROW = 1u;
const INNER_ROW = 2u;

struct Step {
    point: vec2u,
    // Whether the point is on its strip's outer row. Lines have only that.
    outer: bool,
    completes: bool,
    // How many primitives the patch's earlier steps have completed.
    earlier: u32,
}

// The primitives before step `number` of a patch, which is step `step` of strip or line `strip`.
fn completed_before(mode: Mode, number: u32, strip: u32, step: u32) -> u32 {
    return number - (mode.corners - 1) * strip - min(step, mode.corners - 1);
}

// The point that a step gives, or else the newest point of one row after it.
fn take_step(mode: Mode, cut: Patch, number: u32, row: u32) -> Step {
    if mode.domain == ISOLINE {
        let points = segments(cut.edges.x) + 1;
        let point = vec2u(place(cut.edges.x, number % points), place(cut.edges.y, number / points));
        let earlier = completed_before(mode, number, number / points, number % points);
        return Step(point, true, mode.corners == 1 || number % points != 0, earlier);
    }
    let grid = measure(mode, cut);
    var ring = 0u;
    var step = number;
    for (; ring < grid.last_ring; ring++) {
        let length = ring_length(mode, grid, ring);
        if step < length {
            break;
        }
        step -= length;
    }

    var spot: Spot;
    var outer = true;
    if mode.corners == 1 {
        let found = find_side(side_lengths(grid, ring), step);
        spot = Spot(ring, found.x, found.y);
    } else {
        var front: Front;
        if ring < grid.last_ring {
            front = ring_front(grid, ring, max(step, 1) - 1);
        } else {
            front = middle_front(mode, grid, max(step, 1) - 1);
        }
        outer = select(row == OUTER_ROW, select(front.moved_outer, step == 0, step < 2), row == MOVED_ROW);
        spot = front.inner;
        if outer {
            spot = front.outer;
        }
    }
    let completes = step + 1 >= mode.corners;
    let earlier = completed_before(mode, number, ring, step);
    if mode.domain == QUAD {
        return Step(quad_point(cut, grid, spot), outer, completes, earlier);
    }
    return Step(triangle_point(cut, grid, spot), outer, completes, earlier);
}
