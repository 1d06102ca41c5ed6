#include "cache/cache.h"

#include "base/memory.h"
#include "cache/entry.h"
#include "cache/keeper.h"
#include "cache/lock.h"
#include "cache/upkeep.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>

// Its lock tells it from one that a killed command left behind.
static enum status make_scratch(struct cache *cache, struct error *err)
{
    AUTO_UNLOCK int lock = -1;
    TRY(lock_take(cache->root, deadline_in(LOCK_TIME), err, &lock));
    cache->scratch = memory_printf("%s/" UPKEEP_SCRATCH_PREFIX "XXXXXX", cache->root);
    // Without one, as on a full disk, the cache can still be read and emptied.
    return mkdtemp(cache->scratch)
               ? lock_take(cache->scratch, deadline_in(LOCK_TIME), err, &cache->scratch_lock)
               : STATUS_OK;
}

enum status cache_open(const char *root, const char *scratch, struct error *err,
                       struct cache *cache)
{
    TRY(file_make_folders(scratch ?: root, 0700, err));
    AUTO_FREE char *catalogue_path = memory_printf("%s/catalogue", root);
    TRY(catalogue_open(catalogue_path, err, &cache->catalogue));
    cache->root = memory_copy_text(root);
    cache->scratch_lock = -1;
    cache->indexes = indexes_create();
    cache->keeper = keeper_create(cache);
    if (scratch) {
        cache->scratch = memory_copy_text(scratch);
        upkeep_empty_folder(scratch);
    } else {
        TRY(make_scratch(cache, err));
    }
    upkeep_adopt(cache);
    return STATUS_OK;
}

void cache_settle(struct cache *cache, struct deadline deadline)
{
    catalogue_flush(cache->catalogue, deadline);
    upkeep_empty_folder(cache->scratch);
    if (cache->scratch_lock >= 0)
        rmdir(cache->scratch);
}

void cache_set_size_limit(struct cache *cache, uint64_t limit)
{
    keeper_set_limit(cache->keeper, limit);
}

void cache_want_room(struct cache *cache, uint64_t size)
{
    keeper_want_room(cache->keeper, size);
}

struct cache_usage cache_usage(struct cache *cache)
{
    return keeper_usage(cache->keeper);
}

bool cache_is_pinned(const struct cache *cache, const struct module_key *module)
{
    SCOPED(entry_deinit) struct entry entry = entry_of(cache->root, module);
    return entry_hold(&entry) != HOLD_NONE;
}

bool cache_knows_quality(const struct cache *cache, const struct module_key *module)
{
    SCOPED(entry_deinit) struct entry entry = entry_of(cache->root, module);
    return entry_read(&entry, QUALITY_NONE).is_measured;
}

enum symbol_quality cache_file_quality(const struct cache *cache, const struct module_key *module,
                                       enum symbol_quality presumed)
{
    SCOPED(entry_deinit) struct entry entry = entry_of(cache->root, module);
    struct kept_file kept = entry_read(&entry, presumed);
    return kept.was_cut || kept.is_unreadable ? QUALITY_NONE : kept.quality;
}

char *cache_file_path(const struct cache *cache, const struct module_key *module)
{
    SCOPED(entry_deinit) struct entry entry = entry_of(cache->root, module);
    return memory_copy_text(entry.file);
}

static struct cache_name private_name(struct cache_key file)
{
    struct cache_name name;
    snprintf(name.text, sizeof(name.text), "%016" PRIx64 "%016" PRIx64, file.high, file.low);
    return name;
}

static struct cached_index *find(struct cache *cache, const char *folder, const char *name)
{
    AUTO_FREE char *path = entry_index_path(cache->root, folder, name);
    struct cached_index *index = indexes_get(cache->indexes, path);
    if (index)
        catalogue_note_use(cache->catalogue, name);
    return index;
}

struct cached_index *cache_find_index(struct cache *cache, const struct module_key *module)
{
    return find(cache, "index", cache_name_of(module).text);
}

struct cached_index *cache_find_private_index(struct cache *cache, struct cache_key file)
{
    return find(cache, "private", private_name(file).text);
}

enum status cache_accept_private(struct cache *cache, struct cache_key file,
                                 struct tempfile *written, struct error *err,
                                 struct cached_index **index)
{
    AUTO_FREE char *path = entry_index_path(cache->root, "private", private_name(file).text);
    SCOPED(cached_index_release) struct cached_index *fresh = NULL;
    TRY(indexes_seal(written, path, err, &fresh));
    uint64_t size = (uint64_t)lseek(written->fd, 0, SEEK_END);
    TRY(indexes_publish(cache->indexes, fresh, written, path, err));
    keeper_note_growth(cache->keeper, size);
    *index = cached_index_retain(fresh);
    return STATUS_OK;
}

char *cache_origin(struct cache *cache, const struct module_key *module)
{
    struct catalogue_entry entry;
    bool is_known = catalogue_get_entry(cache->catalogue, cache_name_of(module).text, &entry);
    return is_known && *entry.origin ? memory_copy_text(entry.origin) : NULL;
}

enum status cache_copy_file(const char *from, const char *to, struct error *err)
{
    AUTO_CLOSE int source = -1;
    uint64_t size;
    TRY(file_open_regular(from, err, &source, &size));
    AUTO_FREE char *path = memory_copy_text(to);
    const char *folder = dirname(path);
    TRY(file_make_folders(folder, 0777, err));
    SCOPED(tempfile_discard) struct tempfile copy = TEMPFILE_NONE;
    TRY(tempfile_open(folder, err, &copy));
    TRY(file_copy(source, copy.fd, err));
    return tempfile_commit(&copy, to, err);
}
