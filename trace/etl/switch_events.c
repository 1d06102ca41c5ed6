#include "trace/etl/decoder.h"

#define SWITCH_SIZE 24

static bool decode_switch(struct etl_decoder *decoder, const struct etl_event *event)
{
    if (event->payload_size < SWITCH_SIZE)
        return false;
    struct trace *trace = decoder->trace;
    struct cursor c = etl_payload(event);
    struct context_switch row = {.time = event->time, .cpu = event->cpu};
    row.new_thread = tasks_thread(&trace->tasks, event->time, cursor_u32(&c), event->cpu);
    row.old_thread = tasks_thread(&trace->tasks, event->time, cursor_u32(&c), event->cpu);
    row.new_priority = cursor_u8(&c);
    row.old_priority = cursor_u8(&c);
    cursor_skip(&c, 2); // The idle state, and a boost.
    row.wait_reason = cursor_u8(&c);
    cursor_skip(&c, 1); // The wait's mode.
    row.old_state = cursor_u8(&c);
    cursor_skip(&c, 1); // The ideal processor.
    row.wait_time = cursor_u32(&c);

    struct stack_claim claim = {
        .time = event->time,
        .table = &trace->switches.rows,
        .record = trace->switches.rows.count,
        .offset = offsetof(struct context_switch, stack),
    };
    if (switches_add(&trace->switches, row, event->log))
        samples_claim_for_thread(&trace->samples, row.new_thread, claim);
    return true;
}

static const struct etl_kind kinds[] = {
    {&etl_thread_provider, 36, 2, 5, decode_switch, .data = DATA_SWITCHES},
};

ETL_FAMILY(etl_switch_events, kinds);
