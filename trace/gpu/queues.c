#include "trace/gpu/queues.h"

// About 40 MiB of them.
#define MOST_SPREADS 4096

struct tally {
    struct gpu_queues *queues;
    struct gpu_executions *executions;
    struct analysis *analysis;
    struct trace *trace;
    bool *takes_process;
    struct map owner_places; // One more than its place in `owners`.
    size_t spreads;
    struct span watched; // For idle time. The provider may have been switched on late.
};

static bool takes_thread(const struct tally *tally, uint32_t thread)
{
    return tally->analysis->filter->tids.count == 0 || tally->analysis->takes_thread[thread];
}

static bool takes_dma(const struct tally *tally, uint32_t process, uint32_t queue_packet)
{
    if (!tally->takes_process[process] || tally->analysis->filter->tids.count == 0)
        return tally->takes_process[process];
    return queue_packet != 0 &&
           takes_thread(tally, gpu_queue_packet(&tally->trace->gpu_packets, queue_packet).thread);
}

// The last event of a trace is in it, though it is at the end of the range.
static bool takes_span(const struct tally *tally, struct span span)
{
    struct span range = tally->queues->range;
    range.to += range.to < tally->analysis->filter->to;
    return span_length(tally->queues->range) > 0 && span_touches(span, range);
}

static struct gpu_spread *spread_of(struct tally *tally, struct gpu_spread **spread)
{
    if (!*spread && tally->spreads < MOST_SPREADS) {
        *spread = NEW_ARRAY(struct gpu_spread, 1);
        tally->spreads++;
    }
    return *spread;
}

static struct gpu_owner_load *owner_of(struct tally *tally, uint32_t node, uint32_t process)
{
    struct gpu_queues *queues = tally->queues;
    uint32_t place = map_get_or_put(&tally->owner_places, map_pair(node, process),
                                    (uint32_t)queues->owners.count + 1);
    if (place > queues->owners.count)
        VECTOR_PUSH(&queues->owners, (struct gpu_owner_load){.node = node, .process = process});
    return &queues->owners.items[place - 1];
}

// Nothing that was added before ends earlier, so all that is new lies before the earliest of them.
static void add_work(struct gpu_work *work, struct span span, bool is_upper_bound)
{
    int64_t earliest = work->packets++ ? work->earliest : span.to;
    work->busy += MAX(MIN(span.to, earliest) - span.from, 0);
    work->earliest = MIN(earliest, span.from);
    work->is_upper_bound |= is_upper_bound;
}

static void add_idle_before(struct gpu_node_load *node, struct span busy, struct span measured)
{
    struct span gap = span_overlap((struct span){busy.to, node->idle_until}, measured);
    node->idle_until = MIN(node->idle_until, busy.from);
    node->idle += span_length(gap);
    if (span_length(gap) < GPU_IDLE_GAP)
        return;
    node->gaps++;
    for (size_t i = 0; i < GPU_LONGEST_GAPS; i++) {
        struct span other = node->longest_gaps[i];
        if (span_length(gap) >= span_length(other)) {
            node->longest_gaps[i] = gap;
            gap = other;
        }
    }
}

static void add_execution(struct tally *tally, const struct gpu_execution *row)
{
    struct gpu_queues *queues = tally->queues;
    struct gpu_node_load *node = &queues->nodes.items[row->node];
    struct span span = span_overlap(row->span, queues->range);
    // A lost completion leaves in doubt which packet kept the node busy, but not that one did.
    add_work(&node->all, span, row->is_hardware_scheduled);
    add_work(&node->of_type[row->type], span, row->is_upper_bound);
    add_work(&owner_of(tally, row->node, row->process)->work, span, row->is_upper_bound);
    add_work(&queues->contexts.items[row->context].work, span, row->is_upper_bound);
    add_work(&queues->processes.items[row->process].work, span, row->is_upper_bound);
    int64_t waited =
        span_length(span_overlap((struct span){row->submitted, row->span.from}, queues->range));
    node->waited += waited;
    if (spread_of(tally, &node->spread))
        histogram_add(&node->spread->delays, (uint64_t)waited);
    node->after_lost += row->is_upper_bound && !row->is_hardware_scheduled;
    node->preempted += row->end == GPU_DMA_PREEMPTED;
    if (row->end == GPU_DMA_FAULTED) {
        node->faulted++;
        node->first_fault = *row;
    }
}

