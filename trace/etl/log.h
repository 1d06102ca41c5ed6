// One .etl file: the facts in its first event, and its clock.
#pragma once

#include "base/error.h"
#include "trace/coverage.h"
#include "trace/input.h"

#define ETL_BUFFER_HEADER_SIZE 72

/** Enough of a file to tell whether it is a trace, and to hold its log header. */
#define ETL_LOG_PREFIX 512

struct etl_clock {
    uint64_t frequency;
    uint64_t scale;        // Nanoseconds a tick, in fixed point.
    uint64_t origin_ticks; // A reading of the clock, and the trace's time at that moment.
    int64_t origin_time;
    uint32_t kind;
};

struct etl_log {
    const struct trace_file *file;
    struct etl_clock clock;
    uint64_t start_ticks;
    uint64_t counter_frequency; // Of the performance counter, which need not be the clock.
    uint64_t boot_filetime, start_filetime, end_filetime;
    int64_t earliest_time, latest_time; // A time outside these is damage.
    uint32_t os_build, buffer_size, cpu_count, events_lost, buffers_lost;
    uint32_t buffers_written; // 0 if the header does not tell.
    trace_data_set wanted;
    bool is_circular; // Its oldest buffers may have been overwritten.
};

/** Whether a file that starts with these bytes is a trace. */
bool etl_log_recognise(struct bytes prefix);

MUST_USE enum status etl_log_open(const struct trace_file *file, struct error *err,
                                  struct etl_log *log);

/** Puts the logs on one time line that starts with the first. Refuses logs of unrelated captures.
 */
MUST_USE enum status etl_logs_align(struct etl_log *logs, size_t count, struct error *err);

/** Moves the start of the time line back by `amount`. */
void etl_log_delay(struct etl_log *log, int64_t amount);

#define ETL_CLOCK_SCALE_BITS 40

/** Nanoseconds from the start of the trace. Readings centuries away give INT64_MIN. */
static inline int64_t etl_clock_time(const struct etl_clock *clock, uint64_t ticks)
{
    __int128_t since =
        (__int128_t)(int64_t)(ticks - clock->origin_ticks) * clock->scale >> ETL_CLOCK_SCALE_BITS;
    bool in_range = since > -(INT64_MAX / 4) && since < INT64_MAX / 4;
    return in_range ? clock->origin_time + (int64_t)since : INT64_MIN;
}

static inline bool etl_log_covers(const struct etl_log *log, int64_t time)
{
    return time >= log->earliest_time && time <= log->latest_time;
}
