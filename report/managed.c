#include "report/managed.h"

#include "base/text.h"
#include "report/labels.h"
#include "report/sections.h"

#define NOTABLE_SHARE 20

struct tally {
    uint64_t methods;
    uint64_t samples; // With a method in their stack,
    uint64_t self;    // and as its innermost frame.
    uint64_t unnamed; // With user-mode code that is in no method and no image.
    uint32_t process; // The first that the filter takes, or 0.
};

/** Processes that have one label share their stacks, and so a tally. */
struct tallies {
    struct pool labels;
    VECTOR(struct tally) of_label;
};

static void tallies_deinit(struct tallies *tallies)
{
    pool_deinit(&tallies->labels);
    VECTOR_FREE(&tallies->of_label);
}

static uint32_t place_of(struct tallies *tallies, struct bytes name, uint64_t pid)
{
    SCOPED(buffer_deinit) struct buffer label = {0};
    buffer_add_decimal(&label, pid);
    buffer_add_u8(&label, ' ');
    text_add_clean(&label, name);
    uint32_t place = pool_intern(&tallies->labels, buffer_bytes(&label));
    VECTOR_PAD_TO(&tallies->of_label, (size_t)place + 1);
    return place;
}

static void count_methods(const struct report *report, struct tallies *tallies)
{
    const struct trace *trace = report->trace;
    AUTO_FREE uint64_t *counts = NEW_ARRAY(uint64_t, trace->tasks.processes.count);
    VECTOR_FOR (method, &trace->methods.all) {
        if (method->size != 0 && method->space != KERNEL_SPACE)
            counts[method->space]++;
    }
    AUTO_FREE bool *is_taken = NEW_ARRAY(bool, trace->tasks.processes.count);
    for (uint32_t thread = 1; thread < trace->tasks.threads.count; thread++)
        is_taken[trace->tasks.threads.items[thread].process] |=
            report->analyses->common.takes_thread[thread];
    bool takes_all = report->filter->processes.count == 0 && report->filter->tids.count == 0;

    for (uint32_t number = 1; number < trace->tasks.processes.count; number++) {
        const struct process *process = &trace->tasks.processes.items[number];
        if (!takes_all && !is_taken[number])
            continue;
        uint32_t place = place_of(tallies, trace_process_name(trace, process), process->pid);
        struct tally *tally = &tallies->of_label.items[place];
        tally->process = tally->process ?: number;
        tally->methods += counts[number];
    }
}

static void count_samples(const struct stack_profile *profile, struct tallies *tallies)
{
    AUTO_FREE struct path {
        uint32_t place;
        bool has_method, has_unnamed, in_interrupt;
    } *paths = NEW_ARRAY(struct path, profile->trie.nodes.count);
    for (uint32_t at = 1; at < profile->trie.nodes.count; at++) {
        const struct stack_frame *frame = stack_profile_leaf(profile, at);
        struct path path = paths[profile->trie.nodes.items[at].parent];
        if (frame->kind == FRAME_PROCESS)
            path.place = place_of(tallies, pool_bytes(&profile->text, frame->text), frame->number);
        path.in_interrupt |= frame->kind == FRAME_INTERRUPT;
        bool is_own = !frame->is_kernel && !path.in_interrupt;
        bool is_method = is_own && frame->kind == FRAME_FUNCTION;
        path.has_method |= is_method;
        path.has_unnamed |= is_own && frame->kind == FRAME_ADDRESS && frame->module == 0;
        paths[at] = path;

        uint64_t weight = stack_profile_weight(profile, at);
        struct tally *tally = &tallies->of_label.items[path.place];
        tally->samples += path.has_method ? weight : 0;
        tally->self += is_method ? weight : 0;
        tally->unnamed += path.has_unnamed ? weight : 0;
    }
}

static void tallies_init(struct tallies *tallies, const struct report *report)
{
    *tallies = (struct tallies){0};
    VECTOR_PAD_TO(&tallies->of_label, 1);
    count_methods(report, tallies);
    count_samples(report->recorded, tallies);
}

static bool lacks_rundown(const struct trace *trace, uint32_t process)
{
    static const char *const runtimes[] = {"clr.dll", "coreclr.dll"};
    const struct images *images = &trace->images;
    if (process >= images->processes.count ||
        trace->tasks.processes.items[process].has_method_rundown)
        return false;
    VECTOR_FOR (change, &images->processes.items[process].changes) {
        struct bytes name = pool_bytes(&trace->text, images->all.items[change->image].name);
        for (size_t i = 0; i < ARRAY_COUNT(runtimes); i++) {
            if (text_equal_any_case(name, runtimes[i]))
                return true;
        }
    }
    return false;
}

uint32_t report_process_without_rundown(const struct report *report)
{
    bool is_possible = false;
    for (uint32_t number = 1; number < report->trace->tasks.processes.count; number++)
        is_possible = is_possible || lacks_rundown(report->trace, number);
    if (!is_possible)
        return 0;

    SCOPED(tallies_deinit) struct tallies tallies;
    tallies_init(&tallies, report);
    struct tally worst = {.unnamed = report_shown_samples(report) / NOTABLE_SHARE};
    VECTOR_FOR (tally, &tallies.of_label) {
        if (tally->unnamed > worst.unnamed && lacks_rundown(report->trace, tally->process))
            worst = *tally;
    }
    return worst.process;
}

static int by_weight(const void *left_item, const void *right_item)
{
    const struct tally *left = left_item, *right = right_item;
    return COMPARE(right->samples, left->samples)   ?:
           COMPARE(right->methods, left->methods) ?: COMPARE(left->process, right->process);
}

static void write_samples(const struct report *report, struct json_writer *json, const char *key,
                          uint64_t count)
{
    if (report->trace->samples.count == 0)
        json_null(json, key);
    else
        json_count(json, key, count);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    if (report->trace->facts.coverage[DATA_METHODS].events == 0) {
        json_null(json, "managed");
        return;
    }
    SCOPED(tallies_deinit) struct tallies tallies;
    tallies_init(&tallies, report);
    VECTOR_SORT(&tallies.of_label, by_weight);
    json_open_array(json, "managed");
    VECTOR_FOR (tally, &tallies.of_label) {
        if (tally->methods == 0)
            continue;
        json_open_object(json, NULL);
        label_json_process(report, json, tally->process);
        json_count(json, "methods", tally->methods);
        json_bool(json, "rundown",
                  report->trace->tasks.processes.items[tally->process].has_method_rundown);
        write_samples(report, json, "samples", tally->samples);
        write_samples(report, json, "self_samples", tally->self);
        write_samples(report, json, "unnamed_samples", tally->unnamed);
        json_close_object(json);
        report_sink_drain(sink);
    }
    json_close_array(json);
}

const struct report_section report_managed_section = {.write_json = write_json};
