// The section on slow frames and their causes.
#include "report/gpu/hitch_words.h"
#include "report/gpu/section.h"
#include "report/page.h"

#define STACK_LINES 4
#define HITCHES_WITH_STACKS 3

static void write_text(const struct report *report, struct report_sink *sink)
{
    const struct hitches *hitches = report_hitches(report);
    size_t count = hitches->places.count;
    if (count == 0)
        return;
    AUTO_FREE char *heading =
        memory_printf("Hitches: %s of %s%s", page_count(count).text,
                      page_things(hitches->judged, "frame").text, count > 1 ? ", worst first" : "");
    page_heading(sink, heading);
    for (size_t i = 0; i < MIN(count, TOP_HITCHES); i++) {
        const struct hitch *hitch = &hitches->worst[i];
        const struct verdict *verdict = &hitch->verdict;
        page_paragraph(sink, "  ", "%s at %s in %s, usually %s: %s",
                       page_time(span_length(verdict->span)).text,
                       page_moment(verdict->span.from).text,
                       label_of_process(report, verdict->process).text,
                       page_time(hitch->usual).text, hitch_cause_name(verdict->cause));
        if (verdict->cause != CAUSE_UNKNOWN) {
            AUTO_FREE char *evidence = hitch_describe(report, hitch);
            page_paragraph(sink, "      ", "%s", evidence);
        }
        if (verdict->clue.stack != 0 && i < HITCHES_WITH_STACKS)
            label_write_stack(report, stack_profile_caller(report->recorded, verdict->clue.stack),
                              "        ", STACK_LINES, sink);
    }
}

static void write_tid(const struct report *report, struct json_writer *json, const char *key,
                      uint32_t thread)
{
    if (thread != 0)
        json_count(json, key, report->trace->tasks.threads.items[thread].tid);
    else
        json_null(json, key);
}

static void write_times(struct json_writer *json, const struct verdict *verdict)
{
    static const char *const bases[] = {[BASIS_SAMPLES] = "samples", [BASIS_SWITCHES] = "switches"};
    json_text(json, "basis", bases[verdict->basis]);
    json_open_object(json, "thread_ms");
    for (enum frame_cause cause = 0; cause < FRAME_CAUSE_COUNT; cause++) {
        if (verdict->times[cause] > 0)
            label_json_time(json, hitch_cause_name(cause), verdict->times[cause]);
    }
    json_close_object(json);
    if (verdict->gpu.own == 0) {
        json_null(json, "gpu");
        return;
    }
    json_open_object(json, "gpu");
    label_json_time(json, "own_ms", verdict->gpu.own);
    label_json_time(json, "behind_others_ms", verdict->gpu.behind_others);
    label_json_time(json, "behind_paging_ms", verdict->gpu.behind_paging);
    label_json_time(json, "idle_ms", verdict->gpu.idle);
    json_bool(json, "is_upper_bound", verdict->gpu.is_upper_bound);
    json_close_object(json);
}

static void write_verdict(const struct report *report, struct json_writer *json,
                          const struct verdict *verdict, const char *evidence)
{
    label_json_time(json, "time_ms", verdict->span.from);
    label_json_time(json, "length_ms", span_length(verdict->span));
    label_json_process(report, json, verdict->process);
    write_tid(report, json, "tid", verdict->thread);
    json_text(json, "cause", hitch_cause_name(verdict->cause));
    json_text(json, "evidence", evidence);
    uint32_t stack = verdict->code ?: verdict->clue.stack;
    label_json_stack(report, json, "stack", stack);
    write_tid(report, json, "stack_tid", stack && !verdict->code ? verdict->clue.thread : 0);
    write_times(json, verdict);
}

static void write_hitches(const struct report *report, struct json_writer *json,
                          struct report_sink *sink)
{
    struct hitches *hitches = report_hitches(report);
    json_open_array(json, "hitches");
    for (size_t nth = 0; nth < hitches->places.count; nth++) {
        struct hitch hitch = hitches_get(hitches, nth);
        AUTO_FREE char *evidence = hitch_describe(report, &hitch);
        json_open_object(json, NULL);
        write_verdict(report, json, &hitch.verdict, evidence);
        label_json_time(json, "usual_ms", hitch.usual);
        if (hitch.verdict.cause != CAUSE_UNKNOWN)
            label_json_time(json, "explained_ms", hitch.explained);
        else
            json_null(json, "explained_ms");
        json_close_object(json);
        report_sink_drain(sink);
    }
    json_close_array(json);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    if (report->trace->facts.coverage[DATA_FRAMES].events == 0) {
        json_null(json, "hitches");
        json_null(json, "bottlenecks");
        return;
    }
    write_hitches(report, json, sink);
    json_open_array(json, "bottlenecks");
    VECTOR_FOR (bottleneck, &report_hitches(report)->bottlenecks) {
        AUTO_FREE char *evidence = hitch_describe_bottleneck(report, bottleneck);
        json_open_object(json, NULL);
        write_verdict(report, json, &bottleneck->verdict, evidence);
        json_count(json, "frames", bottleneck->frames);
        label_json_time(json, "frame_ms", bottleneck_frame_time(bottleneck));
        label_json_time(json, "examined_ms", bottleneck->examined);
        json_close_object(json);
        report_sink_drain(sink);
    }
    json_close_array(json);
}

const struct report_section report_hitches_part = {hitch_find, write_text, write_json};
