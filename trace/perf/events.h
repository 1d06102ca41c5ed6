// The events that a perf.data recorded. Each has its own layout for samples, and for the fields
// that follow the kernel's other records.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

#include <linux/perf_event.h>

#define MOST_PERF_EVENTS 65536

/** A record without its header. It borrows the bytes. */
struct perf_record {
    uint32_t type;
    uint16_t misc;
    struct bytes body;
};

struct perf_event {
    struct perf_event_attr attr;
    const char *name; // NULL if the file does not say.
    uint64_t samples;
    bool is_chosen;
};

/** A zeroed set is empty. */
struct perf_events {
    VECTOR(struct perf_event) all;
    struct map number_of_id;         // One more than the event's place.
    const struct perf_event *chosen; // The first such; NULL until perf_events_choose().
};

struct perf_sample {
    uint64_t address, time, period;
    uint32_t pid, tid, cpu;
    struct bytes chain; // 64-bit words, innermost first, with the kernel's context markers.
    size_t size;        // Of the part of the record that was read.
};

void perf_events_deinit(struct perf_events *events);

/** `attr` may be of any version. Returns false if it is too short, too late or one too many. */
MUST_USE bool perf_events_add(struct perf_events *events, struct bytes attr, struct bytes ids);

/** The event that has this id, or NULL. */
struct perf_event *perf_events_find(const struct perf_events *events, uint64_t id);

/** Picks the event that best stands for CPU time. There must be one, and none is added later. */
void perf_events_choose(struct perf_events *events);

/** The event that a record of the kernel's belongs to; NULL if the record is damaged. */
struct perf_event *perf_events_owner(const struct perf_events *events,
                                     const struct perf_record *record);

bool perf_event_is_clock(const struct perf_event *event);
bool perf_event_is_cpu_time(const struct perf_event *event);
const char *perf_event_name(const struct perf_event *event);

/** Returns false if the record is too short. Fields that the event leaves out are 0. */
MUST_USE bool perf_event_read_sample(const struct perf_event *event, struct bytes body,
                                     struct perf_sample *sample);

/** Takes the trailing fields off a record that is no sample. The time is 0 if it has none. */
MUST_USE bool perf_event_take_trailer(const struct perf_event *event, struct bytes *body,
                                      uint64_t *time, uint32_t *tid);
