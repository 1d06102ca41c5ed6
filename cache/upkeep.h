// Takes things out of the cache. Readers keep what they have mapped. These calls wait for the disk.
#pragma once

#include "cache/survey.h"

#define UPKEEP_SCRATCH_PREFIX "tmp-"

struct upkeep_goal {
    uint64_t limit;   // Of the whole cache.
    uint64_t slack;   // How far to go below the limit once it is passed.
    uint64_t reserve; // What is not pinned may take this much, however much is pinned.
    uint64_t room;    // Wanted free on the disk.
    int64_t grace;    // What was used this recently stays.
    bool drops_stale; // Even below the limit.
};

struct upkeep_result {
    uint64_t removed_count, removed_size;
    uint64_t size, held_size; // Afterwards.
    bool is_unfinished;       // More can go once its grace is over.
};

/** Evicts the least recently used, and clears away leftovers and old verdicts. */
struct upkeep_result upkeep_sweep(struct cache *cache, const struct upkeep_goal *goal);

/** Removes an item. One that is pinned stays, unless `even_if_held`. Returns whether it went. */
bool upkeep_remove(struct cache *cache, const struct survey_item *item, bool even_if_held);

/** How many bytes the disk lacks to have `room` free, and a margin. */
uint64_t upkeep_shortage(const struct cache *cache, uint64_t room);

/** Takes over a cache from before the catalogue had a format version. */
void upkeep_adopt(struct cache *cache);

void upkeep_empty_folder(const char *path);
