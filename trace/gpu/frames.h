// The frames that programs and the compositor presented. A frame lasts from one present of a stream
// to the next, and is followed from that second present through the GPU to the display.
#pragma once

#include "trace/gpu/refresh.h"
#include "trace/waits.h"

/** How a frame reaches the display. */
enum present_path {
    PATH_UNKNOWN,
    PATH_FLIP,     // The display is pointed at its buffer.
    PATH_COPY,     // It is copied to the buffer that is on the display.
    PATH_COMPOSED, // It is handed to the compositor.
    PATH_COUNT,
};

/** A time that the trace does not show is GPU_NO_TIME. */
struct gpu_frame {
    int64_t previous; // The stream's present before this one.
    int64_t
        presented;    // When the runtime's Present was called, or else the kernel first told of it.
    int64_t returned; // From the runtime's Present.
    int64_t gpu_done; // When the GPU had finished its work.
    int64_t displayed;
    int64_t gpu_busy; // How long the GPU executed the process's work for it.
    uint32_t stream;
    uint32_t thread;          // That presented it.
    uint32_t packet;          // The queue packet that presented it, or 0.
    uint32_t display;         // That showed it, or 0.
    int32_t missed_vsyncs;    // -1 if that cannot be known.
    int8_t sync_interval;     // -1 if it is not known.
    uint8_t path;             // An enum present_path.
    uint8_t runtime;          // An enum present_runtime.
    bool is_pause;            // The program had nothing to show, so it was not a slow frame.
    bool is_busy_upper_bound; // The GPU scheduled some of its work itself.
    bool is_dropped;          // The compositor was given a newer one before it showed this.
};

/** What tells a stream from the others of its process. */
enum stream_key {
    STREAM_OF_PROCESS,
    STREAM_OF_SWAP_CHAIN,
    STREAM_OF_WINDOW,
    STREAM_OF_DISPLAY, // Its handle is the display's source.
};

/** The presents of one process to one place. */
struct frame_stream {
    uint32_t process;
    enum stream_key key;
    uint64_t handle;
    bool is_compositor;
    bool is_steady;  // It presents at a pace, and not only when it has something new.
    int64_t typical; // The median frame time of the whole trace; 0 with fewer than two presents.
};

/** A zeroed one is empty, and may be freed. */
struct gpu_frames {
    struct spill rows;                   // Those that the filter takes, in order of `presented`.
    VECTOR(struct frame_stream) streams; // Some may have no rows.
    struct refresh *refreshes;           // Of each of the trace's displays.
    bool is_complete;                    // If not, a long frame may be several.
};

/** Call it after gpu_executions_find(). */
MUST_USE enum status gpu_frames_run(struct gpu_frames *frames, struct analysis *analysis,
                                    struct waits *waits, struct error *err);
void gpu_frames_deinit(struct gpu_frames *frames);

static inline struct gpu_frame gpu_frame_at(struct gpu_frames *frames, uint64_t row)
{
    return *(const struct gpu_frame *)spill_read(&frames->rows, row);
}

/** Whether it has a frame time. A stream's first present has none, and nor has a pause. */
static inline bool gpu_frame_is_timed(const struct gpu_frame *frame)
{
    return frame->previous != GPU_NO_TIME && !frame->is_pause;
}

/** Only for a frame with a `previous`. It may begin before the filter's range. */
static inline struct span gpu_frame_span(const struct gpu_frame *frame)
{
    return (struct span){frame->previous, frame->presented};
}

enum frame_measure {
    FRAME_TIME,
    FRAME_IN_PRESENT,
    FRAME_GPU_BUSY,
    FRAME_GPU_LATENCY,
    FRAME_DISPLAY_LATENCY,
    FRAME_MEASURE_COUNT,
};

/** A length of time, or GPU_NO_TIME. Work that was done before the present has no latency. */
int64_t gpu_frame_measure(const struct gpu_frame *frame, enum frame_measure measure);
