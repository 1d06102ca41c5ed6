#include "trace/perf/events.h"

#include "base/cursor.h"

#define WORD sizeof(uint64_t)
#define FORMAT_LOST (1U << 4) // Newer than some systems' headers.

#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define TRAILER_FROM_ID (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define TRAILER (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | TRAILER_FROM_ID | PERF_SAMPLE_IDENTIFIER)

void perf_events_deinit(struct perf_events *events)
{
    VECTOR_FREE(&events->all);
    map_deinit(&events->number_of_id);
}

bool perf_events_add(struct perf_events *events, struct bytes attr, struct bytes ids)
{
    if (attr.size < PERF_ATTR_SIZE_VER0 || events->chosen || events->all.count == MOST_PERF_EVENTS)
        return false;
    struct perf_event event = {0};
    memcpy(&event.attr, attr.data, MIN(attr.size, sizeof(event.attr)));
    VECTOR_PUSH(&events->all, event);
    for (size_t at = 0; at + WORD <= ids.size; at += WORD)
        map_put(&events->number_of_id, load_u64(ids.data + at), (uint32_t)events->all.count);
    return true;
}

struct perf_event *perf_events_find(const struct perf_events *events, uint64_t id)
{
    uint32_t number = map_get(&events->number_of_id, id);
    return number ? &events->all.items[number - 1] : NULL;
}

static bool is_software(const struct perf_event *event, uint64_t config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

bool perf_event_is_clock(const struct perf_event *event)
{
    return is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

bool perf_event_is_cpu_time(const struct perf_event *event)
{
    return perf_event_is_clock(event) || (event->attr.type == PERF_TYPE_HARDWARE &&
                                          (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES);
}

const char *perf_event_name(const struct perf_event *event)
{
    if (event->name)
        return event->name;
    if (perf_event_is_clock(event))
        return is_software(event, PERF_COUNT_SW_CPU_CLOCK) ? "cpu-clock" : "task-clock";
    return perf_event_is_cpu_time(event) ? "cycles" : "an unnamed event";
}

static int merit(const struct perf_event *event)
{
    if (event->attr.sample_period == 0 || is_software(event, PERF_COUNT_SW_DUMMY))
        return 0;
    return perf_event_is_cpu_time(event) ? 3 : event->attr.type != PERF_TYPE_TRACEPOINT ? 2 : 1;
}

// A processor with two kinds of core has the event once for each, told apart by the upper half.
static bool is_on_other_cores(const struct perf_event *left, const struct perf_event *right)
{
    return left->attr.type == PERF_TYPE_HARDWARE && right->attr.type == PERF_TYPE_HARDWARE &&
           left->attr.config != right->attr.config &&
           (uint32_t)left->attr.config == (uint32_t)right->attr.config;
}

void perf_events_choose(struct perf_events *events)
{
    const struct perf_event *best = &events->all.items[0];
    VECTOR_FOR (event, &events->all)
        best = merit(event) > merit(best) ? event : best;
    VECTOR_FOR (event, &events->all)
        event->is_chosen = event == best || is_on_other_cores(event, best);
    events->chosen = best;
}

static size_t size_of_fields(uint64_t fields)
{
    return WORD * (size_t)__builtin_popcountll(fields);
}

// perf sees to it that the id is at the same place for all events.
struct perf_event *perf_events_owner(const struct perf_events *events,
                                     const struct perf_record *record)
{
    struct perf_event *first = &events->all.items[0];
    uint64_t fields = first->attr.sample_type;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    if (events->all.count == 1 || (!is_sample && !first->attr.sample_id_all))
        return first;
    bool is_outermost = fields & PERF_SAMPLE_IDENTIFIER;
    if (!is_outermost && !(fields & PERF_SAMPLE_ID))
        return is_sample ? NULL : first;

    size_t reach = is_outermost ? WORD
                   : is_sample  ? size_of_fields(fields & FIELDS_BEFORE_ID) + WORD
                                : size_of_fields(fields & TRAILER_FROM_ID);
    if (reach > record->body.size)
        return NULL;
    uint64_t id =
        load_u64(record->body.data + (is_sample ? reach - WORD : record->body.size - reach));
    // What perf makes up for tasks that were already running has the id 0.
    return id == 0 ? first : perf_events_find(events, id);
}

static void skip_counts(struct cursor *c, uint64_t format)
{
    uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(c) : 1;
    cursor_skip(c, size_of_fields(
                       format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
    cursor_skip(c, MIN(count, UINT16_MAX) *
                       (WORD + size_of_fields(format & (PERF_FORMAT_ID | FORMAT_LOST))));
}

static uint64_t word_if(struct cursor *c, uint64_t is_there)
{
    return is_there ? cursor_u64(c) : 0;
}

bool perf_event_read_sample(const struct perf_event *event, struct bytes body,
                            struct perf_sample *sample)
{
    uint64_t fields = event->attr.sample_type;
    struct cursor c = cursor_over(body);
    word_if(&c, fields & PERF_SAMPLE_IDENTIFIER);
    sample->address = word_if(&c, fields & PERF_SAMPLE_IP);
    uint64_t task = fields & PERF_SAMPLE_TID ? cursor_u64(&c) : UINT64_MAX;
    sample->pid = (uint32_t)task;
    sample->tid = (uint32_t)(task >> 32);
    sample->time = word_if(&c, fields & PERF_SAMPLE_TIME);
    word_if(&c, fields & PERF_SAMPLE_ADDR);
    word_if(&c, fields & PERF_SAMPLE_ID);
    word_if(&c, fields & PERF_SAMPLE_STREAM_ID);
    sample->cpu = (uint32_t)word_if(&c, fields & PERF_SAMPLE_CPU);
    sample->period = word_if(&c, fields & PERF_SAMPLE_PERIOD);
    if (fields & PERF_SAMPLE_READ)
        skip_counts(&c, event->attr.read_format);
    uint64_t depth = word_if(&c, fields & PERF_SAMPLE_CALLCHAIN);
    sample->chain = cursor_bytes(&c, MIN(depth, UINT16_MAX) * WORD);
    sample->size = body.size - cursor_left(&c);
    return !c.overrun;
}

bool perf_event_take_trailer(const struct perf_event *event, struct bytes *body, uint64_t *time,
                             uint32_t *tid)
{
    uint64_t fields = event->attr.sample_id_all ? event->attr.sample_type & TRAILER : 0;
    size_t size = size_of_fields(fields);
    if (size > body->size)
        return false;
    body->size -= size;
    struct cursor c = cursor_over((struct bytes){body->data + body->size, size});
    *tid = (uint32_t)(word_if(&c, fields & PERF_SAMPLE_TID) >> 32);
    *time = word_if(&c, fields & PERF_SAMPLE_TIME);
    return true;
}
