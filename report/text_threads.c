// The text report's tables of running time, from the context switches.
#include "report/labels.h"
#include "report/page.h"
#include "report/text_sections.h"

#include <inttypes.h>
#include <stdio.h>

#define TOP_PROCESSES 10
#define TOP_PROCESSORS 16

#define TIME_COLUMNS " %10s %7s %9s%*s  "
#define PROCESSOR_COLUMNS " %10s %7s %7s %7s%*s%*s\n"
#define EXTRA_WIDTH 11

struct cells {
    char text[320];
};

static bool has_interrupts(const struct report *report)
{
    const struct coverage *coverage = report->trace->facts.coverage;
    return coverage[DATA_DPCS].events > 0 || coverage[DATA_ISRS].events > 0;
}

static const char *interrupt_heading(const struct report *report)
{
    const struct coverage *coverage = report->trace->facts.coverage;
    if (coverage[DATA_DPCS].events == 0)
        return "ISR";
    return coverage[DATA_ISRS].events == 0 ? "DPC" : "DPC+ISR";
}

static struct cells time_cells(const struct report *report, const char *running, const char *share,
                               const char *runs, const char *interrupts)
{
    struct cells cells;
    bool is_shown = has_interrupts(report);
    snprintf(cells.text, sizeof(cells.text), TIME_COLUMNS, running, share, runs,
             is_shown ? EXTRA_WIDTH : 0, is_shown ? interrupts : "");
    return cells;
}

static struct cells cells_of(const struct report *report, const struct cpu_time *time)
{
    int64_t range = span_length(report->analyses->threads.range);
    return time_cells(report, page_time(time->running).text,
                      page_share((uint64_t)time->running, (uint64_t)range).text,
                      page_count(time->intervals).text,
                      page_time(time->in_dpcs + time->in_isrs).text);
}

static void write_head(const struct report *report, const char *heading, const char *subject,
                       struct report_sink *sink)
{
    page_heading(sink, heading);
    page_line(sink, time_cells(report, "Running", "Share", "Runs", interrupt_heading(report)).text,
              subject);
}

static void write_rest(size_t count, size_t top, struct report_sink *sink)
{
    if (count > top)
        page_paragraph(sink, "  ", "and %s more", page_count(count - top).text);
}

static bool shows(const struct report *report, uint32_t process)
{
    return report->with_idle || report->trace->tasks.processes.items[process].pid != 0;
}

static void write_processes(const struct report *report, struct report_sink *sink)
{
    size_t count = 0;
    VECTOR_FOR (entry, &report->analyses->threads.processes) {
        if (!shows(report, entry->process) || count++ >= TOP_PROCESSES)
            continue;
        if (count == 1)
            write_head(report, "CPU time by process, from context switches; 100% is one processor",
                       "Process", sink);
        page_line(sink, cells_of(report, &entry->time).text,
                  label_of_process(report, entry->process).text);
    }
    write_rest(count, TOP_PROCESSES, sink);
}

static void write_thread(const struct report *report, const struct thread_time *entry,
                         struct report_sink *sink)
{
    const struct thread *thread = &report->trace->tasks.threads.items[entry->thread];
    AUTO_FREE char *who = memory_printf("%" PRIu32 " of %s", thread->tid,
                                        label_of_process(report, thread->process).text);
    page_line(sink, cells_of(report, &entry->time).text, who);
    SCOPED(buffer_deinit) struct buffer more = {0};
    if (thread->name != 0)
        buffer_printf(&more, "\"%s\"%s", pool_text(&report->trace->text, thread->name),
                      entry->start ? ", " : "");
    if (entry->start != 0)
        buffer_printf(&more, "starts at %s", label_of_code(report, entry->start).text);
    if (more.size > 0)
        page_line(sink, "               ", buffer_text(&more));
}

