// When each DMA packet executed, and what happened on the GPUs between two times. No filter
// applies.
//
// A node runs its packets in order, so one starts at the later of its submission and the completion
// before it. Hardware-scheduled queues are in order only within themselves, so their executions may
// overlap on a node. A packet that never ends has no execution.
#pragma once

#include "base/deadline.h"
#include "trace/gpu/span_index.h"
#include "trace/trace.h"

struct gpu_execution {
    struct span span;
    int64_t submitted; // It waited in the hardware queue from then until it started.
    uint32_t node, context, process;
    uint32_t queue_packet; // For gpu_queue_packet(); 0 if the trace lacks it.
    uint8_t type;          // An enum gpu_dma_type, but never a preemption request.
    uint8_t end;           // An enum gpu_dma_end.
    bool is_hardware_scheduled;
    bool is_upper_bound; // For that reason, or because the completion before it was lost.
};

/** Windows resets a GPU that has not answered for this long. */
#define GPU_HANG_TIME (2 * SECOND)

/** A packet that was due to execute and never ended. */
struct gpu_stall {
    struct span span; // Until a later packet was handed over, or INT64_MAX.
    uint32_t node, process, queue_packet;
    bool is_overtaken;   // By a later packet that did end.
    bool has_left_queue; // Its queue packet ended soon, so only the event is missing.
};

struct gpu_queued {
    uint32_t number, process;
    struct gpu_queue_packet packet;
};

typedef VECTOR(struct gpu_execution) gpu_execution_list;
typedef VECTOR(struct gpu_queued) gpu_queued_list;

/** A zeroed one holds nothing, and may be asked and freed. */
struct gpu_executions {
    struct trace *trace;
    struct spill rows; // In order of their ends.
    struct span_index row_index, queued_index;
    VECTOR(struct gpu_stall) stalls; // Those overtaken are listed only if they are long.
};

/** Also tells each queue packet when it started, and for how long it executed. */
void gpu_executions_find(struct gpu_executions *executions, struct trace *trace);
void gpu_executions_deinit(struct gpu_executions *executions);

static inline struct gpu_execution gpu_execution_at(struct gpu_executions *executions, uint64_t row)
{
    return *(const struct gpu_execution *)spill_read(&executions->rows, row);
}

/** Replaces `list` with the executions that overlap `span`, whole and in order of their ends. */
void gpu_executions_in(struct gpu_executions *executions, struct span span,
                       gpu_execution_list *list);

#define GPU_ANY UINT32_MAX

/**
 * Replaces `list` with the packets that were in a context's queue during `span`, in order of
 * submission. `process` and `context` may be GPU_ANY. A packet that the trace never shows leaving
 * is listed only if it was submitted in the span.
 */
void gpu_queued_in(struct gpu_executions *executions, struct span span, uint32_t process,
                   uint32_t context, gpu_queued_list *list);

/** From submission to completion; of no length if it has none. */
static inline struct span gpu_queued_span(const struct gpu_queue_packet *packet)
{
    return (struct span){packet->submitted, MAX(packet->submitted, packet->completed)};
}

/** The process for which a DMA packet works. */
uint32_t gpu_dma_owner(struct trace *trace, const struct gpu_dma_packet *packet);

/** Whether it is the desktop compositor, which only its name tells. */
bool gpu_is_compositor(const struct trace *trace, uint32_t process);
