#include "base/deadline.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "symd/daemon.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ON_DEMAND_IDLE_EXIT (10 * MINUTE)

static enum status read_settings(int argc, char **argv, struct error *err, struct config *config)
{
    const char *file = NULL, *listen = NULL, *cache_dir = NULL, *symbol_path = NULL;
    const struct cli_option options[] = {
        {"config", "FILE", cli_set_text, &file, "read settings from this file", 0},
        {"listen", "HOST:PORT", cli_set_text, &listen, "also serve this loopback address", 0},
        {"symbol-path", "PATH", cli_set_text, &symbol_path,
         "for requests that bring none [$_NT_SYMBOL_PATH]", 0},
        {"cache-dir", "DIR", cli_set_text, &cache_dir,
         "the cache [$SYMD_CACHE_DIR or ~/.cache/symd]", 0},
    };
    const struct cli_syntax syntax = {
        .usage = "serve [OPTION...]",
        .description =
            "Runs the daemon in the foreground. Other commands start one by themselves,\n"
            "so this is only needed to change its settings or to serve a port.\n",
        .examples = "  symd serve --config symd.conf\n"
                    "  symd serve --listen 127.0.0.1:8002 --symbol-path 'srv*/mnt/symbols'\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
    };
    struct cli_operands operands;
    TRY(cli_parse(&syntax, argc, argv, err, &operands));
    if (operands.count > 0)
        return FAIL(err, STATUS_USAGE, "serve takes only options; name a file with --config");
    if (file)
        TRY(config_read(config, file, err));
    config->listen = listen ? listen : config->listen;
    config->cache_dir = cache_dir ? cache_dir : config->cache_dir;
    if (symbol_path) {
        config->symbol_path = symbol_path;
        config->folder = NULL;
    }
    return STATUS_OK;
}

static enum status serve(int argc, char **argv, struct error *err)
{
    SCOPED(config_deinit) struct config config = config_defaults();
    TRY(read_settings(argc, argv, err, &config));
    struct daemon *daemon;
    TRY(daemon_open(&config, false, err, &daemon));
    if (!daemon)
        return FAIL(err, STATUS_SYSTEM,
                    "another 'symd serve' is using this cache; end it with 'symd stop'");
    VECTOR_FOR (warning, &daemon_symbol_path(daemon)->warnings)
        cli_warn("%s", *warning);
    if (daemon_url(daemon))
        cli_say("listening on %s", daemon_url(daemon));
    else
        cli_say("listening for your own commands");
    daemon_run(daemon);
}

int cli_serve(int argc, char **argv)
{
    struct error err;
    return cli_exit_status(serve(argc, argv, &err), &err);
}

// `symd daemon CACHE_DIR` is how a client starts the per-user daemon. Standard output carries the
// reason if that fails, and closes once a daemon is listening.
int cli_daemon(int argc, char **argv)
{
    if (argc != 2 || argv[1][0] != '/') {
        cli_say("use 'symd serve' to run the daemon");
        return EXIT_USAGE;
    }
    // The client reaps this process, and is left with no child.
    pid_t child = fork();
    if (child != 0)
        _exit(child > 0 ? EXIT_DONE : EXIT_FAILED);
    prctl(PR_SET_NAME, "symd");

    SCOPED(config_deinit) struct config config = config_defaults();
    config.cache_dir = argv[1];
    config.symbol_path = "";
    config.idle_exit = ON_DEMAND_IDLE_EXIT;
    struct error err;
    struct daemon *daemon;
    if (daemon_open(&config, true, &err, &daemon) != STATUS_OK) {
        fputs(err.message, stdout);
        return EXIT_FAILED;
    }
    if (!daemon)
        return EXIT_DONE;
    dup2(STDERR_FILENO, STDOUT_FILENO);
    daemon_run(daemon);
}
