#include "trace/read.h"

#include "trace/etl/reader.h"
#include "trace/folded.h"
#include "trace/perf/reader.h"
#include "trace/perf/script.h"

static enum status read_folded(const struct trace_input *input, const struct trace_filter *filter,
                               const struct trace_observer *observer, struct error *err,
                               struct trace *trace, struct stack_profile *profile)
{
    if (filter->tids.count > 0 || trace_filter_has_times(filter))
        return FAIL(
            err, STATUS_USAGE,
            "--thread, --from and --to cannot be used: folded stacks have no threads or times");
    VECTOR_FOR (file, &input->files)
        TRY(folded_read(file, observer, err, profile, &trace->facts));
    VECTOR_FOR (weight, &profile->weights) {
        if (__builtin_add_overflow(trace->samples.count, *weight, &trace->samples.count))
            return FAIL(err, STATUS_OVER_LIMIT, "the counts add up to more than 64 bits hold");
    }
    trace->facts.coverage[DATA_SAMPLES].events = trace->samples.count;
    trace->facts.lacks_times = true;
    return STATUS_OK;
}

static enum status read_text(const struct trace_input *input, const struct trace_filter *filter,
                             const struct trace_observer *observer, struct error *err,
                             struct trace *trace, struct ready_stacks *ready)
{
    bool is_folded = input->format == FORMAT_FOLDED;
    trace->facts.platform = is_folded ? PLATFORM_UNKNOWN : PLATFORM_LINUX;
    trace->facts.lacks_loss_counts = true;
    stack_profile_init(&ready->profile);
    TRY(is_folded ? read_folded(input, filter, observer, err, trace, &ready->profile)
                  : script_read(input, filter, observer, err, trace, ready));
    return ready_stacks_filter(ready, filter, err);
}

enum status trace_read(const struct trace_input *input, const struct trace_filter *filter,
                       const struct trace_observer *observer, struct error *err,
                       struct trace *trace, struct ready_stacks *ready)
{
    switch (input->format) {
    case FORMAT_PERF_SCRIPT:
    case FORMAT_FOLDED:
        return read_text(input, filter, observer, err, trace, ready);

    case FORMAT_PERF_DATA:
        trace->facts.platform = PLATFORM_LINUX;
        return perf_read(input, observer, err, trace);

    default:
        trace->facts.platform = PLATFORM_WINDOWS;
        return etl_read(input, observer, err, trace);
    }
}
