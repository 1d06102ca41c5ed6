// The model of a trace: what readers fill and analyses read. It knows no file format.
#pragma once

#include "base/pool.h"
#include "stacks/profile.h"
#include "trace/facts.h"
#include "trace/gpu/calls.h"
#include "trace/gpu/memory.h"
#include "trace/gpu/packets.h"
#include "trace/gpu/presents.h"
#include "trace/images.h"
#include "trace/interrupts.h"
#include "trace/io.h"
#include "trace/methods.h"
#include "trace/samples.h"
#include "trace/switches.h"
#include "trace/tasks.h"
#include "trace/wakes.h"

struct trace {
    trace_data_set wanted; // Readers may skip the rest. At first it is all.
    struct trace_facts facts;
    struct pool text;       // As recorded, so not yet fit to show.
    VECTOR(uint32_t) notes; // The reader's sentences for the report, in `text` and fit to show.
    struct tasks tasks;
    struct gpu_devices gpu_devices;
    struct gpu_memory gpu_memory;
    struct gpu_packets gpu_packets;
    struct images images;
    struct interrupts interrupts;
    struct io io;
    struct methods methods;
    struct presents presents;
    struct samples samples;
    struct switches switches;
    struct wakes wakes;
    struct gpu_calls gpu_calls;
};

void trace_init(struct trace *trace);
void trace_deinit(struct trace *trace);

/** Fails if a scratch file did, or a table is past its limit. */
MUST_USE enum status trace_check(const struct trace *trace, struct error *err);

PRINTF_LIKE(2, 3) void trace_add_note(struct trace *trace, const char *format, ...);

/** Empty if it is not known. */
struct bytes trace_process_name(const struct trace *trace, const struct process *process);

/** Whether NGEN made an image of this name. If its module has no key, nothing can name its code. */
bool trace_name_is_precompiled(struct bytes name);

/** The module of `profile` that stands for an image, as far as that is known by now. */
uint32_t trace_image_module(const struct trace *trace, uint32_t number,
                            struct stack_profile *profile);

/** Told how far the work has come, on the thread that does it. */
struct trace_observer {
    void (*on_progress)(void *context, const char *stage, uint64_t done, uint64_t total);
    void *context;
};
