// The events that symd decodes, and how they are told from the rest.
#pragma once

#include "trace/etl/header.h"

enum etl_event_type {
    ETL_OTHER,           // Counted, and otherwise passed over.
    ETL_UNKNOWN_VERSION, // One of those below, in a layout that we would have to guess.

    ETL_PROCESS_START,
    ETL_PROCESS_END,
    ETL_PROCESS_RUNDOWN,
    ETL_PROCESS_DEFUNCT,
    ETL_THREAD_START,
    ETL_THREAD_END,
    ETL_THREAD_RUNDOWN,
    ETL_IMAGE_LOAD,
    ETL_IMAGE_UNLOAD,
    ETL_IMAGE_RUNDOWN,
    ETL_IMAGE_FILE_ID,
    ETL_IMAGE_DEBUG_ID,
    ETL_SAMPLE_RATE,
    ETL_SAMPLE,

    // These complete an earlier event, so they yield to other processors' events of the same tick.
    ETL_STACK,
    ETL_KERNEL_STACK_KEY,
    ETL_USER_STACK_KEY,
    ETL_STACK_KEY_CONTENT,
};

struct etl_event {
    int64_t time; // Nanoseconds from the start of the trace.
    const uint8_t *payload;
    uint16_t payload_size;
    uint16_t cpu;
    uint16_t log; // Which of the trace's files holds it.
    uint8_t type, version, pointer_size;
};

/** Fills the tables of etl_classify(). Any thread may call it, any number of times. */
void etl_classify_prepare(void);

enum etl_event_type etl_classify(const struct etl_header *header);
