// A present's steps come from one thread, in this order, and any of them may be lacking:
//
//     call, blit or flips, packet, token, packet, finish, return
//
// A driver may leave the kernel's part to a thread of its own, which takes the calls in order.
#include "trace/gpu/present_chains.h"

#include "base/deadline.h"

#define MOST_DEFERRED 16
#define LONGEST_DEFERRAL SECOND
#define MOST_IN_FLIGHT 65536 // Past this, their ends were not recorded.

// Presents are known by number here: one more than the row, and 0 for none.
struct presenter {
    uint32_t call; // The present whose runtime call the thread is in.
    uint32_t open; // The one that it is taking through the kernel.
};

struct producer {
    uint32_t calls[MOST_DEFERRED]; // A ring of the newest.
    uint64_t oldest_call, call_count;
    int64_t busy; // With the work that it has submitted since its last present.
    bool is_busy_known, is_upper_bound;
};

struct context_work {
    int64_t completed; // Of its last packet since its last present.
    bool exists;
};

struct joiner {
    struct trace *trace;
    struct spill *chains;
    struct presenter *threads;
    struct producer *processes;
    struct context_work *contexts;
    struct map of_token, of_sequence;
    bool has_only_packets; // The kernel's present steps were not recorded.
};

static struct present_chain *chain_of(struct joiner *joiner, uint32_t number)
{
    return spill_change(joiner->chains, number - 1);
}

static struct producer *producer_of(struct joiner *joiner, uint32_t thread)
{
    return &joiner->processes[joiner->trace->tasks.threads.items[thread].process];
}

static void remember(struct map *map, uint64_t key, uint32_t number)
{
    if (map->count >= MOST_IN_FLIGHT) {
        map_deinit(map);
        *map = (struct map){0};
    }
    map_put(map, key, number);
}

static uint32_t begin(struct joiner *joiner, int64_t time, uint32_t thread)
{
    *(struct present_chain *)spill_append(joiner->chains) = (struct present_chain){
        .frame.previous = GPU_NO_TIME,
        .frame.presented = time,
        .frame.returned = GPU_NO_TIME,
        .frame.gpu_done = GPU_NO_TIME,
        .frame.displayed = GPU_NO_TIME,
        .frame.gpu_busy = GPU_NO_TIME,
        .frame.thread = thread,
        .frame.missed_vsyncs = -1,
        .frame.sync_interval = -1,
        .handed_over = GPU_NO_TIME,
    };
    return (uint32_t)joiner->chains->count;
}

static bool has_reached_kernel(const struct present_chain *chain)
{
    return chain->frame.path != PATH_UNKNOWN || chain->frame.packet != 0 ||
           present_chain_has(chain, STEP_FINISH);
}

// The oldest call of the thread's process that has yet to reach the kernel, or else a new present.
static uint32_t adopt_or_begin(struct joiner *joiner, int64_t time, uint32_t thread)
{
    struct producer *producer = producer_of(joiner, thread);
    while (producer->oldest_call < producer->call_count) {
        uint32_t number = producer->calls[producer->oldest_call++ % MOST_DEFERRED];
        const struct present_chain *chain = chain_of(joiner, number);
        if (!has_reached_kernel(chain) && !(chain->flags & STEP_FAILED) &&
            time - chain->frame.presented <= LONGEST_DEFERRAL)
            return number;
    }
    return begin(joiner, time, thread);
}

static struct present_chain *note(struct joiner *joiner, uint32_t number,
                                  const struct present_step *step)
{
    struct present_chain *chain = chain_of(joiner, number);
    chain->steps |= 1U << step->type;
    chain->flags |= step->flags;
    return chain;
}

static void on_call(struct joiner *joiner, const struct present_step *step)
{
    uint32_t number = begin(joiner, step->time, step->thread);
    joiner->threads[step->thread] = (struct presenter){.call = number};
    struct present_chain *chain = note(joiner, number, step);
    chain->swap_chain = step->handle;
    chain->frame.runtime = step->runtime;
    chain->frame.sync_interval = step->sync_interval;

    struct producer *producer = producer_of(joiner, step->thread);
    producer->calls[producer->call_count++ % MOST_DEFERRED] = number;
    if (producer->call_count - producer->oldest_call > MOST_DEFERRED)
        producer->oldest_call++;
}

