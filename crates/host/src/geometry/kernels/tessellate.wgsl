// The tessellator's kernels. `count_steps` measures patches, a scan sums the groups that each hull
// group needs, and `emit_steps` fills those groups, one invocation for each step.
//
// Where the primitives go straight to the rasteriser, a second scan sums those. `plan_draws` then knows each round's
// draw, and `emit_indices` writes its indices, so that a round is one kernel and one draw.

struct Parameters {
    mode: Mode,
    // Where a hull group's factors start in its slot of the ring, and the size of a slot, in dwords.
    factors_start: u32,
    factors_slot: u32,
    steps_per_group: u32,
    // Whether each primitive gets vertices of its own.
    lone: u32,
    first_group: u32,
    // For `plan_draws`: the groups of a round, how many rounds there are, whether the host reads the indices, and where
    // they start in their buffer.
    groups_per_round: u32,
    rounds: u32,
    indexed: u32,
    first_index: u32,
}

var<immediate> parameters: Parameters;
@group(0) @binding(0) var<storage> hull_round: Round;
@group(0) @binding(1) var<storage> hull_headers: array<vec4u>;
@group(0) @binding(2) var<storage> hull_primitives: array<vec4u>;
@group(0) @binding(3) var<storage> factors: array<u32>;
@group(0) @binding(4) var<storage, read_write> patches: array<Patch>;
@group(0) @binding(5) var<storage, read_write> groups_before: Sums;
@group(0) @binding(6) var<storage, read_write> primitives_before: Sums;
@group(0) @binding(7) var<storage, read_write> rounds: array<Slot>;
@group(0) @binding(8) var<storage, read_write> headers: array<vec4u>;
@group(0) @binding(9) var<storage, read_write> vertices: array<vec4u>;
@group(0) @binding(10) var<storage, read_write> primitives: array<vec4u>;
@group(0) @binding(11) var<storage, read_write> indices: array<u32>;

// Each patch's steps and primitives.
var<workgroup> patch_sizes: array<vec2u, LANES>;

fn read_patch(hull: u32, number: u32) -> Patch {
    let domain = parameters.mode.domain;
    let first = hull * parameters.factors_slot + parameters.factors_start + number * (2 * domain + 2);
    var edges = vec4u();
    for (var edge = 0u; edge < domain + 2; edge++) {
        edges[edge] = factors[first + edge];
    }
    let last = first + 2 * domain + 1;
    return make_patch(parameters.mode, edges, vec2u(factors[last - u32(domain == QUAD)], factors[last]));
}

@compute @workgroup_size(LANES)
fn count_steps(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    var cut = Patch();
    if lane < hull_headers[id.x].y {
        cut = read_patch(id.x, lane);
    }
    patch_sizes[lane] = vec2u(cut.steps, cut.primitives);
    workgroupBarrier();

    for (var earlier = 0u; earlier < lane; earlier++) {
        cut.first_step += patch_sizes[earlier].x;
        cut.first_primitive += patch_sizes[earlier].y;
    }
    patches[id.x * LANES + lane] = cut;
    if lane == LANES - 1 {
        groups_before.each[id.x] = divide_up(cut.first_step + cut.steps, parameters.steps_per_group);
        primitives_before.each[id.x] = cut.first_primitive + cut.primitives;
    }
}

// A group's patches all come from one hull group, since its waves get one offset into the off-chip ring.
fn find_hull(group: u32) -> u32 {
    let count = hull_round.groups.x;
    var hull = 0u;
    for (var stride = 1u << firstLeadingBit(count); stride > 0; stride /= 2) {
        let next = hull + stride;
        hull = select(hull, next, next < count && groups_before.each[min(next, count - 1)] <= group);
    }
    return hull;
}

fn find_patch(hull: u32, step: u32) -> u32 {
    var number = 0u;
    for (var stride = LANES / 2; stride > 0; stride /= 2) {
        number += select(0, stride, patches[hull * LANES + number + stride].first_step <= step);
    }
    return number;
}

// How many primitives come before a group, which may be past the last.
fn primitives_before_group(group: u32) -> u32 {
    if group >= groups_before.total {
        return primitives_before.total;
    }
    let hull = find_hull(group);
    let step = (group - groups_before.each[hull]) * parameters.steps_per_group;
    let cut = patches[hull * LANES + find_patch(hull, step)];
    let in_patch = take_step(parameters.mode, cut, step - cut.first_step, MOVED_ROW).earlier;
    return primitives_before.each[hull] + cut.first_primitive + in_patch;
}

@compute @workgroup_size(LANES)
fn plan_draws(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= parameters.rounds {
        return;
    }
    let first = min(id.x * parameters.groups_per_round, groups_before.total);
    let end = min(first + parameters.groups_per_round, groups_before.total);
    var round = round_of(end - first, 1);
    round.primitives_before = primitives_before_group(first);
    round.draw[0] = (primitives_before_group(end) - round.primitives_before) * parameters.mode.corners;
    round.draw[1] = u32(round.draw[0] != 0);
    round.draw[2] = select(0, parameters.first_index, parameters.indexed != 0);
    rounds[id.x].round = round;
}

