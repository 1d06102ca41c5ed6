// Gives the units' strings and scopes their final numbers, and writes each unit where it belongs.
#include "base/file.h"
#include "base/map.h"
#include "base/parallel.h"
#include "index/draft.h"

#include <stdatomic.h>
#include <unistd.h>

#define PREFETCH_DISTANCE 8

struct writing {
    struct index_builder *builder;
    struct index_header header;
    int fd;
    atomic_flag has_failed;
    enum status status;
    struct error *err;
};

/** The distinct strings so far. */
struct string_table {
    struct map numbers; // By hash.
    VECTOR(const char *) texts;
};

static void number_strings(struct string_table *table, struct draft_unit *unit,
                           struct draft_counts *total)
{
    size_t count = unit->counts.strings;
    for (uint32_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            map_prefetch(&table->numbers, unit->strings[i + PREFETCH_DISTANCE].hash);
        const char *text = (const char *)draft_string(unit, i + 1).data;
        uint32_t fresh = (uint32_t)table->texts.count + 1;
        uint32_t number;
        // Strings whose hashes collide take the following keys.
        for (uint64_t key = unit->strings[i].hash;; key++) {
            number = map_get_or_put(&table->numbers, key, fresh);
            if (number == fresh || strcmp(table->texts.items[number - 1], text) == 0)
                break;
        }
        if (number == fresh) {
            VECTOR_PUSH(&table->texts, text);
            total->strings++;
            total->text += unit->strings[i].size + 1;
        }
        unit->string_numbers[i + 1] = number;
    }
}

/** Numbers everything in the order of the units. Returns the block behind `string_numbers`. */
static uint32_t *number_units(struct index_builder *builder, struct draft_counts *total)
{
    size_t string_count = 0;
    VECTOR_FOR (unit, &builder->units)
        string_count += unit->counts.strings;
    uint32_t *numbers = NEW_ARRAY(uint32_t, string_count + builder->units.count);
    struct string_table table = {0};
    map_reserve(&table.numbers, string_count);
    VECTOR_RESERVE(&table.texts, string_count);

    uint32_t *next = numbers;
    VECTOR_FOR (unit, &builder->units) {
        unit->before = *total;
        unit->string_numbers = next;
        next += unit->counts.strings + 1;
        number_strings(&table, unit, total);
        total->rows += unit->counts.rows;
        total->scopes += unit->counts.scopes;
    }
    map_deinit(&table.numbers);
    VECTOR_FREE(&table.texts);
    return numbers;
}

static enum symbol_quality best_quality(const struct index_builder *builder)
{
    enum symbol_quality best = QUALITY_NONE;
    VECTOR_FOR (unit, &builder->units) {
        if (unit->has_lines)
            return QUALITY_LINES;
    }
    VECTOR_FOR (piece, &builder->pieces)
        best = MAX(best, (enum symbol_quality)piece->quality);
    return best;
}

static enum status make_header(const struct index_builder *builder,
                               const struct draft_layout *layout, struct draft_counts total,
                               struct error *err, struct index_header *header)
{
    const size_t counts[SECTION_COUNT] = {
        [SECTION_BUCKETS] = layout->buckets.count,
        [SECTION_SPANS] = layout->spans.count,
        [SECTION_ROWS] = total.rows,
        [SECTION_SCOPES] = total.scopes,
        [SECTION_ALIASES] = layout->aliases.count,
        [SECTION_STRINGS] = total.strings + 1,
        [SECTION_TEXT] = total.text,
    };
    *header = (struct index_header){
        .magic = INDEX_MAGIC,
        .version = INDEX_VERSION,
        .quality = best_quality(builder),
        .file_size = sizeof(*header),
        .base = layout->base,
        .bucket_shift = layout->bucket_shift,
        .id_kind = builder->id.kind,
        .code = builder->code,
    };
    memcpy(header->symbol_file, builder->symbol_file, strlen(builder->symbol_file));
    memcpy(header->id_text, builder->id.text, strlen(builder->id.text));
    for (enum index_section section = 0; section < SECTION_COUNT; section++) {
        if (counts[section] >= (section == SECTION_ALIASES ? INDEX_MAX_ALIAS_WORDS : UINT32_MAX))
            return FAIL(err, STATUS_OVER_LIMIT, "there are more symbols than an index can hold");
        uint64_t offset = roundup(header->file_size, INDEX_SECTION_ALIGNMENT);
        header->sections[section] = (struct index_extent){offset, counts[section]};
        header->file_size = offset + counts[section] * index_item_size(section);
    }
    return STATUS_OK;
}

