#include "trace/gpu/paging.h"

#include "base/deadline.h"
#include "base/search.h"

#define PAGE_SHIFT 8
#define RESIDENT_PAGES 256

#define MOST_STEPS 4096 // From a wait: to the work behind it, and over the paging before it.
#define PROMPT_HAND_OVER MILLISECOND // Work that reaches its node later waited for something else.

void gpu_paging_deinit(struct gpu_paging *paging)
{
    if (paging->packets.record_size != 0)
        spill_deinit(&paging->packets);
    span_index_deinit(&paging->index);
    VECTOR_FREE(&paging->of_waiter);
    VECTOR_FREE(&paging->longest);
}

static const struct gpu_paging_packet *packet_at(struct gpu_paging *paging, uint64_t row)
{
    return spill_read(&paging->packets, row);
}

static uint64_t first_to_end_after(struct gpu_paging *paging, int64_t time)
{
    return SEARCH_FIRST(row, paging->packets.count, packet_at(paging, row)->span.to > time);
}

static void add_waiter(struct gpu_paging *paging, uint64_t row, struct gpu_waiter waiter)
{
    struct gpu_paging_packet *packet = spill_change(&paging->packets, row);
    uint32_t place = 0;
    while (place < packet->waiter_count && packet->waiters[place].process != waiter.process)
        place++;
    if (place == packet->waiter_count && place < GPU_MOST_WAITERS)
        packet->waiter_count++;
    if (place < packet->waiter_count && waiter.tie > packet->waiters[place].tie)
        packet->waiters[place] = waiter;
}

static void add_packet(struct gpu_paging *paging, struct gpu_cargo *cargo,
                       const struct gpu_execution *execution)
{
    struct gpu_paging_packet packet = {.span = execution->span,
                                       .node = execution->node,
                                       .context = execution->context,
                                       .queue_packet = execution->queue_packet};
    if (execution->end != GPU_DMA_PREEMPTED)
        packet.last_operation = gpu_load_of(cargo, packet.queue_packet).last_operation;
    for (uint32_t number = packet.last_operation; number != 0;) {
        struct gpu_operation operation = gpu_operation(cargo, number);
        packet.bytes[operation.kind] += operation.bytes;
        number = operation.earlier;
    }
    *(struct gpu_paging_packet *)spill_append(&paging->packets) = packet;
    span_index_add(&paging->index, packet.span);
}

/** Ties work to the paging packets, from `first_row` on, that its node ran since other work. */
static void tie_by_order(struct gpu_paging *paging, struct trace *trace, uint64_t first_row,
                         const struct gpu_execution *work)
{
    struct gpu_waiter waiter = {work->submitted, work->process, work->queue_packet, GPU_TIE_ORDER};
    if (work->queue_packet != 0)
        waiter.since = gpu_queue_packet(&trace->gpu_packets, work->queue_packet).submitted;
    bool is_last = true;
    for (uint64_t row = paging->packets.count; row-- > first_row;) {
        const struct gpu_paging_packet *packet = packet_at(paging, row);
        if (packet->span.to <= waiter.since)
            break;
        if (packet->node != work->node || packet->span.to > work->span.from)
            continue;
        if (is_last && work->span.from - packet->span.to > PROMPT_HAND_OVER)
            break;
        is_last = false;
        add_waiter(paging, row, waiter);
    }
}

static void find_packets(struct gpu_paging *paging, struct gpu_executions *executions)
{
    struct trace *trace = executions->trace;
    // For each node, one more than the first row that no work has followed.
    AUTO_FREE uint64_t *open = NEW_ARRAY(uint64_t, trace->gpu_devices.nodes.count);
    for (uint64_t row = 0; row < executions->rows.count; row++) {
        struct gpu_execution execution = gpu_execution_at(executions, row);
        uint64_t *first = &open[execution.node];
        if (execution.type == GPU_DMA_PAGING) {
            add_packet(paging, &trace->gpu_memory.cargo, &execution);
            *first = *first ?: paging->packets.count;
        } else if (*first != 0 && execution.node != 0) {
            tie_by_order(paging, trace, *first - 1, &execution);
            *first = 0;
        }
    }
    span_index_finish(&paging->index);
}

/** The first work that was queued behind a wait before `end`, or 0. */
static uint32_t work_behind(struct gpu_packets *packets, uint32_t wait, int64_t end)
{
    uint32_t context = gpu_queue_packet(packets, wait).context;
    uint64_t last = MIN(packets->queued.count, (uint64_t)wait + MOST_STEPS);
    for (uint64_t number = (uint64_t)wait + 1; number <= last; number++) {
        struct gpu_queue_packet packet = gpu_queue_packet(packets, (uint32_t)number);
        if (packet.submitted >= end)
            break;
        if (packet.context == context && !gpu_queued_is_fence(&packet))
            return (uint32_t)number;
    }
    return 0;
}

