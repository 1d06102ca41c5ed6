// Flattens each function's nested ranges into rows, while they are still in the processor's cache.
#include "index/unit.h"

#include "base/hash.h"
#include "base/text.h"
#include "index/draft.h"

#define LEVEL_COUNT (INDEX_MAX_INLINE_DEPTH + 1)

struct range {
    uint64_t start;
    uint32_t size;
    uint32_t call;
    struct index_position position;
    uint32_t order;
};

/** The ranges at one depth of inlining. */
struct level {
    VECTOR(struct range) ranges;
    size_t next; // While flattening: the first range that has not started.
    bool is_unsorted;
};

struct call {
    uint32_t name, caller, depth;
    struct index_position position;
    uint32_t scope; // The last that was made for it.
};

struct index_unit {
    VECTOR(struct index_row) rows;
    VECTOR(struct index_scope) scopes;
    VECTOR(struct draft_string) strings;
    VECTOR(struct draft_piece) pieces;
    struct buffer text;
    bool has_lines;

    // The function being described.
    struct index_function function;
    VECTOR(struct call) calls;
    struct level code, innermost, levels[LEVEL_COUNT];
    size_t level_count;
};

struct index_unit *draft_unit_create(void)
{
    return NEW(struct index_unit);
}

void draft_unit_destroy(struct index_unit **unit)
{
    struct index_unit *self = *unit;
    if (!self)
        return;
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        VECTOR_FREE(&self->levels[i].ranges);
    VECTOR_FREE(&self->code.ranges);
    VECTOR_FREE(&self->innermost.ranges);
    VECTOR_FREE(&self->calls);
    VECTOR_FREE(&self->rows);
    VECTOR_FREE(&self->scopes);
    VECTOR_FREE(&self->strings);
    VECTOR_FREE(&self->pieces);
    buffer_deinit(&self->text);
    free(self);
    *unit = NULL;
}

#define KEEP_VECTOR(memory, v) draft_keep((memory), (v)->items, (v)->count * sizeof(*(v)->items))

void draft_unit_finish(struct index_unit *unit, struct draft_memory *memory,
                       struct draft_unit *finished)
{
    *finished = (struct draft_unit){
        .rows = KEEP_VECTOR(memory, &unit->rows),
        .scopes = KEEP_VECTOR(memory, &unit->scopes),
        .strings = KEEP_VECTOR(memory, &unit->strings),
        .text = draft_keep(memory, unit->text.data, unit->text.size),
        .pieces = KEEP_VECTOR(memory, &unit->pieces),
        .piece_count = unit->pieces.count,
        .counts = {unit->rows.count, unit->scopes.count, unit->strings.count, unit->text.size},
        .has_lines = unit->has_lines,
    };
    unit->rows.count = unit->scopes.count = unit->strings.count = unit->pieces.count = 0;
    unit->text.size = 0;
    unit->has_lines = false;
}

uint32_t index_unit_add_string(struct index_unit *unit, struct bytes text)
{
    if (text.size == 0)
        return 0;
    size_t start = unit->text.size;
    text_add_clean(&unit->text, (struct bytes){text.data, MIN(text.size, INDEX_MAX_STRING_SIZE)});
    if (text.size > INDEX_MAX_STRING_SIZE)
        buffer_add_text(&unit->text, "…");
    struct bytes clean = {unit->text.data + start, unit->text.size - start};
    VECTOR_PUSH(&unit->strings,
                (struct draft_string){hash_bytes(clean), (uint32_t)start, (uint32_t)clean.size});
    buffer_add_u8(&unit->text, '\0');
    return (uint32_t)unit->strings.count;
}

static void level_clear(struct level *level)
{
    level->ranges.count = level->next = 0;
    level->is_unsorted = false;
}

static void level_add(struct level *level, uint32_t call, uint64_t start, uint32_t size,
                      struct index_position position)
{
    size_t count = level->ranges.count;
    if (size == 0 || start > UINT64_MAX - size)
        return;
    if (position.line == 0)
        position.file = 0;
    level->is_unsorted |= count > 0 && start < level->ranges.items[count - 1].start;
    VECTOR_RESERVE(&level->ranges, 1);
    level->ranges.items[level->ranges.count++] =
        (struct range){start, size, call, position, (uint32_t)count};
}

static int compare_ranges(const void *left_range, const void *right_range)
{
    const struct range *left = left_range, *right = right_range;
    return left->start != right->start ? COMPARE(left->start, right->start)
                                       : COMPARE(left->order, right->order);
}

static void level_sort(struct level *level)
{
    if (level->is_unsorted)
        VECTOR_SORT(&level->ranges, compare_ranges);
}

/** The range at `address`, which must never fall. Lowers `end` to where the answer changes. */
static inline const struct range *level_seek(struct level *level, uint64_t address, uint64_t *end)
{
    const struct range *ranges = level->ranges.items;
    size_t next = level->next;
    while (next < level->ranges.count && ranges[next].start <= address)
        next++;
    level->next = next;
    if (next < level->ranges.count)
        *end = MIN(*end, ranges[next].start);
    if (next == 0 || address - ranges[next - 1].start >= ranges[next - 1].size)
        return NULL;
    *end = MIN(*end, ranges[next - 1].start + ranges[next - 1].size);
    return &ranges[next - 1];
}

