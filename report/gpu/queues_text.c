// The text report's tables of the GPU's hardware queues and CPU queues.
#include "report/gpu/queues.h"
#include "report/page.h"

#include <stdio.h>

#define TOP_NODES 16
#define TOP_OWNERS 5
#define TOP_QUEUES 8

static double in_ms(int64_t nanoseconds)
{
    return (double)nanoseconds / MILLISECOND;
}

static struct page_word share_of(const struct gpu_queues *queues, const struct gpu_work *work,
                                 bool is_incomplete)
{
    static const char *const marks[2][2] = {{"", ">="}, {"<=", "~"}};
    const char *mark = marks[work->is_upper_bound][is_incomplete];
    struct page_word share = page_share((uint64_t)work->busy, (uint64_t)span_length(queues->range));
    if (share.text[0] == '<' && *mark)
        return is_incomplete ? (struct page_word){"~0.0%"} : share;
    struct page_word word;
    snprintf(word.text, sizeof(word.text), "%s%.16s", mark, share.text);
    return word;
}

static char *name_owner(const struct report *report, uint32_t process)
{
    return memory_printf("%s%s", label_of_gpu_owner(report, process).text,
                         gpu_owner_is_compositor(report, process) ? ", compositor" : "");
}

static char *work_cells(const struct gpu_queues *queues, const struct gpu_work *work,
                        uint64_t unfinished, bool is_incomplete, const char *indent)
{
    return memory_printf("  %9s %10.1f %8s %11s  %s", page_count(work->packets).text,
                         in_ms(work->busy), share_of(queues, work, is_incomplete).text,
                         page_count(unfinished).text, indent);
}

static void write_node(const struct report *report, uint32_t number, struct report_sink *sink)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    const struct gpu_node_load *node = &queues->nodes.items[number];
    bool is_incomplete = gpu_node_is_incomplete(report, node);
    struct buffer text = {0};
    buffer_printf(&text, "%s", number ? label_of_gpu_node(report, number).text : "unknown node");
    struct bytes name =
        pool_bytes(&report->trace->text, report->trace->gpu_devices.nodes.items[number].name);
    if (name.size > 0)
        buffer_printf(&text, ": %.*s", (int)name.size, (const char *)name.data);
    AUTO_FREE char *cells = work_cells(queues, &node->all, node->unfinished, is_incomplete, "");
    page_line(sink, cells, label_from(&text).text);

    size_t count = 0;
    VECTOR_FOR (owner, &queues->owners) {
        if (owner->node != number || count++ >= TOP_OWNERS)
            continue;
        AUTO_FREE char *row =
            work_cells(queues, &owner->work, owner->unfinished, is_incomplete, "  ");
        AUTO_FREE char *owner_name = name_owner(report, owner->process);
        page_line(sink, row, owner_name);
    }
    if (count > TOP_OWNERS)
        buffer_printf(&sink->pending, "%47sand %s more\n", "", page_count(count - TOP_OWNERS).text);
}

static void write_node_queue(const struct report *report, uint32_t number, struct report_sink *sink)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    const struct gpu_node_load *node = &queues->nodes.items[number];
    if (!node->spread)
        return;
    bool has_endings = !report->trace->gpu_packets.lacks_endings && !node->is_hardware_scheduled;
    struct span gap = node->longest_gaps[0];
    AUTO_FREE char *cells = memory_printf(
        "  %9.1f %9.1f %5u %9s %9.1f %11s  ", in_ms(node->waited),
        in_ms(node->of_type[GPU_DMA_PAGING].busy), queue_depth_most(&node->spread->depth),
        has_endings ? page_count(node->preempted).text : "-", in_ms(span_length(gap)),
        node->gaps ? page_moment(gap.from).text : "-");
    page_line(sink, cells, number ? label_of_gpu_node(report, number).text : "unknown node");
}

