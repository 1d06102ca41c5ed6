// Completes a recording from the files on this machine. It may have been made elsewhere or long
// ago, so each file is used only on evidence that it describes what ran.
#pragma once

#include "trace/perf/decoder.h"

struct perf_machine {
    struct perf_decoder *decoder;
    int64_t started_at; // The wall-clock time of the first record, or somewhat later.
    uint32_t owner;     // Of the recording.
    bool is_other_host;
};

struct perf_machine perf_machine_of(struct perf_decoder *decoder, const struct trace_file *file);

/** Gives each image of a process its build id, and its addresses or else its placement. */
void perf_identify_binaries(const struct perf_machine *machine);

/** The same for the kernel and its modules, unless a list of their symbols can name them. */
void perf_name_kernel(const struct perf_machine *machine);

/** Reads perf-PID.map for each process that had code outside any file. */
void perf_read_jit_maps(const struct perf_machine *machine, const char *recording);

static inline int64_t perf_nanoseconds(struct timespec time)
{
    return (int64_t)MIN(MAX(time.tv_sec, 0), UINT32_MAX) * 1000000000 + time.tv_nsec;
}
