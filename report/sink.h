// Where a writer's bytes go. A failure sticks, so a writer checks nothing until the end.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct report_sink {
    struct buffer pending; // Writers append here.
    int fd;
    unsigned columns; // The width that text must fit.
    enum status status;
    struct error error;
};

/** Writes out what is pending. */
void report_sink_flush(struct report_sink *sink);

/** Call it now and then, so that big outputs are not held in memory. */
static inline void report_sink_drain(struct report_sink *sink)
{
    if (sink->pending.size >= 256 * KIB)
        report_sink_flush(sink);
}

/** Flushes, frees the sink's memory and tells how the writing went. */
MUST_USE enum status report_sink_finish(struct report_sink *sink, struct error *err);
