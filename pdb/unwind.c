#include "pdb/unwind.h"

#include "base/cursor.h"
#include "base/search.h"

#define FUNCTION_SIZE 12 // A RUNTIME_FUNCTION: start, end, and where its unwind data is.
#define INDIRECT 1       // In that last field: it points at another RUNTIME_FUNCTION.
#define CHAINED 0x20     // In the unwind data's first byte: another follows the codes.
#define LONGEST_CHAIN 32

/** A copy of part of the image. */
struct blob {
    struct bytes data;
    uint32_t address;
    struct buffer copy;
};

static void blob_deinit(struct blob *blob)
{
    buffer_deinit(&blob->copy);
}

static enum status read_blob(const struct msf *msf, uint16_t number, struct error *err,
                             struct blob *blob)
{
    struct bytes stream;
    TRY(msf_read_all(msf, number, &blob->copy, err, &stream));
    if (stream.size == 0)
        return STATUS_OK;
    struct cursor header = cursor_over(stream), body = header;
    cursor_skip(&header, 4); // The version.
    cursor_skip(&body, cursor_u32(&header));
    blob->data = cursor_bytes(&body, cursor_u32(&header));
    blob->address = cursor_u32(&header);
    if (header.overrun || body.overrun)
        return PDB_DAMAGED(err, "its copy of the unwind tables is cut short");
    return STATUS_OK;
}

static struct cursor blob_at(const struct blob *blob, uint32_t address)
{
    struct cursor c = cursor_over(blob->data);
    cursor_skip(&c, address - blob->address);
    return c;
}

/** Follows the RUNTIME_FUNCTION at `c` to the first of its chain. */
static uint32_t find_entry(const struct blob *pdata, const struct blob *xdata, struct cursor c)
{
    for (unsigned step = 0; step < LONGEST_CHAIN; step++) {
        uint32_t start = cursor_u32(&c);
        cursor_skip(&c, 4);
        uint32_t unwind_data = cursor_u32(&c);
        if (c.overrun)
            break;
        if (unwind_data & INDIRECT) {
            c = blob_at(pdata, unwind_data - INDIRECT);
            continue;
        }
        c = blob_at(xdata, unwind_data);
        if (!(cursor_u16(&c) & CHAINED)) // Also where the copy lacks the unwind data.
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

enum status unwind_open(const struct msf *msf, const struct dbi *dbi, struct error *err,
                        struct unwind *unwind)
{
    if (dbi->machine != DBI_MACHINE_X64)
        return STATUS_OK;
    SCOPED(blob_deinit) struct blob pdata = {0};
    SCOPED(blob_deinit) struct blob xdata = {0};
    TRY(read_blob(msf, dbi_extra_stream(dbi, DBI_PDATA), err, &pdata));
    TRY(read_blob(msf, dbi_extra_stream(dbi, DBI_XDATA), err, &xdata));
    for (struct cursor c = cursor_over(pdata.data); cursor_left(&c) >= FUNCTION_SIZE;) {
        uint32_t entry = find_entry(&pdata, &xdata, c);
        uint32_t start = cursor_u32(&c);
        uint32_t end = cursor_u32(&c);
        cursor_skip(&c, 4);
        if (start < end)
            VECTOR_PUSH(&unwind->ranges, (struct unwind_range){start, end, entry});
    }
    VECTOR_SORT(&unwind->ranges, compare_ranges);
    return STATUS_OK;
}

void unwind_close(struct unwind *unwind)
{
    VECTOR_FREE(&unwind->ranges);
}

uint32_t unwind_limit(const struct unwind *unwind, uint32_t address)
{
    const struct unwind_range *ranges = unwind->ranges.items;
    size_t at = SEARCH_FIRST(i, unwind->ranges.count, ranges[i].end > address);
    if (at == unwind->ranges.count)
        return UINT32_MAX;
    return ranges[at].start <= address ? ranges[at].end : ranges[at].start;
}
