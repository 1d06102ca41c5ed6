#include "trace/format.h"

#include "base/text.h"
#include "trace/etl/log.h"
#include "trace/perf/script_line.h"

// Enough to see past the warnings that perf may print first.
#define LINES_JUDGED 32

/** How many of the first lines look like each thing. Comments and empty lines do not count. */
struct evidence {
    size_t lines, timed_headers, other_headers, frames, counted;
    bool starts_counted, has_modules;
};

static struct bytes take_line(struct bytes *rest)
{
    struct bytes line = {rest->data, 0};
    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    size_t taken = MIN(line.size + 1, rest->size);
    *rest = (struct bytes){rest->data + taken, rest->size - taken};
    return line;
}

// Counts that are not whole pass too, so that their reader can say what is wrong.
static bool ends_with_count(struct bytes line)
{
    size_t start = line.size;
    while (start > 0 && strchr("0123456789.,e+-", line.data[start - 1]))
        start--;
    uint8_t last = line.data[line.size - 1];
    return start > 0 && line.data[start - 1] <= ' ' && last >= '0' && last <= '9';
}

static void judge(struct bytes line, bool is_partial, struct evidence *evidence)
{
    struct bytes text = text_trim(line);
    evidence->has_modules |= bytes_start_with(text, bytes_of("# module "));
    if (text.size == 0 || text.data[0] == '#')
        return;
    struct script_header header = script_header_parse(line);
    struct script_frame frame;
    bool is_counted =
        is_partial ? memchr(text.data, ';', text.size) != NULL : ends_with_count(text);
    bool has_frame = script_frame_parse(header.frame, &frame);
    evidence->starts_counted |= evidence->lines++ == 0 && is_counted;
    evidence->counted += is_counted;
    evidence->timed_headers += header.has_time && header.tid != SCRIPT_NO_ID;
    evidence->other_headers += header.is_certain && (header.has_time || has_frame);
    evidence->frames += script_frame_parse(line, &frame) && !is_counted
                            ? frame.has_file_field || has_frame
                            : has_frame;
}

static enum trace_format text_format_of(struct bytes prefix)
{
    bool goes_on = prefix.size >= TRACE_FORMAT_PREFIX;
    struct error ignored;
    if (prefix.size == 0 || text_skip_byte_order_mark(&prefix, &ignored) != STATUS_OK ||
        memchr(prefix.data, 0, MIN(prefix.size, KIB)))
        return FORMAT_NONE;
    struct evidence evidence = {0};
    while (prefix.size > 0 && evidence.lines < LINES_JUDGED) {
        struct bytes line = take_line(&prefix);
        judge(line, goes_on && prefix.size == 0, &evidence);
    }
    bool is_all_counted = evidence.lines > 0 && evidence.counted == evidence.lines;
    if (evidence.has_modules || (is_all_counted && evidence.timed_headers < evidence.lines))
        return FORMAT_FOLDED;
    if (evidence.timed_headers + evidence.other_headers + evidence.frames > 0)
        return FORMAT_PERF_SCRIPT;
    return evidence.counted * 2 + evidence.starts_counted > evidence.lines ? FORMAT_FOLDED
                                                                           : FORMAT_NONE;
}

enum trace_format trace_format_of(struct bytes prefix)
{
    if (etl_log_recognise(prefix))
        return FORMAT_ETL;
    // The second is from a big-endian machine, and the third from before Linux 3.4.
    if (bytes_start_with(prefix, bytes_of("PERFILE2")) ||
        bytes_start_with(prefix, bytes_of("2ELIFREP")) ||
        bytes_start_with(prefix, bytes_of("PERFFILE")))
        return FORMAT_PERF_DATA;
    return text_format_of(prefix);
}

const char *trace_format_name(enum trace_format format)
{
    static const char *const names[] = {
        [FORMAT_NONE] = "no trace",
        [FORMAT_ETL] = "a Windows trace",
        [FORMAT_PERF_DATA] = "a perf.data file",
        [FORMAT_PERF_SCRIPT] = "'perf script' text",
        [FORMAT_FOLDED] = "folded stacks",
    };
    return names[format];
}
