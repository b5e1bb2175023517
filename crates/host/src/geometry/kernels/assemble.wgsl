// Primitive assembly: fills groups with a draw's primitives, instance after instance.

struct Parameters {
    source: Source,
    instances: u32,
    first_group: u32,
    primitives_per_group: u32,
    vertex_slots: u32,
    // Fewer than the source's if adjacent vertices are dropped.
    corners: u32,
    // For `share.wgsl`: the primitives of a chunk, how many groups they can make, and how many chunks there are.
    chunk: u32,
    groups_per_chunk: u32,
    chunks: u32,
}

var<immediate> parameters: Parameters;
@group(0) @binding(1) var<storage> listed_count: u32;
@group(0) @binding(2) var<storage> listed: array<vec2u>;
@group(0) @binding(3) var<storage, read_write> headers: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> vertices: array<vec4u>;
@group(0) @binding(5) var<storage, read_write> primitives: array<vec4u>;

// The two triangles of a quad, and all those of a polygon, are one primitive to a program.
fn primitive_id(number: u32, in_strip: u32) -> u32 {
    switch parameters.source.joining {
        case QUADS, QUAD_STRIP: { return number / 2; }
        case POLYGON: { return number - in_strip; }
        default: { return number; }
    }
}

fn source_corner(corner: u32) -> u32 {
    let own = select(2 * corner, corner + 1, parameters.corners == 2);
    return select(own, corner, parameters.corners == parameters.source.corners);
}

// As an entry of `listed`.
fn locate(number: u32, per_instance: u32) -> vec2u {
    if parameters.source.restarts != 0 {
        return listed[number];
    }
    return vec2u(0, number | (u32(number + 1 == per_instance) << 31));
}

fn primitives_per_instance() -> u32 {
    return select(primitives_in(parameters.source, parameters.source.vertices), listed_count, parameters.source.restarts != 0);
}

// The index of a corner of the primitive at `place`.
fn vertex_at(place: vec2u, corner: u32) -> u32 {
    let in_strip = place.y & 0x7fffffff;
    let position = place.x + corner_position(parameters.source, in_strip, place.y != in_strip, source_corner(corner));
    return index_at(parameters.source, position) + parameters.source.index_offset;
}

// Gives each primitive vertices of its own.
@compute @workgroup_size(LANES)
fn assemble(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let per_instance = primitives_per_instance();
    let first = (parameters.first_group + id.x) * parameters.primitives_per_group;
    let count = min(per_instance * parameters.instances - first, parameters.primitives_per_group);
    if lane == 0 {
        headers[id.x] = vec4u(count * parameters.corners, count, 0, 0);
    }

    var record = vec4u(NULL_PRIMITIVE, 0, 0, 0);
    if lane < count {
        let number = (first + lane) % per_instance;
        let place = locate(number, per_instance).y;
        record = lone_primitive(lane, parameters.corners, primitive_id(number, place & 0x7fffffff));
        record.x |= inner_edges(parameters.source, place & 0x7fffffff, place > 0x7fffffff);
    }
    primitives[id.x * LANES + lane] = record;

    for (var slot = lane; slot < count * parameters.corners; slot += LANES) {
        let primitive = first + slot / parameters.corners;
        let number = primitive % per_instance;
        let place = locate(number, per_instance);
        let vertex = vertex_at(place, slot % parameters.corners);
        let primitive_number = primitive_id(number, place.y & 0x7fffffff);
        vertices[id.x * parameters.vertex_slots + slot] = vec4u(vertex, primitive / per_instance, 0, primitive_number);
    }
}
