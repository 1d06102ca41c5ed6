#include "cli/prefetch/fetch.h"

#include "base/deadline.h"
#include "base/environment.h"
#include "base/text.h"
#include "cache/cache.h"
#include "cli/messages.h"
#include "cli/prefetch/merge.h"
#include "cli/progress.h"
#include "cli/source_notes.h"

// With no deadline the wait is cut into slices, so that a daemon that stops answering is noticed.
#define SLICE (10 * SECOND)

// The daemon's own limits end a stalled download or a stuck worker well before this.
#define STALL_LIMIT (10 * MINUTE)

#define LONGEST_OLD_PDB_ID 16

struct fetching {
    const struct cli_symbol_options *options;
    struct fetched *fetched;
    VECTOR(struct symd_module) pending;
    VECTOR(size_t) places; // Of each pending module, in `fetched`.
    source_tallies tallies;

    struct symd_progress last;
    uint64_t earlier_bytes; // Of the modules that earlier slices settled.
    struct deadline stalled;
    bool daemon_answered;
};

void fetched_deinit(struct fetched *fetched)
{
    VECTOR_FREE(&fetched->modules);
    VECTOR_FREE(&fetched->files);
    VECTOR_FREE(&fetched->neighbours);
    arena_deinit(&fetched->arena);
}

bool fetch_uses_server(const struct cli_symbol_options *options)
{
    return *(options->client.server ?: environment_variable("SYMD_SERVER", "")) != '\0';
}

static void on_progress(void *context, const struct symd_progress *slice)
{
    struct fetching *job = context;
    struct symd_progress progress = *slice;
    progress.modules = job->fetched->modules.count;
    progress.finished += progress.modules - slice->modules;
    progress.bytes_downloaded += job->earlier_bytes;
    if (!job->daemon_answered && progress.bytes_downloaded < job->last.bytes_downloaded) {
        job->earlier_bytes += job->last.bytes_downloaded - progress.bytes_downloaded;
        progress.bytes_downloaded = job->last.bytes_downloaded;
    }
    if (progress.finished > job->last.finished ||
        progress.bytes_downloaded > job->last.bytes_downloaded)
        job->stalled = deadline_in(STALL_LIMIT);
    job->last = progress;
    job->daemon_answered = true;
    progress_show_symbols(NULL, &progress);
}

static const char *keep(struct fetching *job, const char *text)
{
    return arena_text(&job->fetched->arena, bytes_of(text));
}

// Takes NAME/ID apart. Returns whether it is a key.
static bool read_key(const char *text, const char *code_id, struct module_key *key)
{
    const char *slash = strrchr(text, '/');
    if (!slash)
        return false;
    AUTO_FREE char *name = memory_printf("%.*s", (int)(slash - text), text);
    struct bytes id = bytes_of(slash + 1);
    return module_key_set_name(key, name) &&
           (text_equal_any_case(id, code_id) ? code_id_parse : debug_id_parse)(id, &key->id);
}

static void take_files(struct fetching *job, const struct symd_symbols *symbols,
                       struct fetched_module *module)
{
    module->files = ARENA_ARRAY(&job->fetched->arena, struct pinned_file, symbols->pinned_count);
    for (size_t i = 0; i < symbols->pinned_count; i++) {
        struct pinned_file *file = &module->files[module->file_count];
        if (!read_key(symbols->pinned[i], module->code_id, &file->key))
            continue;
        module->file_count++;
        if (fetch_uses_server(job->options))
            continue;
        const struct cache cache = {.root = (char *)job->options->client.cache_dir};
        AUTO_FREE char *path = cache_file_path(&cache, &file->key);
        struct stat facts;
        file->path = keep(job, path);
        file->size = stat(path, &facts) == 0 ? (uint64_t)facts.st_size : 0;
    }
}

static void take_source(struct fetching *job, const struct symd_symbols *symbols,
                        struct fetched_module *module)
{
    module->state = symbols->pinned_count > 0 ? FETCH_CACHED : FETCH_LOCAL;
    for (size_t i = 0; i < symbols->visit_count && module->state == FETCH_CACHED; i++) {
        const struct symd_visit *visit = &symbols->visits[i];
        if (visit->status != SYMD_FOUND)
            continue;
        module->source = keep(job, visit->source);
        module->state = visit->is_remembered ? FETCH_CACHED : FETCH_FETCHED;
    }
}

