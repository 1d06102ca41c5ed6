// The section on threads and processors: its findings and its JSON.
#include "report/labels.h"
#include "report/page.h"
#include "report/sections.h"
#include "report/text_sections.h"
#include "trace/schedule.h"

static void add_hottest_function(const struct report *report, const struct map *samples_of_stack,
                                 struct buffer *out)
{
    SCOPED(map_deinit) struct map samples_of_frame = {0};
    uint32_t hottest = 0, most = 0, all = 0;
    for (size_t i = 0; i < samples_of_stack->capacity; i++) {
        struct map_slot slot = samples_of_stack->slots[i];
        if (slot.value == 0)
            continue;
        uint32_t frame = (uint32_t)(label_function_frame(report, (uint32_t)slot.key) -
                                    report->named->frames.items);
        uint32_t samples = map_get(&samples_of_frame, frame) + slot.value;
        map_put(&samples_of_frame, frame, samples);
        all += slot.value;
        if (samples > most || (samples == most && frame < hottest)) {
            most = samples;
            hottest = frame;
        }
    }
    const struct stack_frame *frame = &report->named->frames.items[hottest];
    if (all == 0 || !stack_frame_is_code(frame))
        return;
    buffer_printf(out, " %s of its samples then are in ", page_share(most, all).text);
    if (stack_frame_is_named(frame))
        stack_frame_add_label(report->named, frame, out);
    else
        buffer_add_text(out, frame->module ? stack_module_name(report->named, frame->module)
                                           : "code outside any module");
    buffer_add_u8(out, '.');
}

static void find(const struct report *report, struct findings *findings)
{
    const saturation_list *all = &report->analyses->threads.saturations;
    size_t shown = MIN(all->count, EXPLAINED_SATURATIONS);
    for (size_t i = 0; i < shown; i++) {
        const struct saturation *one = &all->items[i];
        struct span span = one->stretch.span;
        SCOPED(buffer_deinit) struct buffer more = {0};
        if (i + 1 == shown && all->count > shown)
            buffer_printf(&more, "; %s saturated one too",
                          page_things(all->count - shown, "more thread").text);
        buffer_add_u8(&more, '.');
        add_hottest_function(report, &one->samples_of_stack, &more);
        findings_add(findings, "saturated_thread", span, one->stretch.running,
                     "A processor was saturated by %s, which %s for %s of the %s from %s to %s%s",
                     label_of_thread(report, one->thread).text,
                     one->is_from_samples ? "was sampled running" : "ran",
                     page_share((uint64_t)one->stretch.running, (uint64_t)span_length(span)).text,
                     page_time(span_length(span)).text, page_moment(span.from).text,
                     page_moment(span.to).text, buffer_text(&more));
        findings_set_thread(findings, one->thread);
    }
}

static void write_priority(struct json_writer *json, const char *key, uint8_t priority)
{
    if (priority == UNKNOWN_PRIORITY)
        json_null(json, key);
    else
        json_count(json, key, priority);
}

static void write_interrupt_times(const struct report *report, int64_t in_dpcs, int64_t in_isrs,
                                  struct json_writer *json)
{
    const struct coverage *coverage = report->trace->facts.coverage;
    label_json_time_if(json, "dpc_ms", coverage[DATA_DPCS].events > 0, in_dpcs);
    label_json_time_if(json, "isr_ms", coverage[DATA_ISRS].events > 0, in_isrs);
}

static void write_cpu_time(const struct report *report, const struct cpu_time *time,
                           struct json_writer *json)
{
    int64_t range = span_length(report->analyses->threads.range);
    json_count(json, "intervals", time->intervals);
    label_json_time(json, "running_ms", time->running);
    if (range > 0)
        json_real(json, "running_percent", 100.0 * (double)time->running / (double)range, 3);
    else
        json_null(json, "running_percent");
    label_json_time(json, "edge_ms", time->at_edges);
    write_interrupt_times(report, time->in_dpcs, time->in_isrs, json);
}

