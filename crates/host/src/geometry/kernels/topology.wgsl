// Reading indices, and which of a strip's vertices make each primitive.

const LIST = 0u;
const STRIP = 1u;
const FAN = 2u;
const ADJACENT_STRIP = 3u;
const LOOP = 4u;
const QUADS = 5u;
const QUAD_STRIP = 6u;
const POLYGON = 7u;

struct Source {
    joining: u32,
    // The vertices of a primitive, adjacent ones included.
    corners: u32,
    provoking_last: u32,
    // The vertices of each instance.
    vertices: u32,
    // 0 if vertices are counted from zero.
    index_bytes: u32,
    // Where the first index lies in the binding, and how many the buffer holds from there.
    index_start: u32,
    index_capacity: u32,
    index_offset: u32,
    restarts: u32,
    restart_index: u32,
}

@group(0) @binding(0) var<storage> index_words: array<u32>;

fn index_at(source: Source, position: u32) -> u32 {
    if source.index_bytes == 0 {
        return position;
    }
    if position >= source.index_capacity {
        return 0;
    }
    let byte = source.index_start + position * source.index_bytes;
    return extractBits(index_words[byte / 4], 8 * (byte % 4), 8 * source.index_bytes);
}

// How many primitives a strip of so many vertices has.
fn primitives_in(source: Source, vertices: u32) -> u32 {
    switch source.joining {
        case LIST: { return vertices / source.corners; }
        case ADJACENT_STRIP: { return (max(vertices, 4) - 4) / 2; }
        case LOOP: { return select(0, vertices, vertices > 1); }
        case QUADS: { return vertices / 4 * 2; }
        case QUAD_STRIP: { return (max(vertices, 2) - 2) / 2 * 2; }
        default: { return max(vertices + 1, source.corners) - source.corners; }
    }
}

// Where a corner of a strip's primitive lies in the strip.
fn corner_position(source: Source, primitive: u32, is_last: bool, corner: u32) -> u32 {
    let last = source.provoking_last != 0;
    let odd = primitive % 2 == 1;
    // Both triangles of a quad keep its provoking vertex. The tables have a digit for each corner, lowest first.
    let digit = 4 * (primitive % 2 * 3 + corner);
    switch source.joining {
        case LIST: { return primitive * source.corners + corner; }
        case STRIP: { return primitive + select(corner, strip_corners(odd, last)[corner % 3], source.corners == 3); }
        case FAN: { return fan_position(primitive, select((corner + 1) % 3, corner, last)); }
        case POLYGON: { return fan_position(primitive, select(corner, (corner + 1) % 3, last)); }
        case LOOP: { return select(primitive + corner, 0, is_last && corner == 1); }
        case QUADS: { return primitive / 2 * 4 + extractBits(select(0x320210u, 0x321310u, last), digit, 4); }
        case QUAD_STRIP: { return primitive / 2 * 2 + extractBits(select(0x230310u, 0x302310u, last), digit, 4); }
        default: { return adjacent_position(primitive, is_last, select(corner, (corner + 2) % 6, odd && !last)); }
    }
}

// The edges of a triangle that lie inside its quad or polygon, as the flags of a primitive.
fn inner_edges(source: Source, primitive: u32, is_last: bool) -> u32 {
    let last = source.provoking_last != 0;
    let odd = primitive % 2 == 1;
    let flags = vec3u(1 << 9, 1 << 19, 1 << 29);
    switch source.joining {
        case QUADS: { return select(select(flags.z, flags.x, odd), select(flags.y, flags.z, odd), last); }
        case QUAD_STRIP: { return select(flags.z, select(flags.x, flags.y, last), odd); }
        case POLYGON: { return dot(select(flags.xz, flags.zy, last), vec2u(u32(primitive != 0), u32(!is_last))); }
        default: { return 0; }
    }
}

fn fan_position(primitive: u32, corner: u32) -> u32 {
    return select(primitive + corner, 0, corner == 0);
}

// A triangle strip with adjacency, in the order that ends on the newest vertex. Odd corners are the neighbours.
fn adjacent_position(primitive: u32, is_last: bool, corner: u32) -> u32 {
    let first = 2 * primitive;
    let behind = select(first - 2, 1, primitive == 0);
    let ahead = first + select(6u, 5u, is_last);
    var positions = array(first, behind, first + 2, ahead, first + 4, first + 3);
    if primitive % 2 == 1 {
        positions = array(first + 2, behind, first, first + 3, first + 4, ahead);
    }
    return positions[corner];
}
