// The text report's tables of GPU memory.
#include "report/gpu/memory.h"
#include "report/labels.h"
#include "report/page.h"

#define TOP_SEGMENTS 12
#define TOP_PROCESSES 6
#define TOP_PACKETS 3

static struct page_word size_if(bool is_known, uint64_t bytes)
{
    return is_known ? page_size(bytes) : (struct page_word){"-"};
}

static void write_segments(const struct report *report, struct report_sink *sink)
{
    AUTO_VECTOR gpu_number_list numbers = {0};
    gpu_list_segments(report, &numbers);
    bool has_bounds = false;
    if (numbers.count > 0)
        buffer_printf(
            &sink->pending,
            "\n  GPU Segment Kind            Size   Peak use         At  Final use  Evicted\n");
    for (size_t i = 0; i < MIN(numbers.count, TOP_SEGMENTS); i++) {
        const struct gpu_gauge *gauge = &gpu_memory_of(report)->gauges.items[numbers.items[i]];
        const struct gpu_gauge_use *use =
            &report->analyses->gpu_memory.gauges.items[numbers.items[i]];
        bool is_bound = use->has_value && !gauge->is_reported;
        has_bounds |= is_bound;
        AUTO_FREE char *cells = memory_printf(
            "%3" PRIu32 " %7" PRIu32 " %-10s %9s %10s%c%10s %10s%c%8s", gauge->adapter - 1,
            gauge->segment, gpu_memory_group_name(gauge->group) ?: "-",
            size_if(gauge->size > 0, gauge->size).text,
            size_if(use->has_value, use->peak.bytes).text, is_bound ? '+' : ' ',
            use->has_value ? page_moment(use->peak.time).text : "-",
            size_if(use->has_value, use->end).text, is_bound ? '+' : ' ',
            gpu_memory_of(report)->allocations.count > 0 ? page_count(use->evicted.count).text
                                                         : "-");
        page_line(sink, "  ", cells);
    }
    if (numbers.count > TOP_SEGMENTS)
        page_paragraph(sink, "  ", "and %s more", page_count(numbers.count - TOP_SEGMENTS).text);
    if (has_bounds)
        page_paragraph(sink, "  ", "+ At least: only the allocations that the trace places there.");
}

static void write_processes(const struct report *report, struct report_sink *sink)
{
    AUTO_VECTOR gpu_number_list processes = {0};
    gpu_list_owners(report, &processes);
    bool has_counts = gpu_memory_of(report)->has_allocation_events;
    if (processes.count > 0)
        buffer_printf(&sink->pending,
                      "\n  Local peak  Created      Size  Destroyed      Size  Process\n");
    for (size_t i = 0; i < MIN(processes.count, TOP_PROCESSES); i++) {
        const struct gpu_owner_use *owner =
            &report->analyses->gpu_memory.owners.items[processes.items[i]];
        AUTO_FREE char *cells = memory_printf(
            "  %10s %8s %9s %10s %9s  ", size_if(owner->local_peak > 0, owner->local_peak).text,
            has_counts ? page_count(owner->created.count).text : "-",
            size_if(owner->created.count > 0, owner->created.bytes).text,
            has_counts ? page_count(owner->destroyed.count).text : "-",
            size_if(owner->destroyed.count > 0, owner->destroyed.bytes).text);
        page_line(sink, cells, label_of_gpu_owner(report, processes.items[i]).text);
    }
    if (processes.count > TOP_PROCESSES)
        page_paragraph(sink, "  ", "and %s more", page_count(processes.count - TOP_PROCESSES).text);
}

// A packet's allocations tell nothing unless some of their sizes are known.
static void write_referrers(const struct report *report, struct report_sink *sink)
{
    const struct gpu_memory_use *use = &report->analyses->gpu_memory;
    const char *head = "\n  Long packet         At  Refers to       Size  Process\n";
    for (size_t i = 0; i < MIN(use->referrers.count, TOP_PACKETS); i++) {
        const struct gpu_execution *packet = &use->referrers.items[i];
        struct gpu_tally tally = gpu_tally_references(gpu_memory_of(report), packet->queue_packet);
        if (tally.bytes == 0)
            continue;
        buffer_printf(&sink->pending, "%s", head);
        head = "";
        AUTO_FREE char *cells =
            memory_printf("  %11s %10s %10s %10s%c ", page_time(span_length(packet->span)).text,
                          page_moment(packet->span.from).text, page_count(tally.count).text,
                          page_size(tally.bytes).text, tally.unsized > 0 ? '+' : ' ');
        page_line(sink, cells, label_of_gpu_owner(report, packet->process).text);
    }
}

static void write_summary(const struct report *report, struct report_sink *sink)
{
    const struct gpu_memory *memory = gpu_memory_of(report);
    const struct gpu_owner_use *all = &report->analyses->gpu_memory.all;
    if (memory->has_allocation_events)
        page_paragraph(sink, "  ", "%s created (%s), and %s destroyed (%s).",
                       page_things(all->created.count, "allocation").text,
                       page_size(all->created.bytes).text, page_count(all->destroyed.count).text,
                       page_size(all->destroyed.bytes).text);
    if (memory->has_rundown)
        page_paragraph(sink, "  ", "%s alive at the end (%s).", page_count(all->alive.count).text,
                       page_size(all->alive.bytes).text);
    else
        page_paragraph(sink, "  ",
                       "The trace does not list the allocations that are older than it. To have "
                       "them, record with wpr -start GPU.");
    if (all->displaced.count > 0)
        page_paragraph(sink, "  ", "Outside their preferred segment: %s (%s).",
                       page_things(all->displaced.count, "allocation").text,
                       page_size(all->displaced.bytes).text);
    if (gpu_memory_lacks_events(report))
        page_paragraph(sink, "  ", "Events in unknown layouts are missing from these figures.");
}

void gpu_memory_write_text(const struct report *report, struct report_sink *sink)
{
    if (!gpu_memory_is_recorded(report))
        return;
    page_heading(sink, "GPU memory");
    write_summary(report, sink);
    write_segments(report, sink);
    write_processes(report, sink);
    write_referrers(report, sink);
}
