// The part of the report on frames and displays, and its JSON.
#include "report/gpu/frames.h"

#include "base/deadline.h"
#include "report/labels.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const measure_keys[FRAME_MEASURE_COUNT] = {
    [FRAME_TIME] = "frame_time",
    [FRAME_IN_PRESENT] = "in_present",
    [FRAME_GPU_BUSY] = "gpu_busy",
    [FRAME_GPU_LATENCY] = "gpu_latency",
    [FRAME_DISPLAY_LATENCY] = "display_latency",
};

const char *report_why_no_frames(const struct report *report)
{
    if (report->analyses->frames.rows.count > 0)
        return NULL;
    if (report_has_presents(report))
        return "No frame was presented within the filter.";
    return "The trace has no presents. To record them on Windows, use 'wpr -start GPU'.";
}

struct page_word report_frame_stream_name(const struct frame_stream *stream)
{
    struct page_word word = {""};
    if (stream->key == STREAM_OF_DISPLAY)
        snprintf(word.text, sizeof(word.text), "source %" PRIu64, stream->handle);
    else if (stream->key != STREAM_OF_PROCESS)
        snprintf(word.text, sizeof(word.text), "%s 0x%" PRIx64,
                 stream->key == STREAM_OF_WINDOW ? "window" : "swap chain", stream->handle);
    return word;
}

const char *report_present_path_name(enum present_path path)
{
    static const char *const names[PATH_COUNT] = {
        [PATH_FLIP] = "flip", [PATH_COPY] = "copy", [PATH_COMPOSED] = "composed"};
    return names[path];
}

const char *report_present_runtime_name(enum present_runtime runtime)
{
    static const char *const names[] = {[RUNTIME_DXGI] = "DXGI", [RUNTIME_D3D9] = "D3D9"};
    return names[runtime];
}

enum present_path report_usual_path(const struct stream_totals *totals)
{
    enum present_path usual = PATH_UNKNOWN;
    for (enum present_path path = 0; path < PATH_COUNT; path++) {
        if (totals->of_path[path] >= totals->of_path[usual])
            usual = path;
    }
    return usual;
}

double report_rate(uint64_t count, int64_t total)
{
    return (double)count * SECOND / (double)total;
}

static void write_rate(struct json_writer *json, const char *key, uint64_t count, int64_t total)
{
    if (total > 0)
        json_real(json, key, report_rate(count, total), 3);
    else
        json_null(json, key);
}

static void write_measure(struct json_writer *json, const char *key,
                          const struct durations *lengths)
{
    static const struct {
        const char *key;
        double percent;
    } ranks[] = {
        {"p50_ms", 50}, {"p90_ms", 90}, {"p95_ms", 95}, {"p99_ms", 99}, {"p99_9_ms", 99.9}};
    if (lengths->count == 0) {
        json_null(json, key);
        return;
    }
    json_open_object(json, key);
    json_count(json, "frames", lengths->count);
    label_json_time(json, "mean_ms", durations_mean(lengths));
    for (size_t i = 0; i < ARRAY_COUNT(ranks); i++)
        label_json_time(json, ranks[i].key, durations_percentile(lengths, ranks[i].percent));
    label_json_time(json, "max_ms", lengths->longest);
    json_close_object(json);
}

static void write_missed(struct json_writer *json, const struct missed_vsyncs *missed)
{
    json_count(json, "judged_flips", missed->judged);
    json_count_if(json, "late_flips", missed->judged > 0, missed->late);
    json_count_if(json, "missed_vsyncs", missed->judged > 0, missed->vsyncs);
}

