// symd prefetch: gets the symbols that its inputs need, for use without a network.
#include "base/file.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/prefetch/inputs.h"
#include "cli/prefetch/manifest.h"
#include "cli/progress.h"

#include <unistd.h>

struct prefetching {
    struct cli_symbol_options options;
    struct cli_operands paths;
    bool all, list;

    struct wants wants;
    struct input_counts counts;
};

static void prefetching_deinit(struct prefetching *job)
{
    wants_deinit(&job->wants);
}

static enum status parse(struct prefetching *job, int argc, char **argv, struct error *err)
{
    const struct cli_option options[] = {
        {"all", NULL, cli_set_flag, &job->all, "every module that a trace loaded, sampled or not",
         0},
        {"list", NULL, cli_set_flag, &job->list, "fetch nothing; print a symchk manifest", 0},
    };
    const struct cli_syntax syntax = {
        .usage = "prefetch [OPTION...] INPUT...",
        .description =
            "Downloads, indexes and pins the symbols that the inputs need. An input is a trace,\n"
            "a minidump, a PE or ELF file, a folder of those, a symchk manifest, or stacks\n"
            "written with --addresses; - is standard input.\n",
        .examples = "  symd prefetch --list game.etl > wanted.txt\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
        .symbols = &job->options,
    };
    TRY(cli_parse(&syntax, argc, argv, err, &job->paths));
    if (job->paths.count == 0)
        return FAIL(err, STATUS_USAGE, "name an input, as in 'symd prefetch game.etl'");
    if (!job->list)
        return FAIL(err, STATUS_USAGE, "give --list");
    return STATUS_OK;
}

static enum status list(const struct prefetching *job, struct error *err, bool *is_complete)
{
    SCOPED(buffer_deinit) struct buffer manifest = {0};
    size_t left_out = manifest_write(&job->wants, &manifest);
    if (left_out > 0)
        cli_warn("modules left out, since the input does not say which build they are: %zu",
                 left_out);
    if (job->counts.skipped > 0)
        cli_warn("files of other kinds that were skipped: %zu", job->counts.skipped);
    *is_complete = left_out == 0;
    progress_clear();
    return file_write(STDOUT_FILENO, buffer_bytes(&manifest), err);
}

static enum status prefetch(struct prefetching *job, struct error *err, bool *is_complete)
{
    TRY(inputs_read(job->paths, job->all, err, &job->wants, &job->counts));
    if (job->wants.modules.count == 0)
        cli_warn("the input names no modules");
    return list(job, err, is_complete);
}

int cli_prefetch(int argc, char **argv)
{
    memory_prefer_huge_pages();
    SCOPED(prefetching_deinit) struct prefetching job = {0};
    struct error err;
    bool is_complete = false;
    enum status status = parse(&job, argc, argv, &err);
    if (status == STATUS_OK)
        status = prefetch(&job, &err, &is_complete);
    if (status == STATUS_OK && job.options.strict && (!is_complete || job.counts.unreadable > 0)) {
        cli_say("the result is incomplete: some symbols are missing");
        return EXIT_INCOMPLETE;
    }
    return cli_exit_status(status, &err);
}