static void tie_by_fence(struct gpu_paging *paging, struct trace *trace, struct gpu_fence_use use)
{
    struct gpu_packets *packets = &trace->gpu_packets;
    struct gpu_queue_packet signal = gpu_queue_packet(packets, use.signal);
    int64_t end = signal.completed == GPU_NO_TIME ? INT64_MAX : signal.completed;
    struct gpu_waiter waiter = {.queue_packet = work_behind(packets, use.packet, end),
                                .tie = GPU_TIE_FENCE};
    if (waiter.queue_packet == 0)
        return;
    struct gpu_queue_packet work = gpu_queue_packet(packets, waiter.queue_packet);
    waiter.since = work.submitted;
    waiter.process = trace->gpu_devices.contexts.items[work.context].process;
    if (work.started != GPU_NO_TIME)
        end = MIN(end, work.started);
    uint64_t first = first_to_end_after(paging, waiter.since);
    for (uint64_t row = first; row < MIN(paging->packets.count, first + MOST_STEPS); row++) {
        const struct gpu_paging_packet *packet = packet_at(paging, row);
        if (packet->span.to > end)
            break;
        if (packet->context == signal.context && packet->queue_packet < use.signal)
            add_waiter(paging, row, waiter);
    }
}

static void add_to_sum(struct gpu_paging_sum *sum, const struct gpu_paging_packet *packet,
                       struct span span, uint32_t process)
{
    struct span part = span_overlap(packet->span, span);
    sum->packets++;
    sum->time += span_length(part);
    for (int kind = 0; kind < GPU_OPERATION_KIND_COUNT; kind++)
        sum->bytes[kind] += packet->bytes[kind];
    if (sum->packets == 1 || span_length(packet->span) > span_length(sum->longest))
        sum->longest = packet->span;
    for (uint32_t i = 0; i < packet->waiter_count; i++) {
        const struct gpu_waiter *waiter = &packet->waiters[i];
        int64_t held = span_length(span_overlap(part, (struct span){waiter->since, part.to}));
        if (waiter->process == process && held > 0) {
            sum->held += held;
            sum->tie = MIN(sum->tie ?: waiter->tie, waiter->tie);
        }
    }
}

struct gpu_paging_sum gpu_paging_between(struct gpu_paging *paging, struct span span,
                                         uint32_t process)
{
    struct gpu_paging_sum sum = {0};
    SPAN_INDEX_FOR (row, &paging->index, span) {
        const struct gpu_paging_packet *packet = packet_at(paging, row);
        if (span_touches(packet->span, span))
            add_to_sum(&sum, packet, span, process);
    }
    return sum;
}

static bool concerns(struct gpu_memory *memory, const struct gpu_paging_packet *packet,
                     const bool *takes_process)
{
    for (uint32_t i = 0; i < packet->waiter_count; i++) {
        if (takes_process[packet->waiters[i].process])
            return true;
    }
    for (uint32_t number = packet->last_operation; number != 0;) {
        struct gpu_operation operation = gpu_operation(&memory->cargo, number);
        if (takes_process[gpu_allocation(memory, operation.allocation).process])
            return true;
        number = operation.earlier;
    }
    return false;
}

static void rank(struct gpu_paging *paging, const struct gpu_paging_packet *packet)
{
    size_t place =
        SEARCH_FIRST(i, paging->longest.count,
                     span_length(paging->longest.items[i].span) < span_length(packet->span));
    VECTOR_INSERT_WITHIN(&paging->longest, place, *packet, GPU_LONGEST_PAGING);
}

static void add_up(struct gpu_paging *paging, struct analysis *analysis, const bool *takes_process)
{
    struct span range = {analysis->filter->from, analysis->filter->to};
    VECTOR_PAD_TO(&paging->of_waiter, analysis->trace->tasks.processes.count);
    SPAN_INDEX_FOR (row, &paging->index, range) {
        const struct gpu_paging_packet *packet = packet_at(paging, row);
        if (!span_touches(packet->span, range) ||
            (analysis->filter->processes.count + analysis->filter->tids.count > 0 &&
             !concerns(&analysis->trace->gpu_memory, packet, takes_process)))
            continue;
        add_to_sum(&paging->all, packet, range, GPU_ANY);
        for (uint32_t i = 0; i < packet->waiter_count; i++) {
            uint32_t process = packet->waiters[i].process;
            if (takes_process[process])
                add_to_sum(&paging->of_waiter.items[process], packet, range, process);
        }
        rank(paging, packet);
    }
}

enum status gpu_paging_run(struct analysis *analysis, struct gpu_executions *executions,
                           const bool *takes_process, struct error *err, struct gpu_paging *paging)
{
    struct gpu_memory *memory = &analysis->trace->gpu_memory;
    spill_init(&paging->packets, sizeof(struct gpu_paging_packet), PAGE_SHIFT, RESIDENT_PAGES);
    if (executions->rows.count == 0)
        return STATUS_OK;
    paging->has_operations = memory->cargo.operations.count > 0;
    find_packets(paging, executions);
    for (uint64_t row = 0; row < memory->fences.waits.count; row++) {
        const struct gpu_fence_use *wait = spill_read(&memory->fences.waits, row);
        if (wait->signal != 0)
            tie_by_fence(paging, analysis->trace, *wait);
    }
    add_up(paging, analysis, takes_process);
    return spill_check(&paging->packets, err);
}
