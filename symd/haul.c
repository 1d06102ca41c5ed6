#include "symd/haul.h"

void haul_deinit(struct haul *haul)
{
    cached_index_release(&haul->index);
    free(haul->path);
    VECTOR_FREE(&haul->stores);
    *haul = (struct haul){0};
}

void haul_replace(struct haul *haul, const struct candidate *candidate, struct cached_index *index,
                  const struct sources *sources, const bool *keeps_own)
{
    haul_deinit(haul);
    haul->index = index;
    haul->key = *candidate->module;
    haul->is_private =
        candidate->kind == CANDIDATE_NAMED ||
        (haul->key.id.kind != DEBUG_ID_IMAGE && *index_symbol_file(cached_index_reader(index)));
    if (candidate->kind == CANDIDATE_FOUND)
        haul->path = memory_copy_text(candidate->file->path);
    if (haul->is_private || !candidate->source || code_id_is_checksum(haul->key.id.text))
        return;
    size_t found_at = (size_t)(candidate->source - sources->list.items);
    for (size_t i = 0; i < found_at; i++) {
        if (sources->list.items[i].fill_end > found_at && !keeps_own[i])
            VECTOR_PUSH(&haul->stores, &sources->list.items[i]);
    }
}

static enum status keep(const struct haul *haul, struct cache *cache, struct error *err)
{
    if (!haul->path || candidate_kept_size(cache, &haul->key) > 0)
        return STATUS_OK;
    return cache_keep_copy(cache, &haul->key, haul->path, err);
}

enum status haul_pin(const struct haul *haul, struct cache *cache, struct error *err)
{
    TRY(keep(haul, cache, err));
    return cache_pin(cache, &haul->key, err);
}

void haul_fill_stores(const struct haul *haul, struct cache *cache, struct folders *folders,
                      const struct sources *sources)
{
    VECTOR_FOR (store, &haul->stores) {
        AUTO_FREE char *kept = cache_file_path(cache, &haul->key);
        if ((*store)->kind == SOURCE_CACHE)
            (void)!keep(haul, cache, &(struct error){""});
        else
            folders_fill(folders, sources, *store, &haul->key, haul->path ?: kept);
    }
}