static void write_threads(const struct report *report, struct report_sink *sink)
{
    size_t count = 0;
    VECTOR_FOR (entry, &report->analyses->threads.threads) {
        uint32_t process = report->trace->tasks.threads.items[entry->thread].process;
        if (!shows(report, process) || count++ >= TOP_THREADS)
            continue;
        if (count == 1)
            write_head(report, "Top threads", "Thread", sink);
        write_thread(report, entry, sink);
    }
    write_rest(count, TOP_THREADS, sink);
}

static void write_processor_line(const struct report *report, const char *const cells[6],
                                 struct report_sink *sink)
{
    bool is_filtered = report->filter->processes.count + report->filter->tids.count > 0;
    bool is_interrupted = has_interrupts(report);
    buffer_printf(&sink->pending, PROCESSOR_COLUMNS, cells[0], cells[1], cells[2], cells[3],
                  is_filtered ? EXTRA_WIDTH : 0, is_filtered ? cells[4] : "",
                  is_interrupted ? EXTRA_WIDTH : 0, is_interrupted ? cells[5] : "");
}

// `time` sums `count` processors.
static void write_processor(const struct report *report, const char *name,
                            const struct processor_time *time, size_t count,
                            struct report_sink *sink)
{
    uint64_t whole = (uint64_t)span_length(report->analyses->threads.range) * count;
    uint64_t busy = (uint64_t)time->busy, idle = (uint64_t)time->idle;
    uint64_t others = (uint64_t)time->filtered_out;
    struct page_word words[] = {
        page_share(busy, whole),
        page_share(idle, whole),
        page_share(whole - busy - idle - others, whole),
        page_share(others, whole),
        page_share((uint64_t)(time->in_dpcs + time->in_isrs), whole),
    };
    const char *cells[] = {name,          words[0].text, words[1].text,
                           words[2].text, words[3].text, words[4].text};
    write_processor_line(report, cells, sink);
}

struct ranked_processor {
    size_t cpu;
    int64_t busy;
};

static int busiest_first(const void *left_item, const void *right_item)
{
    const struct ranked_processor *left = left_item, *right = right_item;
    return COMPARE(right->busy, left->busy) ?: COMPARE(left->cpu, right->cpu);
}

static void write_processors(const struct report *report, struct report_sink *sink)
{
    const struct thread_facts *facts = &report->analyses->threads;
    AUTO_VECTOR VECTOR(struct ranked_processor) ranked = {0};
    struct processor_time all = {0};
    VECTOR_FOR (processor, &facts->processors) {
        VECTOR_PUSH(&ranked, (struct ranked_processor){ranked.count, processor->busy});
        all.busy += processor->busy;
        all.idle += processor->idle;
        all.filtered_out += processor->filtered_out;
        all.in_dpcs += processor->in_dpcs;
        all.in_isrs += processor->in_isrs;
    }
    if (ranked.count > TOP_PROCESSORS)
        VECTOR_SORT(&ranked, busiest_first);

    AUTO_FREE char *heading =
        memory_printf("Use of the processors, from %s to %s", page_time(facts->range.from).text,
                      page_time(facts->range.to).text);
    page_heading(sink, heading);
    const char *names[] = {"Processor", "Busy",   "Idle",
                           "Unknown",   "Others", interrupt_heading(report)};
    write_processor_line(report, names, sink);
    write_processor(report, "all", &all, ranked.count, sink);
    for (size_t i = 0; i < MIN(ranked.count, TOP_PROCESSORS); i++) {
        size_t cpu = ranked.items[i].cpu;
        write_processor(report, page_count(cpu).text, &facts->processors.items[cpu], 1, sink);
    }
    write_rest(ranked.count, TOP_PROCESSORS, sink);
}

void report_text_threads(const struct report *report, struct report_sink *sink)
{
    if (span_length(report->analyses->threads.range) == 0)
        return;
    write_processes(report, sink);
    write_threads(report, sink);
    write_processors(report, sink);
}
