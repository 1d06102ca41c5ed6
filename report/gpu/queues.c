// The part of the report on the GPU's queues, and its findings.
#include "report/gpu/queues.h"

#include "report/page.h"

#include <inttypes.h>

// Every trace ends with packets in flight, for a moment.
#define UNFINISHED_SHARE 100

// DMA events are missing if this many of a node's packets lack them, and this share.
#define MANY_UNSEEN 8
#define UNSEEN_SHARE 20

static bool lacks_many(const struct gpu_node_load *node)
{
    return node->unseen.events >= MAX(MANY_UNSEEN, node->all.packets / UNSEEN_SHARE);
}

static int by_place(const void *left_item, const void *right_item, void *nodes)
{
    uint32_t left_number = *(const uint32_t *)left_item,
             right_number = *(const uint32_t *)right_item;
    const struct gpu_node *left = (const struct gpu_node *)nodes + left_number;
    const struct gpu_node *right = (const struct gpu_node *)nodes + right_number;
    return COMPARE(left_number == 0, right_number == 0)
               ?: COMPARE(left->adapter, right->adapter)
               ?: COMPARE(left->link, right->link) ?: COMPARE(left->ordinal, right->ordinal);
}

void gpu_list_nodes(const struct report *report, gpu_number_list *nodes)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    VECTOR_FOR (node, &queues->nodes) {
        if (node->all.packets + node->unfinished + node->refused > 0 || node->unfinished_time > 0)
            VECTOR_PUSH(nodes, (uint32_t)(node - queues->nodes.items));
    }
    if (nodes->count > 1)
        qsort_r(nodes->items, nodes->count, sizeof(*nodes->items), by_place,
                report->trace->gpu_devices.nodes.items);
}

struct label label_of_gpu_node(const struct report *report, uint32_t number)
{
    if (number == 0)
        return (struct label){"an unknown node"};
    const struct gpu_devices *devices = &report->trace->gpu_devices;
    const struct gpu_node *node = &devices->nodes.items[number];
    struct buffer text = {0};
    buffer_printf(&text, "node %" PRIu32, node->ordinal);
    if (gpu_engine_name(node->engine))
        buffer_printf(&text, " (%s)", gpu_engine_name(node->engine));
    if (node->adapter != 0 && (devices->adapters.count > 2 || node->link > 0))
        buffer_printf(&text, " of GPU %" PRIu32, node->adapter - 1);
    if (node->adapter != 0 && node->link > 0)
        buffer_printf(&text, ".%" PRIu32, node->link);
    return label_from(&text);
}

struct label label_of_gpu_owner(const struct report *report, uint32_t process)
{
    return process == UNKNOWN_PROCESS ? (struct label){"unknown owner"}
                                      : label_of_process(report, process);
}

bool gpu_owner_is_compositor(const struct report *report, uint32_t process)
{
    VECTOR_FOR (stream, &report->analyses->frames.streams) {
        if (stream->process == process && stream->is_compositor)
            return true;
    }
    return gpu_is_compositor(report->trace, process);
}

bool gpu_node_is_incomplete(const struct report *report, const struct gpu_node_load *node)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    const struct trace_facts *facts = &report->trace->facts;
    return span_length(queues->measured) < span_length(queues->range) || node->after_lost > 0 ||
           lacks_many(node) ||
           node->unfinished_time > span_length(queues->range) / UNFINISHED_SHARE ||
           facts->events_lost > 0 || facts->buffers_lost > 0 || facts->has_loss_marks ||
           facts->damaged_buffers > (facts->cut_bytes > 0) ||
           (facts->unknown.data & DATA_BIT(DATA_GPU));
}

bool gpu_needs_rundown(const struct report *report)
{
    VECTOR_FOR (owner, &report->analyses->gpu_queues.owners) {
        if (owner->node == 0 || owner->process == UNKNOWN_PROCESS)
            return true;
    }
    return false;
}

static void find_early_stop(const struct gpu_queues *queues, struct findings *findings)
{
    struct span after = {queues->silence.heard.to, queues->silence.recorded.to};
    if (queues->silence.sign == GPU_NO_SIGN || span_length(span_overlap(after, queues->range)) == 0)
        return;
    findings_add(
        findings, "gpu_events_stop", after, INT64_MAX,
        "The GPU's DMA events stop early, at %s, while %s go on. The trace does not "
        "show how busy the GPU was in the remaining %s, and an unfinished packet is not counted "
        "as busy.",
        page_moment(after.from).text,
        queues->silence.sign == GPU_PRESENTS_GO_ON ? "presents" : "queue packets",
        page_time(span_length(after)).text);
}

static void find_hang(const struct report *report, const struct gpu_stall *hang,
                      struct findings *findings)
{
    findings_add(
        findings, "gpu_hang", hang->span, INT64_MAX,
        "Possible GPU hang: a packet of %s was due on %s at %s and never ended, and "
        "presents stopped too, for %s %s.%s",
        label_of_gpu_owner(report, hang->process).text, label_of_gpu_node(report, hang->node).text,
        page_moment(hang->span.from).text, hang->is_overtaken ? "about" : "the remaining",
        page_time(span_length(hang->span)).text,
        trace_has_losses(&report->trace->facts) ? " Lost events could look the same." : "");
}

static void find_fault(const struct report *report, const struct gpu_node_load *node,
                       struct findings *findings)
{
    const struct gpu_execution *fault = &node->first_fault;
    findings_add(findings, "gpu_fault", fault->span, INT64_MAX,
                 "A packet of %s faulted on %s at %s. The node had %s in all.",
                 label_of_gpu_owner(report, fault->process).text,
                 label_of_gpu_node(report, fault->node).text, page_moment(fault->span.to).text,
                 page_things(node->faulted, "fault").text);
}

static void find_unseen(const struct report *report, uint32_t node, struct findings *findings)
{
    const struct coverage *unseen = &report->analyses->gpu_queues.nodes.items[node].unseen;
    findings_add(findings, "gpu_events_missing", unseen->span, INT64_MAX,
                 "DMA events are missing for %s on %s, between %s and %s. It was busier than its "
                 "figures show.",
                 page_things(unseen->events, "packet").text, label_of_gpu_node(report, node).text,
                 page_moment(unseen->span.from).text, page_moment(unseen->span.to).text);
}

void gpu_queues_find(const struct report *report, struct findings *findings)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    find_early_stop(queues, findings);
    VECTOR_FOR (hang, &queues->silence.hangs) {
        if (span_touches(hang->span, queues->range))
            find_hang(report, hang, findings);
    }
    VECTOR_FOR (node, &queues->nodes) {
        if (node->faulted > 0)
            find_fault(report, node, findings);
        if (lacks_many(node))
            find_unseen(report, (uint32_t)(node - queues->nodes.items), findings);
    }
}

const struct report_section report_gpu_queues_part = {gpu_queues_find, gpu_queues_write_text,
                                                      gpu_queues_write_json};
