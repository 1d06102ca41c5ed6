#include "symd/search.h"

#include "base/text.h"

#include <stdio.h>

#define DETAIL_LIMIT (2 * KIB)

struct search {
    const struct search_tools *tools;
    struct search_terms terms;
    struct search_observer observer;
    struct module_key module;
    char extension[16];
    VECTOR(struct wire_file) named;
    _Atomic uint64_t weight;
    _Atomic(const char *) looking_in;

    // Steps count the named files, then the cache, then the sources.
    size_t next_step;
    const struct source *source; // The current step's, if it has one.
    struct candidate candidate;
    found_files files; // What the current step turned up.
    size_t next_file;
    bool *keeps_own; // For each source: it cannot be read, or has a file that must not be replaced.
    struct attempt_waiter waiter;
    struct job job;

    struct buffer problems, misses;
    struct search_outcome outcome;
};

// When no place has the symbols, the status is that of the one that came closest.
static int closeness(enum symbol_status status)
{
    static const int ranks[SYMBOL_STATUS_COUNT] = {
        [SYMBOLS_MISMATCHED] = 1, [SYMBOLS_UNREACHABLE] = 2, [SYMBOLS_DENIED] = 3,
        [SYMBOLS_MALFORMED] = 4,  [SYMBOLS_UNSUPPORTED] = 5, [SYMBOLS_OVER_LIMIT] = 6,
    };
    return ranks[status];
}

// Takes `text` over.
static void add_to_list(struct buffer *list, const char *separator, char *text)
{
    if (list->size < DETAIL_LIMIT)
        buffer_printf(list, "%s%s", list->size > 0 ? separator : "", text);
    free(text);
}

static void note(struct search *search, const char *place, enum symbol_status status,
                 const char *reason)
{
    if (closeness(status) > closeness(search->outcome.status))
        search->outcome.status = status;
    if (search->source && status != SYMBOLS_NOT_FOUND && status != SYMBOLS_MALFORMED)
        search->keeps_own[search->source - search->terms.sources->list.items] = true;
    if (status != SYMBOLS_NOT_FOUND) {
        add_to_list(&search->problems, "; ", memory_printf("%s: %s", place, reason));
        return;
    }
    bool is_plain = strcmp(reason, TRANSFER_NOT_FOUND) == 0;
    add_to_list(&search->misses, ", ",
                is_plain ? memory_copy_text(place) : memory_printf("%s (%s)", place, reason));
}

static void fill(struct search *search, const struct source *store, const char *file)
{
    const struct module_key *module = &search->module;
    AUTO_FREE char *path = store->kind == SOURCE_CACHE
                               ? cache_file_path(search->tools->cache, module)
                               : memory_printf("%s/%s/%s/%s", store->place, module->name,
                                               module->id.text, module->name);
    struct error ignored; // As on Windows, a store that cannot be written to is passed over.
    if (strcmp(path, file) != 0)
        (void)!cache_copy_file(file, path, &ignored);
}

static bool gets_copy(const struct search *search, size_t nth)
{
    const struct source *sources = search->terms.sources->list.items;
    return sources[nth].fill_end > (size_t)(search->source - sources) && !search->keeps_own[nth];
}

static void fill_stores_and_end(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    AUTO_FREE char *kept = cache_file_path(search->tools->cache, &search->module);
    const char *file = search->candidate.file ? search->candidate.file->path : kept;
    const struct source *sources = search->terms.sources->list.items;
    for (size_t i = 0; &sources[i] != search->source; i++) {
        if (gets_copy(search, i))
            fill(search, &sources[i], file);
    }
    search->observer.on_end(search->observer.context);
}

static void continue_in_disk_queue(struct search *search, void (*run)(struct job *job))
{
    search->job = (struct job){.turn.weight = search->weight, .run = run};
    queue_add(search->tools->disk, &search->job);
}

static void end_with(struct search *search, enum symbol_status status)
{
    search->outcome.status = status;
    search->outcome.detail = buffer_text(&search->problems);
    search->observer.on_outcome(search->observer.context);
    if (status == SYMBOLS_FOUND && search->source)
        continue_in_disk_queue(search, fill_stores_and_end);
    else
        search->observer.on_end(search->observer.context);
}

