#include "trace/samples.h"

#include "base/hash.h"

// 80 KiB pages, 5 MiB in all.
#define ROW_PAGE_SHIFT 11
#define ROW_PAGES 64

#define RECENT_FRAGMENTS 262144
#define STEPS_PER_EVENT 64

// A half is 0, a fragment, or a key's slot with this bit.
#define HALF_IS_SLOT 0x80000000U

/** A stack that was seen lately, known by 96 bits of its hash. It saves walking the trie. */
struct recent_fragment {
    uint64_t hash_low;
    uint32_t hash_high;
    uint32_t fragment;
};

void samples_init(struct samples *samples)
{
    *samples = (struct samples){.recent = NEW_ARRAY(struct recent_fragment, RECENT_FRAGMENTS)};
    spill_init(&samples->rows, sizeof(struct sample), ROW_PAGE_SHIFT, ROW_PAGES);
    stack_trie_init(&samples->fragments);
    stack_keys_init(&samples->keys);
}

void samples_deinit(struct samples *samples)
{
    spill_deinit(&samples->rows);
    stack_trie_deinit(&samples->fragments);
    stack_keys_deinit(&samples->keys);
    VECTOR_FREE(&samples->newest_of_thread);
    VECTOR_FREE(&samples->claim_of_thread);
    VECTOR_FREE(&samples->claim_of_cpu);
    free(samples->recent);
}

enum status samples_check(const struct samples *samples, struct error *err)
{
    if (samples->rows.count > MOST_SAMPLES)
        return FAIL(err, STATUS_OVER_LIMIT,
                    "the trace has more than the limit of %d samples and stacks", MOST_SAMPLES);
    TRY(spill_check(&samples->rows, err));
    return spill_check(&samples->keys.slots, err);
}

static struct newest_sample *newest_of(struct samples *samples, uint32_t thread)
{
    VECTOR_PAD_TO(&samples->newest_of_thread, (size_t)thread + 1);
    return &samples->newest_of_thread.items[thread];
}

static void add_row(struct samples *samples, struct sample sample)
{
    struct newest_sample *newest = newest_of(samples, sample.thread);
    sample.previous = newest->number;
    *(struct sample *)spill_append(&samples->rows) = sample;
    *newest = (struct newest_sample){sample.time, (uint32_t)samples->rows.count};
    samples->steps_left += STEPS_PER_EVENT;
}

static struct stack_claim *claim_at(struct stack_claim *claims, size_t count, size_t nth,
                                    int64_t time)
{
    return nth < count && claims[nth].time == time && claims[nth].table ? &claims[nth] : NULL;
}

static struct stack_claim *find_claim(struct samples *samples, uint32_t thread, uint16_t cpu,
                                      int64_t time)
{
    return claim_at(samples->claim_of_thread.items, samples->claim_of_thread.count, thread, time)
               ?: claim_at(samples->claim_of_cpu.items, samples->claim_of_cpu.count, cpu, time);
}

void samples_add(struct samples *samples, struct sample sample)
{
    // A stack follows its event, so within a tick it is the later event's.
    struct stack_claim *earlier = find_claim(samples, sample.thread, sample.cpu, sample.time);
    if (earlier)
        earlier->table = NULL;
    add_row(samples, sample);
    samples->count++;
}

void samples_claim_for_thread(struct samples *samples, uint32_t thread, struct stack_claim claim)
{
    VECTOR_PAD_TO(&samples->claim_of_thread, (size_t)thread + 1);
    samples->claim_of_thread.items[thread] = claim;
}

void samples_claim_for_cpu(struct samples *samples, uint16_t cpu, struct stack_claim claim)
{
    VECTOR_PAD_TO(&samples->claim_of_cpu, (size_t)cpu + 1);
    samples->claim_of_cpu.items[cpu] = claim;
}

