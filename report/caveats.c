#include "report/caveats.h"

#include "report/labels.h"
#include "report/managed.h"
#include "report/page.h"
#include "report/tables.h"

#define MODULES_PASSING_OVER 3

#define ADD(caveats, ...)                                                                          \
    VECTOR_PUSH(&(caveats)->sentences, arena_printf(&(caveats)->arena, __VA_ARGS__))

static const char *const how_to_sample[] = {
    [PLATFORM_WINDOWS] = (" To sample the CPU, record with 'wpr -start CPU' or "
                          "'xperf -on PROC_THREAD+LOADER+PROFILE -stackwalk Profile'."),
    [PLATFORM_LINUX] = " To sample the CPU, record with 'perf record -g'.",
    [PLATFORM_UNKNOWN] = "",
};

static const char *const how_to_get_stacks[] = {
    [PLATFORM_WINDOWS] = (" To get them, record with 'wpr -start CPU', or add '-stackwalk Profile' "
                          "to xperf's options."),
    [PLATFORM_LINUX] = " To get them, record with 'perf record -g'.",
    [PLATFORM_UNKNOWN] = "",
};

void caveats_deinit(struct caveats *caveats)
{
    arena_deinit(&caveats->arena);
    VECTOR_FREE(&caveats->sentences);
}

static bool lost_events(const struct trace_facts *facts)
{
    return facts->events_lost > 0 || facts->buffers_lost > 0 || facts->has_loss_marks;
}

bool report_lacks_events(const struct report *report)
{
    const struct trace_facts *facts = &report->trace->facts;
    return lost_events(facts) || facts->damaged_buffers > 0 || facts->missing_buffers > 0 ||
           facts->damaged_events > 0 || facts->unknown.events > 0 || facts->is_incomplete ||
           facts->has_cut_sample || report->input->skipped.count > 0;
}

size_t report_missing_modules(const struct report *report)
{
    size_t missing = 0;
    VECTOR_FOR (entry, report->symbols)
        missing += module_symbols_are_missed(entry);
    return missing;
}

static void add_text_flaws(const struct report *report, struct caveats *caveats)
{
    const struct trace_facts *facts = &report->trace->facts;
    if (facts->has_cut_sample)
        ADD(caveats,
            "The last sample is left out: no empty line ends it, so the text may be cut short.");
    if (facts->damaged_events > 0)
        ADD(caveats, "Skipped %s, neither sample nor frame.",
            page_things(facts->damaged_events, "line").text);
    if (facts->unclear_stacks > 0)
        ADD(caveats, "Some names are missing from %s without a '# builds=' line.",
            page_things(facts->unclear_stacks, "stack").text);
    if (report->input->format == FORMAT_FOLDED && report->outline->rows)
        ADD(caveats, "Folded stacks do not say what they count. \"Samples\" here are the file's "
                     "counts, which may be periods, times or bytes.");
}

static void add_event_choice(const struct report *report, struct caveats *caveats)
{
    const struct trace *trace = report->trace;
    SCOPED(buffer_deinit) struct buffer others = {0};
    for (size_t i = 0; i < MOST_SAMPLED_EVENTS && trace->facts.other_events[i].samples > 0; i++) {
        const struct sampled_event *other = &trace->facts.other_events[i];
        buffer_printf(&others, "%s%s of %s", i > 0 ? ", " : "",
                      page_things(other->samples, "sample").text,
                      other->name ? pool_text(&trace->text, other->name) : "an unnamed event");
    }
    if (others.size > 0)
        ADD(caveats, "Only the samples of %s are counted. Left out: %s.",
            trace->facts.event.name ? pool_text(&trace->text, trace->facts.event.name)
                                    : "the first event",
            buffer_text(&others));
    if (trace->facts.period_varies && report->outline->rows)
        ADD(caveats, "The samples have unequal periods. Tables count samples, while folded stacks "
                     "and 'perf report' weigh each by its period.");
}

static void add_unknown_layouts(const struct unknown_layouts *layouts, struct caveats *caveats)
{
    SCOPED(buffer_deinit) struct buffer names = {0};
    for (size_t i = 0; i < layouts->count; i++) {
        const struct unknown_layout *layout = &layouts->items[i];
        buffer_printf(&names, "%s%s %u v%u (%s)", i ? ", " : "", layout->provider, layout->code,
                      layout->version, page_count(layout->events).text);
    }
    ADD(caveats, "Skipped %s in an unknown version of its layout: %s.",
        page_things(layouts->events, "event").text, buffer_text(&names));
}

