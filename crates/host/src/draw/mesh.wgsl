// Turns a guest's draw arguments into commands for a mesh shader: none for an empty draw, and several for one with more
// workgroups than the host takes at once. It follows `indirect.wgsl`, and writes `shader_translate`'s `command`s.

const THREADS = 128u;
const COMMAND = 10u;

var<workgroup> shares: array<u32, THREADS>;

struct Guest {
    instance_triangles: u32,
    triangles: u32,
    groups: u32,
    commands: u32,
}

fn guest_draw(number: u32) -> Guest {
    let source = job.arguments_at + number * job.stride;
    let vertices = arguments[source];
    var instances = arguments[source + 1u];
    if is_too_large(vertices, instances) {
        instances = 0u;
    }
    let triangles = vertices / 3u * instances;
    let groups = (triangles + job.group_triangles - 1u) / job.group_triangles;
    return Guest(vertices / 3u, triangles, groups, (groups + job.most_groups - 1u) / job.most_groups);
}

// One workgroup. Each thread counts the commands of its share of the draws, and writes them after the earlier threads'.
@compute @workgroup_size(THREADS)
fn to_commands(@builtin(local_invocation_index) thread: u32) {
    let count = draw_count();
    let share = (count + THREADS - 1u) / THREADS;
    let first = thread * share;
    let end = min(first + share, count);
    var own = 0u;
    for (var number = first; number < end; number++) {
        own += guest_draw(number).commands;
    }
    shares[thread] = min(own, job.room + 1u);
    workgroupBarrier();

    var next = 0u;
    var all = 0u;
    for (var other = 0u; other < THREADS; other++) {
        next += select(0u, shares[other], other < thread);
        all += shares[other];
    }
    if all > job.room {
        fault[job.fault_at] = job.too_large;
        all = 0u;
    }
    if thread == 0u {
        copied[0] = all;
    }
    for (var number = first; number < end && all != 0u; number++) {
        let draw = guest_draw(number);
        let source = job.arguments_at + number * job.stride;
        for (var group = 0u; group < draw.groups; group += job.most_groups) {
            let to = 1u + next * COMMAND;
            copied[to] = min(draw.groups - group, job.most_groups);
            copied[to + 1u] = 1u;
            copied[to + 2u] = 1u;
            copied[to + 3u] = group;
            copied[to + 4u] = draw.instance_triangles;
            copied[to + 5u] = draw.triangles;
            copied[to + 6u] = min(arguments[source + 2u], job.indices);
            copied[to + 7u] = arguments[source + job.size - 2u];
            copied[to + 8u] = arguments[source + job.size - 1u];
            copied[to + 9u] = number;
            next++;
        }
    }
}
