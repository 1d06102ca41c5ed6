#include "cache/indexes.h"

#include "base/hash.h"
#include "base/text.h"
#include "base/thread.h"
#include "cache/key.h"

#include <search.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <unistd.h>

#define SEAL_SIZE sizeof(uint64_t)

// Each takes one of the 65,530 mappings that Linux allows a process.
#define OPEN_LIMIT 8192

struct cached_index {
    struct cache_key path, stamp;
    char *file;
    atomic_uint references;
    struct bytes mapping;
    struct index *reader;
    int64_t last_use;
    TAILQ_ENTRY(cached_index) by_use;
};

struct indexes {
    pthread_mutex_t lock;
    void *by_path;
    TAILQ_HEAD(, cached_index) by_use; // Least recently used first.
    size_t count;
};

struct indexes *indexes_create(void)
{
    struct indexes *indexes = NEW(struct indexes);
    pthread_mutex_init(&indexes->lock, NULL);
    TAILQ_INIT(&indexes->by_use);
    return indexes;
}

const struct index *cached_index_reader(const struct cached_index *index)
{
    return index->reader;
}

size_t cached_index_size(const struct cached_index *index)
{
    return index->mapping.size;
}

struct cached_index *cached_index_retain(struct cached_index *index)
{
    if (index)
        index->references++;
    return index;
}

void cached_index_release(struct cached_index **index)
{
    if (*index && --(*index)->references == 0) {
        if ((*index)->reader)
            index_close(&(*index)->reader);
        file_unmap(&(*index)->mapping);
        free((*index)->file);
        free(*index);
    }
    *index = NULL;
}

static void drop(struct indexes *indexes, struct cached_index *index)
{
    tdelete(index, &indexes->by_path, cache_key_compare);
    TAILQ_REMOVE(&indexes->by_use, index, by_use);
    indexes->count--;
    cached_index_release(&index);
}

static void keep(struct indexes *indexes, struct cached_index *index)
{
    LOCK_SCOPE(&indexes->lock);
    struct cached_index **older = tfind(index, &indexes->by_path, cache_key_compare);
    if (older)
        drop(indexes, *older);
    else if (indexes->count == OPEN_LIMIT)
        drop(indexes, TAILQ_FIRST(&indexes->by_use));
    if (!tsearch(cached_index_retain(index), &indexes->by_path, cache_key_compare))
        memory_exhausted();
    index->last_use = monotonic_now();
    TAILQ_INSERT_TAIL(&indexes->by_use, index, by_use);
    indexes->count++;
}

void indexes_close_idle(struct indexes *indexes, int64_t idle_time)
{
    LOCK_SCOPE(&indexes->lock);
    int64_t oldest_kept = monotonic_now() - idle_time;
    while (indexes->count > 0 && TAILQ_FIRST(&indexes->by_use)->last_use < oldest_kept)
        drop(indexes, TAILQ_FIRST(&indexes->by_use));
}

static struct cached_index *find_unchanged(struct indexes *indexes, const char *path,
                                           const struct stat *facts)
{
    struct cache_key key = {0}, stamp = {0};
    cache_key_add_text(&key, path);
    cache_key_add_stamp(&stamp, facts);
    LOCK_SCOPE(&indexes->lock);
    struct cached_index **found = tfind(&key, &indexes->by_path, cache_key_compare);
    if (!found || cache_key_compare(&(*found)->stamp, &stamp) != 0)
        return NULL;
    struct cached_index *index = *found;
    index->last_use = monotonic_now();
    TAILQ_REMOVE(&indexes->by_use, index, by_use);
    TAILQ_INSERT_TAIL(&indexes->by_use, index, by_use);
    return cached_index_retain(index);
}

// The name is part of it, so that a sound index cannot answer from another's place.
static uint64_t seal_of(struct bytes contents, const char *path)
{
    return hash_bytes(contents) ^ hash_bytes(text_base_name(bytes_of(path)));
}

static enum status map_index(int fd, const char *path, struct error *err,
                             struct cached_index **index)
{
    *index = NEW(struct cached_index);
    (*index)->references = 1;
    (*index)->file = memory_copy_text(path);
    cache_key_add_text(&(*index)->path, path);
    return file_map(fd, err, &(*index)->mapping);
}

