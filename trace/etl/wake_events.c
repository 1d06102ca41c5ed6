#include "trace/etl/decoder.h"

#define FLAG_FROM_DPC 1
#define FLAG_STACK_SWAPPED_OUT 2
#define FLAG_PROCESS_SWAPPED_OUT 4

static bool decode_ready_thread(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint32_t tid = cursor_u32(&c);
    cursor_skip(&c, 2); // A priority boost, and the reason for it.
    uint8_t flags = cursor_u8(&c);
    if (c.overrun)
        return false;

    struct trace *trace = decoder->trace;
    uint32_t author = etl_author_of(event).tid;
    struct wake row = {
        .time = event->time,
        .thread = tasks_thread(&trace->tasks, event->time, tid, event->cpu),
        .cpu = event->cpu,
        .flags =
            (flags & FLAG_FROM_DPC ? WAKE_FROM_DPC : 0) |
            (flags & (FLAG_STACK_SWAPPED_OUT | FLAG_PROCESS_SWAPPED_OUT) ? WAKE_SWAPPED_OUT : 0),
    };
    if (author != ETL_NO_ID)
        row.waker = tasks_thread(&trace->tasks, event->time, author, event->cpu);
    struct stack_claim claim = {
        .time = event->time,
        .table = &trace->wakes.rows,
        .record = trace->wakes.rows.count,
        .offset = offsetof(struct wake, stack),
        .flags = flags & FLAG_FROM_DPC ? SAMPLE_IN_DPC : 0,
    };
    if (!wakes_add(&trace->wakes, row, event->log))
        return true;
    if (row.waker != 0)
        samples_claim_for_thread(&trace->samples, row.waker, claim);
    else
        samples_claim_for_cpu(&trace->samples, row.cpu, claim);
    return true;
}

static const struct etl_kind kinds[] = {
    {&etl_thread_provider, 50, 2, 2, decode_ready_thread, .data = DATA_WAKES},
};

ETL_FAMILY(etl_wake_events, kinds);
