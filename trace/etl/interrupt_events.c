#include "trace/etl/decoder.h"

#define SECOND INT64_C(1000000000)
// Windows stops the machine after two minutes at this level.
#define LONGEST_RUN (120 * SECOND)
// The first events of a log that wrapped can end runs that began before it.
#define EARLIEST_ENTRY (-SECOND)

static struct last_interrupt *last_of(struct etl_decoder *decoder, uint16_t cpu,
                                      enum interrupt_kind kind)
{
    size_t place = (size_t)cpu * INTERRUPT_KIND_COUNT + kind;
    VECTOR_PAD_TO(&decoder->last_interrupts, place + 1);
    return &decoder->last_interrupts.items[place];
}

// A merged trace repeats the events of its parts. Two sessions that ran together agree on a run's
// entry, but each reads the clock for its exit.
static bool repeats_another_file(struct etl_decoder *decoder, const struct etl_event *event,
                                 const struct interrupt *interrupt)
{
    struct last_interrupt *last = last_of(decoder, event->cpu, interrupt->kind);
    if (last->is_set && last->log != event->log &&
        (last->exit == interrupt->exit || last->entry == interrupt->entry))
        return true;
    last->entry = interrupt->entry;
    last->exit = interrupt->exit;
    last->log = event->log;
    last->is_set = true;
    return false;
}

// The framework logs only the function that it is about to call. The run ends later.
static bool decode_framework_call(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    struct last_interrupt *last = last_of(decoder, event->cpu, etl_kind_of(event)->variant);
    last->call = cursor_pointer(&c, event->pointer_size);
    last->call_time = event->time;
    return !c.overrun;
}

static void claim_framework_call(struct etl_decoder *decoder, const struct interrupt *interrupt)
{
    struct interrupts *interrupts = &decoder->trace->interrupts;
    struct last_interrupt *last = last_of(
        decoder, interrupt->cpu, interrupt_is_dpc(interrupt->kind) ? INTERRUPT_DPC : INTERRUPT_ISR);
    if (last->call == 0 || last->call_time < interrupt->entry)
        return;
    *(struct framework_call *)spill_append(&interrupts->framework_calls) =
        (struct framework_call){interrupts->rows.count, last->call};
    last->call = 0;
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

    if (repeats_another_file(decoder, event, &interrupt))
        return true;
    claim_framework_call(decoder, &interrupt);
    interrupts_add(&decoder->trace->interrupts, interrupt);
    return true;
}

// The framework's calls can be recorded without the runs, so they count towards no coverage.
static const struct etl_kind kinds[] = {
    {&etl_perf_info_provider, 66, 2, 2, decode_interrupt, DATA_DPCS,
     .variant = INTERRUPT_THREADED_DPC},
    {&etl_perf_info_provider, 68, 2, 2, decode_interrupt, DATA_DPCS, .variant = INTERRUPT_DPC},
    {&etl_perf_info_provider, 69, 2, 2, decode_interrupt, DATA_DPCS,
     .variant = INTERRUPT_TIMER_DPC},
    {&etl_perf_info_provider, 67, 2, 2, decode_interrupt, DATA_ISRS, .variant = INTERRUPT_ISR},
    {&etl_perf_info_provider, 50, 2, 2, decode_interrupt, DATA_ISRS,
     .variant = INTERRUPT_MESSAGE_ISR},
    {&etl_perf_info_provider, 95, 2, 2, decode_interrupt, DATA_ISRS,
     .variant = INTERRUPT_PASSIVE_ISR},
    {&etl_perf_info_provider, 96, 2, 2, decode_framework_call, DATA_ISRS, .variant = INTERRUPT_ISR,
     .is_rundown = true},
    {&etl_perf_info_provider, 98, 2, 2, decode_framework_call, DATA_DPCS, .variant = INTERRUPT_DPC,
     .is_rundown = true},
};

ETL_FAMILY(etl_interrupt_events, kinds);
