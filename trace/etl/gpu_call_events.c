// The graphics kernel's profiler events, and those that say it blocked a thread.
#include "trace/etl/dxg_kernel.h"

#define SYSTEM_PID 4

enum variant {
    CALL_START,
    CALL_STOP,
    THREAD_BLOCKS,
};

// Whether the function and the thread alone show that a DPC or an ISR makes this call.
static bool is_from_interrupt(const struct gpu_calls *calls, const struct gpu_call *call,
                              struct etl_author author)
{
    enum gpu_role role = gpu_function_role(call->function);
    if (author.tid == 0 || role == GPU_ROLE_INTERRUPT)
        return true;
    // A program's thread comes to the driver only through the graphics kernel.
    return role == GPU_ROLE_TIMED && author.pid != SYSTEM_PID &&
           (call->thread >= calls->callers.count ||
            calls->callers.items[call->thread].open.count == 0);
}

// A circular log lacks only its beginning. Nothing tells where other losses lie.
static int64_t time_of_wholeness(const struct trace_facts *facts)
{
    bool has_holes = facts->events_lost > 0 || facts->buffers_lost > 0 || facts->has_loss_marks ||
                     facts->damaged_buffers > 0 || facts->missing_buffers > 0;
    return has_holes ? INT64_MAX : facts->complete_from;
}

static bool decode_call(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint32_t number = cursor_u32(&c);
    struct etl_author author = etl_author_of(event);
    if (c.overrun || author.tid == ETL_NO_ID)
        return false;

    struct tasks *tasks = &decoder->trace->tasks;
    struct gpu_calls *calls = &decoder->trace->gpu_calls;
    uint32_t thread = tasks_thread(tasks, event->time, author.tid, event->cpu);
    // A thread that works in another process's address space logs that one's pid.
    if (tasks->threads.items[thread].process == UNKNOWN_PROCESS && author.pid != ETL_NO_ID)
        thread = tasks_see_thread_in(tasks, event->time, thread, author.pid);
    struct gpu_call call = {{event->time, event->time}, thread, number, .cpu = event->cpu};
    switch (etl_kind_of(event)->variant) {
    case CALL_START:
        call.in_interrupt = is_from_interrupt(calls, &call, author);
        gpu_calls_start(calls, call);
        break;

    case CALL_STOP:
        calls->whole_from = time_of_wholeness(&decoder->trace->facts);
        gpu_calls_stop(calls, call);
        break;

    default:
        gpu_calls_block(calls, event->time, thread, number);
    }
    return true;
}

static const struct etl_kind kinds[] = {
    // Blocks come under the keyword of the packets, and so say nothing of when calls were recorded.
    {&etl_dxg_kernel, 103, 0, 0, decode_call, DATA_GPU_CALLS, THREAD_BLOCKS, .is_rundown = true},
    {&etl_dxg_kernel, 105, 0, 0, decode_call, DATA_GPU_CALLS, .variant = CALL_START},
    {&etl_dxg_kernel, 106, 0, 0, decode_call, DATA_GPU_CALLS, .variant = CALL_STOP},
    // GDI's drawing calls, whose numbers are followed by the sizes of their surfaces.
    {&etl_dxg_kernel, 107, 0, 0, decode_call, DATA_GPU_CALLS, .variant = CALL_START},
    {&etl_dxg_kernel, 108, 0, 0, decode_call, DATA_GPU_CALLS, .variant = CALL_STOP},
};

ETL_FAMILY(etl_gpu_call_events, kinds);
