// Work that may never come back, such as a look at a dead mount, on a thread that can be left
// behind.
#pragma once

#include "base/deadline.h"

struct errand;

/** Runs `run` on a copy of the `size` bytes at `state`. Without a thread it runs here and now. */
struct errand *errand_start(void (*run)(void *state), const void *state, size_t size);

/** Copies the state back if the work ends by the deadline. Either way the errand is given up. */
MUST_USE bool errand_finish(struct errand *errand, struct deadline deadline, void *state);
