// The lock on a folder, which keeps out other threads and processes alike. It needs no file that
// could be deleted, and ends with its process.
#pragma once

#include "base/deadline.h"

/** The cache folder's is held only for a few renames, so a longer wait means a stopped process. */
#define LOCK_TIME (5 * SECOND)

MUST_USE enum status lock_take(const char *folder, struct deadline deadline, struct error *err,
                               int *lock);

/** Accepts -1. */
void lock_release(int *lock);

#define AUTO_UNLOCK SCOPED(lock_release)
