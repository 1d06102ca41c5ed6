// Collects units, and keeps their pieces in address order.
#include "index/builder.h"

#include "base/parallel.h"
#include "base/search.h"
#include "base/text.h"
#include "index/draft.h"

#include <stdatomic.h>

#define SMALLEST_BLOCK (256 * KIB)
#define LARGEST_BLOCK (32 * MIB)
#define BLOCK_ALIGNMENT 16

struct reading {
    struct index_builder *builder;
    index_unit_reader *read;
    void *context;
    size_t first_unit;
    struct index_unit *scratch[PARALLEL_MAX_THREADS];

    pthread_mutex_t lock;
    atomic_size_t first_failed;
    enum status status;
    struct error *err;
};

struct index_builder *index_builder_create(void)
{
    struct index_builder *builder = NEW(struct index_builder);
    pthread_mutex_init(&builder->memory.lock, NULL);
    return builder;
}

void index_builder_destroy(struct index_builder **builder)
{
    struct index_builder *self = *builder;
    if (!self)
        return;
    VECTOR_FOR (block, &self->memory.blocks)
        free(*block);
    VECTOR_FREE(&self->memory.blocks);
    pthread_mutex_destroy(&self->memory.lock);
    VECTOR_FREE(&self->units);
    VECTOR_FREE(&self->pieces);
    VECTOR_FREE(&self->moves);
    free(self);
    *builder = NULL;
}

void *draft_take(struct draft_memory *memory, size_t size)
{
    if (size == 0)
        return NULL;
    size_t taken = roundup(size, BLOCK_ALIGNMENT);
    pthread_mutex_lock(&memory->lock);
    if (taken > memory->free_size) {
        size_t usual = MIN(MAX(4 * memory->total_size, SMALLEST_BLOCK), LARGEST_BLOCK);
        memory->free_size = MAX(usual, taken);
        memory->total_size += memory->free_size;
        memory->free = memory_resize(NULL, memory->free_size, 1);
        VECTOR_PUSH(&memory->blocks, memory->free);
    }
    uint8_t *room = memory->free;
    memory->free += taken;
    memory->free_size -= taken;
    pthread_mutex_unlock(&memory->lock);
    return room;
}

void *draft_keep(struct draft_memory *memory, const void *data, size_t size)
{
    return size == 0 ? NULL : memcpy(draft_take(memory, size), data, size);
}

void index_builder_set_id(struct index_builder *builder, const struct debug_id *id)
{
    builder->id = *id;
}

void index_builder_set_code_layout(struct index_builder *builder, const struct code_layout *layout)
{
    builder->code = *layout;
}

void index_builder_set_symbol_file(struct index_builder *builder, struct bytes name)
{
    name = text_base_name(name);
    if (name.size > 0 && name.size < sizeof(builder->symbol_file))
        *(char *)mempcpy(builder->symbol_file, name.data, name.size) = '\0';
}

void index_builder_set_moves(struct index_builder *builder, const struct index_move *moves,
                             size_t count)
{
    builder->has_moves = true;
    builder->moves.count = 0;
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&builder->moves, moves[i]);
}

static void read_unit(void *context, size_t nth, unsigned thread)
{
    struct reading *reading = context;
    if (nth > reading->first_failed)
        return;
    if (!reading->scratch[thread])
        reading->scratch[thread] = draft_unit_create();

    struct index_builder *builder = reading->builder;
    struct error err;
    enum status status =
        reading->read(reading->context, nth, thread, reading->scratch[thread], &err);
    draft_unit_finish(reading->scratch[thread], &builder->memory,
                      &builder->units.items[reading->first_unit + nth]);
    if (status == STATUS_OK)
        return;
    pthread_mutex_lock(&reading->lock);
    if (nth < reading->first_failed) {
        reading->first_failed = nth;
        reading->status = status;
        *reading->err = err;
    }
    pthread_mutex_unlock(&reading->lock);
}

static struct bytes name_of(const struct index_builder *builder, const struct draft_piece *piece)
{
    return draft_string(&builder->units.items[piece->unit], piece->name);
}

static int compare_pieces(const void *left_piece, const void *right_piece, void *builder)
{
    const struct draft_piece *left = left_piece, *right = right_piece;
    if (left->start != right->start)
        return COMPARE(left->start, right->start);
    if (left->rank != right->rank)
        return COMPARE(right->rank, left->rank);
    int order = strcmp((const char *)name_of(builder, left).data,
                       (const char *)name_of(builder, right).data);
    if (order != 0)
        return order;
    return left->unit != right->unit ? COMPARE(left->unit, right->unit)
                                     : COMPARE(left->first_row, right->first_row);
}

void draft_collect_pieces(struct index_builder *builder, size_t first_unit)
{
    size_t old_count = builder->pieces.count;
    bool is_sorted = true;
    for (size_t nth = first_unit; nth < builder->units.count; nth++) {
        const struct draft_unit *unit = &builder->units.items[nth];
        VECTOR_RESERVE(&builder->pieces, unit->piece_count);
        for (size_t i = 0; i < unit->piece_count; i++) {
            struct draft_piece *piece = &builder->pieces.items[builder->pieces.count++];
            *piece = unit->pieces[i];
            piece->unit = (uint32_t)nth;
            is_sorted &= builder->pieces.count == 1 || piece[-1].start < piece->start;
        }
    }
    if (builder->pieces.count > old_count && !is_sorted)
        qsort_r(builder->pieces.items, builder->pieces.count, sizeof(struct draft_piece),
                compare_pieces, builder);
}

enum status index_builder_add_units(struct index_builder *builder, size_t count,
                                    index_unit_reader *read, void *context, struct error *err)
{
    struct reading reading = {
        .builder = builder,
        .read = read,
        .context = context,
        .first_unit = builder->units.count,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .first_failed = SIZE_MAX,
        .err = err,
    };
    VECTOR_PAD_TO(&builder->units, reading.first_unit + count);
    parallel_for(count, read_unit, &reading);
    for (size_t i = 0; i < PARALLEL_MAX_THREADS; i++)
        draft_unit_destroy(&reading.scratch[i]);
    TRY(reading.status);
    draft_collect_pieces(builder, reading.first_unit);
    return STATUS_OK;
}

struct bytes index_builder_name_at(const struct index_builder *builder, uint64_t address)
{
    const struct draft_piece *pieces = builder->pieces.items;
    size_t at = SEARCH_FIRST(i, builder->pieces.count, pieces[i].start >= address);
    if (at == builder->pieces.count || pieces[at].start != address)
        return bytes_of("");
    return name_of(builder, &pieces[at]);
}
