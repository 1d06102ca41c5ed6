// Findings on waits. docs/waits.md explains the thresholds.
#include "base/deadline.h"
#include "report/page.h"
#include "report/wait_tables.h"

#define NORMAL_PRIORITY 8 // Threads below it are meant to give way.
#define LONG_READY (100 * MILLISECOND)
#define MUCH_READY (500 * MILLISECOND)
#define MUCH_READY_SHARE 4

static void add_cause(const struct report *report, const struct wait_chain *chain,
                      struct buffer *out)
{
    const struct wait *first = &chain->links[0], *second = &chain->links[1];
    if (!wait_has_waker(first))
        return;
    buffer_printf(out, " It was woken by %s",
                  wait_label_of_waker(report, first->waker, first->waker_stack).text);
    if (chain->count > 1 && !wait_blocks(second)) {
        buffer_printf(out, ", which had been ready but not running for %s",
                      page_time(span_length(wait_span(second))).text);
    } else if (chain->count > 1) {
        buffer_printf(out, ", which had itself waited %s",
                      page_time(span_length(wait_blocked_span(second))).text);
        if (wait_has_waker(second))
            buffer_printf(out, " for %s",
                          wait_label_of_waker(report, second->waker, second->waker_stack).text);
    }
    buffer_add_u8(out, '.');
}

static void find_stalls(const struct report *report, struct findings *findings)
{
    const struct wait_totals *totals = &report->analyses->wait_totals;
    for (size_t i = 0; i < MIN(totals->longest.count, TOP_WAITS); i++) {
        const struct long_wait *entry = &totals->longest.items[i];
        const struct wait *wait = &entry->chain.links[0];
        if (!entry->is_stall)
            return;
        struct span span = span_overlap(wait_blocked_span(wait), report->analyses->waits.range);
        SCOPED(buffer_deinit) struct buffer cause = {0};
        add_cause(report, &entry->chain, &cause);
        findings_add(findings, "long_wait", span, entry->length,
                     "At %s, %s, which is otherwise busy, waited %s (%s)%s.%s",
                     page_moment(span.from).text, label_of_thread(report, wait->thread).text,
                     page_time(entry->length).text, wait_reason_name(wait->reason).text,
                     wait_label_of_place(report, wait->stack).text, buffer_text(&cause));
        findings_set_thread(findings, wait->thread);
    }
}

static bool is_starved(const struct waiter *waiter, struct span range)
{
    return waiter->readiest.priority >= NORMAL_PRIORITY &&
           (waiter->longest_ready >= LONG_READY ||
            waiter->sum.ready >= MAX(MUCH_READY, span_length(range) / MUCH_READY_SHARE));
}

// Threads starve together, so the worst one stands for all.
static void find_starved(const struct report *report, struct findings *findings)
{
    struct span range = report->analyses->waits.range;
    const struct waiter *worst = NULL;
    uint64_t count = 0;
    VECTOR_FOR (waiter, &report->analyses->wait_totals.waiters) {
        if (!is_starved(waiter, range))
            continue;
        count++;
        if (!worst || waiter->sum.ready > worst->sum.ready)
            worst = waiter;
    }
    if (!worst)
        return;
    struct span span = span_overlap(wait_ready_span(&worst->readiest), range);
    SCOPED(buffer_deinit) struct buffer others = {0};
    if (count > 1)
        buffer_printf(&others, " %s starved too.", page_things(count - 1, "other thread").text);
    findings_add(findings, "long_ready", span, worst->sum.ready,
                 "At %s, %s was ready but had no processor for %s, and for %s%s in all.%s",
                 page_moment(span.from).text, label_of_thread(report, worst->thread).text,
                 page_time(worst->longest_ready).text,
                 report->analyses->waits.has_wakes ? "" : "at least ",
                 page_time(worst->sum.ready).text, buffer_text(&others));
    findings_set_thread(findings, worst->thread);
}

static void find_convoys(const struct report *report, struct findings *findings)
{
    const struct wait_totals *totals = &report->analyses->wait_totals;
    VECTOR_FOR (convoy, &totals->convoys) {
        const struct wait_group *group = &totals->groups.items[convoy->group];
        uint32_t process = report->trace->tasks.threads.items[group->thread].process;
        findings_add(findings, "lock_convoy", convoy->span, convoy->blocked,
                     "Lock convoy from %s to %s: %u threads of %s blocked %s (%s)%s, for %s in "
                     "all. In %s of these waits, another of them woke the thread%s.",
                     page_moment(convoy->span.from).text, page_moment(convoy->span.to).text,
                     convoy->threads, label_of_process(report, process).text,
                     page_things(convoy->count, "time").text, wait_reason_name(group->reason).text,
                     wait_label_of_place(report, group->has_stack ? group->stack : 0).text,
                     page_time(convoy->blocked).text,
                     page_share(convoy->handovers, convoy->count).text,
                     wait_label_of_place(report, convoy->waker_stack).text);
    }
}

void report_find_waits(const struct report *report, struct findings *findings)
{
    find_stalls(report, findings);
    find_starved(report, findings);
    find_convoys(report, findings);
}
