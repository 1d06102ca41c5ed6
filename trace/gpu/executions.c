#include "trace/gpu/executions.h"

#include "base/text.h"

#define PAGE_SHIFT 12
#define PAGES 64

/** Packets that run in order: those of a node, or of a hardware-scheduled queue. */
struct lane {
    int64_t free_from;
    VECTOR(uint32_t) unfinished; // In order. Those before `passed` have been overtaken.
    size_t passed;
};

struct replay {
    struct gpu_executions *executions;
    struct gpu_packets *packets;
    const struct gpu_devices *devices;
    struct lane *lanes; // Of the nodes, and then of the contexts.
    uint32_t surveyed;  // The last packet that was looked at for being unfinished.
};

static struct lane *lane_of(const struct replay *replay, const struct gpu_dma_packet *packet)
{
    const struct gpu_devices *devices = replay->devices;
    return &replay->lanes[packet->is_hardware_scheduled
                              ? devices->nodes.count + packet->context
                              : devices->contexts.items[packet->context].node];
}

static void survey_up_to(struct replay *replay, uint32_t number)
{
    while (replay->surveyed < number) {
        const struct gpu_dma_packet *packet = spill_read(&replay->packets->dma, replay->surveyed++);
        if (packet->end == GPU_DMA_UNFINISHED && gpu_dma_is_work(packet)) {
            struct lane *lane = lane_of(replay, packet);
            VECTOR_PUSH(&lane->unfinished, replay->surveyed);
        }
    }
}

static bool has_unfinished_before(const struct lane *lane, uint32_t number)
{
    return lane->passed < lane->unfinished.count && lane->unfinished.items[lane->passed] < number;
}

static int64_t time_left_queue(struct replay *replay, const struct gpu_dma_packet *packet)
{
    return packet->queue_packet ? gpu_queue_packet(replay->packets, packet->queue_packet).completed
                                : GPU_NO_TIME;
}

static void add_stall(struct replay *replay, const struct lane *lane, int64_t until)
{
    struct gpu_dma_packet packet =
        gpu_dma_packet(replay->packets, lane->unfinished.items[lane->passed]);
    struct span span = {MAX(packet.ready, lane->free_from), until};
    if (span.to < span.from + GPU_HANG_TIME)
        return;
    int64_t left = time_left_queue(replay, &packet);
    VECTOR_PUSH(&replay->executions->stalls,
                (struct gpu_stall){
                    .span = span,
                    .node = replay->devices->contexts.items[packet.context].node,
                    .process = gpu_dma_owner(replay->executions->trace, &packet),
                    .queue_packet = packet.queue_packet,
                    .is_overtaken = until != INT64_MAX,
                    .has_left_queue = left != GPU_NO_TIME && left < span.from + GPU_HANG_TIME / 2,
                });
}

// An overtaken packet's completion was lost, but its queue packet may tell when it was over.
// Returns whether that is so for the last of them.
static bool overtake(struct replay *replay, struct lane *lane, uint32_t number, int64_t time)
{
    bool is_bounded = true;
    while (has_unfinished_before(lane, number)) {
        struct gpu_dma_packet lost =
            gpu_dma_packet(replay->packets, lane->unfinished.items[lane->passed++]);
        int64_t left = time_left_queue(replay, &lost);
        is_bounded = left != GPU_NO_TIME && left < time;
        if (is_bounded)
            lane->free_from = MAX(lane->free_from, left);
    }
    return is_bounded;
}

uint32_t gpu_dma_owner(struct trace *trace, const struct gpu_dma_packet *packet)
{
    const struct gpu_context *contexts = trace->gpu_devices.contexts.items;
    uint32_t process = contexts[packet->context].process;
    if (process != UNKNOWN_PROCESS || packet->queue_packet == 0)
        return process;
    return contexts[gpu_queue_packet(&trace->gpu_packets, packet->queue_packet).context].process;
}

static void add_execution(struct replay *replay, const struct gpu_dma_packet *packet, int64_t start,
                          bool is_bounded)
{
    struct gpu_execution row = {
        .span = {MIN(start, packet->completed), packet->completed},
        .submitted = packet->submitted,
        .node = replay->devices->contexts.items[packet->context].node,
        .context = packet->context,
        .process = gpu_dma_owner(replay->executions->trace, packet),
        .queue_packet = packet->queue_packet,
        .type = packet->type,
        .end = packet->end,
        .is_hardware_scheduled = packet->is_hardware_scheduled,
        .is_upper_bound = packet->is_hardware_scheduled || !is_bounded,
    };
    *(struct gpu_execution *)spill_append(&replay->executions->rows) = row;
    span_index_add(&replay->executions->row_index, row.span);
    if (row.queue_packet == 0)
        return;
    struct gpu_queue_packet *queued = spill_change(&replay->packets->queued, row.queue_packet - 1);
    queued->executed += span_length(row.span);
    if (queued->started == GPU_NO_TIME)
        queued->started = row.span.from;
}