static void add_damage(const struct trace_facts *facts, struct caveats *caveats)
{
    if (facts->platform == PLATFORM_LINUX && lost_events(facts))
        ADD(caveats,
            "perf lost %s while recording, so counts may be too low. Record with larger "
            "buffers (-m) or a lower rate (-F).",
            facts->events_lost > 0 ? page_things(facts->events_lost, "event").text : "events");
    else if (facts->events_lost > 0 || facts->buffers_lost > 0)
        ADD(caveats,
            "Windows lost %s and %s while recording, so counts may be too low. Record with more "
            "or larger buffers.",
            page_things(facts->events_lost, "event").text,
            page_things(facts->buffers_lost, "buffer").text);
    else if (facts->has_loss_marks)
        ADD(caveats, "Windows lost events while recording, and did not say how many.");

    if (facts->overwritten_buffers > 0)
        ADD(caveats,
            "The log is circular, and overwrote its oldest %s. Before %s only some processors' "
            "events are left, and modules that may have changed since are not named.",
            page_things(facts->overwritten_buffers, "buffer").text,
            page_time(facts->complete_from).text);

    bool is_cut = facts->cut_bytes > 0;
    if (is_cut || facts->missing_buffers > 0)
        ADD(caveats, "The file is cut short, and lacks %s%s. Copy it again.",
            facts->missing_buffers > 0 ? "" : "at least ",
            page_things(facts->missing_buffers + is_cut, "buffer").text);
    if (facts->damaged_buffers > is_cut)
        ADD(caveats, "Skipped %s.",
            page_things(facts->damaged_buffers - is_cut, "damaged buffer").text);
    if (facts->damaged_events > 0)
        ADD(caveats, "Skipped %s.", page_things(facts->damaged_events, "damaged event").text);
    if (facts->unknown.events > 0)
        add_unknown_layouts(&facts->unknown, caveats);
}

static void add_switch_caveats(const struct trace *trace, struct caveats *caveats)
{
    if (trace->switches.holes > 0)
        ADD(caveats,
            "The context switches have %s, as in a trace that lost events or was cut down. They "
            "count as unknown time, not as running. A hole with the same thread on both sides "
            "may go unseen, so idle time may be too high.",
            page_things(trace->switches.holes, "hole").text);
}

static void add_sample_caveats(const struct report *report, struct caveats *caveats)
{
    const struct trace *trace = report->trace;
    const struct cpu_facts *cpu = report->cpu;
    if (trace->samples.count == 0)
        ADD(caveats, "No samples recorded.%s", how_to_sample[trace->facts.platform]);
    else if (cpu->samples == 0)
        ADD(caveats,
            "The filters match none of the trace's %s. Without them the report lists its "
            "processes.",
            page_things(trace->samples.count, "sample").text);
    else if (report_shown_samples(report) == 0)
        ADD(caveats, "Every sample is idle; --idle shows them.");
    else if (!trace->facts.needs_unwinding && cpu->without_stack > 0 &&
             cpu->without_stack == cpu->samples - cpu->idle)
        ADD(caveats, "The samples have no stacks.%s", how_to_get_stacks[trace->facts.platform]);

    uint32_t managed = report_process_without_rundown(report);
    if (managed != 0)
        ADD(caveats,
            "%s runs .NET code that is [unknown], because the trace has no rundown of its "
            "methods. Record with 'wpr -start CPU -start DotNET' or 'PerfView collect', and stop "
            "the recording while the process runs.",
            label_of_process(report, managed).text);
    else if (report->outline->rows && trace->facts.platform == PLATFORM_WINDOWS &&
             report_homeless_samples(report) * 20 > report_shown_samples(report))
        ADD(caveats, "[unknown] is code outside every image, such as what .NET or a script engine "
                     "compiles as it runs.");
    if (trace->facts.sample_interval_varies)
        ADD(caveats, "The sampling interval changed during the trace, so samples stand for "
                     "unequal times.");
    if (stack_keys_are_doubtful(&trace->samples.keys))
        ADD(caveats, "The trace lacks the events that define some of its stack keys. Stacks that "
                     "could not be checked against their sample are left out.");
    if (trace->samples.duplicates > 0)
        ADD(caveats, "%s that two files both hold counted once.",
            page_things(trace->samples.duplicates, "sample").text);
}

