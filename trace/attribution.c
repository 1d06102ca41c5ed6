#include "trace/attribution.h"

#include "stacks/markers.h"
#include "trace/stack_mapper.h"

#define SYSTEM_PID 4
#define SAMPLES_PER_REPORT 65536
#define SAMPLES_PER_BLOCK 32
#define MOST_TALLIES 262144

struct thread_view {
    uint32_t process;
    uint32_t root; // The stack that holds only its process; 0 until its first sample.
    bool is_idle, has_user_stack;
};

/** All that decides a sample's stack. It has no padding, so that it can be compared whole. */
struct sample_key {
    uint64_t address;
    struct sample_stack halves;
    uint32_t context; // From stack_mapper_move_to().
    uint16_t flags, has_user_stack;
};

/** Most samples repeat a recent one. They are only counted, until their tally's place is needed. */
struct tally {
    struct sample_key key;
    uint32_t stack, count;
    uint8_t flaw;
    bool is_idle;
};

struct attribution {
    struct analysis *analysis;
    bool weighs_samples;
    struct stack_profile *profile;
    struct cpu_facts *facts;
    struct stack_mapper *mapper;
    struct thread_view *threads;
    struct tally *tallies;
    size_t tally_count; // A power of two.
    uint32_t marker_frames[MARKER_COUNT];
};

static struct thread_view *view_threads(const struct trace *trace)
{
    struct thread_view *views = NEW_ARRAY(struct thread_view, trace->tasks.threads.count);
    for (uint32_t i = 1; i < trace->tasks.threads.count; i++) {
        const struct thread *thread = &trace->tasks.threads.items[i];
        uint32_t pid = trace->tasks.processes.items[thread->process].pid;
        bool is_system = pid == SYSTEM_PID && trace->facts.platform == PLATFORM_WINDOWS;
        views[i] = (struct thread_view){
            .process = thread->process,
            .is_idle = pid == 0,
            .has_user_stack = pid != 0 && !is_system && !thread->kernel_only,
        };
    }
    return views;
}

static uint32_t mark(struct attribution *job, uint32_t stack, enum stack_marker marker)
{
    return stack_trie_child(&job->profile->trie, stack, job->marker_frames[marker]);
}

// The marker that says what is wrong with the outer end of a stack, or MARKER_COUNT.
static enum stack_marker outer_flaw(struct attribution *job, const struct thread_view *thread,
                                    const struct sample_key *key)
{
    struct sample_stack halves = key->halves;
    if (halves.kernel == 0 && halves.user == 0)
        return MARKER_NO_STACK;
    if ((key->flags & SAMPLE_IS_TRUNCATED) || stack_mapper_is_truncated(job->mapper, halves))
        return MARKER_TRUNCATED;
    return halves.user == 0 && thread->has_user_stack ? MARKER_NO_USER_HALF : MARKER_COUNT;
}

static bool is_in_interrupt(const struct sample_key *key)
{
    return (key->flags & SAMPLE_IN_KERNEL) && (key->flags & (SAMPLE_IN_DPC | SAMPLE_IN_ISR));
}

static struct tally open_tally(struct attribution *job, struct sample_key key,
                               struct thread_view *thread)
{
    struct stack_mapper *mapper = job->mapper;
    uint32_t stack = thread->root =
        thread->root ?: analysis_process_stack(job->analysis, thread->process);
    if (is_in_interrupt(&key))
        stack = mark(job, stack, key.flags & SAMPLE_IN_ISR ? MARKER_ISR : MARKER_DPC);
    enum stack_marker flaw = outer_flaw(job, thread, &key);
    if (flaw != MARKER_COUNT)
        stack = mark(job, stack, flaw);

    if (!(key.flags & SAMPLE_IN_KERNEL)) {
        stack = stack_mapper_add_sampled(mapper, stack, key.halves.user, key.address, false);
    } else {
        stack = stack_mapper_add_half(mapper, stack, key.halves.user, false);
        if (key.halves.kernel == 0 && key.halves.user != 0) {
            stack = mark(job, stack, MARKER_NO_KERNEL_HALF);
            flaw = MIN(flaw, MARKER_NO_KERNEL_HALF);
        }
        stack = key.flags & SAMPLE_IS_CLAIM
                    ? stack_mapper_add_half(mapper, stack, key.halves.kernel, true)
                    : stack_mapper_add_sampled(mapper, stack, key.halves.kernel, key.address, true);
    }
    return (struct tally){.key = key, .stack = stack, .flaw = flaw, .is_idle = thread->is_idle};
}

