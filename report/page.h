// Lays out text for a terminal: nothing that is written through here is wider than the sink.
#pragma once

#include "report/sink.h"

/** A short text that needs no freeing. It lasts to the end of the statement that made it. */
struct page_word {
    char text[64];
};

struct page_word page_count(uint64_t count);                     // "12,345"
struct page_word page_things(uint64_t count, const char *thing); // "1 event", "2 events"
struct page_word page_share(uint64_t part, uint64_t whole);      // "12.3%"
struct page_word page_size(uint64_t size);                       // Of bytes.
struct page_word page_time(int64_t nanoseconds);                 // "17.07 s", "1 ms"

/** A time of the trace, closely enough to be given to --at: "5.200137s". */
struct page_word page_moment(int64_t nanoseconds);

/** A blank line and a heading. */
void page_heading(struct report_sink *sink, const char *heading);

/** `lead`, and then `text`, with its middle left out if the line would be too long. */
void page_line(struct report_sink *sink, const char *lead, const char *text);

/** `lead`, and then the text, wrapped and indented as far as the lead. */
PRINTF_LIKE(3, 4)
void page_paragraph(struct report_sink *sink, const char *lead, const char *format, ...);