static enum status load(const char *path, struct error *err, struct cached_index **index)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    TRY(file_open_regular(path, err, &fd, &size));
    TRY(map_index(fd, path, err, index));
    struct bytes whole = (*index)->mapping;
    struct bytes contents = {whole.data, whole.size - SEAL_SIZE};
    if (whole.size < SEAL_SIZE || load_u64(whole.data + contents.size) != seal_of(contents, path))
        return FAIL(err, STATUS_MALFORMED, "the index is damaged");
    return index_open(contents, err, &(*index)->reader);
}

enum status indexes_load(struct indexes *indexes, const char *path, struct error *err,
                         struct cached_index **index)
{
    struct stat facts;
    if (stat(path, &facts) != 0)
        return FAIL(err, STATUS_NOT_FOUND, "there is no index");
    *index = find_unchanged(indexes, path, &facts);
    if (*index)
        return STATUS_OK;

    enum status status = load(path, err, index);
    if (status != STATUS_OK) {
        if (status != STATUS_SYSTEM && status != STATUS_NOT_FOUND)
            unlink(path);
        cached_index_release(index);
        return status;
    }
    cache_key_add_stamp(&(*index)->stamp, &facts);
    keep(indexes, *index);
    return STATUS_OK;
}

struct cached_index *indexes_get(struct indexes *indexes, const char *path)
{
    struct error ignored;
    struct cached_index *index = NULL;
    return indexes_load(indexes, path, &ignored, &index) == STATUS_OK ? index : NULL;
}

enum status indexes_seal(struct tempfile *file, const char *path, struct error *err,
                         struct cached_index **index)
{
    TRY(map_index(file->fd, path, err, index));
    struct bytes contents = (*index)->mapping;
    TRY(index_open(contents, err, &(*index)->reader));
    uint64_t seal = seal_of(contents, path);
    return file_write_at(file->fd, (struct bytes){(uint8_t *)&seal, SEAL_SIZE}, contents.size, err);
}

enum status indexes_publish(struct indexes *indexes, struct cached_index *index,
                            struct tempfile *file, const char *path, struct error *err)
{
    TRY(tempfile_publish(file, path, err));
    struct stat facts;
    if (stat(path, &facts) == 0) {
        cache_key_add_stamp(&index->stamp, &facts);
        keep(indexes, index);
    }
    return STATUS_OK;
}

enum symbol_quality indexes_peek_quality(int fd, bool is_sealed)
{
    struct error ignored;
    SCOPED(file_unmap) struct bytes file = {0};
    struct index *index;
    if (file_map(fd, &ignored, &file) != STATUS_OK || file.size < SEAL_SIZE ||
        index_open((struct bytes){file.data, file.size - (is_sealed ? SEAL_SIZE : 0)}, &ignored,
                   &index) != STATUS_OK)
        return QUALITY_NONE;
    enum symbol_quality quality = index_quality(index);
    index_close(&index);
    return quality;
}

static bool is_in_place(const struct cached_index *index)
{
    struct stat facts;
    struct cache_key stamp = {0};
    if (stat(index->file, &facts) == 0)
        cache_key_add_stamp(&stamp, &facts);
    return cache_key_compare(&stamp, &index->stamp) == 0;
}

void indexes_close_removed(struct indexes *indexes)
{
    AUTO_VECTOR VECTOR(struct cached_index *) open = {0};
    pthread_mutex_lock(&indexes->lock);
    struct cached_index *next;
    TAILQ_FOREACH(next, &indexes->by_use, by_use)
    VECTOR_PUSH(&open, cached_index_retain(next));
    pthread_mutex_unlock(&indexes->lock);
    VECTOR_FOR (index, &open) {
        if (!is_in_place(*index)) {
            LOCK_SCOPE(&indexes->lock);
            struct cached_index **found = tfind(*index, &indexes->by_path, cache_key_compare);
            if (found && *found == *index)
                drop(indexes, *index);
        }
        cached_index_release(index);
    }
}
