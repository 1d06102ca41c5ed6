// Calls into the graphics kernel and the display driver, and the times that they blocked a thread.
// Feed the events in time order. A call that lacks its start or its stop is only counted.
#pragma once

#include "base/spill.h"
#include "base/vector.h"
#include "trace/coverage.h"
#include "trace/gpu/functions.h"

#define DEEPEST_GPU_CALL 32

// Where a buffer is lost, one call's start meets a later call's stop, and they seem one long call.
#define LONGEST_SURE_GPU_CALL INT64_C(1000000) // 1 ms.

struct gpu_call {
    struct span span;
    uint32_t thread;
    uint32_t function;
    uint32_t before;   // How many rows back is its thread's last one; or 0.
    uint16_t cpu;      // On which it ended.
    bool in_interrupt; // A DPC or an ISR made it, on top of `thread`.
};

struct gpu_block {
    int64_t time;
    uint32_t thread;
    uint32_t reason;   // The manifests of Windows 10 give no names for these.
    uint32_t function; // The innermost that the thread was in, if `is_in_call`.
    bool is_in_call;
};

/** No later call of the thread began before `time`. */
struct gpu_call_landmark {
    int64_t time;
    uint64_t row;
};

struct gpu_caller {
    VECTOR(struct gpu_call) open; // Outermost first.
    VECTOR(struct gpu_call_landmark) landmarks;
    uint64_t newest; // One more than its row; 0 if there is none.
    uint32_t calls_since_landmark;
};

struct gpu_calls {
    struct spill rows;                 // In order of end, so a call follows those inside it.
    struct spill blocks;               // In order of time.
    VECTOR(struct gpu_caller) callers; // By thread.
    uint64_t starts, stops;
    int64_t whole_from; // Events may be missing before this time,
    uint64_t doubtful;  // so this many long calls have no rows.
};

void gpu_calls_init(struct gpu_calls *calls);
void gpu_calls_deinit(struct gpu_calls *calls);
MUST_USE enum status gpu_calls_check(const struct gpu_calls *calls, struct error *err);

/** For both, the span of `call` is the moment of the event. */
void gpu_calls_start(struct gpu_calls *calls, struct gpu_call call);
void gpu_calls_stop(struct gpu_calls *calls, struct gpu_call call);

void gpu_calls_block(struct gpu_calls *calls, int64_t time, uint32_t thread, uint32_t reason);

static inline struct gpu_call gpu_calls_get(struct gpu_calls *calls, uint64_t row)
{
    return *(const struct gpu_call *)spill_read(&calls->rows, row);
}

static inline struct gpu_block gpu_calls_get_block(struct gpu_calls *calls, uint64_t row)
{
    return *(const struct gpu_block *)spill_read(&calls->blocks, row);
}

struct gpu_found_call {
    struct span span;  // Whole.
    int64_t exclusive; // Within the span asked for, less the calls inside it and on top of it.
    uint32_t function;
    uint32_t depth; // 0 for an outermost one.
};

typedef VECTOR(struct gpu_found_call) gpu_found_calls;
typedef VECTOR(struct gpu_block) gpu_found_blocks;

/**
 * Replaces `found` with a thread's own calls that overlap `span`: the latest first, and each
 * before those inside it. No filter applies.
 */
void gpu_calls_during(struct gpu_calls *calls, uint32_t thread, struct span span,
                      gpu_found_calls *found);

/** Replaces `found` with a thread's blocks in `span`, in order of time. */
void gpu_blocks_during(struct gpu_calls *calls, uint32_t thread, struct span span,
                       gpu_found_blocks *found);
