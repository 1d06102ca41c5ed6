// The JSON of the GPU's hardware queues and CPU queues.
#include "report/gpu/queues.h"

#include <inttypes.h>

static void write_span(struct json_writer *json, const char *key, struct span span)
{
    json_open_object(json, key);
    label_json_time(json, "from_ms", span.from);
    label_json_time(json, "to_ms", span.to);
    json_close_object(json);
}

static void write_place(const struct report *report, uint32_t number, struct json_writer *json)
{
    const struct gpu_node *node = &report->trace->gpu_devices.nodes.items[number];
    json_count_if(json, "adapter", node->adapter != 0, node->adapter - 1);
    json_count_if(json, "node", number != 0, node->ordinal);
    json_count_if(json, "link", number != 0, node->link);
}

static void write_owner(const struct report *report, uint32_t process, struct json_writer *json)
{
    const struct trace *trace = report->trace;
    label_json_process(report, json, process);
    bool is_compositor = gpu_owner_is_compositor(report, process);
    if (!is_compositor &&
        trace_process_name(trace, &trace->tasks.processes.items[process]).size == 0)
        json_null(json, "compositor");
    else
        json_bool(json, "compositor", is_compositor);
}

static void write_work(const struct gpu_queues *queues, const struct gpu_work *work,
                       struct json_writer *json)
{
    label_json_time(json, "busy_ms", work->busy);
    json_real(json, "share", (double)work->busy / (double)MAX(span_length(queues->range), 1), 5);
    json_bool(json, "upper_bound", work->is_upper_bound);
}

static void write_delays(const char *key, const struct gpu_spread *spread, struct json_writer *json)
{
    if (!spread || spread->delays.count == 0) {
        json_null(json, key);
        return;
    }
    json_open_object(json, key);
    label_json_time(json, "p50_ms", (int64_t)histogram_percentile(&spread->delays, 50));
    label_json_time(json, "p90_ms", (int64_t)histogram_percentile(&spread->delays, 90));
    label_json_time(json, "p99_ms", (int64_t)histogram_percentile(&spread->delays, 99));
    label_json_time(json, "max_ms", (int64_t)spread->delays.greatest);
    json_close_object(json);
}

// A step that lies outside `known` is null.
static void write_depth(struct span range, struct span known, const struct gpu_spread *spread,
                        struct json_writer *json)
{
    if (!spread) {
        json_null(json, "depth");
        return;
    }
    int64_t step = queue_depth_step(range);
    int64_t lengths[DEPTH_STEPS];
    for (int64_t at = 0; at < DEPTH_STEPS; at++) {
        struct span part = {range.from + at * step, range.from + (at + 1) * step};
        lengths[at] = span_length(span_overlap(part, known));
    }
    json_open_object(json, "depth");
    json_real(json, "mean", queue_depth_mean(&spread->depth, known), 3);
    json_count(json, "max", queue_depth_most(&spread->depth));
    label_json_time(json, "step_ms", step);
    json_open_array(json, "means");
    for (size_t at = 0; at < DEPTH_STEPS; at++) {
        if (lengths[at] > 0)
            json_real(json, NULL, (double)spread->depth.held[at] / (double)lengths[at], 3);
        else
            json_null(json, NULL);
    }
    json_close_array(json);
    json_open_array(json, "maxima");
    for (size_t at = 0; at < DEPTH_STEPS; at++)
        json_count_if(json, NULL, lengths[at] > 0, spread->depth.most[at]);
    json_close_array(json);
    json_close_object(json);
}

static void write_types(const struct gpu_node_load *node, struct json_writer *json)
{
    static const char *const names[GPU_DMA_TYPE_COUNT] = {"standard", "present", "paging",
                                                          "preemption"};
    json_open_object(json, "types");
    for (size_t type = 0; type < GPU_DMA_TYPE_COUNT; type++) {
        json_open_object(json, names[type]);
        json_count(json, "packets", node->of_type[type].packets);
        if (type != GPU_DMA_PREEMPTION)
            label_json_time(json, "busy_ms", node->of_type[type].busy);
        json_close_object(json);
    }
    json_close_object(json);
}

static void write_idle(const struct gpu_node_load *node, struct json_writer *json)
{
    label_json_time(json, "idle_ms", node->idle);
    json_count(json, "idle_gaps", node->gaps);
    json_open_array(json, "longest_idle_gaps");
    for (size_t i = 0; i < MIN(node->gaps, GPU_LONGEST_GAPS); i++)
        write_span(json, NULL, node->longest_gaps[i]);
    json_close_array(json);
}

