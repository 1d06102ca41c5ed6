// The moments at which a thread was made ready to run, in time order.
#pragma once

#include "base/spill.h"
#include "trace/samples.h"

enum wake_flag {
    WAKE_FROM_DPC = 1,    // The thread on the processor was only interrupted.
    WAKE_SWAPPED_OUT = 2, // The thread cannot run until a second wake says that it is in memory.
};

struct wake {
    int64_t time;
    uint32_t thread;
    uint32_t waker;     // 0 if the event does not say.
    stack_ticket stack; // The waker's.
    uint16_t cpu;
    uint8_t flags;
};

struct newest_wake {
    int64_t time;
    uint16_t file;
    bool exists;
};

struct wakes {
    struct spill rows;
    VECTOR(struct newest_wake) newest_of_cpu;
};

void wakes_init(struct wakes *wakes);
void wakes_deinit(struct wakes *wakes);

/** Adds a row, or returns false if another of the trace's files has given it. */
bool wakes_add(struct wakes *wakes, struct wake row, uint16_t file);

static inline struct wake wakes_get(struct wakes *wakes, uint64_t number)
{
    return *(const struct wake *)spill_read(&wakes->rows, number);
}
