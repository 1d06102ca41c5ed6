#include "trace/gpu/account.h"

#include "base/deadline.h"
#include "base/search.h"

#define MOST_STEPS (1 << 19)
#define MOST_STEPS_PER_EVENT 32
#define DEEPEST_WAKER 4
#define SMALLEST_FOLLOWED_SHARE 50 // Of the stretch, which so has few waits to follow.
#define WAKE_DELAY MILLISECOND     // From the end of what is awaited to the wake.
#define DELAY_EXECUTION 4
#define WR_DELAY_EXECUTION 11

void accountant_deinit(struct accountant *accountant)
{
    gpu_scene_deinit(&accountant->scene);
    graphics_code_deinit(&accountant->graphics);
    VECTOR_FREE(&accountant->calls);
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++)
        VECTOR_FREE(&accountant->requests[layer]);
}

static int earliest_end_first(const void *left_item, const void *right_item)
{
    const struct io_request *left = left_item, *right = right_item;
    return COMPARE(left->span.to, right->span.to) ?: COMPARE(left->span.from, right->span.from);
}

static void find_requests(struct accountant *accountant)
{
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT && !accountant->has_requests; layer++) {
        io_requests *requests = &accountant->requests[layer];
        requests->count = 0;
        io_find(accountant->analysis, accountant->io, layer, accountant->span, requests);
        VECTOR_SORT(requests, earliest_end_first);
        accountant->steps_left -= (int64_t)requests->count;
    }
    accountant->has_requests = true;
}

// A wait is for a request of the same thread that ends with it and lasts for most of it.
static bool charge_io(struct accountant *accountant, const struct wait *wait, struct clue clue)
{
    static const enum io_layer most_telling_first[] = {IO_FAULTS, IO_DISK, IO_FILES};
    find_requests(accountant);
    struct span blocked = wait_blocked_span(wait);
    for (size_t nth = 0; nth < ARRAY_COUNT(most_telling_first); nth++) {
        const io_requests *list = &accountant->requests[most_telling_first[nth]];
        size_t at = SEARCH_FIRST(i, list->count, list->items[i].span.to >= blocked.to - WAKE_DELAY);
        for (; at < list->count && list->items[at].span.to <= wait->to + WAKE_DELAY &&
               accountant_steps(accountant);
             at++) {
            const struct io_request *request = &list->items[at];
            if (request->thread != wait->thread || request->state != IO_FINISHED ||
                span_length(span_overlap(request->span, blocked)) <= span_length(blocked) / 2)
                continue;
            clue.stack = clue.stack ?: request->stack;
            clue.file = request->file;
            clue.io_layer = (uint8_t)most_telling_first[nth];
            clue.io_operation = request->operation;
            account_charge(accountant->account, CAUSE_IO, clue);
            return true;
        }
    }
    return false;
}

int64_t account_gpu_wait(struct accountant *accountant, struct span span, bool has_end,
                         struct clue clue)
{
    // The display may hold a thread for up to a frame after the GPU has finished.
    struct gpu_finish finish;
    if (!gpu_scene_last_finish(&accountant->scene, span.to, &finish) ||
        finish.time < MAX(span.from, span.to - accountant->usual))
        return 0;
    struct gpu_use use = gpu_scene_use(&accountant->scene, span);
    bool is_sync = has_end && finish.empties_queue && span.to - finish.time <= WAKE_DELAY;
    clue.length = use.own;
    account_charge(accountant->account, is_sync ? CAUSE_GPU_SYNC : CAUSE_GPU, clue);
    clue.length = use.behind_paging;
    account_charge(accountant->account, CAUSE_PAGING, clue);
    clue.length = use.behind_others;
    clue.rival = use.rival;
    account_charge(accountant->account, CAUSE_GPU_RIVAL, clue);
    return use.own + use.behind_paging + use.behind_others;
}

// The thread that had a processor for most of a span, or 0.
static uint32_t find_occupant(struct accountant *accountant, struct span span, uint16_t cpu)
{
    struct run_search search = runs_search(accountant->runs, span, 0);
    for (struct run run; runs_next(&search, &run) && accountant_steps(accountant);) {
        if (run.cpu == cpu && span_length(span_overlap(run.span, span)) > span_length(span) / 2)
            return accountant->analysis->trace->tasks.threads.items[run.thread].tid ? run.thread
                                                                                    : 0;
    }
    return 0;
}

