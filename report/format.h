// The formats in which a report can be written.
#pragma once

#include "report/report.h"
#include "report/sink.h"

typedef void report_writer(const struct report *report, struct report_sink *sink);

report_writer report_write_text, report_write_json, report_write_folded, report_write_csv;

/** Folded stacks of any profile. */
void report_write_stacks(const struct stack_profile *profile, bool with_idle, bool with_identities,
                         struct report_sink *sink);

struct report_format {
    const char *name, *suffix;
    report_writer *write;
    bool has_tables; // Of processes, modules and functions, beside which it states its caveats.
    bool has_whole_lists; // Its tables are not cut to their top rows.
    bool has_frames;      // It is a table of frames.
};

MUST_USE enum status report_format_by_name(const char *name, struct error *err,
                                           const struct report_format **format);
MUST_USE enum status report_format_by_path(const char *path, struct error *err,
                                           const struct report_format **format);
