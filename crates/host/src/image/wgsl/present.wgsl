// Draws a display buffer over a whole target, of any size.

struct Job {
    // The picture's texels for each pixel of the target, and the last of them.
    step: vec2f,
    last: vec2i,
    swaps_red_and_blue: u32,
    // Whether the target applies the sRGB curve, which the picture has already.
    undoes_curve: u32,
}

var<immediate> job: Job;
@group(0) @binding(0) var picture: texture_2d<f32>;

@vertex
fn cover(@builtin(vertex_index) index: u32) -> @builtin(position) vec4f {
    return covering_corner(index);
}

fn texel(at: vec2i) -> vec4f {
    return textureLoad(picture, clamp(at, vec2i(), job.last), 0);
}

// The average over a pixel's footprint, which is at least one texel wide. For a larger target that is a linear filter.
fn filtered(centre: vec2f) -> vec4f {
    let size = clamp(job.step, vec2f(1), vec2f(8));
    let start = centre - size / 2;
    let end = centre + size / 2;
    var sum = vec4f();
    for (var y = floor(start.y); y < end.y; y += 1) {
        for (var x = floor(start.x); x < end.x; x += 1) {
            let covered = min(vec2f(x, y) + 1, end) - max(vec2f(x, y), start);
            sum += texel(vec2i(vec2f(x, y))) * covered.x * covered.y;
        }
    }
    return sum / (size.x * size.y);
}

@fragment
fn put_colour(@builtin(position) position: vec4f) -> @location(0) vec4f {
    var colour: vec4f;
    if all(job.step == vec2f(1)) {
        colour = texel(vec2i(position.xy));
    } else {
        colour = filtered(position.xy * job.step);
    }
    if job.undoes_curve != 0 {
        let curved = saturate(colour.rgb);
        colour = vec4f(select(pow((curved + 0.055) / 1.055, vec3f(2.4)), curved / 12.92, curved <= vec3f(0.04045)), colour.a);
    }
    return select(colour, colour.bgra, job.swaps_red_and_blue != 0);
}
