#include "trace/etl/decoder.h"

#define SECOND INT64_C(1000000000)
// Windows stops the machine after two minutes at this level.
#define LONGEST_RUN (120 * SECOND)
// The first events of a log that wrapped can end runs that began before it.
#define EARLIEST_ENTRY (-SECOND)

// A merged trace repeats the events of its parts. Two sessions that ran together agree on a run's
// entry, but each reads the clock for its exit.
static bool repeats_another_file(struct etl_decoder *decoder, const struct etl_event *event,
                                 const struct interrupt *interrupt)
{
    size_t place = (size_t)event->cpu * INTERRUPT_KIND_COUNT + interrupt->kind;
    VECTOR_PAD_TO(&decoder->last_interrupts, place + 1);
    struct last_interrupt *last = &decoder->last_interrupts.items[place];
    if (last->is_set && last->log != event->log &&
        (last->exit == interrupt->exit || last->entry == interrupt->entry))
        return true;
    *last = (struct last_interrupt){interrupt->entry, interrupt->exit, event->log, true};
    return false;
}

static bool decode_interrupt(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    struct interrupt interrupt = {
        .entry = etl_time_of(decoder, event, cursor_u64(&c)),
        .exit = event->time,
        .cpu = event->cpu,
        .kind = etl_kind_of(event)->variant,
    };
    interrupt.routine = cursor_pointer(&c, event->pointer_size);
    if (c.overrun || interrupt.entry > interrupt.exit ||
        interrupt.entry < MAX(interrupt.exit - LONGEST_RUN, EARLIEST_ENTRY))
        return false;

    if (!repeats_another_file(decoder, event, &interrupt))
        interrupts_add(&decoder->trace->interrupts, interrupt);
    return true;
}

static const struct etl_kind kinds[] = {
    {&etl_perf_info_provider, 66, 2, 2, decode_interrupt, DATA_DPCS,
     .variant = INTERRUPT_THREADED_DPC},
    {&etl_perf_info_provider, 68, 2, 2, decode_interrupt, DATA_DPCS, .variant = INTERRUPT_DPC},
    {&etl_perf_info_provider, 69, 2, 2, decode_interrupt, DATA_DPCS,
     .variant = INTERRUPT_TIMER_DPC},
    {&etl_perf_info_provider, 67, 2, 2, decode_interrupt, DATA_ISRS, .variant = INTERRUPT_ISR},
    {&etl_perf_info_provider, 50, 2, 2, decode_interrupt, DATA_ISRS,
     .variant = INTERRUPT_MESSAGE_ISR},
};

ETL_FAMILY(etl_interrupt_events, kinds);
