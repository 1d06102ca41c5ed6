// The section that --at writes in place of the others.
#include "report/io.h"
#include "report/page.h"
#include "trace/switches.h"

#define LINES_PER_STACK 24
#define MOST_REQUESTS_IN_TEXT 50
#define INDENT "    "

static const struct thread *thread_of(const struct report *report, uint32_t number)
{
    return &report->trace->tasks.threads.items[number];
}

static bool is_idle(const struct report *report, const struct moment_processor *processor)
{
    return processor->thread != 0 && thread_of(report, processor->thread)->tid == 0;
}

static void write_stack(const struct report *report, const struct moment_processor *processor,
                        struct report_sink *sink)
{
    int64_t distance = processor->stack_time - report->analyses->moment.time;
    if (processor->stack == 0) {
        page_paragraph(sink, INDENT, "No stack was recorded in this run.");
        return;
    }
    page_paragraph(sink, INDENT,
                   "%s %s %s:", processor->is_sampled ? "Sampled" : "The stack of an event",
                   page_time(llabs(distance)).text, distance > 0 ? "later" : "earlier");
    label_write_stack(report, processor->stack, INDENT "  ", LINES_PER_STACK, sink);
}

static void write_thread(const struct report *report, const struct moment_processor *processor,
                         struct report_sink *sink)
{
    const struct run *run = &processor->run;
    uint32_t name = thread_of(report, processor->thread)->name;
    if (name != 0)
        page_paragraph(sink, INDENT, "Named %s", pool_text(&report->trace->text, name));
    if (processor->start != 0)
        page_line(sink, INDENT "Started in ", label_of_code(report, processor->start).text);
    if (processor->has_run && run->priority != UNKNOWN_PRIORITY)
        page_paragraph(sink, INDENT, "Running for %s%s from %s, at priority %u",
                       run->is_cut ? "at least " : "", page_time(span_length(run->span)).text,
                       page_moment(run->span.from).text, run->priority);
}

static void write_processor(const struct report *report, const struct moment_processor *processor,
                            struct report_sink *sink)
{
    AUTO_FREE char *lead = memory_printf("  CPU %-3u ", processor->cpu);
    bool is_busy = processor->thread != 0 && !is_idle(report, processor);
    page_paragraph(sink, lead, "%s%s",
                   is_busy             ? label_of_thread(report, processor->thread).text
                   : processor->thread ? "idle"
                                       : "not known",
                   processor->thread && !processor->has_run ? ", going by the nearest sample" : "");
    if (is_busy)
        write_thread(report, processor, sink);
    VECTOR_FOR (interrupt, &processor->interrupts)
        page_paragraph(
            sink, INDENT, "In %s %s, for %s from %s", interrupt->is_dpc ? "the DPC" : "the ISR",
            label_of_code(report, interrupt->code).text,
            page_time(span_length(interrupt->span)).text, page_moment(interrupt->span.from).text);
    if (is_busy ||
        (processor->stack != 0 && (report->with_idle || processor->interrupts.count > 0)))
        write_stack(report, processor, sink);
}

static void write_request(const struct report *report, enum io_layer layer,
                          const struct io_request *request, struct report_sink *sink)
{
    AUTO_FREE char *what = report_io_describe(report, layer, request);
    page_paragraph(sink, "  ", "A %s%s", what,
                   request->priority == IO_PRIORITY_NORMAL ? " at normal priority" : "");
    if (request->state == IO_FINISHED)
        page_paragraph(sink, INDENT, "%s, for %s from %s", page_things(request->bytes, "byte").text,
                       page_time(span_length(request->span)).text,
                       page_moment(request->span.from).text);
    else
        page_paragraph(sink, INDENT, "From %s; its end is not in the trace",
                       page_moment(request->span.from).text);
    if (request->stack != 0)
        label_write_stack(report, request->stack, INDENT "  ", LINES_PER_STACK, sink);
}

