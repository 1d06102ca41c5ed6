#include "base/deadline.h"

#include "base/text.h"

#include <limits.h>
#include <stdlib.h>

#define LONGEST_DURATION (HOUR * 24 * 3650)

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t monotonic_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t wall_clock_now(void)
{
    return read_clock(CLOCK_REALTIME);
}

int deadline_left_ms(struct deadline deadline)
{
    int64_t left = (deadline_left(deadline) + MILLISECOND - 1) / MILLISECOND;
    return (int)MIN(left, INT_MAX);
}

static int64_t unit_length(struct bytes name)
{
    static const struct {
        const char *name;
        int64_t length;
    } units[] = {
        {"", SECOND},  {"us", MICROSECOND}, {"ms", MILLISECOND}, {"s", SECOND},    {"sec", SECOND},
        {"m", MINUTE}, {"min", MINUTE},     {"h", HOUR},         {"d", 24 * HOUR},
    };
    for (size_t i = 0; i < ARRAY_COUNT(units); i++) {
        if (text_equal_any_case(name, units[i].name))
            return units[i].length;
    }
    return 0;
}

enum status duration_parse(const char *text, struct error *err, int64_t *duration)
{
    char *rest;
    double count = strtod(text, &rest);
    double length = (double)unit_length(text_trim(bytes_of(rest)));
    if (rest == text || length == 0 || !(count >= 0))
        return FAIL(err, STATUS_USAGE, "'%s' is not a time; write it like 30s, 1.5m or 250ms",
                    text);
    if (count * length > (double)LONGEST_DURATION)
        return FAIL(err, STATUS_USAGE, "'%s' is longer than the limit of ten years", text);
    *duration = (int64_t)(count * length + 0.25);
    return STATUS_OK;
}
