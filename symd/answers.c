#include "symd/answers.h"

#include "base/map.h"
#include "base/text.h"

// Offsets in the text have 32 bits, and cleaning can turn one byte into three.
#define TEXT_LIMIT GIB
#define PREFETCH_DISTANCE 16

struct tables {
    const struct index *index;
    VECTOR(struct wire_frame) frames;
    VECTOR(uint32_t) aliases;
    VECTOR(uint32_t) strings; // By the index's numbers.
    struct map string_numbers, caller_frames, alias_lists;
    VECTOR(uint32_t) chain;
};

// The frames and aliases live on in the answers.
static void tables_deinit(struct tables *tables)
{
    VECTOR_FREE(&tables->strings);
    VECTOR_FREE(&tables->chain);
    map_deinit(&tables->string_numbers);
    map_deinit(&tables->caller_frames);
    map_deinit(&tables->alias_lists);
}

static inline uint32_t number_string(struct tables *tables, uint32_t string)
{
    if (string == 0)
        return 0;
    uint32_t next = (uint32_t)tables->strings.count + 1;
    uint32_t number = map_get_or_put(&tables->string_numbers, string, next);
    if (number == next)
        VECTOR_PUSH(&tables->strings, string);
    return number;
}

static inline uint32_t add_frame(struct tables *tables, uint32_t name, uint32_t file, uint32_t line,
                                 uint32_t caller)
{
    VECTOR_PUSH(&tables->frames, (struct wire_frame){number_string(tables, name),
                                                     number_string(tables, file), line, caller});
    return (uint32_t)tables->frames.count;
}

// The frame of the call through which `scope` was inlined. Its callers are added before it.
static uint32_t add_call_site(struct tables *tables, uint32_t scope)
{
    uint32_t frame = 0;
    for (uint32_t caller; (caller = index_scope(tables->index, scope).caller) != 0 &&
                          (frame = map_get(&tables->caller_frames, scope)) == 0;
         scope = caller)
        VECTOR_PUSH(&tables->chain, scope);
    while (tables->chain.count > 0) {
        scope = tables->chain.items[--tables->chain.count];
        struct index_scope call = index_scope(tables->index, scope);
        frame = add_frame(tables, index_scope(tables->index, call.caller).name, call.call_file,
                          call.call_line, frame);
        map_put(&tables->caller_frames, scope, frame);
    }
    return frame;
}

static uint32_t add_aliases(struct tables *tables, uint32_t aliases)
{
    uint32_t next = (uint32_t)tables->aliases.count + 1;
    uint32_t list = map_get_or_put(&tables->alias_lists, aliases, next);
    for (uint32_t nth = 0, name = 1; list == next && name != 0; nth++) {
        name = index_alias(tables->index, aliases, nth);
        VECTOR_PUSH(&tables->aliases, number_string(tables, name));
    }
    return list;
}

static void add_answers(struct tables *tables, const uint64_t *addresses, size_t count,
                        struct wire_answer *answers)
{
    AUTO_FREE struct index_hit *hits = memory_resize(NULL, count, sizeof(*hits));
    index_lookup(tables->index, addresses, count, hits);

    VECTOR_RESERVE(&tables->frames, count);
    map_reserve(&tables->string_numbers, MIN(2 * count, 100000));
    map_reserve(&tables->caller_frames, MIN(2 * count, 100000));
    for (size_t i = 0; i < count; i++) {
        const struct index_hit *hit = &hits[i];
        index_prefetch_scope(tables->index, hits[MIN(i + PREFETCH_DISTANCE, count - 1)].scope);
        if (hit->quality == QUALITY_NONE)
            continue;
        struct index_scope scope = index_scope(tables->index, hit->scope);
        uint32_t caller = scope.caller ? add_call_site(tables, hit->scope) : 0;
        answers[i] = (struct wire_answer){
            .frame = add_frame(tables, scope.name, hit->file, hit->line, caller),
            .offset = hit->offset,
            .aliases = hit->aliases ? add_aliases(tables, hit->aliases) : 0,
            .quality = hit->quality,
        };
    }
}

// Returns false if there is more text than one reply can hold.
static bool gather_text(const struct tables *tables, uint32_t *ends, struct buffer *text)
{
    size_t count = tables->strings.count, size = 0;
    AUTO_FREE struct bytes *strings = memory_resize(NULL, count, sizeof(*strings));
    for (size_t i = 0; i < count; i++) {
        strings[i] = index_string(tables->index, tables->strings.items[i]);
        size += strings[i].size + 1;
    }
    if (size > TEXT_LIMIT)
        return false;
    buffer_reserve(text, size);
    for (size_t i = 0; i < count; i++) {
        struct bytes ahead = strings[MIN(i + PREFETCH_DISTANCE, count - 1)];
        __builtin_prefetch(ahead.data);
        __builtin_prefetch(ahead.data + ahead.size / 2);
        __builtin_prefetch(ahead.data + ahead.size);
        text_add_clean(text, strings[i]);
        buffer_add_u8(text, 0);
        ends[i] = (uint32_t)text->size;
    }
    return true;
}

void answers_init(struct answers *answers, const struct index *index, const uint64_t *addresses,
                  size_t count, const char *detail)
{
    SCOPED(tables_deinit) struct tables tables = {.index = index};
    struct wire_answer *list = NEW_ARRAY(struct wire_answer, count);
    add_answers(&tables, addresses, count, list);
    uint32_t *ends = NEW_ARRAY(uint32_t, tables.strings.count);
    struct buffer text = {0};
    bool fits = gather_text(&tables, ends, &text);
    answers->symbols = (struct wire_symbols){
        .status = fits ? SYMBOLS_FOUND : SYMBOLS_OVER_LIMIT,
        .detail =
            memory_copy_text(fits ? detail : "the names take over 1 GiB; ask for fewer addresses"),
        .answers = list,
        .answer_count = count,
        .frames = tables.frames.items,
        .frame_count = tables.frames.count,
        .aliases = tables.aliases.items,
        .alias_count = tables.aliases.count,
        .string_ends = ends,
        .string_count = tables.strings.count,
        .text = (const char *)text.data,
        .text_size = text.size,
    };
    if (!fits)
        answers_drop_tables(answers);
}

void answers_init_empty(struct answers *answers, enum symbol_status status, const char *detail)
{
    answers->symbols = (struct wire_symbols){.status = status, .detail = memory_copy_text(detail)};
}

void answers_drop_tables(struct answers *answers)
{
    struct wire_symbols *symbols = &answers->symbols;
    if (!symbols->answers)
        return;
    free((void *)symbols->answers);
    free((void *)symbols->frames);
    free((void *)symbols->aliases);
    free((void *)symbols->string_ends);
    free((void *)symbols->text);
    *symbols = (struct wire_symbols){.status = symbols->status,
                                     .shortfall = symbols->shortfall,
                                     .detail = symbols->detail,
                                     .inferred_key = symbols->inferred_key};
}

void answers_deinit(struct answers *answers)
{
    answers_drop_tables(answers);
    free((void *)answers->symbols.detail);
    free((void *)answers->symbols.inferred_key);
}
