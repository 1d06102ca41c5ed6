// The rules that turn accounts into causes.
#pragma once

#include "trace/gpu/hitches.h"

/** How many frames the GPU may be behind the presents. */
#define MOST_FRAMES_QUEUED 4

/** Of the frames around a slow one. */
struct hitch_setting {
    const struct gpu_frame *usual[4]; // The nearest of usual length, up to a NULL or the end.
    int64_t extra_gpu_work;           // Beyond the usual, in those that the GPU may have been on.
};

/** Fills in the verdict of a hitch that has its span, owner and usual frame time. */
void verdict_on_hitch(struct accountant *accountant, const struct hitch_setting *setting,
                      struct hitch *hitch);

/** Fills in one that has its span and owner. Its cause is unknown if the program had time to spare.
 */
void verdict_on_stretch(struct accountant *accountant, int64_t usual, struct verdict *verdict);
