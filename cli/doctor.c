#include "cli/doctor.h"

#include "base/errand.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/doctor_module.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "client/transport.h"
#include "symd/checkup.h"
#include "symd/instance.h"

#include <stdio.h>
#include <sys/statvfs.h>
#include <unistd.h>

// Longer than a connection may take, so that a dead host is named as that.
#define DEFAULT_DEADLINE (15 * SECOND)
#define REPLY_TIME (500 * MILLISECOND) // Of the deadline, for the daemon to start and to reply.
#define LEAST_FREE_SPACE (256 * MIB)

struct session {
    struct cli_symbol_options options;
    doctor_format *format;
    struct arena arena;
    struct wire_module module;
    size_t module_count;
    struct symd_client *client;
    struct deadline deadline;
    pid_t earlier_daemon;
    struct buffer reply;
    struct doctor_report report;
};

struct cache_look {
    char folder[PATH_MAX];
    enum status status;
    struct error err;
    uint64_t free_space;
    pid_t daemon;
};

static void session_deinit(struct session *session)
{
    symd_client_destroy(session->client);
    buffer_deinit(&session->reply);
    arena_deinit(&session->arena);
}

static enum status set_format(const char *text, struct error *err, void *target)
{
    doctor_format **format = target;
    *format = text_equal_any_case(bytes_of(text), "text")   ? doctor_format_text
              : text_equal_any_case(bytes_of(text), "json") ? doctor_format_json
                                                            : NULL;
    return *format ? STATUS_OK : FAIL(err, STATUS_USAGE, "'%s' is not text or json", text);
}

static struct wire_check make_check(const char *status, const char *text, const char *advice,
                                    const char *place)
{
    return (struct wire_check){.health = *advice ? HEALTH_PROBLEM : HEALTH_OK,
                               .status = status,
                               .text = text,
                               .advice = advice,
                               .place = place};
}

static void look_at_cache(void *state)
{
    struct cache_look *look = state;
    look->status = file_check_writable(look->folder, &look->err);
    struct statvfs disk;
    AUTO_FREE char *existing = file_nearest_existing(look->folder);
    if (statvfs(existing, &disk) == 0)
        look->free_space = (uint64_t)disk.f_bavail * disk.f_frsize;
    look->daemon = instance_holder(look->folder);
}

// Returns whether the folder answers. If not, nothing else may touch it.
static bool check_cache(struct session *session)
{
    const char *folder = session->client->options.cache_dir;
    struct doctor_report *report = &session->report;
    struct cache_look look = {0};
    snprintf(look.folder, sizeof(look.folder), "%s", folder);
    if (!errand_finish(errand_start(look_at_cache, &look, sizeof(look)), session->deadline,
                       &look)) {
        report->cache =
            make_check("unreachable", "it does not answer",
                       "check its mount, or choose a local one with --cache-dir", folder);
        return false;
    }
    session->earlier_daemon = look.daemon;
    report->free_space = look.free_space;
    if (look.status != STATUS_OK)
        report->cache = make_check(
            "denied", arena_printf(&session->arena, "it is not writable: %s", look.err.message),
            "make it writable, or choose another with --cache-dir", folder);
    else if (look.free_space < LEAST_FREE_SPACE)
        report->cache = make_check("over_limit", "its disk is all but full",
                                   "free some space, or choose another with --cache-dir", folder);
    else
        report->cache = make_check("found", "writable", "", folder);
    return true;
}

static enum status ask_daemon(struct session *session, struct error *err)
{
    struct symd_client *client = session->client;
    int64_t left = deadline_left(session->deadline);
    struct wire_request request = {
        .offline = client->options.offline,
        .refresh = client->options.refresh,
        .wait_ms =
            (uint32_t)MIN(MAX(left - REPLY_TIME, left / 2) / MILLISECOND, WIRE_WAIT_LIMIT_MS),
        .asker = client->asker,
        .modules = &session->module,
        .module_count = session->module_count,
    };
    if (!client->options.server)
        request.environment = client->environment;
    SCOPED(buffer_deinit) struct buffer body = {0};
    wire_request_encode(&request, &body);
    TRY(transport_exchange(client, WIRE_DOCTOR_PATH, buffer_bytes(&body), session->deadline, err,
                           &session->reply));
    return wire_checkup_decode(buffer_bytes(&session->reply), &session->arena, err,
                               &session->report.checkup);
}

// Without the login that its URL may hold.
static const char *shown_server(struct session *session)
{
    const char *url = session->client->options.server;
    const char *at = url ? strrchr(url, '@') : NULL;
    if (!url)
        return "";
    const char *host = at ? at + 1 : strstr(url, "://") + strlen("://");
    return arena_printf(&session->arena, "%.*s", (int)strcspn(host, "?"), host);
}

