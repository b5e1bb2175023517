// Turns the primitives of each run into one list of indices, in order and without the null ones.

struct Parameters {
    corners: u32,
    // The host's vertices for each primitive: six for a rectangle.
    drawn: u32,
    // How many primitives a run has room for, and as many vertices.
    slots: u32,
    // The dwords from one primitive to the next.
    stride: u32,
    indexed: u32,
    // The bits of a primitive that are edge flags, if they matter, and those that it has where an edge is drawn.
    edge_flags: u32,
    drawn_edges: u32,
    // Where the indices start in their buffer.
    first_index: u32,
}

var<immediate> parameters: Parameters;
@group(0) @binding(0) var<storage, read_write> round: Round;
@group(0) @binding(1) var<storage> primitives: array<u32>;
@group(0) @binding(2) var<storage, read_write> sums: Sums;
@group(0) @binding(3) var<storage, read_write> indices: array<u32>;

fn primitive_at(run: u32, slot: u32) -> u32 {
    return primitives[(run * parameters.slots + slot) * parameters.stride];
}

@compute @workgroup_size(LANES)
fn count_primitives(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= round.runs.x {
        return;
    }
    var count = 0u;
    for (var slot = 0u; slot < parameters.slots; slot++) {
        count += u32(primitive_at(id.x, slot) < NULL_PRIMITIVE);
    }
    sums.each[id.x] = count;
}

@compute @workgroup_size(LANES)
fn gather_primitives(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= round.runs.x {
        return;
    }
    if id.x == 0 {
        round.draw[0] = sums.total * parameters.drawn;
        round.draw[2] = select(0, parameters.first_index, parameters.indexed != 0);
    }
    var next = sums.each[id.x] * parameters.corners;
    for (var slot = 0u; slot < parameters.slots; slot++) {
        let primitive = primitive_at(id.x, slot);
        let hidden = (primitive ^ parameters.drawn_edges) & parameters.edge_flags;
        for (var corner = 0u; primitive < NULL_PRIMITIVE && corner < parameters.corners; corner++) {
            let vertex = id.x * parameters.slots + min(extractBits(primitive, 10 * corner, 9), parameters.slots - 1);
            indices[next] = vertex | (extractBits(hidden, 10 * corner + 9, 1) << 31);
            next++;
        }
    }
}