static bool is_followed(const struct accountant *accountant, struct span span)
{
    return span_length(span) > span_length(accountant->span) / SMALLEST_FOLLOWED_SHARE;
}

// A ready thread waits for the processor on which it next runs.
static void charge_ready(struct accountant *accountant, const struct wait *wait, struct span span)
{
    struct clue clue = {.length = span_length(span), .stack = wait->stack, .thread = wait->thread};
    if (is_followed(accountant, span)) {
        struct run_search search =
            runs_search(accountant->runs, (struct span){wait->to, wait->to}, wait->thread);
        struct run next;
        if (runs_next(&search, &next)) {
            next.span = span;
            clue.length -= account_interrupts(accountant, &next, 1);
            clue.rival = find_occupant(accountant, span, next.cpu);
        }
    }
    account_charge(accountant->account, CAUSE_NO_PROCESSOR, clue);
}

static void charge_thread(struct accountant *accountant, uint32_t thread, struct span span,
                          unsigned depth);

// NOLINTNEXTLINE(misc-no-recursion): no deeper than DEEPEST_WAKER.
static void charge_blocked(struct accountant *accountant, const struct wait *wait, struct span span,
                           unsigned depth)
{
    struct account *account = accountant->account;
    struct clue clue = {.length = span_length(span), .stack = wait->stack, .thread = wait->thread};
    if (wait->reason == DELAY_EXECUTION || wait->reason == WR_DELAY_EXECUTION) {
        account_charge(account, CAUSE_SLEEP, clue);
        return;
    }
    bool is_rest = wait_reason_nature(wait->reason) == NATURE_REST;
    if (is_rest && depth == 0) {
        account_charge(account, CAUSE_REST, clue);
        return;
    }
    if (charge_io(accountant, wait, clue))
        return;
    // The graphics kernel's own threads pass on what the GPU does.
    bool is_woken_by_kernel =
        wait->waker == 0 ||
        accountant->analysis->trace->tasks.threads.items[wait->waker].kernel_only;
    int64_t explained =
        is_woken_by_kernel && !is_rest ? account_gpu_wait(accountant, span, true, clue) : 0;
    if (explained == 0 && wait->waker != 0 && depth < DEEPEST_WAKER &&
        is_followed(accountant, span)) {
        charge_thread(accountant, wait->waker, span, depth + 1);
        return;
    }
    clue.length -= explained;
    account_charge(account, CAUSE_UNKNOWN, clue);
}

