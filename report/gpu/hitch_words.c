#include "report/gpu/hitch_words.h"

#include "report/io.h"
#include "report/page.h"

#include <stdio.h>

static const struct {
    const char *name, *phrase;
} causes[FRAME_CAUSE_COUNT] = {
    [CAUSE_UNKNOWN] = {"unknown", "something that the trace cannot tell"},
    [CAUSE_OWN_CODE] = {"render_thread", "a busy render thread"},
    [CAUSE_DRIVER] = {"driver", "time in the graphics runtime and driver"},
    [CAUSE_INTERRUPTS] = {"interrupts", "DPCs and ISRs"},
    [CAUSE_NO_PROCESSOR] = {"no_processor", "lack of a processor"},
    [CAUSE_THREAD] = {"other_thread", "waiting for another thread"},
    [CAUSE_IO] = {"io", "waiting for I/O"},
    [CAUSE_SLEEP] = {"sleep", "sleeping"},
    [CAUSE_REST] = {"rest", "waiting for work"},
    [CAUSE_GPU] = {"gpu_bound", "its own GPU work"},
    [CAUSE_GPU_SYNC] = {"gpu_sync", "waiting for a query or a locked resource"},
    [CAUSE_GPU_RIVAL] = {"gpu_contention", "another process holding the GPU"},
    [CAUSE_PAGING] = {"gpu_paging", "GPU paging"},
};

const char *hitch_cause_name(enum frame_cause cause)
{
    return causes[cause].name;
}

const char *hitch_cause_phrase(enum frame_cause cause)
{
    return causes[cause].phrase;
}

struct telling {
    const struct report *report;
    const struct verdict *verdict;
    int64_t whole; // Of which times are told as shares; 0 to tell them as they are.
    struct buffer out;
};

static struct page_word amount(const struct telling *telling, int64_t time)
{
    if (telling->whole == 0)
        return page_time(time);
    struct page_word word = page_share((uint64_t)time, (uint64_t)telling->whole);
    size_t length = strlen(word.text);
    snprintf(word.text + length, sizeof(word.text) - length, " of the time");
    return word;
}

static void add_thread(struct telling *telling, uint32_t number)
{
    const struct thread *thread = &telling->report->trace->tasks.threads.items[number];
    if (number == 0)
        buffer_add_text(&telling->out, "the presenting thread");
    else if (thread->process == telling->verdict->process)
        buffer_printf(&telling->out, "thread %u", thread->tid);
    else
        buffer_add_text(&telling->out, label_of_thread(telling->report, number).text);
}

// The presenting thread, and the one that it waited for, up to the verb.
static void add_subject(struct telling *telling)
{
    const struct verdict *verdict = telling->verdict;
    add_thread(telling, verdict->thread);
    if (verdict->clue.thread != verdict->thread) {
        buffer_add_text(&telling->out, " waited for ");
        add_thread(telling, verdict->clue.thread);
        buffer_add_text(&telling->out, ", which");
    }
}

static void add_place(struct telling *telling)
{
    const struct clue *clue = &telling->verdict->clue;
    if (clue->stack != 0)
        buffer_printf(&telling->out, " in %s", label_of_caller(telling->report, clue->stack).text);
    if (clue->has_function)
        buffer_printf(&telling->out, clue->stack ? " (%s)" : " in %s",
                      gpu_function_name(clue->function).text);
}

static void add_deed(struct telling *telling, const char *verb)
{
    const struct verdict *verdict = telling->verdict;
    bool is_estimate = verdict->basis == BASIS_SAMPLES ||
                       (verdict->cause == CAUSE_DRIVER && !verdict->clue.has_function);
    add_subject(telling);
    buffer_printf(&telling->out, " %s for %s%s", verb, is_estimate ? "about " : "",
                  amount(telling, verdict->times[verdict->cause]).text);
}

static void add_idle_gpu(struct telling *telling)
{
    const struct gpu_use *gpu = &telling->verdict->gpu;
    if (gpu->own > 0 && gpu->idle > 0)
        buffer_printf(&telling->out, ", and the GPU was idle for %s%s",
                      gpu->is_upper_bound ? "at least " : "", amount(telling, gpu->idle).text);
}

static void add_io(struct telling *telling)
{
    const struct clue *clue = &telling->verdict->clue;
    struct io_request request = {.file = clue->file, .operation = clue->io_operation};
    AUTO_FREE char *what = report_io_describe(telling->report, clue->io_layer, &request);
    add_deed(telling, "waited");
    add_place(telling);
    buffer_printf(&telling->out, ", longest for a %s", what);
}