static void on_return(struct joiner *joiner, const struct present_step *step)
{
    struct presenter *presenter = &joiner->threads[step->thread];
    if (presenter->call != 0)
        note(joiner, presenter->call, step)->frame.returned = step->time;
    *presenter = (struct presenter){0};
}

static bool continues(const struct present_chain *chain, const struct present_step *step)
{
    switch (step->type) {
    case STEP_FLIP: // Each plane has its own.
        return chain->frame.path == PATH_FLIP && chain->source == step->handle &&
               chain->frame.packet == 0 && step->time - chain->frame.presented < MILLISECOND;

    case STEP_TOKEN:
        return chain->frame.path != PATH_FLIP && !present_chain_has(chain, STEP_TOKEN);

    default:
        return step->type == STEP_FINISH;
    }
}

static void on_kernel_step(struct joiner *joiner, const struct present_step *step)
{
    struct presenter *presenter = &joiner->threads[step->thread];
    if (presenter->call != 0) {
        presenter->open = presenter->call;
    } else if (presenter->open == 0 || !continues(chain_of(joiner, presenter->open), step)) {
        if (step->flags & STEP_ONLY_JOINS)
            return;
        presenter->open = adopt_or_begin(joiner, step->time, step->thread);
    }

    struct present_chain *chain = note(joiner, presenter->open, step);
    switch (step->type) {
    case STEP_BLIT:
        chain->window = step->handle;
        chain->frame.path = step->flags & STEP_REDIRECTED ? PATH_COMPOSED : PATH_COPY;
        break;

    case STEP_FLIP:
        chain->source = (uint32_t)step->handle;
        chain->frame.path = PATH_FLIP;
        if (step->sync_interval >= 0)
            chain->frame.sync_interval = step->sync_interval;
        break;

    case STEP_TOKEN:
        chain->frame.path = PATH_COMPOSED;
        remember(&joiner->of_token, step->handle, presenter->open);
        break;

    default:
        chain->window = chain->window ?: step->handle;
        presenter->open = 0;
    }
}

static void on_hand_over(struct joiner *joiner, const struct present_step *step)
{
    uint32_t number = map_get(&joiner->of_token, step->handle);
    if (number == 0)
        return;
    map_remove(&joiner->of_token, step->handle);
    chain_of(joiner, number)->handed_over = step->time;
}

// A frame that was meant for the compositor may be flipped to directly all the same.
static void on_flip_progress(struct joiner *joiner, const struct present_step *step)
{
    uint32_t number = map_get(&joiner->of_sequence, step->handle);
    if (number == 0)
        return;
    struct gpu_frame *frame = &note(joiner, number, step)->frame;
    frame->path = PATH_FLIP;
    frame->display = step->display;
    if (step->type == STEP_PROGRAM && frame->gpu_done == GPU_NO_TIME)
        frame->gpu_done = step->time;
    if (step->type == STEP_SHOW || (step->flags & STEP_IMMEDIATE)) {
        frame->displayed = step->time;
        map_remove(&joiner->of_sequence, step->handle);
    }
}

static void on_step(struct joiner *joiner, const struct present_step *step)
{
    switch (step->type) {
    case STEP_CALL:
        on_call(joiner, step);
        break;

    case STEP_RETURN:
        on_return(joiner, step);
        break;

    case STEP_HAND_OVER:
        on_hand_over(joiner, step);
        break;

    case STEP_PROGRAM:
    case STEP_SHOW:
        on_flip_progress(joiner, step);
        break;

    case STEP_VSYNC:
        break;

    default:
        on_kernel_step(joiner, step);
    }
}

// The present that a packet is the first of, or 0.
static uint32_t presented_by(struct joiner *joiner, const struct gpu_queue_packet *packet)
{
    const struct presenter *presenter = &joiner->threads[packet->thread];
    bool presents = packet->is_present || packet->type == GPU_QUEUE_FLIP;
    if (packet->thread == 0 || !(presents || packet->type == GPU_QUEUE_SOFTWARE))
        return 0;
    uint32_t number = presenter->open;
    if (joiner->has_only_packets && presents)
        number = presenter->call ?: adopt_or_begin(joiner, packet->submitted, packet->thread);
    return number != 0 && chain_of(joiner, number)->frame.packet == 0 ? number : 0;
}