void samples_move_newest(struct samples *samples, int64_t time, uint32_t from, uint32_t to)
{
    struct newest_sample moved = *newest_of(samples, from);
    if (moved.number == 0 || moved.time != time)
        return;
    struct sample *sample = spill_change(&samples->rows, moved.number - 1);
    sample->thread = to;
    sample->previous = 0;
    *newest_of(samples, from) = (struct newest_sample){0};
    *newest_of(samples, to) = moved;
}

static uint64_t address_at(struct recorded_frames frames, size_t offset)
{
    const uint8_t *pointer = frames.bytes.data + offset;
    return frames.pointer_size == 4 ? load_u32(pointer) : load_u64(pointer);
}

uint32_t samples_intern(struct samples *samples, struct recorded_frames frames)
{
    XXH128_hash_t hash = XXH3_128bits(frames.bytes.data, frames.bytes.size);
    struct recent_fragment seen = {hash.low64 + frames.pointer_size, (uint32_t)hash.high64, 0};
    struct recent_fragment *recent = &samples->recent[(hash.high64 >> 32) % RECENT_FRAGMENTS];
    if (recent->hash_low == seen.hash_low && recent->hash_high == seen.hash_high)
        return recent->fragment;
    for (size_t end = frames.bytes.size; end > 0; end -= frames.pointer_size)
        seen.fragment = stack_trie_child(&samples->fragments, seen.fragment,
                                         address_at(frames, end - frames.pointer_size));
    *recent = seen;
    return seen.fragment;
}

void samples_define_key(struct samples *samples, uint64_t key, struct recorded_frames frames)
{
    if (stack_keys_is_open(&samples->keys, key))
        stack_keys_define(&samples->keys, key,
                          (struct key_evidence){address_at(frames, 0), frames.is_kernel},
                          samples_intern(samples, frames));
}

// `sample` is one that the half serves. If it was taken in that half, it knows the innermost frame.
static uint32_t store_half(struct samples *samples, const struct stack_half *half,
                           const struct sample *sample)
{
    if (half->frames.bytes.size > 0)
        return samples_intern(samples, half->frames);
    bool is_inner = half->frames.is_kernel == !!(sample->flags & SAMPLE_IN_KERNEL);
    struct key_evidence evidence = {is_inner ? sample->address : 0, half->frames.is_kernel};
    return HALF_IS_SLOT | stack_keys_use(&samples->keys, half->key, evidence);
}

// The sample at `number`, which is one more than its place, if it is not from before `time`.
static struct sample *step_to(struct samples *samples, uint32_t number, int64_t time)
{
    if (number == 0 || samples->steps_left == 0)
        return NULL;
    samples->steps_left--;
    struct sample *sample = spill_change(&samples->rows, number - 1);
    return sample->time >= time ? sample : NULL;
}

static bool ends_at(const struct stack_half *half, uint64_t address)
{
    return half->frames.bytes.size > 0 && address_at(half->frames, 0) == address;
}

// The sample that a half was recorded for, or 0. On a coarse clock several share its time, and a
// context switch of the same tick has halves too, so one that the half ends at is preferred.
static uint32_t find_owner(struct samples *samples, uint32_t number, int64_t time,
                           const struct stack_half *half)
{
    uint32_t owner = 0;
    for (const struct sample *sample; (sample = step_to(samples, number, time));
         number = sample->previous) {
        if (sample->time != time)
            continue;
        bool is_free = (half->frames.is_kernel ? sample->kernel_half : sample->user_half) == 0;
        bool fits = ends_at(half, sample->address);
        if (is_free && (fits || half->frames.bytes.size == 0))
            return number;
        owner = owner ?: is_free || (fits && half->frames.is_kernel) ? number : 0;
    }
    return owner;
}

static void add_kernel_half(struct samples *samples, uint32_t number, int64_t time,
                            const struct stack_half *half)
{
    uint32_t owner = find_owner(samples, number, time, half);
    if (owner != 0) {
        struct sample *sample = spill_change(&samples->rows, owner - 1);
        sample->kernel_half = store_half(samples, half, sample);
    }
}

