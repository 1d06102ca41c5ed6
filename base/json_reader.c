#include "base/json_reader.h"

#include "base/text.h"

#include <float.h>
#include <yajl/yajl_parse.h>

struct reader {
    json_visitor *visit_top;
    void *context;
    struct error *err;
    enum status status;
    struct buffer scratch;
    size_t depth;
    struct json_value values[JSON_DEPTH_LIMIT + 1]; // Those that are open, then the current one.
};

void json_locate(const struct json_value *value, struct error *err)
{
    if (!value->parent)
        return;
    const struct json_value *chain[JSON_DEPTH_LIMIT];
    size_t count = 0;
    for (; value->parent; value = value->parent)
        chain[count++] = value;
    SCOPED(buffer_deinit) struct buffer path = {0};
    while (count > 0) {
        value = chain[--count];
        if (value->parent->kind == JSON_ARRAY)
            buffer_printf(&path, "[%zu]", value->nth);
        else
            buffer_printf(&path, "%s%s", path.size > 0 ? "." : "", value->parent->member_key);
    }
    error_prefix(err, "%s", buffer_text(&path));
}

// Like the callbacks below, it returns whether the reading goes on.
static int call(struct reader *reader, json_visitor *visit, struct json_value *value)
{
    if (visit)
        reader->status = visit(reader->context, value, reader->err);
    if (UNLIKELY(reader->status != STATUS_OK))
        json_locate(value, reader->err);
    return reader->status == STATUS_OK;
}

static int on_value(struct reader *reader, enum json_kind kind, struct bytes text)
{
    struct json_value *value = &reader->values[reader->depth];
    struct json_value *parent = reader->depth > 0 ? value - 1 : NULL;
    value->kind = kind;
    value->text = text;
    value->parent = parent;
    value->nth = parent ? parent->member_count++ : 0;
    return call(reader, parent ? parent->on_member : reader->visit_top, value);
}

static int on_open(struct reader *reader, enum json_kind kind)
{
    if (reader->depth == JSON_DEPTH_LIMIT) {
        reader->status = FAIL(reader->err, STATUS_OVER_LIMIT, "the JSON is nested over %d deep",
                              JSON_DEPTH_LIMIT);
        return false;
    }
    struct json_value *value = &reader->values[reader->depth];
    value->on_member = value->on_close = NULL;
    value->member_count = value->keys_seen = 0;
    int goes_on = on_value(reader, kind, bytes_of(kind == JSON_ARRAY ? "[...]" : "{...}"));
    reader->depth++;
    return goes_on;
}

static int on_close(void *context)
{
    struct reader *reader = context;
    struct json_value *value = &reader->values[--reader->depth];
    return call(reader, value->on_close, value);
}

static int on_key(void *context, const uint8_t *key, size_t size)
{
    struct reader *reader = context;
    struct json_value *object = &reader->values[reader->depth - 1];
    // Cleaning can turn one byte into three.
    size_t longest = (sizeof(object->member_key) - 1) / 3;
    reader->scratch.size = 0;
    text_add_clean(&reader->scratch, (struct bytes){key, MIN(size, longest)});
    memcpy(object->member_key, buffer_text(&reader->scratch), reader->scratch.size + 1);
    return true;
}

static int on_null(void *reader)
{
    return on_value(reader, JSON_NULL, bytes_of("null"));
}

static int on_bool(void *reader, int flag)
{
    return on_value(reader, JSON_BOOL, bytes_of(flag ? "true" : "false"));
}

static int on_number(void *reader, const char *digits, size_t size)
{
    return on_value(reader, JSON_NUMBER, (struct bytes){(const uint8_t *)digits, size});
}

static int on_text(void *reader, const uint8_t *text, size_t size)
{
    return on_value(reader, JSON_TEXT, (struct bytes){text, size});
}

static int on_array(void *reader)
{
    return on_open(reader, JSON_ARRAY);
}

static int on_object(void *reader)
{
    return on_open(reader, JSON_OBJECT);
}

