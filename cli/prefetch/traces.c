#include "cli/prefetch/traces.h"

#include "cli/messages.h"
#include "cli/module_batch.h"
#include "cli/progress.h"
#include "report/tables.h"
#include "trace/etl/reader.h"

// In the header's units of 100 ns. A rundown's log starts a little after the others have ended.
#define CAPTURE_SLACK (60 * UINT64_C(10000000))

static void on_progress(void *unused, const char *stage, uint64_t done, uint64_t total)
{
    (void)unused;
    progress_show_share(stage, done, total);
}

const struct trace_observer traces_observer = {on_progress, NULL};

void trace_logs_deinit(struct trace_logs *logs)
{
    VECTOR_FREE(&logs->waiting);
    arena_deinit(&logs->arena);
}

enum status trace_logs_add(struct trace_logs *logs, const struct trace_file *file,
                           struct error *err)
{
    struct waiting_log log = {
        .file = {.name = arena_text(&logs->arena, bytes_of(file->name)), .fd = -1}};
    TRY(etl_log_open(file, err, &log.header));
    VECTOR_PUSH(&logs->waiting, log);
    return STATUS_OK;
}

static bool starts_after(const struct etl_log *log, const struct etl_log *other)
{
    return log->start_filetime > MAX(other->start_filetime, other->end_filetime) + CAPTURE_SLACK;
}

static bool is_same_capture(const struct waiting_log *left, const struct waiting_log *right)
{
    struct etl_log pair[] = {left->header, right->header};
    pair[0].file = &left->file;
    pair[1].file = &right->file;
    struct error ignored;
    return !starts_after(&pair[0], &pair[1]) && !starts_after(&pair[1], &pair[0]) &&
           etl_logs_align(pair, ARRAY_COUNT(pair), &ignored) == STATUS_OK;
}

enum status trace_logs_take_capture(struct trace_logs *logs, struct error *err,
                                    struct trace_input *input)
{
    const struct waiting_log *first = NULL;
    VECTOR_FOR (log, &logs->waiting) {
        if (log->is_taken || (first && !is_same_capture(first, log)))
            continue;
        first = first ?: log;
        log->is_taken = true;
        TRY(trace_input_add(input, log->file.name, &traces_observer, err));
    }
    return STATUS_OK;
}

enum status traces_want_capture(struct trace_input *input, bool all, struct wants *wants,
                                struct error *err)
{
    // Every analysis runs, so that no view of the trace will lack its symbols.
    const struct analyses_request request = {.filter = TRACE_FILTER_ALL, .with_idle = true};
    SCOPED(analyses_deinit) struct analyses analyses = {0};
    TRY(analyses_read(&analyses, input, &request, &traces_observer, err));
    TRY(analyses_run(&analyses, &request, &traces_observer, err));
    const struct trace *trace = &analyses.trace;
    struct stack_profile *stacks = &analyses.common.stacks;
    for (uint32_t image = 1; all && image < trace->images.all.count; image++)
        trace_image_module(trace, image, stacks);
    if (stacks->modules.count == 1 && trace->images.all.count > 1)
        cli_warn("%s has no samples in any module; --all takes every module that it loaded",
                 input->files.items[0].name);
    return traces_want_profile(stacks, input, all, wants, err);
}

enum status traces_want_profile(const struct stack_profile *profile, struct trace_input *input,
                                bool all, struct wants *wants, struct error *err)
{
    AUTO_VECTOR symbol_list used = {0};
    report_list_modules(profile, false, &used);
    SCOPED(module_batch_deinit) struct module_batch batch = {0};
    VECTOR_FOR (entry, &used)
        module_batch_add(&batch, profile, entry->module, entry->shown.self, input);
    for (uint32_t module = 1; all && module < profile->modules.count; module++)
        module_batch_add(&batch, profile, module, 0, input);
    VECTOR_FOR (module, &batch.modules)
        TRY(wants_add(wants, module, err));
    return STATUS_OK;
}
