// How many packets a queue holds over a range of time, in a fixed number of steps.
#pragma once

#include "base/vector.h"
#include "trace/coverage.h"

#define DEPTH_STEPS 100

/** A zeroed one is empty. */
struct queue_depth {
    int64_t held[DEPTH_STEPS]; // The sum of the times that packets spent in each step.
    uint32_t most[DEPTH_STEPS];
    VECTOR(int64_t) departures; // In order. Those before `gone` are past.
    size_t gone;
};

void queue_depth_deinit(struct queue_depth *depth);

static inline int64_t queue_depth_step(struct span range)
{
    return MAX((span_length(range) + DEPTH_STEPS - 1) / DEPTH_STEPS, 1);
}

/** Adds a packet's stay, which must touch the range. Add them in order of arrival. */
void queue_depth_add(struct queue_depth *depth, struct span range, struct span stay);

double queue_depth_mean(const struct queue_depth *depth, struct span range);
uint32_t queue_depth_most(const struct queue_depth *depth);
