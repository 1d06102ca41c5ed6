// Decodes the payloads of kernel events into the trace model, one family of events to a file.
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

struct last_interrupt {
    int64_t entry, exit;
    uint16_t log;
    bool is_set;
    int64_t call_time; // Of the driver framework's last call, if `call` is set.
    uint64_t call;
};

struct last_io_event {
    int64_t time;
    uint16_t log;
    bool is_set;
};

/** An assembly or a script. */
struct code_origin {
    uint32_t name;
    bool has_ended;
};

struct method_origin {
    uint32_t method, origin, token;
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
    struct map origin_places; // One more than its place in `origins`.
    VECTOR(struct code_origin) origins;
    VECTOR(struct method_origin) method_origins;
    VECTOR(struct last_interrupt) last_interrupts; // Of each processor and kind.
    VECTOR(struct last_io_event) last_io;          // Of each processor and layer.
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

/** Gives methods the names of their origins. Call it after the last event. */
void etl_finish_methods(struct etl_decoder *decoder);

/** A reading of the clock in a payload, as a time of the trace; INT64_MIN if it is absurd. */
static inline int64_t etl_time_of(const struct etl_decoder *decoder, const struct etl_event *event,
                                  uint64_t ticks)
{
    return etl_clock_time(&decoder->logs[event->log].clock, ticks);
}

/** Adds a path to the file names; 0 if it says nothing. */
uint32_t etl_intern_path(struct etl_decoder *decoder, struct bytes utf16);

extern const struct etl_provider etl_file_provider;

extern const struct etl_family etl_file_name_events;
extern const struct etl_family etl_gpu_call_events;
extern const struct etl_family etl_gpu_device_events;
extern const struct etl_family etl_gpu_packet_events;
extern const struct etl_family etl_gpu_present_events;
extern const struct etl_family etl_gpu_memory_events;
extern const struct etl_family etl_gpu_paging_events;
extern const struct etl_family etl_image_events;
extern const struct etl_family etl_method_events;
extern const struct etl_family etl_interrupt_events;
extern const struct etl_family etl_io_events;
extern const struct etl_family etl_sample_events;
extern const struct etl_family etl_switch_events;
extern const struct etl_family etl_task_events;
extern const struct etl_family etl_wake_events;
