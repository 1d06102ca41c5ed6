#include "symd/verify.h"

#include <unistd.h>

static enum verify_outcome reject(struct cache *cache, const struct module_key *module,
                                  const struct stat *facts, struct error *what)
{
    if (cache_reject_file(cache, module, facts)) {
        error_prefix(what, "removed its file");
        return VERIFY_REPAIRED;
    }
    error_prefix(what, "%s",
                 cache_is_pinned(cache, module)
                     ? "its file is pinned, so it stays until it is added again or forgotten"
                     : "its file is bad and cannot be removed");
    return VERIFY_UNSOLVED;
}

enum verify_outcome verify_file(struct cache *cache, struct workers *workers,
                                const struct module_key *module, bool wants_index,
                                struct error *what)
{
    AUTO_FREE char *path = cache_file_path(cache, module);
    struct stat facts;
    if (stat(path, &facts) != 0)
        return VERIFY_SOUND;
    SCOPED(tempfile_discard) struct tempfile index = TEMPFILE_NONE;
    struct worker_input input = {path, "", &module->id, (uint64_t)facts.st_size, 0};
    enum symbol_status status = tempfile_open(cache->scratch, what, &index) == STATUS_OK
                                    ? workers_run(workers, &input, index.fd, what)
                                    : SYMBOLS_UNREACHABLE;
    if (status == SYMBOLS_MALFORMED || status == SYMBOLS_MISMATCHED ||
        status == SYMBOLS_UNSUPPORTED)
        return reject(cache, module, &facts, what);
    if (status == SYMBOLS_NOT_FOUND) // It has just been evicted.
        return VERIFY_SOUND;
    SCOPED(cached_index_release) struct cached_index *taken = NULL;
    if (status == SYMBOLS_FOUND &&
        ((!wants_index && cache_knows_quality(cache, module)) ||
         cache_accept(cache, &(struct cache_offer){module, .index = &index}, what, &taken) ==
             STATUS_OK))
        return VERIFY_SOUND;
    error_prefix(what, "its file could not be checked");
    return VERIFY_UNSOLVED;
}

static enum verify_outcome verify_index(struct cache *cache, const struct survey_item *item,
                                        struct error *what)
{
    AUTO_FREE char *path = survey_index_path(cache, item);
    SCOPED(cached_index_release) struct cached_index *index = NULL;
    enum status status = indexes_load(cache->indexes, path, what, &index);
    if (status == STATUS_OK || status == STATUS_NOT_FOUND)
        return VERIFY_SOUND;
    if (access(path, F_OK) == 0)
        return VERIFY_UNSOLVED;
    return FAIL(what, VERIFY_REPAIRED, "%s its index, which was damaged",
                item->has_file ? "rebuilt" : "removed");
}

enum verify_outcome verify_item(struct cache *cache, struct workers *workers,
                                const struct survey_item *item, struct error *what)
{
    if (item->kind == ITEM_STALE)
        return VERIFY_SOUND;
    enum verify_outcome of_index = verify_index(cache, item, what);
    struct error about_file;
    enum verify_outcome of_file =
        item->has_file
            ? verify_file(cache, workers, &item->module, of_index != VERIFY_SOUND, &about_file)
            : VERIFY_SOUND;
    if (of_file != VERIFY_SOUND)
        *what = about_file;
    return MAX(of_index, of_file);
}
