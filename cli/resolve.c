#include "base/deadline.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/addresses.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "cli/resolve_format.h"
#include "index/identity.h"
#include "index/outcome.h"

#include <fcntl.h>
#include <unistd.h>

#define FLUSH_SIZE (256 * KIB)

// Each call to a stuck daemon overruns its deadline, so input that is queued does without it for a
// while.
#define STUCK_OVERRUN (400 * MILLISECOND)
#define STUCK_PAUSE (10 * SECOND)

struct session {
    struct cli_symbol_options options;
    resolve_format *format;
    const char *operand;
    struct arena arena;
    struct symd_file file;
    struct symd_module module;
    struct symd_client *client;
    int64_t wait_left;
    struct deadline next_ask;
    struct address_batch batch;
    struct buffer out;
    enum symd_status last_status;
    bool has_asked, is_incomplete, has_bad_address;
};

static void session_deinit(struct session *session)
{
    symd_client_destroy(session->client);
    address_batch_deinit(&session->batch);
    buffer_deinit(&session->out);
    arena_deinit(&session->arena);
}

static enum status set_format(const char *text, struct error *err, void *target)
{
    resolve_format **format = target;
    *format = text_equal_any_case(bytes_of(text), "text")   ? resolve_format_text
              : text_equal_any_case(bytes_of(text), "tsv")  ? resolve_format_tsv
              : text_equal_any_case(bytes_of(text), "json") ? resolve_format_json
                                                            : NULL;
    return *format ? STATUS_OK : FAIL(err, STATUS_USAGE, "'%s' is not text, tsv or json", text);
}

// Nothing is opened here, since the file may be on a mount that stalls.
static void choose_module(struct session *session, const char *operand)
{
    session->operand = operand;
    const char *slash = strchr(operand, '/');
    struct debug_id id;
    if (slash && slash != operand && operand[0] != '.' &&
        debug_id_parse(bytes_of(slash + 1), &id)) {
        session->module.debug_file = arena_text(
            &session->arena, (struct bytes){(const uint8_t *)operand, (size_t)(slash - operand)});
        session->module.debug_id = slash + 1;
    } else {
        session->file.path = operand;
        session->module.files = &session->file;
        session->module.file_count = 1;
    }
}

static enum status flush(struct session *session, struct error *err)
{
    enum status status = file_write(STDOUT_FILENO, buffer_bytes(&session->out), err);
    session->out.size = 0;
    if (status != STATUS_OK)
        error_prefix(err, "standard output");
    return status;
}

static void note_bad_address(struct session *session, struct resolved_address *resolved)
{
    if (!session->has_bad_address)
        cli_warn("'%s' is not an address; write one in hex on each line", resolved->bad_text);
    session->has_bad_address = true;
    resolved->quality = "bad_address";
}

static enum status print(struct session *session, const struct symd_symbols *symbols,
                         struct error *err)
{
    const struct address_batch *batch = &session->batch;
    for (size_t i = 0; i < batch->addresses.count; i++) {
        struct resolved_address resolved = {.address = batch->addresses.items[i],
                                            .bad_text = batch->bad_texts.items[i]};
        if (resolved.bad_text) {
            note_bad_address(session, &resolved);
        } else if (!symbols->answers) {
            resolved.quality = symbol_status_name((enum symbol_status)symbols->status);
        } else {
            const struct symd_answer *answer = &symbols->answers[i];
            resolved.answer = answer->frame ? answer : NULL;
            resolved.quality = symbol_quality_name((enum symbol_quality)answer->quality);
        }
        session->is_incomplete |= !resolved.answer;
        session->format(&session->out, &resolved);
        if (session->out.size >= FLUSH_SIZE)
            TRY(flush(session, err));
    }
    return flush(session, err);
}

// A module that is missing is an answer, but a named file that cannot be used is a failure.
static enum status check_symbols(struct session *session, const struct symd_symbols *symbols,
                                 struct error *err)
{
    bool is_news = !session->has_asked || symbols->status != session->last_status;
    session->has_asked = true;
    session->last_status = symbols->status;
    session->is_incomplete |= symbols->status != SYMD_FOUND;
    if (session->file.path && symbols->status == SYMD_NOT_FOUND)
        return FAIL(err, STATUS_NOT_FOUND, "there is no file %s; give a PDB file or NAME/ID",
                    session->operand);
    if (session->file.path && symbols->status == SYMD_NO_IDENTITY)
        return FAIL(err, STATUS_USAGE, "a server cannot read your files; give NAME/ID");
    if (session->file.path && symbols->status != SYMD_FOUND && symbols->status != SYMD_PENDING)
        return FAIL(err, STATUS_MALFORMED, "%s (%s)", symbols->detail,
                    symbol_status_name((enum symbol_status)symbols->status));
    const char *lead = symbols->status != SYMD_FOUND ? ""
                       : symbols->shortfall != SYMD_FOUND
                           ? "names are from the image alone; its symbol file: "
                           : "passed over ";
    if (is_news && *symbols->detail)
        cli_warn("%s: %s%s", session->operand, lead, symbols->detail);
    return STATUS_OK;
}

