// Exchanges red and blue in packed pixels, since wgpu has most display formats in one order only.

struct Job {
    // Pixels go four at a time.
    fours: u32,
    component_bits: u32,
}

var<immediate> job: Job;

fn swapped(pixel: vec4u) -> vec4u {
    let bits = job.component_bits;
    if PACKED_BYTES == 8 {
        return insertBits(pixel, pixel.yxzw, 0, 16);
    }
    return insertBits(insertBits(pixel, pixel >> vec4(2 * bits), 0, bits), pixel, 2 * bits, bits);
}

@compute @workgroup_size(256)
fn swap(@builtin(global_invocation_id) id: vec3u) {
    if id.x < job.fours {
        let four = load_four(id.x);
        store_four(id.x, Four(swapped(four[0]), swapped(four[1]), swapped(four[2]), swapped(four[3])));
    }
}
