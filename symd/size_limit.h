// The cache's size limit under a self-started daemon: that of the latest file to set one.
//
// A command that does not mention the limit must not shrink a cache that another has made large.
// So the daemon's folder keeps a link to that file, and the default comes back only when the file
// no longer sets a limit.
#pragma once

#include "cache/cache.h"
#include "symd/config.h"

struct size_limit;

/** Gives the cache its first limit. Lives as long as the process, as must `cache` and `folder`. */
struct size_limit *size_limit_create(struct cache *cache, int folder, const struct config *starter);

/** Takes note of a request's configuration. Any thread may call. */
void size_limit_follow(struct size_limit *limit, const struct config *config);
