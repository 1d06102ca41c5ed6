// The totals of each node's hardware queue and of each context's CPU queue, as the filter takes
// them.
#pragma once

#include "base/histogram.h"
#include "trace/analysis.h"
#include "trace/gpu/depth.h"
#include "trace/gpu/silence.h"

#define GPU_IDLE_GAP MILLISECOND // A shorter one is idle time, but is not counted as a gap.
#define GPU_LONGEST_GAPS 10

/** Executions. Where they overlap, the time counts once. */
struct gpu_work {
    uint64_t packets;
    int64_t busy;
    int64_t earliest; // Of those so far. They are added from the last to the first.
    bool is_upper_bound;
};

/** The distributions of one queue. */
struct gpu_spread {
    struct histogram delays; // A node's waits before execution, or a CPU queue's latencies.
    struct queue_depth depth;
};

struct gpu_node_load {
    struct gpu_work all, of_type[GPU_DMA_TYPE_COUNT];
    struct gpu_spread *spread; // NULL if it has no packets.
    int64_t waited;
    uint64_t preempted, resubmitted, refused, faulted;
    struct gpu_execution first_fault;
    uint64_t unfinished;
    int64_t unfinished_time; // From when a packet that nothing overtook was due, to the end.
    uint64_t after_lost;     // Executions that may include a packet whose completion was lost.
    struct coverage unseen;  // Render packets that left their queue without being seen to execute.
    bool is_hardware_scheduled;

    // These take no notice of the filter's processes and threads.
    int64_t idle, idle_until;
    uint64_t gaps;
    struct span longest_gaps[GPU_LONGEST_GAPS]; // Longest first; unused ones are zeroed.
};

struct gpu_owner_load {
    uint32_t node, process;
    struct gpu_work work;
    uint64_t unfinished;
};

/** The CPU queue of a context, or those of a process together. */
struct gpu_queue_load {
    uint64_t packets, presents, unfinished, timed_out; // Fence waits and signals are apart.
    uint64_t waits, signals;
    int64_t wait_time;
    struct gpu_work work;
    struct gpu_spread *spread; // NULL if no packet completed, or there are very many queues.
};

/** A zeroed one may be freed. */
struct gpu_queues {
    struct gpu_silence silence;
    struct span range;    // What shares are of.
    struct span measured; // The part of it in which no packet means that the GPU was idle.
    VECTOR(struct gpu_node_load) nodes;                // By their numbers,
    VECTOR(struct gpu_queue_load) contexts, processes; // as are these.
    VECTOR(struct gpu_owner_load) owners;              // The busiest first.
};

void gpu_queues_run(struct gpu_queues *queues, struct gpu_executions *executions,
                    struct analysis *analysis);
void gpu_queues_deinit(struct gpu_queues *queues);

static inline bool gpu_queue_is_used(const struct gpu_queue_load *load)
{
    return load->packets + load->waits + load->signals + load->work.packets > 0;
}
