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
    return filter->processes.count > 0 || filter->tids.count > 0 || filter->from != INT64_MIN ||
           filter->to != INT64_MAX;
}

static struct bytes without_suffix(struct bytes name)
{
    if (text_ends_with_any_case(name, PROGRAM_SUFFIX))
        name.size -= strlen(PROGRAM_SUFFIX);
    return name;
}

static bool takes_process(const struct trace_filter *filter, const struct trace *trace,
                          const struct process *process)
{
    struct bytes name = trace_process_name(trace, process);
    VECTOR_FOR (wanted, &filter->processes) {
        uint64_t pid;
        if ((text_parse_decimal(bytes_of(*wanted), &pid) && pid == process->pid) ||
            text_equal_any_case(name, *wanted) ||
            text_equal_any_case(without_suffix(name), *wanted))
            return true;
    }
    return filter->processes.count == 0;
}

static bool takes_tid(const struct trace_filter *filter, uint32_t tid)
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
    return takes_tid(filter, thread->tid) &&
           takes_process(filter, trace, &trace->tasks.processes.items[thread->process]);
}