// Sequences are each context's own, and the events that end a flip name no context.
static void await_flip(struct joiner *joiner, uint32_t number, uint32_t sequence)
{
    const struct present_chain *chain = chain_of(joiner, number);
    if (present_chain_has(chain, STEP_BLIT))
        return;
    bool is_flip = present_chain_has(chain, STEP_FLIP);
    uint32_t rival = map_get(&joiner->of_sequence, sequence);
    if (is_flip || rival == 0 || !present_chain_has(chain_of(joiner, rival), STEP_FLIP))
        remember(&joiner->of_sequence, sequence, number);
}

static void on_packet(struct joiner *joiner, uint32_t packet_number,
                      const struct gpu_queue_packet *packet)
{
    const struct gpu_context *context = &joiner->trace->gpu_devices.contexts.items[packet->context];
    uint32_t owner = context->process;
    struct producer *producer = &joiner->processes[owner];
    struct context_work *work = &joiner->contexts[packet->context];
    int64_t completed = packet->has_failed ? GPU_NO_TIME : packet->completed;
    if (packet->type == GPU_QUEUE_RENDER && !packet->has_failed) {
        *work = (struct context_work){completed, true};
        producer->busy += packet->executed;
        producer->is_upper_bound |= context->parent != 0;
        producer->is_busy_known &= packet->started != GPU_NO_TIME && completed != GPU_NO_TIME;
    }
    uint32_t number = presented_by(joiner, packet);
    if (number == 0)
        return;

    struct present_chain *chain = chain_of(joiner, number);
    chain->frame.packet = packet_number;
    // A flip leaves its queue before the work ahead of it is done.
    if (packet->type != GPU_QUEUE_FLIP)
        chain->frame.gpu_done = completed;
    else if (work->exists)
        chain->frame.gpu_done = work->completed;
    if (producer->is_busy_known) {
        chain->frame.gpu_busy = producer->busy;
        chain->frame.is_busy_upper_bound = producer->is_upper_bound;
    }
    if (chain->flags & STEP_IN_PACKET)
        chain->frame.displayed = completed;
    work->exists = false;
    producer->busy = 0;
    producer->is_upper_bound = false;
    producer->is_busy_known = owner != UNKNOWN_PROCESS && joiner->trace->gpu_packets.dma.count > 0;
    await_flip(joiner, number, packet->sequence);
}

// Steps and packets are in two tables, so within one tick only their usual order tells.
static bool precedes(struct joiner *joiner, const struct gpu_queue_packet *packet,
                     const struct present_step *step)
{
    if (packet->submitted != step->time)
        return packet->submitted < step->time;
    if (step->type == STEP_PROGRAM)
        return step->handle == packet->sequence;
    if ((step->type != STEP_RETURN && step->type != STEP_FINISH) || step->thread != packet->thread)
        return false;
    const struct presenter *presenter = &joiner->threads[step->thread];
    uint32_t number = presenter->call ?: presenter->open;
    return number != 0 && chain_of(joiner, number)->frame.packet == 0;
}

void present_chains_join(struct trace *trace, struct spill *chains)
{
    struct presents *presents = &trace->presents;
    const uint64_t *counts = presents->counts;
    struct joiner joiner = {
        .trace = trace,
        .chains = chains,
        .threads = NEW_ARRAY(struct presenter, trace->tasks.threads.count),
        .processes = NEW_ARRAY(struct producer, trace->tasks.processes.count),
        .contexts = NEW_ARRAY(struct context_work, trace->gpu_devices.contexts.count),
        .has_only_packets =
            counts[STEP_BLIT] + counts[STEP_FLIP] + counts[STEP_TOKEN] + counts[STEP_FINISH] == 0,
    };
    uint64_t row = 0;
    for (uint32_t number = 1; number <= trace->gpu_packets.queued.count; number++) {
        struct gpu_queue_packet packet = gpu_queue_packet(&trace->gpu_packets, number);
        for (; row < presents->steps.count; row++) {
            struct present_step step = presents_step(presents, row);
            if (precedes(&joiner, &packet, &step))
                break;
            on_step(&joiner, &step);
        }
        on_packet(&joiner, number, &packet);
    }
    for (; row < presents->steps.count; row++) {
        struct present_step step = presents_step(presents, row);
        on_step(&joiner, &step);
    }
    map_deinit(&joiner.of_token);
    map_deinit(&joiner.of_sequence);
    free(joiner.threads);
    free(joiner.processes);
    free(joiner.contexts);
}
