// The part of the report on time inside the graphics kernel and the display driver.
#include "base/deadline.h"
#include "base/search.h"
#include "report/gpu/section.h"
#include "report/labels.h"
#include "report/page.h"

#include <stdio.h>

#define TOP_PROCESSES 5
#define TOP_FUNCTIONS 6
#define TOP_BLOCKS 3

static const char *const layer_names[GPU_LAYER_COUNT] = {
    [GPU_LAYER_KERNEL] = "kernel", [GPU_LAYER_DRIVER] = "driver"};

static bool has_calls(const struct report *report)
{
    return report->trace->facts.coverage[DATA_GPU_CALLS].events > 0;
}

static uint64_t unpaired_events(const struct gpu_calls *calls)
{
    return calls->starts + calls->stops - 2 * (calls->rows.count + calls->doubtful);
}

static bool is_whole(const struct trace_facts *facts)
{
    return !trace_has_losses(facts) && !(facts->unknown.data & DATA_BIT(DATA_GPU_CALLS));
}

static double in_ms(int64_t nanoseconds)
{
    return (double)nanoseconds / MILLISECOND;
}

static struct page_word off_cpu_cell(const struct gpu_call_sum *sum)
{
    struct page_word word = {"-"};
    if (sum->split_count > 0)
        snprintf(word.text, sizeof(word.text), "%s%.1f",
                 sum->running + sum->off_cpu < sum->total ? ">=" : "", in_ms(sum->off_cpu));
    return word;
}

static void write_rest(size_t count, size_t shown, struct report_sink *sink)
{
    if (count > shown)
        page_paragraph(sink, "  ", "and %s more", page_count(count - shown).text);
}

static void write_owner(const struct gpu_call_sum *sum, const char *name, struct report_sink *sink)
{
    AUTO_FREE char *cells = memory_printf(
        "  %10s %10.1f %10.1f %10.1f %11s  ", page_count(sum->count).text,
        in_ms(sum->exclusive[GPU_LAYER_KERNEL]), in_ms(sum->exclusive[GPU_LAYER_DRIVER]),
        in_ms(sum->vblank), off_cpu_cell(sum).text);
    page_line(sink, cells, name);
}

static void write_owners(const struct report *report, struct report_sink *sink)
{
    const struct gpu_call_times *times = &report->analyses->gpu_calls;
    page_paragraph(sink, "  ", "Time from the start of a call to its end, waits included.");
    buffer_printf(&sink->pending,
                  "\n       Calls  Kernel ms  Driver ms  Vblank ms  Off CPU ms  Process\n");
    for (size_t i = 0; i < MIN(times->processes.count, TOP_PROCESSES); i++) {
        const struct gpu_call_row *row = &times->processes.items[i];
        write_owner(&row->sum, label_of_process(report, row->owner).text, sink);
    }
    if (times->interrupts.count > 0)
        write_owner(&times->interrupts, "DPCs and ISRs", sink);
    write_rest(times->processes.count, TOP_PROCESSES, sink);
    int64_t unknown = times->interrupts.exclusive[GPU_LAYER_UNKNOWN];
    VECTOR_FOR (row, &times->processes)
        unknown += row->sum.exclusive[GPU_LAYER_UNKNOWN];
    if (unknown > 0)
        page_paragraph(sink, "  ", "Another %s was in functions that symd does not know.",
                       page_time(unknown).text);
}

static void write_functions(const gpu_call_rows *rows, struct report_sink *sink)
{
    buffer_printf(&sink->pending, "\n       Calls   Own ms   Max ms          At  Function\n");
    for (size_t i = 0; i < MIN(rows->count, TOP_FUNCTIONS); i++) {
        const struct gpu_call_sum *sum = &rows->items[i].sum;
        AUTO_FREE char *cells =
            memory_printf("  %10s %8.1f %8.3f %11s  ", page_count(sum->count).text,
                          in_ms(gpu_call_sum_exclusive(sum)), in_ms(sum->longest),
                          page_moment(sum->longest_at).text);
        page_line(sink, cells, gpu_function_name(rows->items[i].function).text);
    }
    write_rest(rows->count, TOP_FUNCTIONS, sink);
}

static void write_blocks(const struct report *report, struct report_sink *sink)
{
    const struct gpu_call_times *times = &report->analyses->gpu_calls;
    for (size_t i = 0; i < MIN(times->blocks.count, TOP_BLOCKS); i++) {
        const struct gpu_block_row *row = &times->blocks.items[i];
        page_paragraph(sink, "  ", "%s blocked %s%s%s (reason %u).",
                       label_of_process(report, row->process).text,
                       page_things(row->count, "time").text, row->first.is_in_call ? " in " : "",
                       row->first.is_in_call ? gpu_function_name(row->first.function).text : "",
                       row->first.reason);
    }
    write_rest(times->blocks.count, TOP_BLOCKS, sink);
}

