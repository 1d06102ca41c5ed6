// What `symd doctor` found, and the two forms in which it is printed.
#pragma once

#include "wire/checkup.h"

struct doctor_report {
    const char *config_file; // Or empty.
    struct wire_check cache, daemon;
    uint64_t free_space;         // 0 if it is not known.
    struct wire_check path;      // A problem if there is nowhere to look.
    struct wire_checkup checkup; // The daemon's, or else the path as it is understood here.
};

static inline size_t doctor_count_problems(const struct doctor_report *report)
{
    return wire_checkup_count_problems(&report->checkup) +
           (report->cache.health == HEALTH_PROBLEM) + (report->daemon.health == HEALTH_PROBLEM) +
           (report->path.health == HEALTH_PROBLEM);
}

typedef void doctor_format(const struct doctor_report *report, struct buffer *out);

doctor_format doctor_format_text, doctor_format_json;