static void add_executions(struct tally *tally)
{
    struct gpu_queues *queues = tally->queues;
    for (uint64_t number = tally->executions->rows.count; number-- > 0;) {
        struct gpu_execution row = gpu_execution_at(tally->executions, number);
        add_idle_before(&queues->nodes.items[row.node], row.span, tally->watched);
        if (takes_span(tally, row.span) && takes_dma(tally, row.process, row.queue_packet))
            add_execution(tally, &row);
    }
    VECTOR_FOR (node, &queues->nodes)
        add_idle_before(node, (struct span){0, 0}, tally->watched);
}

// A node on which a packet is due but never ends is neither busy nor idle.
static void add_stalls(struct tally *tally)
{
    struct gpu_queues *queues = tally->queues;
    VECTOR_FOR (node, &queues->nodes)
        node->idle_until = queues->measured.to;
    VECTOR_FOR (stall, &tally->executions->stalls) {
        if (stall->is_overtaken || stall->has_left_queue)
            continue;
        struct gpu_node_load *node = &queues->nodes.items[stall->node];
        node->idle_until = MIN(node->idle_until, stall->span.from);
        if (takes_dma(tally, stall->process, stall->queue_packet))
            node->unfinished_time =
                MAX(node->unfinished_time, span_length(span_overlap(stall->span, queues->range)));
    }
}

static void add_dma_packet(struct tally *tally, const struct gpu_dma_packet *packet)
{
    struct span stay = {packet->submitted, MAX(packet->submitted, packet->completed)};
    uint32_t process = gpu_dma_owner(tally->trace, packet);
    if (packet->submitted == GPU_NO_TIME || !takes_span(tally, stay) ||
        !takes_dma(tally, process, packet->queue_packet))
        return;
    uint32_t number = tally->trace->gpu_devices.contexts.items[packet->context].node;
    struct gpu_node_load *node = &tally->queues->nodes.items[number];
    node->is_hardware_scheduled |= packet->is_hardware_scheduled;
    node->resubmitted += packet->is_resubmitted;
    if (packet->type == GPU_DMA_PREEMPTION) {
        node->of_type[GPU_DMA_PREEMPTION].packets++;
    } else if (packet->end == GPU_DMA_VOID) {
        node->refused +=
            packet->queue_packet == 0 ||
            gpu_queue_packet(&tally->trace->gpu_packets, packet->queue_packet).has_failed;
    } else if (packet->end == GPU_DMA_UNFINISHED) {
        node->unfinished++;
        owner_of(tally, number, process)->unfinished++;
    } else if (spread_of(tally, &node->spread)) {
        queue_depth_add(&node->spread->depth, tally->queues->range, stay);
    }
}

static void add_queued(struct tally *tally, struct gpu_queue_load *load,
                       const struct gpu_queue_packet *packet)
{
    struct span stay = gpu_queued_span(packet);
    load->timed_out += packet->has_timed_out;
    if (packet->type == GPU_QUEUE_WAIT) {
        load->waits++;
        load->wait_time += span_length(span_overlap(stay, tally->queues->range));
    } else if (packet->type == GPU_QUEUE_SIGNAL) {
        load->signals++;
    } else {
        load->packets++;
        load->presents += packet->is_present;
        load->unfinished += packet->completed == GPU_NO_TIME;
        if (packet->completed == GPU_NO_TIME || packet->has_failed ||
            !spread_of(tally, &load->spread))
            return;
        histogram_add(&load->spread->delays, (uint64_t)span_length(stay));
        queue_depth_add(&load->spread->depth, tally->queues->range, stay);
    }
}

