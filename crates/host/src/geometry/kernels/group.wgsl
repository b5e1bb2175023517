// What the kernels that fill and read groups share. `shader_translate::geometry::layout` describes the records.

const LANES = 64u;
const NULL_PRIMITIVE = 0x80000000u;

// One round of a step: how many groups it has, as the arguments of indirect commands.
struct Round {
    // A workgroup for each group.
    groups: vec4u,
    // A workgroup for each run of a program, which may run a group several times.
    runs: vec4u,
    // An invocation for each run.
    run_threads: vec4u,
    // VkDrawIndexedIndirectCommand.
    draw: array<u32, 7>,
    // For a round of the tessellator: how many primitives earlier rounds have.
    primitives_before: u32,
}

// Each round starts where a storage binding may.
struct Slot {
    @size(256) round: Round,
}

// A round that draws nothing yet.
fn round_of(groups: u32, runs_per_group: u32) -> Round {
    let runs = groups * runs_per_group;
    let draw = array<u32, 7>(0, 1, 0, 0, 0, 0, 0);
    return Round(vec4u(groups, 1, 1, 0), vec4u(runs, 1, 1, 0), vec4u(divide_up(runs, LANES), 1, 1, 0), draw, 0);
}

// A number for each item, which `scan` replaces with the sum of those before it.
struct Sums {
    total: u32,
    each: array<u32>,
}

fn pack_slots(slots: vec3u) -> u32 {
    return slots.x | (slots.y << 10) | (slots.z << 20);
}

// The record of a group's primitive that shares no vertex with the others.
fn lone_primitive(place: u32, corners: u32, id: u32) -> vec4u {
    let slots = vec3u(place * corners) + vec3u(0, 1, 2);
    let low = select(vec3u(), slots, vec3u(0, 1, 2) < vec3u(corners));
    let high = select(vec3u(), slots + 3, vec3u(3, 4, 5) < vec3u(corners));
    return vec4u(pack_slots(low & vec3u(0x1ff)), pack_slots(high & vec3u(0x1ff)), id, 0);
}

// The corners of a strip's triangle, from its first vertex. Odd ones keep their winding and their provoking vertex.
fn strip_corners(odd: bool, provoking_last: bool) -> vec3u {
    return select(vec3u(0, 1, 2), select(vec3u(0, 2, 1), vec3u(1, 0, 2), provoking_last), odd);
}

fn divide_up(amount: u32, step: u32) -> u32 {
    return amount / step + u32(amount % step != 0);
}
