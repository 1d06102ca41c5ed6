// A row for each frame, as RFC 4180 has it. What is not known is an empty cell.
#include "base/deadline.h"
#include "base/text.h"
#include "report/format.h"
#include "report/gpu/frames.h"
#include "report/gpu/hitch_words.h"

struct row {
    const struct report *report;
    uint64_t number; // In the table of frames.
    struct gpu_frame frame;
    const struct frame_stream *stream;
    const struct process *process;
};

static void add_name(struct buffer *out, const char *name)
{
    if (name)
        buffer_add_text(out, name);
}

// In milliseconds, to the tick of Windows' usual clock.
static void add_time(struct buffer *out, int64_t time)
{
    if (time == GPU_NO_TIME)
        return;
    if (time < 0)
        buffer_add_u8(out, '-');
    uint64_t ticks = ((uint64_t)llabs(time) + 50) / 100;
    buffer_add_decimal(out, ticks / 10000);
    buffer_add_u8(out, '.');
    for (uint64_t unit = 1000; unit > 0; unit /= 10)
        buffer_add_u8(out, (uint8_t)('0' + ticks / unit % 10));
}

static void add_if_known(struct buffer *out, int32_t count)
{
    if (count >= 0)
        buffer_add_decimal(out, (uint64_t)count);
}

// Some spreadsheets split at semicolons, and some skip spaces before they look for a formula.
static void add_process(struct buffer *out, const struct row *row)
{
    struct bytes name = text_trim(trace_process_name(row->report->trace, row->process));
    SCOPED(buffer_deinit) struct buffer clean = {0};
    text_add_clean(&clean, name);
    const char *text = buffer_text(&clean);
    bool is_quoted = strpbrk(text, "\",;") != NULL;
    add_name(out, is_quoted ? "\"" : "");
    for (bool starts_cell = true; *text; text++) {
        if (starts_cell && text_starts_formula(*text))
            buffer_add_u8(out, '\'');
        starts_cell = *text == ';' || (starts_cell && (*text == ' ' || *text == '"'));
        if (*text == '"')
            buffer_add_u8(out, '"');
        buffer_add_u8(out, (uint8_t)*text);
    }
    add_name(out, is_quoted ? "\"" : "");
}

static void add_pid(struct buffer *out, const struct row *row)
{
    if (row->stream->process != UNKNOWN_PROCESS)
        buffer_add_decimal(out, row->process->pid);
}

static void add_tid(struct buffer *out, const struct row *row)
{
    buffer_add_decimal(out, row->report->trace->tasks.threads.items[row->frame.thread].tid);
}

static void add_stream(struct buffer *out, const struct row *row)
{
    add_name(out, report_frame_stream_name(row->stream).text);
}

static void add_runtime(struct buffer *out, const struct row *row)
{
    add_name(out, report_present_runtime_name(row->frame.runtime));
}

static void add_path(struct buffer *out, const struct row *row)
{
    add_name(out, report_present_path_name(row->frame.path));
}

static void add_sync_interval(struct buffer *out, const struct row *row)
{
    add_if_known(out, row->frame.sync_interval);
}

static void add_presented(struct buffer *out, const struct row *row)
{
    add_time(out, row->frame.presented);
}

static void add_pause(struct buffer *out, const struct row *row)
{
    if (row->frame.is_pause)
        add_time(out, span_length(gpu_frame_span(&row->frame)));
}

static void add_dropped(struct buffer *out, const struct row *row)
{
    if (row->frame.is_dropped || row->frame.displayed != GPU_NO_TIME)
        buffer_add_decimal(out, row->frame.is_dropped);
}

static void add_missed_vsyncs(struct buffer *out, const struct row *row)
{
    add_if_known(out, row->frame.missed_vsyncs);
}

static void add_cause(struct buffer *out, const struct row *row)
{
    struct hitch hitch;
    if (hitches_find(report_hitches(row->report), row->number, &hitch))
        add_name(out, hitch_cause_name(hitch.verdict.cause));
}

static const struct column {
    const char *name;
    void (*add)(struct buffer *out, const struct row *row); // NULL for a measure.
    enum frame_measure measure;
} columns[] = {
    {"process", .add = add_process},
    {"pid", .add = add_pid},
    {"tid", .add = add_tid},
    {"stream", .add = add_stream},
    {"runtime", .add = add_runtime},
    {"path", .add = add_path},
    {"sync_interval", .add = add_sync_interval},
    {"time_ms", .add = add_presented},
    {"frame_time_ms", .measure = FRAME_TIME},
    {"pause_ms", .add = add_pause},
    {"in_present_ms", .measure = FRAME_IN_PRESENT},
    {"gpu_busy_ms", .measure = FRAME_GPU_BUSY},
    {"gpu_latency_ms", .measure = FRAME_GPU_LATENCY},
    {"display_latency_ms", .measure = FRAME_DISPLAY_LATENCY},
    {"dropped", .add = add_dropped},
    {"missed_vsyncs", .add = add_missed_vsyncs},
    {"cause", .add = add_cause},
};

static void end_cell(struct buffer *out, size_t column)
{
    buffer_add_text(out, column + 1 < ARRAY_COUNT(columns) ? "," : "\r\n");
}

void report_write_csv(const struct report *report, struct report_sink *sink)
{
    struct buffer *out = &sink->pending;
    for (size_t i = 0; i < ARRAY_COUNT(columns); i++) {
        buffer_add_text(out, columns[i].name);
        end_cell(out, i);
    }
    // Reading a table turns its pages.
    struct gpu_frames *frames = (struct gpu_frames *)&report->analyses->frames;
    for (uint64_t number = 0; number < frames->rows.count; number++) {
        struct row row = {report, number, .frame = gpu_frame_at(frames, number)};
        row.stream = &frames->streams.items[row.frame.stream];
        row.process = &report->trace->tasks.processes.items[row.stream->process];
        for (size_t i = 0; i < ARRAY_COUNT(columns); i++) {
            if (columns[i].add)
                columns[i].add(out, &row);
            else
                add_time(out, gpu_frame_measure(&row.frame, columns[i].measure));
            end_cell(out, i);
        }
        report_sink_drain(sink);
    }
    if (sink->status == STATUS_OK)
        sink->status = spill_check(&frames->rows, &sink->error);
}