static bool check_daemon(struct session *session)
{
    struct doctor_report *report = &session->report;
    const struct symd_options *options = &session->client->options;
    struct error err;
    if (ask_daemon(session, &err) != STATUS_OK) {
        const char *advice = options->server ? "check the address, and that 'symd serve' runs there"
                             : session->earlier_daemon
                                 ? "end it with 'symd stop'; the next command starts another"
                                 : "run 'symd serve' to see why, or try another --cache-dir";
        report->daemon =
            make_check("unreachable", arena_text(&session->arena, bytes_of(err.message)), advice,
                       shown_server(session));
        return false;
    }
    bool was_running =
        options->server || session->earlier_daemon == instance_holder(options->cache_dir);
    report->daemon =
        make_check(was_running ? "running" : "started",
                   arena_printf(&session->arena, "symd %s, %s", report->checkup.version,
                                was_running ? "already running" : "started just now"),
                   "", shown_server(session));
    return true;
}

static void describe_path_here(struct session *session)
{
    struct wire_checkup *checkup = &session->report.checkup;
    if (session->client->options.server) {
        *checkup = (struct wire_checkup){.module = ""};
        session->report.path.text = "it is the server's own, so it is not known";
        return;
    }
    SCOPED(sources_release)
    struct sources *sources =
        config_sources(session->options.config, &session->client->environment);
    checkup_describe(sources, &session->client->environment, &session->arena, checkup);
    session->report.path.text = "no source was probed, since that takes the daemon";
}

static void examine(struct session *session)
{
    struct doctor_report *report = &session->report;
    report->config_file = session->options.config->file;
    report->cache = report->path = report->daemon = WIRE_CHECK_NONE;
    report->daemon.text = "not asked, since it lives in the cache";
    if (!(session->client->options.server || check_cache(session)) || !check_daemon(session)) {
        describe_path_here(session);
        return;
    }
    size_t places = 0;
    for (size_t i = 0; i < report->checkup.source_count; i++)
        places += *report->checkup.sources[i].place != '\0';
    if (places == 0)
        report->path = make_check("not_found", "it has no place to look in",
                                  "set _NT_SYMBOL_PATH or give --symbol-path; 'srv*' alone means "
                                  "Microsoft's server",
                                  "");
}

// The daemon knows only whether a part of the path came with the request.
static void name_origins(struct session *session)
{
    const struct symd_options *given = &session->options.client;
    const struct config *config = session->options.config;
    const struct wire_checkup *checkup = &session->report.checkup;
    bool is_in_file = config->symbol_path && !session->client->options.server;
    for (size_t i = 0; i < checkup->source_count; i++) {
        struct wire_source *source = &checkup->sources[i];
        if (!*source->origin)
            source->origin = is_in_file ? config->file : "the daemon's settings";
        else if (given->symbol_path)
            source->origin = "--symbol-path";
    }
}

static enum status read_arguments(struct session *session, int argc, char **argv, struct error *err)
{
    const struct cli_option options[] = {
        {"format", "FORMAT", set_format, &session->format, "text or json [text]", 'f'},
    };
    const struct cli_syntax syntax = {
        .usage = "doctor [OPTION...] [NAME/ID | FILE]",
        .description =
            "Says why symbols are slow or missing. It checks the cache and the daemon, prints\n"
            "the symbol path as it is understood, and probes every source. Given a module, it\n"
            "also shows what each source says of it. It exits with 1 if it finds a problem.\n",
        .examples = "  symd doctor\n"
                    "  symd doctor --offline --symbol-path 'srv*/mnt/symbols'\n"
                    "  symd doctor --refresh game.pdb/3F2A6C1D9B8E4F70A1B2C3D4E5F607181\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
        .symbols = &session->options,
        .deadline = DEFAULT_DEADLINE,
        .deadline_help = "the longest that the whole check may take [15s]",
    };
    struct cli_operands operands;
    TRY(cli_parse(&syntax, argc, argv, err, &operands));
    if (operands.count > 1)
        return FAIL(err, STATUS_USAGE, "doctor takes at most one module");
    // With less, a sound daemon would be taken for a stuck one.
    if (session->options.deadline < SECOND)
        return FAIL(err, STATUS_USAGE, "--deadline: doctor needs at least 1s");
    session->deadline = deadline_in(session->options.deadline);
    session->module_count = operands.count;
    if (operands.count == 0)
        return STATUS_OK;
    return doctor_module_read(operands.items[0], session->deadline, &session->arena, err,
                              &session->module);
}

static enum status doctor(struct session *session, int argc, char **argv, struct error *err)
{
    TRY(read_arguments(session, argc, argv, err));
    struct symd_error error;
    session->client = symd_client_create(&session->options.client, &error);
    if (!session->client)
        return FAIL(err, STATUS_USAGE, "%s", error.message);
    examine(session);
    name_origins(session);
    SCOPED(buffer_deinit) struct buffer out = {0};
    session->format(&session->report, &out);
    return file_write(STDOUT_FILENO, buffer_bytes(&out), err);
}

int cli_doctor(int argc, char **argv)
{
    SCOPED(session_deinit) struct session session = {.format = doctor_format_text};
    struct error err;
    enum status status = doctor(&session, argc, argv, &err);
    if (status != STATUS_OK)
        return cli_exit_status(status, &err);
    return doctor_count_problems(&session.report) > 0 ? EXIT_FAILED : EXIT_DONE;
}
