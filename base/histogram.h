// Percentiles of any number of values in 8 KiB. A zeroed histogram is empty.
#pragma once

#include "base/macros.h"

#define HISTOGRAM_STEP_BITS 5   // Each doubling has 32 buckets, so a result is within 1.6%.
#define HISTOGRAM_VALUE_BITS 37 // Greater values share the last bucket.
#define HISTOGRAM_BUCKETS ((HISTOGRAM_VALUE_BITS - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

struct histogram {
    uint64_t count, least, greatest;
    uint64_t buckets[HISTOGRAM_BUCKETS];
};

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    histogram->least = histogram->count++ ? MIN(histogram->least, value) : value;
    histogram->greatest = MAX(histogram->greatest, value);
    unsigned shift = 63 - HISTOGRAM_STEP_BITS - __builtin_clzll(value | 1U << HISTOGRAM_STEP_BITS);
    uint64_t bucket = ((uint64_t)shift << HISTOGRAM_STEP_BITS) + (value >> shift);
    histogram->buckets[MIN(bucket, HISTOGRAM_BUCKETS - 1)]++;
}

void histogram_merge(struct histogram *histogram, const struct histogram *more);

/** The least value that `percent` of the values do not exceed; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
