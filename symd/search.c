#include "symd/search.h"

#include "base/text.h"
#include "symd/excuses.h"
#include "symd/leads.h"

#include <stdio.h>

struct search {
    const struct search_tools *tools;
    struct search_terms terms;
    struct search_observer observer;
    struct module_key module, image;
    const struct module_key *goal; // Which of those two the walk is after.
    char extension[16];
    VECTOR(struct wire_file) named;
    char *real_path;    // Of the named file, without links, while its identity is not known.
    size_t given_count; // The named files after these are only leads.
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

    struct excuses excuses;
    struct cached_index *fallback; // An image's own index, in case nothing better is found.
    struct search_outcome outcome;
};

static bool is_whole(const struct module_key *key)
{
    return key->id.kind != DEBUG_ID_NONE && key->name[0] != '\0';
}

static void note(struct search *search, const char *place, enum symbol_status status,
                 const char *reason)
{
    if (search->source && status != SYMBOLS_NOT_FOUND && status != SYMBOLS_MALFORMED)
        search->keeps_own[search->source - search->terms.sources->list.items] = true;
    // That the image is missing too would tell the user nothing.
    if (search->goal == &search->module || !is_whole(&search->module))
        excuses_add(&search->excuses, place, status,
                    strcmp(reason, SOURCE_NOT_FOUND) == 0 ? NULL : reason);
}

static void fill(struct search *search, const struct source *store, const char *file)
{
    struct error ignored;
    if (store->kind == SOURCE_CACHE)
        (void)!cache_keep_copy(search->tools->cache, search->goal, file, &ignored);
    else
        folders_fill(search->tools->folders, search->terms.sources, store, search->goal, file);
}

static bool gets_copy(const struct search *search, size_t nth)
{
    const struct source *sources = search->terms.sources->list.items;
    return sources[nth].fill_end > (size_t)(search->source - sources) && !search->keeps_own[nth];
}

