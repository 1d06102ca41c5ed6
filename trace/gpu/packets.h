// The packets that carry work to a GPU. A process puts a queue packet in its context's queue. The
// scheduler hands it to a node as a DMA packet, and again after each preemption.
//
// A packet's number is one more than its row, and 0 is none. Feed the events in time order.
#pragma once

#include "base/spill.h"
#include "trace/coverage.h"
#include "trace/gpu/devices.h"

/** The time of what the trace does not show. */
#define GPU_NO_TIME INT64_MIN

/** As the graphics kernel numbers them. */
enum gpu_queue_type {
    GPU_QUEUE_RENDER,
    GPU_QUEUE_DEFERRED,
    GPU_QUEUE_SYSTEM,
    GPU_QUEUE_FLIP,
    GPU_QUEUE_WAIT, // For a fence, which is not work.
    GPU_QUEUE_SIGNAL,
    GPU_QUEUE_DEVICE,
    GPU_QUEUE_SOFTWARE,
    GPU_QUEUE_PAGING,
    GPU_QUEUE_OTHER,
};

struct gpu_queue_packet {
    int64_t submitted;
    int64_t started;     // When a node began to execute it. gpu_executions_find() fills this in.
    int64_t executed;    // For how long, without the time for which it was preempted. Likewise.
    int64_t completed;   // When it left the queue.
    uint64_t dma_buffer; // The handle by which other events refer to it, or 0.
    uint64_t fence;      // The progress fence that a hardware-scheduled queue reaches with it.
    uint32_t context;
    uint32_t thread; // That submitted it, or 0.
    uint32_t sequence;
    uint8_t type; // An enum gpu_queue_type.
    bool is_present;
    bool has_timed_out;
    bool has_failed;    // The driver refused it, so it never ran.
    bool was_preempted; // Its last DMA packet was.
};

enum gpu_dma_type {
    GPU_DMA_STANDARD,
    GPU_DMA_PRESENT,
    GPU_DMA_PAGING,
    GPU_DMA_PREEMPTION, // A request to the node, which is not work.
    GPU_DMA_TYPE_COUNT,
};

enum gpu_dma_end {
    GPU_DMA_UNFINISHED,
    GPU_DMA_COMPLETED,
    GPU_DMA_PREEMPTED,
    GPU_DMA_FAULTED,
    GPU_DMA_VOID, // It never ran: the driver refused it, or it only waits for a fence.
};

struct gpu_dma_packet {
    int64_t submitted, completed; // A packet that is older than the trace has only the second.
    int64_t ready;                // Its submission, or the end of a fence wait ahead of it.
    uint64_t id;                  // Its submission id or progress fence.
    uint32_t context;
    uint32_t queue_packet;
    uint32_t next_alike; // The next packet with its context and id, while both are in flight.
    uint8_t type;        // An enum gpu_dma_type.
    uint8_t end;         // An enum gpu_dma_end.
    bool is_hardware_scheduled;
    bool is_resubmitted;
};

/** Where the packets of one context stand while the trace is read. */
struct gpu_flight {
    uint32_t newest_queued, newest_done; // Queue packets.
    uint32_t wait;                       // The last fence wait that ended,
    int64_t wait_ended;                  // and when.
    uint32_t newest_completed;           // A DMA packet.
};

/** What one processor logged of the packets. */
struct gpu_logger {
    uint64_t events;
    int64_t last;
};

struct gpu_packets {
    struct spill queued;      // Of gpu_queue_packet, in order of submission.
    struct spill dma;         // Of gpu_dma_packet, in order of their first events.
    struct spill completions; // The uint32_t numbers of DMA packets, in order of completion.
    struct coverage dma_events;
    bool has_hardware_events; // Of hardware-scheduled DMA packets.
    bool lacks_endings;       // The events do not say which packets were preempted or faulted.
    VECTOR(struct gpu_logger) loggers;

    // The packets in flight, by context and sequence, progress fence or id.
    struct map queued_of_sequence, queued_of_fence, dma_of_id;
    VECTOR(struct gpu_flight) flights;
};

void gpu_packets_init(struct gpu_packets *packets);
void gpu_packets_deinit(struct gpu_packets *packets);
MUST_USE enum status gpu_packets_check(const struct gpu_packets *packets, struct error *err);

/** These four drop an event that repeats an earlier one. */
void gpu_packets_queue(struct gpu_packets *packets, struct gpu_queue_packet packet);

/** `is_hardware_queue`: if the trace has no DMA packets of such queues, this one stands in. */
void gpu_packets_dequeue(struct gpu_packets *packets, uint32_t context, uint32_t sequence,
                         int64_t time, bool has_timed_out, bool is_hardware_queue);

/** `queue` and `sequence` name its queue packet. A hardware-scheduled one is known by its fence. */
void gpu_packets_submit(struct gpu_packets *packets, struct gpu_dma_packet packet, uint32_t queue,
                        uint32_t sequence);

/** `ending` has the packet's context, id, type and end. An afterthought only ends one in flight. */
void gpu_packets_complete(struct gpu_packets *packets, struct gpu_dma_packet ending,
                          bool is_afterthought);

/** Whether the last packet that a context queued has left. */
bool gpu_packets_have_left(struct gpu_packets *packets, uint32_t context);

static inline bool gpu_queued_is_fence(const struct gpu_queue_packet *packet)
{
    return packet->type == GPU_QUEUE_WAIT || packet->type == GPU_QUEUE_SIGNAL;
}

static inline bool gpu_dma_is_work(const struct gpu_dma_packet *packet)
{
    return packet->type != GPU_DMA_PREEMPTION && packet->end != GPU_DMA_VOID;
}

static inline struct gpu_queue_packet gpu_queue_packet(struct gpu_packets *packets, uint32_t number)
{
    return *(const struct gpu_queue_packet *)spill_read(&packets->queued, number - 1);
}

static inline struct gpu_dma_packet gpu_dma_packet(struct gpu_packets *packets, uint32_t number)
{
    return *(const struct gpu_dma_packet *)spill_read(&packets->dma, number - 1);
}
