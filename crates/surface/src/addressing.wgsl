// The address function of `surface::Addressing`, whose bytes `level` holds. The module that includes
// this file declares `level`. A position's x and the rest are worked out apart, so that a thread
// which moves a patch of elements does each once.

struct Rotation {
    bits: u32,
    start: u32,
    step: u32,
    shift: u32,
}

struct Addressing {
    // For x, y, z and the sample, and for each four of their bits, what every value flips in the word.
    flips: array<u32, 256>,
    block_shift: array<u32, 3>,
    seed: u32,
    block_stride: array<u32, 3>,
    split_stride: u32,
    origin: array<u32, 2>,
    base: u32,
    element_bytes: u32,
    pipe: Rotation,
    bank: Rotation,
}

// What some coordinates contribute to an address.
struct Part {
    word: u32,
    offset: u32,
}

// What every element needs of `level`. `plane_part` reads it, once for a thread.
var<private> splice: Splice;

struct Splice {
    base: u32,
    split_stride: u32,
    channel_bits: u32,
}

fn flips(axis: u32, coordinate: u32) -> u32 {
    let at = axis * 64 + vec4u(0, 16, 32, 48) + ((vec4(coordinate) >> vec4u(0, 4, 8, 12)) & vec4(15u));
    return level.flips[at.x] ^ level.flips[at.y] ^ level.flips[at.z] ^ level.flips[at.w];
}

fn along(axis: u32, coordinate: u32) -> Part {
    return Part(flips(axis, coordinate), (coordinate >> level.block_shift[axis]) * level.block_stride[axis]);
}

fn rotated(rotation: Rotation, slice: u32) -> u32 {
    return (rotation.start + ((rotation.step * slice) >> rotation.shift)) & ((1u << rotation.bits) - 1);
}

fn plane_part(z: u32, sample: u32) -> Part {
    splice = Splice(level.base, level.split_stride, level.pipe.bits + level.bank.bits);
    let part = along(2u, z);
    let slice = z >> level.block_shift[2];
    let channel = rotated(level.pipe, slice) | (rotated(level.bank, slice) << level.pipe.bits);
    return Part(part.word ^ level.seed ^ (channel << 16) ^ flips(3u, sample), part.offset);
}

fn row_part(plane: Part, y: u32) -> Part {
    let part = along(1u, y + level.origin[1]);
    return Part(plane.word ^ part.word, plane.offset + part.offset);
}

fn column_part(x: u32) -> Part {
    return along(0u, x + level.origin[0]);
}

// The bytes from the surface's base to an element.
fn element_offset(row: Part, column: Part) -> u32 {
    let word = row.word ^ column.word;
    let offset = row.offset + column.offset + (word >> 24) * splice.split_stride + (word & 0xffff);
    let above = ((offset >> 8) << splice.channel_bits) | ((word >> 16) & 0xff);
    return splice.base + ((above << 8) | (offset & 0xff));
}