static void complete(struct replay *replay, uint32_t number)
{
    survey_up_to(replay, number);
    struct gpu_dma_packet packet = gpu_dma_packet(replay->packets, number);
    if (!gpu_dma_is_work(&packet))
        return;
    struct lane *lane = lane_of(replay, &packet);
    if (has_unfinished_before(lane, number))
        add_stall(replay, lane, packet.submitted);
    bool is_bounded = overtake(replay, lane, number, packet.completed);
    if (packet.submitted != GPU_NO_TIME)
        add_execution(replay, &packet, MAX(packet.ready, lane->free_from), is_bounded);
    lane->free_from = packet.completed;
}

static void index_queued(struct gpu_executions *executions)
{
    struct spill *queued = &executions->trace->gpu_packets.queued;
    for (uint64_t row = 0; row < queued->count; row++)
        span_index_add(&executions->queued_index, gpu_queued_span(spill_read(queued, row)));
    span_index_finish(&executions->queued_index);
}

void gpu_executions_find(struct gpu_executions *executions, struct trace *trace)
{
    *executions = (struct gpu_executions){.trace = trace};
    spill_init(&executions->rows, sizeof(struct gpu_execution), PAGE_SHIFT, PAGES);
    size_t lane_count = trace->gpu_devices.nodes.count + trace->gpu_devices.contexts.count;
    AUTO_FREE struct lane *lanes = NEW_ARRAY(struct lane, lane_count);
    struct replay replay = {executions, &trace->gpu_packets, &trace->gpu_devices, .lanes = lanes};
    struct spill *completions = &trace->gpu_packets.completions;
    for (uint64_t row = 0; row < completions->count; row++) {
        uint32_t number = *(const uint32_t *)spill_read(completions, row);
        if (number != 0) // It is 0 only if the scratch file failed.
            complete(&replay, number);
    }
    survey_up_to(&replay, (uint32_t)trace->gpu_packets.dma.count);
    for (size_t i = 0; i < lane_count; i++) {
        if (has_unfinished_before(&lanes[i], UINT32_MAX))
            add_stall(&replay, &lanes[i], INT64_MAX);
        VECTOR_FREE(&lanes[i].unfinished);
    }
    span_index_finish(&executions->row_index);
    index_queued(executions);
}

void gpu_executions_deinit(struct gpu_executions *executions)
{
    if (!executions->trace)
        return;
    spill_deinit(&executions->rows);
    VECTOR_FREE(&executions->stalls);
    span_index_deinit(&executions->row_index);
    span_index_deinit(&executions->queued_index);
}

void gpu_executions_in(struct gpu_executions *executions, struct span span,
                       gpu_execution_list *list)
{
    list->count = 0;
    SPAN_INDEX_FOR (row, &executions->row_index, span) {
        const struct gpu_execution *execution = spill_read(&executions->rows, row);
        if (span_touches(execution->span, span))
            VECTOR_PUSH(list, *execution);
    }
}

void gpu_queued_in(struct gpu_executions *executions, struct span span, uint32_t process,
                   uint32_t context, gpu_queued_list *list)
{
    list->count = 0;
    SPAN_INDEX_FOR (row, &executions->queued_index, span) {
        struct trace *trace = executions->trace;
        const struct gpu_queue_packet *packet = spill_read(&trace->gpu_packets.queued, row);
        uint32_t owner = trace->gpu_devices.contexts.items[packet->context].process;
        if (span_touches(gpu_queued_span(packet), span) &&
            (process == GPU_ANY || process == owner) &&
            (context == GPU_ANY || context == packet->context))
            VECTOR_PUSH(list, (struct gpu_queued){(uint32_t)row + 1, owner, *packet});
    }
}

bool gpu_is_compositor(const struct trace *trace, uint32_t process)
{
    return text_equal_any_case(trace_process_name(trace, &trace->tasks.processes.items[process]),
                               "dwm.exe");
}