static void end_without_symbols(struct search *search)
{
    if (search->misses.size > 0) {
        add_to_list(&search->problems, "; ",
                    memory_printf("not found in %s", buffer_text(&search->misses)));
    } else if (search->problems.size == 0) {
        const struct symbol_path *path = &search->terms.sources->path;
        buffer_printf(&search->problems, "not in the cache, and %s",
                      path->elements.count + path->warnings.count > 0
                          ? "the symbol path has no other place to look in"
                          : "no symbol path is set");
    }
    end_with(search, search->outcome.status);
}

// Returns whether the search goes on.
static bool take_finding(struct search *search)
{
    const struct candidate *candidate = &search->candidate;
    const struct finding *finding = &search->waiter.finding;
    if (finding->status == SYMBOLS_FOUND) {
        search->outcome.index = finding->index;
        end_with(search, SYMBOLS_FOUND);
        return false;
    }
    if (candidate->kind == CANDIDATE_KEPT && finding->status == SYMBOLS_NOT_FOUND)
        return true;
    AUTO_FREE char *place =
        memory_printf("%s%s%s", candidate->member, *candidate->member ? " in " : "",
                      candidate->file ? candidate->file->path : candidate->server->shown);
    note(search, place, finding->status, finding->reason.message);
    return true;
}

// Returns whether the search goes on. If not, it may already be in another thread's hands.
static bool try_candidate(struct search *search)
{
    const struct found_file *file = search->candidate.file;
    if (file && !S_ISREG(file->facts.st_mode)) {
        note(search, file->path, SYMBOLS_UNSUPPORTED, "it is not a regular file");
        return true;
    }
    return attempts_try(search->tools->attempts, &search->candidate, &search->terms, search->weight,
                        &search->waiter) &&
           take_finding(search);
}

static void note_look(struct search *search, const char *place, enum status status,
                      const struct error *err)
{
    if (status != STATUS_OK)
        note(search, place, status == STATUS_NOT_FOUND ? SYMBOLS_NOT_FOUND : SYMBOLS_UNREACHABLE,
             status == STATUS_NOT_FOUND ? "it does not exist" : err->message);
    else if (search->files.count == 0)
        note(search, place, SYMBOLS_NOT_FOUND, TRANSFER_NOT_FOUND);
}

static void look_at_named_file(struct search *search, const struct wire_file *file)
{
    struct error err;
    search->candidate.kind = CANDIDATE_NAMED;
    search->candidate.member = file->member;
    search->looking_in = file->path;
    note_look(search, file->path,
              folders_find_file(search->tools->folders, file->path, &err, &search->files), &err);
}

static bool look_in_cache(struct search *search)
{
    struct cache *cache = search->tools->cache;
    AUTO_FREE char *index_path = cache_index_path(cache, &search->module);
    search->outcome.index = indexes_get(cache->indexes, index_path);
    if (search->outcome.index) {
        end_with(search, SYMBOLS_FOUND);
        return false;
    }
    struct found_file kept = {.path = cache_file_path(cache, &search->module)};
    search->candidate.kind = CANDIDATE_KEPT;
    if (stat(kept.path, &kept.facts) == 0 && S_ISREG(kept.facts.st_mode))
        VECTOR_PUSH(&search->files, kept);
    else
        free(kept.path);
    return true;
}

static bool look_in_source(struct search *search)
{
    const struct source *source = search->source;
    if (source->kind == SOURCE_CACHE)
        return true;
    if (source->kind == SOURCE_SERVER) {
        search->candidate.kind = CANDIDATE_SERVED;
        search->candidate.server = source;
        return try_candidate(search);
    }
    struct error err;
    search->candidate.kind = CANDIDATE_FOUND;
    search->looking_in = source->shown;
    note_look(search, source->shown,
              folders_search(search->tools->folders, source, &search->module, search->extension,
                             &err, &search->files),
              &err);
    return true;
}

static void advance_on_disk(struct job *job);

static bool has_identity(const struct search *search)
{
    return search->module.id.kind != DEBUG_ID_NONE && search->module.name[0] != '\0';
}

