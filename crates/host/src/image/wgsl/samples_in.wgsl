// Draws packed planes, one for each sample, into a layer with samples. No copy command can.

struct Job {
    width: u32,
    height: u32,
    first_row: u32,
    // For stencil, the bit that this draw sets.
    bit: u32,
}

var<immediate> job: Job;

@vertex
fn cover(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return covering_corner(index);
}

fn element(position: vec4f, sample: u32) -> vec4u {
    let at = vec2u(position.xy);
    var four = load_four((sample * job.height + at.y - job.first_row) * ((job.width + 3) / 4) + at.x / 4);
    return four[at.x % 4];
}

@fragment
fn put_colour(@builtin(position) position: vec4f, @builtin(sample_index) sample: u32) -> @location(0) vec4u {
    return element(position, sample);
}

@fragment
fn put_depth(@builtin(position) position: vec4f, @builtin(sample_index) sample: u32) -> @builtin(frag_depth) f32 {
    let bits = element(position, sample).x;
    return select(bitcast<f32>(bits), f32(bits) / 65535, PACKED_BYTES == 2);
}

@fragment
fn put_stencil(@builtin(position) position: vec4f, @builtin(sample_index) sample: u32) {
    if (element(position, sample).x & job.bit) != job.bit {
        discard;
    }
}
