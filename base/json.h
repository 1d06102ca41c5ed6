// Writes JSON. Only base/ knows which library does the work.
//
// Each call takes the member's key, or NULL inside an array and at the top.
#pragma once

#include "base/buffer.h"

struct json_writer;

/** Appends one compact document to `out`, which the caller may drain between calls. */
struct json_writer *json_writer_create(struct buffer *out);
void json_writer_destroy(struct json_writer **writer);

void json_open_object(struct json_writer *writer, const char *key);
void json_close_object(struct json_writer *writer);
void json_open_array(struct json_writer *writer, const char *key);
void json_close_array(struct json_writer *writer);

/** The text is cleaned as by text_add_clean(). NULL is written as null. */
void json_text(struct json_writer *writer, const char *key, const char *text);
void json_count(struct json_writer *writer, const char *key, uint64_t count);
void json_bool(struct json_writer *writer, const char *key, bool value);
void json_null(struct json_writer *writer, const char *key);

static inline void json_count_if(struct json_writer *writer, const char *key, bool is_known,
                                 uint64_t count)
{
    if (is_known)
        json_count(writer, key, count);
    else
        json_null(writer, key);
}

/** A finite number, with `decimals` digits after the point. */
void json_real(struct json_writer *writer, const char *key, double value, int decimals);

/**
 * Appends clean text in quotes, for bulk output where the writer would take most of the time.
 *
 * Such output may fill an array that the writer has just opened, and will close next.
 */
void json_add_quoted(struct buffer *out, struct bytes clean_text);

/** Comes before each item of an array in such output. */
static inline void json_add_separator(struct buffer *out)
{
    if (out->data[out->size - 1] != '[')
        buffer_add_u8(out, ',');
}
