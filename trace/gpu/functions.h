// What the function numbers of the graphics kernel's profiler events stand for.
#pragma once

#include "base/macros.h"

enum gpu_layer {
    GPU_LAYER_UNKNOWN, // The number is not in the table.
    GPU_LAYER_KERNEL,
    GPU_LAYER_DRIVER,
    GPU_LAYER_COUNT,
};

enum gpu_role {
    GPU_ROLE_OTHER,
    GPU_ROLE_LOCK,      // Maps a resource, once the GPU has done with it.
    GPU_ROLE_SYNC_WAIT, // Waits for a fence, which is also how a thread waits for a query.
    GPU_ROLE_IDLE_WAIT,
    GPU_ROLE_VBLANK_WAIT,
    GPU_ROLE_PRESENT,   // It blocks while too many frames are queued.
    GPU_ROLE_INTERRUPT, // It runs only in a DPC or an ISR.
    GPU_ROLE_TIMED,     // A DPC may call it, with no other call around it.
};

struct gpu_function_name {
    char text[72];
};

/** Such as "DxgkPresent", or "function 2999" if it is not known. */
struct gpu_function_name gpu_function_name(uint32_t function);

enum gpu_layer gpu_function_layer(uint32_t function);
enum gpu_role gpu_function_role(uint32_t function);

/** Whether programs or GDI call it, which no DPC does. */
static inline bool gpu_function_is_entry(uint32_t function)
{
    return function >= 2000 && function < 4000;
}

static inline bool gpu_role_waits_for_gpu(enum gpu_role role)
{
    return role == GPU_ROLE_LOCK || role == GPU_ROLE_SYNC_WAIT || role == GPU_ROLE_IDLE_WAIT;
}
