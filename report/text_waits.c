// The text report's waits. Most waiting is idle threads', so it puts that of busy ones forward.
#include "report/page.h"
#include "report/wait_tables.h"

#define TOP_REASONS 6
#define TOP_PLACES 5
#define TOP_READY 5
#define LINES_PER_STACK 8

#define INDENT "              "

static void write_summary(const struct report *report, struct report_sink *sink)
{
    const struct waits *waits = &report->analyses->waits;
    const struct wait_totals *totals = &report->analyses->wait_totals;
    page_heading(sink, "Waits");
    page_paragraph(sink, "  ",
                   "%s and %s. Of the waits, %s began before the trace and %s outlast it.",
                   page_things(totals->all.count, "wait").text,
                   page_things(totals->all.preemptions, "preemption").text,
                   page_count(totals->of_reason[REASON_NOT_RECORDED].count).text,
                   page_count(totals->unfinished.count).text);
    if (!waits->has_wakes)
        page_paragraph(sink, "  ",
                       "Without wake events, a wait includes the time ready after it, and its "
                       "waker is not known.");
    else if (totals->all.unsplit * 100 > totals->all.blocked)
        page_paragraph(sink, "  ",
                       "For %s of waiting the wake is missing, so that includes time ready.",
                       page_time(totals->all.unsplit).text);
    if (waits->holes > 0 || waits->lost > 0)
        page_paragraph(sink, "  ", "Left out, since context switches are missing: %s.",
                       page_things(waits->lost, "wait").text);
}

static void write_reasons(const struct wait_totals *totals, struct report_sink *sink)
{
    AUTO_VECTOR reason_list reasons = {0};
    wait_table_by_reason(totals, &reasons);
    if (reasons.count == 0)
        return;
    int64_t held_up[REASON_COUNT] = {0};
    VECTOR_FOR (group, &totals->groups) {
        if (wait_group_holds_up_work(totals, group))
            held_up[group->reason] += wait_sum_waiting(&group->sum);
    }
    buffer_printf(&sink->pending, "\n  %10s %11s %11s %11s  Reason\n", "Waiting", "Waits",
                  "Longest", "While busy");
    size_t hidden = 0;
    for (size_t i = 0; i < reasons.count; i++) {
        uint8_t reason = reasons.items[i];
        const struct wait_sum *sum = &totals->of_reason[reason];
        if (i >= TOP_REASONS && held_up[reason] == 0) {
            hidden++;
            continue;
        }
        AUTO_FREE char *cells =
            memory_printf("  %10s %11s %11s %11s  ", page_time(wait_sum_waiting(sum)).text,
                          page_count(sum->count).text, page_time(sum->longest).text,
                          held_up[reason] > 0 ? page_time(held_up[reason]).text : "-");
        page_line(sink, cells, wait_reason_name(reason).text);
    }
    if (hidden > 0)
        page_paragraph(sink, "  ", "and %zu more", hidden);
}

static void write_place(const struct report *report, const struct wait_row *row,
                        struct report_sink *sink)
{
    const struct wait_group *group = row->group;
    AUTO_FREE char *lead = memory_printf("  %10s  ", page_time(wait_sum_waiting(&row->sum)).text);
    AUTO_FREE char *who =
        row->threads == 1
            ? memory_printf("%s", label_of_thread(report, group->thread).text)
            : memory_printf("%u threads of %s", row->threads,
                            label_of_process(
                                report, report->trace->tasks.threads.items[group->thread].process)
                                .text);
    page_paragraph(sink, lead, "%s, %s: %s%s", wait_reason_name(group->reason).text,
                   page_things(row->sum.count, "time").text, who,
                   wait_label_of_place(report, group->has_stack ? group->stack : 0).text);
    if (group->has_stack)
        label_write_stack(report, group->stack, INDENT "  ", LINES_PER_STACK, sink);
    if (row->main_edge)
        page_paragraph(
            sink, INDENT, "main waker: %s",
            wait_label_of_waker(report, row->main_edge->waker, row->main_edge->stack).text);
}

static void write_places(const struct report *report, struct report_sink *sink)
{
    AUTO_VECTOR wait_rows rows = {0};
    wait_table_by_stack(report, true, &rows);
    if (rows.count > 0)
        page_heading(sink, "Where busy threads waited");
    for (size_t i = 0; i < MIN(rows.count, TOP_PLACES); i++)
        write_place(report, &rows.items[i], sink);
}

static void write_chain(const struct report *report, const struct wait_chain *chain,
                        struct report_sink *sink)
{
    for (size_t i = 0; i < chain->count; i++) {
        const struct wait *wait = &chain->links[i];
        if (i > 0 && !wait_blocks(wait))
            page_paragraph(sink, INDENT "  ", "which had been ready but not running for %s",
                           page_time(span_length(wait_span(wait))).text);
        else if (i > 0)
            page_paragraph(sink, INDENT "  ", "which had waited %s (%s)%s",
                           page_time(span_length(wait_blocked_span(wait))).text,
                           wait_reason_name(wait->reason).text,
                           wait_label_of_place(report, wait->stack).text);
        if (wait_has_waker(wait))
            page_paragraph(sink, INDENT, "woken by %s",
                           wait_label_of_waker(report, wait->waker, wait->waker_stack).text);
    }
}

static void write_longest(const struct report *report, struct report_sink *sink)
{
    const struct wait_totals *totals = &report->analyses->wait_totals;
    for (size_t i = 0, shown = 0; i < totals->longest.count; i++) {
        const struct long_wait *entry = &totals->longest.items[i];
        const struct wait *wait = &entry->chain.links[0];
        if (!entry->is_top_row)
            continue;
        if (shown++ == 0)
            page_heading(sink,
                         entry->holds_up_work ? "Longest waits of busy threads" : "Longest waits");
        AUTO_FREE char *lead = memory_printf("  %10s  ", page_time(entry->length).text);
        page_paragraph(sink, lead, "%s, from %s: %s%s", wait_reason_name(wait->reason).text,
                       page_moment(MAX(wait->from, report->analyses->waits.range.from)).text,
                       label_of_thread(report, wait->thread).text,
                       wait_label_of_place(report, wait->stack).text);
        write_chain(report, &entry->chain, sink);
    }
}

static void write_ready(const struct report *report, struct report_sink *sink)
{
    AUTO_VECTOR waiter_list waiters = {0};
    wait_table_by_thread(&report->analyses->wait_totals, &waiters);
    for (size_t i = 0; i < MIN(waiters.count, TOP_READY) && waiters.items[i]->sum.ready > 0; i++) {
        const struct waiter *waiter = waiters.items[i];
        if (i == 0) {
            page_heading(sink, report->analyses->waits.has_wakes
                                   ? "Ready but not running"
                                   : "Ready but not running, after preemptions only");
            buffer_printf(&sink->pending, "  %10s %11s %11s\n", "Ready", "Preemptions", "Running");
        }
        AUTO_FREE char *cells = memory_printf(
            "  %10s %11s %11s  ", page_time(waiter->sum.ready).text,
            page_count(waiter->sum.preemptions).text, page_time(waiter->running).text);
        page_line(sink, cells, label_of_thread(report, waiter->thread).text);
    }
}

void report_text_waits(const struct report *report, struct report_sink *sink)
{
    if (report->analyses->wait_totals.groups.count == 0 && report->analyses->waits.lost == 0)
        return;
    write_summary(report, sink);
    write_reasons(&report->analyses->wait_totals, sink);
    write_places(report, sink);
    write_longest(report, sink);
    write_ready(report, sink);
}
