#include "symd/haul.h"

void haul_deinit(struct haul *haul)
{
    cached_index_release(&haul->index);
    free(haul->path);
    VECTOR_FREE(&haul->stores);
    *haul = (struct haul){0};
}

void haul_replace(struct haul *haul, const struct candidate *candidate,
                  const struct finding *finding, const struct sources *sources,
                  const bool *keeps_own)
{
    haul_deinit(haul);
    haul->index = finding->index;
    haul->key = *candidate->module;
    bool stands_in = candidate_stands_in(candidate, haul->index);
    haul->quality = stands_in ? QUALITY_NONE : finding->quality;
    haul->is_private =
        candidate->kind == CANDIDATE_NAMED || (stands_in && haul->key.id.kind != DEBUG_ID_ELF);
    if (candidate->kind == CANDIDATE_FOUND)
        haul->path = memory_copy_text(candidate->file->path);
    if (haul->is_private || stands_in || !candidate->source ||
        code_id_is_checksum(haul->key.id.text))
        return;
    size_t found_at = (size_t)(candidate->source - sources->list.items);
    for (size_t i = 0; i < found_at; i++) {
        if (sources->list.items[i].fill_end > found_at && !keeps_own[i])
            VECTOR_PUSH(&haul->stores, &sources->list.items[i]);
    }
}

static enum status keep(const struct haul *haul, struct cache *cache, struct error *err)
{
    return haul->path ? cache_keep_copy(cache, &haul->key, haul->path, haul->quality, err)
                      : STATUS_OK;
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
