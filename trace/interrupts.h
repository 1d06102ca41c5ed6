// Every run of a DPC or an ISR. The kernel logs each as it ends, so one that ran inside another
// comes before it.
#pragma once

#include "base/spill.h"
#include "base/vector.h"
#include "trace/coverage.h"

enum interrupt_kind {
    INTERRUPT_DPC,
    INTERRUPT_TIMER_DPC,
    INTERRUPT_THREADED_DPC,
    INTERRUPT_ISR,
    INTERRUPT_MESSAGE_ISR,
    INTERRUPT_PASSIVE_ISR, // It may wait and move, so nothing counts as inside it.
    INTERRUPT_KIND_COUNT,
};

static inline bool interrupt_is_dpc(enum interrupt_kind kind)
{
    return kind < INTERRUPT_ISR;
}

/** Whether it runs in a system thread of its own, and not on top of another. */
static inline bool interrupt_has_own_thread(enum interrupt_kind kind)
{
    return kind == INTERRUPT_THREADED_DPC || kind == INTERRUPT_PASSIVE_ISR;
}

struct interrupt {
    int64_t entry, exit;
    int64_t exclusive; // Its length, less those that ran inside it.
    uint64_t routine;
    uint32_t before; // How many rows back is its processor's last one that is not inside it; or 0.
    uint16_t cpu;
    uint8_t kind;
};

/** The driver's function that the driver framework said it called during a run. */
struct framework_call {
    uint64_t row, routine;
};

struct interrupts_of_cpu {
    uint64_t newest; // One more than its row; 0 if there is none.
    int64_t newest_exit;
};

struct interrupts {
    struct spill rows;            // In order of exit.
    struct spill framework_calls; // In order of row.
    int64_t longest;              // So no row that ends this long after a time had begun by then.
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

/** A search for the runs that overlap a span, in order of exit. */
struct interrupt_search {
    struct interrupts *interrupts;
    struct span span;
    uint64_t next; // One more than the row that was last found.
};

/** A span with no length finds those that were running at that moment. */
struct interrupt_search interrupts_during(struct interrupts *interrupts, struct span span);

static inline bool interrupt_search_next(struct interrupt_search *search, struct interrupt *found)
{
    struct span span = search->span;
    while (search->next < search->interrupts->rows.count) {
        *found = interrupts_get(search->interrupts, search->next++);
        if (found->exit - search->interrupts->longest > span.to)
            break;
        if (found->entry >= span.from ? found->entry < span.to || found->entry == span.from
                                      : found->exit > span.from)
            return true;
    }
    return false;
}
