// Runs a program that shares nothing with its parent by accident: no descriptors, working folder,
// terminal or signal settings, and of the environment only what tunes or instruments it.
#pragma once

#include "base/buffer.h"
#include "base/deadline.h"

/** The descriptor under which the program finds `passed_fd`. */
#define PROCESS_PASSED_FD 3

struct process_spec {
    const char *program; // An absolute path.
    const char *const *arguments;
    const char *setting; // One more "NAME=value" for its environment, or NULL.
    int passed_fd;       // Or -1.
    bool shares_stderr;
    int64_t stall_time; // If set, how long it and its children may neither compute nor read.
};

/**
 * Runs the program to its end and gathers the first few KiB of its standard output.
 *
 * At the deadline it is killed, with STATUS_TIMED_OUT; on a stall, with STATUS_SYSTEM. No zombie is
 * left either way.
 */
MUST_USE enum status process_run(const struct process_spec *spec, struct deadline deadline,
                                 struct error *err, struct buffer *output, int *wait_status);
