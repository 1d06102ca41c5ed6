// The catalogue: an LMDB database of what sources said, so that they need not be asked again.
//
// A verdict is visible at once, and a background thread commits all that have gathered in one
// transaction, so no caller waits for the disk. Any thread may call.
#pragma once

#include "base/deadline.h"
#include "cache/key.h"
#include "index/outcome.h"

struct catalogue;

/** What one source, or one file, had for one module. */
struct verdict {
    enum symbol_status status;
    enum symbol_quality quality; // If it had the symbols.
    int64_t time;                // When it was reached, in nanoseconds since 1970.
    uint64_t asker;              // The client on whose behalf it was reached.
    struct error reason;
};

/** Opens the file at `path`. One that is missing or damaged is started afresh. */
MUST_USE enum status catalogue_open(const char *path, struct error *err,
                                    struct catalogue **catalogue);

/** Commits what is outstanding. No other thread may be using the catalogue. */
void catalogue_close(struct catalogue **catalogue);

/** Waits until every verdict so far is on disk. */
void catalogue_flush(struct catalogue *catalogue, struct deadline deadline);

/** `key` stands for the module together with the source or file. */
MUST_USE bool catalogue_get(struct catalogue *catalogue, const struct module_key *module,
                            struct cache_key key, struct verdict *verdict);
void catalogue_put(struct catalogue *catalogue, const struct module_key *module,
                   struct cache_key key, const struct verdict *verdict);
