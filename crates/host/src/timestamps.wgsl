// Turns a reading of the GPU's clock into one of the guest's.
//
// Each timestamp is the last one plus the GPU's time since, but never before the guest's clock was when it was recorded.
// So differences measure the GPU, and the two clocks stay together with no calibration.

struct Job {
    earliest: u64,
    // The bits that the GPU's clock has.
    mask: u64,
    // The guest's ticks for each of the GPU's: a whole number, and a fraction of 32 bits.
    whole: u32,
    fraction: u32,
    is_first: u32,
    // Where the timestamp goes, and how many of its dwords.
    first: u32,
    dwords: u32,
}

struct Clock {
    reading: u64,
    last_reading: u64,
    last_timestamp: u64,
}

var<immediate> job: Job;
@group(0) @binding(0) var<storage, read_write> clock: Clock;
@group(0) @binding(1) var<storage, read_write> guest: array<u32>;

@compute @workgroup_size(1)
fn convert() {
    var time = job.earliest;
    if job.is_first == 0 {
        var ticks = (clock.reading - clock.last_reading) & job.mask;
        // Some clocks start again when the GPU has slept.
        if ticks > job.mask / 2 {
            ticks = 0;
        }
        let fraction = (ticks >> 32) * u64(job.fraction) + ((u64(u32(ticks)) * u64(job.fraction)) >> 32);
        time = max(time, clock.last_timestamp + max(ticks * u64(job.whole) + fraction, 1));
    }
    clock.last_reading = clock.reading;
    clock.last_timestamp = time;
    guest[job.first] = u32(time);
    if job.dwords == 2 {
        guest[job.first + 1] = u32(time >> 32);
    }
}
