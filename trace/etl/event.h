// The events that symd decodes, and how they are told from the rest. Each *_events.c file lists
// its own in a family, and event.c lists the families.
#pragma once

#include "trace/coverage.h"
#include "trace/etl/header.h"

struct etl_decoder;
struct etl_event;

/**
 * Returns false for a payload that is too short for its layout. Longer ones are fine: Windows
 * appends fields without changing the version.
 */
typedef bool etl_decode(struct etl_decoder *decoder, const struct etl_event *event);

struct etl_guid {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
};

/** The kernel names a class by its group; a tool that rewrote the trace may use the GUID instead.
 */
struct etl_provider {
    const char *name;
    struct etl_guid guid;
    uint8_t group;    // 0 unless it is the kernel's.
    bool is_manifest; // Its codes are event ids, not opcodes.
};

extern const struct etl_provider etl_process_provider, etl_thread_provider, etl_perf_info_provider;

#define ETL_CODE_LIMIT 1024

struct etl_kind {
    const struct etl_provider *provider;
    uint16_t code;
    uint8_t oldest_version, newest_version; // Another is counted, and never guessed at.
    etl_decode *decode;                     // NULL if it only counts towards the coverage.
    uint8_t data;    // An enum trace_data. The event is skipped unless that is wanted.
    uint8_t variant; // For a function that decodes several kinds.
    bool is_rundown; // It lists what exists, so it says nothing of the time that its data covers.
    bool completes_earlier;  // It yields to other processors' events of the same tick.
    uint8_t skipped_version; // Unless it is 0, one in between whose layout is not known either.
};

struct etl_family {
    const struct etl_kind *kinds;
    size_t count;
};

#define ETL_FAMILY(name, kinds) const struct etl_family name = {kinds, ARRAY_COUNT(kinds)}

struct etl_event {
    int64_t time; // Nanoseconds from the start of the trace.
    const uint8_t *payload;
    uint16_t payload_size, header_size;
    uint16_t cpu;
    uint16_t log;  // Which of the trace's files holds it.
    uint16_t kind; // For etl_kind_of().
    uint8_t version, pointer_size;
    bool completes_earlier;
};

extern const struct etl_kind *etl_kinds[];

static inline const struct etl_kind *etl_kind_of(const struct etl_event *event)
{
    return etl_kinds[event->kind];
}

static inline struct etl_author etl_author_of(const struct etl_event *event)
{
    return etl_header_author(event->payload - event->header_size);
}

/** Fills the tables of etl_classify(). Any thread may call it, any number of times. */
void etl_classify_prepare(void);

/** The number of its kind, or 0 for an event that is only counted. The version is not looked at. */
uint16_t etl_classify(const struct etl_header *header);
