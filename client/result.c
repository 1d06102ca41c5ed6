#include "client/result.h"

#include "base/text.h"
#include "client/client.h"

#include <stdarg.h>
#include <stdio.h>

_Static_assert((unsigned)SYMD_NO_IDENTITY == (unsigned)SYMBOLS_NO_IDENTITY &&
                   (unsigned)SYMD_QUALITY_LINES == (unsigned)QUALITY_LINES,
               "the public enums mirror those of index/outcome.h");

struct symd_result {
    struct arena arena;
    VECTOR(void *) blocks;
    struct symd_symbols *modules;
    size_t module_count;
};

struct symd_result *result_create(size_t module_count)
{
    struct symd_result *result = NEW(struct symd_result);
    result->modules = ARENA_ARRAY(&result->arena, struct symd_symbols, module_count);
    result->module_count = module_count;
    return result;
}

void symd_result_destroy(struct symd_result *result)
{
    if (!result)
        return;
    VECTOR_FOR (block, &result->blocks)
        free(*block);
    VECTOR_FREE(&result->blocks);
    arena_deinit(&result->arena);
    free(result);
}

const struct symd_symbols *symd_result_symbols(const struct symd_result *result, size_t nth)
{
    return nth < result->module_count ? &result->modules[nth] : NULL;
}

void result_keep_body(struct symd_result *result, struct buffer *body)
{
    VECTOR_PUSH(&result->blocks, body->data);
    *body = (struct buffer){0};
}

// Big tables are written once from end to end, so they are not zeroed first. May be NULL.
static void *new_table(struct symd_result *result, size_t count, size_t item_size)
{
    VECTOR_PUSH(&result->blocks, memory_try_resize(NULL, count, item_size));
    return result->blocks.items[result->blocks.count - 1];
}

static const struct symd_frame *make_frames(struct symd_result *result,
                                            const struct wire_symbols *symbols)
{
    struct symd_frame *frames = new_table(result, symbols->frame_count, sizeof(*frames));
    for (size_t i = 0; frames && i < symbols->frame_count; i++) {
        const struct wire_frame *frame = &symbols->frames[i];
        struct bytes function = wire_string(symbols, frame->function);
        struct bytes file = wire_string(symbols, frame->file);
        frames[i] = (struct symd_frame){
            .function = (const char *)function.data,
            .file = (const char *)file.data,
            .function_length = (uint32_t)function.size,
            .file_length = (uint32_t)file.size,
            .line = frame->line,
            .caller = frame->caller ? &frames[frame->caller - 1] : NULL,
        };
    }
    return frames;
}

static const struct symd_answer *make_answers(struct symd_result *result,
                                              const struct wire_symbols *symbols)
{
    const struct symd_frame *frames = make_frames(result, symbols);
    const char **aliases = new_table(result, symbols->alias_count, sizeof(*aliases));
    struct symd_answer *answers = new_table(result, symbols->answer_count, sizeof(*answers));
    if (!frames || !aliases || !answers)
        return NULL;
    for (size_t i = 0; i < symbols->alias_count; i++) {
        uint32_t string = symbols->aliases[i];
        aliases[i] = string ? (const char *)wire_string(symbols, string).data : NULL;
    }
    for (size_t i = 0; i < symbols->answer_count; i++) {
        const struct wire_answer *answer = &symbols->answers[i];
        answers[i] = (struct symd_answer){
            .frame = answer->frame ? &frames[answer->frame - 1] : NULL,
            .aliases = answer->aliases ? &aliases[answer->aliases - 1] : NULL,
            .offset = answer->offset,
            .quality = (enum symd_quality)answer->quality,
        };
    }
    return answers;
}

static void copy_trail(struct symd_result *result, const struct wire_trail *trail,
                       struct symd_symbols *to)
{
    struct symd_visit *visits = ARENA_ARRAY(&result->arena, struct symd_visit, trail->visit_count);
    for (size_t i = 0; i < trail->visit_count; i++) {
        const struct wire_visit *visit = &trail->visits[i];
        visits[i] = (struct symd_visit){visit->source, (enum symd_status)visit->status,
                                        visit->is_remembered};
    }
    const char **pinned = ARENA_ARRAY(&result->arena, const char *, trail->pinned_count);
    for (size_t i = 0; i < trail->pinned_count; i++)
        pinned[i] = trail->pinned[i];
    to->visits = visits;
    to->visit_count = trail->visit_count;
    to->pinned = pinned;
    to->pinned_count = trail->pinned_count;
    to->inferred_key = trail->inferred_key;
}

void result_set(struct symd_result *result, size_t nth, const struct wire_symbols *symbols,
                const struct wire_trail *trail)
{
    result->modules[nth] = (struct symd_symbols){
        .status = (enum symd_status)symbols->status,
        .detail = symbols->detail,
        .shortfall = (enum symd_status)symbols->shortfall,
        .answers = symbols->status == SYMBOLS_FOUND ? make_answers(result, symbols) : NULL,
    };
    copy_trail(result, trail, &result->modules[nth]);
    if (symbols->status == SYMBOLS_FOUND && !result->modules[nth].answers)
        result_set_failed(result, nth, SYMD_OVER_LIMIT, CLIENT_NO_MEMORY);
}

void result_set_failed(struct symd_result *result, size_t nth, enum symd_status status,
                       const char *format, ...)
{
    char detail[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof(detail), format, arguments);
    va_end(arguments);
    SCOPED(buffer_deinit) struct buffer clean = {0};
    text_add_clean(&clean, bytes_of(detail));
    result->modules[nth] =
        (struct symd_symbols){.status = status,
                              .detail = arena_text(&result->arena, buffer_bytes(&clean)),
                              .inferred_key = ""};
}