/** Writes `count` items of a section, from its `first`. The first failure is kept. */
static void write_items(struct writing *writing, enum index_section section, size_t first,
                        const void *items, size_t count)
{
    size_t item_size = index_item_size(section);
    struct error err;
    enum status status =
        file_write_at(writing->fd, (struct bytes){items, count * item_size},
                      writing->header.sections[section].offset + first * item_size, &err);
    if (status != STATUS_OK && !atomic_flag_test_and_set(&writing->has_failed)) {
        writing->status = status;
        *writing->err = err;
    }
}

/** Writes the strings that no earlier unit has. */
static void write_strings(struct writing *writing, struct draft_unit *unit)
{
    AUTO_FREE uint32_t *ends = NEW_ARRAY(uint32_t, unit->counts.strings);
    size_t count = 0, size = 0;
    for (uint32_t i = 1; i <= unit->counts.strings; i++) {
        if (unit->string_numbers[i] != unit->before.strings + count + 1)
            continue;
        struct bytes text = draft_string(unit, i);
        if (text.data != unit->text + size)
            memmove(unit->text + size, text.data, text.size + 1);
        size += text.size + 1;
        ends[count++] = (uint32_t)(unit->before.text + size);
    }
    write_items(writing, SECTION_STRINGS, unit->before.strings + 1, ends, count);
    write_items(writing, SECTION_TEXT, unit->before.text, unit->text, size);
}

static void write_unit(void *context, size_t nth, __attribute__((unused)) unsigned thread)
{
    struct writing *writing = context;
    struct draft_unit *unit = &writing->builder->units.items[nth];
    const uint32_t *numbers = unit->string_numbers;
    uint32_t scopes_before = (uint32_t)unit->before.scopes;

    for (size_t i = 0; i < unit->counts.rows; i++) {
        unit->rows[i].scope += scopes_before;
        unit->rows[i].file = numbers[unit->rows[i].file];
    }
    write_items(writing, SECTION_ROWS, unit->before.rows, unit->rows, unit->counts.rows);

    for (size_t i = 0; i < unit->counts.scopes; i++) {
        struct index_scope *scope = &unit->scopes[i];
        scope->name = numbers[scope->name];
        scope->caller += scope->caller != 0 ? scopes_before : 0;
        scope->call_file = numbers[scope->call_file];
    }
    write_items(writing, SECTION_SCOPES, unit->before.scopes, unit->scopes, unit->counts.scopes);
    write_strings(writing, unit);
}

enum status index_builder_write(struct index_builder *builder, int fd, struct error *err)
{
    struct draft_counts total = {0};
    AUTO_FREE __attribute__((unused)) uint32_t *string_numbers = number_units(builder, &total);
    SCOPED(draft_layout_deinit) struct draft_layout layout;
    draft_layout_init(&layout, builder);

    struct writing writing = {
        .builder = builder, .fd = fd, .has_failed = ATOMIC_FLAG_INIT, .err = err};
    TRY(make_header(builder, &layout, total, err, &writing.header));
    if (ftruncate(fd, (off_t)writing.header.file_size) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot write the index: %m");
    parallel_for(builder->units.count, write_unit, &writing);
    write_items(&writing, SECTION_BUCKETS, 0, layout.buckets.items, layout.buckets.count);
    write_items(&writing, SECTION_SPANS, 0, layout.spans.items, layout.spans.count);
    write_items(&writing, SECTION_ALIASES, 0, layout.aliases.items, layout.aliases.count);
    TRY(writing.status);

    // The header goes last, so that a file left half written is no index.
    struct bytes header = {(const uint8_t *)&writing.header, sizeof(writing.header)};
    return file_write_at(fd, header, 0, err);
}