void index_unit_begin_function(struct index_unit *unit, struct index_function function)
{
    for (size_t i = 0; i < unit->level_count; i++)
        level_clear(&unit->levels[i]);
    level_clear(&unit->code);
    level_clear(&unit->innermost);
    unit->level_count = 1;
    unit->function = function;
    unit->calls.count = 0;
    VECTOR_PUSH(&unit->calls, (struct call){.name = function.name});
}

void index_unit_add_piece(struct index_unit *unit, uint64_t address, uint32_t size)
{
    level_add(&unit->code, INDEX_OUTERMOST, address, size, (struct index_position){0});
}

uint32_t index_unit_add_call(struct index_unit *unit, uint32_t caller, uint32_t name,
                             struct index_position position)
{
    // A call without a name is left out, and so are the calls in it.
    uint32_t depth = name == 0 ? LEVEL_COUNT : unit->calls.items[caller].depth + 1;
    VECTOR_PUSH(&unit->calls, (struct call){name, caller, depth, position, 0});
    return (uint32_t)unit->calls.count - 1;
}

void index_unit_add_range(struct index_unit *unit, uint32_t call, uint64_t address, uint32_t size,
                          struct index_position position)
{
    struct level *level = &unit->innermost;
    if (call != INDEX_INNERMOST) {
        size_t depth = unit->calls.items[call].depth;
        if (depth >= LEVEL_COUNT)
            return;
        unit->level_count = MAX(unit->level_count, depth + 1);
        level = &unit->levels[depth];
    }
    level_add(level, call, address, size, position);
}

/** One call can need several scopes, since the caller's line may differ between its ranges. */
static inline uint32_t scope_of(struct index_unit *unit, struct call *call, uint32_t caller,
                                struct index_position position)
{
    if (call->position.line != 0)
        position = call->position;
    if (call->scope != 0) {
        const struct index_scope *last = &unit->scopes.items[call->scope - 1];
        if (last->caller == caller && last->call_file == position.file &&
            last->call_line == position.line)
            return call->scope;
    }
    VECTOR_PUSH(&unit->scopes,
                (struct index_scope){call->name, caller, position.file, position.line});
    return call->scope = (uint32_t)unit->scopes.count;
}

/** What holds at `address`. Lowers `end` to where that may change. */
static inline struct index_row row_at(struct index_unit *unit, uint64_t address, uint64_t *end)
{
    const struct range *range = level_seek(&unit->levels[0], address, end);
    struct index_position position = range ? range->position : (struct index_position){0};
    uint32_t call = INDEX_OUTERMOST;
    uint32_t scope = unit->calls.items[INDEX_OUTERMOST].scope;
    for (size_t depth = 1; depth < unit->level_count; depth++) {
        range = level_seek(&unit->levels[depth], address, end);
        if (!range || unit->calls.items[range->call].caller != call)
            break;
        call = range->call;
        scope = scope_of(unit, &unit->calls.items[call], scope, position);
        position = range->position;
    }
    if (unit->innermost.ranges.count > 0 && (range = level_seek(&unit->innermost, address, end)))
        position = range->position;
    return (struct index_row){0, scope, position.file, position.line};
}

static void flatten_piece(struct index_unit *unit, uint64_t start, uint64_t end)
{
    size_t first_row = unit->rows.count;
    struct index_row last = {0};
    bool has_lines = false;
    for (uint64_t address = start; address < end;) {
        uint64_t row_end = end;
        struct index_row row = row_at(unit, address, &row_end);
        if (row.scope != last.scope || row.file != last.file || row.line != last.line) {
            row.offset = (uint32_t)(address - start);
            VECTOR_PUSH(&unit->rows, row);
            has_lines |= row.line != 0;
            last = row;
        }
        address = row_end;
    }
    const struct index_function *function = &unit->function;
    unit->has_lines |= has_lines;
    VECTOR_PUSH(&unit->pieces, (struct draft_piece){
                                   .start = start,
                                   .entry = function->entry,
                                   .size = (uint32_t)(end - start),
                                   .name = function->name,
                                   .first_row = (uint32_t)first_row,
                                   .row_count = (uint32_t)(unit->rows.count - first_row),
                                   .quality = function->quality,
                                   .rank = (uint8_t)(function->quality << 2 |
                                                     function->is_preferred << 1 | has_lines),
                               });
}

void index_unit_end_function(struct index_unit *unit)
{
    if (unit->function.name == 0 || unit->code.ranges.count == 0)
        return;
    for (size_t i = 0; i < unit->level_count; i++)
        level_sort(&unit->levels[i]);
    level_sort(&unit->code);
    level_sort(&unit->innermost);

    scope_of(unit, &unit->calls.items[INDEX_OUTERMOST], 0, (struct index_position){0});
    uint64_t done = 0;
    VECTOR_FOR (piece, &unit->code.ranges) {
        uint64_t end = piece->start + piece->size;
        if (end > done) {
            flatten_piece(unit, MAX(piece->start, done), end);
            done = end;
        }
    }
}
