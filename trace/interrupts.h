// Every run of a DPC or an ISR. The kernel logs each as it ends, so one that ran inside another
// comes before it.
#pragma once

#include "base/spill.h"
#include "base/vector.h"

enum interrupt_kind {
    INTERRUPT_DPC,
    INTERRUPT_TIMER_DPC,
    INTERRUPT_THREADED_DPC, // It runs in a system thread of its own, not on top of another.
    INTERRUPT_ISR,
    INTERRUPT_MESSAGE_ISR,
    INTERRUPT_KIND_COUNT,
};

static inline bool interrupt_is_dpc(enum interrupt_kind kind)
{
    return kind < INTERRUPT_ISR;
}

struct interrupt {
    int64_t entry, exit;
    int64_t exclusive; // Its length, less those that ran inside it.
    uint64_t routine;
    uint32_t before; // How many rows back is its processor's last one that is not inside it; or 0.
    uint16_t cpu;
    uint8_t kind;
};

struct interrupts_of_cpu {
    uint64_t newest; // One more than its row; 0 if there is none.
    int64_t newest_exit;
};

struct interrupts {
    struct spill rows; // In order of exit.
    int64_t longest;   // So no row that ends this long after a time had begun by then.
    VECTOR(struct interrupts_of_cpu) cpus;
};

void interrupts_init(struct interrupts *interrupts);
void interrupts_deinit(struct interrupts *interrupts);

/** Add them in order of exit. It fills in `exclusive` and `before`. */
void interrupts_add(struct interrupts *interrupts, struct interrupt interrupt);

static inline struct interrupt interrupts_get(struct interrupts *interrupts, uint64_t row)
{
    return *(const struct interrupt *)spill_read(&interrupts->rows, row);
}