static void write_runs(const struct report *report, uint32_t thread, struct json_writer *json,
                       struct report_sink *sink)
{
    // Reading a table changes only which of its pages are in memory.
    struct runs *runs = (struct runs *)&report->analyses->threads.runs;
    struct span range = report->analyses->threads.range;
    struct run_search search = runs_search(runs, range, thread);
    json_open_array(json, "runs");
    for (struct run run; span_length(range) > 0 && runs_next(&search, &run);) {
        struct span span = span_overlap(run.span, range);
        json_open_object(json, NULL);
        label_json_time(json, "from_ms", span.from);
        label_json_time(json, "to_ms", span.to);
        json_count(json, "cpu", run.cpu);
        write_priority(json, "priority", run.priority);
        json_bool(json, "cut", run.is_cut || span_length(span) < span_length(run.span));
        json_close_object(json);
        report_sink_drain(sink);
    }
    json_close_array(json);
}

static void write_thread(const struct report *report, const struct thread_time *entry,
                         struct json_writer *json, struct report_sink *sink)
{
    const struct thread *thread = &report->trace->tasks.threads.items[entry->thread];
    bool has_priority = entry->lowest_priority != UNKNOWN_PRIORITY;
    json_open_object(json, NULL);
    label_json_process(report, json, thread->process);
    json_count(json, "tid", thread->tid);
    json_text(json, "name", thread->name ? pool_text(&report->trace->text, thread->name) : NULL);
    json_text(json, "start_function",
              entry->start ? label_of_code(report, entry->start).text : NULL);
    label_json_time_if(json, "start_ms", thread->began, thread->first_seen);
    label_json_time_if(json, "end_ms", thread->ended, thread->ended_at);
    write_cpu_time(report, &entry->time, json);
    label_json_time_if(json, "longest_ms", entry->time.intervals > 0, entry->longest_run);
    write_priority(json, "lowest_priority", entry->lowest_priority);
    write_priority(json, "highest_priority",
                   has_priority ? entry->highest_priority : UNKNOWN_PRIORITY);
    if (report->filter->tids.count > 0)
        write_runs(report, entry->thread, json, sink);
    json_close_object(json);
}

static void write_processors(const struct report *report, struct json_writer *json)
{
    const struct thread_facts *facts = &report->analyses->threads;
    json_open_array(json, "processors");
    VECTOR_FOR (processor, &facts->processors) {
        json_open_object(json, NULL);
        json_count(json, "cpu", (uint64_t)(processor - facts->processors.items));
        label_json_time(json, "busy_ms", processor->busy);
        label_json_time(json, "filtered_out_ms", processor->filtered_out);
        label_json_time(json, "idle_ms", processor->idle);
        label_json_time(json, "unknown_ms", processor_unknown_time(processor, facts->range));
        write_interrupt_times(report, processor->in_dpcs, processor->in_isrs, json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_scheduling(const struct report *report, struct json_writer *json)
{
    const struct thread_facts *facts = &report->analyses->threads;
    json_open_object(json, "scheduling");
    label_json_time(json, "from_ms", facts->range.from);
    label_json_time(json, "to_ms", facts->range.to);
    json_count(json, "holes", report->trace->switches.holes);
    json_bool(json, "complete", !schedule_is_doubtful(report->trace));
    json_open_array(json, "processes");
    VECTOR_FOR (entry, &facts->processes) {
        json_open_object(json, NULL);
        label_json_process(report, json, entry->process);
        json_count(json, "threads", entry->threads);
        write_cpu_time(report, &entry->time, json);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_census(const struct census *census, struct json_writer *json)
{
    if (census->threads == 0) {
        json_null(json, "census");
        return;
    }
    json_open_object(json, "census");
    json_count(json, "processes", census->processes);
    json_count(json, "processes_started", census->processes_started);
    json_count(json, "threads", census->threads);
    json_count(json, "threads_started", census->threads_started);
    json_count(json, "threads_ended", census->threads_ended);
    json_close_object(json);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    write_census(&report->analyses->threads.census, json);
    if (report->trace->switches.rows.count == 0) {
        json_null(json, "threads");
        json_null(json, "processors");
        json_null(json, "scheduling");
        return;
    }
    json_open_array(json, "threads");
    VECTOR_FOR (entry, &report->analyses->threads.threads) {
        write_thread(report, entry, json, sink);
        report_sink_drain(sink);
    }
    json_close_array(json);
    write_processors(report, json);
    write_scheduling(report, json);
}

const struct report_section report_threads_section = {find, report_text_threads, write_json};
