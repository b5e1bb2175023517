// Moves elements between a guest's order and packed order. Each sample is a plane of its own there.
//
// The host puts TILED_BYTES in front of this file, and UNORM_ONE: for depth that the guest keeps as
// an integer and the host as a float, the integer that means 1, and otherwise 0. BitsImage is a storage
// image of PACKED_BYTES.

struct Job {
    // In elements.
    width: u32,
    height: u32,
    first_row: u32,
    first_slice: u32,
    // The host's, and how many of those keep each of the guest's.
    samples: u32,
    copies: u32,
    // What takes an offset in the surface to one in `tiled`.
    rebase: u32,
}

var<immediate> job: Job;
@group(0) @binding(2) var<storage, read> level: Addressing;
@group(0) @binding(3) var<storage, read_write> tiled_words: array<u32>;
@group(0) @binding(4) var<storage, read_write> tiled_vectors: array<vec4u>;
@group(0) @binding(5) var<storage, read_write> tiled_shared: array<atomic<u32>>;
@group(0) @binding(6) var layers: BitsImage;

const ROWS = 4u;
const SMALL_MASK = 0xffffffffu >> (32 - 8 * min(TILED_BYTES, 4));

// Scaling by a power of two is exact, so every integer has a float of its own and comes back from it.
fn to_float(bits: u32) -> u32 {
    let scaled = f32(bits & UNORM_ONE) / (f32(UNORM_ONE) + 1);
    if UNORM_ONE > 0xffff {
        return bitcast<u32>(scaled) + u32(scaled != 0);
    }
    return bitcast<u32>(min(scaled + scaled / 65535, 1));
}

fn from_float(bits: u32) -> u32 {
    let depth = saturate(bitcast<f32>(bits));
    let scaled = depth * (f32(UNORM_ONE) + 1);
    let whole = floor(scaled);
    return u32(whole + round(scaled - whole - depth));
}

fn load_tiled(row: Part, column: Part) -> vec4u {
    let at = element_offset(row, column) + job.rebase;
    if TILED_BYTES == 16 {
        return to_stand_in(tiled_vectors[at / 16]);
    }
    var element = vec4(tiled_words[at / 4], 0, 0, 0);
    if TILED_BYTES < 4 {
        element.x = (element.x >> (at % 4 * 8)) & SMALL_MASK;
    }
    if TILED_BYTES >= 8 {
        element.y = tiled_words[at / 4 + 1];
    }
    if TILED_BYTES == 12 {
        element.z = tiled_words[at / 4 + 2];
    }
    if UNORM_ONE != 0 {
        element.x = to_float(element.x);
    }
    return to_stand_in(element);
}

fn store_tiled(row: Part, column: Part, kept: vec4u) {
    let element = from_stand_in(kept);
    let at = element_offset(row, column) + job.rebase;
    let low = select(element.x, from_float(element.x), UNORM_ONE != 0);
    if TILED_BYTES == 16 {
        tiled_vectors[at / 16] = element;
    } else if TILED_BYTES < 4 {
        // Other threads change only the dword's other bytes.
        let shift = at % 4 * 8;
        atomicXor(&tiled_shared[at / 4], (atomicLoad(&tiled_shared[at / 4]) ^ (low << shift)) & (SMALL_MASK << shift));
    } else {
        tiled_words[at / 4] = low;
        if TILED_BYTES >= 8 {
            tiled_words[at / 4 + 1] = element.y;
        }
        if TILED_BYTES == 12 {
            tiled_words[at / 4 + 2] = element.z;
        }
    }
}

// A thread moves four columns of ROWS rows. Columns past the edge repeat the last one.
fn move_patch(id: vec3u, to_tiled: bool) {
    if id.x * 4 >= job.width || (to_tiled && id.z % job.copies != 0) {
        return;
    }
    let x = min(id.x * 4 + vec4u(0, 1, 2, 3), vec4(job.width - 1));
    let columns = array(column_part(x.x), column_part(x.y), column_part(x.z), column_part(x.w));
    let plane = plane_part(job.first_slice + id.z / job.samples, id.z % job.samples / job.copies);
    for (var y = id.y * ROWS; y < min(id.y * ROWS + ROWS, job.height); y++) {
        let row = row_part(plane, job.first_row + y);
        let index = (id.z * job.height + y) * ((job.width + 3) / 4) + id.x;
        if to_tiled {
            let four = load_four(index);
            store_tiled(row, columns[0], four[0]);
            if x.y > x.x { store_tiled(row, columns[1], four[1]); }
            if x.z > x.y { store_tiled(row, columns[2], four[2]); }
            if x.w > x.z { store_tiled(row, columns[3], four[3]); }
        } else {
            let left = array(load_tiled(row, columns[0]), load_tiled(row, columns[1]));
            store_four(index, Four(left[0], left[1], load_tiled(row, columns[2]), load_tiled(row, columns[3])));
        }
    }
}

@compute @workgroup_size(8, 8)
fn detile(@builtin(global_invocation_id) id: vec3u) {
    move_patch(id, false);
}

fn put_in_layer(row: Part, column: Part, place: vec3u) {
    if place.x < job.width {
        textureStore(layers, place.xy, place.z, load_tiled(row, column));
    }
}

// Colour can skip packed order. A thread's four columns lie eight apart, so neighbours store together.
@compute @workgroup_size(8, 8)
fn detile_to_layers(@builtin(global_invocation_id) id: vec3u) {
    let x = id.x / 8 * 32 + id.x % 8 + vec4u(0, 8, 16, 24);
    let columns = array(column_part(x.x), column_part(x.y), column_part(x.z), column_part(x.w));
    let z = job.first_slice + id.z;
    let plane = plane_part(z, 0u);
    for (var y = job.first_row + id.y * ROWS; y < job.first_row + min(id.y * ROWS + ROWS, job.height); y++) {
        let row = row_part(plane, y);
        put_in_layer(row, columns[0], vec3(x.x, y, z));
        put_in_layer(row, columns[1], vec3(x.y, y, z));
        put_in_layer(row, columns[2], vec3(x.z, y, z));
        put_in_layer(row, columns[3], vec3(x.w, y, z));
    }
}

@compute @workgroup_size(8, 8)
fn tile(@builtin(global_invocation_id) id: vec3u) {
    move_patch(id, true);
}
