// symd fold: names and merges stacks that were written with --addresses.
#include "base/deadline.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/naming.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "report/format.h"
#include "stacks/parser.h"
#include "trace/companions.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define READ_SIZE (256 * KIB)
#define LONGEST_LINE (16 * MIB)
#define MODULES_EXPLAINED 5

struct folding {
    struct cli_symbol_options options;
    struct naming_request naming;
    const char *path; // NULL for standard input.
    struct trace_input input;
    struct stack_profile recorded, named;
    struct stack_parser *parser;
    uint64_t line_number;
    struct arena arena;
};

static void folding_deinit(struct folding *job)
{
    symd_client_destroy(job->naming.client);
    trace_input_deinit(&job->input);
    stack_parser_destroy(&job->parser);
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
    job->path =
        operands.count == 1 && strcmp(operands.items[0], "-") != 0 ? operands.items[0] : NULL;

    struct symd_error cause;
    if (!(job->naming.client = symd_client_create(&job->options.client, &cause)))
        return FAIL(err, STATUS_USAGE, "%s", cause.message);
    return STATUS_OK;
}

// Takes the whole lines of `unread`, or at the end all of it.
static enum status take_lines(struct folding *job, struct buffer *unread, bool is_end,
                              struct error *err)
{
    const uint8_t *start = unread->data, *end = start + unread->size;
    for (const uint8_t *stop; start < end; start = MIN(stop + 1, end), job->line_number++) {
        stop = memchr(start, '\n', (size_t)(end - start)) ?: is_end ? end : NULL;
        if (!stop)
            break;
        // A carriage return ends a line too, unless it is only the first half of this one's end.
        const uint8_t *carriage_return = memchr(start, '\r', (size_t)(stop - start));
        stop = carriage_return && carriage_return + 1 < stop ? carriage_return : stop;
        struct bytes line = {start, (size_t)(stop - start)};
        TRY(text_skip_byte_order_mark(&line, err));
        TRY(stack_parser_add_line(job->parser, line, err));
    }
    unread->size = (size_t)(end - start);
    memmove(unread->data, start, unread->size);
    if (unread->size > LONGEST_LINE)
        return FAIL(err, STATUS_OVER_LIMIT, "the line is over the limit of 16 MiB");
    return STATUS_OK;
}

static enum status read_lines(struct folding *job, int fd, struct error *err)
{
    SCOPED(buffer_deinit) struct buffer unread = {0};
    job->line_number = 1;
    for (ssize_t got = -1; got != 0;) {
        got = read(fd, buffer_reserve(&unread, READ_SIZE), READ_SIZE);
        if (got < 0 && errno != EINTR)
            return FAIL(err, STATUS_SYSTEM, "cannot read: %m");
        unread.size += (size_t)MAX(got, 0);
        TRY(take_lines(job, &unread, got == 0, err));
    }
    return STATUS_OK;
}

static enum status read_stacks(struct folding *job, struct error *err)
{
    AUTO_CLOSE int fd = -1;
    if (job->path) {
        // A pipe is welcome, as on standard input.
        if ((fd = open(job->path, O_RDONLY | O_CLOEXEC)) < 0)
            return FAIL(err, STATUS_SYSTEM, "cannot open %s: %m", job->path);
        companions_add_neighbours(&job->input, job->path);
    }
    enum status status = read_lines(job, job->path ? fd : STDIN_FILENO, err);
    if (status != STATUS_OK)
        error_prefix(err, "%s:%" PRIu64, job->path ?: "standard input", job->line_number);
    return status;
}

static bool has_identities(const struct stack_profile *profile)
{
    VECTOR_FOR (module, &profile->modules) {
        if (module->debug_id != 0)
            return true;
    }
    return false;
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
    uint64_t unclear = stack_parser_unclear_stacks(job->parser);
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
    job->naming.keep_offsets = !has_identities(&job->recorded);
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
    job.parser = stack_parser_create(&job.recorded);

    struct error err;
    bool is_complete = false;
    enum status status = parse(&job, argc, argv, &err);
    if (status == STATUS_OK)
        status = fold(&job, &err, &is_complete);
    if (status == STATUS_OK && job.options.strict && !is_complete)
        return EXIT_INCOMPLETE;
    return cli_exit_status(status, &err);
}
