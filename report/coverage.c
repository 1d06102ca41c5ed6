// Which kinds of data the trace has and for what time, and how to record those that it lacks.
#include "base/deadline.h"
#include "report/labels.h"
#include "report/page.h"
#include "report/sections.h"
#include "report/text_sections.h"

// A stream has stopped or started oddly if it is silent for this share of the trace, for at least
// this time, and for far longer than the usual time between its events.
#define ODD_SHARE 4
#define ODD_TIME (500 * MILLISECOND)
#define ODD_GAPS 50

static const struct kind {
    const char *key, *name;
    const char *wpr, *xperf;
    bool is_steady; // A machine that is running never stops making it.
} kinds[TRACE_DATA_COUNT] = {
    [DATA_SAMPLES] = {"samples", "CPU samples", "CPU", "PROFILE -stackwalk Profile", true},
    [DATA_SWITCHES] = {"context_switches", "Context switches", "CPU", "CSWITCH -stackwalk CSwitch",
                       true},
    [DATA_WAKES] = {"wakes", "Thread wakes", "CPU", "DISPATCHER -stackwalk ReadyThread", true},
    [DATA_DPCS] = {"dpcs", "DPCs", "GeneralProfile", "DPC", true},
    [DATA_ISRS] = {"isrs", "ISRs", "GeneralProfile", "INTERRUPT", false},
    [DATA_DISK] = {"disk_io", "Disk I/O", "DiskIO",
                   "DISK_IO+DISK_IO_INIT -stackwalk DiskReadInit+DiskWriteInit", false},
    [DATA_FILES] = {"file_io", "File I/O", "FileIO", "FILE_IO+FILE_IO_INIT+FILENAME", false},
    [DATA_METHODS] = {"managed_methods", ".NET methods", "DotNET", NULL, false},
    [DATA_GPU] = {"gpu", "GPU packets", "GPU", NULL, true},
    [DATA_FRAMES] = {"frames", "Frames, vsyncs", "GPU", NULL, false},
    [DATA_GPU_MEMORY] = {.name = "GPU memory"},
    [DATA_GPU_CALLS] = {.name = "Graphics calls"},
};

// Whether a finding of the GPU's own tells of the end of its packets.
static bool is_gpu_end_told(const struct report *report)
{
    const struct gpu_silence *silence = &report->analyses->gpu_queues.silence;
    return silence->sign != GPU_NO_SIGN || gpu_silence_ends_in_hang(silence);
}

static void find_in(const struct report *report, enum trace_data data, struct span others,
                    struct findings *findings)
{
    const struct coverage *own = &report->trace->facts.coverage[data];
    int64_t usual_gap = span_length(own->span) / (int64_t)own->events;
    int64_t odd = MAX(MAX(span_length(others) / ODD_SHARE, ODD_TIME), usual_gap * ODD_GAPS);
    struct span before = {others.from, own->span.from}, after = {own->span.to, others.to};
    if (span_length(after) >= odd && !(data == DATA_GPU && is_gpu_end_told(report)))
        findings_add(findings, "stops_early", after, INT64_MAX,
                     "%s stop at %s, while other events go on to %s. Their figures cover only the "
                     "time before.",
                     kinds[data].name, page_moment(after.from).text, page_moment(after.to).text);
    if (span_length(before) >= odd)
        findings_add(findings, "starts_late", before, INT64_MAX,
                     "%s start at %s, while other events start at %s. Their figures cover only the "
                     "time after.",
                     kinds[data].name, page_moment(before.to).text, page_moment(before.from).text);
}

// Rundowns come long after the rest, so the trace's own length is no measure.
static void find(const struct report *report, struct findings *findings)
{
    const struct trace_facts *facts = &report->trace->facts;
    if (facts->platform != PLATFORM_WINDOWS)
        return;
    struct coverage steady = {0};
    for (enum trace_data data = 0; data < TRACE_DATA_COUNT; data++) {
        if (kinds[data].is_steady)
            coverage_add(&steady, facts->coverage[data]);
    }
    for (enum trace_data data = 0; data < TRACE_DATA_COUNT; data++) {
        if (kinds[data].is_steady && facts->coverage[data].events > 1)
            find_in(report, data, steady.span, findings);
    }
}

static char *how_to_record(const struct kind *kind)
{
    if (!kind->xperf)
        return memory_printf("wpr -start %s", kind->wpr);
    return memory_printf("wpr -start %s, or xperf -on PROC_THREAD+LOADER+%s", kind->wpr,
                         kind->xperf);
}

void report_text_coverage(const struct report *report, struct report_sink *sink)
{
    const char *lead = "Recorded";
    for (enum trace_data data = 0; data < TRACE_DATA_COUNT; data++) {
        const struct coverage *coverage = &report->trace->facts.coverage[data];
        if (coverage->events == 0)
            continue;
        AUTO_FREE char *start = memory_printf("%-15s%-17s", lead, kinds[data].name);
        page_paragraph(sink, start, "%s to %s; %s", page_time(coverage->span.from).text,
                       page_time(coverage->span.to).text,
                       page_things(coverage->events, "event").text);
        lead = "";
    }
}

void report_text_unrecorded(const struct report *report, struct report_sink *sink)
{
    if (report->trace->facts.platform != PLATFORM_WINDOWS)
        return;
    bool has_heading = false;
    for (enum trace_data data = 0; data < TRACE_DATA_COUNT; data++) {
        if (!kinds[data].key || report->trace->facts.coverage[data].events > 0)
            continue;
        if (!has_heading)
            page_heading(sink, "Not recorded, and how to record it");
        has_heading = true;
        AUTO_FREE char *lead = memory_printf("  %-18s", kinds[data].name);
        AUTO_FREE char *how = how_to_record(&kinds[data]);
        page_paragraph(sink, lead, "%s", how);
    }
}

static void write_span(const struct trace_facts *facts, struct span span, struct json_writer *json)
{
    if (facts->lacks_times) {
        json_null(json, "from_ms");
        json_null(json, "to_ms");
        return;
    }
    label_json_time(json, "from_ms", span.from);
    label_json_time(json, "to_ms", span.to);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    (void)sink;
    json_open_object(json, "coverage");
    for (enum trace_data data = 0; data < TRACE_DATA_COUNT; data++) {
        const struct coverage *coverage = &report->trace->facts.coverage[data];
        if (!kinds[data].key)
            continue;
        json_open_object(json, kinds[data].key);
        json_bool(json, "recorded", coverage->events > 0);
        if (coverage->events > 0) {
            json_count(json, "events", coverage->events);
            write_span(&report->trace->facts, coverage->span, json);
        } else {
            bool is_windows = report->trace->facts.platform == PLATFORM_WINDOWS;
            AUTO_FREE char *how = is_windows ? how_to_record(&kinds[data]) : NULL;
            json_text(json, "record_with", how);
        }
        json_close_object(json);
    }
    json_close_object(json);
}

const struct report_section report_coverage_section = {.find = find, .write_json = write_json};
