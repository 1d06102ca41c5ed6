#include "trace/gpu/frames.h"

#include "base/deadline.h"
#include "base/durations.h"
#include "base/search.h"
#include "trace/gpu/executions.h"
#include "trace/gpu/pauses.h"
#include "trace/gpu/present_chains.h"

// About 100 KiB pages, 6 MiB in all.
#define PAGE_SHIFT 10
#define PAGES 64

#define MOST_STREAMS 16384
#define SLOWEST_STEADY_FRAME (100 * MILLISECOND)
#define LONGEST_COMPOSITION (250 * MILLISECOND) // A later flip is not for the frame.
#define FLIP_LEAD MILLISECOND // A flip that is presented closer to a vsync is not due at it.

struct composition {
    int64_t presented, displayed;
    uint32_t display;
};

struct stream_state {
    struct gpu_frame last;
    uint64_t last_row;         // One more than its row among the frames; 0 if it is left out.
    uint64_t last_composition; // One more than the row of the one that showed it.
    bool has_last;
    struct durations lengths;
};

struct builder {
    struct gpu_frames *frames;
    struct analysis *analysis;
    struct waits *waits;
    struct spill chains;
    struct spill compositions; // The compositor's flips, if it has only one display.
    struct map place_of_handle, stream_of_place;
    VECTOR(struct stream_state) states;
    bool has_too_many_streams;
};

static struct frame_stream stream_of(const struct trace *trace, const struct present_chain *chain)
{
    struct frame_stream stream = {.process =
                                      trace->tasks.threads.items[chain->frame.thread].process};
    if (chain->swap_chain != 0) {
        stream.key = STREAM_OF_SWAP_CHAIN;
        stream.handle = chain->swap_chain;
    } else if (present_chain_has(chain, STEP_FLIP)) {
        stream.key = STREAM_OF_DISPLAY;
        stream.handle = chain->source;
    } else if (chain->window != 0) {
        stream.key = STREAM_OF_WINDOW;
        stream.handle = chain->window;
    }
    return stream;
}

// Returns false if it is new and there are too many.
static bool find_stream(struct builder *builder, struct frame_stream stream, uint32_t *number)
{
    struct map *handles = &builder->place_of_handle;
    uint32_t count = (uint32_t)builder->states.count;
    uint32_t handle = count < MOST_STREAMS
                          ? map_get_or_put(handles, stream.handle, (uint32_t)handles->count + 1)
                          : map_get(handles, stream.handle);
    uint64_t place = map_pair(stream.process, handle << 2 | stream.key);
    uint32_t found = map_get(&builder->stream_of_place, place);
    if (found == 0 && count == MOST_STREAMS)
        return false;
    if (found == 0) {
        VECTOR_PUSH(&builder->frames->streams, stream);
        VECTOR_PAD_TO(&builder->states, count + 1);
        found = map_get_or_put(&builder->stream_of_place, place, count + 1);
    }
    *number = found - 1;
    return true;
}

static void sort_into_streams(struct builder *builder)
{
    for (uint64_t row = 0; row < builder->chains.count; row++) {
        struct present_chain *chain = spill_change(&builder->chains, row);
        struct gpu_frame *frame = &chain->frame;
        if (chain->flags & STEP_FAILED)
            continue;
        if (!find_stream(builder, stream_of(builder->analysis->trace, chain), &frame->stream)) {
            builder->has_too_many_streams = true;
            chain->flags |= STEP_FAILED;
            continue;
        }
        struct stream_state *state = &builder->states.items[frame->stream];
        if (state->has_last) {
            frame->previous = state->last.presented;
            durations_add(&state->lengths, frame->presented - frame->previous);
        }
        state->last = *frame;
        state->has_last = true;
    }
    for (size_t i = 0; i < builder->states.count; i++) {
        struct durations *lengths = &builder->states.items[i].lengths;
        struct frame_stream *stream = &builder->frames->streams.items[i];
        durations_sort(lengths);
        stream->typical = durations_percentile(lengths, 50);
        stream->is_steady = stream->typical <= SLOWEST_STEADY_FRAME &&
                            durations_percentile(lengths, 80) <= 2 * stream->typical;
        durations_deinit(lengths);
    }
}

