#include "cache/cache.h"

#include "base/text.h"

#include <dirent.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    int fd = dirfd(folder);
    for (struct dirent *entry; fd >= 0 && (entry = readdir(folder));)
        unlinkat(fd, entry->d_name, 0);
    closedir(folder);
}

enum status cache_open(const char *root, const char *scratch, struct error *err,
                       struct cache *cache)
{
    TRY(file_make_folders(scratch, 0700, err));
    empty_folder(scratch);
    AUTO_FREE char *catalogue_path = memory_printf("%s/catalogue.v1", root);
    TRY(catalogue_open(catalogue_path, err, &cache->catalogue));
    cache->root = memory_copy_text(root);
    cache->scratch = memory_copy_text(scratch);
    cache->indexes = indexes_create();
    return STATUS_OK;
}

void cache_settle(struct cache *cache, struct deadline deadline)
{
    catalogue_flush(cache->catalogue, deadline);
    empty_folder(cache->scratch);
}

static const char *lower_name(const struct module_key *module, struct buffer *room)
{
    text_add_lower(room, bytes_of(module->name));
    return buffer_text(room);
}

char *cache_file_path(const struct cache *cache, const struct module_key *module)
{
    SCOPED(buffer_deinit) struct buffer room = {0};
    const char *name = lower_name(module, &room);
    return memory_printf("%s/files/%s/%s/%s", cache->root, name, module->id.text, name);
}

static char *index_path(const struct cache *cache, const struct module_key *module)
{
    SCOPED(buffer_deinit) struct buffer room = {0};
    return memory_printf("%s/index/%s/%s.v%d", cache->root, lower_name(module, &room),
                         module->id.text, INDEX_VERSION);
}

static char *private_index_path(const struct cache *cache, struct cache_key file)
{
    return memory_printf("%s/private/%016" PRIx64 "%016" PRIx64 ".v%d", cache->root, file.high,
                         file.low, INDEX_VERSION);
}

void cache_set_size_limit(struct cache *cache, uint64_t limit)
{
    (void)cache, (void)limit;
}

struct cached_index *cache_find_index(struct cache *cache, const struct module_key *module)
{
    AUTO_FREE char *path = index_path(cache, module);
    return indexes_get(cache->indexes, path);
}

struct cached_index *cache_find_private_index(struct cache *cache, struct cache_key file)
{
    AUTO_FREE char *path = private_index_path(cache, file);
    return indexes_get(cache->indexes, path);
}

enum status cache_accept(struct cache *cache, const struct cache_offer *offer, struct error *err,
                         struct cached_index **index)
{
    AUTO_FREE char *file = cache_file_path(cache, offer->module);
    AUTO_FREE char *path = index_path(cache, offer->module);
    if (offer->file)
        TRY(tempfile_publish(offer->file, file, err));
    return indexes_publish(cache->indexes, offer->index, path, err, index);
}

enum status cache_accept_private(struct cache *cache, struct cache_key file,
                                 struct tempfile *written, struct error *err,
                                 struct cached_index **index)
{
    AUTO_FREE char *path = private_index_path(cache, file);
    return indexes_publish(cache->indexes, written, path, err, index);
}

enum status cache_keep_copy(struct cache *cache, const struct module_key *module, const char *file,
                            struct error *err)
{
    AUTO_FREE char *path = cache_file_path(cache, module);
    return strcmp(path, file) == 0 ? STATUS_OK : cache_copy_file(file, path, err);
}

enum status cache_pin(struct cache *cache, const struct module_key *module, struct error *err)
{
    AUTO_FREE char *path = cache_file_path(cache, module);
    return access(path, R_OK) == 0 ? STATUS_OK : FAIL(err, STATUS_NOT_FOUND, "it is not cached");
}

char *cache_origin(struct cache *cache, const struct module_key *module)
{
    (void)cache, (void)module;
    return NULL;
}

enum status cache_copy_file(const char *from, const char *to, struct error *err)
{
    AUTO_CLOSE int source = -1;
    uint64_t left;
    TRY(file_open_regular(from, err, &source, &left));
    AUTO_FREE char *path = memory_copy_text(to);
    const char *folder = dirname(path);
    TRY(file_make_folders(folder, 0777, err));
    SCOPED(tempfile_discard) struct tempfile copy = TEMPFILE_NONE;
    TRY(tempfile_open(folder, err, &copy));
    while (left > 0) {
        ssize_t sent = sendfile(copy.fd, source, NULL, MIN(left, GIB));
        if (sent <= 0)
            return FAIL(err, STATUS_SYSTEM, "cannot copy %s to %s: %m", from, to);
        left -= (uint64_t)sent;
    }
    return tempfile_commit(&copy, to, err);
}
