#include "symd/search_state.h"

#include <stdio.h>

const char *search_keep_text(struct search *search, char *text)
{
    VECTOR_PUSH(&search->texts, text);
    return text;
}

static void add_named(struct search *search, char *path, const char *member)
{
    struct wire_file file = {search_keep_text(search, path),
                             search_keep_text(search, memory_copy_text(member))};
    VECTOR_PUSH(&search->named, file);
}

void search_add_leads(struct search *search, lead_list *leads)
{
    VECTOR_FOR (path, leads)
        add_named(search, *path, "");
    VECTOR_FREE(leads);
}

void search_continue_on_disk(struct search *search, void (*run)(struct job *job))
{
    search->job = (struct job){.turn.weight = search->weight, .run = run};
    queue_add(search->tools->disk, &search->job);
}

// Returns how many of the module's files may be tried.
static size_t read_keys(struct search *search, const struct wire_module *module)
{
    if (!module_key_set_name(&search->module, module->debug_file))
        search->module.name[0] = '\0';
    const char *dot = strrchr(module->code_file, '.');
    snprintf(search->extension, sizeof(search->extension), "%s", dot ? dot + 1 : "");
    if (code_id_parse(bytes_of(module->code_id), &search->image.id) &&
        !module_key_set_name(&search->image, module->code_file))
        search->image.name[0] = '\0';
    bool has_id = debug_id_parse(bytes_of(module->debug_id), &search->module.id);
    search->is_inferred = !search_key_is_whole(&search->module) &&
                          search_key_is_whole(&search->image) &&
                          (!has_id || module->file_count == 0);
    search->goal = search->is_inferred ? &search->image : &search->module;
    if (has_id || search->is_inferred)
        return module->file_count;
    // An id that cannot be read must not let a file pass unchecked.
    return *module->debug_id ? 0 : MIN(module->file_count, 1);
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
    search->waiter.on_end = search_take_finding;
    search->trail = TRAIL_NONE;

    search->given_count = read_keys(search, module);
    for (size_t i = 0; i < search->given_count; i++)
        add_named(search, memory_copy_text(module->files[i].path), module->files[i].member);
    lead_list leads = {0};
    if (!terms->only_source)
        leads_by_id(&search->module, &leads);
    search_add_leads(search, &leads);
    return search;
}

void search_destroy(struct search *search)
{
    VECTOR_FREE(&search->named);
    found_files_clear(&search->files);
    trail_deinit(&search->trail);
    haul_deinit(&search->symbols);
    haul_deinit(&search->fallback);
    VECTOR_FOR (text, &search->texts)
        free(*text);
    VECTOR_FREE(&search->texts);
    sources_release(&search->terms.sources);
    free(search->real_path);
    free(search->keeps_own);
    free(search);
}

void search_start(struct search *search)
{
    if (search->named.count > 0 || search_key_is_whole(search->goal)) {
        search_walk(search);
        return;
    }
    buffer_add_text(&search->trail.problems, "the name and id of its symbol file are not known");
    search_end(search, SYMBOLS_NO_IDENTITY);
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
