// Reads a layer with samples into packed planes, one for each sample. No copy command can.

struct Job {
    width: u32,
    height: u32,
    first_row: u32,
}

var<immediate> job: Job;
@group(0) @binding(2) var integers: texture_multisampled_2d<u32>;
@group(0) @binding(2) var depths: texture_depth_multisampled_2d;

fn place(id: vec3u, column: u32) -> vec2u {
    return vec2(min(id.x * 4 + column, job.width - 1), job.first_row + id.y);
}

fn put(id: vec3u, four: Four) {
    let across = (job.width + 3) / 4;
    if id.x < across && id.y < job.height {
        store_four((id.z * job.height + id.y) * across + id.x, four);
    }
}

@compute @workgroup_size(8, 8)
fn take_integers(@builtin(global_invocation_id) id: vec3u) {
    var four: Four;
    for (var column = 0u; column < 4; column++) {
        four[column] = textureLoad(integers, place(id, column), id.z);
    }
    put(id, four);
}

@compute @workgroup_size(8, 8)
fn take_depths(@builtin(global_invocation_id) id: vec3u) {
    var four: Four;
    for (var column = 0u; column < 4; column++) {
        let depth = textureLoad(depths, place(id, column), id.z);
        four[column].x = select(bitcast<u32>(depth), u32(round(depth * 65535)), PACKED_BYTES == 2);
    }
    put(id, four);
}
