#include "trace/etl/decoder.h"

#define SWITCH_SIZE 24
#define FIRST_SWITCH_SIZE 16 // Of version 1, which has no wait time.

#define BATCH_THREADS 16
#define BATCH_PIECE 512 // All the records that the kernel's 1 KiB has room for.

enum record_form {
    IDLE_SHORT,
    IDLE_LONG,
    LIGHT,
    FULL,
};

struct batch_reader {
    struct cursor records;
    uint64_t ticks;
    const uint8_t *tids, *base_priorities;
    unsigned reason_count;
};

static bool decode_switch(struct etl_decoder *decoder, const struct etl_event *event)
{
    if (event->payload_size < (event->version == 1 ? FIRST_SWITCH_SIZE : SWITCH_SIZE))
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
    row.wait_time = event->version == 1 ? UNKNOWN_WAIT_TIME : cursor_u32(&c);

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

// One field holds either a wait reason, or a state plus the number of reasons that Windows has.
static unsigned count_wait_reasons(uint32_t os_build)
{
    static const struct {
        uint32_t since, count;
    } releases[] = {{26100, 43}, {22000, 42}, {16299, 40}, {9200, 39}, {0, 37}};
    size_t at = 0;
    while (os_build < releases[at].since)
        at++;
    return releases[at].count;
}

static unsigned take_bits(uint32_t *word, unsigned count)
{
    unsigned bits = *word & ((1U << count) - 1);
    *word >>= count;
    return bits;
}

// Returns the tid of the thread that leaves, and moves the clock on.
static uint32_t read_record(struct batch_reader *reader, struct compact_switch *out)
{
    struct cursor *c = &reader->records;
    uint32_t word = *c->pos % 4 == IDLE_SHORT ? cursor_u16(c) : cursor_u32(c);
    enum record_form form = take_bits(&word, 2);
    *out = (struct compact_switch){.state = THREAD_RUNNING, .wait_time = UNKNOWN_WAIT_TIME};
    if (form == IDLE_SHORT || form == IDLE_LONG) {
        reader->ticks += word;
        return 0;
    }
    size_t slot;
    unsigned why;
    if (form == LIGHT) {
        slot = take_bits(&word, 4);
        out->priority = (uint8_t)(reader->base_priorities[slot] + take_bits(&word, 3));
        why = take_bits(&word, 6);
    } else {
        uint32_t rest = cursor_u32(c);
        slot = take_bits(&rest, 4);
        why = take_bits(&rest, 6);
        out->priority = (uint8_t)take_bits(&rest, 5);
        out->wait_time = rest;
    }
    reader->ticks += word;
    bool waits = why < reader->reason_count;
    out->state = (uint8_t)(waits ? THREAD_WAITING : why - reader->reason_count);
    out->wait_reason = (uint8_t)(waits ? why : 0);
    uint32_t tid = load_u32(reader->tids + slot * sizeof(uint32_t));
    c->overrun |= tid == 0; // The slot is empty.
    return tid;
}

static bool decode_batch(struct etl_decoder *decoder, const struct etl_event *event)
{
    const struct etl_log *log = &decoder->logs[event->log];
    struct batch_reader reader = {.records = etl_payload(event),
                                  .reason_count = count_wait_reasons(log->os_build)};
    struct cursor *c = &reader.records;
    reader.ticks = cursor_u64(c);
    reader.tids = cursor_bytes(c, BATCH_THREADS * sizeof(uint32_t)).data;
    reader.base_priorities = cursor_bytes(c, BATCH_THREADS).data;

    struct trace *trace = decoder->trace;
    struct compact_switch items[BATCH_PIECE];
    while (!c->overrun && cursor_left(c) > 0) {
        struct switch_batch batch = {items, 0, event->time, event->cpu, event->log};
        while (batch.count < BATCH_PIECE && cursor_left(c) > 0) {
            struct compact_switch *item = &items[batch.count++];
            uint32_t tid = read_record(&reader, item);
            item->time = etl_clock_time(&log->clock, reader.ticks);
            if (c->overrun || !etl_log_covers(log, item->time))
                return false;
            item->thread = tasks_past_thread(&trace->tasks, item->time, tid, event->cpu);
            if (item->thread == 0)
                return false;
        }
        if (!switches_add_batch(&trace->switches, batch))
            return false;
    }
    return !c->overrun;
}

static const struct etl_kind kinds[] = {
    {&etl_thread_provider, 36, 1, 5, decode_switch, .data = DATA_SWITCHES},
    {&etl_thread_provider, 37, 2, 2, decode_batch, .data = DATA_SWITCHES},
};

ETL_FAMILY(etl_switch_events, kinds);
