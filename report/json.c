// The JSON report. Its lists are whole, and its sample counts include idle samples.
#include "base/json.h"
#include "base/deadline.h"
#include "report/caveats.h"
#include "report/format.h"
#include "report/tables.h"

static void write_time(struct json_writer *json, const char *key, int64_t nanoseconds)
{
    json_real(json, key, (double)nanoseconds / MILLISECOND, 4);
}

static const char *text_or_null(const struct stack_profile *profile, uint32_t text)
{
    return text ? pool_text(&profile->text, text) : NULL;
}

static void write_trace(const struct report *report, struct json_writer *json)
{
    const struct trace_facts *facts = &report->trace->facts;
    json_open_object(json, "trace");
    json_count(json, "events", facts->events);
    write_time(json, "duration_ms", facts->duration);
    json_count(json, "cpus", facts->cpus);
    if (trace_loss_is_uncounted(facts))
        json_null(json, "events_lost");
    else
        json_count(json, "events_lost", facts->events_lost);
    json_count(json, "buffers_lost", facts->buffers_lost);
    json_count(json, "overwritten_buffers", facts->overwritten_buffers);
    json_count(json, "damaged_buffers", facts->damaged_buffers);
    json_count(json, "missing_buffers", facts->missing_buffers);
    json_count(json, "cut_bytes", facts->cut_bytes);
    json_count(json, "damaged_events", facts->damaged_events);
    json_count(json, "unknown_events", facts->unknown_events);

    SCOPED(caveats_deinit) struct caveats caveats = {0};
    caveats_collect(report, &caveats);
    json_open_array(json, "notes");
    VECTOR_FOR (sentence, &caveats.sentences)
        json_text(json, NULL, *sentence);
    json_close_array(json);
    json_close_object(json);
}

static void write_identity(const struct stack_profile *profile, const struct module_symbols *entry,
                           struct json_writer *json)
{
    const struct stack_module *module = &profile->modules.items[entry->module];
    const char *key = entry->inferred_key, *slash = key ? strrchr(key, '/') : NULL;
    AUTO_FREE char *name = slash ? memory_printf("%.*s", (int)(slash - key), key) : NULL;
    json_text(json, "debug_file", name ?: text_or_null(profile, module->debug_file));
    json_text(json, "debug_id", slash ? slash + 1 : text_or_null(profile, module->debug_id));
    json_bool(json, "inferred", slash != NULL);
}

static void write_symbols(const struct report *report, struct json_writer *json)
{
    const struct stack_profile *profile = &report->cpu->stacks;
    json_open_array(json, "symbols");
    VECTOR_FOR (entry, report->symbols) {
        const struct stack_module *module = &profile->modules.items[entry->module];
        json_open_object(json, NULL);
        json_text(json, "module", stack_module_name(profile, entry->module));
        write_identity(profile, entry, json);
        json_text(json, "code_id", text_or_null(profile, module->code_id));
        json_text(json, "status", symbol_status_name(entry->status));
        json_text(json, "detail", *entry->detail ? entry->detail : NULL);
        json_count(json, "samples", entry->all.total);
        json_count(json, "self", entry->all.self);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_process(const struct stack_profile *profile, const struct stack_sum *row,
                          struct json_writer *json)
{
    const struct stack_frame *process = &profile->frames.items[row->group];
    if (process->number == STACK_UNKNOWN_PID)
        json_null(json, "pid");
    else
        json_count(json, "pid", process->number);
    json_text(json, "name", text_or_null(profile, process->text) ?: "[unknown]");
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
    json_text(json, "name", text_or_null(profile, frame->text) ?: "?");
    if (frame->kind == FRAME_ADDRESS)
        json_count(json, "offset", frame->number);
    if (frame->kind == FRAME_INLINED)
        json_bool(json, "inlined", true);
    struct stack_position position = stack_frame_position(frame);
    if (position.line != 0) {
        json_text(json, "file", text_or_null(profile, position.file));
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
            tables[i].write_row(report->named->profile, row, json);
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
    json_open_object(json, "cpu");
    json_count(json, "samples", report->cpu->facts.samples);
    json_count(json, "idle_samples", report->cpu->facts.idle);
    if (facts->sample_interval == 0 || facts->sample_interval_varies)
        json_null(json, "interval_ms");
    else
        write_time(json, "interval_ms", facts->sample_interval);
    write_tables(report, json, sink);
    json_close_object(json);
}

void report_write_json(const struct report *report, struct report_sink *sink)
{
    SCOPED(json_writer_destroy) struct json_writer *json = json_writer_create(&sink->pending);
    json_open_object(json, NULL);
    write_trace(report, json);
    write_symbols(report, json);
    if (report->trace->samples.rows.count == 0)
        json_null(json, "cpu");
    else
        write_cpu(report, json, sink);
    json_close_object(json);
    buffer_add_u8(&sink->pending, '\n');
}
