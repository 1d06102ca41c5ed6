#include "trace/etl/header.h"

#define MARKER_MASK 0xd0
#define MARKER_EVENT 0xc0
#define MARKER_MESSAGE 0x90

#define KERNEL_COUNTER_MASK 0x0700
#define KERNEL_PEBS_FLAG 0x8000

#define MANIFEST_HAS_ITEMS 0x0001
#define MANIFEST_32_BIT 0x0020
#define MANIFEST_64_BIT 0x0040
#define MANIFEST_WAS_CLASSIC 0x0100
#define ITEM_HEADER_SIZE 8

enum family {
    UNKNOWN,
    SYSTEM,
    PERF_INFO,
    CLASSIC,
    MANIFEST,
    OPAQUE,
};

struct layout {
    uint8_t family, size, pointer_size;
};

static struct layout layout_of(const uint8_t *event)
{
    static const struct layout by_kind[256] = {
        [0x01] = {SYSTEM, 32, 4},    [0x02] = {SYSTEM, 32, 8},    //
        [0x03] = {SYSTEM, 24, 4},    [0x04] = {SYSTEM, 24, 8},    // Compact: without CPU times.
        [0x10] = {PERF_INFO, 16, 4}, [0x11] = {PERF_INFO, 16, 8}, //
        [0x0a] = {CLASSIC, 48, 4},   [0x14] = {CLASSIC, 48, 8},   //
        [0x0b] = {CLASSIC, 72, 4},   [0x15] = {CLASSIC, 72, 8},   // Instance: with its parent.
        [0x12] = {MANIFEST, 80, 4},  [0x13] = {MANIFEST, 80, 8},  //
        [0x0d] = {OPAQUE, 8, 8},     [0x0f] = {OPAQUE, 8, 8},     // An error, a message.
    };
    if ((event[3] & MARKER_MASK) == MARKER_EVENT)
        return by_kind[event[2]];
    return (event[3] & MARKER_MASK) == MARKER_MESSAGE ? (struct layout){OPAQUE, 8, 8}
                                                      : (struct layout){UNKNOWN, 0, 0};
}

static uint64_t ticks_of(const uint8_t *event, struct layout layout)
{
    return load_u64(event + (layout.family == PERF_INFO ? 8 : 16));
}

enum etl_peek etl_header_peek(const uint8_t prefix[ETL_TIME_PREFIX], uint64_t *ticks)
{
    struct layout layout = layout_of(prefix);
    if (layout.family == UNKNOWN)
        return ETL_NOT_AN_EVENT;
    *ticks = ticks_of(prefix, layout);
    return layout.family == OPAQUE ? ETL_UNTIMED_EVENT : ETL_TIMED_EVENT;
}

static void read_kernel(const uint8_t *event, struct etl_header *header)
{
    unsigned marker = load_u16(event);
    unsigned counters = ((marker & KERNEL_COUNTER_MASK) >> 8) + !!(marker & KERNEL_PEBS_FLAG);
    header->origin = ETL_BY_GROUP;
    header->version = event[0];
    header->code = event[6];
    header->group = event[7];
    header->payload_at += counters * sizeof(uint64_t);
}

static void read_classic(const uint8_t *event, struct etl_header *header)
{
    header->origin = ETL_BY_CLASS;
    header->code = event[4];
    header->version = load_u16(event + 6);
    header->guid = event + 24;
}

static bool read_manifest(const uint8_t *event, struct etl_header *header)
{
    unsigned flags = load_u16(event + 4);
    // A relogger rewrites classic events with this header, and keeps their width in the flags.
    header->origin = flags & MANIFEST_WAS_CLASSIC ? ETL_BY_CLASS : ETL_BY_ID;
    header->code = flags & MANIFEST_WAS_CLASSIC ? event[45] : load_u16(event + 40);
    if (flags & (MANIFEST_32_BIT | MANIFEST_64_BIT))
        header->pointer_size = flags & MANIFEST_32_BIT ? 4 : 8;
    header->version = event[42];
    header->guid = event + 24;

    for (bool more = flags & MANIFEST_HAS_ITEMS; more;) {
        const uint8_t *item = event + header->payload_at;
        unsigned left = header->size - header->payload_at;
        if (left < ITEM_HEADER_SIZE || load_u16(item) < ITEM_HEADER_SIZE || load_u16(item) > left)
            return false;
        header->payload_at += load_u16(item);
        more = item[4] & 1;
    }
    return true;
}

bool etl_header_read(struct bytes rest, struct etl_header *header)
{
    const uint8_t *event = rest.data;
    if (rest.size < ETL_EVENT_ALIGNMENT)
        return false;
    struct layout layout = layout_of(event);
    bool is_kernel = layout.family == SYSTEM || layout.family == PERF_INFO;
    uint16_t size = load_u16(event + (is_kernel ? 4 : 0));
    if (layout.family == UNKNOWN || size < layout.size || size > rest.size)
        return false;

    *header = (struct etl_header){
        .ticks = layout.family == OPAQUE ? 0 : ticks_of(event, layout),
        .size = size,
        .payload_at = layout.size,
        .origin = ETL_BY_NOTHING,
        .pointer_size = layout.pointer_size,
    };
    if (is_kernel)
        read_kernel(event, header);
    else if (layout.family == CLASSIC)
        read_classic(event, header);
    else if (layout.family == MANIFEST)
        return read_manifest(event, header);
    return header->payload_at <= size;
}

struct etl_author etl_header_author(const uint8_t *event)
{
    if (layout_of(event).family == PERF_INFO)
        return (struct etl_author){ETL_NO_ID, ETL_NO_ID};
    return (struct etl_author){load_u32(event + 12), load_u32(event + 8)};
}
