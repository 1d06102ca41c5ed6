#include "base/durations.h"

#include "base/map.h"

void durations_deinit(struct durations *durations)
{
    VECTOR_FREE(&durations->kept);
}

void durations_add(struct durations *durations, int64_t length)
{
    durations->count++;
    if (__builtin_add_overflow(durations->total, length, &durations->total))
        durations->total = INT64_MAX;
    durations->longest = MAX(durations->longest, length);
    if (durations->count <= DURATIONS_KEPT) {
        VECTOR_PUSH(&durations->kept, length);
        return;
    }
    // Reservoir sampling, with a hash for chance so that each run gives the same result.
    uint64_t place = map_mix(map_mix(durations->count)) % durations->count;
    if (place < DURATIONS_KEPT)
        durations->kept.items[place] = length;
}

static int compare(const void *left, const void *right)
{
    int64_t first = *(const int64_t *)left, second = *(const int64_t *)right;
    return (first > second) - (first < second);
}

void durations_sort(struct durations *durations)
{
    VECTOR_SORT(&durations->kept, compare);
}

int64_t durations_percentile(const struct durations *durations, double percent)
{
    size_t count = durations->kept.count;
    size_t above = (size_t)((double)count * (100 - percent) / 100 + 1e-6);
    return count ? durations->kept.items[count - 1 - MIN(above, count - 1)] : 0;
}
