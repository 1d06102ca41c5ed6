#include "report/gpu/section.h"

static const struct report_section *const parts[] = {
    &report_hitches_part,

    &report_gpu_frames_part,

    &report_gpu_queues_part,

    &report_gpu_memory_part,
    &report_gpu_paging_part,

    &report_gpu_calls_part,

    NULL,
};

static bool is_recorded(const struct report *report)
{
    const struct coverage *coverage = report->trace->facts.coverage;
    return coverage[DATA_GPU].events > 0 || coverage[DATA_FRAMES].events > 0 ||
           coverage[DATA_GPU_MEMORY].events > 0 || coverage[DATA_GPU_CALLS].events > 0;
}

static void find(const struct report *report, struct findings *findings)
{
    for (const struct report_section *const *part = parts; *part; part++) {
        if ((*part)->find)
            (*part)->find(report, findings);
    }
}

static void write_text(const struct report *report, struct report_sink *sink)
{
    for (const struct report_section *const *part = parts; *part; part++) {
        if ((*part)->write_text)
            (*part)->write_text(report, sink);
    }
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    if (!is_recorded(report)) {
        json_null(json, "gpu");
        return;
    }
    json_open_object(json, "gpu");
    for (const struct report_section *const *part = parts; *part; part++) {
        if ((*part)->write_json)
            (*part)->write_json(report, json, sink);
    }
    json_close_object(json);
}

const struct report_section report_gpu_section = {find, write_text, write_json};
