// The part of an account in which a thread was on a processor.
#include "trace/gpu/account.h"

#include "base/deadline.h"
#include "base/search.h"

#define FEWEST_POLLS 3
#define MOST_COMPARED_STACKS 64

int64_t account_interrupts(struct accountant *accountant, const struct run *runs, size_t count)
{
    if (count == 0)
        return 0;
    int64_t all = 0;
    struct interrupt_search search =
        interrupts_during(&accountant->analysis->trace->interrupts,
                          (struct span){runs[0].span.from, runs[count - 1].span.to});
    for (struct interrupt one;
         interrupt_search_next(&search, &one) && accountant_steps(accountant);) {
        const struct run *run = &runs[SEARCH_FIRST(i, count - 1, runs[i].span.to > one.entry)];
        if (run->cpu != one.cpu || interrupt_has_own_thread(one.kind))
            continue;
        int64_t inside = span_length(span_overlap(run->span, (struct span){one.entry, one.exit}));
        struct clue clue = {.length = MIN(inside, one.exclusive),
                            .thread = run->thread,
                            .routine = one.routine,
                            .time = one.entry};
        account_charge(accountant->account, CAUSE_INTERRUPTS, clue);
        all += clue.length;
    }
    return all;
}

void account_find_samples(struct accountant *accountant, uint32_t thread, struct span span,
                          thread_samples *samples)
{
    struct analysis *analysis = accountant->analysis;
    struct samples *all = &analysis->trace->samples;
    uint64_t number = SEARCH_FIRST(i, all->rows.count, samples_get(all, i).time >= span.from);
    for (; number < all->rows.count && accountant_steps(accountant); number++) {
        struct sample row = samples_get(all, number);
        if (row.time >= span.to)
            break;
        if (row.thread != thread || (row.flags & SAMPLE_IS_CLAIM) || row.time < span.from)
            continue;
        uint32_t stack = analysis_stack(analysis, (stack_ticket)number + 1);
        VECTOR_PUSH(samples, (struct thread_sample){row.time, stack,
                                                    graphics_code_entry(&accountant->graphics,
                                                                        &analysis->stacks, stack),
                                                    row.flags & (SAMPLE_IN_DPC | SAMPLE_IN_ISR)});
    }
}

typedef VECTOR(uint32_t) stack_list;

// One of the stacks, from the busiest branch at each level of their tree.
static uint32_t typical_stack(const struct stack_profile *profile, const stack_list *stacks)
{
    const struct stack_node *nodes = profile->trie.nodes.items;
    size_t stride = stacks->count / MOST_COMPARED_STACKS + 1;
    SCOPED(map_deinit) struct map counts = {0};
    SCOPED(map_deinit) struct map busiest_child = {0};
    for (size_t i = 0; i < stacks->count; i += stride) {
        for (uint32_t at = stacks->items[i]; at != 0; at = nodes[at].parent) {
            uint32_t count = map_get(&counts, at) + 1;
            map_put(&counts, at, count);
            if (count > map_get(&counts, map_get(&busiest_child, nodes[at].parent)))
                map_put(&busiest_child, nodes[at].parent, at);
        }
    }
    uint32_t stack = 0;
    for (uint32_t child; (child = map_get(&busiest_child, stack)) != 0;)
        stack = child;
    return stack;
}

static uint32_t call_site(const struct accountant *accountant, const struct thread_sample *sample)
{
    return accountant->analysis->stacks.trie.nodes.items[sample->graphics_entry].parent;
}

// How many samples from `first` on are in graphics code that was called from one place.
static size_t count_same_call(const struct accountant *accountant, const thread_samples *samples,
                              size_t first)
{
    const struct thread_sample *items = samples->items;
    int64_t interval = accountant->analysis->trace->facts.sample_interval;
    size_t end = first + 1;
    // A loop around the call takes an odd sample of its own.
    for (size_t at = end; at < samples->count && at <= end + 1; at++) {
        if (items[at].time - items[at - 1].time > 2 * interval)
            break;
        if (items[at].graphics_entry != 0 &&
            call_site(accountant, &items[at]) == call_site(accountant, &items[first]))
            end = at + 1;
    }
    return end - first;
}

// A thread polls if it stays in one call, submitting nothing, until just when the GPU runs dry.
static int64_t charge_polling(struct accountant *accountant, uint32_t thread,
                              const struct thread_sample *first, size_t count)
{
    int64_t interval = accountant->analysis->trace->facts.sample_interval;
    int64_t last = first[count - 1].time;
    struct gpu_finish finish;
    if (count < FEWEST_POLLS ||
        !gpu_scene_last_finish(&accountant->scene, last + interval, &finish) ||
        !finish.empties_queue || finish.time < last - interval / 2 ||
        finish.queued > first->time + interval)
        return 0;
    struct clue clue = {.stack = first[count / 2].stack, .thread = thread, .is_polling = true};
    struct span span = {MAX(first->time - interval / 2, accountant->span.from), finish.time};
    return account_gpu_wait(accountant, span, true, clue);
}

void account_running(struct accountant *accountant, uint32_t thread, int64_t running,
                     int64_t in_calls, const thread_samples *samples, enum frame_cause own)
{
    AUTO_VECTOR stack_list in_driver = {0};
    AUTO_VECTOR stack_list in_own = {0};
    for (size_t at = 0, count; at < samples->count; at += count) {
        const struct thread_sample *first = &samples->items[at];
        count = first->graphics_entry ? count_same_call(accountant, samples, at) : 1;
        int64_t polled = charge_polling(accountant, thread, first, count);
        running -= polled;
        for (const struct thread_sample *one = first; polled == 0 && one < first + count; one++) {
            stack_list *list = one->graphics_entry ? &in_driver : &in_own;
            if (!one->is_in_interrupt)
                VECTOR_PUSH(list, one->stack);
        }
    }
    if (running <= 0)
        return;
    const struct stack_profile *profile = &accountant->analysis->stacks;
    int64_t sampled =
        running / (int64_t)MAX(in_driver.count + in_own.count, 1) * (int64_t)in_driver.count;
    // Profiler events are exact, but see only the kernel's share.
    struct clue clue = {.length = MIN(running, MAX(sampled, in_calls)),
                        .stack = typical_stack(profile, &in_driver),
                        .thread = thread};
    account_charge(accountant->account, CAUSE_DRIVER, clue);
    clue.length = running - clue.length;
    clue.stack = typical_stack(profile, &in_own);
    account_charge(accountant->account, own, clue);
}