// Every render packet of the classic scheduler becomes a DMA packet.
static void look_for_execution(struct tally *tally, const struct gpu_queue_packet *packet)
{
    const struct gpu_context *context = &tally->trace->gpu_devices.contexts.items[packet->context];
    if (packet->started != GPU_NO_TIME || packet->type != GPU_QUEUE_RENDER ||
        packet->completed == GPU_NO_TIME || context->parent != 0 ||
        (!context->is_described && tally->trace->gpu_packets.has_hardware_events))
        return;
    struct span stay = gpu_queued_span(packet), measured = tally->queues->measured;
    if (stay.from >= measured.from && stay.to <= measured.to)
        coverage_add(&tally->queues->nodes.items[context->node].unseen, (struct coverage){1, stay});
}

static void add_packets(struct tally *tally)
{
    struct gpu_packets *packets = &tally->trace->gpu_packets;
    for (uint32_t number = 1; number <= packets->dma.count; number++) {
        struct gpu_dma_packet packet = gpu_dma_packet(packets, number);
        add_dma_packet(tally, &packet);
    }
    for (uint64_t row = 0; row < packets->queued.count; row++) {
        const struct gpu_queue_packet *packet = spill_read(&packets->queued, row);
        uint32_t process = tally->trace->gpu_devices.contexts.items[packet->context].process;
        if (!tally->takes_process[process] || !takes_thread(tally, packet->thread) ||
            !takes_span(tally, gpu_queued_span(packet)))
            continue;
        look_for_execution(tally, packet);
        add_queued(tally, &tally->queues->processes.items[process], packet);
        add_queued(tally, &tally->queues->contexts.items[packet->context], packet);
    }
}

static int busiest_first(const void *left_item, const void *right_item)
{
    const struct gpu_owner_load *left = left_item, *right = right_item;
    return COMPARE(right->work.busy, left->work.busy)
               ?: COMPARE(left->node, right->node) ?: COMPARE(left->process, right->process);
}

void gpu_queues_run(struct gpu_queues *queues, struct gpu_executions *executions,
                    struct analysis *analysis)
{
    struct trace *trace = analysis->trace;
    *queues = (struct gpu_queues){0};
    if (trace->facts.coverage[DATA_GPU].events == 0)
        return;
    gpu_silence_judge(&queues->silence, executions);
    queues->range = span_overlap(analysis->range, queues->silence.recorded);
    queues->measured = span_overlap(queues->range, queues->silence.heard);

    size_t process_count = trace->tasks.processes.count;
    VECTOR_PAD_TO(&queues->nodes, trace->gpu_devices.nodes.count);
    VECTOR_PAD_TO(&queues->contexts, trace->gpu_devices.contexts.count);
    VECTOR_PAD_TO(&queues->processes, process_count);
    AUTO_FREE bool *takes_process = NEW_ARRAY(bool, process_count);
    for (size_t i = 0; i < process_count; i++) {
        const struct process *process = &trace->tasks.processes.items[i];
        takes_process[i] = trace_filter_takes_process(analysis->filter, process->pid,
                                                      trace_process_name(trace, process));
    }
    struct tally tally = {queues, executions, analysis, trace, .takes_process = takes_process};
    tally.watched = span_overlap(queues->measured, trace->facts.coverage[DATA_GPU].span);
    add_stalls(&tally);
    add_executions(&tally);
    add_packets(&tally);
    map_deinit(&tally.owner_places);
    VECTOR_SORT(&queues->owners, busiest_first);
}

static void free_spread(struct gpu_spread *spread)
{
    if (spread)
        queue_depth_deinit(&spread->depth);
    free(spread);
}

void gpu_queues_deinit(struct gpu_queues *queues)
{
    VECTOR_FOR (node, &queues->nodes)
        free_spread(node->spread);
    VECTOR_FOR (load, &queues->contexts)
        free_spread(load->spread);
    VECTOR_FOR (load, &queues->processes)
        free_spread(load->spread);
    VECTOR_FREE(&queues->nodes);
    VECTOR_FREE(&queues->contexts);
    VECTOR_FREE(&queues->processes);
    VECTOR_FREE(&queues->owners);
    gpu_silence_deinit(&queues->silence);
}
