// symd translate: reads a trace, names its frames and writes the report.
#include "base/parallel.h"
#include "base/text.h"
#include "cli/announcer.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/naming.h"
#include "cli/outputs.h"
#include "cli/progress.h"
#include "report/caveats.h"
#include "report/gpu/frames.h"
#include "report/tables.h"

struct translation {
    struct cli_symbol_options options;
    struct cli_operands paths;
    struct outputs outputs;
    struct analyses_request request;
    struct naming_request naming;
    bool addresses;

    struct symd_client *client;  // NULL with --addresses.
    struct announcer *announcer; // Only while the trace is read.
    int64_t waited;
    struct trace_input input;
    struct trace_observer observer;
    struct analyses analyses;
    symbol_list symbols;
    struct arena arena;
    struct naming_result names;
    struct stack_profile named;
    struct stack_outline outline;
};

static void translation_deinit(struct translation *job)
{
    stack_outline_deinit(&job->outline);
    stack_profile_deinit(&job->named);
    arena_deinit(&job->arena);
    VECTOR_FREE(&job->symbols);
    free(job->names.stacks);
    analyses_deinit(&job->analyses);
    trace_input_deinit(&job->input);
    if (job->client)
        symd_client_destroy(job->client);
    trace_filter_deinit(&job->request.filter);
    outputs_deinit(&job->outputs);
}

static enum status add_process(const char *text, struct error *err, void *filter)
{
    (void)err;
    VECTOR_PUSH(&((struct trace_filter *)filter)->processes, text);
    return STATUS_OK;
}

static enum status add_thread(const char *text, struct error *err, void *filter)
{
    uint64_t tid;
    if (!text_parse_decimal(text_trim(bytes_of(text)), &tid) || tid > UINT32_MAX)
        return FAIL(err, STATUS_USAGE, "'%s' is not a thread id; give it in decimal", text);
    VECTOR_PUSH(&((struct trace_filter *)filter)->tids, (uint32_t)tid);
    return STATUS_OK;
}

static enum status set_view(const char *text, struct error *err, void *target)
{
    static const char *const names[] = {
        [VIEW_CPU] = "cpu", [VIEW_WAIT] = "wait", [VIEW_DISK] = "disk"};
    for (enum trace_view view = 0; view < ARRAY_COUNT(names); view++) {
        if (text_equal_any_case(bytes_of(text), names[view])) {
            *(enum trace_view *)target = view;
            return STATUS_OK;
        }
    }
    return FAIL(err, STATUS_USAGE, "'%s' is not cpu, wait or disk", text);
}

static enum status set_moment(const char *text, struct error *err, void *target)
{
    struct analyses_request *request = target;
    request->only_moment = true;
    return duration_parse(text, err, &request->moment);
}

static enum status check_moment(const struct translation *job, struct error *err)
{
    if (job->request.filter.from != INT64_MIN || job->request.filter.to != INT64_MAX)
        return FAIL(err, STATUS_USAGE, "give either --at or a range with --from and --to");
    VECTOR_FOR (output, &job->outputs.list) {
        if (!output->format->has_tables)
            return FAIL(err, STATUS_USAGE, "--at writes text or JSON, not %s",
                        output->format->name);
    }
    return STATUS_OK;
}

static enum status parse(struct translation *job, int argc, char **argv, struct error *err)
{
    const struct cli_option options[] = {
        {"format", "FORMAT", outputs_set_format, &job->outputs,
         "text, json, folded or csv (a row a frame) [text]", 'f'},
        {"output", "FILE", outputs_add_path, &job->outputs,
         "write a .txt, .json, .folded or .csv; repeatable", 'o'},
        {"view", "VIEW", set_view, &job->request.view,
         "the stacks to write: cpu, wait or disk [cpu]", 0},
        {"process", "NAME|PID", add_process, &job->request.filter, "only this process; repeatable",
         0},
        {"thread", "TID", add_thread, &job->request.filter, "only this thread; repeatable", 0},
        {"from", "TIME", cli_set_duration, &job->request.filter.from,
         "only from this time on, such as 2.5s or 300ms", 0},
        {"to", "TIME", cli_set_duration, &job->request.filter.to, "only before this time", 0},
        {"at", "TIME", set_moment, &job->request,
         "only what each processor and disk was doing then", 0},
        {"idle", NULL, cli_set_flag, &job->request.with_idle, "show idle samples too", 0},
        NAMING_OPTIONS(&job->naming),
        {"addresses", NULL, cli_set_flag, &job->addresses,
         "resolve nothing; write stacks of module+offset", 0},
    };
    const struct cli_syntax syntax = {
        .usage = "translate [OPTION...] TRACE...",
        .description =
            "Reports where the CPU time went in a trace: an .etl file, perf.data, the text\n"
            "of 'perf script' or folded stacks, also in a zip or gzip file. '-' is standard\n"
            "input. Several files of one capture are merged.\n",
        .examples = "  symd translate game.etl.zip\n"
                    "  symd translate game.etl --process game.exe --from 2s --to 3.5s\n"
                    "  symd translate game.etl -o game.json -o game.folded\n"
                    "  perf script -F +pid | symd translate -\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
        .symbols = &job->options,
    };
    TRY(cli_parse(&syntax, argc, argv, err, &job->paths));
    if (job->paths.count == 0)
        return FAIL(err, STATUS_USAGE, "name a trace, as in 'symd translate game.etl'");
    if (job->request.filter.from >= job->request.filter.to)
        return FAIL(err, STATUS_USAGE, "--from must be earlier than --to");
    TRY(outputs_prepare(&job->outputs,
                        job->addresses && !job->request.only_moment ? "folded" : "text", job->paths,
                        err));
    if (job->request.only_moment)
        TRY(check_moment(job, err));
    job->request.only_stacks =
        !outputs_have_tables(&job->outputs) && !outputs_have_frames(&job->outputs);
    job->request.only_top_rows = !outputs_have_whole_lists(&job->outputs);

