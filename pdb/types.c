#include "pdb/types.h"

#include "base/cursor.h"
#include "base/search.h"

#define HEADER_SIZE 56
#define VERSION 20040203
#define SMALLEST_RECORD 4
#define USUAL_STRETCH (8 * KIB)
#define CACHE_LINE 64

static enum status add_landmark(struct types *types, uint32_t number, uint64_t offset,
                                struct error *err)
{
    struct types_landmark last = types->landmarks.items[types->landmarks.count - 1];
    if (number == last.number && offset == last.offset)
        return STATUS_OK;
    if (number <= last.number || offset > msf_size(types->msf, types->stream) ||
        offset < last.offset + (uint64_t)(number - last.number) * SMALLEST_RECORD)
        return PDB_DAMAGED(err, "the table of records in stream %u is not sound", types->stream);
    VECTOR_PUSH(&types->landmarks, (struct types_landmark){number, (uint32_t)offset});
    return STATUS_OK;
}

enum status types_open(const struct msf *msf, uint32_t stream, struct error *err,
                       struct types *types)
{
    *types = (struct types){.msf = msf, .stream = stream};
    if (msf_size(msf, stream) < HEADER_SIZE)
        return STATUS_OK;
    SCOPED(buffer_deinit) struct buffer copy = {0};
    struct bytes part;
    TRY(msf_read(msf, stream, 0, HEADER_SIZE, &copy, err, &part));
    struct cursor c = cursor_over(part);
    // In PDBs from before there were ids, their stream's number is used for something else.
    if (cursor_u32(&c) != VERSION || cursor_u32(&c) != HEADER_SIZE)
        return STATUS_OK;
    uint32_t first = cursor_u32(&c);
    uint32_t end = cursor_u32(&c);
    uint64_t records_size = cursor_u32(&c);
    uint16_t hash_stream = cursor_u16(&c);
    cursor_skip(&c, 18); // About the hashes.
    uint32_t table_offset = cursor_u32(&c);
    uint32_t table_size = cursor_u32(&c);
    if (first == end)
        return STATUS_OK;

    VECTOR_PUSH(&types->landmarks, (struct types_landmark){first, HEADER_SIZE});
    if (msf_size(msf, hash_stream) > 0) {
        TRY(msf_read(msf, hash_stream, table_offset, table_size, &copy, err, &part));
        for (c = cursor_over(part); cursor_left(&c) >= 8;) {
            uint32_t number = cursor_u32(&c);
            TRY(add_landmark(types, number, (uint64_t)HEADER_SIZE + cursor_u32(&c), err));
        }
    }
    TRY(add_landmark(types, end, HEADER_SIZE + records_size, err));
    types->first = first;
    types->count = end - first;
    types->offsets = memory_zeroed(types->count, sizeof(*types->offsets));
    return STATUS_OK;
}

void types_close(struct types *types)
{
    VECTOR_FREE(&types->landmarks);
    free(types->offsets);
}

/** Walks from the landmark before `number` to the next. Threads that race store the same values. */
static enum status find_offsets_near(const struct types *types, uint32_t number,
                                     struct buffer *scratch, struct error *err)
{
    const struct types_landmark *all = types->landmarks.items;
    size_t next = SEARCH_FIRST(i, types->landmarks.count, all[i].number > number);
    struct types_landmark from = all[next - 1], to = all[next];
    struct bytes records;
    TRY(msf_read(types->msf, types->stream, from.offset, to.offset - from.offset, scratch, err,
                 &records));
    // Each record's place depends on the last one's, so the processor cannot fetch ahead alone.
    for (size_t at = 0; at < MIN(records.size, USUAL_STRETCH); at += CACHE_LINE)
        __builtin_prefetch(records.data + at);
    struct cursor c = cursor_over(records);
    for (uint32_t at = from.number; at < to.number; at++) {
        uint32_t offset = from.offset + (uint32_t)(c.pos - records.data);
        uint16_t size = cursor_u16(&c);
        if (size < 2 || !cursor_skip(&c, size))
            return PDB_DAMAGED(err, "record %#x of stream %u is cut short", at, types->stream);
        atomic_store_explicit(&types->offsets[at - types->first], offset, memory_order_relaxed);
    }
    return STATUS_OK;
}

enum status types_find(const struct types *types, uint32_t number, struct buffer *scratch,
                       struct error *err, struct bytes *record)
{
    *record = (struct bytes){0};
    if (number - types->first >= types->count)
        return STATUS_OK;
    _Atomic uint32_t *offset = &types->offsets[number - types->first];
    if (*offset == 0)
        TRY(find_offsets_near(types, number, scratch, err));
    return msf_read_record(types->msf, types->stream, *offset, scratch, err, record);
}