static void close_tally(struct attribution *job, const struct tally *tally)
{
    struct cpu_facts *facts = job->facts;
    bool in_interrupt = is_in_interrupt(&tally->key);
    if (tally->count == 0)
        return;
    stack_profile_add_weight(job->profile, tally->stack, tally->count);
    facts->samples += tally->count;
    if (tally->is_idle) {
        facts->idle += tally->count;
        facts->idle_interrupts += in_interrupt ? tally->count : 0;
    } else if (tally->flaw == MARKER_NO_STACK) {
        facts->without_stack += tally->count;
    } else if (tally->flaw == MARKER_TRUNCATED) {
        facts->truncated += tally->count;
    } else if (tally->flaw == MARKER_NO_KERNEL_HALF ||
               (tally->flaw == MARKER_NO_USER_HALF && !in_interrupt)) {
        facts->without_half += tally->count;
    }
}

// Finds the block's tallies first and uses them after, so that they load from memory together.
static void add_block(struct attribution *job, uint64_t start, uint64_t end)
{
    struct analysis *analysis = job->analysis;
    struct samples *samples = &analysis->trace->samples;
    bool maps_all = job->profile->has_spare_stacks;
    struct {
        struct sample_key key;
        int64_t time;
        uint64_t period;
        struct thread_view *thread;
        struct tally *tally;
        bool counts;
    } block[SAMPLES_PER_BLOCK], *next = block;

    for (uint64_t number = start; number < end; number++) {
        struct sample sample = samples_get(samples, number);
        next->counts = job->weighs_samples && !(sample.flags & SAMPLE_IS_CLAIM) &&
                       analysis->takes_thread[sample.thread] &&
                       trace_filter_takes_time(analysis->filter, sample.time);
        if (!next->counts && !maps_all)
            continue;
        struct thread_view *thread = &job->threads[sample.thread];
        struct sample_stack halves = samples_stack(samples, &sample);
        uint64_t hash = map_mix(map_mix(sample.address + thread->process) ^
                                map_pair(halves.kernel, halves.user));
        next->key =
            (struct sample_key){sample.address, halves, 0, sample.flags, thread->has_user_stack};
        next->time = sample.time;
        next->period = sample.period;
        next->thread = thread;
        next->tally = &job->tallies[hash & (job->tally_count - 1)];
        __builtin_prefetch(next->tally);
        __builtin_prefetch(&next->tally->count);
        next++;
    }
    for (__typeof__(next) at = block; at < next; at++) {
        at->key.context = stack_mapper_move_to(job->mapper, at->thread->process, at->time);
        if (memcmp(&at->tally->key, &at->key, sizeof(at->key)) != 0) {
            close_tally(job, at->tally);
            *at->tally = open_tally(job, at->key, at->thread);
        }
        if (maps_all)
            *(uint32_t *)spill_append(&analysis->row_stacks) = at->tally->stack;
        if (!at->counts)
            continue;
        at->tally->count++;
        if (at->period != 0)
            stack_weights_add(&analysis->periods, at->tally->stack, at->period);
        job->facts->first_time = MIN(job->facts->first_time, at->time);
        job->facts->last_time = MAX(job->facts->last_time, at->time);
    }
}

void attribution_run(struct analysis *analysis, bool weighs_samples, struct cpu_facts *facts)
{
    struct trace *trace = analysis->trace;
    uint64_t count = trace->samples.rows.count;
    if (count == 0)
        return;
    size_t tally_count = SAMPLES_PER_BLOCK;
    while (tally_count < MIN(trace->samples.fragments.nodes.count / 2, MOST_TALLIES))
        tally_count *= 2;
    AUTO_FREE struct tally *tallies = NEW_ARRAY(struct tally, tally_count);
    AUTO_FREE struct thread_view *threads = view_threads(trace);
    SCOPED(stack_mapper_destroy)
    struct stack_mapper *mapper = stack_mapper_create(trace, &analysis->stacks);
    struct attribution job = {
        .analysis = analysis,
        .weighs_samples = weighs_samples,
        .profile = &analysis->stacks,
        .facts = facts,
        .mapper = mapper,
        .threads = threads,
        .tallies = tallies,
        .tally_count = tally_count,
    };
    for (enum stack_marker marker = 0; marker < MARKER_COUNT; marker++)
        job.marker_frames[marker] = stack_marker_frame(&analysis->stacks, marker);

    *facts = (struct cpu_facts){.first_time = INT64_MAX, .last_time = INT64_MIN};
    const struct trace_observer *observer = analysis->observer;
    for (uint64_t start = 0; start < count; start += SAMPLES_PER_BLOCK) {
        add_block(&job, start, MIN(start + SAMPLES_PER_BLOCK, count));
        if (start % SAMPLES_PER_REPORT == 0)
            observer->on_progress(observer->context, "Attributing", start, count);
    }
    for (size_t i = 0; i < tally_count; i++)
        close_tally(&job, &tallies[i]);
}
