// Draws over one layer if its metadata says that it is cleared. The vertex stage decides, so the
// CPU never has to see what the guest wrote there.

const DCC = 0u;
const CMASK = 1u;
const HTILE_DEPTH = 2u;
const HTILE_STENCIL = 3u;

struct Job {
    // The bits of the components that DCC's codes call colour, and of the one they call alpha, at 1.
    colour_one: vec4u,
    alpha_one: vec4u,
    // What the registers say that a cleared texel holds.
    registers: vec2u,
    has_registers: u32,
    kind: u32,
    // Which dword of `metadata` is the layer's first.
    first: u32,
    // The bits of its first dword that a texel has.
    texel_mask: u32,
}

var<immediate> job: Job;
@group(0) @binding(0) var<storage, read> metadata: array<u32>;
@group(0) @binding(1) var<storage, read> first_texel: vec4u;

struct Corner {
    @builtin(position) position: vec4f,
    @location(0) @interpolate(flat) bits: vec4u,
}

@vertex
fn cover(@builtin(vertex_index) index: u32) -> Corner {
    let word = metadata[job.first];
    var cleared = false;
    // Registers have room for 64 bits. Wider texels take the first dword for all three colours.
    var bits = select(job.registers.xyxy, job.registers.xxxy, (job.colour_one | job.alpha_one).w != 0);
    switch job.kind {
        case DCC: {
            let code = word & 0xff;
            cleared = (code & 0x3f) == 0 || code == 0x10 || (code == 0x20 && job.has_registers != 0);
            if code == 0x10 {
                bits = first_texel;
            } else if code != 0x20 {
                bits = (job.colour_one * (code >> 7)) | (job.alpha_one * ((code >> 6) & 1));
            }
        }
        case CMASK: {
            cleared = (word & 0xf) == 0;
        }
        case HTILE_DEPTH: {
            cleared = (word & 0xf) == 0;
            // A texture unit takes a cleared tile's depth from the top of its range, and knows only 0 and 1.
            bits.x = select(bitcast<u32>(f32(word >> 31)), bits.x, job.has_registers != 0);
        }
        default: {
            cleared = (word & 0x300) == 0;
        }
    }
    bits.x &= select(job.texel_mask, 0xffffffff, job.kind == HTILE_DEPTH);
    // Depth comes from the triangle, so that the host can keep it compressed.
    let depth = select(0, saturate(bitcast<f32>(bits.x)), job.kind == HTILE_DEPTH);
    return Corner(vec4(select(vec2f(2), covering_corner(index).xy, cleared), depth, 1), bits);
}

@fragment
fn put_colour(corner: Corner) -> @location(0) vec4u {
    return corner.bits;
}

@fragment
fn put_depth(corner: Corner) {}

@fragment
fn put_stencil(corner: Corner) {}