static void add_wait_caveats(const struct report *report, struct caveats *caveats)
{
    const struct waits *waits = &report->analyses->waits;
    if (report->trace->facts.platform != PLATFORM_WINDOWS)
        ADD(caveats, "Waits are read only from Windows traces.");
    else if (report->trace->switches.rows.count == 0)
        ADD(caveats, "No context switches recorded. To see waits, record with 'wpr -start CPU' or "
                     "'xperf -on PROC_THREAD+LOADER+CSWITCH+DISPATCHER -stackwalk "
                     "CSwitch+ReadyThread'.");
    else if (!waits->has_wakes)
        ADD(caveats, "The trace has no wake events, so each wait includes the time ready after it, "
                     "and [ready] follows preemptions only.");
    if (waits->lost > 0)
        ADD(caveats, "Left out, since context switches are missing: %s.",
            page_things(waits->lost, "wait").text);
}

static void add_passed_over(const struct report *report, struct caveats *caveats)
{
    size_t count = 0;
    VECTOR_FOR (entry, report->symbols) {
        if (entry->status == SYMBOLS_FOUND && *entry->detail && count++ < MODULES_PASSING_OVER)
            ADD(caveats, "For %s, passed over %s.",
                stack_module_name(report->recorded, entry->module), entry->detail);
    }
    if (count > MODULES_PASSING_OVER)
        ADD(caveats, "Sources were passed over for %s; the JSON report lists them.",
            page_things(count - MODULES_PASSING_OVER, "more module").text);
}

static void add_inferred(const struct report *report, struct caveats *caveats)
{
    size_t count = 0;
    VECTOR_FOR (entry, report->symbols)
        count += entry->inferred_key != NULL;
    if (count > 0)
        ADD(caveats,
            "For %s the PDB is inferred from an image with the same name, size, and link time or "
            "checksum.",
            page_things(count, "module").text);
}

void caveats_collect(const struct report *report, struct caveats *caveats)
{
    VECTOR_FOR (reason, &report->input->skipped)
        ADD(caveats, "%s, and was left out.", *reason);
    VECTOR_FOR (note, &report->trace->notes)
        ADD(caveats, "%s", pool_text(&report->trace->text, *note));
    if (trace_format_is_text(report->input->format))
        add_text_flaws(report, caveats);
    else
        add_damage(&report->trace->facts, caveats);
    if (report->only_frames)
        return;
    add_event_choice(report, caveats);
    if (report->view == VIEW_WAIT)
        add_wait_caveats(report, caveats);
    if (report->view == VIEW_DISK && report->trace->io.tables[IO_DISK].records.count == 0)
        ADD(caveats, "No disk I/O recorded. To see it, record with 'wpr -start DiskIO' or 'xperf "
                     "-on PROC_THREAD+LOADER+DISK_IO+DISK_IO_INIT -stackwalk "
                     "DiskReadInit+DiskWriteInit+DiskFlushInit'.");
    if (report->view == VIEW_CPU || report->outline->rows)
        add_sample_caveats(report, caveats);
    add_switch_caveats(report->trace, caveats);
    for (const char *const *note = report->source_notes; note && *note; note++)
        ADD(caveats, "%s", *note);
    add_passed_over(report, caveats);
    add_inferred(report, caveats);

    if (report->trace->facts.platform != PLATFORM_WINDOWS)
        return;
    const struct images *images = &report->trace->images;
    if (images->all.count > 1 && !images->has_identities)
        ADD(caveats,
            "The trace has no image identities, because it was not merged, so frames are "
            "module+offset unless the image is found. On the machine that recorded it, run "
            "'xperf -merge TRACE.etl merged.etl'.");
    else if (images->all.count == 1 && report->cpu->samples > 0)
        ADD(caveats, "The trace lists no images, so no frame has a module. Record with the LOADER "
                     "kernel flag, and stop the recording before copying the file.");
}
