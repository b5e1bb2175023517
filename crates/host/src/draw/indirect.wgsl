// Copies a guest's draw arguments for the host, within the index buffer and the limit on vertices.

struct Job {
    // Places and steps are in dwords.
    arguments_at: u32,
    stride: u32,
    draws: u32,
    // All ones if there is no count in memory.
    count_at: u32,
    // How many draws the packet allows, which may be more than there is room for.
    allowed: u32,
    // 4 without indices, and 5 with.
    size: u32,
    first_index: u32,
    indices: u32,
    most_vertices: u32,
    fault_at: u32,
    too_large: u32,
    // For a mesh shader: the triangles of a workgroup, the most workgroups of a command, and the most commands.
    group_triangles: u32,
    most_groups: u32,
    room: u32,
    // The indices of each primitive of a list, and how many of them must be in the buffer for it to show.
    period: u32,
    fewest: u32,
    past_indices: u32,
}

var<immediate> job: Job;
@group(0) @binding(0) var<storage, read> arguments: array<u32>;
@group(0) @binding(1) var<storage, read> counts: array<u32>;
// The count, and then the draws.
@group(0) @binding(2) var<storage, read_write> copied: array<u32>;
@group(0) @binding(3) var<storage, read_write> fault: array<u32>;

fn draw_count() -> u32 {
    var count = job.allowed;
    if job.count_at != 0xffffffffu {
        count = min(count, counts[job.count_at]);
    }
    if count > job.draws {
        fault[job.fault_at] = job.too_large;
        count = 0u;
    }
    return count;
}

// A draw that is too large is also a fault.
fn is_too_large(vertices: u32, instances: u32) -> bool {
    let answer = vertices > 0u && instances > job.most_vertices / vertices;
    if answer {
        fault[job.fault_at] = job.too_large;
    }
    return answer;
}

@compute @workgroup_size(64)
fn copy(@builtin(global_invocation_id) id: vec3<u32>) {
    let count = draw_count();
    if id.x == 0u {
        copied[0] = count;
    }
    if id.x >= job.draws {
        return;
    }
    let source = job.arguments_at + id.x * job.stride;
    let to = 1u + id.x * job.size;
    for (var word = 0u; word < job.size; word++) {
        copied[to + word] = arguments[source + word];
    }
    var vertices = select(0u, arguments[source], id.x < count);
    if job.size == 5u {
        let first = min(arguments[source + 2u], job.indices);
        let kept = min(vertices, job.indices - first);
        let completes = job.period == 0xffffffffu || vertices / job.period > kept / job.period;
        if kept < vertices && kept % job.period >= job.fewest && completes && arguments[source + 1u] > 0u {
            fault[job.fault_at] = job.past_indices;
        }
        vertices = kept;
        copied[to + 2u] = job.first_index + first;
    }
    if is_too_large(vertices, arguments[source + 1u]) {
        vertices = 0u;
    }
    copied[to] = vertices;
}
