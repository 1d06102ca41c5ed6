// symd fold: names and merges stacks that were written with --addresses.
#include "base/deadline.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/naming.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "report/format.h"
#include "trace/companions.h"
#include "trace/folded.h"

#include <inttypes.h>
#include <unistd.h>

#define MODULES_EXPLAINED 5

struct folding {
    struct cli_symbol_options options;
    struct naming_request naming;
    const char *path;
    struct trace_input input;
    struct stack_profile recorded, named;
    struct trace_facts facts;
    struct arena arena;
};

static void folding_deinit(struct folding *job)
{
    symd_client_destroy(job->naming.client);
    trace_input_deinit(&job->input);
    stack_profile_deinit(&job->recorded);
    stack_profile_deinit(&job->named);
    arena_deinit(&job->arena);
}

static enum status parse(struct folding *job, int argc, char **argv, struct error *err)
{
    const struct cli_option options[] = {NAMING_OPTIONS(&job->naming)};
    const struct cli_syntax syntax = {
        .usage = "fold [OPTION...] [FILE]",
        .description = "Names the stacks that 'symd translate --addresses' wrote, from FILE or\n"
                       "standard input, and writes them merged as folded stacks.\n",
        .examples = "  symd fold game.stacks > game.folded\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
        .symbols = &job->options,
    };
    struct cli_operands operands;
    TRY(cli_parse(&syntax, argc, argv, err, &operands));
    if (operands.count > 1)
        return FAIL(err, STATUS_USAGE,
                    "fold takes one file; join several with 'cat A B | symd fold'");
    job->path = operands.count == 1 ? operands.items[0] : "-";

    struct symd_error cause;
    if (!(job->naming.client = symd_client_create(&job->options.client, &cause)))
        return FAIL(err, STATUS_USAGE, "%s", cause.message);
    return STATUS_OK;
}

static enum status read_stacks(struct folding *job, struct error *err)
{
    SCOPED(trace_file_close) struct trace_file file;
    TRY(trace_file_open(job->path, err, &file));
    if (strcmp(job->path, "-") != 0)
        companions_add_neighbours(&job->input, job->path);
    return folded_read(&file, NULL, err, &job->recorded, &job->facts);
}

// Returns whether every module has its symbols.
static bool warn_of_missing(const struct folding *job, struct naming_result result)
{
    for (const char *const *note = result.source_notes; *note; note++)
        cli_warn("%s", *note);
    size_t missing = 0;
    for (uint32_t module = 1; module < job->recorded.modules.count; module++) {
        const struct module_outcome *outcome = &result.outcomes[module];
        if (outcome->status != SYMBOLS_FOUND && missing++ < MODULES_EXPLAINED)
            cli_warn("%s: %s: %s", stack_module_name(&job->recorded, module),
                     symbol_status_name(outcome->status), outcome->detail);
    }
    if (missing > MODULES_EXPLAINED)
        cli_warn("and no symbols for %zu more", missing - MODULES_EXPLAINED);
    uint64_t unclear = job->facts.unclear_stacks;
    if (unclear > 0)
        cli_warn("stacks that have lost their '# builds=' line, and so some names: %" PRIu64,
                 unclear);
    return missing == 0;
}

static enum status fold(struct folding *job, struct error *err, bool *is_complete)
{
    TRY(read_stacks(job, err));
    if (job->recorded.weights.count == 0)
        cli_warn("the input holds no stacks");
    job->naming.recorded = &job->recorded;
    job->naming.input = &job->input;
    job->naming.time_left = job->options.deadline;
    job->naming.keep_offsets = !stack_profile_has_identities(&job->recorded);
    struct naming_result names = naming_fold(&job->naming, &job->arena, &job->named);
    free(names.stacks);
    *is_complete = warn_of_missing(job, names);

    progress_clear();
    struct report_sink sink = {.fd = STDOUT_FILENO};
    report_write_stacks(&job->named, true, false, &sink);
    return report_sink_finish(&sink, err);
}

int cli_fold(int argc, char **argv)
{
    memory_prefer_huge_pages();
    SCOPED(folding_deinit) struct folding job = {0};
    stack_profile_init(&job.recorded);
    stack_profile_init(&job.named);

    struct error err;
    bool is_complete = false;
    enum status status = parse(&job, argc, argv, &err);
    if (status == STATUS_OK)
        status = fold(&job, &err, &is_complete);
    if (status == STATUS_OK && job.options.strict && !is_complete)
        return EXIT_INCOMPLETE;
    return cli_exit_status(status, &err);
}
