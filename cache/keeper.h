// The thread that keeps the cache within its limit. No call waits for it. Private to this layer.
#pragma once

#include "cache/cache.h"

/** Lives as long as the process, and does nothing until it has a limit. */
struct keeper *keeper_create(struct cache *cache);

void keeper_set_limit(struct keeper *keeper, uint64_t limit);
void keeper_note_growth(struct keeper *keeper, uint64_t size);
void keeper_want_room(struct keeper *keeper, uint64_t size);
struct cache_usage keeper_usage(struct keeper *keeper);
