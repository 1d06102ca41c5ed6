#include "base/histogram.h"

void histogram_merge(struct histogram *histogram, const struct histogram *more)
{
    if (more->count == 0)
        return;
    histogram->least = histogram->count ? MIN(histogram->least, more->least) : more->least;
    histogram->greatest = MAX(histogram->greatest, more->greatest);
    histogram->count += more->count;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
        histogram->buckets[i] += more->buckets[i];
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t rank = (histogram->count * percent + 99) / 100;
    if (rank >= histogram->count)
        return histogram->greatest;
    uint64_t bucket = 0;
    for (uint64_t seen = histogram->buckets[0]; seen < rank;)
        seen += histogram->buckets[++bucket];
    uint64_t shift = MAX(bucket >> HISTOGRAM_STEP_BITS, 1) - 1;
    uint64_t middle =
        ((bucket - (shift << HISTOGRAM_STEP_BITS)) << shift) + (UINT64_C(1) << shift) / 2;
    return MIN(MAX(middle, histogram->least), histogram->greatest);
}
