// The few plain sentences that head a report. Each has its evidence and its time in it.
#pragma once

#include "base/arena.h"
#include "report/report.h"

struct finding_sentence {
    const char *kind; // Such as "long_dpc".
    const char *text;
    struct span span;
    int64_t cost; // The time that it cost, by which they are ranked.
};

/** A zeroed list is empty. */
struct findings {
    struct arena arena;
    VECTOR(struct finding_sentence) list;
};

void findings_deinit(struct findings *findings);

PRINTF_LIKE(5, 6)
void findings_add(struct findings *findings, const char *kind, struct span span, int64_t cost,
                  const char *format, ...);

/** Asks every section for its findings, and puts the costliest first. */
void findings_collect(const struct report *report, struct findings *findings);
