// The headers that start events. There are seven kinds, most in a 32-bit and a 64-bit form, and
// one file mixes them freely.
#pragma once

#include "base/bytes.h"

#define ETL_EVENT_ALIGNMENT 8
#define ETL_GUID_SIZE 16

/** Enough of any event to hold its time. */
#define ETL_TIME_PREFIX 24

enum etl_origin {
    ETL_BY_GROUP,   // The kernel: `group` and `code`, an opcode.
    ETL_BY_CLASS,   // A classic provider: `guid` and `code`, an opcode.
    ETL_BY_ID,      // A manifest or TraceLogging provider: `guid` and `code`, an event id.
    ETL_BY_NOTHING, // A WPP message, or a slot that the logger gave up on. It has no usable time.
};

struct etl_header {
    uint64_t ticks;
    const uint8_t *guid;
    uint16_t size, payload_at; // Both count from the start of the header.
    uint16_t code, version;
    uint8_t origin, group, pointer_size;
};

/** Reads the header of the event that starts `rest`. False unless the whole event fits. */
MUST_USE bool etl_header_read(struct bytes rest, struct etl_header *header);

enum etl_peek {
    ETL_NOT_AN_EVENT,
    ETL_UNTIMED_EVENT,
    ETL_TIMED_EVENT,
};

/** Tells what an event's first bytes are, and gives its time if it has one. */
enum etl_peek etl_header_peek(const uint8_t prefix[ETL_TIME_PREFIX], uint64_t *ticks);

#define ETL_NO_ID UINT32_MAX

/** Whoever caused an event. Both are ETL_NO_ID where the header has no room for them. */
struct etl_author {
    uint32_t pid, tid;
};

/** For an event whose header has been read. */
struct etl_author etl_header_author(const uint8_t *event);
