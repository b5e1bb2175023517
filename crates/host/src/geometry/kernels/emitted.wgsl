// Fills groups for the copy shader with the primitives that a legacy geometry shader sent to one stream.

struct Parameters {
    stream: u32,
    corners: u32,
    provoking_last: u32,
    // The dwords of each lane's log.
    log_stride: u32,
    // In dwords for each lane: the ring's item, where the stream starts in it, and the stream's size.
    ring_item: u32,
    stream_start: u32,
    stream_item: u32,
}

const LOG_COUNT = 2u;
const LOG_ENTRIES = 4u;

var<immediate> parameters: Parameters;
@group(0) @binding(0) var<storage> round: Round;
@group(0) @binding(1) var<storage> logs: array<u32>;
@group(0) @binding(2) var<storage, read_write> sums: Sums;
@group(0) @binding(3) var<storage, read_write> headers: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> vertices: array<vec4u>;
@group(0) @binding(5) var<storage, read_write> primitives: array<vec4u>;

fn log_word(run: u32, lane: u32, word: u32) -> u32 {
    return logs[(run * LANES + lane) * parameters.log_stride + word];
}

fn emitted_below(run: u32, lane: u32) -> u32 {
    var count = 0u;
    for (var earlier = 0u; earlier < lane; earlier++) {
        count += log_word(run, earlier, LOG_COUNT);
    }
    return count;
}

@compute @workgroup_size(LANES)
fn count_emitted(@builtin(global_invocation_id) id: vec3u) {
    if id.x < round.runs.x {
        sums.each[id.x] = emitted_below(id.x, LANES);
    }
}

// The ring interleaves the dwords of each 16 lanes.
fn ring_dword(run: u32, lane: u32, vertex: u32) -> u32 {
    let stream = (run * parameters.ring_item + parameters.stream_start) * LANES;
    return stream + (lane / 16 * parameters.stream_item + vertex) * 16 + lane % 16;
}

@compute @workgroup_size(LANES)
fn list_emitted(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let corners = parameters.corners;
    let per_group = LANES / corners;
    let first = sums.each[id.x] + emitted_below(id.x, lane);
    for (var entry = 0u; entry < log_word(id.x, lane, LOG_COUNT); entry++) {
        let group = (first + entry) / per_group;
        let rank = (first + entry) % per_group;
        if rank == 0 {
            let count = min(sums.total - group * per_group, per_group);
            headers[group] = vec4u(count * corners, count, 0, parameters.stream);
            for (var unused = count; unused < LANES; unused++) {
                primitives[group * LANES + unused] = vec4u(NULL_PRIMITIVE, 0, 0, 0);
            }
        }
        primitives[group * LANES + rank] = lone_primitive(rank, corners, 0);
        // An entry has the primitive's first vertex, and above it the primitive's place in its strip.
        let word = log_word(id.x, lane, LOG_ENTRIES + entry);
        let order = strip_corners(corners == 3 && (word >> 16) % 2 == 1, parameters.provoking_last != 0);
        for (var corner = 0u; corner < corners; corner++) {
            vertices[group * LANES + rank * corners + corner] = vec4u(ring_dword(id.x, lane, (word & 0xffff) + order[corner]), 0, 0, 0);
        }
    }
}