static void write_slice(struct json_writer *json, const struct frame_slice *slice)
{
    const struct time_sum *times = &slice->sums[FRAME_TIME];
    json_open_object(json, NULL);
    label_json_time(json, "from_ms", slice->from);
    json_count(json, "presents", slice->presents);
    write_rate(json, "fps", times->count, times->total);
    label_json_time_if(json, "max_frame_time_ms", times->count > 0, times->longest);
    for (size_t measure = 0; measure < FRAME_MEASURE_COUNT; measure++) {
        const struct time_sum *sum = &slice->sums[measure];
        struct page_word key;
        snprintf(key.text, sizeof(key.text), "%s_ms", measure_keys[measure]);
        label_json_time_if(json, key.text, sum->count > 0,
                           sum->total / (int64_t)MAX(sum->count, 1));
    }
    json_close_object(json);
}

static void write_stream(const struct report *report, const struct stream_totals *totals,
                         struct json_writer *json)
{
    const struct frame_stream *stream = &report->analyses->frames.streams.items[totals->stream];
    const struct durations *times = &totals->measures[FRAME_TIME];
    json_open_object(json, NULL);
    label_json_process(report, json, stream->process);
    json_text(json, "stream",
              stream->key == STREAM_OF_PROCESS ? NULL : report_frame_stream_name(stream).text);
    json_bool(json, "compositor", stream->is_compositor);
    json_text(json, "runtime", report_present_runtime_name(totals->runtime));
    json_text(json, "path", report_present_path_name(report_usual_path(totals)));
    json_count(json, "presents", totals->presents);
    label_json_time(json, "from_ms", totals->span.from);
    label_json_time(json, "to_ms", totals->span.to);
    write_rate(json, "fps", times->count, times->total);
    for (size_t measure = 0; measure < FRAME_MEASURE_COUNT; measure++)
        write_measure(json, measure_keys[measure], &totals->measures[measure]);
    label_json_time_if(json, "longest_frame_at_ms", times->longest > 0, totals->longest_at);
    json_bool(json, "gpu_busy_is_upper_bound", totals->has_upper_bounds);
    json_count(json, "pauses", totals->pauses.count);
    label_json_time(json, "paused_ms", totals->pauses.total);
    json_count_if(json, "dropped", totals->followed_compositions > 0, totals->dropped);
    write_missed(json, &totals->missed);
    json_open_array(json, "series");
    VECTOR_FOR (slice, &totals->slices)
        write_slice(json, slice);
    json_close_array(json);
    json_close_object(json);
}

static void write_frames(const struct report *report, struct json_writer *json,
                         struct report_sink *sink)
{
    const struct frame_totals *totals = &report->analyses->frame_totals;
    if (!report_has_presents(report)) {
        json_null(json, "frames");
        return;
    }
    json_open_object(json, "frames");
    json_bool(json, "complete", report->analyses->frames.is_complete);
    label_json_time_if(json, "series_step_ms", totals->streams.count > 0, totals->slice_length);
    json_open_array(json, "streams");
    VECTOR_FOR (stream, &totals->streams) {
        write_stream(report, stream, json);
        report_sink_drain(sink);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_displays(const struct report *report, struct json_writer *json)
{
    const struct presents *presents = &report->trace->presents;
    if (presents->counts[STEP_VSYNC] == 0) {
        json_null(json, "vsync");
        return;
    }
    json_open_array(json, "vsync");
    VECTOR_FOR (totals, &report->analyses->frame_totals.displays) {
        const struct refresh *refresh = &report->analyses->frames.refreshes[totals->number];
        json_open_object(json, NULL);
        json_count(json, "adapter", totals->display.adapter - 1);
        json_count(json, "source", totals->display.source);
        write_rate(json, "hz", 1, refresh->period);
        if (refresh->period > 0)
            json_bool(json, "variable", refresh->is_variable);
        else
            json_null(json, "variable");
        json_count(json, "vsyncs", refresh->vsyncs);
        write_missed(json, &totals->missed);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    write_frames(report, json, sink);
    write_displays(report, json);
}

const struct report_section report_gpu_frames_part = {.write_text = report_frames_write_text,
                                                      .write_json = write_json};
