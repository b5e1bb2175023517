// Makes a byte for each texel of some rows of a slice: all ones if its element lies in a page that is not mapped.

struct Job {
    // In texels.
    size: vec2u,
    element_size: vec2u,
    first_row: u32,
    slice: u32,
    // Where the surface starts in its first page.
    lead: u32,
}

const PAGE = 4096u;

var<immediate> job: Job;
@group(0) @binding(2) var<storage, read> level: Addressing;
@group(0) @binding(3) var<storage, read> unmapped: array<u32>;

@compute @workgroup_size(8, 8)
fn mark_holes(@builtin(global_invocation_id) id: vec3u) {
    let across = (job.size.x + 3) / 4;
    if id.x >= across || id.y >= job.size.y {
        return;
    }
    let row = row_part(plane_part(job.slice, 0u), (job.first_row + id.y) / job.element_size.y);
    var four: Four;
    for (var column = 0u; column < 4; column++) {
        let x = min(4 * id.x + column, job.size.x - 1) / job.element_size.x;
        let page = (job.lead + element_offset(row, column_part(x))) / PAGE;
        four[column].x = 0xff * extractBits(unmapped[page / 32], page % 32, 1);
    }
    store_four(id.y * across + id.x, four);
}
