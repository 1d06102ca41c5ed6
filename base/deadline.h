// Time is counted in nanoseconds. Every wait takes a deadline: a moment on the monotonic clock.
#pragma once

#include "base/error.h"

#include <time.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

struct deadline {
    int64_t at;
};

int64_t monotonic_now(void);

/** Since 1970, for times that outlive the process. It can jump, so no wait depends on it. */
int64_t wall_clock_now(void);

static inline double duration_seconds(int64_t duration)
{
    return (double)duration / (double)SECOND;
}

static inline struct deadline deadline_in(int64_t duration)
{
    return (struct deadline){monotonic_now() + duration};
}

/** Zero once it has passed. */
static inline int64_t deadline_left(struct deadline deadline)
{
    int64_t left = deadline.at - monotonic_now();
    return MAX(left, 0);
}

static inline bool deadline_passed(struct deadline deadline)
{
    return deadline_left(deadline) == 0;
}

/** For poll() and the like: rounded up, so that a wait does not end early. */
int deadline_left_ms(struct deadline deadline);

/** For pthread_cond_clockwait() and the like, with CLOCK_MONOTONIC. */
static inline struct timespec deadline_timespec(struct deadline deadline)
{
    return (struct timespec){deadline.at / SECOND, deadline.at % SECOND};
}

/** Reads a duration such as "30s", "1.5 min", "250ms" or "2h". A bare number is in seconds. */
MUST_USE enum status duration_parse(const char *text, struct error *err, int64_t *duration);