// A bit for each lane: in the first two words if its point is on an outer row, in the others if it completes a primitive.
var<workgroup> lane_bits: array<atomic<u32>, 4>;
var<workgroup> lane_vertices: array<vec4u, LANES>;

fn lanes_below(lane: u32) -> vec2u {
    return vec2u(extractBits(~0u, 0, min(lane, 32)), extractBits(~0u, 0, max(lane, 32) - 32));
}

fn highest_lane(lanes: vec2u) -> u32 {
    return select(firstLeadingBit(lanes.x), 32 + firstLeadingBit(lanes.y), lanes.y != 0);
}

fn corner_lanes(lane: u32) -> vec3u {
    if parameters.mode.corners < 3 {
        return select(vec3u(lane, 0, 0), vec3u(lane - 1, lane, 0), parameters.mode.corners == 2);
    }
    let outer = vec2u(atomicLoad(&lane_bits[0]), atomicLoad(&lane_bits[1]));
    let clockwise = vec3u(highest_lane(~outer & lanes_below(lane)), highest_lane(outer & lanes_below(lane)), lane);
    return select(clockwise, clockwise.xzy, parameters.mode.counterclockwise != 0);
}

// What a lane of a group has made.
struct Emitted {
    hull: u32,
    // How many primitives the group has.
    count: u32,
    // Whether the lane has one. Then: its place in the group, its place in the hull group, and its record.
    completes: bool,
    rank: u32,
    number: u32,
    record: vec4u,
}

// Writes the header and the vertices of a group of the round.
fn emit_vertices(group: u32, lane: u32) -> Emitted {
    if lane < 4 {
        atomicStore(&lane_bits[lane], 0);
    }
    workgroupBarrier();

    let corners = parameters.mode.corners;
    let hull = find_hull(parameters.first_group + group);
    let first = (parameters.first_group + group - groups_before.each[hull]) * parameters.steps_per_group;
    let last_patch = hull * LANES + LANES - 1;
    let steps = min(patches[last_patch].first_step + patches[last_patch].steps - first, parameters.steps_per_group);
    // The first lanes repeat the points that the group before left for the next primitive.
    let carried = corners - 1;
    var vertex = vec4u();
    var completes = false;
    var in_hull = 0u;
    if lane < carried + steps {
        let number = select(first + lane - carried, max(first, 1) - 1, lane < carried);
        let patch_number = find_patch(hull, number);
        let cut = patches[hull * LANES + patch_number];
        let step = take_step(parameters.mode, cut, number - cut.first_step, select(MOVED_ROW, OUTER_ROW + lane, lane < carried));
        completes = step.completes && lane >= carried;
        in_hull = cut.first_primitive + step.earlier;
        let point = bitcast<vec2u>(vec2f(step.point) * (1.0 / f32(ONE)));
        vertex = vec4u(point, patch_number, hull_primitives[hull * LANES + patch_number].z);
        atomicOr(&lane_bits[lane / 32], u32(step.outer) << (lane % 32));
        atomicOr(&lane_bits[2 + lane / 32], u32(completes) << (lane % 32));
    }
    lane_vertices[lane] = vertex;
    workgroupBarrier();

    let complete = vec2u(atomicLoad(&lane_bits[2]), atomicLoad(&lane_bits[3]));
    let count = dot(countOneBits(complete), vec2u(1));
    let base = group * LANES;
    let lone = parameters.lone != 0;
    if lane == 0 {
        headers[group] = vec4u(select(carried + steps, count * corners, lone), count, hull, 0);
    }
    if !lone {
        vertices[base + lane] = vertex;
    }
    let rank = dot(countOneBits(complete & lanes_below(lane)), vec2u(1));
    var record = vec4u();
    if completes {
        let lanes = corner_lanes(lane);
        record = select(vec4u(pack_slots(lanes), 0, vertex.w, 0), lone_primitive(rank, corners, vertex.w), lone);
        for (var corner = 0u; lone && corner < corners; corner++) {
            vertices[base + rank * corners + corner] = lane_vertices[lanes[corner]];
        }
    }
    return Emitted(hull, count, completes, rank, in_hull, record);
}

@compute @workgroup_size(LANES)
fn emit_steps(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let emitted = emit_vertices(id.x, lane);
    if lane >= emitted.count {
        primitives[id.x * LANES + lane] = vec4u(NULL_PRIMITIVE, 0, 0, 0);
    }
    if emitted.completes {
        primitives[id.x * LANES + emitted.rank] = emitted.record;
    }
}

// `rounds` starts with its own.
@compute @workgroup_size(LANES)
fn emit_indices(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
    let emitted = emit_vertices(id.x, lane);
    let number = primitives_before.each[emitted.hull] + emitted.number - rounds[0].round.primitives_before;
    for (var corner = 0u; emitted.completes && corner < parameters.mode.corners; corner++) {
        indices[number * parameters.mode.corners + corner] = id.x * LANES + extractBits(emitted.record.x, 10 * corner, 9);
    }
}
