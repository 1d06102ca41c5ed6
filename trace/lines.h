// Reads text of any size from a file or a pipe, a line at a time. LF, CRLF and CR all end a line.
#pragma once

#include "base/buffer.h"
#include "trace/input.h"

/** Set the first two fields, and zero the rest. */
struct line_reader {
    const struct trace_file *file;
    const struct trace_observer *observer; // May be NULL.
    uint64_t number;                       // Of the line that was taken last.
    bool lacks_line_end;                   // That line is the last, and stops without one.

    struct buffer text;
    size_t next, whole_size; // Of the lines in `text` that are there to their ends.
    uint64_t offset;
    bool is_at_end, follows_return;
};

void line_reader_deinit(struct line_reader *reader);

/** Reads on until there are lines to take, or sets `*has_lines` to false at the end. */
MUST_USE enum status line_reader_fill(struct line_reader *reader, struct error *err,
                                      bool *has_lines);

/** The line is valid until the next fill. */
static inline bool line_reader_take(struct line_reader *reader, struct bytes *line)
{
    if (reader->next == reader->whole_size)
        return false;
    const uint8_t *start = reader->text.data + reader->next;
    const uint8_t *end = memchr(start, '\n', reader->whole_size - reader->next);
    *line = (struct bytes){start, (size_t)(end - start)};
    reader->next += line->size + 1;
    reader->number++;
    return true;
}
