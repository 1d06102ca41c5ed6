// The packets that carry work to a GPU. A process puts a queue packet in its context's queue. The
// scheduler hands it to a node as a DMA packet, and again after each preemption.
//
// A packet's number is one more than its row, and 0 is none. Feed the events in time order.
#pragma once

#include "base/spill.h"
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
    int64_t started;     // When a node began to execute it. gpu_queues_run() fills this in.
    int64_t completed;   // When it left the queue.
    uint64_t dma_buffer; // The handle by which other events refer to it, or 0.
    uint32_t context;
    uint32_t thread; // That submitted it, or 0.
    uint32_t sequence;
    uint8_t type; // An enum gpu_queue_type.
    bool is_present;
    bool has_timed_out;
    bool has_failed; // The driver refused it, so it never ran.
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
    GPU_DMA_REFUSED, // It never ran.
};

struct gpu_dma_packet {
    int64_t submitted, completed; // A packet that is older than the trace has only the second.
    uint64_t id;                  // Its submission id or progress fence.
    uint32_t context;
    uint32_t queue_packet;
    uint32_t next_alike; // The next packet with its context and id, while both are in flight.
    uint8_t type;        // An enum gpu_dma_type.
    uint8_t end;         // An enum gpu_dma_end.
    bool is_hardware_scheduled;
    bool is_resubmitted;
};

struct gpu_packets {
    struct spill queued;      // Of gpu_queue_packet, in order of submission.
    struct spill dma;         // Of gpu_dma_packet, in order of their first events.
    struct spill completions; // The uint32_t numbers of DMA packets, in order of completion.
};

void gpu_packets_init(struct gpu_packets *packets);
void gpu_packets_deinit(struct gpu_packets *packets);
MUST_USE enum status gpu_packets_check(const struct gpu_packets *packets, struct error *err);

static inline struct gpu_queue_packet gpu_queue_packet(struct gpu_packets *packets, uint32_t number)
{
    return *(const struct gpu_queue_packet *)spill_read(&packets->queued, number - 1);
}

static inline struct gpu_dma_packet gpu_dma_packet(struct gpu_packets *packets, uint32_t number)
{
    return *(const struct gpu_dma_packet *)spill_read(&packets->dma, number - 1);
}