static enum status fail_at(yajl_handle parser, struct bytes read, struct error *err)
{
    size_t line = 1, column = 0;
    for (size_t i = 0; i < read.size; i++) {
        line += read.data[i] == '\n';
        column = read.data[i] == '\n' ? 0 : column + 1;
    }
    uint8_t *said = yajl_get_error(parser, false, NULL, 0);
    if (!said)
        memory_exhausted();
    struct bytes reason = text_trim(bytes_of((const char *)said));
    error_set(err, "line %zu, column %zu: JSON %.*s", line, MAX(column, 1), (int)reason.size,
              reason.data);
    yajl_free_error(parser, said);
    return STATUS_MALFORMED;
}

enum status json_read(struct bytes document, json_visitor *visit, void *context, struct error *err)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_bool,
        .yajl_number = on_number,
        .yajl_string = on_text,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_array,
        .yajl_end_array = on_close,
    };
    if (document.size >= 4 && memchr(document.data, 0, 4))
        return FAIL(err, STATUS_MALFORMED, "the JSON is not UTF-8 text");
    if (bytes_start_with(document, bytes_of("\xef\xbb\xbf")))
        document = (struct bytes){document.data + 3, document.size - 3};

    struct reader reader = {.visit_top = visit, .context = context, .err = err};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &reader);
    if (!parser)
        memory_exhausted();
    yajl_status result = yajl_parse(parser, document.data, document.size);
    if (result == yajl_status_ok)
        result = yajl_complete_parse(parser);
    else
        document.size = MIN(yajl_get_bytes_consumed(parser), document.size);
    if (result == yajl_status_error)
        reader.status = fail_at(parser, document, err);
    yajl_free(parser);
    buffer_deinit(&reader.scratch);
    return reader.status;
}

enum status json_expect(const struct json_value *value, enum json_kind kind, struct error *err)
{
    static const char *const names[] = {
        [JSON_NULL] = "null",     [JSON_BOOL] = "true or false", [JSON_NUMBER] = "a number",
        [JSON_TEXT] = "a string", [JSON_ARRAY] = "an array",     [JSON_OBJECT] = "an object",
    };
    if (value->kind == kind)
        return STATUS_OK;
    return FAIL(err, STATUS_MALFORMED, "expected %s, not %s", names[kind], names[value->kind]);
}

enum status json_match_key(struct json_value *member, const char *const *keys, struct error *err,
                           unsigned *nth)
{
    struct json_value *object = member->parent;
    for (*nth = 0; keys[*nth]; ++*nth) {
        if (strcmp(keys[*nth], object->member_key) != 0)
            continue;
        if (object->keys_seen >> *nth & 1)
            return FAIL(err, STATUS_MALFORMED, "the field is given twice");
        object->keys_seen |= (uint64_t)1 << *nth;
        return STATUS_OK;
    }
    SCOPED(buffer_deinit) struct buffer known = {0};
    for (const char *const *key = keys; *key; key++)
        buffer_printf(&known, "%s%s", key == keys ? "" : ", ", *key);
    return FAIL(err, STATUS_MALFORMED, "no such field; there are %s", buffer_text(&known));
}

enum status json_take_bool(const struct json_value *value, struct error *err, bool *flag)
{
    TRY(json_expect(value, JSON_BOOL, err));
    *flag = value->text.data[0] == 't';
    return STATUS_OK;
}

bool json_parse_count(const struct json_value *value, uint64_t *count)
{
    if (value->kind != JSON_NUMBER)
        return false;
    if (!text_ends_with_any_case(value->text, ".0"))
        return text_parse_decimal(value->text, count);
    // It has been a double, which past 2^53 has lost digits.
    return text_parse_decimal((struct bytes){value->text.data, value->text.size - 2}, count) &&
           *count >> DBL_MANT_DIG == 0;
}

enum status json_take_count(const struct json_value *value, struct error *err, uint64_t *count)
{
    if (json_parse_count(value, count))
        return STATUS_OK;
    return FAIL(err, STATUS_MALFORMED, "expected a whole number from 0 to 2^64 - 1");
}
