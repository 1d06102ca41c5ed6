// Each function here that returns a bool tells whether the walk goes on in this thread.
#include "base/text.h"
#include "symd/reading.h"
#include "symd/search_state.h"

#include <libgen.h>

// Once there are symbols, the other places are only tried for better, and need no excuses.
static bool is_improving(const struct search *search)
{
    return search->symbols.index != NULL;
}

static size_t source_number(const struct search *search, const struct source *source)
{
    return (size_t)(source - search->terms.sources->list.items);
}

static void note_visit(struct search *search, const struct finding *finding)
{
    const struct source *source = search->candidate.source;
    if (!source || finding->is_unasked)
        return;
    size_t number = source_number(search, source);
    if (finding->status != SYMBOLS_NOT_FOUND && finding->status != SYMBOLS_MALFORMED)
        search->keeps_own[number] = true;
    // A store that is there to be filled is expected to lack things.
    if (finding->status == SYMBOLS_NOT_FOUND && source->fill_end > number + 1 &&
        !search->terms.only_source)
        return;
    if (!is_improving(search) || finding->status == SYMBOLS_FOUND)
        trail_add_visit(&search->trail,
                        (struct visit){source, finding->status, finding->is_remembered,
                                       finding->latency, finding->ask_again_at});
}

static void note_failure(struct search *search, const char *place, const struct finding *finding)
{
    const char *reason = finding->reason.message;
    note_visit(search, finding);
    // That the image is missing too would tell the user nothing.
    if (!is_improving(search) &&
        (search->goal == &search->module || !search_key_is_whole(&search->module)))
        trail_add_excuse(&search->trail, place, finding->status,
                         strcmp(reason, SOURCE_NOT_FOUND) == 0 ? NULL : reason);
}

static void note(struct search *search, const char *place, enum symbol_status status,
                 const char *reason)
{
    struct finding finding = {.status = status};
    error_set(&finding.reason, "%s", reason);
    note_failure(search, place, &finding);
}

static bool start_walk(struct search *search, const struct module_key *goal, size_t first_step)
{
    search->goal = goal;
    search->next_step = first_step;
    search->next_file = search->files.count;
    memset(search->keeps_own, 0, search->terms.sources->list.count * sizeof(bool));
    return true;
}

static bool end(struct search *search, enum symbol_status shortfall)
{
    search_end(search, shortfall);
    return false;
}

static bool end_walk(struct search *search)
{
    if (is_improving(search))
        return end(search, SYMBOLS_FOUND);
    const struct symbol_path *path = &search->terms.sources->path;
    trail_sum_up(&search->trail,
                 path->elements.count + path->warnings.count > 0
                     ? "not in the cache, and the symbol path has no other place to look in"
                     : "not in the cache, and no symbol path is set");
    if (search->goal == &search->module && search_key_is_whole(&search->image) &&
        !search->fallback.index)
        return start_walk(search, &search->image, search->named.count);
    return end(search, search->trail.status);
}

// Learns from an image which symbol file it needs, and where that may be.
static bool follow_image(struct search *search, const struct index *image)
{
    const struct candidate *candidate = &search->candidate;
    search->module.id = *index_debug_id(image);
    if (!module_key_set_name(&search->module, index_symbol_file(image)))
        return end(search, SYMBOLS_FOUND);
    if (candidate->kind == CANDIDATE_NAMED && !*candidate->member) {
        lead_list leads = {0};
        leads_by_id(&search->module, &leads);
        leads_near_image(candidate->file->path, &search->module, &leads);
        if (search->real_path)
            leads_near_image(search->real_path, &search->module, &leads);
        search_add_leads(search, &leads);
    }
    if (search->goal == &search->module)
        return true;
    search->trail.misses.size = 0;
    search->trail.status = SYMBOLS_NOT_FOUND;
    return start_walk(search, &search->module, 0);
}

// A debug file's name need not be the module's, so only the stripped file can lead to it.
static void follow_debug_link(struct search *search, const struct index *image)
{
    struct module_key linked = search->module;
    if (linked.id.kind != DEBUG_ID_ELF || search->next_step > search->given_count ||
        *search->candidate.member || !module_key_set_name(&linked, index_symbol_file(image)))
        return;
    lead_list leads = {0};
    leads_near_image(search->candidate.file->path, &linked, &leads);
    search_add_leads(search, &leads);
}