static void add_gpu_cause(struct telling *telling)
{
    const struct verdict *verdict = telling->verdict;
    const struct gpu_use *gpu = &verdict->gpu;
    const char *bound = gpu->is_upper_bound ? "at most " : "";
    if (verdict->cause == CAUSE_GPU) {
        buffer_printf(&telling->out, "the GPU executed its work for %s%s", bound,
                      amount(telling, gpu->own).text);
    } else if (verdict->cause == CAUSE_PAGING) {
        buffer_printf(&telling->out, "its work stood behind paging packets for %s%s", bound,
                      amount(telling, gpu->behind_paging).text);
    } else {
        buffer_printf(&telling->out, "its work stood behind others' for %s%s, chiefly that of %s",
                      bound, amount(telling, gpu->behind_others).text,
                      label_of_process(telling->report, verdict->clue.rival).text);
    }
    if (verdict->clue.stack != 0) {
        buffer_add_text(&telling->out, ", while ");
        add_subject(telling);
        buffer_add_text(&telling->out, " waited");
        add_place(telling);
    }
}

static void add_advice(struct telling *telling)
{
    const struct verdict *verdict = telling->verdict;
    const struct coverage *coverage = telling->report->trace->facts.coverage;
    const struct {
        bool is_missing;
        const char *name;
    } wanted[] = {
        {verdict->basis != BASIS_SWITCHES, "context switches"},
        {coverage[DATA_WAKES].events == 0, "thread wakes"},
        {coverage[DATA_SAMPLES].events == 0, "CPU samples"},
        {coverage[DATA_DISK].events == 0, "disk I/O"},
        {coverage[DATA_GPU].events == 0, "GPU packets"},
    };
    buffer_add_text(&telling->out, "nothing recorded explains most of the delay");
    if (verdict->clue.stack != 0) {
        buffer_add_text(&telling->out, "; the longest wait was");
        add_place(telling);
    }
    const char *lead = ". Record these too: ";
    for (size_t i = 0; i < ARRAY_COUNT(wanted); i++) {
        if (wanted[i].is_missing) {
            buffer_printf(&telling->out, "%s%s", lead, wanted[i].name);
            lead = ", ";
        }
    }
}

static void add_evidence(struct telling *telling)
{
    const struct verdict *verdict = telling->verdict;
    switch (verdict->cause) {
    case CAUSE_OWN_CODE:
    case CAUSE_THREAD:
    case CAUSE_DRIVER:
        add_deed(telling, verdict->cause == CAUSE_DRIVER ? "was in graphics code" : "ran");
        if (verdict->clue.stack != 0 || verdict->clue.has_function)
            buffer_add_text(&telling->out, ", typically");
        add_place(telling);
        add_idle_gpu(telling);
        break;
    case CAUSE_INTERRUPTS:
        add_deed(telling, "was interrupted");
        buffer_printf(&telling->out, ", longest by %s",
                      label_of_code(telling->report, verdict->code ?: verdict->clue.stack).text);
        break;
    case CAUSE_NO_PROCESSOR:
        add_deed(telling, "was ready but not running");
        if (verdict->clue.rival != 0)
            buffer_printf(&telling->out, ", while %s had the processor",
                          label_of_thread(telling->report, verdict->clue.rival).text);
        break;
    case CAUSE_IO:
        add_io(telling);
        break;
    case CAUSE_SLEEP:
        add_deed(telling, "slept");
        add_place(telling);
        break;
    case CAUSE_GPU_SYNC:
        add_deed(telling, verdict->clue.is_polling ? "polled" : "was blocked");
        add_place(telling);
        buffer_add_text(&telling->out, " until all its GPU work was done");
        add_idle_gpu(telling);
        break;
    case CAUSE_GPU:
    case CAUSE_GPU_RIVAL:
    case CAUSE_PAGING:
        add_gpu_cause(telling);
        break;
    default:
        add_advice(telling);
    }
}

static char *describe(const struct report *report, const struct verdict *verdict, int64_t whole)
{
    struct telling telling = {report, verdict, whole, {0}};
    add_evidence(&telling);
    char *text = memory_printf("%s.", buffer_text(&telling.out));
    buffer_deinit(&telling.out);
    return text;
}

char *hitch_describe(const struct report *report, const struct hitch *hitch)
{
    return describe(report, &hitch->verdict, 0);
}

char *hitch_describe_bottleneck(const struct report *report, const struct bottleneck *bottleneck)
{
    return describe(report, &bottleneck->verdict, bottleneck->examined);
}
