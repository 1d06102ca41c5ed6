#include "index/placement.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define MAPPING_PREFIX "mapped-"
#define KERNEL_PREFIX "kernel-"

struct placement placement_of_mapping(struct file_range range)
{
    struct placement placement;
    snprintf(placement.text, sizeof(placement.text), MAPPING_PREFIX "%" PRIx64 "-%" PRIx64,
             range.offset, range.size);
    return placement;
}

struct placement placement_of_kernel(const char *symbol)
{
    struct placement placement;
    snprintf(placement.text, sizeof(placement.text), KERNEL_PREFIX "%.32s", symbol);
    return placement;
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

bool placement_is(const char *code_id)
{
    return has_prefix(code_id, MAPPING_PREFIX) || has_prefix(code_id, KERNEL_PREFIX);
}

// A loader maps the pages that hold a segment. A range of another size is only a part of them.
static bool is_all_of(const struct code_segment *segment, struct file_range range, uint64_t *bias)
{
    for (uint64_t page = 4 * KIB; page <= MIN(segment->alignment, 64 * KIB); page *= 4) {
        uint64_t start = segment->address & -page;
        uint64_t end = (segment->address + segment->size + page - 1) & -page;
        *bias = start - range.offset;
        if (range.size == end - start && range.offset % page == 0 &&
            *bias % segment->alignment == 0)
            return true;
    }
    return false;
}

static bool find_by_offset(const struct code_layout *layout, struct file_range range,
                           uint64_t *bias)
{
    size_t found = 0;
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct code_segment *segment = &layout->segments[i];
        uint64_t own = segment->address - segment->offset, if_whole;
        if (segment->offset >= range.offset + range.size ||
            range.offset >= segment->offset + segment->size)
            continue;
        found += found == 0 || own != *bias;
        *bias = own;
        if (is_all_of(segment, range, &if_whole) && if_whole == own)
            return true;
    }
    return found == 1;
}

static bool find_by_size(const struct code_layout *layout, struct file_range range, uint64_t *bias)
{
    const struct code_segment *segment = &layout->segments[0];
    if (layout->segment_count != 1 || segment->alignment == 0)
        return false;
    // The first mapping of a library is as long as all its segments.
    if (layout->starts_with_code && range.offset == 0 &&
        segment->address % segment->alignment == 0) {
        *bias = segment->address;
        return true;
    }
    return is_all_of(segment, range, bias);
}

bool placement_find_bias(const char *placement, const struct code_layout *layout, uint64_t *bias)
{
    const char *rest = strchr(placement, '-') + 1;
    if (has_prefix(placement, KERNEL_PREFIX)) {
        *bias = strcasecmp(rest, "_text") == 0    ? layout->kernel_text
                : strcasecmp(rest, "_stext") == 0 ? layout->kernel_stext
                                                  : 0;
        return *bias != 0;
    }
    const char *dash = strchr(rest, '-');
    struct file_range range;
    if (!dash || layout->segment_count > MOST_CODE_SEGMENTS ||
        !text_parse_hex((struct bytes){(const uint8_t *)rest, (size_t)(dash - rest)},
                        &range.offset) ||
        !text_parse_hex(bytes_of(dash + 1), &range.size))
        return false;
    return (layout->has_offsets ? find_by_offset : find_by_size)(layout, range, bias);
}
