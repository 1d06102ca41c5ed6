// The text report. It opens with how far to trust it.
#include "report/caveats.h"
#include "report/page.h"
#include "report/sections.h"
#include "report/tables.h"
#include "report/text_sections.h"

#include <inttypes.h>

#define TOP_FINDINGS 8

static void write_files(const struct report *report, struct report_sink *sink)
{
    const char *lead = "Trace          ";
    VECTOR_FOR (file, &report->input->files) {
        page_paragraph(sink, lead, "%s", file->name);
        lead = "               ";
    }
}

static void write_time_covered(const struct report *report, struct report_sink *sink)
{
    const struct trace_facts *facts = &report->trace->facts;
    if (facts->lacks_times)
        return;
    page_paragraph(sink, "Time covered   ", "%s%s%s", page_time(facts->duration).text,
                   facts->cpus ? " on " : "",
                   facts->cpus ? page_things(facts->cpus, "processor").text : "");
    report_text_coverage(report, sink);
}

static void write_events(const struct report *report, struct report_sink *sink)
{
    const struct trace_facts *facts = &report->trace->facts;
    if (facts->lacks_loss_counts)
        return;
    struct page_word lost = page_count(facts->events_lost);
    page_paragraph(sink, "Events lost    ", "%s; %s read",
                   trace_loss_is_uncounted(facts) ? "an unknown number" : lost.text,
                   page_things(facts->events, "event").text);
}

static void write_filter(const struct trace_filter *filter, struct report_sink *sink)
{
    SCOPED(buffer_deinit) struct buffer terms = {0};
    VECTOR_FOR (process, &filter->processes)
        buffer_printf(&terms, ", process %s", *process);
    VECTOR_FOR (tid, &filter->tids)
        buffer_printf(&terms, ", thread %" PRIu32, *tid);
    if (filter->from != INT64_MIN)
        buffer_printf(&terms, ", from %s", page_time(filter->from).text);
    if (filter->to != INT64_MAX)
        buffer_printf(&terms, ", to %s", page_time(filter->to).text);
    page_paragraph(sink, "Only           ", "%s", buffer_text(&terms) + 1);
}

static void write_samples(const struct report *report, struct report_sink *sink)
{
    const struct trace_facts *facts = &report->trace->facts;
    const struct cpu_facts *cpu = report->cpu;
    SCOPED(buffer_deinit) struct buffer more = {0};
    if (facts->event.name != 0)
        buffer_printf(&more, " of %s", pool_text(&report->trace->text, facts->event.name));
    if (facts->sample_interval != 0 && !facts->sample_interval_varies)
        buffer_printf(&more, ", %s apart", page_time(facts->sample_interval).text);
    if (cpu->idle > 0)
        buffer_printf(&more, ": %s busy and %s idle", page_count(cpu->samples - cpu->idle).text,
                      page_count(cpu->idle).text);
    if (cpu->idle > 0 && !report->with_idle)
        buffer_add_text(&more, ". Idle ones are left out below");
    if (cpu->idle_interrupts > 0 && !report->with_idle)
        buffer_printf(&more, ", with %s in DPCs and ISRs; --idle shows them",
                      page_count(cpu->idle_interrupts).text);
    page_paragraph(sink, "Samples        ", "%s%s", page_count(cpu->samples).text,
                   buffer_text(&more));
}

static void write_named_share(const struct report *report, struct report_sink *sink)
{
    size_t modules = 0;
    VECTOR_FOR (entry, report->symbols)
        modules += module_symbols_are_shown(entry);
    struct page_word share = page_share(report_named_samples(report), report_shown_samples(report));
    if (modules == 0 && trace_format_is_text(report->input->format)) {
        page_paragraph(sink, "Samples named  ", "%s, in the input itself", share.text);
        return;
    }
    page_paragraph(sink, "Samples named  ", "%s; symbols for %zu of %s", share.text,
                   modules - report_missing_modules(report), page_things(modules, "module").text);
}

static void write_stack_flaws(const struct cpu_facts *cpu, struct report_sink *sink)
{
    const struct {
        uint64_t count;
        const char *name;
    } flaws[] = {
        {cpu->without_stack, "missing"},
        {cpu->without_half, "with one half missing"},
        {cpu->truncated, "truncated"},
    };
    SCOPED(buffer_deinit) struct buffer list = {0};
    for (size_t i = 0; i < ARRAY_COUNT(flaws); i++) {
        if (flaws[i].count > 0)
            buffer_printf(&list, "%s %s, ", page_count(flaws[i].count).text, flaws[i].name);
    }
    if (list.size > 0)
        page_paragraph(sink, "Stacks         ", "%sof %s", buffer_text(&list),
                       page_count(cpu->samples - cpu->idle).text);
}

static void write_findings(const struct report *report, struct report_sink *sink)
{
    SCOPED(findings_deinit) struct findings findings = {0};
    findings_collect(report, &findings);
    if (findings.list.count > 0)
        page_heading(sink, "Findings");
    for (size_t i = 0; i < MIN(findings.list.count, TOP_FINDINGS); i++)
        page_paragraph(sink, "  - ", "%s", findings.list.items[i].text);
    if (findings.list.count > TOP_FINDINGS)
        page_paragraph(sink, "  ", "and %zu more in the JSON report",
                       findings.list.count - TOP_FINDINGS);
}

void report_write_text(const struct report *report, struct report_sink *sink)
{
    bool has_samples = report_shown_samples(report) > 0 && !report->only_moment;
    write_files(report, sink);
    write_time_covered(report, sink);
    write_events(report, sink);
    if (trace_filter_is_set(report->filter))
        write_filter(report->filter, sink);
    if (report->cpu->samples > 0 && !report->only_moment)
        write_samples(report, sink);
    if (has_samples && !report->addresses)
        write_named_share(report, sink);
    if (!report->only_moment)
        write_stack_flaws(report->cpu, sink);

    SCOPED(caveats_deinit) struct caveats caveats = {0};
    caveats_collect(report, &caveats);
    VECTOR_FOR (sentence, &caveats.sentences)
        page_paragraph(sink, "Note           ", "%s", *sentence);

    write_findings(report, sink);
    for (const struct report_section *const *section = report_sections(report); *section;
         section++) {
        if ((*section)->write_text)
            (*section)->write_text(report, sink);
    }
    report_text_unrecorded(report, sink);
    if (!report->addresses && report_missing_modules(report) > 0)
        report_text_symbols(report, sink);
}