static void write_notes(const struct report *report, const gpu_number_list *nodes,
                        struct report_sink *sink)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    bool is_hardware_scheduled = false, is_incomplete = false, has_lost = false;
    VECTOR_FOR (number, nodes) {
        const struct gpu_node_load *node = &queues->nodes.items[*number];
        is_hardware_scheduled |= node->is_hardware_scheduled;
        is_incomplete |= gpu_node_is_incomplete(report, node);
        has_lost |= node->after_lost > 0;
    }
    page_paragraph(sink, "  ", "Shares are of the %s from %s to %s%s.",
                   page_time(span_length(queues->range)).text, page_moment(queues->range.from).text,
                   page_moment(queues->range.to).text,
                   queues->silence.is_cut && queues->range.to == queues->silence.recorded.to
                       ? ", after which the file lacks some processors' events"
                       : "");
    if (span_length(queues->measured) < span_length(queues->range))
        page_paragraph(sink, "  ", "DMA packets were seen only from %s to %s.",
                       page_moment(queues->silence.heard.from).text,
                       page_moment(queues->silence.heard.to).text);
    if (is_incomplete)
        page_paragraph(sink, "  ",
                       "Busy time is that of packets seen to end. Where events are missing, a "
                       "share is marked >= (at least) or ~ (uncertain).");
    if (has_lost)
        page_paragraph(sink, "  ",
                       "A packet that follows a lost completion may include the other's time.");
    if (is_hardware_scheduled)
        page_paragraph(sink, "  ",
                       "With hardware-accelerated scheduling, times are upper bounds (<=).");
    if (gpu_needs_rundown(report))
        page_paragraph(sink, "  ", "Some packets have an unknown node or owner. " GPU_CAPTURE_HINT);
}

static void write_hardware_queues(const struct report *report, struct report_sink *sink)
{
    page_heading(sink, "GPU hardware queues");
    AUTO_VECTOR gpu_number_list nodes = {0};
    gpu_list_nodes(report, &nodes);
    if (report->trace->gpu_packets.dma_events.events == 0) {
        page_paragraph(sink, "  ",
                       "DMA packets were not recorded, so the GPU's load is not known.");
        return;
    }
    if (span_length(report->analyses->gpu_queues.range) == 0) {
        page_paragraph(sink, "  ", "The GPU was not recorded in this time.");
        return;
    }
    write_notes(report, &nodes, sink);
    if (nodes.count == 0) {
        page_paragraph(sink, "  ", "No packet was seen to execute.");
        return;
    }
    size_t shown = MIN(nodes.count, TOP_NODES);
    buffer_printf(&sink->pending, "\n    Packets    Busy ms    Share  Unfinished  Node, owner\n");
    for (size_t i = 0; i < shown; i++)
        write_node(report, nodes.items[i], sink);
    if (nodes.count > shown)
        page_paragraph(sink, "  ", "and %s more", page_count(nodes.count - shown).text);
    buffer_printf(&sink->pending,
                  "\n                        Most           Longest idle gap\n"
                  "  Queued ms Paging ms  held Preempted        ms          At  Node\n");
    for (size_t i = 0; i < shown; i++)
        write_node_queue(report, nodes.items[i], sink);
}

static int most_packets_first(const void *left_item, const void *right_item, void *loads)
{
    uint32_t left = *(const uint32_t *)left_item, right = *(const uint32_t *)right_item;
    const struct gpu_queue_load *load = loads;
    return COMPARE(load[right].packets, load[left].packets) ?: COMPARE(left, right);
}

static void write_cpu_queues(const struct report *report, struct report_sink *sink)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    AUTO_VECTOR gpu_number_list processes = {0};
    VECTOR_FOR (load, &queues->processes) {
        if (load->spread)
            VECTOR_PUSH(&processes, (uint32_t)(load - queues->processes.items));
    }
    if (processes.count == 0)
        return;
    qsort_r(processes.items, processes.count, sizeof(*processes.items), most_packets_first,
            queues->processes.items);
    page_heading(sink, "GPU context queues");
    buffer_printf(&sink->pending, "                     Most  Submission to end, ms\n"
                                  "    Packets Presents held Median    99%%     Max  Process\n");
    for (size_t i = 0; i < MIN(processes.count, TOP_QUEUES); i++) {
        const struct gpu_queue_load *load = &queues->processes.items[processes.items[i]];
        const struct histogram *delays = &load->spread->delays;
        AUTO_FREE char *cells = memory_printf(
            "  %9s %8s %4u %6.2f %6.2f %7.2f  ", page_count(load->packets).text,
            page_count(load->presents).text, queue_depth_most(&load->spread->depth),
            in_ms((int64_t)histogram_percentile(delays, 50)),
            in_ms((int64_t)histogram_percentile(delays, 99)), in_ms((int64_t)delays->greatest));
        AUTO_FREE char *name = name_owner(report, processes.items[i]);
        page_line(sink, cells, name);
    }
    if (processes.count > TOP_QUEUES)
        page_paragraph(sink, "  ", "and %s more", page_count(processes.count - TOP_QUEUES).text);
}

void gpu_queues_write_text(const struct report *report, struct report_sink *sink)
{
    if (report->trace->facts.coverage[DATA_GPU].events == 0)
        return;
    write_hardware_queues(report, sink);
    write_cpu_queues(report, sink);
}
