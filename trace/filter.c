#include "trace/filter.h"

#include "base/text.h"

#define PROGRAM_SUFFIX ".exe"

void trace_filter_deinit(struct trace_filter *filter)
{
    VECTOR_FREE(&filter->processes);
    VECTOR_FREE(&filter->tids);
}

bool trace_filter_is_set(const struct trace_filter *filter)
{
    return filter->processes.count > 0 || filter->tids.count > 0 || trace_filter_has_times(filter);
}

static struct bytes without_suffix(struct bytes name)
{
    if (text_ends_with_any_case(name, PROGRAM_SUFFIX))
        name.size -= strlen(PROGRAM_SUFFIX);
    return name;
}

bool trace_filter_takes_process(const struct trace_filter *filter, uint32_t pid, struct bytes name)
{
    VECTOR_FOR (wanted, &filter->processes) {
        uint64_t number;
        if ((text_parse_decimal(bytes_of(*wanted), &number) && number == pid) ||
            text_equal_any_case(name, *wanted) ||
            text_equal_any_case(without_suffix(name), *wanted))
            return true;
    }
    return filter->processes.count == 0;
}

bool trace_filter_takes_tid(const struct trace_filter *filter, uint32_t tid)
{
    VECTOR_FOR (wanted, &filter->tids) {
        if (*wanted == tid)
            return true;
    }
    return filter->tids.count == 0;
}

bool trace_filter_takes_thread(const struct trace_filter *filter, const struct trace *trace,
                               uint32_t number)
{
    const struct thread *thread = &trace->tasks.threads.items[number];
    const struct process *process = &trace->tasks.processes.items[thread->process];
    return trace_filter_takes_tid(filter, thread->tid) &&
           trace_filter_takes_process(filter, process->pid, trace_process_name(trace, process));
}
