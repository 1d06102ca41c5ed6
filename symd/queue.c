#include "symd/queue.h"

#include "base/thread.h"

#define THREAD_IDLE_TIME (30 * SECOND)

struct queue {
    pthread_mutex_t lock;
    pthread_cond_t has_jobs;
    struct heap jobs;
    size_t thread_limit, threads, busy;
};

struct queue *queue_create(size_t thread_limit)
{
    struct queue *queue = NEW(struct queue);
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->has_jobs, NULL);
    queue->thread_limit = thread_limit;
    return queue;
}

static void *serve(void *context);

// Any job may stall, so while jobs wait one thread is kept on its way to them.
static void call_a_thread(struct queue *queue)
{
    if (queue->jobs.nodes.count == 0)
        return;
    if (queue->busy < queue->threads)
        pthread_cond_signal(&queue->has_jobs);
    else if (queue->threads < queue->thread_limit)
        queue->threads += thread_start(serve, queue);
}

static void *serve(void *context)
{
    struct queue *queue = context;
    LOCK_SCOPE(&queue->lock);
    for (bool wanted = true; wanted || queue->jobs.nodes.count > 0;) {
        struct heap_node *turn = heap_pop(&queue->jobs);
        if (!turn) {
            wanted = thread_wait(&queue->has_jobs, &queue->lock, deadline_in(THREAD_IDLE_TIME));
            continue;
        }
        queue->busy++;
        call_a_thread(queue);
        pthread_mutex_unlock(&queue->lock);
        struct job *job = CONTAINER_OF(turn, struct job, turn);
        job->run(job);
        pthread_mutex_lock(&queue->lock);
        queue->busy--;
    }
    queue->threads--;
    return NULL;
}

void queue_add(struct queue *queue, struct job *job)
{
    LOCK_SCOPE(&queue->lock);
    heap_push(&queue->jobs, &job->turn);
    call_a_thread(queue);
}

void queue_promote(struct queue *queue, struct job *job, uint64_t weight)
{
    LOCK_SCOPE(&queue->lock);
    heap_promote(&queue->jobs, &job->turn, weight);
}
