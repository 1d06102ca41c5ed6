#include "base/deadline.h"
#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/thread.h"
#include "cli/addresses.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "cli/resolve_format.h"
#include "index/identity.h"
#include "index/outcome.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLUSH_SIZE (256 * KIB)

// A batch is asked for in slices, so that the daemon works on some while another is printed.
#define SLICE_SIZE 16384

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
    bool has_waited, has_asked, is_incomplete, has_bad_address;
};

/** Part of the batch. */
struct slice {
    size_t first, count;
};

/** Threads ask for their slices at once, then take turns to use the session and print. */
struct turns {
    struct session *session;
    pthread_mutex_t lock; // Also guards the session's deadlines.
    pthread_cond_t next_turn;
    size_t current;
    enum status status;
    struct error *err;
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

// Only what could be either is looked at here, since a file may be on a mount that stalls.
static void choose_module(struct session *session, const char *operand)
{
    session->operand = operand;
    const char *slash = strchr(operand, '/');
    struct debug_id id;
    struct stat facts;
    if (slash && slash != operand && operand[0] != '.' &&
        debug_id_parse(bytes_of(slash + 1), &id) &&
        !(stat(operand, &facts) == 0 && S_ISREG(facts.st_mode))) {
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

static enum status print(struct session *session, struct slice slice,
                         const struct symd_symbols *symbols, struct error *err)
{
    const struct address_batch *batch = &session->batch;
    for (size_t i = 0; i < slice.count; i++) {
        struct resolved_address resolved = {.address = batch->addresses.items[slice.first + i],
                                            .bad_text = batch->bad_texts.items[slice.first + i]};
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
        return FAIL(err, STATUS_NOT_FOUND, "there is no file %s; give a file or NAME/ID",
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

// Returns NULL if there is no point in asking.
static struct symd_result *ask(struct turns *turns, struct slice slice)
{
    struct session *session = turns->session;
    struct deadline deadline;
    {
        LOCK_SCOPE(&turns->lock);
        if (turns->status != STATUS_OK || !deadline_passed(session->next_ask))
            return NULL;
        deadline = deadline_in(session->wait_left);
    }
    struct symd_module module = session->module;
    module.addresses = slice.count > 0 ? &session->batch.addresses.items[slice.first] : NULL;
    module.address_count = slice.count;
    struct symd_result *result =
        symd_resolve(session->client, &module, 1, deadline_left_ms(deadline));
    progress_clear();

    enum symd_status status = symd_result_symbols(result, 0)->status;
    LOCK_SCOPE(&turns->lock);
    // Looking up addresses in symbols that are at hand is not waiting.
    if (!session->has_waited || status != SYMD_FOUND)
        session->wait_left = MIN(session->wait_left, deadline_left(deadline));
    session->has_waited = true;
    if (status == SYMD_PENDING && monotonic_now() - deadline.at > STUCK_OVERRUN)
        session->next_ask = deadline_in(STUCK_PAUSE);
    return result;
}

static enum status report(struct session *session, struct slice slice,
                          const struct symd_result *result, struct error *err)
{
    if (!result)
        return print(session, slice, &(struct symd_symbols){.status = SYMD_PENDING}, err);
    const struct symd_symbols *symbols = symd_result_symbols(result, 0);
    TRY(check_symbols(session, symbols, err));
    return print(session, slice, symbols, err);
}

// Earlier slices were started first, and their calls have deadlines.
static enum status wait_for_turn(struct turns *turns, size_t nth)
{
    LOCK_SCOPE(&turns->lock);
    while (turns->current != nth)
        pthread_cond_wait(&turns->next_turn, &turns->lock);
    return turns->status;
}

static void resolve_slice(void *context, size_t nth, __attribute__((unused)) unsigned thread)
{
    struct turns *turns = context;
    size_t first = nth * SLICE_SIZE;
    struct slice slice = {first, MIN(turns->session->batch.addresses.count - first, SLICE_SIZE)};
    struct symd_result *result = ask(turns, slice);
    enum status status = wait_for_turn(turns, nth);
    if (status == STATUS_OK)
        status = report(turns->session, slice, result, turns->err);
    symd_result_destroy(result);

    LOCK_SCOPE(&turns->lock);
    turns->status = status;
    turns->current++;
    pthread_cond_broadcast(&turns->next_turn);
}

static enum status resolve_batch(struct session *session, struct error *err)
{
    struct turns turns = {.session = session,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .next_turn = PTHREAD_COND_INITIALIZER,
                          .err = err};
    size_t count = howmany(session->batch.addresses.count, SLICE_SIZE);
    parallel_for(MAX(count, 1), resolve_slice, &turns);
    return turns.status;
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
            "Names the functions at addresses. MODULE is a PDB, PE, ELF or Breakpad file, or\n"
            "NAME/ID to find it on the symbol path. Addresses are hex: from the image base\n"
            "for Windows, and as addr2line takes them for ELF. Without any, they are read\n"
            "from standard input, one a line.\n",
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
        return FAIL(err, STATUS_USAGE, "name a file or NAME/ID; see 'symd resolve --help'");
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
