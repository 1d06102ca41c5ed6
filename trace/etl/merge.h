// Delivers a trace's events in time order, across processors and files.
//
// It assumes only that each buffer is in order within itself. A buffer joins the merge when the
// time of its first event comes, so about one for each processor is open at once.
#pragma once

#include "trace/etl/directory.h"
#include "trace/etl/event.h"

struct etl_consumer {
    /** The event and its payload are valid only during the call. */
    void (*on_event)(void *context, const struct etl_event *event);
    /** Called between events, once a buffer, with the bytes of the files that have been read. */
    enum status (*on_buffer)(void *context, uint64_t bytes_read, struct error *err);
    void *context;
};

/** Counts events and damage in `facts`. */
MUST_USE enum status etl_merge(const struct etl_log *logs, const etl_directory *directory,
                               const struct etl_consumer *consumer, struct trace_facts *facts,
                               struct error *err);