// This and the next two take the finding's index over.
static bool take_image(struct search *search, const struct finding *finding)
{
    struct cached_index *index = finding->index;
    const struct index *image = cached_index_reader(index);
    bool knows_symbols = search_key_is_whole(&search->module);
    // Builds can share a code id, so the image must also be the one that needs our PDB.
    if (search->module.id.kind != DEBUG_ID_NONE &&
        !debug_id_equal(index_debug_id(image), &search->module.id)) {
        cached_index_release(&index);
        return end_walk(search);
    }
    if (knows_symbols && search->candidate.kind == CANDIDATE_NAMED)
        follow_debug_link(search, image);
    // Copies of one ELF file differ in how much was stripped from them.
    if (knows_symbols && search->fallback.index &&
        cached_index_size(index) < cached_index_size(search->fallback.index))
        cached_index_release(&index);
    else
        haul_replace(&search->fallback, &search->candidate, finding, search->terms.sources,
                     search->keeps_own);
    if (knows_symbols)
        return search->goal == &search->module || end(search, search->trail.status);
    if (search->terms.only_source || index_debug_id(image)->kind == DEBUG_ID_NONE)
        return end(search, SYMBOLS_FOUND);
    return follow_image(search, image);
}

static bool take_symbols(struct search *search, const struct finding *finding)
{
    struct cached_index *index = finding->index;
    if (!is_improving(search) || finding->quality > search->symbols.quality)
        haul_replace(&search->symbols, &search->candidate, finding, search->terms.sources,
                     search->keeps_own);
    else
        cached_index_release(&index);
    bool may_improve = search->symbols.quality < QUALITY_LINES &&
                       search_key_is_whole(&search->module) && !search->terms.only_source;
    return may_improve || end(search, SYMBOLS_FOUND);
}

static bool take_index(struct search *search, const struct finding *finding)
{
    bool is_image =
        search->goal == &search->image || *index_symbol_file(cached_index_reader(finding->index));
    return is_image ? take_image(search, finding) : take_symbols(search, finding);
}

static bool take_finding(struct search *search)
{
    const struct candidate *candidate = &search->candidate;
    const struct finding *finding = &search->waiter.finding;
    if (finding->status == SYMBOLS_FOUND) {
        note_visit(search, finding);
        return take_index(search, finding);
    }
    if (candidate->kind == CANDIDATE_KEPT && finding->status == SYMBOLS_NOT_FOUND)
        return true;
    AUTO_FREE char *place =
        memory_printf("%s%s%s", candidate->member, *candidate->member ? " in " : "",
                      candidate->file ? candidate->file->path : candidate->source->shown);
    note_failure(search, place, finding);
    return true;
}

static bool try_candidate(struct search *search)
{
    const struct found_file *file = search->candidate.file;
    if (file && !S_ISREG(file->facts.st_mode)) {
        note(search, file->path, SYMBOLS_UNSUPPORTED, "it is not a regular file");
        return true;
    }
    // Stores on the path are filled with copies of the cache's own file.
    if (file && is_improving(search) && search->candidate.kind == CANDIDATE_FOUND &&
        (uint64_t)file->facts.st_size == candidate_kept_size(search->tools->cache, search->goal))
        return true;
    return attempts_try(search->tools->attempts, &search->candidate, &search->terms, search->weight,
                        &search->waiter) &&
           take_finding(search);
}

static void note_look(struct search *search, const char *place, enum status status,
                      const struct error *err)
{
    if (status != STATUS_OK)
        note(search, place, reading_status_of_look(status),
             status == STATUS_NOT_FOUND ? "it does not exist" : err->message);
    else if (search->files.count == 0)
        note(search, place, SYMBOLS_NOT_FOUND, SOURCE_NOT_FOUND);
}

static bool look_at_named_file(struct search *search, size_t nth)
{
    const struct wire_file *file = &search->named.items[nth];
    struct bytes name = text_base_name(bytes_of(*file->member ? file->member : file->path));
    if (search->is_inferred &&
        text_equal_any_case(name, search->image.name) != (search->goal == &search->image))
        return true;
    // The system's debug file may be gone by the time that it is needed, or on another machine.
    bool is_kept = search->terms.pin && nth >= search->given_count;
    search->candidate.kind = is_kept ? CANDIDATE_FOUND : CANDIDATE_NAMED;
    search->candidate.member = file->member;
    search->looking_in = file->path;
    struct error err;
    enum status status = folders_find_file(search->tools->folders, search->terms.sources,
                                           file->path, &err, &search->files);
    if (status == STATUS_OK && !search_key_is_whole(&search->module) && !search->real_path)
        search->real_path = realpath(file->path, NULL);
    // Of the leads, which are many and alike, only the likeliest is worth a mention.
    if (status != STATUS_NOT_FOUND || nth < search->given_count)
        note_look(search, file->path, status, &err);
    else if (nth == search->given_count)
        note_look(search, file->path, STATUS_OK, &err);
    return true;
}

static void credit_origin(struct search *search)
{
    const struct sources *sources = search->terms.sources;
    AUTO_FREE char *origin =
        sources->list.count > 0 ? cache_origin(search->tools->cache, search->goal) : NULL;
    VECTOR_FOR (source, &sources->list) {
        if (origin && source->kind != SOURCE_CACHE && strcmp(source->shown, origin) == 0)
            trail_add_visit(
                &search->trail,
                (struct visit){.source = source, .status = SYMBOLS_FOUND, .is_remembered = true});
    }
}

