// Decodes the payloads of kernel events into the trace model, one family of events to a file.
//
// Each function returns false for a payload that is too short for its layout. Longer ones are
// fine: Windows appends fields without changing the version.
#pragma once

#include "base/cursor.h"
#include "trace/etl/event.h"
#include "trace/etl/log.h"
#include "trace/trace.h"

/** The last event at one base address of one pid, and any identity still waiting for its image. */
struct image_sighting {
    int64_t image_time, identity_time;
    uint32_t image, space;
    bool is_rundown;
    uint32_t link_time, debug_file, debug_key;
};

struct last_sample {
    int64_t time;
    uint32_t thread;
    uint16_t log;
};

struct etl_decoder {
    struct trace *trace;
    const struct etl_log *logs;
    struct buffer text;
    int64_t sample_interval;    // As last set.
    struct map sighting_places; // One more than its place in `sightings`.
    VECTOR(struct image_sighting) sightings;
    VECTOR(struct last_sample) last_of_cpu;
};

static inline struct cursor etl_payload(const struct etl_event *event)
{
    return (struct cursor){event->payload, event->payload + event->payload_size, false};
}

static inline bool etl_is_kernel_address(uint64_t address, unsigned pointer_size)
{
    return address >> (pointer_size == 4 ? 31 : 63);
}

bool etl_decode_process(struct etl_decoder *decoder, const struct etl_event *event,
                        enum life_event life);
bool etl_decode_thread(struct etl_decoder *decoder, const struct etl_event *event,
                       enum life_event life);

bool etl_decode_image(struct etl_decoder *decoder, const struct etl_event *event,
                      enum life_event life);
bool etl_decode_image_file_id(struct etl_decoder *decoder, const struct etl_event *event);
bool etl_decode_image_debug_id(struct etl_decoder *decoder, const struct etl_event *event);

bool etl_decode_sample_rate(struct etl_decoder *decoder, const struct etl_event *event);
bool etl_decode_sample(struct etl_decoder *decoder, const struct etl_event *event);
bool etl_decode_stack(struct etl_decoder *decoder, const struct etl_event *event);
bool etl_decode_stack_key_content(struct etl_decoder *decoder, const struct etl_event *event);
