// Samples and their call chains.
#include "base/cursor.h"
#include "trace/perf/decoder.h"

#define WORD sizeof(uint64_t)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define DEFAULT_DEEPEST_CHAIN 127

/** The parts of a chain, which borrow its bytes. */
struct chain {
    struct bytes kernel, user;
    bool is_deferred;
    uint64_t cookie;
};

const char *perf_foreign_unwinding(const struct perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if ((attr->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
        (attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        return "lbr";
    bool has_user_chain =
        (attr->sample_type & PERF_SAMPLE_CALLCHAIN) && !attr->exclude_callchain_user;
    return (attr->sample_type & PERF_SAMPLE_STACK_USER) && !has_user_chain ? "dwarf" : NULL;
}

// A marker says whose the addresses after it are. Guests' and hypervisors' are left out.
static struct chain split(struct bytes words, bool is_in_kernel)
{
    struct chain chain = {0};
    uint64_t context = is_in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    for (size_t start = 0, end; start < words.size; start = end + WORD) {
        for (end = start; end < words.size && load_u64(words.data + end) < PERF_CONTEXT_MAX;)
            end += WORD;
        struct bytes run = {words.data + start, end - start};
        if (context == PERF_CONTEXT_KERNEL && chain.kernel.size == 0) {
            chain.kernel = run;
        } else if (context == PERF_CONTEXT_USER && chain.user.size == 0) {
            chain.user = run;
        } else if (context == CONTEXT_USER_DEFERRED && run.size > 0) {
            chain.is_deferred = true;
            chain.cookie = load_u64(run.data);
        }
        context = end < words.size ? load_u64(words.data + end) : 0;
    }
    return chain;
}

// A precise event knows the instruction that caused it; its chain starts a few instructions on.
static void start_at(struct perf_decoder *decoder, uint64_t address, struct bytes *half)
{
    if (half->size == 0 || load_u64(half->data) == address)
        return;
    decoder->chain.size = 0;
    buffer_add_u64(&decoder->chain, address);
    buffer_add(&decoder->chain, half->data + WORD, half->size - WORD);
    *half = buffer_bytes(&decoder->chain);
}

// The file has the limit only if perf set one. A deeper chain shows that the system's was raised.
static bool is_truncated(struct perf_decoder *decoder, const struct perf_event *event, size_t depth)
{
    size_t limit = event->attr.sample_max_stack ?: DEFAULT_DEEPEST_CHAIN;
    decoder->deepest_chain = MAX(decoder->deepest_chain, depth);
    return depth == limit && decoder->deepest_chain == limit;
}

static uint32_t intern(struct perf_decoder *decoder, struct bytes half)
{
    return half.size == 0 ? 0
                          : samples_intern(&decoder->trace->samples,
                                           (struct recorded_frames){half, WORD, false});
}

// The kernel reports an exec well before execve returns. Until then the user registers are the old
// program's, and stay at one address. If both programs have code there, it may be either's.
static bool may_be_of_old_program(struct perf_decoder *decoder, const struct sample *sample,
                                  struct bytes user)
{
    uint32_t number = decoder->trace->tasks.threads.items[sample->thread].process;
    struct perf_process *process = perf_process_at(decoder, number);
    if (process->replaced == 0 || user.size == 0)
        return false;
    const struct images *images = &decoder->trace->images;
    uint64_t address = load_u64(user.data);
    process->exec_caller = process->exec_caller ?: address;
    if (!(sample->flags & SAMPLE_IN_KERNEL) || address != process->exec_caller ||
        (images_find(images, number, address) && !images_find(images, process->replaced, address)))
        process->replaced = 0;
    return process->replaced != 0;
}

static void add_chain(struct perf_decoder *decoder, const struct perf_event *event,
                      struct bytes words, struct sample *sample)
{
    bool is_in_kernel = sample->flags & SAMPLE_IN_KERNEL;
    struct chain chain = split(words, is_in_kernel);
    struct bytes *inner = is_in_kernel ? &chain.kernel : &chain.user;
    if (!(event->attr.sample_type & PERF_SAMPLE_IP) && inner->size > 0)
        sample->address = load_u64(inner->data);
    if (perf_foreign_unwinding(event))
        return;
    if (is_truncated(decoder, event, (chain.kernel.size + chain.user.size) / WORD))
        sample->flags |= SAMPLE_IS_TRUNCATED;
    start_at(decoder, sample->address, inner);
    sample->kernel_half = is_in_kernel ? intern(decoder, chain.kernel) : 0;
    if (!may_be_of_old_program(decoder, sample, chain.user))
        sample->user_half = intern(decoder, chain.user);
    if (!chain.is_deferred)
        return;
    VECTOR_PAD_TO(&decoder->deferrals, (size_t)sample->thread + 1);
    struct perf_deferral *deferral = &decoder->deferrals.items[sample->thread];
    if (deferral->cookie != chain.cookie)
        *deferral = (struct perf_deferral){chain.cookie, sample->time};
}

static uint64_t take_period(struct perf_decoder *decoder, const struct perf_event *event,
                            uint64_t period)
{
    if (!(event->attr.sample_type & PERF_SAMPLE_PERIOD) && !event->attr.freq)
        period = event->attr.sample_period;
    period = MAX(MIN(period, LONGEST_SAMPLE_PERIOD), 1);
    decoder->first_period = decoder->first_period ?: period;
    decoder->trace->facts.period_varies |= period != decoder->first_period;
    return period;
}

static uint32_t thread_of(struct perf_decoder *decoder, const struct perf_sample *seen)
{
    struct tasks *tasks = &decoder->trace->tasks;
    uint32_t thread = tasks_thread(tasks, decoder->now, seen->tid, (uint16_t)seen->cpu);
    return tasks_see_thread_in(tasks, decoder->now, thread, seen->pid);
}

bool perf_decode_sample(struct perf_decoder *decoder, const struct perf_timed_record *timed)
{
    const struct perf_event *event = &decoder->header->events.all.items[timed->event];
    struct perf_sample seen;
    if (!perf_event_read_sample(event, timed->record.body, &seen) || seen.cpu >= UINT16_MAX)
        return false;
    unsigned mode = timed->record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode > PERF_RECORD_MISC_USER) {
        decoder->guest_samples++;
        return true;
    }
    struct sample sample = {
        .time = decoder->now,
        .address = seen.address,
        .thread = thread_of(decoder, &seen),
        .cpu = (uint16_t)seen.cpu,
        .flags = mode == PERF_RECORD_MISC_KERNEL ? SAMPLE_IN_KERNEL : 0,
        .period = take_period(decoder, event, seen.period) & LONGEST_SAMPLE_PERIOD,
    };
    add_chain(decoder, event, seen.chain, &sample);
    decoder->has_kernel_samples |= mode == PERF_RECORD_MISC_KERNEL;
    if (mode == PERF_RECORD_MISC_KERNEL && sample.kernel_half == 0)
        map_put(&decoder->kernel_addresses, sample.address, 1);
    struct trace *trace = decoder->trace;
    coverage_add(&trace->facts.coverage[DATA_SAMPLES],
                 (struct coverage){1, {sample.time, sample.time}});
    samples_add(&trace->samples, sample);
    return true;
}

bool perf_decode_deferred(struct perf_decoder *decoder, const struct perf_timed_record *timed)
{
    struct cursor c = cursor_over(timed->record.body);
    uint64_t cookie = cursor_u64(&c), depth = cursor_u64(&c);
    struct chain chain = split(cursor_bytes(&c, MIN(depth, UINT16_MAX) * WORD), false);
    uint32_t thread = tasks_find_thread(&decoder->trace->tasks, timed->tid, 0);
    if (chain.user.size > 0 && thread < decoder->deferrals.count &&
        decoder->deferrals.items[thread].cookie == cookie)
        samples_add_half(&decoder->trace->samples, thread, 0,
                         decoder->deferrals.items[thread].since,
                         &(struct stack_half){.frames = {chain.user, WORD, false}});
    return !c.overrun;
}
