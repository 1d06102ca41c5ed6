#include "base/deadline.h"
#include "report/gpu/frames.h"
#include "report/labels.h"

#include <stdio.h>

#define TOP_STREAMS 6
#define TOP_DISPLAYS 8

static struct page_word time_cell(const struct durations *lengths, int64_t length)
{
    struct page_word word = {"-"};
    if (lengths->count > 0)
        snprintf(word.text, sizeof(word.text), "%.*f", length < 10 * SECOND ? 1 : 0,
                 (double)length / MILLISECOND);
    return word;
}

static struct page_word percentile_cell(const struct durations *lengths, double percent)
{
    return time_cell(lengths, durations_percentile(lengths, percent));
}

static struct page_word rate_cell(uint64_t count, int64_t total)
{
    struct page_word word = {"-"};
    if (total > 0)
        snprintf(word.text, sizeof(word.text), "%.1f", report_rate(count, total));
    return word;
}

static struct page_word count_cell(bool is_known, uint64_t count)
{
    return is_known ? page_count(count) : (struct page_word){"-"};
}

// A stream is named only if its process has others.
static struct label label_of_stream(const struct report *report, const struct stream_totals *totals)
{
    const struct frame_stream *streams = report->analyses->frames.streams.items;
    const struct frame_stream *stream = &streams[totals->stream];
    size_t of_process = 0;
    VECTOR_FOR (other, &report->analyses->frame_totals.streams)
        of_process += streams[other->stream].process == stream->process;
    struct buffer text = {0};
    if (stream->is_compositor)
        buffer_printf(&text, "compositor (%u)",
                      report->trace->tasks.processes.items[stream->process].pid);
    else
        buffer_add_text(&text, label_of_process(report, stream->process).text);
    if (of_process > 1 && stream->key != STREAM_OF_PROCESS)
        buffer_printf(&text, ", %s", report_frame_stream_name(stream).text);
    return label_from(&text);
}

static void write_pace(const struct report *report, const struct stream_totals *totals,
                       struct report_sink *sink)
{
    const struct durations *times = &totals->measures[FRAME_TIME];
    AUTO_FREE char *cells =
        memory_printf("  %8s %6s %7s %7s %7s %6s  ", page_count(totals->presents).text,
                      rate_cell(times->count, times->total).text, percentile_cell(times, 50).text,
                      percentile_cell(times, 99).text, time_cell(times, times->longest).text,
                      page_count(totals->pauses.count).text);
    page_line(sink, cells, label_of_stream(report, totals).text);
}

static void write_latency(const struct report *report, const struct stream_totals *totals,
                          struct report_sink *sink)
{
    const struct durations *measures = totals->measures;
    AUTO_FREE char *cells = memory_printf(
        "  %10s %10s %10s %13s  ", percentile_cell(&measures[FRAME_IN_PRESENT], 50).text,
        percentile_cell(&measures[FRAME_GPU_BUSY], 50).text,
        percentile_cell(&measures[FRAME_GPU_LATENCY], 50).text,
        percentile_cell(&measures[FRAME_DISPLAY_LATENCY], 50).text);
    page_line(sink, cells, label_of_stream(report, totals).text);
}

static void write_streams(const struct report *report, struct report_sink *sink)
{
    const struct frame_totals *totals = &report->analyses->frame_totals;
    const struct stream_totals *streams = totals->streams.items;
    size_t shown = MIN(totals->streams.count, TOP_STREAMS);
    page_heading(sink, "Frames");
    if (!report->analyses->frames.is_complete)
        page_paragraph(sink, "  ", "Events are missing, so a long frame may be several.");
    buffer_add_text(&sink->pending, "  Presents    FPS  p50 ms  p99 ms  Max ms Pauses  Process\n");
    uint64_t followed = 0;
    bool has_estimates = false, has_upper_bounds = false;
    for (size_t i = 0; i < shown; i++) {
        write_pace(report, &streams[i], sink);
        for (size_t measure = FRAME_IN_PRESENT; measure < FRAME_MEASURE_COUNT; measure++)
            followed += streams[i].measures[measure].count;
        has_estimates |= streams[i].followed_compositions > 0;
        has_upper_bounds |= streams[i].has_upper_bounds;
    }
    if (totals->streams.count > shown)
        page_paragraph(sink, "  ", "and %s more", page_count(totals->streams.count - shown).text);
    if (followed == 0)
        return;
    buffer_add_text(&sink->pending,
                    "\n  Median ms of a frame; the last two count from its present.\n"
                    "  In Present   GPU busy   GPU done    On display  Process\n");
    for (size_t i = 0; i < shown; i++)
        write_latency(report, &streams[i], sink);
    if (has_estimates)
        page_paragraph(sink, "  ",
                       "A window's frame is taken to be shown by the compositor's next flip.");
    if (has_upper_bounds)
        page_paragraph(sink, "  ", "GPU busy is an upper bound.");
}

static void write_displays(const struct report *report, struct report_sink *sink)
{
    const struct frame_totals *totals = &report->analyses->frame_totals;
    page_heading(sink, "Displays");
    buffer_add_text(&sink->pending, "        Hz     Vsyncs Late flips Missed vsyncs  Display\n");
    for (size_t i = 0; i < MIN(totals->displays.count, TOP_DISPLAYS); i++) {
        const struct display_totals *row = &totals->displays.items[i];
        const struct refresh *refresh = &report->analyses->frames.refreshes[row->number];
        AUTO_FREE char *cells =
            memory_printf("  %8s %10s %10s %13s  ", rate_cell(1, refresh->period).text,
                          page_count(refresh->vsyncs).text,
                          count_cell(row->missed.judged > 0, row->missed.late).text,
                          count_cell(row->missed.judged > 0, row->missed.vsyncs).text);
        page_paragraph(sink, cells, "adapter %u, source %u%s", row->display.adapter - 1,
                       row->display.source, refresh->is_variable ? ", variable" : "");
    }
    if (totals->displays.count > TOP_DISPLAYS)
        page_paragraph(sink, "  ", "and %zu more", totals->displays.count - TOP_DISPLAYS);
}

void report_frames_write_text(const struct report *report, struct report_sink *sink)
{
    if (report->analyses->frames.rows.count > 0)
        write_streams(report, sink);
    if (report->trace->presents.counts[STEP_VSYNC] > 0)
        write_displays(report, sink);
}