// Returns whether the search goes on in this thread.
static bool take_step(struct search *search, bool may_stall)
{
    size_t step = search->next_step, cache_step = search->named.count;
    const struct sources *sources = search->terms.sources;
    if (step > cache_step + sources->list.count || (step == cache_step && !has_identity(search))) {
        end_without_symbols(search);
        return false;
    }
    const struct source *source =
        step > cache_step ? &sources->list.items[step - cache_step - 1] : NULL;
    bool on_disk =
        source ? source->kind == SOURCE_FOLDER || source->kind == SOURCE_STORE : step < cache_step;
    if (on_disk && !may_stall) {
        continue_in_disk_queue(search, advance_on_disk);
        return false;
    }
    search->next_step++;
    search->source = source;
    search->candidate = (struct candidate){.module = &search->module, .member = ""};
    found_files_clear(&search->files);
    search->next_file = 0;
    if (step >= cache_step)
        return source ? look_in_source(search) : look_in_cache(search);
    look_at_named_file(search, &search->named.items[step]);
    return true;
}

static void advance(struct search *search, bool may_stall)
{
    for (bool goes_on = true; goes_on;) {
        if (search->next_file < search->files.count) {
            search->candidate.file = &search->files.items[search->next_file++];
            goes_on = try_candidate(search);
        } else {
            goes_on = take_step(search, may_stall);
        }
    }
}

static void advance_on_disk(struct job *job)
{
    advance(CONTAINER_OF(job, struct search, job), true);
}

static void on_attempt_end(struct attempt_waiter *waiter)
{
    struct search *search = CONTAINER_OF(waiter, struct search, waiter);
    if (take_finding(search))
        advance(search, false);
}

struct search *search_create(const struct search_tools *tools, const struct search_terms *terms,
                             const struct wire_module *module, struct search_observer observer)
{
    struct search *search = NEW(struct search);
    search->tools = tools;
    search->terms = *terms;
    sources_retain(terms->sources);
    search->observer = observer;
    search->weight = module->weight;
    search->looking_in = "the cache";
    search->keeps_own = NEW_ARRAY(bool, terms->sources->list.count);
    search->waiter.on_end = on_attempt_end;
    search->outcome.status = SYMBOLS_NOT_FOUND;

    if (!module_key_set_name(&search->module, module->debug_file))
        search->module.name[0] = '\0';
    const char *dot = strrchr(module->code_file, '.');
    snprintf(search->extension, sizeof(search->extension), "%s", dot ? dot + 1 : "");
    size_t file_count = module->file_count;
    // An id that cannot be read must not let a file pass unchecked.
    if (!debug_id_parse(bytes_of(module->debug_id), &search->module.id))
        file_count = *module->debug_id ? 0 : MIN(file_count, 1);
    for (size_t i = 0; i < file_count; i++)
        VECTOR_PUSH(&search->named, (struct wire_file){memory_copy_text(module->files[i].path),
                                                       memory_copy_text(module->files[i].member)});
    return search;
}

void search_destroy(struct search *search)
{
    VECTOR_FOR (file, &search->named) {
        free((char *)file->path);
        free((char *)file->member);
    }
    VECTOR_FREE(&search->named);
    found_files_clear(&search->files);
    buffer_deinit(&search->problems);
    buffer_deinit(&search->misses);
    cached_index_release(&search->outcome.index);
    sources_release(&search->terms.sources);
    free(search->keeps_own);
    free(search);
}

void search_start(struct search *search)
{
    if (search->named.count > 0 || has_identity(search)) {
        advance(search, false);
        return;
    }
    buffer_add_text(&search->problems, "the name and id of its symbol file are not known");
    end_with(search, SYMBOLS_NO_IDENTITY);
}

const struct search_outcome *search_outcome(const struct search *search)
{
    return &search->outcome;
}

void search_describe(struct search *search, struct attempt_progress *progress)
{
    if (attempts_describe(search->tools->attempts, &search->waiter, progress))
        return;
    *progress = (struct attempt_progress){.stage = STAGE_SEARCHING};
    const char *place = search->looking_in;
    snprintf(progress->text, sizeof(progress->text), "looking in %s", place);
}

void search_promote(struct search *search, uint64_t weight)
{
    if (atomic_exchange(&search->weight, weight) < weight)
        attempts_promote(search->tools->attempts, &search->waiter, weight);
}
