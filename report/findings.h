// The few plain sentences that head a report. Each has its evidence and its time in it.
#pragma once

#include "base/arena.h"
#include "report/report.h"

struct finding_sentence {
    const char *kind; // Such as "long_dpc".
    const char *text;
    struct span span;
    int64_t cost;    // The time that it cost, by which they are ranked.
    uint32_t thread; // That it is about, or 0.
};

/** Says that findings of a kind, about a thread, would only restate what another says of a span. */
struct finding_cover {
    const char *kind;
    uint32_t thread; // 0 for findings that are about no thread.
    struct span span;
};

/** A zeroed list is empty. */
struct findings {
    struct arena arena;
    VECTOR(struct finding_sentence) list;
    VECTOR(struct finding_cover) covers;
};

void findings_deinit(struct findings *findings);

PRINTF_LIKE(5, 6)
void findings_add(struct findings *findings, const char *kind, struct span span, int64_t cost,
                  const char *format, ...);

/** Says which thread the newest finding is about. */
void findings_set_thread(struct findings *findings, uint32_t thread);

/** A finding, added before or after, gives way if such covers take up most of its span. */
void findings_cover(struct findings *findings, struct finding_cover cover);

/** Asks every section for its findings, and puts the costliest first. */
void findings_collect(const struct report *report, struct findings *findings);
