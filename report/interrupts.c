// The section on DPCs and ISRs, and its JSON.
#include "report/interrupt_rows.h"

static const char *const type_names[INTERRUPT_KIND_COUNT] = {
    [INTERRUPT_DPC] = "ordinary",          [INTERRUPT_TIMER_DPC] = "timer",
    [INTERRUPT_THREADED_DPC] = "threaded", [INTERRUPT_ISR] = "line",
    [INTERRUPT_MESSAGE_ISR] = "message",   [INTERRUPT_PASSIVE_ISR] = "passive",
};

static void write_sum(const struct interrupt_sum *sum, struct json_writer *json)
{
    json_count(json, "count", interrupt_sum_count(sum));
    label_json_time(json, "total_ms", sum->total);
    label_json_time(json, "exclusive_ms", sum->exclusive);
    label_json_time(json, "p50_ms", (int64_t)histogram_percentile(sum->lengths, 50));
    label_json_time(json, "p90_ms", (int64_t)histogram_percentile(sum->lengths, 90));
    label_json_time(json, "p99_ms", (int64_t)histogram_percentile(sum->lengths, 99));
    label_json_time(json, "max_ms", span_length(sum->longest.span));
    label_json_time(json, "max_at_ms", sum->longest.span.from);
    json_count(json, "max_cpu", sum->longest.cpu);
}

static void write_routine(const struct report *report, const struct interrupt_routine *routine,
                          struct json_writer *json)
{
    bool has_samples = report->trace->samples.count > 0;
    json_text(json, "function", routine->code ? label_function_name(report, routine->code) : NULL);
    json_count_if(json, "offset", routine->code != 0,
                  stack_profile_leaf(report->recorded, routine->code)->number);
    json_bool(json, "profiling", interrupt_is_profiling(report, routine));
    json_open_object(json, "types");
    for (size_t kind = 0; kind < INTERRUPT_KIND_COUNT; kind++) {
        if (routine->of_kind[kind] > 0)
            json_count(json, type_names[kind], routine->of_kind[kind]);
    }
    json_close_object(json);
    json_count_if(json, "samples", has_samples, routine->samples);
    json_open_array(json, "behind");
    VECTOR_FOR (driver, &routine->behind) {
        json_open_object(json, NULL);
        json_text(json, "module", stack_module_name(report->recorded, driver->module));
        json_count_if(json, "samples", has_samples, driver->samples);
        json_count_if(json, "framework_calls", report->trace->interrupts.framework_calls.count > 0,
                      driver->framework_calls);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_rows(const struct report *report, const char *key,
                       __typeof__(interrupt_rows_of_drivers) *list, struct json_writer *json,
                       struct report_sink *sink)
{
    AUTO_VECTOR interrupt_rows rows = {0};
    list(report, &rows);
    json_open_array(json, key);
    VECTOR_FOR (row, &rows) {
        json_open_object(json, NULL);
        json_text(json, "kind", row->driver->is_dpc ? "dpc" : "isr");
        json_text(json, "module", stack_module_name(report->recorded, row->driver->module));
        if (row->routine)
            write_routine(report, row->routine, json);
        write_sum(row->sum, json);
        json_close_object(json);
        report_sink_drain(sink);
    }
    json_close_array(json);
}

static void write_load(const struct report *report, const char *key, enum trace_data data,
                       int64_t time, struct json_writer *json)
{
    if (report->trace->facts.coverage[data].events > 0)
        label_json_time(json, key, time);
    else
        json_null(json, key);
}

static void write_summary(const struct report *report, struct json_writer *json,
                          struct report_sink *sink)
{
    const struct interrupt_times *times = &report->analyses->interrupts;
    json_open_object(json, "interrupt_summary");
    json_text(json, "scope", times->on_chosen_threads ? "threads" : "machine");
    write_rows(report, "drivers", interrupt_rows_of_drivers, json, sink);
    json_open_array(json, "cpus");
    VECTOR_FOR (cpu, &times->cpus) {
        if (cpu->dpcs == 0 && cpu->isrs == 0)
            continue;
        json_open_object(json, NULL);
        json_count(json, "cpu", (uint64_t)(cpu - times->cpus.items));
        write_load(report, "dpc_ms", DATA_DPCS, cpu->dpcs, json);
        write_load(report, "isr_ms", DATA_ISRS, cpu->isrs, json);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    if (report->trace->interrupts.rows.count == 0) {
        json_null(json, "interrupts");
        json_null(json, "interrupt_summary");
        return;
    }
    write_rows(report, "interrupts", interrupt_rows_of_routines, json, sink);
    write_summary(report, json, sink);
}

const struct report_section report_interrupts_section = {interrupt_find, interrupt_write_text,
                                                         write_json};
