// Decides what a layer's metadata clears it to, so that the CPU never has to see what the guest wrote there. If all
// tiles say the same, the host's own clears can do the work. Otherwise each pixel looks up its tile.

const DCC = 0u;
const CMASK = 1u;
const HTILE_DEPTH = 2u;

// The choices. Below these, bit 1 says that colour is 1, and bit 0 that alpha is.
const REGISTERS = 4u;
const FIRST_TEXEL = 5u;
const NOT_CLEARED = 6u;

struct Job {
    // The bits of a texel, for each choice up to REGISTERS.
    zero: vec4u,
    alpha_one: vec4u,
    colour_one: vec4u,
    one: vec4u,
    registers: vec4u,
    kind: u32,
    has_registers: u32,
    // Which dword of `metadata` is the layer's first, and how many it has.
    first: u32,
    dwords: u32,
    layer: u32,
    // The least choice that `cover` draws for a whole layer.
    least_drawn: u32,
    // The host's pixels along a side of the guest's.
    factor: u32,
    // Which dword of `faults` gets which code if the tiles differ. 0 is no fault.
    fault: u32,
    fault_code: u32,
}

var<immediate> job: Job;
@group(0) @binding(0) var<storage, read> metadata: array<u32>;
@group(0) @binding(1) var<storage, read> first_texel: vec4u;
// A condition for each choice below FIRST_TEXEL, and then whether the tiles differ.
@group(0) @binding(2) var<storage, read_write> chosen: array<u32>;
@group(0) @binding(2) var<storage, read> decided: array<u32>;
@group(0) @binding(3) var<storage, read> level: Addressing;
@group(0) @binding(4) var<storage, read_write> faults: array<u32>;

// What the tile in the low bits of `word` says.
fn choice(word: u32) -> u32 {
    switch job.kind {
        case DCC: {
            switch word & 0xff {
                case 0x00u, 0x40u, 0x80u, 0xc0u: { return (word >> 6) & 3; }
                case 0x10u: { return FIRST_TEXEL; }
                case 0x20u: { return select(NOT_CLEARED, REGISTERS, job.has_registers != 0); }
                default: { return NOT_CLEARED; }
            }
        }
        case CMASK: {
            return select(NOT_CLEARED, REGISTERS, (word & 0xf) == 0);
        }
        case HTILE_DEPTH: {
            // A texture unit takes a cleared tile's depth from the top of its range, and knows only 0 and 1.
            return select(NOT_CLEARED, select(3 * (word >> 31), REGISTERS, job.has_registers != 0), (word & 0xf) == 0);
        }
        default: {
            return select(NOT_CLEARED, REGISTERS, (word & 0x300) == 0);
        }
    }
}

// Conditions start as 1 and are only ever taken away, so threads need no order.
@compute @workgroup_size(64)
fn decide(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let first_word = metadata[job.first];
    let first = choice(first_word);
    if id.x < FIRST_TEXEL && id.x != first {
        chosen[id.x] = 0;
    }
    let tile_bits = select(select(32u, 4u, job.kind == CMASK), 8u, job.kind == DCC);
    var differs = false;
    for (var index = id.x; index < job.dwords && job.dwords > 1; index += 64 * groups.x) {
        let word = metadata[job.first + index];
        for (var shift = 0u; shift < 32 && (index == 0 || word != first_word); shift += tile_bits) {
            differs |= choice(word >> shift) != first;
        }
    }
    if differs && job.fault_code != 0 {
        faults[job.fault] = job.fault_code;
    } else if differs {
        chosen[FIRST_TEXEL] = 1;
        if first < FIRST_TEXEL {
            chosen[first] = 0;
        }
    }
}

struct Corner {
    @builtin(position) position: vec4f,
    // The choice of every tile, or more than NOT_CLEARED if each has its own.
    @location(0) @interpolate(flat) choice: u32,
}

// Covers the layer, or collapses the triangle.
@vertex
fn cover(@builtin(vertex_index) index: u32) -> Corner {
    let of_all = select(choice(metadata[job.first]), NOT_CLEARED + 1, decided[FIRST_TEXEL] != 0);
    let drawn = of_all >= job.least_drawn && of_all != NOT_CLEARED;
    return Corner(vec4(select(vec2f(2), covering_corner(index).xy, drawn), 0, 1), of_all);
}

fn cleared_bits(corner: Corner) -> vec4u {
    var own = corner.choice;
    if own > NOT_CLEARED {
        let pixel = vec2u(corner.position.xy) / job.factor;
        let row = row_part(plane_part(job.layer, 0u), pixel.y);
        let column = column_part(pixel.x);
        let byte = element_offset(row, column);
        let shift = byte % 4 * 8 + ((row.word ^ column.word) >> 24) * 4;
        own = choice(metadata[job.first + min(byte / 4, job.dwords - 1)] >> shift);
    }
    if own == NOT_CLEARED {
        discard;
    }
    var values = array(job.zero, job.alpha_one, job.colour_one, job.one, job.registers, first_texel);
    return values[min(own, FIRST_TEXEL)];
}

@fragment
fn put_colour(corner: Corner) -> @location(0) vec4u {
    return cleared_bits(corner);
}

@fragment
fn put_depth(corner: Corner) -> @builtin(frag_depth) f32 {
    return bitcast<f32>(cleared_bits(corner).x);
}

@fragment
fn put_stencil(corner: Corner) {
    _ = cleared_bits(corner);
}
