// The names in folders, kept sorted without regard to case, so that a miss costs one stat().
// Any thread may call. The calls that take a trip may stall.
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "cache/key.h"
#include "cache/upstream/lanes.h"

#include <stdatomic.h>

struct listings;

struct listing {
    atomic_uint references;
    struct cache_key key;       // Of the folder's path and stamp.
    _Atomic int64_t checked_at; // When it was last seen to be current, on the monotonic clock.
    struct arena arena;
    const char *path;
    VECTOR(const char *) names;
};

/** Lives as long as the process. */
struct listings *listings_create(void);

/** A folder that is missing is STATUS_NOT_FOUND. */
MUST_USE enum status listings_get(struct listings *listings, struct trip *trip, const char *path,
                                  struct error *err, struct listing **listing);

/** The listing if it was seen to be current after `since`, or NULL. This touches no disk. */
struct listing *listings_get_recent(struct listings *listings, const char *path, int64_t since);
void listing_release(struct listing **listing);

/** The run of a listing's names that are spellings of one name. */
struct name_run {
    size_t first, end;
};

struct name_run listing_find(const struct listing *listing, const char *name);

static inline bool listing_has(const struct listing *listing, const char *name)
{
    struct name_run found = listing_find(listing, name);
    return found.first < found.end;
}

/**
 * `path`, with each part after the first `root_length` bytes spelled as it is on disk, as far as
 * it exists. The caller frees it.
 */
char *listings_respell(struct listings *listings, struct trip *trip, const char *path,
                       size_t root_length);

/** Fails with the text of errno, as STATUS_NOT_FOUND if that says a file is missing. */
enum status listing_failure(struct error *err);
