// Copies packed planes to another resolution. Each element is the source's at its centre, so that any format
// survives, and so that enlarging and then shrinking changes nothing.

struct Job {
    size: vec2u,
    source_size: vec2u,
}

var<immediate> job: Job;
@group(0) @binding(2) var<storage> source: array<u32>;

fn element(index: u32) -> vec4u {
    if PACKED_BYTES < 4 {
        let byte = index * PACKED_BYTES;
        return vec4(extractBits(source[byte / 4], 8 * (byte % 4), 8 * min(PACKED_BYTES, 4)));
    }
    var words = vec4u();
    for (var word = 0u; word < PACKED_BYTES / 4; word++) {
        words[word] = source[index * (PACKED_BYTES / 4) + word];
    }
    return words;
}

@compute @workgroup_size(8, 8)
fn resample(@builtin(global_invocation_id) id: vec3u) {
    let across = (job.size.x + 3) / 4;
    if id.x >= across || id.y >= job.size.y {
        return;
    }
    let shrinks_by = max(job.source_size.x / job.size.x, 1);
    let grows_by = max(job.size.x / job.source_size.x, 1);
    var four: Four;
    for (var column = 0u; column < 4; column++) {
        let at = (vec2(min(4 * id.x + column, job.size.x - 1), id.y) * shrinks_by + shrinks_by / 2) / grows_by;
        four[column] = element((id.z * job.source_size.y + at.y) * ((job.source_size.x + 3) & ~3u) + at.x);
    }
    store_four((id.z * job.size.y + id.y) * across + id.x, four);
}
