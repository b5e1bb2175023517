// Keeps the pipeline statistics that only drawing tells. They are in the order of `operations::draw::Statistic`.

const PIXELS = 0u;
const CLIPPED_PRIMITIVES = 1u;
const CLIPPER_INPUTS = 2u;
const EMITTED_PRIMITIVES = 5u;
const DOMAIN_THREADS = 9u;
const STATISTICS = 11u;

struct Job {
    // Where the running counts and the guest's copy are, in dwords.
    totals_at: u32,
    counters_at: u32,
    // The host's query, and the fields of `DrawStatistics`.
    query: u32,
    tessellated: u32,
    emitted: u32,
    paired: u32,
    // The host's pixels in one of the guest's.
    pixels: u32,
}

var<immediate> job: Job;
// Four for each of the host's queries; or what the command processor has counted of each statistic.
@group(0) @binding(0) var<storage, read> results: array<vec2u>;
@group(0) @binding(1) var<storage, read_write> totals: array<u32>;
@group(0) @binding(2) var<storage, read_write> counters: array<u32>;

fn total_plus(statistic: u32, amount: vec2u) -> vec2u {
    let at = job.totals_at + 2 * statistic;
    let sum = vec2(totals[at], totals[at + 1]) + amount;
    return vec2(sum.x, sum.y + u32(sum.x < amount.x));
}

fn add(statistic: u32, amount: vec2u) {
    let sum = total_plus(statistic, amount);
    totals[job.totals_at + 2 * statistic] = sum.x;
    totals[job.totals_at + 2 * statistic + 1] = sum.y;
}

fn primitives(host: vec2u) -> vec2u {
    return select(host, vec2((host.x >> 1) | (host.y << 31), host.y >> 1), job.paired != 0);
}

@compute @workgroup_size(1)
fn accumulate() {
    let first = 4 * job.query;
    add(DOMAIN_THREADS, results[first] * job.tessellated);
    add(EMITTED_PRIMITIVES, primitives(results[first + 1]) * job.emitted);
    add(CLIPPER_INPUTS, primitives(results[first + 1]));
    add(CLIPPED_PRIMITIVES, primitives(results[first + 2]));
    add(PIXELS, guest_pixels(results[first + 3]));
}

@compute @workgroup_size(1)
fn store() {
    for (var statistic = 0u; statistic < STATISTICS; statistic++) {
        let sum = total_plus(statistic, results[statistic]);
        counters[job.counters_at + 2 * statistic] = sum.x;
        counters[job.counters_at + 2 * statistic + 1] = sum.y;
    }
}
