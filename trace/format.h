// Tells the kinds of trace apart by their first bytes.
#pragma once

#include "base/bytes.h"

/** As much as there is need to see. */
#define TRACE_FORMAT_PREFIX (256 * KIB)

enum trace_format {
    FORMAT_NONE,
    FORMAT_ETL,
    FORMAT_PERF_DATA,
    FORMAT_PERF_SCRIPT,
    FORMAT_FOLDED,
};

enum trace_format trace_format_of(struct bytes prefix);

static inline bool trace_format_is_text(enum trace_format format)
{
    return format == FORMAT_PERF_SCRIPT || format == FORMAT_FOLDED;
}

/** With its article, such as "a perf.data file". */
const char *trace_format_name(enum trace_format format);
