#include "trace/gpu/silence.h"

#include "base/search.h"

// A silence at one end is odd if it lasts this share of the recording, this time, and far longer
// than the usual time between DMA events.
#define ODD_SHARE 4
#define ODD_TIME (500 * MILLISECOND)
#define ODD_GAPS 50

// A far shorter one is, if work went on in it.
#define TELLING_TIME (100 * MILLISECOND)
#define TELLING_COUNT 8

// A program goes on for a few frames after the GPU has hung.
#define RUN_ON_TIME SECOND
#define MOST_STALLS_JUDGED 256

// Events that span less may be one burst of work, and a share of that would be a false 100%.
#define SHORTEST_OWN_RANGE SECOND

// A processor that logs less than this share of the packet events is not waited for.
#define LOGGER_SHARE 100

// Closing rundowns come long after the kernel's other events, so with those the trace's length is
// no measure. Packets alone are none either: an idle GPU logs nothing.
static struct span time_recorded(const struct trace_facts *facts)
{
    struct coverage all = {0};
    for (enum trace_data data = 0; data < TRACE_DATA_COUNT; data++) {
        if (data != DATA_METHODS)
            coverage_add(&all, facts->coverage[data]);
    }
    bool is_steady =
        facts->coverage[DATA_SAMPLES].events > 1 || facts->coverage[DATA_SWITCHES].events > 1;
    return span_overlap(is_steady ? all.span : (struct span){0, facts->duration},
                        (struct span){facts->complete_from, INT64_MAX});
}

// Each processor fills its own buffers, so in a file that is cut short they end at different times.
static int64_t end_of_first_logger(const struct trace *trace)
{
    int64_t end = INT64_MAX;
    VECTOR_FOR (logger, &trace->gpu_packets.loggers) {
        if (logger->events * LOGGER_SHARE >= trace->facts.coverage[DATA_GPU].events)
            end = MIN(end, logger->last);
    }
    return end;
}

static uint32_t node_of(const struct trace *trace, uint32_t context)
{
    return trace->gpu_devices.contexts.items[context].node;
}

/** What was queued in a span. Counting stops once there is enough to tell. */
struct activity {
    unsigned presents, finished, for_node;
};

// A program goes on calling Present on a GPU that has hung, so only what succeeds counts.
static unsigned present_steps_in(struct presents *presents, struct span span)
{
    uint64_t count = presents->steps.count;
    unsigned seen = 0;
    for (uint64_t row = SEARCH_FIRST(i, count, presents_step(presents, i).time > span.from);
         row < count && seen < TELLING_COUNT; row++) {
        struct present_step step = presents_step(presents, row);
        if (step.time >= span.to)
            break;
        seen += (step.type == STEP_RETURN || step.type == STEP_FINISH || step.type == STEP_BLIT ||
                 step.type == STEP_FLIP) &&
                !(step.flags & STEP_FAILED);
    }
    return seen;
}

static struct activity activity_in(struct gpu_executions *executions, struct span span,
                                   uint32_t node)
{
    struct trace *trace = executions->trace;
    struct activity seen = {.presents = present_steps_in(&trace->presents, span)};
    SPAN_INDEX_FOR (row, &executions->queued_index, span) {
        const struct gpu_queue_packet *packet = spill_read(&trace->gpu_packets.queued, row);
        if (packet->submitted <= span.from || packet->submitted >= span.to)
            continue;
        bool is_work = packet->type == GPU_QUEUE_RENDER || packet->type == GPU_QUEUE_PAGING;
        seen.presents += packet->is_present;
        seen.finished += is_work && packet->completed != GPU_NO_TIME;
        seen.for_node += is_work && node_of(trace, packet->context) == node;
        if (seen.presents >= TELLING_COUNT && seen.finished >= TELLING_COUNT)
            break;
    }
    return seen;
}

static bool executes_in(struct gpu_executions *executions, struct span span, uint32_t node)
{
    SPAN_INDEX_FOR (row, &executions->row_index, span) {
        const struct gpu_execution *execution = spill_read(&executions->rows, row);
        if (execution->node == node && span_touches(execution->span, span))
            return true;
    }
    return false;
}

static bool is_hang(struct gpu_executions *executions, const struct gpu_stall *stall)
{
    if (span_length(stall->span) < GPU_HANG_TIME || stall->has_left_queue ||
        (stall->is_overtaken && trace_has_losses(&executions->trace->facts)))
        return false;
    // The work that ends a stall is queued a little before it is handed over.
    struct span quiet = {stall->span.from + RUN_ON_TIME, stall->span.to - TELLING_TIME};
    struct activity seen = activity_in(executions, quiet, stall->node);
    return seen.presents == 0 && seen.for_node == 0 && !executes_in(executions, quiet, stall->node);
}

