// The corners of a triangle that covers the viewport.
fn covering_corner(index: u32) -> vec4f {
    return vec4f(f32(index & 1) * 4 - 1, f32(index & 2) * 2 - 1, 0, 1);
}
