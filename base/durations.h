// Percentiles of lengths of time that are exact, where a histogram's steps would show: 16.67 ms
// must not read as 16.5. Past DURATIONS_KEPT values they come from an even sample of that size.
#pragma once

#include "base/vector.h"

#define DURATIONS_KEPT 65536

/** A zeroed one is empty. */
struct durations {
    uint64_t count;
    int64_t total, longest; // Always exact.
    VECTOR(int64_t) kept;
};

void durations_deinit(struct durations *durations);

void durations_add(struct durations *durations, int64_t length);

/** Call it after the last addition. */
void durations_sort(struct durations *durations);

/** The least value that `percent` of the sorted values do not exceed; 0 if there are none. */
int64_t durations_percentile(const struct durations *durations, double percent);

static inline int64_t durations_mean(const struct durations *durations)
{
    return durations->count ? durations->total / (int64_t)durations->count : 0;
}
