// Adds the host's occlusion queries to the guest's running count of samples.

struct Job {
    // Where the running counts and the counters' binding start, in dwords.
    totals_at: u32,
    counters_at: u32,
    // How many results or stores there are.
    count: u32,
    backends: u32,
    // Where the first store is among the results.
    stores_at: u32,
    // The host's pixels in one of the guest's.
    pixels: u32,
}

// The count of samples follows the pipeline statistics.
const SAMPLES = 22u;
const LANES = 64u;

var<immediate> job: Job;
// The queries' results, with room for one more. Then the stores: the dword of each one's first counter, and how many
// queries came before it.
@group(0) @binding(0) var<storage, read_write> results: array<vec2<u32>>;
@group(0) @binding(1) var<storage, read_write> total: array<u32>;
@group(0) @binding(2) var<storage, read_write> counters: array<u32>;

var<workgroup> shares: array<vec2<u32>, LANES>;

fn add(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
    let sum = a + b;
    return vec2(sum.x, sum.y + u32(sum.x < b.x));
}

// Replaces each result with the running count before its query, and leaves the count after them all in both places.
@compute @workgroup_size(LANES)
fn accumulate(@builtin(local_invocation_index) lane: u32) {
    let each = (job.count + LANES - 1) / LANES;
    let first = min(lane * each, job.count);
    let end = min(first + each, job.count);
    var share = vec2(0u);
    for (var query = first; query < end; query++) {
        results[query] = guest_pixels(results[query]);
        share = add(share, results[query]);
    }
    shares[lane] = share;
    var sum = vec2(total[job.totals_at + SAMPLES], total[job.totals_at + SAMPLES + 1]);
    workgroupBarrier();
    storageBarrier();
    for (var earlier = 0u; earlier < lane; earlier++) {
        sum = add(sum, shares[earlier]);
    }
    for (var query = first; query < end; query++) {
        let result = results[query];
        results[query] = sum;
        sum = add(sum, result);
    }
    if lane == LANES - 1 {
        results[job.count] = sum;
        total[job.totals_at + SAMPLES] = sum.x;
        total[job.totals_at + SAMPLES + 1] = sum.y;
    }
}

// The host has one rasteriser, so the first backend has counted every sample.
fn write(first: u32, count: vec2<u32>) {
    for (var backend = 0u; backend < job.backends; backend++) {
        let value = select(vec2(0u), count, backend == 0);
        counters[first + 4 * backend] = value.x;
        counters[first + 4 * backend + 1] = value.y | 0x80000000u;
    }
}

@compute @workgroup_size(LANES)
fn store_each(@builtin(local_invocation_index) lane: u32) {
    for (var index = lane; index < job.count; index += LANES) {
        let store = results[job.stores_at + index];
        write(job.counters_at + store.x, results[store.y]);
    }
}

@compute @workgroup_size(1)
fn store_total() {
    write(job.counters_at, vec2(total[job.totals_at + SAMPLES], total[job.totals_at + SAMPLES + 1]));
}
