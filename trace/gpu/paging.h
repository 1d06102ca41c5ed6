// Each paging packet that a node executed, with what it carried and the work that waited for it.
#pragma once

#include "trace/analysis.h"
#include "trace/gpu/executions.h"

#define GPU_MOST_WAITERS 4
#define GPU_LONGEST_PAGING 100

/** How the trace shows that work waited. The later is the stronger. */
enum gpu_tie {
    GPU_TIE_NONE,
    GPU_TIE_ORDER, // It was already queued, and ran next on the same node.
    GPU_TIE_FENCE, // Its context waited for a fence that was signalled behind the paging packet.
};

struct gpu_waiter {
    int64_t since; // When that work was queued.
    uint32_t process;
    uint32_t queue_packet; // The work that was held up; 0 if the trace lacks it.
    enum gpu_tie tie;
};

struct gpu_paging_packet {
    struct span span; // Of its execution.
    uint32_t node, context, queue_packet;
    uint32_t last_operation; // 0 if none was recorded, or an earlier try carried them.
    uint64_t bytes[GPU_OPERATION_KIND_COUNT];
    uint32_t waiter_count;
    struct gpu_waiter waiters[GPU_MOST_WAITERS]; // One for each process.
};

/** Times are clipped to the span that was asked about; a packet's bytes count whole. */
struct gpu_paging_sum {
    uint64_t packets;
    int64_t time;                             // Summed over nodes.
    uint64_t bytes[GPU_OPERATION_KIND_COUNT]; // Unknown unless gpu_paging.has_operations.
    int64_t held;                             // The part of `time` in which the process waited.
    enum gpu_tie tie;                         // The weakest among the packets that it waited for.
    struct span longest;                      // Of one packet, not clipped.
};

/** A zeroed one is empty. */
struct gpu_paging {
    struct spill packets; // Of gpu_paging_packet, in order of completion. No filter applies.
    struct span_index index;
    bool has_operations;

    // These obey the filters.
    struct gpu_paging_sum all;
    VECTOR(struct gpu_paging_sum) of_waiter;  // By process: the packets that it waited for.
    VECTOR(struct gpu_paging_packet) longest; // The longest first.
};

/** `takes_process` is the filter's verdict on each process. */
MUST_USE enum status gpu_paging_run(struct analysis *analysis, struct gpu_executions *executions,
                                    const bool *takes_process, struct error *err,
                                    struct gpu_paging *paging);
void gpu_paging_deinit(struct gpu_paging *paging);

/** The paging that was executed within `span`, on any node, and how it held up `process`. */
struct gpu_paging_sum gpu_paging_between(struct gpu_paging *paging, struct span span,
                                         uint32_t process);
