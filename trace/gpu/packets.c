#include "trace/gpu/packets.h"

#include "base/deadline.h"

// About 13 MiB of each kind of packet stay in memory.
#define PAGE_SHIFT 12
#define PAGES 64

// Completions are logged in batches, so a wait that ends this close to a packet's end says nothing.
// It is also how far apart two logs may time one event.
#define BATCH_TIME (MILLISECOND / 10)

// More packets than this with one progress fence have lost their completions.
#define MOST_ALIKE 16

void gpu_packets_init(struct gpu_packets *packets)
{
    *packets = (struct gpu_packets){0};
    spill_init(&packets->queued, sizeof(struct gpu_queue_packet), PAGE_SHIFT, PAGES);
    spill_init(&packets->dma, sizeof(struct gpu_dma_packet), PAGE_SHIFT, PAGES);
    spill_init(&packets->completions, sizeof(uint32_t), PAGE_SHIFT + 2, PAGES);
}

void gpu_packets_deinit(struct gpu_packets *packets)
{
    spill_deinit(&packets->queued);
    spill_deinit(&packets->dma);
    spill_deinit(&packets->completions);
    VECTOR_FREE(&packets->loggers);
    map_deinit(&packets->queued_of_sequence);
    map_deinit(&packets->queued_of_fence);
    map_deinit(&packets->dma_of_id);
    VECTOR_FREE(&packets->flights);
}

enum status gpu_packets_check(const struct gpu_packets *packets, struct error *err)
{
    if (MAX(packets->queued.count, packets->dma.count) > INT32_MAX)
        return FAIL(err, STATUS_OVER_LIMIT, "the trace has over two billion GPU packets");
    TRY(spill_check(&packets->queued, err));
    TRY(spill_check(&packets->dma, err));
    return spill_check(&packets->completions, err);
}

static uint64_t key_of(uint32_t context, uint64_t id)
{
    return id ^ map_mix(context);
}

static struct gpu_flight *flight_of(struct gpu_packets *packets, uint32_t context)
{
    VECTOR_PAD_TO(&packets->flights, (size_t)context + 1);
    return &packets->flights.items[context];
}

static struct gpu_queue_packet *change_queued(struct gpu_packets *packets, uint32_t number)
{
    return spill_change(&packets->queued, number - 1);
}

static struct gpu_dma_packet *change_dma(struct gpu_packets *packets, uint32_t number)
{
    return spill_change(&packets->dma, number - 1);
}

static uint32_t add_dma(struct gpu_packets *packets, const struct gpu_dma_packet *packet)
{
    *(struct gpu_dma_packet *)spill_append(&packets->dma) = *packet;
    return (uint32_t)packets->dma.count;
}

bool gpu_packets_have_left(struct gpu_packets *packets, uint32_t context)
{
    const struct gpu_flight *flight = flight_of(packets, context);
    return flight->newest_done == flight->newest_queued;
}

static bool repeats_queued(struct gpu_packets *packets, uint32_t number,
                           const struct gpu_queue_packet *packet)
{
    if (number == 0)
        return false;
    const struct gpu_queue_packet *earlier = spill_read(&packets->queued, number - 1);
    return earlier->sequence == packet->sequence && earlier->type == packet->type &&
           packet->submitted - earlier->submitted < BATCH_TIME;
}

void gpu_packets_queue(struct gpu_packets *packets, struct gpu_queue_packet packet)
{
    struct gpu_flight *flight = flight_of(packets, packet.context);
    uint64_t key = map_pair(packet.context, packet.sequence);
    if (map_get(&packets->queued_of_sequence, key) != 0 ||
        repeats_queued(packets, flight->newest_done, &packet))
        return;
    packet.started = packet.completed = GPU_NO_TIME;
    *(struct gpu_queue_packet *)spill_append(&packets->queued) = packet;
    flight->newest_queued = (uint32_t)packets->queued.count;
    map_put(&packets->queued_of_sequence, key, flight->newest_queued);
    if (packet.fence != 0)
        map_put(&packets->queued_of_fence, key_of(packet.context, packet.fence),
                flight->newest_queued);
}

static void describe_by_queued(struct gpu_packets *packets, struct gpu_dma_packet *packet)
{
    if (packet->queue_packet == 0)
        return;
    struct gpu_queue_packet *queued = change_queued(packets, packet->queue_packet);
    queued->has_failed = packet->end == GPU_DMA_VOID;
    packet->is_resubmitted = queued->was_preempted;
    if (gpu_queued_is_fence(queued) && packet->is_hardware_scheduled)
        packet->end = GPU_DMA_VOID;
    if (packet->type == GPU_DMA_STANDARD && queued->type == GPU_QUEUE_PAGING)
        packet->type = GPU_DMA_PAGING;
    if (packet->type == GPU_DMA_STANDARD && queued->is_present)
        packet->type = GPU_DMA_PRESENT;
}

static void end_dma(struct gpu_packets *packets, uint32_t number, int64_t time, uint8_t end)
{
    struct gpu_dma_packet *packet = change_dma(packets, number);
    packet->completed = time;
    if (packet->end == GPU_DMA_VOID)
        return;
    packet->end = end;
    struct gpu_flight *flight = flight_of(packets, packet->context);
    flight->newest_completed = number;
    if (packet->is_hardware_scheduled && flight->wait != 0 && flight->wait < packet->queue_packet &&
        time - flight->wait_ended > BATCH_TIME)
        packet->ready = MAX(packet->ready, flight->wait_ended);
    if (packet->queue_packet != 0)
        change_queued(packets, packet->queue_packet)->was_preempted = end == GPU_DMA_PREEMPTED;
    *(uint32_t *)spill_append(&packets->completions) = number;
}

