#include "base/json.h"

#include "base/text.h"

#include <yajl/yajl_gen.h>

struct json_writer {
    yajl_gen generator;
    struct buffer scratch;
};

static void append(void *out, const char *text, size_t length)
{
    buffer_add(out, text, length);
}

struct json_writer *json_writer_create(struct buffer *out)
{
    struct json_writer *writer = NEW(struct json_writer);
    writer->generator = yajl_gen_alloc(NULL);
    if (!writer->generator)
        memory_exhausted();
    yajl_gen_config(writer->generator, yajl_gen_print_callback, append, out);
    return writer;
}

void json_writer_destroy(struct json_writer **writer)
{
    if (!*writer)
        return;
    yajl_gen_free((*writer)->generator);
    buffer_deinit(&(*writer)->scratch);
    free(*writer);
    *writer = NULL;
}

static void write_string(struct json_writer *writer, const char *text)
{
    writer->scratch.size = 0;
    text_add_clean(&writer->scratch, bytes_of(text));
    yajl_gen_string(writer->generator, (const uint8_t *)buffer_text(&writer->scratch),
                    writer->scratch.size);
}

static void start_member(struct json_writer *writer, const char *key)
{
    if (key)
        write_string(writer, key);
    writer->scratch.size = 0;
}

static void write_scratch_as_number(struct json_writer *writer)
{
    yajl_gen_number(writer->generator, (const char *)writer->scratch.data, writer->scratch.size);
}

void json_open_object(struct json_writer *writer, const char *key)
{
    start_member(writer, key);
    yajl_gen_map_open(writer->generator);
}

void json_close_object(struct json_writer *writer)
{
    yajl_gen_map_close(writer->generator);
}

void json_open_array(struct json_writer *writer, const char *key)
{
    start_member(writer, key);
    yajl_gen_array_open(writer->generator);
}

void json_close_array(struct json_writer *writer)
{
    yajl_gen_array_close(writer->generator);
}

void json_text(struct json_writer *writer, const char *key, const char *text)
{
    start_member(writer, key);
    if (text)
        write_string(writer, text);
    else
        yajl_gen_null(writer->generator);
}

void json_count(struct json_writer *writer, const char *key, uint64_t count)
{
    start_member(writer, key);
    buffer_add_decimal(&writer->scratch, count);
    write_scratch_as_number(writer);
}

void json_bool(struct json_writer *writer, const char *key, bool value)
{
    start_member(writer, key);
    yajl_gen_bool(writer->generator, value);
}

void json_null(struct json_writer *writer, const char *key)
{
    json_text(writer, key, NULL);
}

void json_real(struct json_writer *writer, const char *key, double value, int decimals)
{
    start_member(writer, key);
    buffer_printf(&writer->scratch, "%.*f", decimals, value);
    write_scratch_as_number(writer);
}

void json_add_quoted(struct buffer *out, struct bytes clean_text)
{
    uint8_t *to = buffer_reserve(out, 2 * clean_text.size + 2);
    *to++ = '"';
    // Clean text has no control characters, so only these two need an escape.
    if (clean_text.size > 0 && !memchr(clean_text.data, '"', clean_text.size) &&
        !memchr(clean_text.data, '\\', clean_text.size)) {
        to = mempcpy(to, clean_text.data, clean_text.size);
    } else {
        for (size_t i = 0; i < clean_text.size; i++) {
            uint8_t byte = clean_text.data[i];
            *to = '\\';
            to += (byte == '"') | (byte == '\\');
            *to++ = byte;
        }
    }
    *to++ = '"';
    out->size = (size_t)(to - out->data);
}
