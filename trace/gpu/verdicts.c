#include "trace/gpu/verdicts.h"

#define FEWEST_SAMPLES 4 // That a cause must have gained, if only samples speak for it.
#define FULL_PERCENT 90
#define LARGE_PERCENT 25
#define NOTABLE_PERCENT 15

static void adopt(struct accountant *accountant, struct verdict *verdict,
                  const struct account *account, enum frame_cause cause)
{
    verdict->cause = account->is_cut ? CAUSE_UNKNOWN : cause;
    verdict->basis = account->basis;
    verdict->gpu = account->gpu;
    memcpy(verdict->times, account->times, sizeof(verdict->times));
    verdict->clue = verdict->cause != CAUSE_UNKNOWN
                        ? account->clues[cause]
                        : (struct clue){.stack = account->wait_stack, .thread = verdict->thread};
    if (verdict->cause == CAUSE_DRIVER || verdict->cause == CAUSE_GPU_SYNC)
        account_name_call(accountant, verdict->span, verdict->cause == CAUSE_GPU_SYNC,
                          &verdict->clue);
}

// The mean account of the usual frames that can be compared. False if there are none.
static bool find_usual_times(struct accountant *accountant, const struct hitch_setting *setting,
                             const struct hitch *hitch, enum account_basis basis, int64_t *times)
{
    int64_t count = 0;
    for (size_t i = 0; i < ARRAY_COUNT(setting->usual) && setting->usual[i]; i++) {
        struct account account;
        account_for(accountant, setting->usual[i]->thread, gpu_frame_span(setting->usual[i]),
                    hitch->usual, &account);
        if (account.is_cut || account.basis != basis)
            continue;
        count++;
        for (enum frame_cause cause = 0; cause < FRAME_CAUSE_COUNT; cause++)
            times[cause] += account.times[cause];
    }
    for (enum frame_cause cause = 0; cause < FRAME_CAUSE_COUNT && count > 0; cause++)
        times[cause] /= count;
    return count > 0;
}

static void move_gain(int64_t *gains, enum frame_cause from, enum frame_cause to)
{
    gains[to] += gains[from];
    gains[from] = 0;
}

void verdict_on_hitch(struct accountant *accountant, const struct hitch_setting *setting,
                      struct hitch *hitch)
{
    struct verdict *verdict = &hitch->verdict;
    struct account account;
    account_for(accountant, verdict->thread, verdict->span, hitch->usual, &account);
    int64_t gains[FRAME_CAUSE_COUNT] = {0}, half = hitch_excess(hitch) / 2;
    if (!find_usual_times(accountant, setting, hitch, account.basis, gains)) {
        adopt(accountant, verdict, &account, CAUSE_UNKNOWN);
        return;
    }
    for (enum frame_cause cause = 0; cause < FRAME_CAUSE_COUNT; cause++)
        gains[cause] = account.times[cause] - gains[cause];
    // However the thread waited for a heavy frame, its weight is the cause. And without one, a busy
    // GPU may only have been working off its queue while the thread was held up elsewhere.
    if (setting->extra_gpu_work > half) {
        move_gain(gains, CAUSE_GPU_SYNC, CAUSE_GPU);
        if (account.clues[CAUSE_GPU_SYNC].length > account.clues[CAUSE_GPU].length)
            account.clues[CAUSE_GPU] = account.clues[CAUSE_GPU_SYNC];
    } else {
        gains[CAUSE_GPU] = 0;
    }
    enum frame_cause cause = CAUSE_UNKNOWN;
    int64_t bar = half;
    if (account.basis == BASIS_SAMPLES)
        bar = MAX(bar, FEWEST_SAMPLES * accountant->analysis->trace->facts.sample_interval);
    for (enum frame_cause other = CAUSE_UNKNOWN + 1; other < FRAME_CAUSE_COUNT; other++) {
        if (gains[other] > bar) {
            bar = gains[other];
            cause = other;
        }
    }
    adopt(accountant, verdict, &account, cause);
    hitch->explained = verdict->cause != CAUSE_UNKNOWN ? gains[cause] : 0;
}

static bool reaches(int64_t part, int percent, int64_t whole)
{
    return part >= whole / 100 * percent;
}

static enum frame_cause cause_of_full_gpu(const struct gpu_use *gpu, int64_t length)
{
    if (!reaches(MAX(gpu->behind_others, gpu->behind_paging), LARGE_PERCENT, length))
        return CAUSE_GPU;
    return gpu->behind_others > gpu->behind_paging ? CAUSE_GPU_RIVAL : CAUSE_PAGING;
}

static enum frame_cause cause_of_stretch(const struct account *account, int64_t length)
{
    const int64_t *times = account->times;
    const struct gpu_use *gpu = &account->gpu;
    int64_t spare = times[CAUSE_UNKNOWN] + times[CAUSE_SLEEP] + times[CAUSE_REST];
    int64_t on_gpu =
        times[CAUSE_GPU] + times[CAUSE_GPU_SYNC] + times[CAUSE_GPU_RIVAL] + times[CAUSE_PAGING];
    if (reaches(gpu->own + gpu->behind_others + gpu->behind_paging, FULL_PERCENT, length)) {
        bool is_held_up = account->basis == BASIS_NONE || on_gpu > times[CAUSE_SLEEP];
        return is_held_up ? cause_of_full_gpu(gpu, length) : CAUSE_UNKNOWN;
    }
    if (gpu->own == 0)
        return CAUSE_UNKNOWN;
    if (account->basis == BASIS_NONE) {
        if (times[CAUSE_DRIVER] > length / 2)
            return CAUSE_DRIVER;
        return reaches(times[CAUSE_GPU_SYNC], LARGE_PERCENT, length) ? CAUSE_GPU_SYNC
                                                                     : CAUSE_UNKNOWN;
    }
    if (!reaches(length - spare, FULL_PERCENT, length))
        return CAUSE_UNKNOWN;
    if (reaches(on_gpu, NOTABLE_PERCENT, length))
        return times[CAUSE_GPU_SYNC] > on_gpu / 2 ? CAUSE_GPU_SYNC : CAUSE_UNKNOWN;
    enum frame_cause cause = CAUSE_OWN_CODE;
    for (enum frame_cause other = CAUSE_DRIVER; other <= CAUSE_IO; other++)
        cause = times[other] > times[cause] ? other : cause;
    return cause;
}

void verdict_on_stretch(struct accountant *accountant, int64_t usual, struct verdict *verdict)
{
    struct account account;
    account_for(accountant, verdict->thread, verdict->span, usual, &account);
    adopt(accountant, verdict, &account, cause_of_stretch(&account, span_length(verdict->span)));
    if (verdict->cause == CAUSE_GPU_RIVAL)
        verdict->clue.rival = account.gpu.rival;
}
