// Compresses one ETL buffer, as support/etl/xpress.py does, but fast enough for gigabytes.
#include "base/bytes.h"

#define WINDOW 8192
#define MIN_MATCH 3
#define HASH_BITS 14

struct encoder {
    uint8_t *out, *flags_at, *half_used;
    uint32_t flags;
    unsigned flag_count;
};

/** `size` is at most 64 KiB, and `out` has room for twice as much. Returns the stream's size. */
size_t xpress_compress(const uint8_t *data, size_t size, uint8_t *out);

static void add_flag(struct encoder *e, bool is_match)
{
    e->flags = e->flags << 1 | is_match;
    if (++e->flag_count % 32 == 0) {
        store_u32(e->flags_at, e->flags);
        e->flags_at = e->out;
        e->out += 4;
    }
}

static void add_u16(struct encoder *e, size_t value)
{
    *e->out++ = (uint8_t)value;
    *e->out++ = (uint8_t)(value >> 8);
}

static void add_nibble(struct encoder *e, size_t value)
{
    if (e->half_used) {
        *e->half_used |= (uint8_t)(value << 4);
        e->half_used = NULL;
    } else {
        e->half_used = e->out;
        *e->out++ = (uint8_t)value;
    }
}

static void add_match(struct encoder *e, size_t distance, size_t length)
{
    size_t extra = length - MIN_MATCH;
    add_u16(e, (distance - 1) << 3 | MIN(extra, 7));
    if (extra >= 7)
        add_nibble(e, MIN(extra - 7, 15));
    if (extra >= 7 + 15)
        *e->out++ = (uint8_t)MIN(extra - 7 - 15, 255);
    if (extra >= 7 + 15 + 255)
        add_u16(e, extra);
    add_flag(e, true);
}

size_t xpress_compress(const uint8_t *data, size_t size, uint8_t *out)
{
    struct encoder e = {.out = out + 4, .flags_at = out};
    uint16_t latest[1 << HASH_BITS] = {0};
    for (size_t at = 0; at < size;) {
        size_t source = 0, length = 0;
        if (at > 0 && at + 4 <= size) {
            uint16_t *slot = &latest[(load_u32(data + at) << 8) * 0x9e3779b1U >> (32 - HASH_BITS)];
            source = *slot;
            *slot = (uint16_t)at;
            while (at - source <= WINDOW && at + length < size &&
                   data[source + length] == data[at + length])
                length++;
        }
        if (length >= MIN_MATCH) {
            add_match(&e, at - source, length);
            at += length;
        } else {
            *e.out++ = data[at++];
            add_flag(&e, false);
        }
    }
    const uint8_t *end = e.out;
    do {
        add_flag(&e, true);
    } while (e.flag_count % 32 != 0);
    return (size_t)(end - out);
}
