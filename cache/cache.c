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

char *cache_index_path(const struct cache *cache, const struct module_key *module)
{
    SCOPED(buffer_deinit) struct buffer room = {0};
    return memory_printf("%s/index/%s/%s.v%d", cache->root, lower_name(module, &room),
                         module->id.text, INDEX_VERSION);
}

char *cache_private_index_path(const struct cache *cache, struct cache_key file)
{
    return memory_printf("%s/private/%016" PRIx64 "%016" PRIx64 ".v%d", cache->root, file.high,
                         file.low, INDEX_VERSION);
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
