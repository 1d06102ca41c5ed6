// Turns I/O records into requests, with their files and stacks. Private to the I/O analysis.
#pragma once

#include "trace/io_analysis.h"

#define IO_BLOCK_SIZE 1024

/** Gives volumes the letters of the partitions that their requests went to. Call it first. */
void io_infer_drive_letters(struct io *io);

/** The time for which a record was in flight, as far as is known. It is never empty. */
struct span io_record_extent(const struct analysis *analysis, const struct io_record *record);

/** Whether the filter takes a record. */
bool io_takes(const struct analysis *analysis, const struct io_record *record);

struct io_request io_request_of(struct analysis *analysis, struct io_facts *facts,
                                const struct io_record *record);

/** The length of what the filter leaves of a span. */
static inline int64_t io_clipped(const struct analysis *analysis, struct span span)
{
    const struct trace_filter *filter = analysis->filter;
    return span_length(span_overlap(span, (struct span){filter->from, filter->to}));
}

static inline struct span io_service_span(const struct io_request *request)
{
    return (struct span){request->span.to - request->service, request->span.to};
}

/** Fills `disks`, once the groups are in order. */
void io_measure_disks(struct analysis *analysis, struct io_facts *facts);