static enum status resolve_batch(struct session *session, struct error *err)
{
    if (!deadline_passed(session->next_ask))
        return print(session, &(struct symd_symbols){.status = SYMD_PENDING}, err);
    session->module.addresses = session->batch.addresses.items;
    session->module.address_count = session->batch.addresses.count;
    struct deadline deadline = deadline_in(session->wait_left);
    struct symd_result *result =
        symd_resolve(session->client, &session->module, 1, deadline_left_ms(deadline));
    progress_clear();
    const struct symd_symbols *symbols = symd_result_symbols(result, 0);
    // Looking up addresses in symbols that are at hand is not waiting.
    if (!session->has_asked || symbols->status != SYMD_FOUND)
        session->wait_left = deadline_left(deadline);
    if (symbols->status == SYMD_PENDING && monotonic_now() - deadline.at > STUCK_OVERRUN)
        session->next_ask = deadline_in(STUCK_PAUSE);
    enum status status = check_symbols(session, symbols, err);
    if (status == STATUS_OK)
        status = print(session, symbols, err);
    symd_result_destroy(result);
    return status;
}

static enum status resolve_input(struct session *session, struct error *err)
{
    SCOPED(address_reader_deinit) struct address_reader reader = {.fd = STDIN_FILENO};
    for (;;) {
        address_batch_clear(&session->batch);
        TRY(address_reader_next(&reader, err, &session->batch));
        if (session->batch.addresses.count == 0)
            return session->has_asked ? STATUS_OK : resolve_batch(session, err);
        // Input that was already queued belongs to the same batch as far as its sender knows.
        if (reader.had_to_wait) {
            session->wait_left = session->options.deadline;
            session->next_ask = deadline_in(0);
        }
        TRY(resolve_batch(session, err));
    }
}

static enum status resolve(struct session *session, int argc, char **argv, struct error *err)
{
    const struct cli_option options[] = {
        {"format", "FORMAT", set_format, &session->format, "text, tsv or json [text]", 'f'},
    };
    const struct cli_syntax syntax = {
        .usage = "resolve [OPTION...] MODULE [ADDRESS...]",
        .description =
            "Names the functions at addresses. MODULE is a PDB file, or NAME/ID to find it\n"
            "on the symbol path. Addresses are hex, relative to the image base; without\n"
            "any, they are read from standard input, one a line.\n",
        .examples =
            "  symd resolve game.pdb 0x1040 0x2f10\n"
            "  symd resolve --format tsv game.pdb/3249D99D0C4049318610F4E4FB0B69361 < list\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
        .symbols = &session->options,
    };
    struct cli_operands operands;
    TRY(cli_parse(&syntax, argc, argv, err, &operands));
    if (operands.count == 0 || *operands.items[0] == '\0')
        return FAIL(err, STATUS_USAGE, "name a PDB file or NAME/ID; see 'symd resolve --help'");
    if (fcntl(STDOUT_FILENO, F_GETFD) < 0)
        return FAIL(err, STATUS_SYSTEM, "standard output is closed");
    choose_module(session, operands.items[0]);
    session->wait_left = session->options.deadline;
    struct symd_error refusal;
    session->client = symd_client_create(&session->options.client, &refusal);
    if (!session->client)
        return FAIL(err, STATUS_USAGE, "%s", refusal.message);

    if (operands.count == 1)
        return resolve_input(session, err);
    for (size_t i = 1; i < operands.count; i++)
        address_batch_add(&session->batch, bytes_of(operands.items[i]));
    return resolve_batch(session, err);
}

int cli_resolve(int argc, char **argv)
{
    SCOPED(session_deinit) struct session session = {.format = resolve_format_text};
    struct error err;
    enum status status = resolve(&session, argc, argv, &err);
    if (status == STATUS_OK && session.options.strict && session.is_incomplete)
        return EXIT_INCOMPLETE;
    return cli_exit_status(status, &err);
}
