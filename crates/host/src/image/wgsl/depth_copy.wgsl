// Puts packed depth and stencil into the packed elements of a colour target.

struct Job {
    // The target's width and rows, and the columns that are copied.
    width: u32,
    rows: u32,
    left: u32,
    right: u32,
    // A bit for each of the target's samples that is written, and the sample that they get: all ones for their like.
    written: u32,
    sample: u32,
    // The elements in a row of the sources.
    source_row: u32,
    // The size of a source's depth, or 0 if it is not copied.
    depth_bytes: u32,
    // The bits of the target's depth, and where they start. 32 are a float.
    depth_bits: u32,
    depth_at: u32,
    // Where its stencil starts, or all ones if that is not copied.
    stencil_at: u32,
}

var<immediate> job: Job;
@group(0) @binding(2) var<storage> depths: array<u32>;
@group(0) @binding(3) var<storage> stencils: array<u32>;

fn depth_at(index: u32) -> u32 {
    var depth: f32;
    if job.depth_bytes == 2 {
        depth = unpack2x16unorm(depths[index / 2])[index % 2];
    } else {
        depth = bitcast<f32>(depths[index]);
    }
    if job.depth_bits == 32 {
        return bitcast<u32>(depth);
    }
    return u32(round(saturate(depth) * f32((1u << job.depth_bits) - 1)));
}

@compute @workgroup_size(8, 8)
fn copy_depth(@builtin(global_invocation_id) id: vec3u) {
    let across = (job.width + 3) / 4;
    if id.x >= across || id.y >= job.rows || extractBits(job.written, id.z, 1) == 0 {
        return;
    }
    let place = (id.z * job.rows + id.y) * across + id.x;
    var four = load_four(place);
    for (var x = max(4 * id.x, job.left); x < min(4 * id.x + 4, job.right); x++) {
        let index = (select(job.sample, id.z, job.sample == 0xffffffff) * job.rows + id.y) * job.source_row + x;
        var element = four[x % 4];
        if job.depth_bytes != 0 {
            element.x = insertBits(element.x, depth_at(index), job.depth_at, job.depth_bits);
        }
        if job.stencil_at != 0xffffffff {
            let word = job.stencil_at / 32;
            element[word] = insertBits(element[word], stencils[index / 4] >> (8 * (index % 4)), job.stencil_at % 32, 8);
        }
        four[x % 4] = element;
    }
    store_four(place, four);
}
