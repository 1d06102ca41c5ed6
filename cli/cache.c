#include "base/parallel.h"
#include "cache/upkeep.h"
#include "cli/cache_format.h"
#include "cli/cache_names.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "symd/config_values.h"
#include "symd/verify.h"

#include <stdatomic.h>

#define SETTLE_TIME (5 * SECOND)

struct session {
    struct config config;
    struct cache cache;
    struct workers *workers;
    struct survey survey; // Of what the names match.
    struct cache_patterns patterns;
    struct cache_output out;
    bool force;
    int exit_status;
};

static void run_status(struct session *session)
{
    uint64_t modules = 0, pinned = 0, added = 0, file_size = 0;
    VECTOR_FOR (item, &session->survey.items) {
        modules += item->kind == ITEM_MODULE;
        pinned += item->facts.hold != HOLD_NONE;
        added += item->facts.hold == HOLD_ADDED;
        file_size += item->file_size;
    }
    struct cache_output *out = &session->out;
    cache_output_text(out, "folder", "Folder:", session->cache.root);
    cache_output_size(out, "size", "Size:", session->survey.size);
    cache_output_size(out, "file_size", "  symbol files:", file_size);
    cache_output_size(out, "index_size", "  indexes:", session->survey.size - file_size);
    cache_output_size(out, "pinned_size", "Pinned size:", session->survey.held_size);
    cache_output_size(out, "max_size", "Limit:", session->config.cache_size);
    cache_output_count(out, "modules", "Modules:", modules);
    cache_output_count(out, "pinned", "  pinned:", pinned);
    cache_output_count(out, "added", "    by symd add:", added);
    cache_output_count(out, "misses",
                       "Recorded misses:", catalogue_count_misses(session->cache.catalogue));
}

static void run_list(struct session *session)
{
    VECTOR_FOR (item, &session->survey.items) {
        if (item->kind == ITEM_MODULE)
            cache_output_entry(&session->out, item, NULL, NULL);
    }
}

static void run_gc(struct session *session)
{
    uint64_t limit = session->config.cache_size;
    struct upkeep_result result =
        upkeep_sweep(&session->cache, &(struct upkeep_goal){limit, .drops_stale = true});
    cache_output_count(&session->out, "removed", "Entries removed:", result.removed_count);
    cache_output_size(&session->out, "freed", "Freed:", result.removed_size);
    cache_output_size(&session->out, "size", "Size:", result.size);
    if (result.size > MAX(limit, result.held_size)) {
        cli_say("some entries could not be removed; check who may write in %s",
                session->cache.root);
        session->exit_status = EXIT_FAILED;
    } else if (result.size > limit) {
        cli_warn("what is pinned is over the limit by itself; see 'symd cache unpin'");
    }
}

struct checking {
    struct session *session;
    struct check {
        enum verify_outcome outcome;
        char *what;
    } *checks;
    atomic_size_t done;
};

static void check_nth(void *context, size_t nth, unsigned thread)
{
    struct checking *checking = context;
    struct session *session = checking->session;
    struct error what;
    enum verify_outcome outcome =
        verify_item(&session->cache, session->workers, &session->survey.items.items[nth], &what);
    if (outcome != VERIFY_SOUND)
        checking->checks[nth] = (struct check){outcome, memory_copy_text(what.message)};
    size_t done = ++checking->done;
    if (thread == 0)
        progress_show_share("Checking", done, session->survey.items.count);
}

static void run_verify(struct session *session)
{
    size_t count = session->survey.items.count, totals[VERIFY_UNSOLVED + 1] = {0};
    AUTO_FREE struct check *checks = NEW_ARRAY(struct check, count);
    session->workers =
        workers_create(&session->config.workers, session->config.sources.transfer.file_size,
                       session->cache.scratch);
    parallel_for(count, check_nth, &(struct checking){session, .checks = checks});
    progress_clear();
    for (size_t i = 0; i < count; i++) {
        const struct survey_item *item = &session->survey.items.items[i];
        totals[checks[i].outcome] += item->kind != ITEM_STALE;
        if (checks[i].outcome != VERIFY_SOUND)
            cache_output_entry(&session->out, item,
                               checks[i].outcome == VERIFY_REPAIRED ? "repaired" : "unsolved",
                               checks[i].what);
        free(checks[i].what);
    }
    cache_output_count(&session->out, "sound", "Sound:", totals[VERIFY_SOUND]);
    cache_output_count(&session->out, "repaired", "Repaired:", totals[VERIFY_REPAIRED]);
    cache_output_count(&session->out, "unsolved", "Unsolved:", totals[VERIFY_UNSOLVED]);
    if (totals[VERIFY_UNSOLVED] + totals[VERIFY_REPAIRED] > 0)
        session->exit_status = totals[VERIFY_UNSOLVED] > 0 ? EXIT_FAILED : EXIT_INCOMPLETE;
}