// Without names, it is the one process that flips while others hand their frames over.
static uint32_t infer_compositor(const struct builder *builder)
{
    const struct trace *trace = builder->analysis->trace;
    uint32_t flipper = UNKNOWN_PROCESS;
    bool is_needed = false;
    for (size_t i = 0; i < builder->states.count; i++) {
        const struct gpu_frame *last = &builder->states.items[i].last;
        uint32_t process = builder->frames->streams.items[i].process;
        is_needed |= last->path == PATH_COMPOSED;
        if (last->path != PATH_FLIP || process == flipper)
            continue;
        if (flipper != UNKNOWN_PROCESS)
            return UNKNOWN_PROCESS;
        flipper = process;
    }
    bool is_named = trace_process_name(trace, &trace->tasks.processes.items[flipper]).size > 0;
    return is_needed && !is_named ? flipper : UNKNOWN_PROCESS;
}

// No event says which display a window is on, so with several its frames cannot be followed.
static void list_compositions(struct builder *builder)
{
    uint32_t inferred = infer_compositor(builder);
    size_t compositor_streams = 0;
    VECTOR_FOR (stream, &builder->frames->streams) {
        stream->is_compositor = gpu_is_compositor(builder->analysis->trace, stream->process) ||
                                (inferred != UNKNOWN_PROCESS && stream->process == inferred);
        compositor_streams += stream->is_compositor;
    }
    if (compositor_streams == 0 || builder->analysis->trace->presents.displays.count != 2)
        return;
    for (uint64_t row = 0; row < builder->chains.count; row++) {
        const struct present_chain *chain = spill_read(&builder->chains, row);
        const struct gpu_frame *frame = &chain->frame;
        if (!(chain->flags & STEP_FAILED) && frame->path == PATH_FLIP &&
            builder->frames->streams.items[frame->stream].is_compositor)
            *(struct composition *)spill_append(&builder->compositions) =
                (struct composition){frame->presented, frame->displayed, frame->display};
    }
}

static struct composition composition_at(struct builder *builder, uint64_t row)
{
    return *(const struct composition *)spill_read(&builder->compositions, row);
}

// The compositor's next flip shows the newest frame that it has been given of each stream.
static void compose(struct builder *builder, int64_t handed_over, struct stream_state *state,
                    struct gpu_frame *frame)
{
    uint64_t count = builder->compositions.count;
    uint64_t row = SEARCH_FIRST(i, count, composition_at(builder, i).presented > handed_over);
    if (row == count || composition_at(builder, row).presented - handed_over > LONGEST_COMPOSITION)
        return;
    frame->displayed = composition_at(builder, row).displayed;
    frame->display = composition_at(builder, row).display;
    if (state->last_composition == row + 1 && state->last_row != 0) {
        struct gpu_frame *replaced = spill_change(&builder->frames->rows, state->last_row - 1);
        replaced->displayed = GPU_NO_TIME;
        replaced->display = 0;
        replaced->is_dropped = true;
    }
    state->last_composition = row + 1;
}

// A flip is due at the first vsync after its present, or at its stream's usual pace if it was
// presented late; but never before its sync interval has passed since the flip before.
static int32_t count_missed(const struct builder *builder, const struct present_chain *chain,
                            const struct gpu_frame *before, const struct gpu_frame *frame)
{
    const struct refresh *refresh = &builder->frames->refreshes[frame->display];
    int64_t period = refresh->period;
    if (!present_chain_has(chain, STEP_SHOW) || frame->sync_interval == 0 || period == 0 ||
        before->displayed == GPU_NO_TIME || before->display != frame->display)
        return -1;
    const struct frame_stream *stream = &builder->frames->streams.items[frame->stream];
    int64_t pace = MAX((stream->typical + period / 2) / period, 1);
    int64_t interval = frame->sync_interval > 0 ? frame->sync_interval
                       : stream->is_compositor  ? 1
                                                : pace;
    int64_t due = frame->presented + FLIP_LEAD;
    if (!frame->is_pause && !stream->is_compositor && stream->is_steady)
        due = MIN(due, before->displayed + pace * period - period / 2);
    due = MAX(due, before->displayed + interval * period - period / 2);
    return refresh_count_missed(refresh, due, frame->displayed);
}

