// Each analysis has a section in the text and JSON reports, and may have findings.
#pragma once

#include "base/json.h"
#include "report/findings.h"
#include "report/sink.h"

/** Any of these may be NULL. */
struct report_section {
    void (*find)(const struct report *report, struct findings *findings);

    /** Writes nothing if its events were not recorded. */
    void (*write_text)(const struct report *report, struct report_sink *sink);

    /** Writes members of the top object, which are null if its events were not recorded. */
    void (*write_json)(const struct report *report, struct json_writer *json,
                       struct report_sink *sink);
};

/** In the order of the report, up to a NULL. */
const struct report_section *const *report_sections(const struct report *report);

extern const struct report_section report_coverage_section;
extern const struct report_section report_moment_section;

extern const struct report_section report_io_section;

extern const struct report_section report_cpu_section;

extern const struct report_section report_interrupts_section;
extern const struct report_section report_threads_section;
extern const struct report_section report_waits_section;
extern const struct report_section report_managed_section;