// An image that was added is filed under its link time.
static bool look_in_cache_by_checksum(struct search *search)
{
    AUTO_FREE char *files = cache_file_path(search->tools->cache, search->goal);
    const char *root = dirname(dirname(dirname(files)));
    search->candidate.kind = CANDIDATE_FOUND;
    (void)!folders_search(search->tools->folders, search->terms.sources,
                          &(struct source){.kind = SOURCE_STORE, .place = root, .shown = root},
                          search->goal, "", &(struct error){""}, &search->files);
    return true;
}

static bool look_in_cache(struct search *search)
{
    struct cache *cache = search->tools->cache;
    search->candidate.kind = CANDIDATE_KEPT;
    if (search->terms.only_source)
        return true;
    struct finding cached = {.index = cache_find_index(cache, search->goal)};
    if (cached.index)
        cached.quality = index_quality(cached_index_reader(cached.index));
    // What gets pinned is the file, which may be missing, cut, or poorer than the index.
    if (cached.index && search->terms.pin &&
        (cached.quality = cache_file_quality(cache, search->goal, cached.quality)) == QUALITY_NONE)
        cached_index_release(&cached.index);
    if (cached.index) {
        credit_origin(search);
        return take_index(search, &cached);
    }
    if (code_id_is_checksum(search->goal->id.text))
        return look_in_cache_by_checksum(search);
    struct found_file kept = {.path = cache_file_path(cache, search->goal)};
    if (stat(kept.path, &kept.facts) == 0 && S_ISREG(kept.facts.st_mode))
        VECTOR_PUSH(&search->files, kept);
    else
        free(kept.path);
    return true;
}

static bool ask_server(struct search *search, const struct source *server)
{
    const struct sources *sources = search->terms.sources;
    if (!server->is_trusted && (sources_keep_private(sources, search->module.name) ||
                                sources_keep_private(sources, search->image.name))) {
        note_failure(search, server->shown,
                     &(struct finding){.status = SYMBOLS_NOT_FOUND,
                                       .reason = {"not asked, since the name is private"},
                                       .is_unasked = true});
        return true;
    }
    search->candidate.kind = CANDIDATE_SERVED;
    return try_candidate(search);
}

static bool look_in_folder(struct search *search, const struct source *source)
{
    struct error err;
    search->candidate.kind = CANDIDATE_FOUND;
    search->looking_in = source->shown;
    note_look(search, source->shown,
              folders_search(search->tools->folders, search->terms.sources, source, search->goal,
                             search->extension, &err, &search->files),
              &err);
    return true;
}

static bool is_worth_asking(const struct search *search, const struct source *source)
{
    const struct search_terms *terms = &search->terms;
    if (source->kind == SOURCE_CACHE || (terms->only_source && source != terms->only_source))
        return false;
    if (source->kind == SOURCE_DEBUGINFOD && search->goal->id.kind != DEBUG_ID_ELF &&
        !terms->is_probe)
        return false;
    if (source_is_remote(source) && code_id_is_checksum(search->goal->id.text))
        return false;
    // What is cached must not wait for the network.
    if (source_is_remote(source) && is_improving(search) && !terms->refresh &&
        !haul_lacks_best_file(&search->symbols))
        return false;
    // One that has just failed would only take as long to fail again.
    return search->goal == &search->module || !trail_has_fault(&search->trail, source);
}

static void walk_on_disk(struct job *job);

static bool take_step(struct search *search, bool may_stall)
{
    size_t step = search->next_step, cache_step = search->named.count;
    const struct sources *sources = search->terms.sources;
    if (step > cache_step + sources->list.count ||
        (step == cache_step && !search_key_is_whole(search->goal)))
        return end_walk(search);
    const struct source *source =
        step > cache_step ? &sources->list.items[step - cache_step - 1] : NULL;
    if (source && !is_worth_asking(search, source)) {
        search->keeps_own[source_number(search, source)] = source->kind != SOURCE_CACHE;
        search->next_step++;
        return true;
    }
    if (!may_stall && (source ? !source_is_remote(source) : step < cache_step)) {
        search_continue_on_disk(search, walk_on_disk);
        return false;
    }
    search->next_step++;
    search->candidate = (struct candidate){.module = search->goal, .member = "", .source = source};
    found_files_clear(&search->files);
    search->next_file = 0;
    if (source)
        return source_is_remote(source) ? ask_server(search, source)
                                        : look_in_folder(search, source);
    return step == cache_step ? look_in_cache(search) : look_at_named_file(search, step);
}

static void walk(struct search *search, bool may_stall)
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

static void walk_on_disk(struct job *job)
{
    walk(CONTAINER_OF(job, struct search, job), true);
}

void search_walk(struct search *search)
{
    walk(search, false);
}

void search_take_finding(struct attempt_waiter *waiter)
{
    struct search *search = CONTAINER_OF(waiter, struct search, waiter);
    if (take_finding(search))
        search_walk(search);
}
