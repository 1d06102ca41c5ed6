// One buffer, read and expanded, with the events that symd decodes picked out.
#pragma once

#include "base/buffer.h"
#include "trace/etl/directory.h"
#include "trace/etl/event.h"
#include "trace/unknown_layouts.h"

/** A zeroed batch is empty. Loading reuses its memory. */
struct etl_batch {
    VECTOR(struct etl_event) events; // They point into `content`.
    struct buffer content;

    uint32_t event_count; // Of every type.
    uint32_t damaged_events;
    struct unknown_layouts unknown;
    int64_t last_time;
    struct coverage coverage[TRACE_DATA_COUNT];
    bool damaged;

    enum status status; // Of reading the file. Damage is not a failure.
    struct error error;
};

void etl_batch_deinit(struct etl_batch *batch);

/** `scratch` holds the packed bytes of a compressed buffer meanwhile. */
void etl_batch_load(struct etl_batch *batch, const struct etl_log *log,
                    const struct etl_buffer *buffer, struct buffer *scratch);
