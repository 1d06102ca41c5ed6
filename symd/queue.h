// Runs jobs, heaviest first, on threads that come and go with the load. Any thread may call.
#pragma once

#include "base/heap.h"

struct queue;

struct job {
    struct heap_node turn; // The caller sets the weight.
    void (*run)(struct job *job);
};

/** Lives as long as the process. */
struct queue *queue_create(size_t thread_limit);

void queue_add(struct queue *queue, struct job *job);

/** Raises the weight of a job that is in this queue or in none. */
void queue_promote(struct queue *queue, struct job *job, uint64_t weight);
