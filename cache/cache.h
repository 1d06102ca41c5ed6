// The cache folder:
//
//     catalogue               entries, uses and what sources said; see catalogue.h
//     files/NAME/ID/NAME      symbol files, with names as in cache_name_of()
//     files/NAME/ID.*         their quality and pins; see entry.h
//     index/NAME/ID.vN        their indexes, which answer everyone; see indexes.h
//     private/DIGEST.vN       indexes that answer only for one file that a caller named
//     tmp-XXXXXX/             a command's unfinished files
//
// Everything appears by rename and is checked before use, so anything may be deleted at any time.
// Any number of processes may use it at once.
#pragma once

#include "base/file.h"
#include "cache/catalogue.h"
#include "cache/indexes.h"

/** Lives as long as the process. Any thread may use it. */
struct cache {
    char *root;
    char *scratch;    // This process's unfinished files.
    int scratch_lock; // Held if the folder is ours to remove; otherwise -1.
    struct keeper *keeper;
    struct catalogue *catalogue;
    struct indexes *indexes;
};

/**
 * Opens the cache and empties `scratch`, a folder inside it that no other process uses. If that is
 * NULL, the cache makes one.
 */
MUST_USE enum status cache_open(const char *root, const char *scratch, struct error *err,
                                struct cache *cache);

/** Finishes the catalogue's writes and removes unfinished files, before the process ends. */
void cache_settle(struct cache *cache, struct deadline deadline);

/** Sets the size past which what is not pinned is evicted, by a thread that this starts. */
void cache_set_size_limit(struct cache *cache, uint64_t limit);

/** Has that thread make room if the disk lacks `size` free bytes. It does not wait. */
void cache_want_room(struct cache *cache, uint64_t size);

struct cache_usage {
    uint64_t size, limit;
    bool has_size; // False until that thread has looked once.
};

/** The size is as that thread last saw it, plus what this process has added since. */
struct cache_usage cache_usage(struct cache *cache);

/** Whether the module's file is pinned or was added. */
bool cache_is_pinned(const struct cache *cache, const struct module_key *module);

/** Whether the quality of the module's file is known. It is once its own index is accepted. */
bool cache_knows_quality(const struct cache *cache, const struct module_key *module);

/** That quality, or `presumed` if it is not known. A missing, cut or unreadable file has none. */
enum symbol_quality cache_file_quality(const struct cache *cache, const struct module_key *module,
                                       enum symbol_quality presumed);

/** Where the module's symbol file is, if the cache holds it. The caller frees the path. */
char *cache_file_path(const struct cache *cache, const struct module_key *module);

/** The index, or NULL. Finding it counts as a use. */
struct cached_index *cache_find_index(struct cache *cache, const struct module_key *module);
struct cached_index *cache_find_private_index(struct cache *cache, struct cache_key file);

/** What became of an offered file. */
enum cache_effect {
    CACHE_TOOK,
    CACHE_REPLACED,
    CACHE_HAS_ALREADY,
    CACHE_HAS_BETTER
};

/** A module's symbols, as a worker has just indexed them. */
struct cache_offer {
    const struct module_key *module;
    struct tempfile *index;
    struct tempfile *file; // The symbol file, if it is to be kept too; or NULL.
    const char *origin;    // The source that had it, as shown. NULL if it is the cache's own file.
    enum cache_hold hold;  // Put on the file that the cache then has, which is synced to disk.
    enum cache_effect *effect; // Or NULL.
};

/**
 * Takes the offer, unless the cache has an index of the same or a better quality. A kept file is
 * never replaced by a poorer one. `*index` is the one that the cache then has, or else the offered
 * one: without an index, a better file keeps a poorer index out.
 */
MUST_USE enum status cache_accept(struct cache *cache, const struct cache_offer *offer,
                                  struct error *err, struct cached_index **index);
MUST_USE enum status cache_accept_private(struct cache *cache, struct cache_key file,
                                          struct tempfile *written, struct error *err,
                                          struct cached_index **index);

/** Keeps a copy of `file`, which is of that quality, unless the cache has one as good. May stall.
 */
MUST_USE enum status cache_keep_copy(struct cache *cache, const struct module_key *module,
                                     const char *file, enum symbol_quality quality,
                                     struct error *err);

/** Spares the module's file and index from eviction. Without a file it is STATUS_NOT_FOUND. */
MUST_USE enum status cache_pin(struct cache *cache, const struct module_key *module,
                               struct error *err);

MUST_USE enum status cache_unpin(struct cache *cache, const struct module_key *module,
                                 struct error *err);

/**
 * Says that the kept file, as `facts` describe it, could not be read. It is removed unless it is
 * pinned, in which case it only stops keeping poorer indexes out. Returns whether it is gone.
 */
bool cache_reject_file(struct cache *cache, const struct module_key *module,
                       const struct stat *facts);

/** The source that the module's index came from, as shown; or NULL. The caller frees it. */
char *cache_origin(struct cache *cache, const struct module_key *module);

/** Copies the file `from` to `to`, whole or not at all. It may stall as long as either mount. */
MUST_USE enum status cache_copy_file(const char *from, const char *to, struct error *err);
