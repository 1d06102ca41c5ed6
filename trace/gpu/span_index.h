// Finds the rows of a table that may overlap a span, by keeping the hull of each block of rows. It
// suits a table that is roughly in time order, however long some of its rows last.
#pragma once

#include "base/vector.h"
#include "trace/coverage.h"

struct span_block {
    struct span hull;
    int64_t latest_so_far, earliest_from_here;
};

/** A zeroed index is empty. */
struct span_index {
    VECTOR(struct span_block) blocks;
    VECTOR(struct span) groups; // The hulls of runs of blocks, to get quickly past one long row.
    uint64_t rows;
};

void span_index_deinit(struct span_index *index);

/** Adds the next row. */
void span_index_add(struct span_index *index, struct span span);

/** Call it after the last row. */
void span_index_finish(struct span_index *index);

/** The first row from `row` on that may touch `span`, or `index->rows`. */
uint64_t span_index_next(const struct span_index *index, struct span span, uint64_t row);

#define SPAN_INDEX_FOR(row, index, span)                                                           \
    for (uint64_t row = span_index_next(index, span, 0); (row) < (index)->rows;                    \
         (row) = span_index_next(index, span, (row) + 1))

/** Whether `row` lies in `span` for some time or, if it takes none, happens in it. */
static inline bool span_touches(struct span row, struct span span)
{
    return row.from < span.to && (row.to > span.from || row.from == span.from);
}
