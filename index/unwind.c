#include "index/unwind.h"

#include "base/search.h"

#define X64_ENTRY_SIZE 12 // A RUNTIME_FUNCTION: start, end, and where its unwind data is.
#define INDIRECT 1        // In that last field: it points at another RUNTIME_FUNCTION.
#define CHAINED 0x20      // In the unwind data's first byte: another follows the codes.
#define LONGEST_CHAIN 32

#define ARM64_ENTRY_SIZE 8 // The start, and the unwind data or where it is.
#define ARM64_PACKED 0x3   // Either bit: the entry holds the data itself.

/** Follows the RUNTIME_FUNCTION at `c` to the first of its chain. */
static uint32_t find_entry(unwind_image_reader *read, const void *image, struct cursor c)
{
    for (unsigned step = 0; step < LONGEST_CHAIN; step++) {
        uint32_t start = cursor_u32(&c);
        cursor_skip(&c, 4);
        uint32_t unwind_data = cursor_u32(&c);
        if (c.overrun)
            break;
        c = read(image, unwind_data & ~(uint32_t)INDIRECT);
        if (unwind_data & INDIRECT)
            continue;
        if (!(cursor_u16(&c) & CHAINED)) // Also where a PDB's copy lacks the unwind data.
            return start;
        unsigned code_count = cursor_u16(&c) & 0xff;
        cursor_skip(&c, 2 * roundup(code_count, 2));
    }
    return 0;
}

static int compare_ranges(const void *left_range, const void *right_range)
{
    const struct unwind_range *left = left_range, *right = right_range;
    return left->start != right->start ? COMPARE(left->start, right->start)
                                       : COMPARE(left->end, right->end);
}

void unwind_read_x64(struct bytes table, unwind_image_reader *read, const void *image,
                     struct unwind *unwind)
{
    for (struct cursor c = cursor_over(table); cursor_left(&c) >= X64_ENTRY_SIZE;) {
        uint32_t entry = find_entry(read, image, c);
        uint32_t start = cursor_u32(&c);
        uint32_t end = cursor_u32(&c);
        cursor_skip(&c, 4);
        if (start < end)
            VECTOR_PUSH(&unwind->ranges, (struct unwind_range){start, end, entry});
    }
    VECTOR_SORT(&unwind->ranges, compare_ranges);
}

void unwind_read_arm64(struct bytes table, unwind_image_reader *read, const void *image,
                       struct unwind *unwind)
{
    for (struct cursor c = cursor_over(table); cursor_left(&c) >= ARM64_ENTRY_SIZE;) {
        uint32_t start = cursor_u32(&c);
        uint32_t unwind_data = cursor_u32(&c);
        uint32_t instructions = unwind_data >> 2 & 0x7ff;
        if (!(unwind_data & ARM64_PACKED)) {
            struct cursor header = read(image, unwind_data);
            instructions = cursor_u32(&header) & 0x3ffff;
        }
        uint32_t end = start + 4 * instructions;
        if (start < end)
            VECTOR_PUSH(&unwind->ranges, (struct unwind_range){start, end, start});
    }
    VECTOR_SORT(&unwind->ranges, compare_ranges);
}

void unwind_close(struct unwind *unwind)
{
    VECTOR_FREE(&unwind->ranges);
}

const struct unwind_range *unwind_range_from(const struct unwind *unwind, uint32_t address)
{
    const struct unwind_range *ranges = unwind->ranges.items;
    size_t at = SEARCH_FIRST(i, unwind->ranges.count, ranges[i].end > address);
    return at < unwind->ranges.count ? &ranges[at] : NULL;
}

uint32_t unwind_limit(const struct unwind *unwind, uint32_t address)
{
    const struct unwind_range *range = unwind_range_from(unwind, address);
    if (!range)
        return UINT32_MAX;
    return range->start <= address ? range->end : range->start;
}
