// What the trace says of presents and displays, step by step and in time order. Several steps tell
// of one present; present_chains.h joins them.
#pragma once

#include "base/map.h"
#include "base/spill.h"
#include "base/vector.h"

enum present_runtime {
    RUNTIME_NONE, // Only the graphics kernel told of it.
    RUNTIME_DXGI,
    RUNTIME_D3D9,
};

enum present_step_type {
    // These are logged by the thread that does them.
    STEP_CALL,   // Of the runtime's Present. `handle` is the swap chain.
    STEP_RETURN, // From it.
    STEP_BLIT,   // `handle` is the window.
    STEP_FLIP,   // `handle` is the display's source.
    STEP_TOKEN,  // `handle` stands for the frame on its way to the compositor.
    STEP_FINISH, // Of the kernel's present. `handle` is the window.

    STEP_HAND_OVER, // The compositor is given the token `handle`.
    STEP_PROGRAM,   // The driver is given the flip whose queue packet has the sequence `handle`.
    STEP_SHOW,      // That flip is on the display.
    STEP_VSYNC,     // `handle` is its number.
    STEP_TYPE_COUNT,
};

enum present_step_flag {
    STEP_FAILED = 1,      // A return or finish that presented nothing.
    STEP_REDIRECTED = 2,  // A blit that goes to the compositor.
    STEP_IN_PACKET = 4,   // A flip that its packet performs, so it is never programmed.
    STEP_IMMEDIATE = 8,   // A flip that is programmed to wait for no vsync.
    STEP_ONLY_JOINS = 16, // A token that may be of something other than a frame.
};

struct present_step {
    int64_t time;
    uint64_t handle;
    union {
        uint32_t thread;
        uint32_t display; // From STEP_PROGRAM on.
    };
    uint8_t type, flags;
    uint8_t runtime;
    int8_t sync_interval; // Of a call or flip; -1 if it does not say.
};

struct display {
    uint32_t adapter, source;
};

struct newest_step {
    int64_t time;
    uint16_t file;
    bool exists;
};

struct presents {
    struct spill steps;
    uint64_t counts[STEP_TYPE_COUNT];
    VECTOR(struct display) displays; // Display 0 is not used.
    struct map display_of_place;
    VECTOR(struct newest_step) newest_of_cpu;
};

void presents_init(struct presents *presents);
void presents_deinit(struct presents *presents);

/** Adds a step, unless another of the trace's files has given it. */
void presents_add(struct presents *presents, struct present_step step, uint16_t cpu, uint16_t file);

#define MOST_DISPLAYS 256

/** Its number. It is added if it is new, or is 0 if there are too many. */
uint32_t presents_display(struct presents *presents, uint32_t adapter, uint32_t source);

static inline struct present_step presents_step(struct presents *presents, uint64_t row)
{
    return *(const struct present_step *)spill_read(&presents->steps, row);
}
