// Long DPCs and ISRs, and storms of them. Each driver has at most one finding of a kind.
#include "base/deadline.h"
#include "report/interrupt_rows.h"
#include "report/page.h"

#define LONG_DPC MILLISECOND
#define LONG_ISR (MILLISECOND / 2)
#define MOST_OF_A_KIND 3

/** Of a driver, for one kind of finding. */
struct culprit {
    const struct interrupt_driver *driver;
    const struct interrupt_routine *routine;
    int64_t cost;
};

static int costliest_first(const void *left_item, const void *right_item)
{
    const struct culprit *left = left_item, *right = right_item;
    return COMPARE(right->cost, left->cost) ?: COMPARE(left->driver, right->driver);
}

static bool may_be_blamed(const struct report *report, const struct interrupt_routine *routine)
{
    return routine->code != 0 && !interrupt_is_profiling(report, routine);
}

static char *sentence_on_behind(const struct report *report,
                                const struct interrupt_routine *routine)
{
    if (routine->behind.count == 0)
        return memory_printf("%s", "");
    return memory_printf(" That routine ran %s.", interrupt_behind_label(report, routine).text);
}

static void add_long_run(const struct report *report, const struct culprit *culprit,
                         struct findings *findings)
{
    const struct interrupt_routine *routine = culprit->routine;
    const struct interrupt_run *run = &routine->heaviest;
    AUTO_FREE char *behind = sentence_on_behind(report, routine);
    findings_add(findings, routine->is_dpc ? "long_dpc" : "long_isr", run->span, culprit->cost,
                 "%s of %s held processor %u for %s at %s.%s", routine->is_dpc ? "A DPC" : "An ISR",
                 interrupt_routine_label(report, routine).text, run->cpu,
                 page_time(span_length(run->span)).text, page_moment(run->span.from).text, behind);
}

static void add_storm(const struct report *report, const struct culprit *culprit,
                      struct findings *findings)
{
    const struct interrupt_driver *driver = culprit->driver;
    const struct interrupt_storm *storm = &driver->worst_storm;
    AUTO_FREE char *behind = sentence_on_behind(report, culprit->routine);
    AUTO_FREE char *which = driver->storms > 1 ? memory_printf(", the worst of %s such storms",
                                                               page_count(driver->storms).text)
                                               : NULL;
    findings_add(findings, driver->is_dpc ? "dpc_storm" : "isr_storm", storm->span, culprit->cost,
                 "A storm of %s of %s took %s of processor %u for %s from %s%s; %s took the "
                 "most.%s",
                 page_things(storm->runs, interrupt_class_name(driver->is_dpc)).text,
                 stack_module_name(report->recorded, driver->module),
                 page_share((uint64_t)storm->busy, (uint64_t)span_length(storm->span)).text,
                 storm->cpu, page_time(span_length(storm->span)).text,
                 page_moment(storm->span.from).text, which ?: "",
                 interrupt_routine_label(report, culprit->routine).text, behind);
}

static void add_worst(const struct report *report, struct culprit *culprits,
                      __typeof__(add_storm) *add, struct findings *findings)
{
    size_t count = report->analyses->interrupts.drivers.count;
    qsort(culprits, count, sizeof(*culprits), costliest_first);
    for (size_t i = 0; i < MIN(count, MOST_OF_A_KIND) && culprits[i].cost > 0; i++)
        add(report, &culprits[i], findings);
}

void interrupt_find(const struct report *report, struct findings *findings)
{
    const struct interrupt_times *times = &report->analyses->interrupts;
    AUTO_FREE struct culprit *long_runs = NEW_ARRAY(struct culprit, times->drivers.count);
    AUTO_FREE struct culprit *storms = NEW_ARRAY(struct culprit, times->drivers.count);
    VECTOR_FOR (routine, &times->routines) {
        const struct interrupt_driver *driver = &times->drivers.items[routine->driver];
        int64_t cost = routine->heaviest.exclusive;
        if (!may_be_blamed(report, routine))
            continue;
        if (cost >= (routine->is_dpc ? LONG_DPC : LONG_ISR) &&
            cost > long_runs[routine->driver].cost)
            long_runs[routine->driver] = (struct culprit){driver, routine, cost};
        if (routine == &times->routines.items[driver->worst_storm.routine])
            storms[routine->driver] = (struct culprit){driver, routine, driver->worst_storm.busy};
    }
    add_worst(report, long_runs, add_long_run, findings);
    add_worst(report, storms, add_storm, findings);
}
