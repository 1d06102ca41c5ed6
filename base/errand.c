#include "base/errand.h"

#include "base/memory.h"
#include "base/thread.h"

#include <stdatomic.h>
#include <string.h>

struct errand {
    atomic_uint references;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool has_ended;
    void (*run)(void *state);
    size_t size;
    max_align_t state[];
};

static void release(struct errand *errand)
{
    if (--errand->references == 0)
        free(errand);
}

static void *run_errand(void *context)
{
    struct errand *errand = context;
    errand->run(errand->state);
    pthread_mutex_lock(&errand->lock);
    errand->has_ended = true;
    pthread_cond_signal(&errand->ended);
    pthread_mutex_unlock(&errand->lock);
    release(errand);
    return NULL;
}

struct errand *errand_start(void (*run)(void *state), const void *state, size_t size)
{
    struct errand *errand = memory_zeroed(1, sizeof(*errand) + size);
    pthread_mutex_init(&errand->lock, NULL);
    pthread_cond_init(&errand->ended, NULL);
    errand->references = 2;
    errand->run = run;
    errand->size = size;
    memcpy(errand->state, state, size);
    if (!thread_start(run_errand, errand)) {
        run(errand->state);
        errand->has_ended = true;
        errand->references = 1;
    }
    return errand;
}

bool errand_finish(struct errand *errand, struct deadline deadline, void *state)
{
    pthread_mutex_lock(&errand->lock);
    while (!errand->has_ended && !deadline_passed(deadline))
        thread_wait(&errand->ended, &errand->lock, deadline);
    bool has_ended = errand->has_ended;
    pthread_mutex_unlock(&errand->lock);
    if (has_ended)
        memcpy(state, errand->state, errand->size);
    release(errand);
    return has_ended;
}
