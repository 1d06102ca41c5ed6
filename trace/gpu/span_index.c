#include "trace/gpu/span_index.h"

#include "base/search.h"

#define BLOCK_ROWS 64
#define GROUP_BLOCKS 128

void span_index_deinit(struct span_index *index)
{
    VECTOR_FREE(&index->blocks);
    VECTOR_FREE(&index->groups);
}

static void widen(struct span *hull, struct span span)
{
    *hull = (struct span){MIN(hull->from, span.from), MAX(hull->to, span.to)};
}

static bool may_touch(struct span hull, struct span span)
{
    return hull.from < span.to && hull.to >= span.from;
}

void span_index_add(struct span_index *index, struct span span)
{
    if (index->rows++ % BLOCK_ROWS == 0)
        VECTOR_PUSH(&index->blocks, (struct span_block){.hull = span});
    widen(&index->blocks.items[index->blocks.count - 1].hull, span);
}

void span_index_finish(struct span_index *index)
{
    int64_t latest = INT64_MIN, earliest = INT64_MAX;
    for (size_t i = 0; i < index->blocks.count; i++) {
        struct span_block *block = &index->blocks.items[i];
        block->latest_so_far = latest = MAX(latest, block->hull.to);
        if (i % GROUP_BLOCKS == 0)
            VECTOR_PUSH(&index->groups, block->hull);
        widen(&index->groups.items[i / GROUP_BLOCKS], block->hull);
    }
    for (size_t i = index->blocks.count; i-- > 0;) {
        struct span_block *block = &index->blocks.items[i];
        block->earliest_from_here = earliest = MIN(earliest, block->hull.from);
    }
}

uint64_t span_index_next(const struct span_index *index, struct span span, uint64_t row)
{
    if (row % BLOCK_ROWS != 0)
        return row;
    const struct span_block *blocks = index->blocks.items;
    size_t count = index->blocks.count;
    size_t at =
        row > 0 ? row / BLOCK_ROWS : SEARCH_FIRST(i, count, blocks[i].latest_so_far >= span.from);
    for (; at < count && blocks[at].earliest_from_here < span.to; at++) {
        if (!may_touch(index->groups.items[at / GROUP_BLOCKS], span))
            at |= GROUP_BLOCKS - 1;
        else if (may_touch(blocks[at].hull, span))
            return at * BLOCK_ROWS;
    }
    return index->rows;
}
