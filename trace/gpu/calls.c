#include "trace/gpu/calls.h"

#include "base/search.h"

#define CALLS_PER_LANDMARK 64

void gpu_calls_init(struct gpu_calls *calls)
{
    *calls = (struct gpu_calls){0};
    spill_init(&calls->rows, sizeof(struct gpu_call), 14, 64);
    spill_init(&calls->blocks, sizeof(struct gpu_block), 12, 16);
}

void gpu_calls_deinit(struct gpu_calls *calls)
{
    spill_deinit(&calls->rows);
    spill_deinit(&calls->blocks);
    VECTOR_FOR (caller, &calls->callers) {
        VECTOR_FREE(&caller->open);
        VECTOR_FREE(&caller->landmarks);
    }
    VECTOR_FREE(&calls->callers);
}

enum status gpu_calls_check(const struct gpu_calls *calls, struct error *err)
{
    TRY(spill_check(&calls->rows, err));
    return spill_check(&calls->blocks, err);
}

static struct gpu_caller *caller_of(struct gpu_calls *calls, uint32_t thread)
{
    VECTOR_PAD_TO(&calls->callers, (size_t)thread + 1);
    return &calls->callers.items[thread];
}

static const struct gpu_call *innermost(const struct gpu_caller *caller)
{
    return caller->open.count > 0 ? &caller->open.items[caller->open.count - 1] : NULL;
}

// An interrupt stays on its processor and makes no system call. If it seems to, its stop was lost.
static void leave_ended_interrupts(struct gpu_caller *caller, const struct gpu_call *next)
{
    const struct gpu_call *top;
    while ((top = innermost(caller)) && top->in_interrupt &&
           (top->cpu != next->cpu || gpu_function_is_entry(next->function)))
        caller->open.count--;
}

// Drops the open call of `function` and those inside it, whose stops were lost.
static bool take_open(struct gpu_caller *caller, uint32_t function, bool only_in_interrupt,
                      struct gpu_call *taken)
{
    for (size_t i = caller->open.count; i-- > 0;) {
        *taken = caller->open.items[i];
        if (only_in_interrupt && !taken->in_interrupt)
            break;
        if (taken->function == function) {
            caller->open.count = i;
            return true;
        }
    }
    return false;
}

void gpu_calls_start(struct gpu_calls *calls, struct gpu_call call)
{
    calls->starts++;
    struct gpu_caller *caller = caller_of(calls, call.thread);
    leave_ended_interrupts(caller, &call);
    const struct gpu_call *top = innermost(caller);
    call.in_interrupt |= top && top->in_interrupt;
    // No function calls itself, but an interrupt may call the one that it interrupted.
    struct gpu_call stale;
    take_open(caller, call.function, call.in_interrupt, &stale);
    if (caller->open.count == DEEPEST_GPU_CALL)
        caller->open.count = 0;
    VECTOR_PUSH(&caller->open, call);
}

static void keep_landmarks(struct gpu_caller *caller, struct span span, uint64_t row)
{
    bool is_due = ++caller->calls_since_landmark >= CALLS_PER_LANDMARK;
    while (caller->landmarks.count > 0 &&
           caller->landmarks.items[caller->landmarks.count - 1].time > span.from) {
        caller->landmarks.count--;
        is_due = true;
    }
    if (is_due) {
        VECTOR_PUSH(&caller->landmarks, (struct gpu_call_landmark){span.to, row});
        caller->calls_since_landmark = 0;
    }
}

void gpu_calls_stop(struct gpu_calls *calls, struct gpu_call call)
{
    calls->stops++;
    struct gpu_caller *caller = caller_of(calls, call.thread);
    leave_ended_interrupts(caller, &call);
    struct gpu_call begun;
    if (!take_open(caller, call.function, false, &begun) || begun.span.from > call.span.to)
        return;
    if (begun.span.from < calls->whole_from &&
        call.span.to - begun.span.from > LONGEST_SURE_GPU_CALL) {
        calls->doubtful++;
        return;
    }
    uint64_t row = calls->rows.count, distance = caller->newest ? row + 1 - caller->newest : 0;
    call.span.from = begun.span.from;
    call.in_interrupt = begun.in_interrupt;
    call.before = distance <= UINT32_MAX ? (uint32_t)distance : 0;
    *(struct gpu_call *)spill_append(&calls->rows) = call;
    caller->newest = row + 1;
    keep_landmarks(caller, call.span, row);
}

void gpu_calls_block(struct gpu_calls *calls, int64_t time, uint32_t thread, uint32_t reason)
{
    struct gpu_caller *caller = caller_of(calls, thread);
    const struct gpu_call *top;
    while ((top = innermost(caller)) && top->in_interrupt) // No interrupt blocks.
        caller->open.count--;
    *(struct gpu_block *)spill_append(&calls->blocks) =
        (struct gpu_block){time, thread, reason, top ? top->function : 0, top != NULL};
}

// One more than the last row of the caller that may have begun by `time`.
static uint64_t last_begun_by(const struct gpu_caller *caller, int64_t time)
{
    const struct gpu_call_landmark *marks = caller->landmarks.items;
    size_t place = SEARCH_FIRST(i, caller->landmarks.count, marks[i].time > time);
    return place < caller->landmarks.count ? marks[place].row + 1 : caller->newest;
}

void gpu_calls_during(struct gpu_calls *calls, uint32_t thread, struct span span,
                      gpu_found_calls *found)
{
    found->count = 0;
    if (thread >= calls->callers.count)
        return;
    size_t around[DEEPEST_GPU_CALL]; // Places in `found`.
    uint32_t depth = 0;
    int64_t interrupted_from = INT64_MAX;
    for (uint64_t next = last_begun_by(&calls->callers.items[thread], span.to); next > 0;) {
        struct gpu_call call = gpu_calls_get(calls, next - 1);
        next = call.before ? next - call.before : 0;
        if (call.span.to <= span.from)
            break;
        if (call.span.from >= span.to || call.span.to > interrupted_from)
            continue;
        while (depth > 0 && found->items[around[depth - 1]].span.from >= call.span.to)
            depth--;
        int64_t length = span_length(span_overlap(call.span, span));
        if (depth > 0)
            found->items[around[depth - 1]].exclusive -= length;
        if (call.in_interrupt) {
            interrupted_from = call.span.from;
        } else if (depth < DEEPEST_GPU_CALL) {
            VECTOR_PUSH(found, (struct gpu_found_call){call.span, length, call.function, depth});
            around[depth++] = found->count - 1;
        }
    }
}

void gpu_blocks_during(struct gpu_calls *calls, uint32_t thread, struct span span,
                       gpu_found_blocks *found)
{
    found->count = 0;
    uint64_t count = calls->blocks.count;
    uint64_t row = SEARCH_FIRST(i, count, gpu_calls_get_block(calls, i).time >= span.from);
    for (; row < count; row++) {
        struct gpu_block block = gpu_calls_get_block(calls, row);
        if (block.time >= span.to)
            break;
        if (block.thread == thread)
            VECTOR_PUSH(found, block);
    }
}
