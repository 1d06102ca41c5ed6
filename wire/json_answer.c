#include "wire/json_answer.h"

#include "base/json.h"

static void add_hex(struct buffer *out, uint64_t value)
{
    buffer_add_u8(out, '"');
    buffer_add_hex(out, value);
    buffer_add_u8(out, '"');
}

void wire_json_answer_begin(struct buffer *out, const struct wire_json_answer *answer)
{
    buffer_add_text(out, "{\"address\":");
    if (answer->bad_text)
        json_add_quoted(out, bytes_of(answer->bad_text));
    else
        add_hex(out, answer->address);
    buffer_add_text(out, ",\"quality\":\"");
    buffer_add_text(out, answer->quality);
    buffer_add_text(out, "\",\"offset\":");
    if (answer->has_offset)
        add_hex(out, answer->offset);
    else
        buffer_add_text(out, "null");
    buffer_add_text(out, ",\"frames\":[");
}

void wire_json_answer_frame(struct buffer *out, size_t depth, struct bytes function,
                            struct bytes file, uint32_t line)
{
    json_add_separator(out);
    buffer_add_text(out, "{\"depth\":");
    buffer_add_decimal(out, depth);
    buffer_add_text(out, ",\"function\":");
    json_add_quoted(out, function);
    buffer_add_text(out, ",\"file\":");
    if (file.size > 0)
        json_add_quoted(out, file);
    else
        buffer_add_text(out, "null");
    buffer_add_text(out, ",\"line\":");
    if (line != 0)
        buffer_add_decimal(out, line);
    else
        buffer_add_text(out, "null");
    buffer_add_u8(out, '}');
}

void wire_json_answer_begin_aliases(struct buffer *out)
{
    buffer_add_text(out, "],\"aliases\":[");
}

void wire_json_answer_alias(struct buffer *out, struct bytes function)
{
    json_add_separator(out);
    json_add_quoted(out, function);
}

void wire_json_answer_end(struct buffer *out)
{
    buffer_add_text(out, "]}");
}
