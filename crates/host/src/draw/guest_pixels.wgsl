// A 64-bit count of the host's pixels as one of the guest's, which have `job.pixels` each. It rounds up, so that
// whatever is visible counts.
fn guest_pixels(host: vec2u) -> vec2u {
    let middle = ((host.y % job.pixels) << 16) | (host.x >> 16);
    let low = ((middle % job.pixels) << 16) | (host.x & 0xffff);
    let whole = ((middle / job.pixels) << 16) | (low / job.pixels);
    let rounded = whole + u32(low % job.pixels != 0);
    return vec2(rounded, host.y / job.pixels + u32(rounded < whole));
}
