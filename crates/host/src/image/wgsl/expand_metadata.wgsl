// Marks metadata as expanded, and keeps the fields that describe another plane.

struct Job {
    first: u32,
    count: u32,
    keep: u32,
    ones: u32,
}

var<immediate> job: Job;
@group(0) @binding(0) var<storage, read_write> metadata: array<u32>;

@compute @workgroup_size(64)
fn expand(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    for (var index = id.x; index < job.count; index += groups.x * 64) {
        metadata[job.first + index] = (metadata[job.first + index] & job.keep) | job.ones;
    }
}