static bool has_io(const struct report *report)
{
    const struct io_layer_facts *layers = report->analyses->io.layers;
    return layers[IO_DISK].is_recorded || layers[IO_FILES].is_recorded ||
           layers[IO_FAULTS].is_recorded;
}

static void write_text(const struct report *report, struct report_sink *sink)
{
    const struct moment *moment = &report->analyses->moment;
    AUTO_FREE char *heading =
        memory_printf("Processors at %s, innermost frame first", page_moment(moment->time).text);
    page_heading(sink, heading);
    VECTOR_FOR (processor, &moment->processors)
        write_processor(report, processor, sink);
    if (moment->processors.count == 0)
        page_paragraph(sink, "  ", "None ran a thread that the filters take.");

    page_heading(sink, "I/O in flight");
    size_t count = 0;
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++) {
        VECTOR_FOR (request, &moment->in_flight[layer]) {
            if (count++ < MOST_REQUESTS_IN_TEXT)
                write_request(report, layer, request, sink);
        }
    }
    if (count == 0)
        page_paragraph(sink, "  ", "%s", has_io(report) ? "None." : "Not recorded.");
    if (count > MOST_REQUESTS_IN_TEXT)
        page_paragraph(sink, "  ", "and %zu more in the JSON report",
                       count - MOST_REQUESTS_IN_TEXT);
}

static void write_span_json(struct json_writer *json, struct span span)
{
    label_json_time(json, "from_ms", span.from);
    label_json_time(json, "to_ms", span.to);
}

static void write_thread_json(const struct report *report, const struct moment_processor *processor,
                              struct json_writer *json)
{
    const struct thread *thread = thread_of(report, processor->thread);
    label_json_process(report, json, thread->process);
    json_count(json, "tid", thread->tid);
    json_text(json, "name", thread->name ? pool_text(&report->trace->text, thread->name) : NULL);
    json_text(json, "start_function",
              processor->start ? label_of_code(report, processor->start).text : NULL);
    if (processor->has_run) {
        json_open_object(json, "run");
        write_span_json(json, processor->run.span);
        if (processor->run.priority != UNKNOWN_PRIORITY)
            json_count(json, "priority", processor->run.priority);
        json_close_object(json);
    } else {
        json_null(json, "run");
    }
    label_json_stack(report, json, "stack", processor->stack);
    if (processor->stack != 0)
        label_json_time(json, "stack_ms", processor->stack_time);
}

static void write_processor_json(const struct report *report,
                                 const struct moment_processor *processor, struct json_writer *json)
{
    json_open_object(json, NULL);
    json_count(json, "cpu", processor->cpu);
    if (processor->thread != 0)
        write_thread_json(report, processor, json);
    else
        json_null(json, "tid");
    json_open_array(json, "interrupts");
    VECTOR_FOR (interrupt, &processor->interrupts) {
        json_open_object(json, NULL);
        json_text(json, "kind", interrupt->is_dpc ? "dpc" : "isr");
        json_text(json, "routine", label_of_code(report, interrupt->code).text);
        write_span_json(json, interrupt->span);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    static const char *const keys[IO_LAYER_COUNT] = {
        [IO_DISK] = "disk", [IO_FILES] = "file_io", [IO_FAULTS] = "hard_faults"};
    const struct moment *moment = &report->analyses->moment;
    json_open_object(json, "moment");
    label_json_time(json, "time_ms", moment->time);
    json_open_array(json, "processors");
    VECTOR_FOR (processor, &moment->processors)
        write_processor_json(report, processor, json);
    json_close_array(json);
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++) {
        if (!report->analyses->io.layers[layer].is_recorded) {
            json_null(json, keys[layer]);
            continue;
        }
        json_open_array(json, keys[layer]);
        VECTOR_FOR (request, &moment->in_flight[layer]) {
            report_io_json_request(report, json, layer, request);
            report_sink_drain(sink);
        }
        json_close_array(json);
    }
    json_close_object(json);
}

const struct report_section report_moment_section = {.write_text = write_text,
                                                     .write_json = write_json};
