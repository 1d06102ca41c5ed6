// The bytes of an index, which docs/index-format.md explains. Private to this layer.
#pragma once

#include "index/identity.h"
#include "index/placement.h"

#include <limits.h>

#define INDEX_MAGIC "symdidx"
#define INDEX_SECTION_ALIGNMENT 64

enum index_section {
    SECTION_BUCKETS, // uint32_t: the last span that starts at or below each bucket's start.
    SECTION_SPANS,   // struct index_span, in address order.
    SECTION_ROWS,    // struct index_row.
    SECTION_SCOPES,  // struct index_scope; the first is number 1.
    SECTION_ALIASES, // uint32_t: lists, each a count and then that many strings.
    SECTION_STRINGS, // uint32_t: where each string starts in the text, then where the last ends.
    SECTION_TEXT,    // NUL-ended strings.
    SECTION_COUNT,
};

struct index_extent {
    uint64_t offset, count;
};

struct index_header {
    char magic[8];
    uint32_t version;
    uint32_t quality;
    uint64_t file_size;
    uint64_t base; // Where the first bucket starts.
    uint32_t bucket_shift;
    uint32_t id_kind;
    char id_text[72];
    char symbol_file[NAME_MAX + 1];
    struct index_extent sections[SECTION_COUNT];
    struct code_layout code;
};

/** A run of addresses in one function. Spans do not overlap; what none holds has no name. */
struct index_span {
    uint64_t start;
    uint32_t size;
    uint32_t entry_offset; // The offset to report for `start`.
    uint32_t row_offset;   // `start`, as the rows count it.
    uint32_t first_row, row_count;
    uint32_t aliases : 29;
    uint32_t quality : 3; // Of the rows that have no line.
};

#define INDEX_MAX_ALIAS_WORDS ((size_t)1 << 29)

/** Holds from `offset` up to the next row. */
struct index_row {
    uint32_t offset, scope, file, line;
};

static inline size_t index_item_size(enum index_section section)
{
    switch (section) {
    case SECTION_SPANS:
        return sizeof(struct index_span);
    case SECTION_ROWS:
    case SECTION_SCOPES:
        return 4 * sizeof(uint32_t);
    case SECTION_TEXT:
        return 1;
    default:
        return sizeof(uint32_t);
    }
}
