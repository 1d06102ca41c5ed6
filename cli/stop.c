#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "symd/instance.h"

static enum status stop(int argc, char **argv, struct error *err)
{
    const char *cache_dir = NULL, *file = NULL;
    bool quiet = false;
    const struct cli_option options[] = {
        {"cache-dir", "DIR", cli_set_text, &cache_dir,
         "the cache [$SYMD_CACHE_DIR or ~/.cache/symd]", 0},
        CLI_CONFIG_OPTION(&file),
        {"quiet", NULL, cli_set_flag, &quiet, "say nothing if no daemon is running", 'q'},
    };
    const struct cli_syntax syntax = {
        .usage = "stop [OPTION...]",
        .description =
            "Stops your daemon and waits until it has gone. The cache is kept; downloads\n"
            "that have not finished are dropped.\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
    };
    struct cli_operands operands;
    TRY(cli_parse(&syntax, argc, argv, err, &operands));
    if (operands.count > 0)
        return FAIL(err, STATUS_USAGE, "stop takes only options; name a cache with --cache-dir");

    SCOPED(config_deinit) struct config config = config_defaults();
    TRY(cli_load_config(file, cache_dir, err, &config));
    bool was_running;
    TRY(instance_stop(config.cache_dir, err, &was_running));
    if (!was_running && !quiet)
        cli_say("no daemon is running for %s", config.cache_dir);
    return STATUS_OK;
}

int cli_stop(int argc, char **argv)
{
    struct error err;
    return cli_exit_status(stop(argc, argv, &err), &err);
}
