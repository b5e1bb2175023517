// An exclusive prefix sum or maximum, in one workgroup. Each invocation takes a run of neighbours.

const THREADS = 256u;

struct Parameters {
    // How many numbers there are, or 0 for one for each of the round's runs.
    count: u32,
    maximum: u32,
}

var<immediate> parameters: Parameters;
@group(0) @binding(0) var<storage> round: Round;
@group(0) @binding(1) var<storage, read_write> sums: Sums;

var<workgroup> partial: array<u32, THREADS>;
var<workgroup> coarse: array<u32, 16>;

fn combine(a: u32, b: u32) -> u32 {
    return select(a + b, max(a, b), parameters.maximum != 0);
}

@compute @workgroup_size(THREADS)
fn scan(@builtin(local_invocation_index) thread: u32) {
    let count = select(parameters.count, round.runs.x, parameters.count == 0);
    let share = divide_up(count, THREADS);
    let first = min(thread * share, count);
    let end = min(first + share, count);
    var own = 0u;
    for (var i = first; i < end; i++) {
        own = combine(own, sums.each[i]);
    }
    partial[thread] = own;
    workgroupBarrier();

    var before = 0u;
    for (var i = thread & ~15u; i < thread; i++) {
        before = combine(before, partial[i]);
    }
    if thread % 16 == 15 {
        coarse[thread / 16] = combine(before, own);
    }
    workgroupBarrier();

    for (var i = 0u; i < thread / 16; i++) {
        before = combine(before, coarse[i]);
    }
    for (var i = first; i < end; i++) {
        let number = sums.each[i];
        sums.each[i] = before;
        before = combine(before, number);
    }
    if thread == THREADS - 1 {
        sums.total = before;
    }
}
