#include "symd/add.h"

#include "base/parallel.h"
#include "base/text.h"
#include "cache/upkeep.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/progress.h"

#include <stdatomic.h>
#include <stdio.h>

#define SETTLE_TIME (5 * SECOND)

struct adding {
    struct cache *cache;
    struct workers *workers;
    struct add_list list;
    atomic_size_t done;
};

static void add_nth(void *context, size_t nth, unsigned thread)
{
    struct adding *adding = context;
    add_item_run(&adding->list.items.items[nth], adding->cache, adding->workers);
    size_t done = ++adding->done;
    if (thread == 0)
        progress_show_share("Adding", done, adding->list.items.count);
}

static void make_room(struct adding *adding)
{
    uint64_t size = 0;
    VECTOR_FOR (item, &adding->list.items)
        size += item->state == ADD_WAITING ? 2 * item->size : 0;
    if (upkeep_shortage(adding->cache, size) > 0)
        upkeep_sweep(adding->cache, &(struct upkeep_goal){UINT64_MAX, .room = size});
}

static void print_table(const struct add_list *list)
{
    static const char *const effects[] = {[CACHE_TOOK] = "added",
                                          [CACHE_REPLACED] = "replaced",
                                          [CACHE_HAS_ALREADY] = "present",
                                          [CACHE_HAS_BETTER] = "declined"};
    SCOPED(buffer_deinit) struct buffer out = {0};
    VECTOR_FOR (item, &list->items) {
        if (item->state != ADD_DONE)
            continue;
        if (out.size == 0)
            buffer_add_text(&out, "RESULT    QUALITY   MODULE\n");
        buffer_printf(&out, "%-9s %-9s ", effects[item->effect],
                      symbol_quality_name(item->quality));
        text_add_clean(&out, bytes_of(item->module.name));
        buffer_printf(&out, "/%s\n", item->module.id.text);
    }
    fputs(buffer_text(&out), stdout);
}

static int report(const struct add_list *list, bool quiet)
{
    size_t added = 0, present = 0, declined = 0, skipped = 0, failed = 0;
    bool is_failure = false;
    VECTOR_FOR (item, &list->items) {
        if (item->state == ADD_DONE && item->effect == CACHE_HAS_BETTER) {
            cli_warn("%s was declined: the cache holds a better file for it, which is now pinned",
                     item->shown);
            declined++;
        } else if (item->state == ADD_DONE) {
            (*(item->effect == CACHE_HAS_ALREADY ? &present : &added))++;
        } else if (item->state == ADD_SKIPPED && !item->is_named) {
            skipped++;
        } else {
            cli_say("cannot add %s: %s", item->shown, item->reason);
            is_failure |= item->is_required || item->state == ADD_FAILED;
            failed++;
        }
    }
    if (!quiet) {
        print_table(list);
        printf(
            "%zu added, %zu already present, %zu declined, %zu failed, %zu other files skipped\n",
            added, present, declined, failed, skipped);
    }
    return is_failure || added + present + declined == 0 ? EXIT_FAILED : EXIT_DONE;
}

static enum status add(int argc, char **argv, struct error *err, int *exit_status)
{
    const char *file = NULL, *cache_dir = NULL, *server = NULL;
    bool quiet = false;
    const struct cli_option options[] = {
        {"cache-dir", "DIR", cli_set_text, &cache_dir,
         "the cache [$SYMD_CACHE_DIR or ~/.cache/symd]", 0},
        CLI_CONFIG_OPTION(&file),
        {"server", "URL", cli_set_text, &server, "not supported: files go into a local cache", 0},
        {"quiet", NULL, cli_set_flag, &quiet, "show only what could not be added", 'q'},
    };
    const struct cli_syntax syntax = {
        .usage = "add [OPTION...] PATH...",
        .description = "Copies symbol files and images into the cache, and pins them. A path is a\n"
                       "file, a folder, a symbol store, a zip, or a bundle from 'symd prefetch'.\n",
        .examples = "  symd add build/game.pdb build/game.exe\n  symd add symbols.zip\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
    };
    struct cli_operands operands;
    TRY(cli_parse(&syntax, argc, argv, err, &operands));
    if (server)
        return FAIL(err, STATUS_USAGE, "adding to a server is not supported; run 'symd add' there");
    if (operands.count == 0)
        return FAIL(err, STATUS_USAGE, "name the symbol files, folders or bundles to add");
    if (quiet)
        cli_be_quiet();
    if (*(getenv("SYMD_SERVER") ?: ""))
        cli_warn("the files go into the local cache, not to $SYMD_SERVER");
    SCOPED(config_deinit) struct config config = config_defaults();
    TRY(cli_load_config(file, cache_dir, err, &config));

    static struct cache cache;
    static struct adding adding = {.cache = &cache};
    TRY(cache_open(config.cache_dir, NULL, err, &cache));
    adding.workers =
        workers_create(&config.workers, config.sources.transfer.file_size, cache.scratch);
    for (size_t i = 0; i < operands.count; i++)
        add_list_gather(&adding.list, operands.items[i], &cache);
    make_room(&adding);
    parallel_for(adding.list.items.count, add_nth, &adding);
    cache_settle(&cache, deadline_in(SETTLE_TIME));
    progress_clear();
    *exit_status = report(&adding.list, quiet);
    add_list_deinit(&adding.list);
    return STATUS_OK;
}

int cli_add(int argc, char **argv)
{
    struct error err;
    int exit_status = EXIT_DONE;
    return cli_exit_status(add(argc, argv, &err, &exit_status), &err) ?: exit_status;
}
