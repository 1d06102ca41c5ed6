// The cache folder:
//
//     catalogue.v1            what sources said; see catalogue.h
//     files/NAME/ID/NAME      symbol files as they were fetched, with names in lower case
//     index/NAME/ID.vN        their indexes, which answer everyone; see indexes.h
//     private/DIGEST.vN       indexes of files that a caller named, which answer for that file
//     alone
//
// Everything appears by rename and is checked before use, so anything may be deleted at any time.
#pragma once

#include "base/file.h"
#include "cache/catalogue.h"
#include "cache/indexes.h"

/** Lives as long as the process. Any thread may use it. */
struct cache {
    char *root;
    char *scratch; // This process's unfinished files.
    struct catalogue *catalogue;
    struct indexes *indexes;
};

/** Opens the cache and empties `scratch`, a folder inside it that no other process uses. */
MUST_USE enum status cache_open(const char *root, const char *scratch, struct error *err,
                                struct cache *cache);

/** Finishes the catalogue's writes and removes unfinished files, before the process ends. */
void cache_settle(struct cache *cache, struct deadline deadline);

/** The caller frees these paths. */
char *cache_file_path(const struct cache *cache, const struct module_key *module);
char *cache_index_path(const struct cache *cache, const struct module_key *module);
char *cache_private_index_path(const struct cache *cache, struct cache_key file);

/** Copies the file `from` to `to`, whole or not at all. It may stall as long as either mount. */
MUST_USE enum status cache_copy_file(const char *from, const char *to, struct error *err);
