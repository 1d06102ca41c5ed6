#include "base/parallel.h"

#include "base/text.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

struct job {
    parallel_task *task;
    void *context;
    size_t count;
    atomic_size_t next_item;
    atomic_uint next_thread;
};

unsigned parallel_thread_count(void)
{
    const char *setting = getenv("SYMD_THREADS");
    uint64_t count = 1;
    cpu_set_t allowed;
    if (!(setting && text_parse_decimal(bytes_of(setting), &count)) &&
        sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
        count = (uint64_t)CPU_COUNT(&allowed);
    return (unsigned)MIN(MAX(count, 1), PARALLEL_MAX_THREADS);
}

static void *take_items(void *argument)
{
    struct job *job = argument;
    unsigned thread = atomic_fetch_add(&job->next_thread, 1);
    for (size_t item; (item = atomic_fetch_add(&job->next_item, 1)) < job->count;)
        job->task(job->context, item, thread);
    return NULL;
}

void parallel_for(size_t count, parallel_task *task, void *context)
{
    struct job job = {.task = task, .context = context, .count = count};
    pthread_t helpers[PARALLEL_MAX_THREADS];
    size_t allowed = parallel_thread_count();
    size_t started = 0;
    // A thread that cannot start only leaves more items for the others.
    while (started + 1 < MIN(count, allowed) &&
           pthread_create(&helpers[started], NULL, take_items, &job) == 0)
        started++;
    take_items(&job);
    while (started > 0)
        pthread_join(helpers[--started], NULL);
}
