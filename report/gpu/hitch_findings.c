// One finding for each cause that slowed the frames of a process.
#include "report/gpu/hitch_words.h"
#include "report/page.h"

#include <stdio.h>

static void cover_thread(struct findings *findings, const char *kind, const struct verdict *verdict)
{
    findings_cover(findings, (struct finding_cover){kind, verdict->thread, verdict->span});
    if (verdict->clue.thread != verdict->thread)
        findings_cover(findings, (struct finding_cover){kind, verdict->clue.thread, verdict->span});
}

// The findings of other sections that would say the same again.
static void cover_restatements(struct findings *findings, const struct verdict *verdict)
{
    static const char *const of_interrupts[] = {"long_dpc", "long_isr", "dpc_storm", "isr_storm"};
    if (verdict->cause == CAUSE_UNKNOWN)
        return;
    cover_thread(findings, "saturated_thread", verdict);
    cover_thread(findings, "long_wait", verdict);
    if (verdict->cause == CAUSE_NO_PROCESSOR)
        cover_thread(findings, "long_ready", verdict);
    if (verdict->cause == CAUSE_IO) {
        cover_thread(findings, "slow_io", verdict);
        findings_cover(findings, (struct finding_cover){"saturated_disk", 0, verdict->span});
    }
    for (size_t i = 0; verdict->cause == CAUSE_INTERRUPTS && i < ARRAY_COUNT(of_interrupts); i++)
        findings_cover(findings, (struct finding_cover){of_interrupts[i], 0, verdict->span});
}

static const char *kind_of(struct findings *findings, enum frame_cause cause)
{
    char kind[32];
    snprintf(kind, sizeof(kind), "frames_%s", hitch_cause_name(cause));
    return arena_text(&findings->arena, bytes_of(kind));
}

static void add_bottleneck(const struct report *report, const struct hitch_group *group,
                           struct findings *findings)
{
    const struct verdict *verdict = &group->longest.verdict;
    AUTO_FREE char *evidence = hitch_describe_bottleneck(report, &group->longest);
    SCOPED(buffer_deinit) struct buffer more = {0};
    if (group->stretches > 1)
        buffer_printf(&more, " That is the longest of %s such stretches, %s in all.",
                      page_count(group->stretches).text, page_time(group->held_down).text);
    if (group->count > 0)
        buffer_printf(&more, " The same cause made %s, the worst of %s at %s.",
                      page_things(group->count, "slow frame").text,
                      page_time(span_length(group->worst.verdict.span)).text,
                      page_moment(group->worst.verdict.span.from).text);
    findings_add(findings, kind_of(findings, verdict->cause), verdict->span,
                 group->held_down + group->lost,
                 "From %s to %s, %s was held to %s a frame by %s: %s%s",
                 page_moment(verdict->span.from).text, page_moment(verdict->span.to).text,
                 label_of_process(report, verdict->process).text,
                 page_time(bottleneck_frame_time(&group->longest)).text,
                 hitch_cause_phrase(verdict->cause), evidence, buffer_text(&more));
}

static void add_hitches(const struct report *report, const struct hitch_group *group,
                        struct findings *findings)
{
    const struct verdict *verdict = &group->worst.verdict;
    AUTO_FREE char *evidence = hitch_describe(report, &group->worst);
    findings_add(findings, kind_of(findings, verdict->cause), verdict->span, group->lost,
                 "%s had %s because of %s. %s, at %s, took %s against a usual %s: %s%s",
                 label_of_process(report, verdict->process).text,
                 page_things(group->count, "slow frame").text, hitch_cause_phrase(verdict->cause),
                 group->count > 1 ? "The worst" : "That frame",
                 page_moment(verdict->span.from).text, page_time(span_length(verdict->span)).text,
                 page_time(group->worst.usual).text, evidence,
                 trace_has_losses(&report->trace->facts)
                     ? " The trace lost events, so a present may only be missing."
                     : "");
}

void hitch_find(const struct report *report, struct findings *findings)
{
    struct hitches *hitches = report_hitches(report);
    VECTOR_FOR (group, &hitches->groups)
        (group->stretches > 0 ? add_bottleneck : add_hitches)(report, group, findings);
    VECTOR_FOR (bottleneck, &hitches->bottlenecks) {
        struct verdict widened = bottleneck->verdict;
        widened.span.from -= BOTTLENECK_WINDOW;
        widened.span.to += BOTTLENECK_WINDOW;
        cover_restatements(findings, &widened);
    }
    for (size_t nth = 0; nth < hitches->places.count; nth++) {
        struct hitch hitch = hitches_get(hitches, nth);
        cover_restatements(findings, &hitch.verdict);
    }
}
