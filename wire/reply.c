#include "wire/reply.h"

#include "base/text.h"
#include "wire/fields.h"

#define MAGIC "SYMR"
#define LEAST_MODULE_SIZE 40
#define LEAST_VISIT_SIZE 3
#define READ_AHEAD_ANSWERS 64
#define READ_AHEAD_FRAMES 512

static void add_clean_text(struct buffer *out, const char *text)
{
    text_add_clean(out, bytes_of(text));
    buffer_add_u8(out, 0);
}

static void add_texts(struct buffer *out, const char *const *texts, size_t count)
{
    buffer_add_u32(out, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        add_clean_text(out, texts[i]);
}

void wire_reply_begin(struct buffer *out, const char *const *warnings, size_t warning_count,
                      size_t module_count)
{
    wire_add_header(out, MAGIC);
    add_texts(out, warnings, warning_count);
    buffer_add_u32(out, (uint32_t)module_count);
}

void wire_reply_add(struct buffer *out, const struct wire_symbols *symbols)
{
    buffer_add_u8(out, (uint8_t)symbols->status);
    buffer_add_u8(out, (uint8_t)symbols->shortfall);
    buffer_add_u8(out, (uint8_t)symbols->stage);
    buffer_add_u64(out, symbols->bytes_received);
    buffer_add_u64(out, symbols->bytes_expected);
    add_clean_text(out, symbols->detail);
    wire_add_array(out, symbols->answers, symbols->answer_count, sizeof(*symbols->answers));
    wire_add_array(out, symbols->frames, symbols->frame_count, sizeof(*symbols->frames));
    wire_add_array(out, symbols->aliases, symbols->alias_count, sizeof(uint32_t));
    wire_add_array(out, symbols->string_ends, symbols->string_count, sizeof(uint32_t));
    wire_add_array(out, symbols->text, symbols->text_size, 1);
}

void wire_reply_add_trail(struct buffer *out, const struct wire_trail *trail)
{
    buffer_add_u32(out, (uint32_t)trail->visit_count);
    for (size_t i = 0; i < trail->visit_count; i++) {
        add_clean_text(out, trail->visits[i].source);
        buffer_add_u8(out, (uint8_t)trail->visits[i].status);
        buffer_add_u8(out, trail->visits[i].is_remembered);
    }
    add_texts(out, trail->pinned, trail->pinned_count);
    add_clean_text(out, trail->inferred_key);
}

static bool strings_are_sound(const struct wire_symbols *symbols)
{
    uint32_t start = 0;
    for (size_t i = 0; i < symbols->string_count; i++) {
        uint32_t end = symbols->string_ends[i];
        if (end <= start || end > symbols->text_size || symbols->text[end - 1] != '\0')
            return false;
        start = end;
    }
    return true;
}

static bool links_are_sound(const struct wire_symbols *symbols)
{
    bool bad = symbols->alias_count > 0 && symbols->aliases[symbols->alias_count - 1] != 0;
    for (size_t i = 0; i < symbols->alias_count; i++)
        bad |= symbols->aliases[i] > symbols->string_count;
    for (size_t i = 0; i < symbols->frame_count; i++) {
        const struct wire_frame *frame = &symbols->frames[i];
        bad |= MAX(frame->function, frame->file) > symbols->string_count || frame->caller > i;
    }
    for (size_t i = 0; i < symbols->answer_count; i++) {
        const struct wire_answer *answer = &symbols->answers[i];
        bad |= answer->frame > symbols->frame_count || answer->aliases > symbols->alias_count ||
               answer->quality >= SYMBOL_QUALITY_COUNT;
    }
    return !bad;
}

static void take_symbols(struct cursor *in, struct wire_symbols *symbols)
{
    uint8_t status = cursor_u8(in);
    uint8_t shortfall = cursor_u8(in);
    uint8_t stage = cursor_u8(in);
    symbols->shortfall = (enum symbol_status)shortfall;
    symbols->status = (enum symbol_status)status;
    symbols->stage = (enum wire_stage)stage;
    symbols->bytes_received = cursor_u64(in);
    symbols->bytes_expected = cursor_u64(in);
    symbols->detail = wire_take_text(in);
    symbols->answers = wire_take_array(in, sizeof(*symbols->answers), &symbols->answer_count);
    symbols->frames = wire_take_array(in, sizeof(*symbols->frames), &symbols->frame_count);
    symbols->aliases = wire_take_array(in, sizeof(uint32_t), &symbols->alias_count);
    symbols->string_ends = wire_take_array(in, sizeof(uint32_t), &symbols->string_count);
    symbols->text = wire_take_array(in, 1, &symbols->text_size);
    if (in->overrun || MAX(status, shortfall) >= SYMBOL_STATUS_COUNT || stage >= WIRE_STAGE_COUNT ||
        !strings_are_sound(symbols) || !links_are_sound(symbols))
        cursor_fail(in);
}

static const char **take_texts(struct cursor *in, struct arena *arena, size_t *count)
{
    *count = wire_take_count(in, 1);
    const char **texts = ARENA_ARRAY(arena, const char *, *count);
    for (size_t i = 0; i < *count; i++)
        texts[i] = wire_take_text(in);
    return texts;
}

static struct wire_trail take_trail(struct cursor *in, struct arena *arena)
{
    struct wire_trail trail = {.visit_count = wire_take_count(in, LEAST_VISIT_SIZE)};
    struct wire_visit *visits = ARENA_ARRAY(arena, struct wire_visit, trail.visit_count);
    for (size_t i = 0; i < trail.visit_count; i++) {
        visits[i].source = wire_take_text(in);
        uint8_t status = cursor_u8(in);
        visits[i].status = (enum symbol_status)status;
        visits[i].is_remembered = cursor_u8(in) != 0;
        if (status >= SYMBOL_STATUS_COUNT)
            cursor_fail(in);
    }
    trail.visits = visits;
    trail.pinned = take_texts(in, arena, &trail.pinned_count);
    trail.inferred_key = wire_take_text(in);
    return trail;
}

enum status wire_reply_decode(struct bytes body, struct arena *arena, struct error *err,
                              struct wire_reply *reply)
{
    struct cursor in = cursor_over(body);
    TRY(wire_take_header(&in, MAGIC, err));
    reply->warnings = take_texts(&in, arena, &reply->warning_count);
    reply->module_count = wire_take_count(&in, LEAST_MODULE_SIZE);
    reply->modules = ARENA_ARRAY(arena, struct wire_symbols, reply->module_count);
    for (size_t i = 0; i < reply->module_count; i++)
        take_symbols(&in, &reply->modules[i]);
    bool has_trails = cursor_left(&in) > 0;
    reply->trails = ARENA_ARRAY(arena, struct wire_trail, reply->module_count);
    for (size_t i = 0; i < reply->module_count; i++)
        reply->trails[i] =
            has_trails ? take_trail(&in, arena) : (struct wire_trail){.inferred_key = ""};
    if (in.overrun || cursor_left(&in) > 0)
        return FAIL(err, STATUS_MALFORMED, "the reply is damaged");
    return STATUS_OK;
}

void wire_symbols_read_ahead(const struct wire_symbols *symbols, size_t nth)
{
    if (nth % READ_AHEAD_ANSWERS != 0)
        return;
    // Breadth first, so that each frame has been loading for a while when its turn comes.
    const struct wire_frame *frames[READ_AHEAD_FRAMES];
    size_t count = 0;
    for (size_t i = nth; i < MIN(nth + READ_AHEAD_ANSWERS, symbols->answer_count); i++) {
        if (symbols->answers[i].frame != 0)
            __builtin_prefetch(frames[count++] = &symbols->frames[symbols->answers[i].frame - 1]);
    }
    for (size_t i = 0; i < count; i++) {
        if (frames[i]->function != 0)
            __builtin_prefetch(&symbols->string_ends[frames[i]->function - 1]);
        if (frames[i]->caller != 0 && count < READ_AHEAD_FRAMES)
            __builtin_prefetch(frames[count++] = &symbols->frames[frames[i]->caller - 1]);
    }
    for (size_t i = 0; i < count; i++) {
        struct bytes function = wire_string(symbols, frames[i]->function);
        __builtin_prefetch(function.data);
        __builtin_prefetch(function.data + function.size);
        __builtin_prefetch(wire_string(symbols, frames[i]->file).data);
    }
}
