#include "trace/lines.h"

#include "base/file.h"
#include "trace/trace.h"

#define READ_SIZE (128 * KIB)
#define LONGEST_LINE (16 * MIB)

void line_reader_deinit(struct line_reader *reader)
{
    buffer_deinit(&reader->text);
}

static enum status read_more(struct line_reader *reader, struct error *err)
{
    const struct trace_file *file = reader->file;
    struct buffer *text = &reader->text;
    size_t size = 0;
    if (reader->offset == 0 && file->head.size > 0) {
        size = file->head.size;
        memcpy(buffer_reserve(text, size), file->head.data, size);
    } else if (file->is_stream) {
        TRY(file_read_some(file->fd, buffer_reserve(text, READ_SIZE), READ_SIZE, err, &size));
    } else {
        size = MIN(READ_SIZE, file->size - reader->offset);
        TRY(file_read_at(file->fd, buffer_reserve(text, READ_SIZE), size, reader->offset, err));
        if (reader->observer)
            reader->observer->on_progress(reader->observer->context, "Reading", reader->offset,
                                          file->size);
    }
    text->size += size;
    reader->offset += size;
    reader->is_at_end = size == 0;
    return STATUS_OK;
}

static void unify_line_ends(struct line_reader *reader, size_t start)
{
    struct buffer *text = &reader->text;
    if (!reader->follows_return && !memchr(text->data + start, '\r', text->size - start))
        return;
    size_t kept = start;
    for (size_t at = start; at < text->size; at++) {
        uint8_t letter = text->data[at];
        if (letter != '\n' || !reader->follows_return)
            text->data[kept++] = letter == '\r' ? '\n' : letter;
        reader->follows_return = letter == '\r';
    }
    text->size = kept;
}

enum status line_reader_fill(struct line_reader *reader, struct error *err, bool *has_lines)
{
    struct buffer *text = &reader->text;
    text->size -= reader->whole_size;
    if (text->size > 0)
        memmove(text->data, text->data + reader->whole_size, text->size);
    reader->next = reader->whole_size = 0;

    while (reader->whole_size == 0 && !reader->is_at_end) {
        size_t start = text->size;
        if (start > LONGEST_LINE) {
            reader->number++;
            return FAIL(err, STATUS_OVER_LIMIT, "the line is over the limit of 16 MiB");
        }
        TRY(read_more(reader, err));
        unify_line_ends(reader, start);
        if (reader->is_at_end && text->size > 0) {
            buffer_add_u8(text, '\n');
            reader->lacks_line_end = true;
        }
        const uint8_t *last = memrchr(text->data + start, '\n', text->size - start);
        reader->whole_size = last ? (size_t)(last + 1 - text->data) : 0;
    }
    *has_lines = reader->whole_size > 0;
    return STATUS_OK;
}
