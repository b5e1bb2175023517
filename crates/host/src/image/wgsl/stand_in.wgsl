// Between a guest's element and the one that stands in for it on the host.
//
// The host puts MOVES in front of this file, of which MOVE_COUNT count: for each component, its first bit in the
// guest's element, its first in the host's, and its width. With none, the two elements are the same. NUMBERS says
// whether the host keeps the bits, or floats for numbers of one of these kinds.
const UNSIGNED = 1u;
const SIGNED = 2u;
const SHARED_EXPONENT = 3u;

fn to_stand_in(element: vec4u) -> vec4u {
    var moves = MOVES;
    var kept = select(vec4u(), element, MOVE_COUNT == 0);
    for (var n = 0u; n < MOVE_COUNT; n++) {
        let way = moves[n];
        let word = element[way.x / 32];
        var bits = extractBits(word, way.x % 32, way.z);
        switch NUMBERS {
            case UNSIGNED: { bits = bitcast<u32>(f32(bits)); }
            case SIGNED: { bits = bitcast<u32>(f32(extractBits(i32(word), way.x % 32, way.z))); }
            case SHARED_EXPONENT: { bits = bitcast<u32>(ldexp(f32(bits), i32(word >> 27) - 24)); }
            default: {}
        }
        kept[way.y / 32] |= bits << (way.y % 32);
    }
    return kept;
}

fn from_stand_in(kept: vec4u) -> vec4u {
    var moves = MOVES;
    var element = select(vec4u(), kept, MOVE_COUNT == 0);
    var values = bitcast<vec4f>(kept);
    if NUMBERS == SHARED_EXPONENT {
        values = clamp(values, vec4(0.0), vec4(65408.0));
        var greatest = 0.0;
        for (var n = 0u; n < MOVE_COUNT; n++) {
            greatest = max(greatest, values[moves[n].y / 32]);
        }
        // The exponent is that of the greatest component, once it is rounded to nine bits.
        let exponent = max((bitcast<u32>(greatest) + 0x4000) >> 23, 111) - 111;
        values = ldexp(values, vec4(24 - i32(exponent)));
        element.x = exponent << 27;
    }
    for (var n = 0u; n < MOVE_COUNT; n++) {
        let way = moves[n];
        var bits = kept[way.y / 32] >> (way.y % 32);
        if NUMBERS != 0 {
            let range = ldexp(1.0, i32(way.z));
            let least = select(0.0, -range / 2, NUMBERS == SIGNED);
            bits = u32(i32(clamp(floor(values[way.y / 32] + 0.5), least, least + range - 1)));
        }
        element[way.x / 32] = insertBits(element[way.x / 32], bits, way.x % 32, way.z);
    }
    return element;
}
