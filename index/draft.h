// What the builder holds until it writes. Private to this layer.
#pragma once

#include "base/buffer.h"
#include "index/builder.h"
#include "index/format.h"
#include "index/index.h"

#include <pthread.h>

/** One run of a function's code, with its rows. */
struct draft_piece {
    uint64_t start, entry;
    uint32_t size;
    uint32_t unit;
    uint32_t name, first_row, row_count; // As the unit numbers them.
    uint8_t quality;
    uint8_t rank; // Among pieces that start together, the highest wins.
};

struct draft_string {
    uint64_t hash;
    uint32_t offset, size; // In the unit's text, without the NUL that follows.
};

/** Counts of the things that units number. */
struct draft_counts {
    size_t rows, scopes, strings, text;
};

/** A finished unit. Its tables are in their final form, but for their numbers. */
struct draft_unit {
    struct index_row *rows;
    struct index_scope *scopes;
    struct draft_string *strings;
    uint8_t *text;
    struct draft_piece *pieces;
    size_t piece_count;
    struct draft_counts counts;
    bool has_lines;

    // Set while writing.
    struct draft_counts before; // What the earlier units put in the index.
    uint32_t *string_numbers;   // From the unit's to the index's.
};

/** Memory for finished units, in blocks big enough for huge pages. Any thread may take some. */
struct draft_memory {
    pthread_mutex_t lock;
    VECTOR(void *) blocks;
    uint8_t *free;
    size_t free_size, total_size;
};

struct index_builder {
    struct debug_id id;
    char symbol_file[NAME_MAX + 1];
    struct code_layout code;
    struct draft_memory memory;
    VECTOR(struct draft_unit) units;
    VECTOR(struct draft_piece) pieces; // By start, and the winner first.
    VECTOR(struct index_move) moves;
    bool has_moves;
};

/** The tables that tie the units together. */
struct draft_layout {
    VECTOR(struct index_span) spans;
    VECTOR(uint32_t) aliases;
    VECTOR(uint32_t) buckets;
    uint64_t base;
    uint32_t bucket_shift;
};

static inline struct bytes draft_string(const struct draft_unit *unit, uint32_t string)
{
    const struct draft_string *entry = &unit->strings[string - 1];
    return (struct bytes){unit->text + entry->offset, entry->size};
}

/** Room, or a copy, that lives as long as the builder. */
void *draft_take(struct draft_memory *memory, size_t size);
void *draft_keep(struct draft_memory *memory, const void *data, size_t size);

/** Sorts the pieces of the units from `first_unit` on into those of the builder. */
void draft_collect_pieces(struct index_builder *builder, size_t first_unit);

struct index_unit *draft_unit_create(void);
void draft_unit_destroy(struct index_unit **unit);

/** Moves what was described into `finished`, and leaves `unit` empty for the next. */
void draft_unit_finish(struct index_unit *unit, struct draft_memory *memory,
                       struct draft_unit *finished);

/** Needs each unit's `before` and `string_numbers`. */
void draft_layout_init(struct draft_layout *layout, const struct index_builder *builder);
void draft_layout_deinit(struct draft_layout *layout);