static void fill_stores_and_end(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    AUTO_FREE char *kept = cache_file_path(search->tools->cache, search->goal);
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

// Takes `index` over. Without one the search has failed.
static void end_with(struct search *search, struct cached_index *index,
                     enum symbol_status shortfall)
{
    search->outcome = (struct search_outcome){
        .status = index ? SYMBOLS_FOUND : shortfall,
        .shortfall = shortfall,
        .detail = buffer_text(&search->excuses.problems),
        .index = index,
    };
    search->observer.on_outcome(search->observer.context);
    if (index && search->source)
        continue_in_disk_queue(search, fill_stores_and_end);
    else
        search->observer.on_end(search->observer.context);
}

static void start_walk(struct search *search, const struct module_key *goal)
{
    search->goal = goal;
    search->next_step = search->named.count;
    search->next_file = search->files.count;
}

// Returns whether the search goes on, now for the image.
static bool end_walk(struct search *search)
{
    const struct symbol_path *path = &search->terms.sources->path;
    excuses_sum_up(&search->excuses,
                   path->elements.count + path->warnings.count > 0
                       ? "not in the cache, and the symbol path has no other place to look in"
                       : "not in the cache, and no symbol path is set");
    enum symbol_status status = search->excuses.status;
    // A source that has just failed would only take as long to fail again.
    if (search->goal == &search->module && is_whole(&search->image) && !search->fallback &&
        status != SYMBOLS_UNREACHABLE && status != SYMBOLS_DENIED) {
        start_walk(search, &search->image);
        return true;
    }
    search->source = NULL;
    end_with(search, cached_index_retain(search->fallback), status);
    return false;
}

static void add_leads(struct search *search, lead_list *leads)
{
    VECTOR_FOR (path, leads)
        VECTOR_PUSH(&search->named, (struct wire_file){*path, memory_copy_text("")});
    VECTOR_FREE(leads);
}

// Learns from an image which symbol file it needs, and where that may be.
static void follow_image(struct search *search, const struct index *image)
{
    search->module.id = *index_debug_id(image);
    if (!module_key_set_name(&search->module, index_symbol_file(image)))
        return;
    if (search->goal == &search->image) {
        search->excuses.misses.size = 0;
        start_walk(search, &search->module);
    } else if (!*search->candidate.member) {
        lead_list leads = {0};
        leads_by_id(&search->module, &leads);
        leads_near_image(search->candidate.file->path, &search->module, &leads);
        if (search->real_path)
            leads_near_image(search->real_path, &search->module, &leads);
        add_leads(search, &leads);
    }
}

// Takes `index` over. Returns whether the search goes on.
static bool take_index(struct search *search, struct cached_index *index)
{
    const struct index *reader = cached_index_reader(index);
    bool is_for_image = search->goal == &search->image, knows_symbols = is_whole(&search->module);
    if (is_for_image && knows_symbols) {
        // Builds can share a code id, so the image must also be the one that needs our PDB.
        if (debug_id_equal(index_debug_id(reader), &search->module.id)) {
            end_with(search, index, search->excuses.status);
            return false;
        }
        cached_index_release(&index);
        return end_walk(search);
    }
    if (!*index_symbol_file(reader) || index_debug_id(reader)->kind == DEBUG_ID_NONE) {
        end_with(search, index, SYMBOLS_FOUND);
        return false;
    }
    cached_index_release(&search->fallback);
    search->fallback = index;
    if (!knows_symbols)
        follow_image(search, reader);
    return true;
}

// Returns whether the search goes on.
static bool take_finding(struct search *search)
{
    const struct candidate *candidate = &search->candidate;
    const struct finding *finding = &search->waiter.finding;
    if (finding->status == SYMBOLS_FOUND)
        return take_index(search, finding->index);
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
        note(search, place, SYMBOLS_NOT_FOUND, SOURCE_NOT_FOUND);
}

static void look_at_named_file(struct search *search, size_t nth)
{
    const struct wire_file *file = &search->named.items[nth];
    struct error err;
    search->candidate.kind = CANDIDATE_NAMED;
    search->candidate.member = file->member;
    search->looking_in = file->path;
    enum status status = folders_find_file(search->tools->folders, search->terms.sources,
                                           file->path, &err, &search->files);
    if (status == STATUS_OK && !is_whole(&search->module) && !search->real_path)
        search->real_path = realpath(file->path, NULL);
    // Of the leads, which are many and alike, only the likeliest is worth a mention.
    if (status != STATUS_NOT_FOUND || nth < search->given_count)
        note_look(search, file->path, status, &err);
    else if (nth == search->given_count)
        note_look(search, file->path, STATUS_OK, &err);
}

static bool look_in_cache(struct search *search)
{
    struct cache *cache = search->tools->cache;
    struct cached_index *index = cache_find_index(cache, search->goal);
    if (index)
        return take_index(search, index);
    struct found_file kept = {.path = cache_file_path(cache, search->goal)};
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
    if (source->kind == SOURCE_CACHE ||
        (source->kind == SOURCE_DEBUGINFOD && search->goal->id.kind != DEBUG_ID_ELF))
        return true;
    if (source_is_remote(source) && !source->is_trusted &&
        (sources_keep_private(search->terms.sources, search->module.name) ||
         sources_keep_private(search->terms.sources, search->image.name))) {
        note(search, source->shown, SYMBOLS_NOT_FOUND, "not asked, since the name is private");
        return true;
    }
    if (source_is_remote(source)) {
        search->candidate.kind = CANDIDATE_SERVED;
        search->candidate.server = source;
        return try_candidate(search);
    }
    struct error err;
    search->candidate.kind = CANDIDATE_FOUND;
    search->looking_in = source->shown;
    note_look(search, source->shown,
              folders_search(search->tools->folders, search->terms.sources, source, search->goal,
                             search->extension, &err, &search->files),
              &err);
    return true;
}

static void advance_on_disk(struct job *job);

// Returns whether the search goes on in this thread.
static bool take_step(struct search *search, bool may_stall)
{
    size_t step = search->next_step, cache_step = search->named.count;
    const struct sources *sources = search->terms.sources;
    if (step > cache_step + sources->list.count || (step == cache_step && !is_whole(search->goal)))
        return end_walk(search);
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
    search->candidate = (struct candidate){.module = search->goal, .member = ""};
    found_files_clear(&search->files);
    search->next_file = 0;
    if (step >= cache_step)
        return source ? look_in_source(search) : look_in_cache(search);
    look_at_named_file(search, step);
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
    search->excuses = EXCUSES_NONE;
    search->goal = &search->module;

    if (!module_key_set_name(&search->module, module->debug_file))
        search->module.name[0] = '\0';
    const char *dot = strrchr(module->code_file, '.');
    snprintf(search->extension, sizeof(search->extension), "%s", dot ? dot + 1 : "");
    if (code_id_parse(bytes_of(module->code_id), &search->image.id) &&
        !module_key_set_name(&search->image, module->code_file))
        search->image.name[0] = '\0';
    size_t file_count = module->file_count;
    // An id that cannot be read must not let a file pass unchecked.
    if (!debug_id_parse(bytes_of(module->debug_id), &search->module.id))
        file_count = *module->debug_id ? 0 : MIN(file_count, 1);
    for (size_t i = 0; i < file_count; i++)
        VECTOR_PUSH(&search->named, (struct wire_file){memory_copy_text(module->files[i].path),
                                                       memory_copy_text(module->files[i].member)});
    search->given_count = file_count;
    lead_list leads = {0};
    leads_by_id(&search->module, &leads);
    add_leads(search, &leads);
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
    excuses_deinit(&search->excuses);
    cached_index_release(&search->fallback);
    cached_index_release(&search->outcome.index);
    sources_release(&search->terms.sources);
    free(search->real_path);
    free(search->keeps_own);
    free(search);
}

void search_start(struct search *search)
{
    if (search->named.count == 0 && !is_whole(&search->module))
        search->goal = &search->image;
    if (search->named.count > 0 || is_whole(search->goal)) {
        advance(search, false);
        return;
    }
    buffer_add_text(&search->excuses.problems, "the name and id of its symbol file are not known");
    end_with(search, NULL, SYMBOLS_NO_IDENTITY);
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