// NOLINTNEXTLINE(misc-no-recursion)
static int64_t charge_waits(struct accountant *accountant, uint32_t thread, struct span span,
                            unsigned depth)
{
    struct account *account = accountant->account;
    int64_t waited = 0;
    struct wait_walk walk = waits_of_thread(accountant->waits, thread, span);
    for (struct wait wait; wait_walk_next(&walk, &wait) && accountant_steps(accountant);) {
        int64_t length = span_length(span_overlap(wait_span(&wait), span));
        struct span blocked = span_overlap(wait_blocked_span(&wait), span),
                    ready = span_overlap(wait_ready_span(&wait), span);
        waited += length;
        if (depth == 0 && length > account->longest_wait) {
            account->longest_wait = length;
            account->wait_stack = wait.stack;
        }
        if (span_length(blocked) > 0)
            charge_blocked(accountant, &wait, blocked, depth);
        if (span_length(ready) > 0)
            charge_ready(accountant, &wait, ready);
    }
    return waited;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void charge_thread(struct accountant *accountant, uint32_t thread, struct span span,
                          unsigned depth)
{
    int64_t waited = charge_waits(accountant, thread, span, depth), running = 0;
    AUTO_VECTOR VECTOR(struct run) runs = {0};
    struct run_search search = runs_search(accountant->runs, span, thread);
    for (struct run run; runs_next(&search, &run) && accountant_steps(accountant);) {
        run.span = span_overlap(run.span, span);
        running += span_length(run.span);
        VECTOR_PUSH(&runs, run);
    }
    // Lost switches leave time in which the thread neither ran nor waited.
    accountant->account->times[CAUSE_UNKNOWN] += MAX(span_length(span) - waited - running, 0);
    running -= account_interrupts(accountant, runs.items, runs.count);
    AUTO_VECTOR thread_samples samples = {0};
    if (running > 0)
        account_find_samples(accountant, thread, span, &samples);
    account_running(accountant, thread, running,
                    account_running_in_calls(accountant, runs.items, runs.count), &samples,
                    depth == 0 ? CAUSE_OWN_CODE : CAUSE_THREAD);
}

// Without switches, a thread waited wherever it has no samples.
static void charge_by_samples(struct accountant *accountant, uint32_t thread, struct span span)
{
    int64_t interval = accountant->analysis->trace->facts.sample_interval, waited = 0;
    AUTO_VECTOR thread_samples samples = {0};
    account_find_samples(accountant, thread, span, &samples);
    for (size_t i = 0; i <= samples.count; i++) {
        struct span gap = {i > 0 ? samples.items[i - 1].time + interval / 2 : span.from,
                           i < samples.count ? samples.items[i].time - interval / 2 : span.to};
        if (span_length(gap) <= interval / 2)
            continue;
        waited += span_length(gap);
        // It may have been woken at any time up to its next sample.
        struct span latest = {gap.from, MIN(gap.to + interval / 2, span.to)};
        int64_t explained =
            account_gpu_wait(accountant, latest, true, (struct clue){.thread = thread});
        accountant->account->times[CAUSE_UNKNOWN] += MAX(span_length(gap) - explained, 0);
    }
    int64_t running = span_length(span) - waited, in_interrupts = 0;
    VECTOR_FOR (sample, &samples) {
        if (!sample->is_in_interrupt)
            continue;
        int64_t share = running / (int64_t)samples.count;
        in_interrupts += share;
        account_charge(accountant->account, CAUSE_INTERRUPTS,
                       (struct clue){.length = share, .stack = sample->stack, .thread = thread});
    }
    account_running(accountant, thread, running - in_interrupts, 0, &samples, CAUSE_OWN_CODE);
}

static bool covers(const struct coverage *coverage, struct span span)
{
    return coverage->events > 0 && coverage->span.from <= span.from && coverage->span.to >= span.to;
}

static enum account_basis find_basis(const struct accountant *accountant, uint32_t thread,
                                     struct span span)
{
    const struct trace_facts *facts = &accountant->analysis->trace->facts;
    if (thread == 0)
        return BASIS_NONE;
    if (thread < accountant->waits->threads.count && covers(&facts->coverage[DATA_SWITCHES], span))
        return BASIS_SWITCHES;
    bool has_clock = facts->sample_interval > 0 && !facts->sample_interval_varies &&
                     facts->sample_interval <= accountant->usual / 2;
    return has_clock && covers(&facts->coverage[DATA_SAMPLES], span) ? BASIS_SAMPLES : BASIS_NONE;
}

void account_for(struct accountant *accountant, uint32_t thread, struct span span, int64_t usual,
                 struct account *account)
{
    accountant->account = account;
    accountant->span = span;
    accountant->usual = usual;
    accountant->steps_left = MOST_STEPS;
    accountant->has_requests = false;
    // Many streams may be slow at once, and each account would read the same events again.
    if (accountant->steps_taken >
        MOST_STEPS + accountant->analysis->trace->facts.events * MOST_STEPS_PER_EVENT) {
        *account = (struct account){.is_cut = true};
        return;
    }
    gpu_scene_load(&accountant->scene, span);
    accountant->steps_left -=
        (int64_t)(accountant->scene.executions.count + accountant->scene.pieces.count);
    *account = (struct account){.basis = find_basis(accountant, thread, span),
                                .gpu = gpu_scene_use(&accountant->scene, span)};
    if (account->basis == BASIS_SWITCHES)
        charge_thread(accountant, thread, span, 0);
    else if (account->basis == BASIS_SAMPLES)
        charge_by_samples(accountant, thread, span);
    else
        account_blindly(accountant, thread, span);
    account->is_cut = accountant->steps_left <= 0;
    accountant->steps_taken += (uint64_t)(MOST_STEPS - accountant->steps_left);
}