static void stand_in(struct gpu_packets *packets, uint32_t number)
{
    struct gpu_queue_packet queued = gpu_queue_packet(packets, number);
    if (queued.type != GPU_QUEUE_RENDER && queued.type != GPU_QUEUE_PAGING)
        return;
    struct gpu_dma_packet packet = {
        .submitted = queued.submitted,
        .ready = queued.submitted,
        .context = queued.context,
        .queue_packet = number,
        .is_hardware_scheduled = true,
    };
    describe_by_queued(packets, &packet);
    end_dma(packets, add_dma(packets, &packet), queued.completed, GPU_DMA_COMPLETED);
    coverage_add(&packets->dma_events, (struct coverage){2, {queued.submitted, queued.completed}});
}

void gpu_packets_dequeue(struct gpu_packets *packets, uint32_t context, uint32_t sequence,
                         int64_t time, bool has_timed_out, bool is_hardware_queue)
{
    uint32_t number = map_get(&packets->queued_of_sequence, map_pair(context, sequence));
    if (number == 0)
        return;
    map_remove(&packets->queued_of_sequence, map_pair(context, sequence));
    struct gpu_queue_packet *packet = change_queued(packets, number);
    packet->completed = time;
    packet->has_timed_out = has_timed_out;
    uint64_t fence = key_of(context, packet->fence);
    if (packet->fence != 0 && map_get(&packets->queued_of_fence, fence) == number)
        map_remove(&packets->queued_of_fence, fence);

    struct gpu_flight *flight = flight_of(packets, context);
    flight->newest_done = MAX(flight->newest_done, number);
    if (packet->type == GPU_QUEUE_WAIT) {
        flight->wait = number;
        flight->wait_ended = time;
    }
    if (is_hardware_queue && !packets->has_hardware_events)
        stand_in(packets, number);
}

// The oldest packet in flight with this context and id. One that was overtaken is not in flight.
static uint32_t first_alike(struct gpu_packets *packets, const struct gpu_dma_packet *packet)
{
    uint32_t number = map_get(&packets->dma_of_id, key_of(packet->context, packet->id));
    uint32_t overtaker = flight_of(packets, packet->context)->newest_completed;
    while (number != 0 && number < overtaker) {
        uint32_t next = gpu_dma_packet(packets, number).next_alike;
        if (next == 0)
            break;
        number = next;
    }
    return number;
}

// The context's last completed packet if it has this id, or NULL.
static const struct gpu_dma_packet *just_completed(struct gpu_packets *packets,
                                                   const struct gpu_dma_packet *packet)
{
    uint32_t number = flight_of(packets, packet->context)->newest_completed;
    const struct gpu_dma_packet *last = number ? spill_read(&packets->dma, number - 1) : NULL;
    return last && last->id == packet->id ? last : NULL;
}

static bool is_submitted_with(const struct gpu_dma_packet *earlier,
                              const struct gpu_dma_packet *packet)
{
    return earlier && earlier->submitted > packet->submitted - BATCH_TIME;
}

// Two fence timelines can share a hardware-scheduled queue, so a fence may be in flight twice.
// Returns false for a duplicate.
static bool line_up(struct gpu_packets *packets, const struct gpu_dma_packet *packet,
                    uint32_t number)
{
    uint32_t alike = first_alike(packets, packet);
    for (unsigned count = 0; alike != 0 && count < MOST_ALIKE; count++) {
        struct gpu_dma_packet *earlier = change_dma(packets, alike);
        if (!packet->is_hardware_scheduled || is_submitted_with(earlier, packet))
            return false;
        if (earlier->next_alike == 0) {
            earlier->next_alike = number;
            return true;
        }
        alike = earlier->next_alike;
    }
    map_put(&packets->dma_of_id, key_of(packet->context, packet->id), number);
    return true;
}

static void note_dma_event(struct gpu_packets *packets, const struct gpu_dma_packet *packet,
                           int64_t time)
{
    coverage_add(&packets->dma_events, (struct coverage){1, {time, time}});
    packets->has_hardware_events |= packet->is_hardware_scheduled;
}

void gpu_packets_submit(struct gpu_packets *packets, struct gpu_dma_packet packet, uint32_t queue,
                        uint32_t sequence)
{
    note_dma_event(packets, &packet, packet.submitted);
    if (is_submitted_with(just_completed(packets, &packet), &packet) ||
        !line_up(packets, &packet, (uint32_t)packets->dma.count + 1))
        return;
    packet.ready = packet.submitted;
    packet.completed = GPU_NO_TIME;
    if (packet.is_hardware_scheduled)
        packet.queue_packet = map_get(&packets->queued_of_fence, key_of(queue, packet.id));
    else if (packet.type != GPU_DMA_PREEMPTION)
        packet.queue_packet = map_get(&packets->queued_of_sequence, map_pair(queue, sequence));
    describe_by_queued(packets, &packet);
    add_dma(packets, &packet);
}

void gpu_packets_complete(struct gpu_packets *packets, struct gpu_dma_packet ending,
                          bool is_afterthought)
{
    note_dma_event(packets, &ending, ending.completed);
    ending.submitted = ending.ready = GPU_NO_TIME;
    uint32_t number = first_alike(packets, &ending);
    if (number == 0 && is_afterthought)
        return;
    const struct gpu_dma_packet *last = just_completed(packets, &ending);
    if (last && (number == 0 || last->completed == ending.completed))
        return;
    uint64_t key = key_of(ending.context, ending.id);
    uint32_t next = number ? gpu_dma_packet(packets, number).next_alike : 0;
    if (next != 0)
        map_put(&packets->dma_of_id, key, next);
    else if (number != 0)
        map_remove(&packets->dma_of_id, key);
    end_dma(packets, number ?: add_dma(packets, &ending), ending.completed, ending.end);
}
