// Background threads, and locks that end with their scope.
#pragma once

#include "base/deadline.h"

#include <pthread.h>

/** Starts a detached thread that takes no signals. Returns whether the system allowed it. */
bool thread_start(void *(*run)(void *context), void *context);

/** Waits on a condition. Returns false once the deadline has passed. */
bool thread_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, struct deadline deadline);

static inline pthread_mutex_t *thread_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void thread_unlock(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/** Holds `mutex` until the end of the scope. */
#define LOCK_SCOPE(mutex)                                                                          \
    SCOPED(thread_unlock) __attribute__((unused)) pthread_mutex_t *scope_lock = thread_lock(mutex)
