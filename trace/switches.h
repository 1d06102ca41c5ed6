// Context switches. Once the trace has been read, `rows` holds them in time order.
#pragma once

#include "base/spill.h"
#include "base/vector.h"
#include "trace/facts.h"
#include "trace/samples.h"

/** The states in which a thread leaves its processor, numbered as Windows does. */
enum thread_state {
    THREAD_READY = 1,
    THREAD_RUNNING = 2, // Only idle threads leave so.
    THREAD_STANDBY = 3,
    THREAD_TERMINATED = 4,
    THREAD_WAITING = 5,
    THREAD_TRANSITION = 6,
    THREAD_DEFERRED_READY = 7,
};

#define UNKNOWN_PRIORITY UINT8_MAX
#define UNKNOWN_WAIT_TIME UINT32_MAX

enum switch_flag {
    SWITCH_IS_FIRST = 1,   // On its processor.
    SWITCH_AFTER_HOLE = 2, // Switches are missing between the processor's last one and this.
};

struct context_switch {
    int64_t time;
    uint32_t old_thread;
    uint32_t new_thread; // 0 if not known, as after a processor's last compact switch.
    stack_ticket stack;  // Of the new thread, so it shows where that one had stopped.
    uint32_t wait_time;  // Of the new thread, in clock interrupts (15.6 ms by default).
    uint16_t cpu;
    uint8_t old_priority, new_priority;
    uint8_t old_state;   // An enum thread_state, or another that Windows has.
    uint8_t wait_reason; // A KWAIT_REASON. It is stale unless the old thread waits.
    uint8_t flags;
};

/** A compact switch names only the thread that leaves. Who comes in, the processor's next tells. */
struct compact_switch {
    int64_t time;
    uint64_t next; // The place of the processor's next one, or 0.
    uint32_t thread, wait_time;
    uint8_t priority, state, wait_reason;
    bool follows_silence; // Its batch began well after the one before was written.
    bool follows_other_file;
};

/** The newest switch of a processor. */
struct switch_chain {
    int64_t first_time, time;
    uint64_t files;  // A bit for each file that holds it; 0 if there is no switch yet.
    uint32_t thread; // That came in.
    uint16_t file;   // That gave it.
};

struct compact_chain {
    struct switch_chain newest;
    uint64_t first, last; // One more than their places; 0 if there are none.
    int64_t written;      // When its newest batch was.
};

struct switches {
    struct spill rows;
    uint64_t holes;
    VECTOR(struct switch_chain) chains;

    struct spill compact; // In the order of their batches, until switches_finish().
    VECTOR(struct compact_chain) compact_chains;
};

/** What one event says of a processor's last moments. */
struct switch_batch {
    struct compact_switch *items;
    size_t count; // At least 1.
    int64_t written;
    uint16_t cpu, file;
};

void switches_init(struct switches *switches);
void switches_deinit(struct switches *switches);

MUST_USE enum status switches_check(const struct switches *switches, struct error *err);

/** Adds a row and sets its flags, or returns false if another file has given it. In time order. */
bool switches_add(struct switches *switches, struct context_switch row, uint16_t file);

/** Returns false if the batch is older than its processor's last one of the same file. */
bool switches_add_batch(struct switches *switches, struct switch_batch batch);

/** After the last event, sorts the compact switches into the rows and corrects the coverage. */
MUST_USE enum status switches_finish(struct switches *switches, struct trace_facts *facts,
                                     struct error *err);

/** While reading: the thread now on a processor, or 0. Compact switches come too late to tell. */
static inline uint32_t switches_running_on(const struct switches *switches, uint16_t cpu)
{
    return cpu < switches->chains.count ? switches->chains.items[cpu].thread : 0;
}

static inline struct context_switch switches_get(struct switches *switches, uint64_t number)
{
    return *(const struct context_switch *)spill_read(&switches->rows, number);
}
