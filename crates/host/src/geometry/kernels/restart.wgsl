// Lists the primitives of an instance whose indices restart strips. Each invocation walks a chunk of indices.

struct Parameters {
    source: Source,
    chunk: u32,
}

var<immediate> parameters: Parameters;
// For each chunk: where the strip that is open at its end starts, and after a scan the one open at its start.
@group(0) @binding(1) var<storage, read_write> starts: Sums;
@group(0) @binding(2) var<storage, read_write> counts: Sums;
// For each primitive: where its strip starts, and its place in the strip, with bit 31 if it is the last.
@group(0) @binding(3) var<storage, read_write> listed: array<vec2u>;

fn ends_strip(position: u32) -> bool {
    return position >= parameters.source.vertices || index_at(parameters.source, position) == parameters.source.restart_index;
}

fn chunk_bounds(chunk: u32) -> vec2u {
    return min(vec2u(chunk, chunk + 1) * parameters.chunk, vec2u(parameters.source.vertices));
}

@compute @workgroup_size(LANES)
fn find_restarts(@builtin(global_invocation_id) id: vec3u) {
    let bounds = chunk_bounds(id.x);
    var start = 0u;
    for (var position = bounds.x; position < bounds.y; position++) {
        start = select(start, position + 1, ends_strip(position));
    }
    starts.each[id.x] = start;
}

// Counts the primitives that a chunk's vertices complete, and lists them from `first` on if asked to.
fn walk(chunk: u32, lists: bool, first: u32) -> u32 {
    let source = parameters.source;
    let bounds = chunk_bounds(chunk);
    var start = starts.each[chunk];
    var next = first;
    for (var position = bounds.x; position < bounds.y; position++) {
        if ends_strip(position) {
            start = position + 1;
            continue;
        }
        let vertices = position - start + 1;
        // A loop's closing line comes only with its last vertex. An adjacent strip grows by two vertices.
        let closes = ends_strip(position + 1) || (source.joining == ADJACENT_STRIP && ends_strip(position + 2));
        let is_loop = source.joining == LOOP;
        let had = primitives_in(source, vertices - 1) - u32(is_loop && vertices > 2);
        let has = primitives_in(source, vertices) - u32(is_loop && vertices > 1 && !closes);
        for (var primitive = had; primitive < has; primitive++) {
            if lists {
                listed[next] = vec2u(start, primitive | (u32(closes && primitive + 1 == has) << 31));
            }
            next++;
        }
    }
    return next - first;
}

@compute @workgroup_size(LANES)
fn count_restarted(@builtin(global_invocation_id) id: vec3u) {
    counts.each[id.x] = walk(id.x, false, 0);
}

@compute @workgroup_size(LANES)
fn list_restarted(@builtin(global_invocation_id) id: vec3u) {
    walk(id.x, true, counts.each[id.x]);
}
