// Disk requests, file operations and hard faults. Feed the events in time order.
//
// A request's start and end are two events, which share the address of its packet (IRP). Packets
// are reused at once, and either event may be missing.
#pragma once

#include "trace/coverage.h"
#include "trace/file_names.h"
#include "trace/samples.h"

#define MOST_IO_RECORDS INT32_MAX

enum io_layer {
    IO_DISK,   // What reached a disk.
    IO_FILES,  // What programs asked of a file system, which its cache may have answered.
    IO_FAULTS, // Threads that stood still until a page had been read.
    IO_LAYER_COUNT,
};

enum io_operation {
    IO_READ,
    IO_WRITE,
    IO_FLUSH,
    IO_CREATE,
    IO_QUERY,
    IO_SET_INFORMATION,
    IO_DELETE,
    IO_RENAME,
    IO_LIST_DIRECTORY,
    IO_CLEANUP,
    IO_CLOSE,
    IO_OPERATION_COUNT,
};

/** Numbered as in a packet's flags. */
enum io_priority {
    IO_PRIORITY_UNKNOWN,
    IO_PRIORITY_VERY_LOW,
    IO_PRIORITY_LOW,
    IO_PRIORITY_NORMAL,
    IO_PRIORITY_HIGH,
    IO_PRIORITY_CRITICAL,
    IO_PRIORITY_COUNT,
};

enum io_state {
    IO_FINISHED,
    IO_OPEN,     // It had not ended when the trace did, as far as the trace tells.
    IO_END_LOST, // Its packet was used again, so it ended at some unknown time.
};

struct io_record {
    struct span span; // It has no length unless the request finished.
    int64_t service;  // The last part of the span, after the disk's previous completion.
    uint64_t offset;  // On the disk.
    uint32_t bytes;
    uint32_t thread;  // For which it was made; 0 if that is not known.
    uint32_t starter; // In which its start was logged, and whose stack the ticket stands for.
    stack_ticket ticket;
    uint32_t slot, opened_as; // Of `file_names`: a slot, and a path in case that stays empty.
    uint32_t disk;
    uint8_t operation, priority, state;
    bool failed;
};

struct io_table {
    struct spill records; // In the order of their first events.
    struct map open;      // From a packet to one more than the number of its record.
};

struct io {
    struct io_table tables[IO_LAYER_COUNT];
    struct spill completions; // The uint32_t numbers of disk records, in the order they ended.
    struct map place_of_disk; // One more than its place in `last_completions`.
    VECTOR(int64_t) last_completions;
    struct file_names names;
};

void io_init(struct io *io);
void io_deinit(struct io *io);

/** Fails if a scratch file did, or past MOST_IO_RECORDS. */
MUST_USE enum status io_check(const struct io *io, struct error *err);

/** Adds a record, which claims the stack that its starter may log with this `time`. */
void io_add(struct io_table *table, struct samples *samples, int64_t time, struct io_record record);

/** The same for a request that starts at `time`, and stays open until its packet is closed. */
void io_start(struct io_table *table, struct samples *samples, int64_t time, uint64_t packet,
              struct io_record record);

/** The request that held a packet, or NULL. Its end is lost unless the caller fills that in. */
struct io_record *io_close(struct io_table *table, uint64_t packet);

/** Joins all that a disk's completion tells to the start of the same request, if there is one. */
void io_complete_on_disk(struct io *io, uint64_t packet, struct io_record completion);
