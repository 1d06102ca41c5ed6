#include "trace/read.h"

#include "trace/etl/reader.h"
#include "trace/perf/reader.h"

enum status trace_read(const struct trace_input *input, const struct trace_observer *observer,
                       struct error *err, struct trace *trace)
{
    switch (input->format) {
    case FORMAT_PERF_DATA:
        trace->facts.platform = PLATFORM_LINUX;
        return perf_read(input, observer, err, trace);

    default:
        trace->facts.platform = PLATFORM_WINDOWS;
        return etl_read(input, observer, err, trace);
    }
}
