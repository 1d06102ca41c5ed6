// What the text, the JSON and the findings on DPCs and ISRs share.
#pragma once

#include "report/labels.h"
#include "report/sections.h"

/** A routine, or if that is NULL a whole driver. */
struct interrupt_row {
    const struct interrupt_driver *driver;
    const struct interrupt_routine *routine;
    const struct interrupt_sum *sum;
};

typedef VECTOR(struct interrupt_row) interrupt_rows;

/** Those that have runs, by falling total time. */
void interrupt_rows_of_drivers(const struct report *report, interrupt_rows *rows);
void interrupt_rows_of_routines(const struct report *report, interrupt_rows *rows);

/** Whether it is the interrupt of a profiler, which may be another session's. */
bool interrupt_is_profiling(const struct report *report, const struct interrupt_routine *routine);

struct label interrupt_routine_label(const struct report *report,
                                     const struct interrupt_routine *routine);

/** "stornvme.sys (9 of 10 samples)", for the drivers behind a port driver's routine; or empty. */
struct label interrupt_behind_label(const struct report *report,
                                    const struct interrupt_routine *routine);

static inline const char *interrupt_class_name(bool is_dpc)
{
    return is_dpc ? "DPC" : "ISR";
}

void interrupt_find(const struct report *report, struct findings *findings);
void interrupt_write_text(const struct report *report, struct report_sink *sink);
