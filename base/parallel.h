// Work spread over the processors.
#pragma once

#include "base/macros.h"

#define PARALLEL_MAX_THREADS 64

/** The processors that this process may use, or SYMD_THREADS. From 1 to PARALLEL_MAX_THREADS. */
unsigned parallel_thread_count(void);

/** `thread` is below parallel_thread_count(), and no two running calls share one. */
typedef void parallel_task(void *context, size_t item, unsigned thread);

/** Calls `task` once for each item below `count`, lowest first, and returns when all are done. */
void parallel_for(size_t count, parallel_task *task, void *context);
