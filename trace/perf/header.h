// What a perf.data says outside its stream of the kernel's records. A file has it in a header and
// in sections after the data; what was written to a pipe has it in records of perf's own.
#pragma once

#include "base/pool.h"
#include "index/identity.h"
#include "trace/input.h"
#include "trace/perf/events.h"

enum perf_own_record {
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_PADDED = 83,
};

#define PERF_BUILD_ID_SIZE 20

struct perf_listed_build {
    struct debug_id id; // Of no kind if the path is not listed.
    bool is_ambiguous;  // The path is listed with several ids.
};

/** A zeroed header is empty. */
struct perf_header {
    uint64_t data_start, data_end; // As far as the file goes.
    bool is_unfinished, is_cut;
    struct perf_events events;
    const char *host, *release; // NULL if not known.
    uint32_t cpus;

    struct pool paths;
    VECTOR(struct perf_listed_build) builds; // By path.
    struct arena arena;
};

void perf_header_deinit(struct perf_header *header);

MUST_USE enum status perf_header_read(const struct trace_file *file, struct error *err,
                                      struct perf_header *header);

/** Takes one of perf's own records. Returns false if it is damaged. */
MUST_USE bool perf_header_add(struct perf_header *header, const struct perf_record *record);

/** `path` is an id in `paths`. */
struct perf_listed_build perf_header_build(const struct perf_header *header, uint32_t path);
