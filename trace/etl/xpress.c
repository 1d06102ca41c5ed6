#include "trace/etl/xpress.h"

#define SHORTEST_MATCH 3
#define WIDE 32

// The flags sit in the top half of a word, with one set bit after them. That bit stops a count of
// literals, and is all that is left when the flags are used up.
#define NO_FLAGS_LEFT ((uint64_t)1 << 63)

struct input {
    const uint8_t *pos;
    unsigned spare_nibble; // Two long matches share a byte. 16 is added while one half is unused.
};

// May run 8 bytes into the slack; the caller checks the position afterwards.
static inline size_t read_long_length(struct input *in)
{
    size_t nibble = in->spare_nibble & 15;
    if (in->spare_nibble) {
        in->spare_nibble = 0;
    } else {
        nibble = *in->pos & 15;
        in->spare_nibble = 16 + (*in->pos++ >> 4);
    }
    if (nibble < 15)
        return 7 + nibble;
    size_t length = *in->pos++;
    if (length < 255)
        return 7 + 15 + length;
    length = load_u16(in->pos);
    in->pos += 2;
    if (length == 0) {
        length = load_u32(in->pos);
        in->pos += 4;
    }
    return length;
}

static inline void copy_match(uint8_t *to, size_t distance, size_t length)
{
    const uint8_t *end = to + length;
    if (distance >= WIDE) {
        do {
            memcpy(to, to - distance, WIDE);
        } while ((to += WIDE) < end);
        return;
    }
    if (distance < 8) {
        // The bytes repeat, so once eight are written any multiple of the distance serves too.
        static const uint8_t multiple[8] = {0, 8, 8, 9, 8, 10, 12, 14};
        const uint8_t *from = to - distance;
        for (int i = 0; i < 8; i++)
            to[i] = from[i];
        to += 8;
        distance = multiple[distance];
    }
    for (; to < end; to += 8)
        memcpy(to, to - distance, 8);
}

bool xpress_expand(struct bytes packed, uint8_t *out, size_t size)
{
    struct input in = {.pos = packed.data};
    const uint8_t *in_end = packed.data + packed.size;
    uint64_t flags = NO_FLAGS_LEFT;
    size_t done = 0;
    while (done < size && in.pos < in_end) {
        if (flags == NO_FLAGS_LEFT) {
            flags = (uint64_t)load_u32(in.pos) << 32 | NO_FLAGS_LEFT >> 32;
            in.pos += 4;
        }
        unsigned literals = (unsigned)__builtin_clzll(flags);
        memcpy(out + done, in.pos, WIDE);
        if (UNLIKELY(literals >= size - done))
            return in.pos + (size - done) <= in_end;
        in.pos += literals;
        done += literals;
        flags <<= literals;
        if (flags == NO_FLAGS_LEFT)
            continue;

        flags <<= 1;
        unsigned match = load_u16(in.pos);
        in.pos += 2;
        size_t distance = (match >> 3) + 1;
        size_t length = SHORTEST_MATCH + ((match & 7) < 7 ? match & 7 : read_long_length(&in));
        if (UNLIKELY(distance > done))
            return false;
        length = MIN(length, size - done);
        copy_match(out + done, distance, length);
        done += length;
    }
    return done == size && in.pos <= in_end;
}