static bool is_old_pdb(const char *name, const char *id)
{
    return text_ends_with_any_case(bytes_of(name), ".pdb") && *id &&
           strlen(id) <= LONGEST_OLD_PDB_ID;
}

static void take_symbols(struct fetching *job, const struct symd_symbols *symbols,
                         struct fetched_module *module)
{
    bool is_found = symbols->status == SYMD_FOUND;
    struct module_key inferred;
    if (read_key(symbols->inferred_key, "", &inferred)) {
        module->is_inferred = true;
        module->debug_file = keep(job, inferred.name);
        module->debug_id = keep(job, inferred.id.text);
    }
    module->status = is_found ? symbols->shortfall : symbols->status;
    module->detail = keep(job, symbols->detail);
    if (is_old_pdb(module->debug_file, module->debug_id) && symbols->status != SYMD_PENDING) {
        module->status = SYMD_UNSUPPORTED;
        module->detail = "its PDB is of version 2.0, which symd does not read";
    } else if (is_found && !*module->debug_id) {
        module->detail = "the image names no PDB";
    }
    module->is_image_only = is_found && (module->status != SYMD_FOUND || !*module->debug_id);
    if (is_found) {
        take_source(job, symbols, module);
        take_files(job, symbols, module);
    }
}

// Leaves pending only the modules that still are.
static void ask(struct fetching *job, struct symd_client *client, int64_t time)
{
    job->daemon_answered = false;
    struct symd_result *result =
        symd_resolve(client, job->pending.items, job->pending.count, time / MILLISECOND);
    size_t left = 0;
    for (size_t i = 0; i < job->pending.count; i++) {
        const struct symd_symbols *symbols = symd_result_symbols(result, i);
        take_symbols(job, symbols, &job->fetched->modules.items[job->places.items[i]]);
        if (symbols->status == SYMD_PENDING) {
            job->pending.items[left] = job->pending.items[i];
            job->places.items[left++] = job->places.items[i];
        } else {
            source_tallies_add(&job->tallies, symbols, &job->fetched->arena);
        }
    }
    job->pending.count = job->places.count = left;
    symd_result_destroy(result);
}

static void add_pending(struct fetching *job, struct symd_module want)
{
    VECTOR_PUSH(&job->places, job->fetched->modules.count);
    VECTOR_PUSH(&job->fetched->modules,
                (struct fetched_module){
                    .name = *want.code_file ? want.code_file : want.debug_file,
                    .debug_file = want.debug_file,
                    .debug_id = want.debug_id,
                    .code_id = want.code_id,
                    .state = FETCH_MISSING,
                    .source = "",
                    .brought = want.files,
                    .brought_count = want.file_count,
                });
    if (is_old_pdb(want.debug_file, want.debug_id))
        want.debug_file = want.debug_id = NULL;
    VECTOR_PUSH(&job->pending, want);
}

static void fetching_deinit(struct fetching *job)
{
    VECTOR_FREE(&job->pending);
    VECTOR_FREE(&job->places);
    VECTOR_FREE(&job->tallies);
}

enum status fetch_wants(const struct wants *wants, const struct cli_symbol_options *options,
                        struct error *err, struct fetched *fetched)
{
    SCOPED(fetching_deinit)
    struct fetching job = {options, fetched, .stalled = deadline_in(STALL_LIMIT)};
    struct symd_options client_options = options->client;
    client_options.pin = true;
    client_options.on_progress = on_progress;
    client_options.context = &job;
    struct symd_error cause;
    struct symd_client *client = symd_client_create(&client_options, &cause);
    if (!client)
        return FAIL(err, STATUS_USAGE, "%s", cause.message);

    VECTOR_FOR (want, &wants->modules)
        add_pending(&job, *want);
    bool has_deadline = options->deadline != FETCH_NO_DEADLINE;
    for (bool goes_on = true; goes_on && job.pending.count > 0;) {
        ask(&job, client, has_deadline ? options->deadline : SLICE);
        goes_on = !has_deadline && job.daemon_answered && !deadline_passed(job.stalled);
    }
    symd_client_destroy(client);
    // A part of the answers could slander a source that has the rest.
    for (const char *const *note = source_tallies_notes(&job.tallies, &fetched->arena);
         *note && job.pending.count == 0; note++)
        cli_warn("%s", *note);
    merge_fetched(fetched);
    return STATUS_OK;
}
