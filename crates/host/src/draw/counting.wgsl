// Adds the host's occlusion queries to the guest's running count of samples.

struct Job {
    // Where the running counts and the first backend's counter are, in dwords.
    totals_at: u32,
    counters_at: u32,
    // How many of the results count.
    queries: u32,
    backends: u32,
}

// The count of samples follows the pipeline statistics.
const SAMPLES = 22u;

var<immediate> job: Job;
@group(0) @binding(0) var<storage, read> results: array<vec2<u32>>;
@group(0) @binding(1) var<storage, read_write> total: array<u32>;
@group(0) @binding(2) var<storage, read_write> counters: array<u32>;

fn count() -> vec2<u32> {
    var sum = vec2(total[job.totals_at + SAMPLES], total[job.totals_at + SAMPLES + 1]);
    for (var query = 0u; query < job.queries; query++) {
        let result = results[query];
        sum += result;
        sum.y += u32(sum.x < result.x);
    }
    return sum;
}

// The host has one rasteriser, so the first backend has counted every sample.
@compute @workgroup_size(1)
fn store() {
    var value = count();
    for (var backend = 0u; backend < job.backends; backend++) {
        let at = job.counters_at + 4 * backend;
        counters[at] = value.x;
        counters[at + 1] = value.y | 0x80000000u;
        value = vec2(0u);
    }
}

@compute @workgroup_size(1)
fn accumulate() {
    let sum = count();
    total[job.totals_at + SAMPLES] = sum.x;
    total[job.totals_at + SAMPLES + 1] = sum.y;
}