static void refuse(struct session *session, const struct survey_item *item, const char *verb,
                   const char *reason)
{
    cli_say("cannot %s %s/%s: %s", verb, item->module.name, item->module.id.text, reason);
    session->exit_status = EXIT_FAILED;
}

static void run_pin(struct session *session)
{
    VECTOR_FOR (item, &session->survey.items) {
        struct error err;
        if (item->kind != ITEM_MODULE)
            continue;
        enum status status = cache_pin(&session->cache, &item->module, &err);
        item->facts.hold = MAX(item->facts.hold, HOLD_PINNED);
        if (status == STATUS_OK)
            cache_output_entry(&session->out, item, "pinned", NULL);
        else
            refuse(session, item, "pin",
                   status == STATUS_NOT_FOUND
                       ? "the cache has only its index; use 'symd add' or 'symd prefetch'"
                       : err.message);
    }
}

static void run_unpin(struct session *session)
{
    VECTOR_FOR (item, &session->survey.items) {
        struct error err;
        if (item->facts.hold == HOLD_NONE)
            continue;
        item->facts.hold = HOLD_NONE;
        if (cache_unpin(&session->cache, &item->module, &err) == STATUS_OK)
            cache_output_entry(&session->out, item, "unpinned", NULL);
        else
            refuse(session, item, "unpin", err.message);
    }
}

static void run_forget(struct session *session)
{
    VECTOR_FOR (item, &session->survey.items) {
        bool is_gone = upkeep_remove(&session->cache, item, session->force);
        if (item->kind != ITEM_MODULE)
            continue;
        if (is_gone)
            cache_output_entry(&session->out, item, "removed", NULL);
        else
            refuse(session, item, "forget",
                   item->facts.hold != HOLD_NONE && !session->force
                       ? "it is pinned, and may be the only copy; --force removes it"
                       : "it cannot be removed");
    }
    size_t answers = catalogue_forget_matching(session->cache.catalogue, cache_patterns_match,
                                               &session->patterns);
    cache_output_count(&session->out, "answers", "Answers forgotten:", answers);
    if (answers > 0 && !catalogue_flush(session->cache.catalogue, deadline_in(SETTLE_TIME))) {
        cli_say("cannot write the catalogue, so the answers are still remembered");
        session->exit_status = EXIT_FAILED;
    }
}

static const struct verb {
    const char *name;
    void (*run)(struct session *session);
    enum {
        NO_NAMES,
        ANY_NAMES,
        SOME_NAMES
    } takes;
    bool needs_match;
} verbs[] = {
    {"status", run_status, NO_NAMES, false},   {"list", run_list, ANY_NAMES, false},
    {"gc", run_gc, NO_NAMES, false},           {"verify", run_verify, ANY_NAMES, true},
    {"pin", run_pin, SOME_NAMES, true},        {"unpin", run_unpin, SOME_NAMES, true},
    {"forget", run_forget, SOME_NAMES, false},
};

static enum status find_verb(struct cli_operands operands, struct error *err,
                             const struct verb **verb)
{
    for (*verb = verbs; operands.count > 0 && *verb != verbs + ARRAY_COUNT(verbs); ++*verb) {
        if (strcmp((*verb)->name, operands.items[0]) != 0)
            continue;
        if ((*verb)->takes == NO_NAMES && operands.count > 1)
            return FAIL(err, STATUS_USAGE, "'symd cache %s' takes no names", (*verb)->name);
        if ((*verb)->takes == SOME_NAMES && operands.count == 1)
            return FAIL(err, STATUS_USAGE, "name the modules to %s: NAME/ID, NAME, or '*' for all",
                        (*verb)->name);
        return STATUS_OK;
    }
    return FAIL(err, STATUS_USAGE,
                "say what to do: status, list, gc, verify, pin, unpin or forget");
}

