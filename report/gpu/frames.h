// What the text, the JSON and the CSV of frames share.
#pragma once

#include "report/gpu/section.h"
#include "report/page.h"

void report_frames_write_text(const struct report *report, struct report_sink *sink);

/** Whether the trace has any present, in the filter or not. */
static inline bool report_has_presents(const struct report *report)
{
    return report->analyses->frames.streams.count > 0;
}

/** A sentence or two on why there are no frames to show; NULL if there are some. */
const char *report_why_no_frames(const struct report *report);

/** "window 0x10"; empty if nothing tells it from other streams of its process. */
struct page_word report_frame_stream_name(const struct frame_stream *stream);

/** These two give NULL for the unknown. */
const char *report_present_path_name(enum present_path path);
const char *report_present_runtime_name(enum present_runtime runtime);

/** The path that most of its frames took. */
enum present_path report_usual_path(const struct stream_totals *totals);

/** Times a second, for things that took `total` in all. */
double report_rate(uint64_t count, int64_t total);
