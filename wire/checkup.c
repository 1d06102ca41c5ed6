#include "wire/checkup.h"

#include "base/deadline.h"
#include "wire/fields.h"

#define MAGIC "SYMD"
#define LEAST_SOURCE_SIZE 56

static void add_check(struct buffer *out, const struct wire_check *check)
{
    buffer_add_u8(out, (uint8_t)check->health);
    wire_add_text(out, check->status);
    wire_add_text(out, check->text);
    wire_add_text(out, check->advice);
    wire_add_text(out, check->place);
    buffer_add_u8(out, check->is_remembered);
    buffer_add_u64(out, (uint64_t)check->latency);
    buffer_add_u64(out, (uint64_t)check->ask_again_in);
}

static void take_check(struct cursor *in, struct wire_check *check)
{
    uint8_t health = cursor_u8(in);
    check->health = health < HEALTH_COUNT ? health : HEALTH_PROBLEM;
    check->status = wire_take_text(in);
    check->text = wire_take_text(in);
    check->advice = wire_take_text(in);
    check->place = wire_take_text(in);
    check->is_remembered = cursor_u8(in) != 0;
    check->latency = (int64_t)cursor_u64(in);
    check->ask_again_in = (int64_t)cursor_u64(in);
}

static void add_source(struct buffer *out, const struct wire_source *source)
{
    wire_add_text(out, source->kind);
    wire_add_text(out, source->place);
    wire_add_text(out, source->origin);
    wire_add_text(out, source->written);
    wire_add_text(out, source->login);
    wire_add_text(out, source->proxy);
    wire_add_text(out, source->authority);
    buffer_add_u8(out, source->is_trusted);
    buffer_add_u32(out, source->last_filler);
    add_check(out, &source->probe);
    add_check(out, &source->module);
}

static void take_source(struct cursor *in, struct wire_source *source)
{
    source->kind = wire_take_text(in);
    source->place = wire_take_text(in);
    source->origin = wire_take_text(in);
    source->written = wire_take_text(in);
    source->login = wire_take_text(in);
    source->proxy = wire_take_text(in);
    source->authority = wire_take_text(in);
    source->is_trusted = cursor_u8(in) != 0;
    source->last_filler = cursor_u32(in);
    take_check(in, &source->probe);
    take_check(in, &source->module);
}

void wire_checkup_encode(const struct wire_checkup *checkup, struct buffer *out)
{
    wire_add_header(out, MAGIC);
    wire_add_text(out, checkup->version);
    buffer_add_u64(out, checkup->cache_size);
    buffer_add_u64(out, checkup->cache_limit);
    buffer_add_u32(out, (uint32_t)checkup->warning_count);
    for (size_t i = 0; i < checkup->warning_count; i++)
        wire_add_text(out, checkup->warnings[i]);
    buffer_add_u32(out, (uint32_t)checkup->source_count);
    for (size_t i = 0; i < checkup->source_count; i++)
        add_source(out, &checkup->sources[i]);
    wire_add_text(out, checkup->module);
    add_check(out, &checkup->cached);
    add_check(out, &checkup->verdict);
}

enum status wire_checkup_decode(struct bytes body, struct arena *arena, struct error *err,
                                struct wire_checkup *checkup)
{
    struct cursor in = cursor_over(body);
    TRY(wire_take_header(&in, MAGIC, err));
    checkup->version = wire_take_text(&in);
    checkup->cache_size = cursor_u64(&in);
    checkup->cache_limit = cursor_u64(&in);
    checkup->warning_count = wire_take_count(&in, 1);
    checkup->warnings = ARENA_ARRAY(arena, const char *, checkup->warning_count);
    for (size_t i = 0; i < checkup->warning_count; i++)
        checkup->warnings[i] = wire_take_text(&in);
    checkup->source_count = wire_take_count(&in, LEAST_SOURCE_SIZE);
    checkup->sources = ARENA_ARRAY(arena, struct wire_source, checkup->source_count);
    for (size_t i = 0; i < checkup->source_count; i++)
        take_source(&in, &checkup->sources[i]);
    checkup->module = wire_take_text(&in);
    take_check(&in, &checkup->cached);
    take_check(&in, &checkup->verdict);
    return wire_take_end(&in, err);
}

size_t wire_checkup_count_problems(const struct wire_checkup *checkup)
{
    size_t count = checkup->warning_count + (checkup->verdict.health == HEALTH_PROBLEM);
    for (size_t i = 0; i < checkup->source_count; i++)
        count += checkup->sources[i].probe.health == HEALTH_PROBLEM ||
                 checkup->sources[i].module.health == HEALTH_PROBLEM;
    return count;
}

static void add_text_or_null(struct json_writer *json, const char *key, const char *text)
{
    json_text(json, key, *text ? text : NULL);
}

static void add_time_or_null(struct json_writer *json, const char *key, int64_t time)
{
    if (time > 0)
        json_real(json, key, duration_seconds(time), 6);
    else
        json_null(json, key);
}

void wire_check_add_json(struct json_writer *json, const char *key, const struct wire_check *check)
{
    static const char *const healths[HEALTH_COUNT] = {"unchecked", "ok", "problem"};
    json_open_object(json, key);
    json_text(json, "health", healths[check->health]);
    add_text_or_null(json, "status", check->status);
    add_text_or_null(json, "text", check->text);
    add_text_or_null(json, "advice", check->advice);
    add_text_or_null(json, "place", check->place);
    json_bool(json, "remembered", check->is_remembered);
    add_time_or_null(json, "latency_seconds", check->latency);
    add_time_or_null(json, "ask_again_in_seconds", check->ask_again_in);
    json_close_object(json);
}

static void add_source_json(struct json_writer *json, const struct wire_checkup *checkup,
                            uint32_t nth)
{
    const struct wire_source *source = &checkup->sources[nth];
    json_open_object(json, NULL);
    json_text(json, "kind", source->kind);
    add_text_or_null(json, "place", source->place);
    add_text_or_null(json, "origin", source->origin);
    add_text_or_null(json, "written", source->written);
    add_text_or_null(json, "login", source->login);
    add_text_or_null(json, "proxy", source->proxy);
    add_text_or_null(json, "ca", source->authority);
    json_bool(json, "trusted", source->is_trusted);
    json_open_array(json, "filled_from");
    for (size_t number = nth + 2; number <= MIN(source->last_filler, checkup->source_count);
         number++)
        json_count(json, NULL, number);
    json_close_array(json);
    wire_check_add_json(json, "probe", &source->probe);
    if (*checkup->module)
        wire_check_add_json(json, "module", &source->module);
    json_close_object(json);
}

void wire_checkup_add_json(struct json_writer *json, const struct wire_checkup *checkup)
{
    json_open_array(json, "warnings");
    for (size_t i = 0; i < checkup->warning_count; i++)
        json_text(json, NULL, checkup->warnings[i]);
    json_close_array(json);
    json_open_array(json, "sources");
    for (uint32_t i = 0; i < checkup->source_count; i++)
        add_source_json(json, checkup, i);
    json_close_array(json);
    if (!*checkup->module)
        return;
    json_open_object(json, "module");
    json_text(json, "key", checkup->module);
    wire_check_add_json(json, "cache", &checkup->cached);
    wire_check_add_json(json, "verdict", &checkup->verdict);
    json_close_object(json);
}
