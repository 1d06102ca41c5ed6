// The section on CPU samples. Its counts in JSON include idle samples.
#include "report/labels.h"
#include "report/sections.h"
#include "report/tables.h"
#include "report/text_sections.h"

static void write_process(const struct stack_profile *profile, const struct stack_sum *row,
                          struct json_writer *json)
{
    const struct stack_frame *process = &profile->frames.items[row->group];
    if (process->number == STACK_UNKNOWN_PID)
        json_null(json, "pid");
    else
        json_count(json, "pid", process->number);
    json_text(json, "name", stack_profile_text_or_null(profile, process->text) ?: "[unknown]");
    json_count(json, "samples", row->total);
}

static void write_self_and_total(const struct stack_sum *row, struct json_writer *json)
{
    json_count(json, "self", row->self);
    json_count(json, "total", row->total);
}

static void write_module(const struct stack_profile *profile, const struct stack_sum *row,
                         struct json_writer *json)
{
    json_text(json, "name", stack_module_name(profile, row->group));
    write_self_and_total(row, json);
}

static void write_function(const struct stack_profile *profile, const struct stack_sum *row,
                           struct json_writer *json)
{
    const struct stack_frame *frame = &profile->frames.items[row->group];
    json_text(json, "module", stack_module_name(profile, frame->module));
    json_text(json, "name", stack_profile_text_or_null(profile, frame->text) ?: "?");
    if (frame->kind == FRAME_ADDRESS)
        json_count(json, "offset", frame->number);
    if (frame->kind == FRAME_INLINED)
        json_bool(json, "inlined", true);
    struct stack_position position = stack_frame_position(frame);
    if (position.line != 0) {
        json_text(json, "file", stack_profile_text_or_null(profile, position.file));
        json_count(json, "line", position.line);
    }
    write_self_and_total(row, json);
}

static void write_tables(const struct report *report, struct json_writer *json,
                         struct report_sink *sink)
{
    static const struct {
        const char *key;
        enum stack_grouping grouping;
        void (*write_row)(const struct stack_profile *, const struct stack_sum *,
                          struct json_writer *);
    } tables[] = {
        {"processes", BY_PROCESS, write_process},
        {"modules", BY_MODULE, write_module},
        {"functions", BY_FUNCTION, write_function},
    };
    for (size_t i = 0; i < ARRAY_COUNT(tables); i++) {
        AUTO_VECTOR stack_sums rows = {0};
        report_table(report, tables[i].grouping, true, &rows);
        report_rank(&rows, RANK_BY_SELF, rows.count);
        json_open_array(json, tables[i].key);
        VECTOR_FOR (row, &rows) {
            json_open_object(json, NULL);
            tables[i].write_row(report->named, row, json);
            json_close_object(json);
            report_sink_drain(sink);
        }
        json_close_array(json);
    }
}

static void write_cpu(const struct report *report, struct json_writer *json,
                      struct report_sink *sink)
{
    const struct trace_facts *facts = &report->trace->facts;
    if (report->trace->samples.count == 0) {
        json_null(json, "cpu");
        return;
    }
    json_open_object(json, "cpu");
    json_count(json, "samples", report->cpu->samples);
    json_text(json, "event",
              facts->event.name ? pool_text(&report->trace->text, facts->event.name) : NULL);
    json_count(json, "idle_samples", report->cpu->idle);
    if (facts->sample_interval == 0 || facts->sample_interval_varies)
        json_null(json, "interval_ms");
    else
        label_json_time(json, "interval_ms", facts->sample_interval);
    write_tables(report, json, sink);
    json_close_object(json);
}

const struct report_section report_cpu_section = {.write_text = report_text_cpu,
                                                  .write_json = write_cpu};