static void write_text(const struct report *report, struct report_sink *sink)
{
    const struct gpu_call_times *times = &report->analyses->gpu_calls;
    bool has_rows = times->processes.count > 0 || times->interrupts.count > 0;
    uint64_t doubtful = report->trace->gpu_calls.doubtful;
    if (!has_rows && times->blocks.count == 0 && doubtful == 0)
        return;
    page_heading(sink, "Graphics kernel and driver");
    if (has_rows && !is_whole(&report->trace->facts))
        page_paragraph(sink, "  ", "Events are missing, so these figures are too low.");
    if (doubtful > 0)
        page_paragraph(
            sink, "  ",
            "Left out, since each may be two with the events between them lost: %s of over %s.",
            page_things(doubtful, "call").text, page_time(LONGEST_SURE_GPU_CALL).text);
    if (has_rows)
        write_owners(report, sink);
    if (times->functions.count > 0)
        write_functions(&times->functions, sink);
    if (has_rows && times->blocks.count > 0)
        buffer_add_u8(&sink->pending, '\n');
    write_blocks(report, sink);
}

static void json_sum(struct json_writer *json, const struct gpu_call_sum *sum)
{
    json_count(json, "count", sum->count);
    label_json_time(json, "total_ms", sum->total);
    label_json_time_if(json, "max_ms", sum->count > 0, sum->longest);
    label_json_time_if(json, "max_at_ms", sum->count > 0, sum->longest_at);
    label_json_time_if(json, "running_ms", sum->split_count > 0, sum->running);
    label_json_time_if(json, "off_cpu_ms", sum->split_count > 0, sum->off_cpu);
}

static void json_owner_sum(struct json_writer *json, const struct gpu_call_sum *sum)
{
    json_sum(json, sum);
    label_json_time(json, "kernel_ms", sum->exclusive[GPU_LAYER_KERNEL]);
    label_json_time(json, "driver_ms", sum->exclusive[GPU_LAYER_DRIVER]);
    label_json_time(json, "vblank_ms", sum->vblank);
    label_json_time(json, "unknown_layer_ms", sum->exclusive[GPU_LAYER_UNKNOWN]);
}

static void json_function(struct json_writer *json, uint32_t function)
{
    const char *layer = layer_names[gpu_function_layer(function)];
    json_count(json, "number", function);
    json_text(json, "function", layer ? gpu_function_name(function).text : NULL);
    json_text(json, "layer", layer);
}

static void json_functions(struct json_writer *json, const gpu_call_rows *rows, uint32_t owner)
{
    json_open_array(json, "functions");
    size_t place = SEARCH_FIRST(i, rows->count, rows->items[i].owner >= owner);
    for (; place < rows->count && rows->items[place].owner == owner; place++) {
        const struct gpu_call_row *row = &rows->items[place];
        json_open_object(json, NULL);
        json_function(json, row->function);
        json_sum(json, &row->sum);
        label_json_time(json, "exclusive_ms", gpu_call_sum_exclusive(&row->sum));
        json_close_object(json);
    }
    json_close_array(json);
}

static void json_owners(const struct report *report, struct json_writer *json,
                        struct report_sink *sink)
{
    const struct gpu_call_times *times = &report->analyses->gpu_calls;
    json_open_array(json, "processes");
    VECTOR_FOR (row, &times->processes) {
        json_open_object(json, NULL);
        label_json_process(report, json, row->owner);
        json_owner_sum(json, &row->sum);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "threads");
    VECTOR_FOR (row, &times->threads) {
        const struct thread *thread = &report->trace->tasks.threads.items[row->owner];
        json_open_object(json, NULL);
        label_json_process(report, json, thread->process);
        json_count(json, "tid", thread->tid);
        json_owner_sum(json, &row->sum);
        json_functions(json, &times->thread_functions, row->owner);
        json_close_object(json);
        report_sink_drain(sink);
    }
    json_close_array(json);
}

static void json_calls(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    const struct gpu_call_times *times = &report->analyses->gpu_calls;
    json_open_object(json, "calls");
    label_json_time(json, "range_ms", span_length(times->range));
    json_bool(json, "complete", is_whole(&report->trace->facts));
    json_count(json, "unpaired_events", unpaired_events(&report->trace->gpu_calls));
    json_count(json, "doubtful_calls", report->trace->gpu_calls.doubtful);
    json_owners(report, json, sink);
    json_functions(json, &times->functions, 0);
    if (times->has_interrupts) {
        json_open_object(json, "interrupts");
        json_owner_sum(json, &times->interrupts);
        json_functions(json, &times->interrupt_functions, 0);
        json_close_object(json);
    } else {
        json_null(json, "interrupts");
    }
    json_close_object(json);
}

static void json_blocks(const struct report *report, struct json_writer *json)
{
    json_open_array(json, "blocks");
    VECTOR_FOR (row, &report->analyses->gpu_calls.blocks) {
        json_open_object(json, NULL);
        label_json_process(report, json, row->process);
        json_count(json, "reason", row->first.reason);
        json_count(json, "count", row->count);
        label_json_time(json, "first_at_ms", row->first.time);
        if (row->first.is_in_call) {
            json_open_object(json, "call");
            json_function(json, row->first.function);
            json_close_object(json);
        } else {
            json_null(json, "call");
        }
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    if (has_calls(report))
        json_calls(report, json, sink);
    else
        json_null(json, "calls");
    // The keyword that records packets also records blocks.
    if (report->trace->gpu_calls.blocks.count > 0 ||
        report->trace->facts.coverage[DATA_GPU].events > 0)
        json_blocks(report, json);
    else
        json_null(json, "blocks");
}

const struct report_section report_gpu_calls_part = {NULL, write_text, write_json};
