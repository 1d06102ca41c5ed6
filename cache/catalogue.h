// The catalogue: an LMDB database of what the cache holds, when each thing was last used, and what
// sources said, so that they need not be asked again. Nothing in it is irreplaceable.
//
// A change is visible at once, and a background thread commits all that have gathered in one
// transaction, so no caller waits for the disk. Any thread may call.
#pragma once

#include "base/deadline.h"
#include "base/vector.h"
#include "cache/key.h"
#include "index/outcome.h"

#define CATALOGUE_VERSION 1
#define ORIGIN_SIZE 512

struct catalogue;

/** What one source, or one file, had for one module. */
struct verdict {
    enum symbol_status status;
    enum symbol_quality quality; // If it had the symbols.
    int64_t time;                // When it was reached, in nanoseconds since 1970.
    uint64_t asker;              // The client on whose behalf it was reached.
    struct error reason;
};

/** Why a file is spared from eviction. */
enum cache_hold {
    HOLD_NONE,
    HOLD_PINNED,
    HOLD_ADDED
};

/** One module's file and index. */
struct catalogue_entry {
    uint64_t size;
    enum symbol_quality quality;
    enum cache_hold hold;
    char name[NAME_MAX + 1];  // As it was given, which an ELF file's place does not tell.
    char origin[ORIGIN_SIZE]; // Empty if it is not known.
};

/** A file that is missing or damaged is started afresh. A newer one is STATUS_UNSUPPORTED. */
MUST_USE enum status catalogue_open(const char *path, struct error *err,
                                    struct catalogue **catalogue);

/** Commits what is outstanding. No other thread may be using the catalogue. */
void catalogue_close(struct catalogue **catalogue);

/** Waits until every change so far is on disk. Returns false if some are not. */
bool catalogue_flush(struct catalogue *catalogue, struct deadline deadline);

/** Changes when the catalogue was lost and needs filling again. It is 0 while there is none. */
uint64_t catalogue_generation(struct catalogue *catalogue);

/** `key` stands for the module together with the source or file. */
MUST_USE bool catalogue_get(struct catalogue *catalogue, const struct module_key *module,
                            struct cache_key key, struct verdict *verdict);
void catalogue_put(struct catalogue *catalogue, const struct module_key *module,
                   struct cache_key key, const struct verdict *verdict);

typedef bool catalogue_filter(void *context, const char *name, const char *id);

/** These three see only what has been flushed. They return the number of verdicts. */
size_t catalogue_forget(struct catalogue *catalogue, const struct module_key *module);
size_t catalogue_forget_matching(struct catalogue *catalogue, catalogue_filter *is_meant,
                                 void *context);
size_t catalogue_count_misses(struct catalogue *catalogue);

/** Drops verdicts that were reached before `time`. */
void catalogue_prune(struct catalogue *catalogue, int64_t time);

// Below, `name` is a cache name, or a private index's digest.

MUST_USE bool catalogue_get_entry(struct catalogue *catalogue, const char *name,
                                  struct catalogue_entry *entry);
void catalogue_put_entry(struct catalogue *catalogue, const char *name,
                         const struct catalogue_entry *entry);
void catalogue_erase_entry(struct catalogue *catalogue, const char *name);

/** A use waits in memory for the next commit or flush. */
void catalogue_note_use(struct catalogue *catalogue, const char *name);

/** In nanoseconds since 1970, or 0. */
int64_t catalogue_last_use(struct catalogue *catalogue, const char *name);

typedef VECTOR(char *) catalogue_names;

/** Appends all that have an entry or a use, some twice. The caller frees each. */
void catalogue_list(struct catalogue *catalogue, catalogue_names *names);
