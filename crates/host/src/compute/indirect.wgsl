// Turns the guest's workgroup counts into dispatches within the host's limits. Each piece takes
// the next stretch of the x axis.

struct Limits {
    most: vec3<u32>,
    pieces: u32,
    // The dwords of `counts` and `faults` at which they start.
    first_count: u32,
    first_fault: u32,
    most_in_all: u32,
    fault: u32,
}

var<immediate> limits: Limits;
@group(0) @binding(0) var<storage, read> counts: array<u32>;
@group(0) @binding(1) var<storage, read_write> pieces: array<u32>;
@group(0) @binding(2) var<storage, read_write> faults: array<u32>;

@compute @workgroup_size(1)
fn split() {
    var grid = vec3(counts[limits.first_count], counts[limits.first_count + 1], counts[limits.first_count + 2]);
    if any(grid == vec3(0u)) {
        grid = vec3(0u);
    } else if any(grid.yz > limits.most.yz)
        || (grid.x - 1) / limits.most.x >= limits.pieces
        || grid.x > limits.most_in_all / grid.y / grid.z {
        faults[limits.first_fault] = limits.fault;
        grid = vec3(0u);
    }
    for (var piece = 0u; piece < limits.pieces; piece++) {
        let width = min(grid.x, limits.most.x);
        grid.x -= width;
        pieces[3 * piece] = width;
        pieces[3 * piece + 1] = grid.y;
        pieces[3 * piece + 2] = grid.z;
    }
}
