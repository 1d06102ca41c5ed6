#include "report/page.h"

#include "base/deadline.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define ELLIPSIS "..."
#define NARROWEST_TEXT 10

struct page_word page_count(uint64_t count)
{
    char digits[21];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    struct page_word word = {0};
    for (int from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0)
            word.text[to++] = ',';
        word.text[to++] = digits[from];
    }
    return word;
}

struct page_word page_things(uint64_t count, const char *thing)
{
    struct page_word word;
    snprintf(word.text, sizeof(word.text), "%.26s %.32s%s", page_count(count).text, thing,
             count == 1 ? "" : "s");
    return word;
}

struct page_word page_share(uint64_t part, uint64_t whole)
{
    double percent = 100.0 * (double)part / (double)MAX(whole, 1);
    // Rounding must not turn some into none, or most into all.
    if (part > 0 && percent < 0.05)
        return (struct page_word){"<0.1%"};
    struct page_word word;
    snprintf(word.text, sizeof(word.text), "%.1f%%", part < whole ? MIN(percent, 99.9) : percent);
    return word;
}

struct page_word page_size(uint64_t size)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    text_add_size(&text, size);
    struct page_word word;
    snprintf(word.text, sizeof(word.text), "%s", buffer_text(&text));
    return word;
}

struct page_word page_time(int64_t nanoseconds)
{
    struct page_word word;
    if (llabs(nanoseconds) < SECOND)
        snprintf(word.text, sizeof(word.text), "%.4g ms", (double)nanoseconds / MILLISECOND);
    else
        snprintf(word.text, sizeof(word.text), "%.2f s", (double)nanoseconds / SECOND);
    return word;
}

struct page_word page_moment(int64_t nanoseconds)
{
    struct page_word word;
    // Rounding up keeps the start of something inside it, as does 0 for what began earlier.
    int64_t microseconds = (MAX(nanoseconds, 0) + MICROSECOND - 1) / MICROSECOND;
    snprintf(word.text, sizeof(word.text), "%.6fs", (double)(microseconds * MICROSECOND) / SECOND);
    return word;
}

void page_heading(struct report_sink *sink, const char *heading)
{
    buffer_printf(&sink->pending, "\n%s\n", heading);
}

static size_t room_after(const struct report_sink *sink, const char *lead)
{
    return MAX(sink->columns, strlen(lead) + NARROWEST_TEXT) - strlen(lead);
}

static struct bytes after(struct bytes text, size_t size)
{
    return (struct bytes){text.data + size, text.size - size};
}

void page_line(struct report_sink *sink, const char *lead, const char *text)
{
    SCOPED(buffer_deinit) struct buffer clean = {0};
    text_add_clean(&clean, bytes_of(text));
    struct bytes rest = bytes_of(buffer_text(&clean));
    size_t room = room_after(sink, lead);
    buffer_add_text(&sink->pending, lead);
    if (text_width(rest) > room) {
        // Both ends of a name tell: the module and namespace, and the function.
        room -= strlen(ELLIPSIS);
        struct bytes start = text_fit(rest, room / 2);
        buffer_add(&sink->pending, start.data, start.size);
        buffer_add_text(&sink->pending, ELLIPSIS);
        room -= text_width(start);
        rest = after(rest, text_fit(rest, text_width(rest) - room).size);
        if (text_width(rest) > room)
            rest = after(rest, text_fit(rest, 2).size);
    }
    buffer_add(&sink->pending, rest.data, rest.size);
    buffer_add_u8(&sink->pending, '\n');
}

// The start of `text` that fits a line, ending between words unless one word fills the line.
static struct bytes first_line(struct bytes text, size_t room)
{
    struct bytes line = text_fit(text, room);
    const uint8_t *space = line.size < text.size ? memrchr(text.data, ' ', line.size + 1) : NULL;
    return space ? (struct bytes){text.data, (size_t)(space - text.data)} : line;
}

void page_paragraph(struct report_sink *sink, const char *lead, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    SCOPED(buffer_deinit) struct buffer clean = {0};
    text_add_clean(&clean, bytes_of(text));

    const char *line_lead = lead;
    for (struct bytes rest = text_trim(buffer_bytes(&clean)); rest.size > 0; line_lead = "") {
        struct bytes line = first_line(rest, room_after(sink, lead));
        buffer_printf(&sink->pending, "%-*s%.*s\n", (int)strlen(lead), line_lead, (int)line.size,
                      line.data);
        rest = text_trim(after(rest, line.size));
    }
}