static void add_frame(struct builder *builder, const struct present_chain *chain)
{
    const struct analysis *analysis = builder->analysis;
    struct gpu_frame frame = chain->frame;
    struct stream_state *state = &builder->states.items[frame.stream];
    // Until the kernel's present has finished, a token may yet redirect a copy.
    if (frame.path == PATH_COPY && (present_chain_has(chain, STEP_FINISH) ||
                                    analysis->trace->presents.counts[STEP_FINISH] == 0))
        frame.displayed = frame.gpu_done;
    if (frame.path == PATH_COMPOSED && chain->handed_over != GPU_NO_TIME)
        compose(builder, chain->handed_over, state, &frame);
    else
        state->last_composition = 0;
    if (frame.previous != GPU_NO_TIME) {
        frame.is_pause = pause_lies_between(&builder->frames->streams.items[frame.stream],
                                            &state->last, &frame, analysis->trace, builder->waits);
        // After a flip that was lost, the next would seem late.
        if (builder->frames->is_complete)
            frame.missed_vsyncs = count_missed(builder, chain, &state->last, &frame);
    }
    state->last = frame;
    state->last_row = 0;
    if (analysis->takes_thread[frame.thread] &&
        trace_filter_takes_time(analysis->filter, frame.presented)) {
        *(struct gpu_frame *)spill_append(&builder->frames->rows) = frame;
        state->last_row = builder->frames->rows.count;
    }
}

static void builder_deinit(struct builder *builder)
{
    spill_deinit(&builder->chains);
    spill_deinit(&builder->compositions);
    map_deinit(&builder->place_of_handle);
    map_deinit(&builder->stream_of_place);
    VECTOR_FREE(&builder->states);
}

enum status gpu_frames_run(struct gpu_frames *frames, struct analysis *analysis,
                           struct waits *waits, struct error *err)
{
    SCOPED(builder_deinit) struct builder builder = {frames, analysis, .waits = waits};
    spill_init(&frames->rows, sizeof(struct gpu_frame), PAGE_SHIFT, PAGES);
    spill_init(&builder.chains, sizeof(struct present_chain), PAGE_SHIFT, PAGES);
    spill_init(&builder.compositions, sizeof(struct composition), PAGE_SHIFT + 2, PAGES);
    const struct trace_facts *facts = &analysis->trace->facts;
    frames->is_complete =
        !trace_has_losses(facts) && !(facts->unknown.data & DATA_BIT(DATA_FRAMES));
    frames->refreshes = refresh_measure(analysis);
    present_chains_join(analysis->trace, &builder.chains);
    sort_into_streams(&builder);
    TRY(spill_check(&builder.chains, err));
    list_compositions(&builder);
    for (uint64_t row = 0; row < builder.chains.count; row++) {
        struct present_chain chain =
            *(const struct present_chain *)spill_read(&builder.chains, row);
        if (!(chain.flags & STEP_FAILED))
            add_frame(&builder, &chain);
    }
    if (builder.has_too_many_streams)
        trace_add_note(analysis->trace,
                       "Only the frames of the first %d windows and swap chains are counted.",
                       MOST_STREAMS);
    TRY(spill_check(&builder.chains, err));
    TRY(spill_check(&builder.compositions, err));
    return spill_check(&frames->rows, err);
}

void gpu_frames_deinit(struct gpu_frames *frames)
{
    if (!frames->refreshes)
        return;
    spill_deinit(&frames->rows);
    VECTOR_FREE(&frames->streams);
    free(frames->refreshes);
}

static int64_t since_present(const struct gpu_frame *frame, int64_t time)
{
    return time == GPU_NO_TIME ? GPU_NO_TIME : MAX(time - frame->presented, 0);
}

int64_t gpu_frame_measure(const struct gpu_frame *frame, enum frame_measure measure)
{
    switch (measure) {
    case FRAME_TIME:
        return gpu_frame_is_timed(frame) ? span_length(gpu_frame_span(frame)) : GPU_NO_TIME;

    case FRAME_IN_PRESENT:
        return since_present(frame, frame->returned);

    case FRAME_GPU_BUSY:
        return frame->gpu_busy;

    case FRAME_GPU_LATENCY:
        return since_present(frame, frame->gpu_done);

    default:
        return since_present(frame, frame->displayed);
    }
}
