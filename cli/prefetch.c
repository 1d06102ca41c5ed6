// symd prefetch: gets the symbols that its inputs need, for use without a network.
#include "base/file.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/prefetch/bundle.h"
#include "cli/prefetch/manifest.h"
#include "cli/prefetch/neighbours.h"
#include "cli/prefetch/summary.h"
#include "cli/progress.h"

#include <strings.h>
#include <unistd.h>

struct prefetching {
    struct cli_symbol_options options;
    struct cli_operands paths;
    bool all, list;
    const char *bundle;
    summary_writer *write_summary; // NULL unless --format was given.

    struct wants wants;
    struct input_counts counts;
    struct fetched fetched;
};

static void prefetching_deinit(struct prefetching *job)
{
    fetched_deinit(&job->fetched);
    wants_deinit(&job->wants);
}

static enum status set_format(const char *text, struct error *err, void *target)
{
    bool is_json = strcasecmp(text, "json") == 0;
    if (!is_json && strcasecmp(text, "text") != 0)
        return FAIL(err, STATUS_USAGE, "'%s' is not a format; use text or json", text);
    *(summary_writer **)target = is_json ? summary_write_json : summary_write_text;
    return STATUS_OK;
}

static enum status parse(struct prefetching *job, int argc, char **argv, struct error *err)
{
    const struct cli_option options[] = {
        {"all", NULL, cli_set_flag, &job->all, "every module that a trace loaded, sampled or not",
         0},
        {"list", NULL, cli_set_flag, &job->list, "fetch nothing; print a symchk manifest", 0},
        {"bundle", "FILE", cli_set_text, &job->bundle, "also pack the files into this zip", 0},
        {"format", "FORMAT", set_format, &job->write_summary, "text or json [text]", 'f'},
    };
    const struct cli_syntax syntax = {
        .usage = "prefetch [OPTION...] INPUT...",
        .description =
            "Downloads, indexes and pins the symbols that the inputs need. An input is a trace,\n"
            "a minidump, a PE or ELF file, a folder of those, a symchk manifest, or stacks\n"
            "written with --addresses; - is standard input.\n",
        .examples = "  symd prefetch game.etl crash.dmp\n"
                    "  symd prefetch --list game.etl > wanted.txt\n"
                    "  symd prefetch wanted.txt --bundle symbols.zip\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
        .symbols = &job->options,
        .deadline = FETCH_NO_DEADLINE,
        .deadline_help = "stop waiting after this long [not while there is progress]",
    };
    TRY(cli_parse(&syntax, argc, argv, err, &job->paths));
    if (job->paths.count == 0)
        return FAIL(err, STATUS_USAGE, "name an input, as in 'symd prefetch game.etl'");
    if (job->list && (job->bundle || job->write_summary))
        return FAIL(err, STATUS_USAGE, "--list only prints a manifest, so it cannot go with --%s",
                    job->bundle ? "bundle" : "format");
    if (job->bundle && fetch_uses_server(&job->options))
        return FAIL(err, STATUS_USAGE,
                    "--bundle is not supported with --server or SYMD_SERVER, since the files "
                    "stay in that server's cache");
    return job->bundle ? bundle_check_path(job->bundle, job->paths, err) : STATUS_OK;
}

static enum status list(const struct prefetching *job, struct error *err, bool *is_complete)
{
    SCOPED(buffer_deinit) struct buffer manifest = {0};
    size_t left_out = manifest_write(&job->wants, &manifest);
    if (left_out > 0)
        cli_warn("modules left out, since the input has no symbol-store key for them: %zu",
                 left_out);
    if (job->counts.skipped > 0)
        cli_warn("files of other kinds that were skipped: %zu", job->counts.skipped);
    *is_complete = left_out == 0;
    progress_clear();
    return file_write(STDOUT_FILENO, buffer_bytes(&manifest), err);
}

static size_t count_with(const struct fetched *fetched, enum symd_status status)
{
    size_t count = 0;
    VECTOR_FOR (module, &fetched->modules)
        count += module->status == status;
    return count;
}

static enum status fetch(struct prefetching *job, struct error *err, bool *is_complete)
{
    TRY(fetch_wants(&job->wants, &job->options, err, &job->fetched));
    *is_complete = count_with(&job->fetched, SYMD_FOUND) == job->fetched.modules.count;
    if (!*is_complete && !job->options.has_symbol_path)
        cli_warn("no symbol path is set, so nothing could be downloaded; give --symbol-path or "
                 "set _NT_SYMBOL_PATH");
    if (count_with(&job->fetched, SYMD_PENDING) > 0)
        cli_warn("some modules are still pending; run this again to finish them");
    if (job->bundle) {
        neighbours_list(&job->fetched);
        TRY(bundle_write(job->bundle, &job->fetched, err));
    }

    progress_clear();
    const struct summary summary = {&job->fetched, job->counts, job->bundle};
    struct report_sink sink = {.fd = STDOUT_FILENO};
    (job->write_summary ?: summary_write_text)(&summary, &sink);
    return report_sink_finish(&sink, err);
}

static enum status prefetch(struct prefetching *job, struct error *err, bool *is_complete)
{
    TRY(inputs_read(job->paths, job->all, err, &job->wants, &job->counts));
    if (job->wants.modules.count == 0)
        cli_warn("the input names no modules");
    return job->list ? list(job, err, is_complete) : fetch(job, err, is_complete);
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