static void add_user_half(struct samples *samples, uint32_t number, int64_t time,
                          const struct stack_half *half)
{
    uint32_t owner = find_owner(samples, number, time, half);
    // Walk back to the half's time. It serves the samples from there up to the first sign that the
    // thread had left the kernel: a later sample in user mode, or one that has its user half.
    uint32_t newest_served = 0, oldest_served = 0;
    for (const struct sample *sample; (sample = step_to(samples, number, time));
         number = sample->previous) {
        bool is_owner = number == owner;
        if (sample->user_half != 0 || (!is_owner && !(sample->flags & SAMPLE_IN_KERNEL))) {
            newest_served = 0;
            continue;
        }
        newest_served = newest_served ?: number;
        oldest_served = number;
        if (is_owner)
            break;
    }
    if (newest_served == 0)
        return;

    uint32_t stored = store_half(samples, half, spill_read(&samples->rows, oldest_served - 1));
    for (number = newest_served; number >= oldest_served;) {
        struct sample *sample = spill_change(&samples->rows, number - 1);
        sample->user_half = stored;
        number = sample->previous;
    }
}

static bool is_for_a_sample(struct samples *samples, struct newest_sample newest, int64_t time,
                            const struct stack_half *half)
{
    uint32_t owner = newest.time == time ? find_owner(samples, newest.number, time, half) : 0;
    return owner != 0 && ends_at(half, samples_get(samples, owner - 1).address);
}

static void grant_claim(struct samples *samples, uint32_t thread, uint16_t cpu,
                        struct stack_claim *claim)
{
    add_row(samples, (struct sample){.time = claim->time,
                                     .thread = thread,
                                     .cpu = cpu,
                                     .flags = claim->flags | SAMPLE_IN_KERNEL | SAMPLE_IS_CLAIM});
    stack_ticket ticket = (stack_ticket)samples->rows.count;
    memcpy((uint8_t *)spill_change(claim->table, claim->record) + claim->offset, &ticket,
           sizeof(ticket));
    claim->table = NULL;
}

void samples_add_half(struct samples *samples, uint32_t thread, uint16_t cpu, int64_t time,
                      const struct stack_half *half)
{
    const struct newest_sample *newest = newest_of(samples, thread);
    struct stack_claim *claim = find_claim(samples, thread, cpu, time);
    if (claim && newest->time <= time && !is_for_a_sample(samples, *newest, time, half))
        grant_claim(samples, thread, cpu, claim);
    // Most stacks that belong to other kinds of event end here.
    if (newest->time < time)
        return;
    samples->steps_left += STEPS_PER_EVENT;
    if (half->frames.is_kernel)
        add_kernel_half(samples, newest->number, time, half);
    else
        add_user_half(samples, newest->number, time, half);
}

static uint32_t fragment_of(struct samples *samples, uint32_t half)
{
    return half & HALF_IS_SLOT ? stack_keys_fragment(&samples->keys, half & ~HALF_IS_SLOT) : half;
}

struct sample_stack samples_stack(struct samples *samples, const struct sample *sample)
{
    // A key in the half that was sampled has been checked against the sample's address.
    bool kernel_is_unchecked =
        (sample->kernel_half & HALF_IS_SLOT) && (sample->flags & SAMPLE_IS_CLAIM);
    bool user_is_unchecked =
        (sample->user_half & HALF_IS_SLOT) && (sample->flags & SAMPLE_IN_KERNEL);
    bool doubts =
        (kernel_is_unchecked || user_is_unchecked) && stack_keys_are_doubtful(&samples->keys);
    return (struct sample_stack){
        .kernel = doubts && kernel_is_unchecked ? 0 : fragment_of(samples, sample->kernel_half),
        .user = doubts && user_is_unchecked ? 0 : fragment_of(samples, sample->user_half),
    };
}
