#include "base/deadline.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "symd/daemon.h"
#include "wire/local.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ON_DEMAND_IDLE_EXIT (10 * MINUTE)

static enum status read_settings(int argc, char **argv, struct error *err, struct config *config,
                                 struct environment *environment)
{
    const char *file = NULL, *listen = NULL, *cache_dir = NULL, *symbol_path = NULL;
    const struct cli_option options[] = {
        CLI_CONFIG_OPTION(&file),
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
            "so this is only needed to serve a port or to keep one running.\n",
        .examples = "  symd serve --config symd.conf\n"
                    "  symd serve --listen 127.0.0.1:8002 --symbol-path 'srv*/mnt/symbols'\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
    };
    struct cli_operands operands;
    TRY(cli_parse(&syntax, argc, argv, err, &operands));
    if (operands.count > 0)
        return FAIL(err, STATUS_USAGE, "serve takes only options; name a file with --config");
    *environment = environment_capture(&config->arena, symbol_path);
    environment_choose_config(environment, &config->arena, file);
    TRY(config_read(config, environment, err));
    config->listen = listen ?: config->listen;
    // A file that is named for a service outranks what the shell happens to have set.
    if (file && config->symbol_path && !symbol_path)
        environment->items[ENVIRONMENT_SYMBOL_PATH] =
            environment->items[ENVIRONMENT_ALT_SYMBOL_PATH] = "";
    if (!cache_dir)
        cache_dir =
            file ? config->cache_dir : environment_variable("SYMD_CACHE_DIR", config->cache_dir);
    return local_cache_dir(cache_dir, environment, &config->arena, err, &config->cache_dir);
}

static enum status serve(int argc, char **argv, struct error *err)
{
    SCOPED(config_deinit) struct config config = config_defaults();
    struct environment environment;
    TRY(read_settings(argc, argv, err, &config, &environment));
    struct daemon *daemon;
    TRY(daemon_open(&config, &environment, false, err, &daemon));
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

// Of its starter's file, the daemon keeps only what cannot differ from one request to the next.
static enum status open_on_demand(const char *cache_dir, const char *file, struct error *err,
                                  struct daemon **daemon)
{
    static struct config config;
    config = config_defaults();
    struct environment environment = environment_capture(&config.arena, NULL);
    environment_choose_config(&environment, &config.arena, file);
    SCOPED(config_deinit) struct config starter = config_defaults();
    TRY(config_read(&starter, &environment, err));
    config.workers = starter.workers;
    config.cache_size = starter.cache_size;
    config.sets_cache_size = starter.sets_cache_size;
    config.file = arena_text(&config.arena, bytes_of(starter.file));
    config.cache_dir = cache_dir;
    config.idle_exit = ON_DEMAND_IDLE_EXIT;
    environment_choose_config(&environment, &config.arena, "");
    return daemon_open(&config, &environment, true, err, daemon);
}

// `symd daemon CACHE_DIR [CONFIG]` is how a client starts the per-user daemon. Standard output
// carries the reason if that fails, and closes once a daemon is listening.
int cli_daemon(int argc, char **argv)
{
    if (argc < 2 || argc > 3 || argv[1][0] != '/') {
        cli_say("use 'symd serve' to run the daemon");
        return EXIT_USAGE;
    }
    // The client reaps this process, and is left with no child.
    pid_t child = fork();
    if (child != 0)
        _exit(child > 0 ? EXIT_DONE : EXIT_FAILED);
    prctl(PR_SET_NAME, "symd");

    struct error err;
    struct daemon *daemon;
    if (open_on_demand(argv[1], argc == 3 ? argv[2] : "", &err, &daemon) != STATUS_OK) {
        fputs(err.message, stdout);
        return EXIT_FAILED;
    }
    if (!daemon)
        return EXIT_DONE;
    dup2(STDERR_FILENO, STDOUT_FILENO);
    daemon_run(daemon);
}
