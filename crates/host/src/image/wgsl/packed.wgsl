// Elements in packed order, which is how images are copied to and from buffers. A thread moves
// four neighbours at a time, so rows are padded to four elements.
//
// The host puts PACKED_BYTES in front of this file: 1, 2, 4, 8 or 16.

alias Four = array<vec4u, 4>;

@group(0) @binding(0) var<storage, read_write> packed_words: array<u32>;
@group(0) @binding(1) var<storage, read_write> packed_vectors: array<vec4u>;

fn load_four(index: u32) -> Four {
    var low = vec4u();
    switch PACKED_BYTES {
        case 1u: {
            low = unpack4xU8(packed_words[index]);
        }
        case 2u: {
            let pairs = vec2(packed_words[2 * index], packed_words[2 * index + 1]);
            low = (pairs.xxyy >> vec4u(0, 16, 0, 16)) & vec4(0xffffu);
        }
        case 4u: {
            low = packed_vectors[index];
        }
        case 8u: {
            let first = packed_vectors[2 * index];
            let second = packed_vectors[2 * index + 1];
            return Four(first, first.zwzw, second, second.zwzw);
        }
        default: {
            let at = 4 * index;
            return Four(packed_vectors[at], packed_vectors[at + 1], packed_vectors[at + 2], packed_vectors[at + 3]);
        }
    }
    return Four(low.xxxx, low.yyyy, low.zzzz, low.wwww);
}

fn store_four(index: u32, four: Four) {
    let low = vec4(four[0].x, four[1].x, four[2].x, four[3].x);
    switch PACKED_BYTES {
        case 1u: {
            packed_words[index] = pack4xU8(low);
        }
        case 2u: {
            packed_words[2 * index] = low.x | (low.y << 16);
            packed_words[2 * index + 1] = low.z | (low.w << 16);
        }
        case 4u: {
            packed_vectors[index] = low;
        }
        case 8u: {
            packed_vectors[2 * index] = vec4(four[0].xy, four[1].xy);
            packed_vectors[2 * index + 1] = vec4(four[2].xy, four[3].xy);
        }
        default: {
            packed_vectors[4 * index] = four[0];
            packed_vectors[4 * index + 1] = four[1];
            packed_vectors[4 * index + 2] = four[2];
            packed_vectors[4 * index + 3] = four[3];
        }
    }
}
