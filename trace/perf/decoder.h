// Turns a perf.data's records, in time order, into the trace model.
#pragma once

#include "index/placement.h"
#include "trace/perf/header.h"
#include "trace/perf/order.h"
#include "trace/trace.h"

#define PERF_KERNEL_NAME "[kernel.kallsyms]"

/** Which file a path stood for. Fields that were not recorded are 0. */
struct perf_inode {
    uint64_t device, number, generation;
};

/** A record of mapped code. Images refer to it by its place. */
struct perf_mapping {
    uint64_t start;
    struct file_range range;
    int64_t time;
    uint32_t path;     // In the header's paths.
    uint32_t build_id; // In the trace's text, if the record has one.
    struct perf_inode inode;
    bool is_kernel;
};

struct perf_process {
    int64_t began_at, ended_at; // Since the first record.
    bool began, ended;
    bool has_mappings, has_anonymous_code, has_vdso;
    uint32_t replaced;    // The program that called execve, until this one is known to run.
    uint64_t exec_caller; // The user address of the samples since then, or 0.
};

/** The samples of a thread whose user half the kernel will write later. */
struct perf_deferral {
    uint64_t cookie;
    int64_t since;
};

/** Zero it, and set the first two. */
struct perf_decoder {
    struct trace *trace;
    struct perf_header *header;

    uint64_t first_time; // On perf's clock, which counts from the boot unless it was told not to.
    int64_t now;         // Since then.
    VECTOR(struct perf_mapping) mappings;
    VECTOR(struct perf_process) processes; // Numbered as the trace's, and padded as needed.
    VECTOR(struct perf_deferral) deferrals;
    struct map kernel_addresses; // At which samples were taken.
    uint32_t kernel_mapping;     // One more than its place.
    const char *kernel_anchor;   // The symbol at its start; NULL if that was hidden.

    uint64_t lost_records, lost_samples, guest_samples, first_period;
    size_t deepest_chain;
    bool has_kernel_samples, has_switches;
    struct buffer chain;
};

void perf_decoder_deinit(struct perf_decoder *decoder);

/** Whether perf_decode() has a use for this kind of record. */
bool perf_decodes(uint32_t type);

/** `context` is the decoder. */
void perf_decode(void *context, const struct perf_timed_record *timed);

/** "dwarf" or "lbr" if user stacks were recorded in a way that only perf can unwind, else NULL. */
const char *perf_foreign_unwinding(const struct perf_event *event);

/** For decoder.c. Each returns false if the record is damaged. */
bool perf_decode_sample(struct perf_decoder *decoder, const struct perf_timed_record *timed);
bool perf_decode_deferred(struct perf_decoder *decoder, const struct perf_timed_record *timed);

static inline struct perf_process *perf_process_at(struct perf_decoder *decoder, uint32_t number)
{
    VECTOR_PAD_TO(&decoder->processes, (size_t)number + 1);
    return &decoder->processes.items[number];
}
