// Tells a time in which a program had nothing to show from a frame that was slow.
#pragma once

#include "trace/gpu/frames.h"

/** Whether the time from `before` to `frame`, the next of its stream, was a pause. */
bool pause_lies_between(const struct frame_stream *stream, const struct gpu_frame *before,
                        const struct gpu_frame *frame, const struct trace *trace,
                        struct waits *waits);
