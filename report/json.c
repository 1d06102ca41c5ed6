// The JSON report. Its lists are whole.
#include "base/json.h"
#include "report/caveats.h"
#include "report/format.h"
#include "report/labels.h"
#include "report/sections.h"

static void write_count(struct json_writer *json, const char *key, uint64_t count, bool is_known)
{
    if (is_known)
        json_count(json, key, count);
    else
        json_null(json, key);
}

static void write_unknown_layouts(const struct unknown_layouts *layouts, struct json_writer *json)
{
    json_count(json, "unknown_events", layouts->events);
    json_open_array(json, "unknown_layouts");
    for (size_t i = 0; i < layouts->count; i++) {
        json_open_object(json, NULL);
        json_text(json, "provider", layouts->items[i].provider);
        json_count(json, "id", layouts->items[i].code);
        json_count(json, "version", layouts->items[i].version);
        json_count(json, "events", layouts->items[i].events);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_trace(const struct report *report, struct json_writer *json)
{
    static const char *const platforms[] = {
        [PLATFORM_WINDOWS] = "windows", [PLATFORM_LINUX] = "linux", [PLATFORM_UNKNOWN] = NULL};
    const struct trace_facts *facts = &report->trace->facts;
    json_open_object(json, "trace");
    json_text(json, "platform", platforms[facts->platform]);
    write_count(json, "events", facts->events, report->input->format != FORMAT_FOLDED);
    if (facts->lacks_times)
        json_null(json, "duration_ms");
    else
        label_json_time(json, "duration_ms", facts->duration);
    write_count(json, "cpus", facts->cpus, facts->cpus != 0);
    write_count(json, "events_lost", facts->events_lost,
                !facts->lacks_loss_counts && !trace_loss_is_uncounted(facts));
    bool has_buffers = facts->platform == PLATFORM_WINDOWS;
    write_count(json, "buffers_lost", facts->buffers_lost, has_buffers);
    write_count(json, "overwritten_buffers", facts->overwritten_buffers, has_buffers);
    write_count(json, "damaged_buffers", facts->damaged_buffers, has_buffers);
    write_count(json, "missing_buffers", facts->missing_buffers, has_buffers);
    write_count(json, "cut_bytes", facts->cut_bytes, !trace_format_is_text(report->input->format));
    json_count(json, "damaged_events", facts->damaged_events);
    write_unknown_layouts(&facts->unknown, json);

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
    json_text(json, "debug_file", name ?: stack_profile_text_or_null(profile, module->debug_file));
    json_text(json, "debug_id",
              slash ? slash + 1 : stack_profile_text_or_null(profile, module->debug_id));
    json_bool(json, "inferred", slash != NULL);
}

static void write_symbols(const struct report *report, struct json_writer *json)
{
    const struct stack_profile *profile = report->recorded;
    json_open_array(json, "symbols");
    VECTOR_FOR (entry, report->symbols) {
        const struct stack_module *module = &profile->modules.items[entry->module];
        json_open_object(json, NULL);
        json_text(json, "module", stack_module_name(profile, entry->module));
        write_identity(profile, entry, json);
        json_text(json, "code_id", stack_profile_text_or_null(profile, module->code_id));
        json_text(json, "status", symbol_status_name(entry->status));
        json_text(json, "detail", *entry->detail ? entry->detail : NULL);
        if (!report->only_moment) {
            json_count(json, "samples", entry->all.total);
            json_count(json, "self", entry->all.self);
        }
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_findings(const struct report *report, struct json_writer *json)
{
    SCOPED(findings_deinit) struct findings findings = {0};
    findings_collect(report, &findings);
    json_open_array(json, "findings");
    VECTOR_FOR (finding, &findings.list) {
        json_open_object(json, NULL);
        json_text(json, "kind", finding->kind);
        json_text(json, "text", finding->text);
        label_json_time(json, "from_ms", finding->span.from);
        label_json_time(json, "to_ms", finding->span.to);
        json_close_object(json);
    }
    json_close_array(json);
}

void report_write_json(const struct report *report, struct report_sink *sink)
{
    SCOPED(json_writer_destroy) struct json_writer *json = json_writer_create(&sink->pending);
    json_open_object(json, NULL);
    write_trace(report, json);
    write_symbols(report, json);
    write_findings(report, json);
    for (const struct report_section *const *section = report_sections(report); *section;
         section++) {
        if ((*section)->write_json)
            (*section)->write_json(report, json, sink);
    }
    json_close_object(json);
    buffer_add_u8(&sink->pending, '\n');
}
