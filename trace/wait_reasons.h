// Why a thread waits, as Windows' KWAIT_REASON says.
#pragma once

#include "base/macros.h"

// Two more, for times off the processor that have no reason of Windows'.
#define REASON_NOT_RECORDED 254 // It began before the trace.
#define REASON_PREEMPTED 255    // The thread stayed ready.
#define REASON_COUNT 256

enum wait_nature {
    NATURE_UNCLEAR, // On an object that may be a lock, a reply or a queue of work.
    NATURE_REST,    // Asleep, suspended or waiting for work.
    NATURE_LOCK,
    NATURE_SERVICE, // For memory, or another process's reply.
};

enum wait_nature wait_reason_nature(uint8_t reason);

/** Whether only locks and condition variables wait for this reason, and never events. */
bool wait_reason_suits_lock(uint8_t reason);

struct reason_name {
    char text[32];
};

/** "UserRequest", or "reason 77" for one that has no name. */
struct reason_name wait_reason_name(uint8_t reason);
