// Runs worker processes within their limits. Any thread may call.
#pragma once

#include "base/error.h"
#include "index/identity.h"
#include "index/outcome.h"

#include <limits.h>

struct worker_limits {
    uint64_t count;
    int64_t time;
    uint64_t memory;       // Past this, one worker fails.
    uint64_t total_memory; // Workers wait while those running are expected to need this much.
};

struct worker_input {
    const char *path, *member; // The member is empty unless the path is a zip archive.
    const struct debug_id *id;
    uint64_t size;
    uint64_t size_limit; // Of the unpacked file. If 0, that of workers_create() applies.
};

/** What a worker found a file to be. */
struct worker_identity {
    struct debug_id id;
    char name[NAME_MAX + 1]; // As its contents or its cabinet say; or empty.
};

struct workers;

/** Lives as long as the process. Workers unpack archives in `scratch`. */
struct workers *workers_create(const struct worker_limits *limits, uint64_t file_size_limit,
                               const char *scratch);

/** Waits for memory, then for a worker to write the input's index to `fd`. */
enum symbol_status workers_run(struct workers *workers, const struct worker_input *input, int fd,
                               struct error *reason);

/** The same for a file of any identity, which is also unpacked into the empty file `copy`. */
enum symbol_status workers_take_in(struct workers *workers, const struct worker_input *input,
                                   int fd, const char *copy, struct error *reason,
                                   struct worker_identity *identity);
