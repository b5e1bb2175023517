// Decides from a layer's first tile what its metadata clears it to, so that the CPU never has to
// see what the guest wrote there.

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
    // Which dword of `metadata` is the layer's first.
    first: u32,
    // The least choice that `cover` draws.
    least_drawn: u32,
}

var<immediate> job: Job;
@group(0) @binding(0) var<storage, read> metadata: array<u32>;
@group(0) @binding(1) var<storage, read> first_texel: vec4u;
@group(0) @binding(2) var<storage, read_write> chosen: array<u32>;

fn choice() -> u32 {
    let word = metadata[job.first];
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

// Gives the conditions of the host's own clears.
@compute @workgroup_size(5)
fn decide(@builtin(local_invocation_index) index: u32) {
    chosen[index] = u32(index == choice());
}

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(flat) bits: vec4u,
}

// Covers the layer, or collapses the triangle.
@vertex
fn cover(@builtin(vertex_index) index: u32) -> Corner {
    let chosen_here = choice();
    var values = array(job.zero, job.alpha_one, job.colour_one, job.one, job.registers, first_texel);
    let bits = values[min(chosen_here, FIRST_TEXEL)];
    let drawn = chosen_here >= job.least_drawn && chosen_here != NOT_CLEARED;
    let depth = select(0, bitcast<f32>(bits.x), job.kind == HTILE_DEPTH);
    return Corner(vec4(select(vec2f(2), covering_corner(index).xy, drawn), depth, 1), bits);
}

@fragment
fn put_colour(corner: Corner) -> @location(0) vec4u {
    return corner.bits;
}

@fragment
fn put_depth(corner: Corner) {}

@fragment
fn put_stencil(corner: Corner) {}