static void find_hangs(struct gpu_silence *silence, struct gpu_executions *executions)
{
    AUTO_FREE bool *has_hung = NEW_ARRAY(bool, executions->trace->gpu_devices.nodes.count);
    for (size_t i = 0; i < MIN(executions->stalls.count, MOST_STALLS_JUDGED); i++) {
        struct gpu_stall stall = executions->stalls.items[i];
        stall.span = span_overlap(stall.span, silence->recorded);
        if (!has_hung[stall.node] && is_hang(executions, &stall)) {
            has_hung[stall.node] = true;
            VECTOR_PUSH(&silence->hangs, stall);
        }
    }
}

bool gpu_silence_ends_in_hang(const struct gpu_silence *silence)
{
    VECTOR_FOR (hang, &silence->hangs) {
        if (!hang->is_overtaken)
            return true;
    }
    return false;
}

static enum gpu_sign_of_life sign_in(struct gpu_executions *executions, struct span span)
{
    if (span_length(span) < TELLING_TIME)
        return GPU_NO_SIGN;
    struct activity seen = activity_in(executions, span, GPU_ANY);
    // Some presents need no GPU, so they take longer to tell.
    if (seen.presents >= TELLING_COUNT &&
        (span_length(span) >= ODD_TIME || seen.finished >= TELLING_COUNT))
        return GPU_PRESENTS_GO_ON;
    return seen.finished >= TELLING_COUNT ? GPU_QUEUE_PACKETS_GO_ON : GPU_NO_SIGN;
}

// The provider may be switched on later than the others, and off earlier. Presents count as its
// events, so DMA events that stop alone shorten nothing.
static void narrow_to_provider(struct gpu_silence *silence, const struct trace_facts *facts)
{
    struct coverage own = facts->coverage[DATA_GPU];
    coverage_add(&own, facts->coverage[DATA_FRAMES]);
    coverage_add(&own, facts->coverage[DATA_GPU_MEMORY]);
    coverage_add(&own, facts->coverage[DATA_GPU_CALLS]);
    struct span span = span_overlap(own.span, silence->recorded);
    if (span_length(span) < SHORTEST_OWN_RANGE)
        return;
    int64_t usual_gap = span_length(own.span) / (int64_t)own.events;
    if ((span.from - silence->recorded.from) / ODD_GAPS > usual_gap)
        silence->recorded.from = span.from;
    if ((silence->recorded.to - span.to) / ODD_GAPS > usual_gap &&
        !gpu_silence_ends_in_hang(silence))
        silence->recorded.to = span.to;
}

void gpu_silence_judge(struct gpu_silence *silence, struct gpu_executions *executions)
{
    const struct trace *trace = executions->trace;
    *silence = (struct gpu_silence){.recorded = time_recorded(&trace->facts)};
    silence->is_cut = trace->facts.missing_buffers > 0 || trace->facts.cut_bytes > 0;
    if (silence->is_cut)
        silence->recorded =
            span_overlap(silence->recorded, (struct span){0, end_of_first_logger(trace)});
    find_hangs(silence, executions);
    narrow_to_provider(silence, &trace->facts);
    const struct coverage *dma = &trace->gpu_packets.dma_events;
    if (dma->events == 0)
        return;

    struct span before = {silence->recorded.from, dma->span.from};
    struct span after = {dma->span.to, silence->recorded.to};
    int64_t odd = MAX(MAX(span_length(silence->recorded) / ODD_SHARE, ODD_TIME),
                      span_length(dma->span) / (int64_t)dma->events * ODD_GAPS);
    if (!gpu_silence_ends_in_hang(silence)) {
        int64_t run_on = MIN(span_length(after) / 4, RUN_ON_TIME);
        silence->sign = sign_in(executions, (struct span){after.from + run_on, after.to});
    }
    silence->heard = silence->recorded;
    if (span_length(before) >= odd || sign_in(executions, before) != GPU_NO_SIGN)
        silence->heard.from = MIN(before.to, silence->heard.to);
    if (span_length(after) >= odd || silence->sign != GPU_NO_SIGN)
        silence->heard.to = MAX(after.from, silence->heard.from);
}

void gpu_silence_deinit(struct gpu_silence *silence)
{
    VECTOR_FREE(&silence->hangs);
}
