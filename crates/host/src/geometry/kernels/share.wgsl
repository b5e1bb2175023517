// Primitive assembly that shares vertices within a group, as the hardware does. `cut_mesh` cuts one
// instance into patterns, a scan counts them, and `fill_from_patterns` repeats them for each instance.

struct Pattern {
    vertex_count: u32,
    primitive_count: u32,
    vertices: array<u32, LANES>,
    primitives: array<u32, LANES>,
}

@group(0) @binding(6) var<storage, read_write> patterns: array<Pattern>;
@group(0) @binding(7) var<storage, read_write> patterns_before: Sums;

// Vertices are looked up by their low bits. One that another has displaced only gets a second slot.
const BUCKETS = 128u;

// Each invocation fills patterns with a chunk's primitives, until the next one's vertices would not fit.
@compute @workgroup_size(LANES)
fn cut_mesh(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= parameters.chunks {
        return;
    }
    let per_instance = primitives_per_instance();
    let first = id.x * parameters.groups_per_chunk;
    var pattern = first;
    var counts = vec2u();
    // For each bucket, a vertex and its place among those of all patterns, plus one.
    var seen: array<vec2u, BUCKETS>;
    for (var number = id.x * parameters.chunk; number < min((id.x + 1) * parameters.chunk, per_instance); number++) {
        if counts.y == parameters.primitives_per_group || counts.x + parameters.corners > parameters.vertex_slots {
            pattern++;
            counts = vec2u();
        }
        let place = locate(number, per_instance);
        var slots = 0u;
        for (var corner = 0u; corner < parameters.corners; corner++) {
            let vertex = vertex_at(place, corner);
            var known = seen[vertex % BUCKETS];
            if known.x != vertex || known.y <= pattern * LANES {
                patterns[pattern].vertices[counts.x] = vertex;
                counts.x++;
                known = vec2u(vertex, pattern * LANES + counts.x);
                seen[vertex % BUCKETS] = known;
            }
            slots |= ((known.y - 1) % LANES) << (10 * corner);
        }
        patterns[pattern].primitives[counts.y] = slots;
        counts.y++;
        patterns[pattern].vertex_count = counts.x;
        patterns[pattern].primitive_count = counts.y;
    }
    patterns_before.each[id.x] = pattern - first + u32(counts.y != 0);
}

@compute @workgroup_size(LANES)
fn fill_from_patterns(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let group = parameters.first_group + id.x;
    let number = group % patterns_before.total;
    var chunk = 0u;
    for (var stride = 1u << firstLeadingBit(parameters.chunks); stride > 0; stride /= 2) {
        let next = min(chunk + stride, parameters.chunks - 1);
        chunk = select(chunk, next, patterns_before.each[next] <= number);
    }
    let pattern = &patterns[chunk * parameters.groups_per_chunk + number - patterns_before.each[chunk]];
    if lane == 0 {
        headers[id.x] = vec4u(pattern.vertex_count, pattern.primitive_count, 0, 0);
    }
    vertices[id.x * LANES + lane] = vec4u(pattern.vertices[lane], group / patterns_before.total, 0, 0);
    primitives[id.x * LANES + lane] = vec4u(select(NULL_PRIMITIVE, pattern.primitives[lane], lane < pattern.primitive_count), 0, 0, 0);
}