    struct symd_error cause;
    if (!job->addresses && !(job->client = symd_client_create(&job->options.client, &cause)))
        return FAIL(err, STATUS_USAGE, "%s", cause.message);
    return STATUS_OK;
}

static void on_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    struct translation *job = context;
    progress_show_share(stage, done, total);
    if (job->announcer)
        announcer_poll(job->announcer, &job->analyses.trace, &job->request.filter, &job->input);
}

static enum status read_trace(struct translation *job, struct error *err)
{
    for (size_t i = 0; i < job->paths.count; i++)
        TRY(trace_input_add(&job->input, job->paths.items[i], &job->observer, err));

    struct announcer announcer;
    announcer_init(&announcer, job->client);
    job->announcer = job->client ? &announcer : NULL;
    enum status status =
        analyses_read(&job->analyses, &job->input, &job->request, &job->observer, err);
    job->announcer = NULL;
    if (status == STATUS_OK)
        status = analyses_run(&job->analyses, &job->request, &job->observer, err);

    int64_t wait_start = monotonic_now();
    announcer_deinit(&announcer);
    job->waited = monotonic_now() - wait_start;
    return status;
}

// The two tasks only read the recorded profile, so they can run side by side.
static void name_or_count(void *context, size_t task, unsigned thread)
{
    (void)thread;
    struct translation *job = context;
    if (task == 1) {
        report_list_modules(&job->analyses.common.stacks, job->request.with_idle, &job->symbols);
        return;
    }
    struct naming_request *request = &job->naming;
    request->recorded = &job->analyses.common.stacks;
    request->input = &job->input;
    request->client = job->client;
    request->time_left = MAX(job->options.deadline - job->waited, 0);
    request->keep_offsets = job->addresses || !(job->analyses.trace.images.has_identities ||
                                                stack_profile_has_identities(request->recorded));
    job->names = naming_fold(request, &job->arena, &job->named);
    if (outputs_have_tables(&job->outputs))
        stack_outline_init(&job->outline, &job->named, NULL);
}

static void name_frames(struct translation *job)
{
    if (job->addresses && job->request.only_stacks)
        return;
    parallel_for(2, name_or_count, job);
    size_t kept = 0;
    VECTOR_FOR (entry, &job->symbols) {
        const struct module_outcome *outcome = &job->names.outcomes[entry->module];
        entry->status = outcome->status;
        entry->detail = outcome->detail;
        entry->inferred_key = outcome->inferred_key;
        // Of a module whose frames came as text, it is not known whether there were symbols.
        if (!trace_format_is_text(job->input.format) || entry->status != SYMBOLS_FOUND ||
            stack_module_has_key(&job->analyses.common.stacks.modules.items[entry->module]))
            job->symbols.items[kept++] = *entry;
    }
    job->symbols.count = kept;
}

// Stacks alone have no place for caveats.
static void warn(const struct report *report, size_t missing_modules)
{
    SCOPED(caveats_deinit) struct caveats caveats = {0};
    caveats_collect(report, &caveats);
    VECTOR_FOR (sentence, &caveats.sentences)
        cli_warn("%s", *sentence);
    if (missing_modules > 0)
        cli_warn("no symbols for %zu module%s; the text and JSON reports say why", missing_modules,
                 missing_modules == 1 ? "" : "s");
}

static enum status translate(struct translation *job, struct error *err, bool *is_complete)
{
    TRY(read_trace(job, err));
    name_frames(job);
    const struct report report = {
        .input = &job->input,
        .trace = &job->analyses.trace,
        .filter = &job->request.filter,
        .analyses = &job->analyses,
        .cpu = &job->analyses.cpu,
        .recorded = &job->analyses.common.stacks,
        .named = &job->named,
        .named_stacks = job->names.stacks,
        .outline = &job->outline,
        .view = job->request.view,
        .symbols = &job->symbols,
        .source_notes = job->names.source_notes,
        .only_moment = job->request.only_moment,
        .only_frames = !outputs_have_stacks(&job->outputs),
        .with_idle = job->request.with_idle,
        .addresses = job->addresses,
        .offline = job->options.client.offline,
        .has_symbol_path = job->options.has_symbol_path,
    };
    size_t missing_modules =
        job->addresses || report.only_frames ? 0 : report_missing_modules(&report);
    *is_complete = missing_modules == 0 && !report_lacks_events(&report);
    if (!outputs_have_tables(&job->outputs))
        warn(&report, missing_modules);
    if (outputs_have_frames(&job->outputs) && report_why_no_frames(&report))
        cli_warn("%s", report_why_no_frames(&report));
    return outputs_write(&job->outputs, &report, err);
}

int cli_translate(int argc, char **argv)
{
    memory_prefer_huge_pages();
    SCOPED(translation_deinit) struct translation job = {.request.filter = TRACE_FILTER_ALL};
    job.observer = (struct trace_observer){on_progress, &job};
    stack_profile_init(&job.named);

    struct error err;
    bool is_complete = false;
    enum status status = parse(&job, argc, argv, &err);
    if (status == STATUS_OK)
        status = translate(&job, &err, &is_complete);
    if (status == STATUS_OK && job.options.strict && !is_complete) {
        cli_say("the report is incomplete: symbols or events are missing");
        return EXIT_INCOMPLETE;
    }
    return cli_exit_status(status, &err);
}
