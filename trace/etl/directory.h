// Finds the buffers of a trace, and puts them in the order in which a merge by time needs them.
//
// A file is a run of buffers, each holding events of one processor. They are written as they fill,
// so file order can be far from time order, and a circular log wraps around.
#pragma once

#include "base/vector.h"
#include "trace/etl/log.h"
#include "trace/facts.h"

/** Windows allows 16 MiB. */
#define ETL_LARGEST_BUFFER (32 * MIB)

struct etl_buffer {
    uint64_t offset;
    int64_t first_time;
    uint32_t stored_size, used_size; // In the file, and once expanded. Both count the header.
    uint16_t log, cpu;
    bool compressed;
};

typedef VECTOR(struct etl_buffer) etl_directory;

/** Lists every sound buffer by the time of its first event, and counts the others in `facts`. */
MUST_USE enum status etl_directory_read(const struct etl_log *logs, size_t log_count,
                                        struct trace_facts *facts, struct error *err,
                                        etl_directory *directory);
