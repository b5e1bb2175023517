// Between a guest's element and the one that stands in for it on the host.
//
// The host puts MOVES in front of this file, of which MOVE_COUNT count: for each component, its first bit in the
// guest's element, its first in the host's, and its width in each. With none, the two elements are the same.
// GUEST_NUMBERS and HOST_NUMBERS are of the kinds below, and BIASED says that the guest's top bit is flipped.
const BITS = 0u;
const UNSIGNED = 1u;
const SIGNED = 2u;
const UNORM = 3u;
const SNORM = 4u;
const SNORM_NO_ZERO = 5u;
const FLOAT = 6u;
const SHARED_EXPONENT = 7u;

// The greatest unsigned number of so many bits.
fn most(width: u32) -> f32 {
    return f32(extractBits(0xffffffffu, 0, width));
}

// Division need not be exact, and the ends of a range must be.
fn fraction(steps: f32, of_all: f32) -> f32 {
    return select(steps / of_all, sign(steps), abs(steps) >= of_all);
}

fn value_of(bits: u32, width: u32, kind: u32) -> f32 {
    let signed_bits = f32(extractBits(i32(bits), 0, width));
    switch kind {
        case SIGNED: { return signed_bits; }
        case UNORM: { return fraction(f32(bits), most(width)); }
        case SNORM: { return fraction(signed_bits, most(width - 1)); }
        case SNORM_NO_ZERO: { return fraction(2 * signed_bits + 1, most(width)); }
        case FLOAT: { return select(unpack2x16float(bits << (15 - min(width, 15))).x, bitcast<f32>(bits), width == 32); }
        default: { return f32(bits); }
    }
}

fn bits_of(value: f32, width: u32, kind: u32) -> u32 {
    var steps = value;
    switch kind {
        case UNORM: { steps *= most(width); }
        case SNORM: { steps = max(value, -1) * most(width - 1); }
        case SNORM_NO_ZERO: { steps = (value * most(width) - 1) / 2; }
        case FLOAT: {
            return select(pack2x16float(vec2(clamp(value, 0, 65504), 0)) >> (15 - min(width, 15)), bitcast<u32>(value), width == 32);
        }
        default: {}
    }
    steps = select(floor(steps + 0.5), steps, abs(steps) >= 0x1p23f);
    if kind == SIGNED || kind == SNORM || kind == SNORM_NO_ZERO {
        let greatest = i32(extractBits(0xffffffffu, 0, width - 1));
        return u32(select(i32(max(steps, f32(-greatest - 1))), greatest, steps >= f32(greatest)));
    }
    return select(u32(max(steps, 0)), extractBits(0xffffffffu, 0, width), steps >= most(width));
}

// Integers keep every bit, which a float would not.
fn convert(bits: u32, widths: vec2u, kinds: vec2u, scale: i32) -> u32 {
    if kinds.x == BITS || all(kinds == vec2(UNSIGNED)) {
        return min(bits, extractBits(0xffffffffu, 0, widths.y));
    }
    if all(kinds == vec2(SIGNED)) {
        let greatest = i32(extractBits(0xffffffffu, 0, widths.y - 1));
        return u32(clamp(extractBits(i32(bits), 0, widths.x), -greatest - 1, greatest));
    }
    return bits_of(ldexp(value_of(bits, widths.x, kinds.x), scale), widths.y, kinds.y);
}

fn to_stand_in(element: vec4u) -> vec4u {
    var moves = MOVES;
    var kept = select(vec4u(), element, MOVE_COUNT == 0);
    let scale = select(0, i32(element.x >> 27) - 24, GUEST_NUMBERS == SHARED_EXPONENT);
    for (var n = 0u; n < MOVE_COUNT; n++) {
        let way = moves[n];
        let bits = extractBits(element[way.x / 32], way.x % 32, way.z) ^ (u32(BIASED) << (way.z - 1));
        let converted = convert(bits, way.zw, vec2(GUEST_NUMBERS, HOST_NUMBERS), scale);
        kept[way.y / 32] = insertBits(kept[way.y / 32], converted, way.y % 32, way.w);
    }
    return kept;
}

fn from_stand_in(kept: vec4u) -> vec4u {
    var moves = MOVES;
    var element = select(vec4u(), kept, MOVE_COUNT == 0);
    var scale = 0;
    if GUEST_NUMBERS == SHARED_EXPONENT {
        var greatest = 0.0;
        for (var n = 0u; n < MOVE_COUNT; n++) {
            greatest = max(greatest, min(bitcast<f32>(kept[moves[n].y / 32]), 65408));
        }
        // The exponent is that of the greatest component, once it is rounded to nine bits.
        let exponent = max((bitcast<u32>(greatest) + 0x4000) >> 23, 111) - 111;
        scale = 24 - i32(exponent);
        element.x = exponent << 27;
    }
    for (var n = 0u; n < MOVE_COUNT; n++) {
        let way = moves[n];
        let bits = extractBits(kept[way.y / 32], way.y % 32, way.w);
        let converted = convert(bits, way.wz, vec2(HOST_NUMBERS, GUEST_NUMBERS), scale) ^ (u32(BIASED) << (way.z - 1));
        element[way.x / 32] = insertBits(element[way.x / 32], converted, way.x % 32, way.z);
    }
    return element;
}
