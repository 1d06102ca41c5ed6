// Context switches. Once the trace has been read, `rows` holds them in time order.
#pragma once

#include "base/spill.h"
#include "base/vector.h"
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

struct newest_switch {
    int64_t time;
    uint32_t thread; // That came in.
    uint16_t file;
    bool exists;
};

struct switches {
    struct spill rows;
    VECTOR(struct newest_switch) newest_of_cpu;
    uint64_t duplicates; // Switches that two of the trace's files both hold.
};

void switches_init(struct switches *switches);
void switches_deinit(struct switches *switches);

MUST_USE enum status switches_check(const struct switches *switches, struct error *err);

/** Adds a row and sets its flags, or returns false if another file has given it. In time order. */
bool switches_add(struct switches *switches, struct context_switch row, uint16_t file);

/** While reading: the thread now on a processor, or 0. Compact switches come too late to tell. */
static inline uint32_t switches_running_on(const struct switches *switches, uint16_t cpu)
{
    return cpu < switches->newest_of_cpu.count ? switches->newest_of_cpu.items[cpu].thread : 0;
}

static inline struct context_switch switches_get(struct switches *switches, uint64_t number)
{
    return *(const struct context_switch *)spill_read(&switches->rows, number);
}
