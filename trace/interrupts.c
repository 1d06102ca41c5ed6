#include "trace/interrupts.h"

#include "base/search.h"

#define ROW_PAGE_SHIFT 14
#define ROW_PAGES 64
#define CALL_PAGES 16

void interrupts_init(struct interrupts *interrupts)
{
    *interrupts = (struct interrupts){0};
    spill_init(&interrupts->rows, sizeof(struct interrupt), ROW_PAGE_SHIFT, ROW_PAGES);
    spill_init(&interrupts->framework_calls, sizeof(struct framework_call), ROW_PAGE_SHIFT,
               CALL_PAGES);
}

void interrupts_deinit(struct interrupts *interrupts)
{
    spill_deinit(&interrupts->rows);
    spill_deinit(&interrupts->framework_calls);
    VECTOR_FREE(&interrupts->cpus);
}

// Walks back over the outermost runs inside `outer`, and returns the last one before it. No later
// walk passes them again, so all walks together are linear.
static uint64_t subtract_nested(struct interrupts *interrupts, uint64_t last,
                                struct interrupt *outer)
{
    while (last != 0) {
        struct interrupt inner = interrupts_get(interrupts, last - 1);
        if (inner.exit <= outer->entry)
            break;
        outer->exclusive -= MIN(outer->exclusive, inner.exit - MAX(inner.entry, outer->entry));
        last = inner.before ? last - inner.before : 0;
    }
    return last;
}

void interrupts_add(struct interrupts *interrupts, struct interrupt interrupt)
{
    VECTOR_PAD_TO(&interrupts->cpus, (size_t)interrupt.cpu + 1);
    struct interrupts_of_cpu *cpu = &interrupts->cpus.items[interrupt.cpu];
    interrupt.exclusive = interrupt.exit - interrupt.entry;
    interrupts->longest = MAX(interrupts->longest, interrupt.exclusive);
    if (interrupt.kind == INTERRUPT_PASSIVE_ISR) {
        *(struct interrupt *)spill_append(&interrupts->rows) = interrupt;
        return;
    }

    uint64_t last = cpu->newest;
    if (cpu->newest_exit > interrupt.entry)
        last = subtract_nested(interrupts, last, &interrupt);
    *cpu = (struct interrupts_of_cpu){interrupts->rows.count + 1, interrupt.exit};
    uint64_t distance = cpu->newest - last;
    interrupt.before = last != 0 && distance <= UINT32_MAX ? (uint32_t)distance : 0;
    *(struct interrupt *)spill_append(&interrupts->rows) = interrupt;
}

struct interrupt_search interrupts_during(struct interrupts *interrupts, struct span span)
{
    uint64_t first = span.from == INT64_MIN
                         ? 0
                         : SEARCH_FIRST(row, interrupts->rows.count,
                                        interrupts_get(interrupts, row).exit >= span.from);
    return (struct interrupt_search){interrupts, span, first};
}
