// Keeps a user to one daemon for each cache, through a lock that ends with the process.
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct instance {
    int folder, lock;
    char *folder_path;
};

/**
 * Creates the daemon's folder and takes its lock, unless another daemon is serving there.
 *
 * A daemon in the foreground first stops one that was started on demand.
 */
MUST_USE enum status instance_claim(const char *cache_dir, bool on_demand, struct error *err,
                                    struct instance *instance, bool *claimed);

/** False once the cache folder or the lock has been deleted or replaced. */
bool instance_holds_folder(const struct instance *instance);

/** Whether it holds the folder, and the socket is still there. */
bool instance_is_reachable(const struct instance *instance);

/** The process of the cache's daemon, or 0. The daemon itself must not call it. */
pid_t instance_holder(const char *cache_dir);

/** Ends the cache's daemon, by force if need be, and waits until it has gone. */
MUST_USE enum status instance_stop(const char *cache_dir, struct error *err, bool *was_running);