static void write_owners(const struct report *report, uint32_t node, struct json_writer *json)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    json_open_array(json, "processes");
    VECTOR_FOR (owner, &queues->owners) {
        if (owner->node != node)
            continue;
        json_open_object(json, NULL);
        write_owner(report, owner->process, json);
        json_count(json, "packets", owner->work.packets);
        write_work(queues, &owner->work, json);
        json_count(json, "unfinished", owner->unfinished);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_node(const struct report *report, uint32_t number, struct json_writer *json)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    const struct gpu_node_load *load = &queues->nodes.items[number];
    const struct gpu_node *node = &report->trace->gpu_devices.nodes.items[number];
    struct bytes name = pool_bytes(&report->trace->text, node->name);
    AUTO_FREE char *name_text = memory_printf("%.*s", (int)name.size, (const char *)name.data);
    bool has_endings = !report->trace->gpu_packets.lacks_endings && !load->is_hardware_scheduled;
    json_open_object(json, NULL);
    write_place(report, number, json);
    json_text(json, "engine", gpu_engine_name(node->engine));
    json_text(json, "name", *name_text ? name_text : NULL);
    json_bool(json, "hardware_scheduled", load->is_hardware_scheduled);
    json_count(json, "packets", load->all.packets);
    write_work(queues, &load->all, json);
    json_bool(json, "incomplete", gpu_node_is_incomplete(report, load));
    json_count(json, "unfinished", load->unfinished);
    label_json_time(json, "unfinished_ms", load->unfinished_time);
    json_count_if(json, "preempted", has_endings, load->preempted);
    json_count_if(json, "resubmitted", has_endings, load->resubmitted);
    json_count_if(json, "faulted", has_endings, load->faulted);
    json_count(json, "unseen", load->unseen.events);
    json_count(json, "refused", load->refused);
    write_types(load, json);
    label_json_time(json, "queued_ms", load->waited);
    write_delays("queued", load->spread, json);
    write_idle(load, json);
    write_depth(queues->range, queues->measured, load->spread, json);
    write_owners(report, number, json);
    json_close_object(json);
}

static void write_queue(const struct report *report, const struct gpu_queue_load *load,
                        struct json_writer *json)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    json_count(json, "packets", load->packets);
    json_count(json, "presents", load->presents);
    json_count(json, "unfinished", load->unfinished);
    json_count(json, "timed_out", load->timed_out);
    json_count(json, "fence_waits", load->waits);
    label_json_time(json, "fence_wait_ms", load->wait_time);
    json_count(json, "fence_signals", load->signals);
    if (report->trace->gpu_packets.dma_events.events > 0) {
        json_count(json, "dma_packets", load->work.packets);
        write_work(queues, &load->work, json);
    } else {
        json_null(json, "dma_packets");
        json_null(json, "busy_ms");
        json_null(json, "share");
        json_null(json, "upper_bound");
    }
    write_delays("latency", load->spread, json);
    write_depth(queues->range, queues->range, load->spread, json);
}

static void write_processes(const struct report *report, struct json_writer *json,
                            struct report_sink *sink)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    json_open_array(json, "processes");
    VECTOR_FOR (load, &queues->processes) {
        if (!gpu_queue_is_used(load))
            continue;
        json_open_object(json, NULL);
        write_owner(report, (uint32_t)(load - queues->processes.items), json);
        write_queue(report, load, json);
        json_close_object(json);
        report_sink_drain(sink);
    }
    json_close_array(json);
}

static void write_contexts(const struct report *report, struct json_writer *json,
                           struct report_sink *sink)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    json_open_array(json, "contexts");
    VECTOR_FOR (load, &queues->contexts) {
        if (!gpu_queue_is_used(load))
            continue;
        const struct gpu_context *context =
            &report->trace->gpu_devices.contexts.items[load - queues->contexts.items];
        AUTO_FREE char *handle = memory_printf("0x%" PRIx64, context->handle);
        json_open_object(json, NULL);
        json_text(json, "context", handle);
        write_owner(report, context->process, json);
        write_place(report, context->node, json);
        write_queue(report, load, json);
        json_close_object(json);
        report_sink_drain(sink);
    }
    json_close_array(json);
}

void gpu_queues_write_json(const struct report *report, struct json_writer *json,
                           struct report_sink *sink)
{
    const struct gpu_queues *queues = &report->analyses->gpu_queues;
    if (report->trace->gpu_packets.dma_events.events > 0) {
        AUTO_VECTOR gpu_number_list nodes = {0};
        gpu_list_nodes(report, &nodes);
        json_open_array(json, "nodes");
        VECTOR_FOR (node, &nodes) {
            write_node(report, *node, json);
            report_sink_drain(sink);
        }
        json_close_array(json);
        write_span(json, "measured", queues->measured);
    } else {
        json_null(json, "nodes");
        json_null(json, "measured");
    }
    if (report->trace->facts.coverage[DATA_GPU].events > 0) {
        write_span(json, "range", queues->range);
        write_processes(report, json, sink);
        write_contexts(report, json, sink);
    } else {
        json_null(json, "range");
        json_null(json, "processes");
        json_null(json, "contexts");
    }
    json_text(json, "capture_hint", gpu_needs_rundown(report) ? GPU_CAPTURE_HINT : NULL);
}
