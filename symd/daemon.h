// The daemon's life: it claims a cache, serves until it is told to stop, has idled for long enough
// or has lost its folder, and then ends the process.
#pragma once

#include "cache/upstream/symbol_path.h"
#include "symd/config.h"

struct daemon;

/**
 * Claims the cache and listens. `*daemon` is NULL if another is already serving that cache.
 *
 * The cache folder must be absolute. One that is `on_demand` takes its size limit from requests,
 * and gives way to another build.
 */
MUST_USE enum status daemon_open(const struct config *config, const struct environment *environment,
                                 bool on_demand, struct error *err, struct daemon **daemon);

/** Where it listens on TCP, or NULL. */
const char *daemon_url(const struct daemon *daemon);

/** Its own symbol path. */
const struct symbol_path *daemon_symbol_path(const struct daemon *daemon);

_Noreturn void daemon_run(struct daemon *daemon);
