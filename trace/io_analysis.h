// Sums up disk requests, file operations and hard faults, and finds those of a given time.
//
// A request's elapsed time runs from its start to its end. A disk request's service time is the
// part of that after the disk's previous completion; for the rest it was queued behind others.
#pragma once

#include "trace/analysis.h"

#define IO_SLOWEST_COUNT 20

struct io_request {
    struct span span; // Not clipped. An open request's runs to the end of the trace.
    int64_t service;
    uint32_t thread; // 0 if it is not known.
    uint32_t process;
    uint32_t file;  // For io_file_name(); 0 if it is not known.
    uint32_t stack; // 0 if there is none. Keep it if it will be shown.
    uint32_t bytes, disk;
    uint8_t operation, priority, state;
    bool failed;
    bool is_relayed; // Another thread passed it on, so the recorded stack was not the issuer's.
};

typedef VECTOR(struct io_request) io_requests;

/** Requests that overlap the range count whole, but their times are clipped to it. */
struct io_totals {
    uint64_t bytes[IO_WRITE + 1];
    int64_t elapsed, service, longest;
    uint32_t counts[IO_FLUSH + 1];
    uint32_t requests; // With the unfinished ones, except on a disk.
    uint32_t finished, unfinished, failed;
    uint8_t priorities; // A bit for each.
};

enum io_grouping {
    IO_BY_PROCESS,
    IO_BY_FILE,  // And process.
    IO_BY_STACK, // And operation. Only requests that have a stack are here.
    IO_BY_OPERATION,
    IO_BY_PRIORITY, // These two are only for IO_DISK.
    IO_BY_DISK,
    IO_GROUPING_COUNT,
};

/** A stretch in which a disk had a request nearly all the time. */
struct io_stretch {
    struct span span;
    int64_t busy;
};

struct io_group {
    uint32_t process; // If it is grouped by file or stack.
    uint32_t key;     // Its process, file, stack, operation, priority or disk.
    uint8_t operation;
    struct io_totals totals;
};

typedef VECTOR(struct io_group) io_groups;

struct io_layer_facts {
    bool is_recorded;
    struct io_totals totals;
    io_groups groups[IO_GROUPING_COUNT]; // Each with the most time first.
    io_requests slowest;                 // Slowest first.
    VECTOR(struct span) blocks;          // What each block of records covers.
};

struct disk_use {
    int64_t busy;              // The time in which it had a request.
    struct io_stretch longest; // With these two, which had the most service time in it.
    uint32_t process, file;
};

/** A zeroed one is empty. */
struct io_facts {
    struct io_layer_facts layers[IO_LAYER_COUNT];
    VECTOR(struct disk_use) disks; // In the order of the groups IO_BY_DISK.
    stack_weights weights;         // Of the disk view, in microseconds of service time.

    struct pool folded_names;      // In lower case. A file's number is its id here.
    VECTOR(char *) names;          // Of each file, as first spelled.
    VECTOR(uint32_t) file_of_path; // For each recorded path, once it is needed.
};

/** Fills either the weights alone or all the rest, or both. */
void io_analysis_run(struct analysis *analysis, bool with_tables, bool with_view,
                     struct io_facts *facts);
void io_facts_deinit(struct io_facts *facts);

/**
 * Appends the requests that the filter takes and that were in flight at some time in `span`, in the
 * order of their first events. For one moment, pass {time, time + 1}. It needs the tables, and
 * reads only the blocks of records that reach into the span.
 */
void io_find(struct analysis *analysis, struct io_facts *facts, enum io_layer layer,
             struct span span, io_requests *found);

/** With its drive letter if that is known; NULL for file 0. It is not yet fit to show. */
static inline const char *io_file_name(const struct io_facts *facts, uint32_t file)
{
    return file ? facts->names.items[file] : NULL;
}

/** "read", "set information" and so on. */
const char *io_operation_name(enum io_operation operation);

/** "very low" to "critical"; NULL if it is not known. */
const char *io_priority_name(enum io_priority priority);
