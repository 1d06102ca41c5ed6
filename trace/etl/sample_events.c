#include "trace/etl/decoder.h"

#define TIMER_SOURCE 0
#define INTERVAL_UNIT 100 // Nanoseconds.

enum stack_form {
    AS_FRAMES,
    AS_KERNEL_KEY,
    AS_USER_KEY
};

#define FLAG_IN_DPC 1
#define FLAG_IN_ISR 2

static bool decode_sample_rate(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint32_t source = cursor_u32(&c);
    int64_t interval = (int64_t)cursor_u32(&c) * INTERVAL_UNIT;
    if (c.overrun)
        return false;

    if (source == TIMER_SOURCE && interval != 0) {
        struct trace *trace = decoder->trace;
        decoder->sample_interval = interval;
        if (trace->facts.sample_interval == 0 || trace->samples.count == 0)
            trace->facts.sample_interval = interval;
    }
    return true;
}

// People pass a merged trace together with the files that it was merged from.
static bool repeats_another_file(struct etl_decoder *decoder, const struct etl_event *event,
                                 uint32_t thread)
{
    VECTOR_PAD_TO(&decoder->last_of_cpu, (size_t)event->cpu + 1);
    struct last_sample *last = &decoder->last_of_cpu.items[event->cpu];
    if (last->log != event->log && last->time == event->time && last->thread == thread)
        return true;
    *last = (struct last_sample){event->time, thread, event->log};
    return false;
}

static bool decode_sample(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t address = cursor_pointer(&c, event->pointer_size);
    uint32_t tid = cursor_u32(&c);
    cursor_skip(&c, 2); // A count, which is always 1.
    uint8_t flags = cursor_u8(&c);
    if (c.overrun)
        return false;

    struct trace *trace = decoder->trace;
    struct sample sample = {
        .time = event->time,
        .address = address,
        .thread = tasks_thread(&trace->tasks, event->time, tid, event->cpu),
        .cpu = event->cpu,
        .flags = (etl_is_kernel_address(address, event->pointer_size) ? SAMPLE_IN_KERNEL : 0) |
                 (flags & FLAG_IN_DPC ? SAMPLE_IN_DPC : 0) |
                 (flags & FLAG_IN_ISR ? SAMPLE_IN_ISR : 0),
    };
    trace->facts.sample_interval_varies |= decoder->sample_interval != trace->facts.sample_interval;
    if (repeats_another_file(decoder, event, sample.thread))
        trace->samples.duplicates++;
    else
        samples_add(&trace->samples, sample);
    return true;
}

// Takes the frames up to the first one of the other mode. Once in user mode, that is all the rest.
static struct recorded_frames take_frames(struct cursor *c, unsigned pointer_size)
{
    struct cursor ahead = *c;
    size_t size = cursor_left(c) & ~(size_t)(pointer_size - 1);
    bool is_kernel = etl_is_kernel_address(cursor_pointer(&ahead, pointer_size), pointer_size);
    if (is_kernel && !(c->pos[size - 1] & 0x80)) {
        for (size = pointer_size; c->pos[size + pointer_size - 1] & 0x80;)
            size += pointer_size;
    }
    return (struct recorded_frames){cursor_bytes(c, size), (uint8_t)pointer_size, is_kernel};
}

static bool decode_stack(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    int64_t time = etl_time_of(decoder, event, cursor_u64(&c));
    uint32_t pid = cursor_u32(&c);
    uint32_t tid = cursor_u32(&c);
    enum stack_form form = etl_kind_of(event)->variant;
    struct stack_half half = {.frames.is_kernel = form == AS_KERNEL_KEY};
    if (form != AS_FRAMES)
        half.key = cursor_pointer(&c, event->pointer_size);
    if (c.overrun || time == INT64_MIN)
        return false;

    struct trace *trace = decoder->trace;
    uint32_t sampled = tasks_find_thread(&trace->tasks, tid, event->cpu);
    if (sampled == 0)
        return true;
    uint32_t thread = tasks_see_thread_in(&trace->tasks, time, sampled, pid);
    if (thread != sampled)
        samples_move_newest(&trace->samples, time, sampled, thread);

    if (form != AS_FRAMES) {
        samples_add_half(&trace->samples, thread, event->cpu, time, &half);
        return true;
    }
    // One event holds both halves when the kernel could walk the user stack at once.
    while (cursor_left(&c) >= event->pointer_size) {
        half.frames = take_frames(&c, event->pointer_size);
        samples_add_half(&trace->samples, thread, event->cpu, time, &half);
    }
    return true;
}

static bool decode_stack_key_content(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t key = cursor_pointer(&c, event->pointer_size);
    if (cursor_left(&c) < event->pointer_size)
        return false;
    samples_define_key(&decoder->trace->samples, key, take_frames(&c, event->pointer_size));
    return true;
}

static const struct etl_provider stack_walk = {
    "StackWalk", {0xdef2fe46, 0x7bd6, 0x4b80, "\xbd\x94\xf5\x7f\xe2\x0d\x0c\xe3"}, .group = 24};

static const struct etl_kind kinds[] = {
    {&etl_perf_info_provider, 46, 2, 2, decode_sample, .data = DATA_SAMPLES},
    {&etl_perf_info_provider, 72, 2, 3, .decode = decode_sample_rate},
    {&etl_perf_info_provider, 73, 2, 3, .decode = decode_sample_rate},
    {&etl_perf_info_provider, 74, 2, 3, .decode = decode_sample_rate},
    {&stack_walk, 32, 2, 2, decode_stack, .variant = AS_FRAMES, .completes_earlier = true},
    {&stack_walk, 37, 2, 2, decode_stack, .variant = AS_KERNEL_KEY, .completes_earlier = true},
    {&stack_walk, 38, 2, 2, decode_stack, .variant = AS_USER_KEY, .completes_earlier = true},
    {&stack_walk, 35, 2, 2, decode_stack_key_content, .completes_earlier = true},
    {&stack_walk, 36, 2, 2, decode_stack_key_content, .completes_earlier = true},
};

ETL_FAMILY(etl_sample_events, kinds);
