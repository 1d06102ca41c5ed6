#include "trace/format.h"

#include "trace/etl/log.h"

enum trace_format trace_format_of(struct bytes prefix)
{
    if (etl_log_recognise(prefix))
        return FORMAT_ETL;
    // The second is from a big-endian machine, and the third from before Linux 3.4.
    if (bytes_start_with(prefix, bytes_of("PERFILE2")) ||
        bytes_start_with(prefix, bytes_of("2ELIFREP")) ||
        bytes_start_with(prefix, bytes_of("PERFFILE")))
        return FORMAT_PERF_DATA;
    return FORMAT_NONE;
}

const char *trace_format_name(enum trace_format format)
{
    static const char *const names[] = {
        [FORMAT_NONE] = "no trace",
        [FORMAT_ETL] = "a Windows trace",
        [FORMAT_PERF_DATA] = "a perf.data file",
        [FORMAT_PERF_SCRIPT] = "'perf script' text",
        [FORMAT_FOLDED] = "folded stacks",
    };
    return names[format];
}
