// Keeps the offsets and counters of streamout. `cp::geometry::streamout` describes the state.

struct Parameters {
    // Of each buffer that the stream writes, in dwords. The others have no stride.
    sizes: vec4u,
    strides: vec4u,
    // The stream, or for `resume` the buffer.
    which: u32,
    corners: u32,
    // Whether the offset to resume from was loaded in bytes.
    in_bytes: u32,
    // Whether the counters run.
    counts: u32,
}

const OFFSETS = 0u;
const BYTE_OFFSETS = 4u;
const COUNTERS = 8u;

// What a round's waves are told.
struct Reservation {
    offsets: vec4u,
    vertices: u32,
}

var<immediate> parameters: Parameters;
@group(0) @binding(0) var<storage, read_write> state: array<u32>;
@group(0) @binding(1) var<storage> needed: u32;
@group(0) @binding(2) var<storage, read_write> reservation: Reservation;

fn set_offset(buffer: u32, dwords: u32) {
    state[OFFSETS + buffer] = dwords;
    state[BYTE_OFFSETS + buffer] = 4 * dwords;
}

fn add_to_counter(counter: u32, amount: u32) {
    let low = COUNTERS + 4 * parameters.which + 2 * counter;
    state[low] += amount;
    state[low + 1] += u32(state[low] < amount);
}

// Makes room for as many whole primitives as fit in every buffer of the stream.
@compute @workgroup_size(1)
fn reserve() {
    var written = needed;
    for (var buffer = 0u; buffer < 4; buffer++) {
        let offset = state[OFFSETS + buffer];
        reservation.offsets[buffer] = offset;
        if parameters.strides[buffer] != 0 {
            let room = parameters.sizes[buffer] - min(offset, parameters.sizes[buffer]);
            written = min(written, room / (parameters.strides[buffer] * parameters.corners));
        }
    }
    if all(parameters.strides == vec4u()) {
        written = 0;
    }
    reservation.vertices = written * parameters.corners;
    for (var buffer = 0u; buffer < 4; buffer++) {
        set_offset(buffer, reservation.offsets[buffer] + reservation.vertices * parameters.strides[buffer]);
    }
    add_to_counter(0, needed * parameters.counts);
    add_to_counter(1, written * parameters.counts);
}

// Brings a buffer's offset in one unit in line with the one just loaded in the other.
@compute @workgroup_size(1)
fn resume() {
    let buffer = parameters.which;
    set_offset(buffer, select(state[OFFSETS + buffer], state[BYTE_OFFSETS + buffer] / 4, parameters.in_bytes != 0));
}
