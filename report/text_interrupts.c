// The text report's tables of DPCs and ISRs.
#include "base/deadline.h"
#include "report/interrupt_rows.h"
#include "report/page.h"

#define TOP_DRIVERS 10
#define TOP_ROUTINES 8

static double in_ms(int64_t nanoseconds)
{
    return (double)nanoseconds / MILLISECOND;
}

static void write_class_summary(const struct report *report, bool is_dpc, struct report_sink *sink)
{
    const struct interrupt_times *times = &report->analyses->interrupts;
    enum trace_data data = is_dpc ? DATA_DPCS : DATA_ISRS;
    uint64_t count = 0;
    int64_t all = 0, most = 0;
    size_t busiest = 0;
    VECTOR_FOR (driver, &times->drivers) {
        if (driver->is_dpc == is_dpc) {
            count += interrupt_sum_count(&driver->sum);
            all += driver->sum.exclusive;
        }
    }
    VECTOR_FOR (cpu, &times->cpus) {
        int64_t time = is_dpc ? cpu->dpcs : cpu->isrs;
        if (time > most) {
            most = time;
            busiest = (size_t)(cpu - times->cpus.items);
        }
    }
    const char *name = interrupt_class_name(is_dpc);
    if (report->trace->facts.coverage[data].events == 0)
        page_paragraph(sink, "  ", "%ss were not recorded.", name);
    else if (most == 0)
        page_paragraph(sink, "  ", "%s.", page_things(count, name).text);
    else
        page_paragraph(sink, "  ", "%s took %s, %s of that on processor %zu.",
                       page_things(count, name).text, page_time(all).text,
                       page_share((uint64_t)most, (uint64_t)all).text, busiest);
}

static void write_rest(const interrupt_rows *rows, size_t shown, struct report_sink *sink)
{
    if (rows->count > shown)
        page_paragraph(sink, "  ", "and %s more", page_count(rows->count - shown).text);
}

static void write_drivers(const struct report *report, const interrupt_rows *rows, int count_width,
                          struct report_sink *sink)
{
    buffer_printf(&sink->pending,
                  "\n      %*s  Total ms  Own ms  Median ms  99%% ms  Max ms  Driver\n",
                  count_width, "Count");
    for (size_t i = 0; i < MIN(rows->count, TOP_DRIVERS); i++) {
        const struct interrupt_row *row = &rows->items[i];
        const struct interrupt_sum *sum = row->sum;
        AUTO_FREE char *cells = memory_printf(
            "  %s %*s %9.1f %7.1f %10.3f %7.3f %7.3f  ", interrupt_class_name(row->driver->is_dpc),
            count_width, page_count(interrupt_sum_count(sum)).text, in_ms(sum->total),
            in_ms(sum->exclusive), in_ms((int64_t)histogram_percentile(sum->lengths, 50)),
            in_ms((int64_t)histogram_percentile(sum->lengths, 99)),
            in_ms(span_length(sum->longest.span)));
        page_line(sink, cells, stack_module_name(report->recorded, row->driver->module));
    }
    write_rest(rows, TOP_DRIVERS, sink);
}

static void write_routines(const struct report *report, int count_width, struct report_sink *sink)
{
    AUTO_VECTOR interrupt_rows rows = {0};
    interrupt_rows_of_routines(report, &rows);
    buffer_printf(&sink->pending, "\n      %*s  Total ms  Max ms         At CPU  Routine\n",
                  count_width, "Count");
    for (size_t i = 0; i < MIN(rows.count, TOP_ROUTINES); i++) {
        const struct interrupt_routine *routine = rows.items[i].routine;
        const struct interrupt_run *longest = &routine->sum.longest;
        AUTO_FREE char *cells = memory_printf(
            "  %s %*s %9.1f %7.3f %10s %3u  ", interrupt_class_name(routine->is_dpc), count_width,
            page_count(interrupt_sum_count(&routine->sum)).text, in_ms(routine->sum.total),
            in_ms(span_length(longest->span)), page_moment(longest->span.from).text, longest->cpu);
        page_line(sink, cells, interrupt_routine_label(report, routine).text);
        if (interrupt_is_profiling(report, routine))
            page_paragraph(sink, "        ",
                           "is the profiling interrupt: the cost of taking samples");
        else if (routine->behind.count > 0)
            page_paragraph(sink, "        ", "ran %s",
                           interrupt_behind_label(report, routine).text);
    }
    write_rest(&rows, TOP_ROUTINES, sink);
}

void interrupt_write_text(const struct report *report, struct report_sink *sink)
{
    const struct interrupt_times *times = &report->analyses->interrupts;
    if (report->trace->interrupts.rows.count == 0)
        return;
    page_heading(sink, "DPCs and ISRs");
    if (times->on_chosen_threads)
        page_paragraph(sink, "  ", "Only those that ran on top of the chosen threads.");
    if (times->ignores_threads)
        page_paragraph(sink, "  ",
                       "These are the whole machine's: without context switches, the trace does "
                       "not tell which ran on top of the chosen threads.");
    write_class_summary(report, true, sink);
    write_class_summary(report, false, sink);

    AUTO_VECTOR interrupt_rows drivers = {0};
    interrupt_rows_of_drivers(report, &drivers);
    size_t count_width = strlen("Count");
    VECTOR_FOR (row, &drivers)
        count_width = MAX(count_width, strlen(page_count(interrupt_sum_count(row->sum)).text));
    if (drivers.count > 0) {
        write_drivers(report, &drivers, (int)count_width, sink);
        write_routines(report, (int)count_width, sink);
    }
}
