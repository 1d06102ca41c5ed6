// For what time the packet events can be believed, and what it means when they fall silent. No
// filter applies.
#pragma once

#include "trace/gpu/executions.h"

/** What went on after the last DMA packet, and so shows that the GPU was not idle. */
enum gpu_sign_of_life {
    GPU_NO_SIGN,
    GPU_QUEUE_PACKETS_GO_ON,
    GPU_PRESENTS_GO_ON,
};

struct gpu_silence {
    struct span recorded; // The time that the provider was on, on every processor that matters.
    struct span heard;    // The same, less a long silence of the DMA packets at either end.
    bool is_cut;          // `recorded` ends early, since the file does.
    enum gpu_sign_of_life sign;
    VECTOR(struct gpu_stall) hangs; // At most one for each node.
};

void gpu_silence_judge(struct gpu_silence *silence, struct gpu_executions *executions);
void gpu_silence_deinit(struct gpu_silence *silence);

bool gpu_silence_ends_in_hang(const struct gpu_silence *silence);