static enum status set_format(const char *text, struct error *err, void *as_json)
{
    *(bool *)as_json = strcasecmp(text, "json") == 0;
    return *(bool *)as_json || strcasecmp(text, "text") == 0
               ? STATUS_OK
               : FAIL(err, STATUS_USAGE, "'%s' is not a format; choose text or json", text);
}

static enum status set_size(const char *text, struct error *err, void *size)
{
    *(uint64_t *)size = 0;
    return strcmp(text, "0") == 0 ? STATUS_OK : config_value_size(NULL, text, err, size);
}

static enum status read_command(int argc, char **argv, struct error *err, struct session *session,
                                const struct verb **verb, bool *as_json)
{
    const char *file = NULL, *cache_dir = NULL;
    uint64_t max_size = UINT64_MAX;
    const struct cli_option options[] = {
        {"format", "FORMAT", set_format, as_json, "text or json [text]", 'f'},
        {"max-size", "SIZE", set_size, &max_size, "for gc: shrink to this [the cache's limit]", 0},
        {"force", NULL, cli_set_flag, &session->force, "for forget: pinned files too", 0},
        {"cache-dir", "DIR", cli_set_text, &cache_dir,
         "the cache [$SYMD_CACHE_DIR or ~/.cache/symd]", 0},
        CLI_CONFIG_OPTION(&file),
    };
    const struct cli_syntax syntax = {
        .usage = "cache VERB [OPTION...] [MODULE...]",
        .description =
            "Looks after the cache. A module is NAME/ID or NAME, and may hold wildcards.\n\n"
            "  status   show its size and what it holds\n"
            "  list     list the modules\n"
            "  gc       evict the least recently used, down to the limit\n"
            "  verify   check every file and index; exits with 3 after a repair\n"
            "  pin      spare modules from eviction\n"
            "  unpin    let them be evicted again\n"
            "  forget   remove modules, and what sources said about them\n",
        .examples = "  symd cache list 'nt*'\n  symd cache gc --max-size 2G\n"
                    "  symd cache forget game.pdb\n",
        .options = options,
        .option_count = ARRAY_COUNT(options),
    };
    struct cli_operands operands;
    TRY(cli_parse(&syntax, argc, argv, err, &operands));
    TRY(find_verb(operands, err, verb));
    if (max_size != UINT64_MAX && (*verb)->run != run_gc)
        return FAIL(err, STATUS_USAGE, "--max-size goes with gc");
    if (session->force && (*verb)->run != run_forget)
        return FAIL(err, STATUS_USAGE, "--force goes with forget");
    TRY(cli_load_config(file, cache_dir, err, &session->config));
    session->config.cache_size = max_size != UINT64_MAX ? max_size : session->config.cache_size;
    for (size_t i = 1; i < operands.count; i++)
        cache_patterns_add(&session->patterns, operands.items[i]);
    return STATUS_OK;
}

static void select_items(struct session *session)
{
    struct survey *survey = &session->survey;
    survey_take(&session->cache, survey);
    size_t count = 0;
    VECTOR_FOR (item, &survey->items) {
        if ((item->has_file || item->has_index) &&
            cache_patterns_match(&session->patterns, item->module.name, item->module.id.text))
            survey->items.items[count++] = *item;
        else
            free(item->name);
    }
    survey->items.count = count;
}

static enum status run(int argc, char **argv, struct error *err, struct session *session)
{
    const struct verb *verb;
    bool as_json = false;
    TRY(read_command(argc, argv, err, session, &verb, &as_json));
    TRY(cache_open(session->config.cache_dir, NULL, err, &session->cache));
    if (verb->run != run_gc)
        select_items(session);
    cache_output_begin(&session->out, as_json);
    verb->run(session);
    cache_settle(&session->cache, deadline_in(SETTLE_TIME));
    VECTOR_FOR (pattern, &session->patterns.all) {
        if (pattern->has_matched)
            continue;
        cli_say("nothing in the cache matches '%s'", pattern->typed);
        session->exit_status = verb->needs_match ? EXIT_FAILED : session->exit_status;
    }
    return cache_output_end(&session->out, err);
}

int cli_cache(int argc, char **argv)
{
    static struct session session; // The cache and the workers last as long as the process.
    session.config = config_defaults();
    struct error err;
    enum status status = run(argc, argv, &err, &session);
    survey_deinit(&session.survey);
    cache_patterns_deinit(&session.patterns);
    return cli_exit_status(status, &err) ?: session.exit_status;
}
