// What a reader must know before believing a report, as plain sentences.
#pragma once

#include "report/report.h"

/** A zeroed list is empty. */
struct caveats {
    struct arena arena;
    VECTOR(const char *) sentences;
};

void caveats_collect(const struct report *report, struct caveats *caveats);
void caveats_deinit(struct caveats *caveats);

/** Whether events were lost or skipped. */
bool report_lacks_events(const struct report *report);

/** How many modules with shown samples have no symbols. */
size_t report_missing_modules(const struct report *report);
