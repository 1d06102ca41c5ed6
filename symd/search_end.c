#include "symd/search_state.h"

static const char *key_text(struct search *search, const struct module_key *key)
{
    return search_keep_text(search, memory_printf("%s/%s", key->name, key->id.text));
}

static void fill_stores(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    const struct search_tools *tools = search->tools;
    haul_fill_stores(&search->symbols, tools->cache, tools->folders, search->terms.sources);
    haul_fill_stores(&search->fallback, tools->cache, tools->folders, search->terms.sources);
    search->observer.on_end(search->observer.context);
}

static void announce(struct search *search)
{
    search->outcome.detail = buffer_text(&search->trail.problems);
    search->observer.on_outcome(search->observer.context);
    if (search->symbols.stores.count + search->fallback.stores.count > 0)
        search_continue_on_disk(search, fill_stores);
    else
        search->observer.on_end(search->observer.context);
}

static void pin(struct search *search, const struct haul *haul)
{
    struct search_outcome *outcome = &search->outcome;
    struct error err;
    if (!haul->index || haul->is_private)
        return;
    if (haul_pin(haul, search->tools->cache, &err) == STATUS_OK) {
        outcome->pinned[outcome->pinned_count++] = key_text(search, &haul->key);
        return;
    }
    trail_add_excuse(&search->trail, "it was found, but cannot be kept", SYMBOLS_UNREACHABLE,
                     err.message);
    outcome->status = SYMBOLS_UNREACHABLE;
}

static void pin_and_announce(struct job *job)
{
    struct search *search = CONTAINER_OF(job, struct search, job);
    pin(search, &search->symbols);
    // An ELF file has the key of its debug file.
    if (!search->symbols.index || search->fallback.key.id.kind == DEBUG_ID_IMAGE)
        pin(search, &search->fallback);
    announce(search);
}

void search_end(struct search *search, enum symbol_status shortfall)
{
    struct cached_index *index = search->symbols.index ?: search->fallback.index;
    bool has_inferred = search->is_inferred && search_key_is_whole(&search->module);
    search->outcome = (struct search_outcome){
        .status = index ? SYMBOLS_FOUND : shortfall,
        .shortfall = shortfall,
        .index = index,
        .visits = search->trail.visits.items,
        .visit_count = search->trail.visits.count,
        .inferred_key = has_inferred ? key_text(search, &search->module) : "",
    };
    if (index && search->terms.pin)
        search_continue_on_disk(search, pin_and_announce);
    else
        announce(search);
}
